/* Writing reports where the options say. */
#pragma once

#include "destination.h"
#include "options.h"
#include "report/report.h"

/* To standard output if `path` is NULL or "-". Says so on standard error if it fails. */
bool output_write(const char *path, Writer *writer, const void *subject);
Style output_style(const Options *options, FILE *out);
/* Returns the verdict's status, with the bit for an unfinished check if a write failed. */
int output_verdict(const Options *options, const Verdict *verdict, Delivery delivery);
/* False if --output or --save names one of the run's inputs. A default from GPUMUSTER_OPTIONS that
 * would cost a report is dropped instead. */
bool output_spare_inputs(Options *options, double deadline, const char **error);
/* Whether --output and --save can be written: for a run that is too long to find out at its end. */
bool output_is_possible(const Options *options, double deadline, const char **error);
