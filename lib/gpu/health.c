#include "gpu/health.h"

#include "gpu/amdgpu/amdgpu.h"
#include "gpu/nvml/source.h"

/* Each source passes over the GPUs that are not its own. */
static const HealthSource *const sources[] = {&nvml_source, &amdgpu_source};

#define ASK_EACH(function, ...) \
    for (size_t i = 0; i < COUNT_OF(sources); i++) { \
        if (sources[i]->function) \
            sources[i]->function(__VA_ARGS__); \
    }

void health_start(const Settings *settings)
{
    ASK_EACH(start, settings);
}

void health_complete(View *view, GpuList *gpus)
{
    ASK_EACH(complete, view, gpus);
}

void health_identify(Node *node, bool with_links)
{
    ASK_EACH(identify, node, with_links);
}

void health_list_processes(Node *node, View *view)
{
    ASK_EACH(list_processes, node, view);
}

void health_observe(Gpu *gpu)
{
    ASK_EACH(observe, gpu);
}

void health_read_use(Gpu *gpu)
{
    ASK_EACH(read_use, gpu);
}

void health_watch(Gpu *gpu)
{
    ASK_EACH(watch, gpu);
}

void health_check_memory(Gpu *gpu)
{
    ASK_EACH(check_memory, gpu);
}
