/* What the tests of the schedule are written in. A test is a pure function from the results so far
 * to its next round. A round is parties that run at once, and a party is the ranks that work
 * together. */
#pragma once

#include "comm/comm.h"
#include "util/ranges.h"

/* A rank of a node, as its leader knows it. */
typedef struct {
    int address;    /* where messages reach it */
    long long rank; /* its number in the job */
    uint64_t view;
    bool surveyed, finished;
    bool reported; /* it was among the ranks whose facts went to the root */
    int measuring; /* tasks of the first measurement that it has not finished */
    Texts owned;   /* the GPUs that it was the first to report */
    Texts waiting; /* those to be measured once it is this check's turn */
} Follower;
typedef LIST(Follower) FollowerList;

/* All that a test may go by. */
typedef struct {
    const Settings *settings;
    double timeout;
    double seconds_left; /* for this track */
    TrialList trials;    /* of this track so far */

    /* For the tests that a leader conducts. */
    const Node *node;
    FollowerList followers;

    /* For those that the root conducts. */
    Numbers leaders;
    const char *const *hosts; /* by rank */
    const Snapshot *snapshot; /* once every node has reported */
    const Comm *comm;         /* for the addresses of its ranks */
} Standings;

typedef struct {
    int address;
    Task *task;
    Endpoint *endpoint;
    TaskShare *share;     /* in a fabric test, where a rank may be in several parties at once */
    const Result *result; /* of the present stage */
    const Trial *seen;    /* the last outcome of any stage */
} Assignment;

typedef struct {
    Assignment **at;
    size_t count;
    TrialScope scope;
    const char *rail;
} Party;

typedef struct {
    LIST(Party) parties;
    double prepare_seconds, run_seconds; /* the limits; 0 for none but the run's own */
} Round;

/* Fills in round `number` of a test, perhaps with no party. False if the test has no such round. */
typedef bool Planner(const Standings *standings, size_t number, Round *round);

Party *round_add_party(Round *round);
/* Adds a member to a party, and returns its task. `gpus` may be empty. */
Task *party_add(Party *party, int address, long long rank, const char *host, Texts gpus);

/* plan_gpus.c */
Planner plan_repeat, plan_duplex, plan_all_at_once, plan_peers, plan_gemm_alone, plan_kernels,
    plan_ipc;
/* plan_mpi.c */
Planner plan_pingpong, plan_device_buffer;
/* plan_fabric.c */
Planner plan_open_fabric, plan_rails, plan_recount_ports, plan_within_hosts, plan_between_gpus,
    plan_nccl_rails, plan_job, plan_alltoall;
