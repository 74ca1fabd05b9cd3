/* One GPU or port of this rank, in one stage of a round. Each has a thread of its own. */
#pragma once

#include "model/facts.h"

typedef struct {
    const Task *task;
    const TaskShare *given;
    TaskShare *answer;
    _Atomic(const char *) doing; /* in words, in case it never ends */
    size_t log_start;            /* where NCCL's log stood when the round began */
} Member;

/* Records a failure, unless the member has had one. Returns false. */
bool member_fail(Member *member, TrialFault fault, const char *pattern, ...) PRINTF(3);

/* collective.c */
void collective_prepare(Member *member);
void collective_run(Member *member);
/* Adds what NCCL's log says: the transport, the adapter, and the reason for a failure. */
void collective_explain(const Member *member, TaskShare *answer);

/* rdma.c. Sets the port's `mtu`, or why it cannot be opened. */
void rdma_open(Port *port);
void rdma_take_step(Member *member);
