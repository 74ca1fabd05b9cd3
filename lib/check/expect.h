/* What a GPU should be. Every rule asks in the same way, and the first source that speaks wins: a
 * statement (an option, or the site file), the baseline, the same slot of like nodes, identical
 * GPUs, and the GPU's own limits. */
#pragma once

#include "check/judge.h"

/* UNKNOWN for a GPU that does not count. */
typedef double Figure(const Subject *subject);

typedef enum {
    FROM_NOWHERE,
    FROM_STATEMENT,
    FROM_BASELINE,
    FROM_LIKE_NODES,
    FROM_SIBLINGS,
    FROM_OWN_LIMIT
} Source;

/* Whose figures stand in where nothing is stated and there is no baseline. */
typedef enum {
    PEERS_MODEL, /* identical GPUs */
    PEERS_SLOT,  /* first those in the same slot of like nodes: one node may mix slots */
    PEERS_NODE,  /* those of that name on the same node */
} Peers;

typedef struct {
    Figure *figure;
    double stated; /* in the figure's unit; UNKNOWN if nothing is */
    Peers peers;
} Question;

typedef struct {
    Source source;
    double value;
    size_t others; /* how many other GPUs it rests on */
} Expected;

Expected expect(const Subject *subject, Question question);

/* A figure that may fall short by some share. */
typedef struct {
    Question question;
    double share; /* of the baseline's or the peers' figure; a statement holds in full */
    double limit; /* the GPU's own, if above 0. It also counts where peers are all bad alike. */
    double limit_share;
    double *least; /* if not NULL, gets the lowest figure that would have passed */
} Measure;
/* The expectation that the figure misses; its source is FROM_NOWHERE if it misses none. */
Expected shortfall_of(const Subject *subject, Measure measure);
/* "on the baseline", "on 7 identical GPUs". */
const char *source_text(Expected expected);

/* A threshold that states a least rate; UNKNOWN if it is not set. */
double stated_rate(const Settings *options, ThresholdId minimum);
/* All that the site file states for a GPU, or with NULL for its node. */
SiteSection site_statement(const Node *node, const Gpu *gpu);
