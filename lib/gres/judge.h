/* Holds a gres.conf against the node. */
#pragma once

#include "gres/conf.h"
#include "gres/machine.h"

typedef struct {
    bool fails;        /* else it warns */
    const char *place; /* FILE:LINE; NULL for what the file lacks */
    const char *key, *text;
} GresProblem;
typedef LIST(GresProblem) GresProblems;

GresProblems gres_judge(const GresConf *conf, const GresMachine *machine);
bool gres_any_fails(GresProblems problems);
