/* What the user has asked of a live check. */
#pragma once

#include "model/facts.h"

/* What rank 0 does, for someone who watches. Any of the functions may be NULL. */
typedef struct {
    void (*stage)(const char *stage);
    void (*burn)(const char *readings);
    void (*long_round)(const char *state);
    double burn_every; /* seconds */
} Progress;

typedef struct {
    double start; /* the deadline counts from here */
    Settings settings;
    const Node *facts; /* more facts of this node, for its report; may be NULL */
    Texts apps;
    const char *gpus_per_rank;
    Progress progress;
    const char *usage_error; /* such a rank only helps to get the message to the root */
} Request;
