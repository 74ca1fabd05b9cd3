/* The parts of the HTML pages. */
#pragma once

#include "report/marks.h"
#include "report/report.h"

/* Beyond this a page describes only the GPUs that have a finding. */
enum { MOST_DESCRIBED_GPUS = 10000 };

/* `text` as the content of an element or of a quoted attribute. */
const char *html_text(const char *text);
void html_begin(FILE *out, const char *title, const char *own_style);
/* A table that the reader can sort. A heading that starts with '>' is for numbers, and may have a
 * second line. */
void html_list_begin(FILE *out, Texts headings);
void html_list_end(FILE *out);
/* All but `out` may be NULL. The table is sorted by `text` alone. */
void html_cell(FILE *out, const char *class, const char *text, const char *beneath);

void html_heat_map(FILE *out, const Marks *marks, SeatList seats);
void html_gpu_table(FILE *out, SeatList seats);
void html_layouts(FILE *out, const Verdict *verdict, const Marks *marks);
void html_rails(FILE *out, const Snapshot *snapshot);
void html_record(FILE *out, const Verdict *verdict);
