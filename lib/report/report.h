/* The formats of a verdict. They only format. */
#pragma once

#include "model/verdict.h"

typedef struct {
    int verbosity; /* -1 quiet, 0, 1 verbose */
    bool colour;
} Style;

typedef void Reporter(FILE *out, const Verdict *verdict, Style style);
Reporter report_text, report_json, report_line, report_prometheus, report_html, report_csv;

/* "1 faulty node, 2 warnings". */
const char *report_tally(const Verdict *verdict);
/* "gpu[01-02], ranks 0-3", shortened to about `width` characters. */
const char *report_whereabouts(const Finding *finding, size_t width);
/* Whether any node was checked under a launcher. If none was, no report speaks of ranks. */
bool report_has_job(const Verdict *verdict);
/* "4 ranks, 2 nodes, 4 GPUs". */
const char *report_extent(const Verdict *verdict);
/* "Gen5 x16", or NULL. */
const char *report_link(const Gpu *gpu);
/* With the digits that matter; NULL if it is not known. */
const char *report_rate(double rate);
const char *report_shouted(const char *word);
/* Shouted, and in the severity's colour if the style has colours. */
const char *report_painted(Style style, Severity severity, const char *word);
/* Prints `text` within 100 columns, after `first` and then under it. Control characters go. */
void report_paragraph(FILE *out, const char *first, const char *text);
