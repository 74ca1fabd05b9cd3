/* The agent of a live run: which workers a rank starts, and what becomes of their reports. */
#pragma once

#include "run/agent.h"
#include "run/fabric_hand.h"
#include "run/request.h"
#include "worker/worker.h"

typedef struct {
    Agent agent; /* first, so that an Agent leads back here */
    const Request *request;
    Comm *comm;
    Pool *pool;
    int leader;
    Worker *gpu, *host, *app;
    FabricHand fabric;
    Backend backend; /* of the GPU worker */
    bool lists_gpus, surveyed, inspecting, released;
    bool replacing;     /* the GPU worker is a new one, which lists the GPUs for itself alone */
    bool cancelled;     /* there is to be such a one */
    bool visiting;      /* it has to leave after its task */
    Numbers unanswered; /* the ids of the GPU worker's tasks */
} Crew;

Crew *crew_open(const Request *request, Comm *comm, Pool *pool);
/* Ends a worker that has died or hangs. */
void crew_lose(Crew *crew, Worker *worker);
