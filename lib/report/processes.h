/* The table of ps, in each format. */
#pragma once

#include "report/report.h"

void text_list_processes(FILE *out, const Verdict *verdict, Style style);
void html_processes(FILE *out, const Verdict *verdict);
void csv_processes(FILE *out, const Verdict *verdict);
