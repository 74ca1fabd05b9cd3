/* What the rules on applications share. */
#pragma once

#include "check/judge.h"

/* An application, as one node has it. */
typedef struct {
    const Node *node;
    const App *app;
} Copy;

/* Without a summary, the reason's own is used. */
Observation *observe_app(Judge *judge, ReasonId reason, const Copy *copy, const char *summary);

/* python.c */
void check_python(Judge *judge, const Copy *copy);
/* Observes the CUDA versions that the driver does not serve. False if there is any. */
bool python_fits_driver(Judge *judge, const Copy *copy, long long driver);
/* Whether the program fails without this code. `otherwise` is the answer for a compiled one. */
bool python_code_is_vital(const App *app, const Code *code, bool otherwise);
