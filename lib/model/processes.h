/* What follows from a node's processes alone. */
#pragma once

#include "model/facts.h"

/* The record of this process's use of a GPU. Both are made if they are new. */
GpuUse *processes_add_use(Node *node, long long pid, const char *gpu);
/* Sorts them, and sums up each one's GPUs and memory. Several ranks may each have seen a part. */
void processes_sum_up(Node *node);
/* Whether it computes for a job, and is no service or display. */
bool process_computes(const Process *process);
/* What tells its job from the node's others: the scheduler's id, else its launch, else its pid. */
const char *process_job_key(const Process *process);
/* "4711 (python)". */
const char *process_label(const Process *process);
