/* The jobs that ps has found on a node, and their ranks. */
#pragma once

#include "check/launches.h"

/* A rank, with its children if they are on a GPU too. */
typedef struct {
    Rank *rank;
    ProcessList processes;
    GpuUseList uses; /* summed over those */
} RunningRank;

typedef struct {
    const char *key;
    LIST(RunningRank) ranks;
    Launcher launcher;
} RunningLaunch;

typedef struct RunningJob {
    const Node *node;
    const char *id;    /* the scheduler's, or NULL */
    const char *label; /* "job 1234", or by its first process */
    ProcessList processes;
    LIST(RunningLaunch) launches; /* its launches; a process that is no rank is one by itself */
} RunningJob;
typedef LIST(RunningJob) JobList;

JobList jobs_on(const Node *node);
/* The GPUs that the job has on its node; empty if that cannot be told. `stated` says whether a
 * scheduler or a variable gave them, as opposed to the job seeing all that the node has. */
GpuList job_gpus(const RunningJob *job, bool *stated);
