/* A node's ranks, and the GPUs that the application would choose for each. */
#pragma once

#include "model/facts.h"
#include "util/ranges.h"

void ranks_sort(Node *node);
/* False for a check of the node alone, whose one process stands for no rank. */
bool node_has_job(const Node *node);
bool rank_uses_gpus(const Rank *rank);
/* The ids of the GPUs that it sees, in the application's order. */
Texts rank_visible_gpus(const Node *node, const Rank *rank);
size_t rank_wanted_gpus(const Rank *rank, size_t visible);
/* Stands for --map where a program takes its local rank as its GPU's index, without a modulo. */
#define MAP_BY_LOCAL_RANK "local-rank"
/* The rule by which the node's ranks choose: --map, or else what programs under its launcher do. */
const char *ranks_map(const Node *node, const Settings *options);
/* For each of the node's sorted ranks, its choices under --map, as positions among the GPUs that it
 * sees. A position past their end is a choice that would fail, and is the rank's last. */
Numbers *ranks_choose(const Node *node, const char *map);
/* Gives each rank that has no GPU recorded its first choice. */
void ranks_assume_gpus(const Node *node, const char *map);
/* Whether the node's processes were kept from running for a while. */
bool node_was_paused(const Node *node);
