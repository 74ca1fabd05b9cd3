/* What the driver knows of each GPU, beside the runtime and without load. For NVIDIA it comes from
 * NVML, in a child of the GPU worker, so that NVML and CUDA start at once. For AMD it comes from
 * sysfs. */
#pragma once

#include "model/facts.h"

/* Call it while the worker has one thread, before it starts the runtime. */
void health_start(const Settings *settings);
/* Completes the view and the GPUs in it, and adds those that the runtime should have listed. */
void health_complete(View *view, GpuList *gpus);
/* Adds the GPUs that can be named without starting the runtime, in bus order. */
void health_identify(Node *node, bool with_links);
/* For ps, in place of all else: adds the GPUs with their use and clocks, and through
 * processes_add_use each process on them. It does not start the runtime. */
void health_list_processes(Node *node, View *view);
/* Adds what the driver tells of a GPU only while it is working. */
void health_observe(Gpu *gpu);

/* Looks again at who else is using it. Call it while this process has no context there. */
void health_read_use(Gpu *gpu);

/* Keeps the extremes of clock, temperature and power, and counts errors since the first call. */
void health_watch(Gpu *gpu);
/* After a long test: reads the error counts again, and sees whether it was disturbed. */
void health_check_memory(Gpu *gpu);

/* One vendor's part in each of those. Any may be NULL. */
typedef struct {
    void (*start)(const Settings *settings);
    void (*complete)(View *view, GpuList *gpus);
    void (*identify)(Node *node, bool with_links);
    void (*list_processes)(Node *node, View *view);
    void (*observe)(Gpu *gpu);
    void (*read_use)(Gpu *gpu);
    void (*watch)(Gpu *gpu);
    void (*check_memory)(Gpu *gpu);
} HealthSource;
