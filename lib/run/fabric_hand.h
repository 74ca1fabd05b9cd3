/* A rank's side of the fabric tests: it keeps a fabric worker, and answers the root in time
 * whatever becomes of that. */
#pragma once

#include "comm/comm.h"
#include "worker/worker.h"

typedef struct {
    Comm *comm;
    Pool *pool;
    const Settings *settings;
    const char *nccl; /* the application's; NULL for the loader's */
    Worker *worker;
    bool opening;     /* the worker's first task is under way, which nobody waits for */
    const Task *task; /* that the root waits for */
    double limit;
} FabricHand;

/* Has the libraries loaded beside the other work. It makes no context. */
void fabric_hand_start(FabricHand *hand);
void fabric_hand_assign(FabricHand *hand, const Task *task);
/* To be called a few times a second. */
void fabric_hand_mind(FabricHand *hand);
