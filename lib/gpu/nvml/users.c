/* Who else is using a GPU. */
#include <unistd.h>

#include "gpu/nvml/library.h"
#include "gpu/users.h"
#include "model/policy.h"
#include "probe/processes.h"

typedef struct {
    Texts others; /* as "PID (NAME)" */
    Texts
        unseen; /* those that have no name from here, as from a container: ours may be among them */
    size_t checks; /* the GPU workers of other gpumusters */
    size_t all;
    bool has_own, named; /* named: some of the others is known by name */
} Users;

static void add_user(Users *users, unsigned pid)
{
    const char *name = user_name(pid);
    users->all++;
    if ((pid_t)pid == getppid())
        users->has_own = true;
    else if (!name)
        texts_add_once(&users->unseen, user_label(pid, NULL));
    else if (is_gpu_service(name))
        return;
    else if (user_is_check(name))
        users->checks++;
    else
        texts_add_once(&users->others, user_label(pid, name));
}

static Users list_users(nvmlDevice_t device, Gpu *gpu, const char *call)
{
    ProcessInfos processes = nvml_processes(device, gpu, call);
    Users users = {0};
    for (unsigned i = 0; i < processes.count; i++)
        add_user(&users, processes.at[i].pid);
    return users;
}

static void excuse_one_unseen(Users *users)
{
    users->unseen.count -= users->unseen.count > 0;
}

/* The worker is a client of MPS from the start of the runtime on, even without a context. */
static Users list_computing(nvmlDevice_t device, Gpu *gpu, bool has_context)
{
    Users direct = list_users(device, gpu, "nvmlDeviceGetComputeRunningProcesses_v2");
    Users clients = direct.all
                        ? list_users(device, gpu, "nvmlDeviceGetMPSComputeRunningProcesses_v2")
                        : (Users){0};
    /* That one is MPS's server, or else the worker. */
    if (gpu->mps || clients.all || (has_context && !direct.has_own))
        excuse_one_unseen(&direct);
    if (gpu->mps && !clients.has_own)
        excuse_one_unseen(&clients);
    /* Idle clients of the server load nothing, and the other ranks of this check are such. */
    direct.checks = gpu->mps ? 0 : direct.checks;
    direct.named = direct.others.count || clients.others.count;
    const Texts lists[] = {direct.unseen, clients.others, clients.unseen};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        EACH (process, lists[i])
            texts_add_once(&direct.others, process);
    return direct;
}

bool nvml_read_use(void *device, Gpu *gpu, const Settings *settings)
{
    Users computing = list_computing(device, gpu, false);
    gpu->processes = computing.others;
    gpu->contested = computing.checks;
    /* Version 1 counts the driver's own reserve as used. */
    nvmlMemory_v2_t memory = {.version = nvmlMemory_v2};
    if (ASK(gpu, nvmlDeviceGetMemoryInfo_v2, device, &memory))
        gpu->used_bytes = (long long)memory.used;
    gpu->busy = gpu->processes.count;
    double used_mib = (double)gpu->used_bytes / (1 << 20);
    if (gpu->busy || used_mib <= THRESHOLD_OF(settings, IDLE_MIB))
        return computing.named;
    Users drawing = list_users(device, gpu, "nvmlDeviceGetGraphicsRunningProcesses_v2");
    if (drawing.all && used_mib > THRESHOLD_OF(settings, DISPLAY_MIB) && !computing.checks) {
        gpu->processes = drawing.others.count ? drawing.others : drawing.unseen;
        gpu->busy = gpu->processes.count;
    } else {
        /* In a PID namespace the lists are empty, and the memory is the only sign. On a coherent
         * GPU the kernel's page cache takes device memory too. */
        gpu->busy = !drawing.all && !computing.all && !gpu->coherent && !gpu->slice;
    }
    return gpu->busy && drawing.others.count;
}

bool nvml_has_company(nvmlDevice_t device, Gpu *gpu)
{
    Users users = list_computing(device, gpu, true);
    return users.others.count || users.checks;
}
