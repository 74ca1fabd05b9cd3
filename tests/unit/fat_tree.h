/* A seeded fabric: each rail is a two-level tree whose uplinks the job shares with itself and with
 * other jobs. The real planner tests it, and the real rules judge the trials. */
#pragma once

#include "model/facts.h"

enum { RAILS = 8, NODES_PER_LEAF = 32 };

typedef enum { AT_PORT, AT_NODE, AT_UPLINKS, AT_LEAF, AT_RAIL } FaultPlace;

typedef struct {
    FaultPlace place;
    size_t node, rail; /* a leaf is that of the node */
    double share;      /* of the rate that is left; 0 for none */
    bool one_way;      /* only what the port or node sends */
    bool drops_large;  /* small packets pass */
} FabricFault;

typedef struct {
    size_t nodes;
    bool topology; /* Slurm names the switches */
    FabricFault faults[3];
    size_t fault_count;
} FatTree;

/* Whether the fault is on that node's way into that rail. */
bool fault_covers(const FabricFault *fault, size_t node, size_t rail);
const char *fat_tree_host(size_t node);
/* Tests the rails, and sets the number of rounds that it took. */
Snapshot *fat_tree_test(const FatTree *tree, size_t *rounds);
