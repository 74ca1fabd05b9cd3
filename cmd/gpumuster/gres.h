/* gpumuster topo --format gres, and --gres. Each returns the exit status. */
#pragma once

#include "options.h"

int gres_write(const Options *options, const Node *node);
int gres_check(const Options *options, const Node *node, double deadline);
