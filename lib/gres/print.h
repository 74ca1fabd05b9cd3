/* Writes gres.conf, and what is wrong with one. */
#pragma once

#include "gres/judge.h"

/* The lines have no NodeName if `node` is NULL. */
void gres_print_conf(FILE *out, const GresMachine *machine, const char *node);
void gres_print_text(FILE *out, const GresMachine *machine, const char *node,
                     GresProblems problems);
void gres_print_json(FILE *out, const GresMachine *machine, const char *node,
                     GresProblems problems);
