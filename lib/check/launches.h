/* The rules on ranks that serve both a check, which assumes each rank's GPU, and ps, which sees it.
 */
#pragma once

#include "check/judge.h"

/* The ranks that one launch has on one node. */
typedef struct {
    const Node *node;
    RankList ranks;
    const Launcher *launcher;
    const char *allowed; /* the CPUs that its job has there */
} Launch;

typedef struct {
    const Gpu *gpu;
    LIST(const Rank) ranks;
    bool visible;
} Load;

typedef struct {
    const Node *node;
    const Launcher *launcher;
    Load *loads; /* one for each of the node's GPUs */
    size_t gpu_ranks, most_sharing;
    const View *view; /* of any rank that has a GPU */
    bool unknown;     /* some rank's GPU could not be told */
} Spread;

/* mapping.c */
Spread spread_open(const Node *node, const Launcher *launcher);
void spread_add(Spread *spread, const Rank *rank, const char *gpu);
/* Observes the ranks that share a GPU. `idle` names GPUs, and `unseen` counts more. */
Observation *report_sharing(Judge *judge, const Spread *spread, Texts idle, long long unseen);

/* affinity.c */
void check_binding(Judge *judge, const Launch *launch);
