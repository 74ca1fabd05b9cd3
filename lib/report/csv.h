/* Rows for a spreadsheet, as RFC 4180 quotes them. No cell can become a formula. */
#pragma once

#include "util/text.h"

/* NULL is an empty cell. */
void csv_row(FILE *out, Texts cells);
/* NULL for a figure that is not known. */
const char *csv_number(double value);
