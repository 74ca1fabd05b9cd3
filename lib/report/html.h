/* The parts of the HTML page. */
#pragma once

#include "report/report.h"

/* `text` as the content of an element or of a quoted attribute. */
const char *html_text(const char *text);

/* The gravest finding of each GPU and each node, for colouring them. */
typedef struct {
    Groups gpus, nodes;
} Marks;
Marks html_marks(const Verdict *verdict);
const Finding *html_gpu_mark(const Marks *marks, const Gpu *gpu);
const Finding *html_node_mark(const Marks *marks, const Node *node);

void html_heat_map(FILE *out, const Verdict *verdict, const Marks *marks);
void html_layouts(FILE *out, const Verdict *verdict, const Marks *marks);
void html_rails(FILE *out, const Snapshot *snapshot);
