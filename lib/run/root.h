/* The root: gathers every node's facts, conducts the tests between nodes, and names the ranks that
 * it did not hear from. */
#pragma once

#include "run/conductor.h"

typedef struct {
    Comm *comm;
    Snapshot *snapshot;
    Conductor between, last; /* TRACK_JOB and TRACK_LAST */
    Groups nodes;            /* by host name and boot id */
    Node **homes;            /* by rank; NULL until it has been heard */
    int heard_count;
    Numbers senders; /* those that wait for the verdict from the root itself */
    bool closed;     /* what comes now is too late for the report */
} Root;

/* Once the comm has settled. */
Root *root_open(Comm *comm, const Settings *settings);
void root_hear_node(Root *root, int from, const char *facts);
/* Of a task that the root gave. */
void root_hear_result(Root *root, int from, const Result *result);
bool root_has_all(const Root *root);
/* Stops listening. */
void root_close(Root *root);
/* The snapshot, with the trials and with what befell the root after it had handed in its own node.
 */
Snapshot *root_conclude(Root *root);
