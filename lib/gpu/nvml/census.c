/* Every process on a GPU, with its memory and its share of the time. */
#include <time.h>

#include "gpu/nvml/library.h"
#include "model/processes.h"

enum { FIRST_TRY = 128, MOST_TRIES = 4 };

ProcessInfos nvml_processes(nvmlDevice_t device, Gpu *gpu, const char *call)
{
    typedef nvmlReturn_t (*ListProcesses)(nvmlDevice_t, unsigned *, nvmlProcessInfo_v2_t *);
    ProcessInfos list = {.count = FIRST_TRY / 2};
    nvmlReturn_t result = NVML_ERROR_INSUFFICIENT_SIZE;
    for (int tries = 0; tries < MOST_TRIES && result == NVML_ERROR_INSUFFICIENT_SIZE; tries++) {
        list.count *= 2; /* more may have come meanwhile */
        list.at = allocate(list.count * sizeof *list.at);
        result = NVML_AS(gpu->id, CALL_ORDINARY, ListProcesses, call, device, &list.count, list.at);
    }
    return nvml_answered(gpu, call, result) ? list : (ProcessInfos){0};
}

static size_t add_uses(Node *node, nvmlDevice_t device, Gpu *gpu, const char *call, bool graphics)
{
    ProcessInfos list = nvml_processes(device, gpu, call);
    for (const nvmlProcessInfo_v2_t *info = list.at; info < list.at + list.count; info++) {
        GpuUse *use = processes_add_use(node, info->pid, gpu->id);
        use->graphics = graphics;
        if (info->usedGpuMemory != (unsigned long long)NVML_VALUE_NOT_AVAILABLE)
            use->memory_bytes = nvml_count(info->usedGpuMemory);
    }
    return list.count;
}

/* The driver has no sample of a process that was idle. Asked without a time, it gives old ones. */
static void add_shares(const Node *node, nvmlDevice_t device, Gpu *gpu, unsigned count)
{
    struct timespec time;
    clock_gettime(CLOCK_REALTIME, &time);
    unsigned long long since =
        (unsigned long long)(time.tv_sec - 1) * 1000000 + (unsigned long long)time.tv_nsec / 1000;
    count += FIRST_TRY;
    nvmlProcessUtilizationSample_t *samples = allocate(count * sizeof *samples);
    nvmlReturn_t result = NVML(gpu->id, CALL_ORDINARY, nvmlDeviceGetProcessUtilization, device,
                               samples, &count, since);
    if (result != NVML_SUCCESS && result != NVML_ERROR_NOT_FOUND)
        return;
    EACH (process, node->processes) {
        GpuUse *use = FIND(process->uses, gpu->id);
        if (use)
            use->share_percent = 0;
        for (unsigned i = 0; use && result == NVML_SUCCESS && i < count; i++)
            if (samples[i].pid == process->pid && samples[i].smUtil <= 100)
                use->share_percent = samples[i].smUtil;
    }
}

static void read_pace(nvmlDevice_t device, Gpu *gpu)
{
    nvmlUtilization_t rates;
    unsigned megahertz;
    if (ASK(gpu, nvmlDeviceGetUtilizationRates, device, &rates))
        gpu->utilization_percent = rates.gpu;
    if (ASK(gpu, nvmlDeviceGetClockInfo, device, NVML_CLOCK_SM, &megahertz))
        gpu->clock_mhz = megahertz;
    nvml_read_power_and_heat(device, gpu);
    if (gpu->utilization_percent > 0)
        gpu->measured.clock_reasons = gpu->health.clock_reasons;
    condition_record(gpu);
}

static void read_processes(Node *node, nvmlDevice_t device, Gpu *gpu)
{
    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    gpu->vendor = VENDOR_NVIDIA;
    if (ASK(gpu, nvmlDeviceGetName, device, name, sizeof name))
        gpu->name = text_copy(name);
    if (ASK(gpu, nvmlDeviceGetMemoryInfo_v2, device, &memory)) {
        gpu->used_bytes = nvml_count(memory.used);
        gpu->memory_bytes = memory.total ? nvml_count(memory.total) : UNKNOWN;
    }
    size_t count = add_uses(node, device, gpu, "nvmlDeviceGetGraphicsRunningProcesses_v2", true);
    count += add_uses(node, device, gpu, "nvmlDeviceGetComputeRunningProcesses_v2", false);
    size_t clients =
        add_uses(node, device, gpu, "nvmlDeviceGetMPSComputeRunningProcesses_v2", false);
    gpu->mps = clients;
    /* Under MPS the driver counts all time as the server's. */
    if (count && !clients && !gpu->slice)
        add_shares(node, device, gpu, (unsigned)count);
    APPEND(node->gpus, gpu);
}

void nvml_take_census(Node *node, nvmlDevice_t device, Gpu *gpu)
{
    SliceList slices = {0};
    nvml_list_slices(device, gpu, &slices);
    gpu->health.read = true;
    read_pace(device, gpu);
    if (!slices.count)
        read_processes(node, device, gpu);
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    EACH (handle, slices) {
        if (!ASK(gpu, nvmlDeviceGetUUID, handle, uuid, sizeof uuid))
            continue;
        Gpu *slice = memcpy(allocate(sizeof *gpu), gpu, sizeof *gpu);
        slice->id = text_copy(uuid);
        slice->slice = true;
        slice->failed_queries = split(join(gpu->failed_queries, "\n"), "\n");
        read_processes(node, handle, slice);
    }
}
