/* Turns the culprits that the search has named into observations, for MPI, the rails and NCCL. */
#pragma once

#include "check/judge.h"
#include "search/search.h"

/* The reason for a culprit. REASON_COUNT leaves it unsaid. `whole_node` is for an end whose node is
 * guilty on every plane on which it could be judged. */
typedef ReasonId ChooseReason(const Judge *judge, const Culprit *culprit, PlaneList planes,
                              bool whole_node);

/* `noun` comes before a plane's name in the evidence, as in "rail mlx5_0"; NULL leaves both out. */
void observe_culprits(Judge *judge, PlaneList planes, const char *noun, ChooseReason *choose);
/* For ranks that failed a fabric test by themselves. */
void observe_own_failures(Judge *judge, TrialTest test);
/* The nodes of the snapshot by host name; `data` is the Node. */
Groups nodes_by_name(const Snapshot *snapshot);
