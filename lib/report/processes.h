/* The table of ps, which the text and the page share. */
#pragma once

#include "report/report.h"

/* The first row has the headings; those of numbers start with '>'. A missing cell is NULL. A row is
 * a process on a GPU, or says what else is known of a GPU. */
typedef LIST(Texts) Rows;
Rows process_rows(const Snapshot *snapshot);
void text_list_processes(FILE *out, const Verdict *verdict, Style style);
void html_processes(FILE *out, const Verdict *verdict);
