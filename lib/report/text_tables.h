/* The part of the text report that lists the hardware. */
#pragma once

#include "report/report.h"

enum { MOST_ROWS = 32 };

/* The range of some figures; unknown ones do not count. */
typedef struct {
    double low, high;
    bool any;
} Span;
void span_widen(Span *span, double value);
const char *span_text(Span span);

void text_list_fabric(FILE *out, const Snapshot *snapshot);
void text_list_ranks(FILE *out, const Verdict *verdict, Style style);
/* Like nodes fold into one row of ranges; up to `odd_rows` GPUs with findings get their own. */
void text_fold_nodes(FILE *out, const Verdict *verdict, size_t odd_rows);

/* The failures of each faulty node, with up to `most_facts` of each finding. Nodes with the same
 * words are one group. Empty for a report of one host. */
Groups text_faults_by_node(const Verdict *verdict, size_t most_facts);
void text_list_faults(FILE *out, Groups faults);
