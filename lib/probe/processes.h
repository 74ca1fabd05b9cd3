/* What /proc tells of the processes that the driver lists. */
#pragma once

#include "model/facts.h"

/* Completes each process of the node. One that cannot be seen is dropped, and counted on its GPUs.
 */
void processes_describe(Node *node);
/* Whether a program of this name is there for every job, as MPS's server and DCGM are. */
bool is_gpu_service(const char *name);
/* False in a container with process ids of its own. */
bool pids_are_the_hosts(void);
/* The Slurm job of a process, by its cgroup or else its environment; or UNKNOWN. */
long long slurm_job_of(long long pid);

/* leftovers.c: whether its launcher or its job has gone. `states` keeps Slurm's answers. */
void leftovers_examine(Process *process, Texts *states);
