/* What NVML says of the GPUs. One process uses this. After `nvml_complete`, each GPU may have
 * a thread. */
#pragma once

#include "model/facts.h"

/* Lists the GPUs, and starts to read the health of all at once. */
void nvml_read_ahead(const Settings *settings);
/* Completes the view and the GPUs in it. Adds those that CUDA should have listed and did not. */
void nvml_complete(View *view, GpuList *gpus);
/* As health_read_use. */
void nvml_look_again(Gpu *gpu);
/* These do what health.h says of their namesakes. */
void nvml_identify(Node *node, bool with_links);
void nvml_list_processes(Node *node, View *view);
void nvml_observe(Gpu *gpu);
void nvml_watch(Gpu *gpu);
void nvml_check_memory(Gpu *gpu);
