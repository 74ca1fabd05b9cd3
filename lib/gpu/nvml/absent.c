/* For a build without nvml.h: nothing is recorded, so the health checks are listed as skipped. */
#include "gpu/health.h"

void health_start(const Settings *settings)
{
    (void)settings;
}

void health_complete(View *view, GpuList *gpus)
{
    (void)view, (void)gpus;
}

void health_identify(Node *node, bool with_links)
{
    (void)node, (void)with_links;
}

void health_list_processes(Node *node, View *view)
{
    (void)node;
    view->unsupported = "this gpumuster was built without NVML";
}

void health_observe(Gpu *gpu)
{
    (void)gpu;
}

void health_read_use(Gpu *gpu)
{
    (void)gpu;
}

void health_watch(Gpu *gpu)
{
    (void)gpu;
}

void health_check_memory(Gpu *gpu)
{
    (void)gpu;
}
