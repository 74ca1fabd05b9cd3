#include "model/processes.h"

GpuUse *processes_add_use(Node *node, long long pid, const char *gpu)
{
    Process *found = NULL;
    EACH (process, node->processes)
        found = process->pid == pid ? process : found;
    if (!found) {
        found = NEW(Process);
        found->pid = pid;
        APPEND(node->processes, found);
    }
    GpuUse *use = FIND(found->uses, gpu);
    if (!use) {
        use = NEW(GpuUse);
        use->gpu = gpu;
        APPEND(found->uses, use);
    }
    return use;
}

static int compare_processes(const void *a, const void *b)
{
    const Process *x = *(Process *const *)a, *y = *(Process *const *)b;
    long long order = strverscmp(either(x->job, ""), either(y->job, ""));
    order = order ? order : strcmp(either(x->launch, ""), either(y->launch, ""));
    order = order ? order : x->rank - y->rank;
    order = order ? order : x->pid - y->pid;
    return (order > 0) - (order < 0);
}

void processes_sum_up(Node *node)
{
    enum { MOST_GPUS = 1024 }; /* so that no sum overflows */
    SORT(node->processes, compare_processes);
    EACH (process, node->processes) {
        if (!process->uses.count)
            continue;
        process->gpus = (Texts){0};
        process->memory_bytes = UNKNOWN;
        EACH (use, process->uses) {
            APPEND(process->gpus, use->gpu);
            if (use->memory_bytes >= 0 && process->gpus.count < MOST_GPUS)
                process->memory_bytes =
                    use->memory_bytes + (process->memory_bytes < 0 ? 0 : process->memory_bytes);
        }
    }
}

bool process_computes(const Process *process)
{
    EACH (use, process->uses)
        if (!use->graphics)
            return !process->service;
    return false;
}

const char *process_job_key(const Process *process)
{
    if (process->job)
        return format("job %s", process->job);
    return process->launch ? format("launch %s", process->launch)
                           : format("process %lld", process->pid);
}

const char *process_label(const Process *process)
{
    return format("%lld (%s)", process->pid, either(process->command, "unnamed"));
}
