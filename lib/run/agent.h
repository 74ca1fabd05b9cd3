/* What works for a rank on its own node: in a live run, its pool of workers. An agent adds what it
 * learns to the rank's own facts, and once it has a leader sends facts and results there. */
#pragma once

#include "comm/comm.h"

/* What falls to this rank, as the first of its node, its view or its application. */
typedef struct {
    bool gpus, host, apps;
    bool fabric;   /* load its libraries, once it is known which those are */
    bool launcher; /* ask for its version, which explains a broken start */
} Duties;

typedef struct Agent Agent;

typedef struct {
    /* Finds the applications' libraries, if there are any. */
    void (*link)(Agent *agent);
    void (*stop_linking)(Agent *agent);
    /* Starts what has not been started. */
    void (*take_on)(Agent *agent, Duties duties);
    /* Sends the leader all that is known so far, and SURVEYED once the GPUs have been listed. */
    void (*follow)(Agent *agent, int leader);
    void (*assign)(Agent *agent, Task *task);
    /* Replaces the worker, whose task is overdue. */
    void (*cancel)(Agent *agent);
    /* No more tasks will come. */
    void (*release)(Agent *agent);
    bool (*is_busy)(const Agent *agent);
    /* Ends the workers; with `overdue`, one that is still busy is an incident. */
    void (*stop)(Agent *agent, bool overdue);
} AgentCalls;

struct Agent {
    const AgentCalls *calls;
    bool linking;
    Node *linked;    /* NULL without --app */
    bool wants_time; /* a driver is slow to start, or the rank was suspended */
};
