/* Who else is using an AMD GPU. */
#include <unistd.h>

#include "gpu/amdgpu/devices.h"
#include "gpu/users.h"
#include "model/policy.h"
#include "model/processes.h"
#include "probe/processes.h"
#include "probe/sysroot.h"
#include "util/file.h"

typedef struct {
    Texts others, unseen; /* as "PID (NAME)" */
    size_t checks;        /* the GPU workers of other gpumusters */
    long long bytes;      /* that all processes hold, ours among them */
} Users;

typedef struct {
    long long pid, bytes;
} Holder;
typedef LIST(Holder) HolderList;

static bool has_queue(const char *process, const char *gpu_id)
{
    Texts files = file_glob(process, "queues/*/gpuid");
    EACH (file, files)
        if (same(file_text(file), gpu_id))
            return true;
    return false;
}

/* KFD lists a process under every GPU once it has started ROCm, so only memory or a queue shows
 * use. Its pids are the host's, which in another namespace would name other processes. */
static HolderList list_holders(const Gpu *gpu)
{
    HolderList holders = {0};
    const KfdDevice *device = amdgpu_device_of(gpu);
    const char *id = device ? file_text(format("%s/gpu_id", device->folder)) : NULL;
    Texts folders = id ? file_glob(system_path("/sys/class/kfd/kfd/proc"), "[0-9]*") : (Texts){0};
    EACH (folder, folders) {
        long long bytes = parse_count(file_text(format("%s/vram_%s", folder, id)));
        if (bytes <= 0 && !has_queue(folder, id))
            continue;
        Holder *holder = allocate(sizeof *holder);
        *holder = (Holder){parse_count(base_name(folder)), bytes > 0 ? bytes : 0};
        APPEND(holders, holder);
    }
    return holders;
}

/* A process that may be one of this check's counts only with as much memory as a test takes. */
static Users list_users(const Gpu *gpu, const Settings *settings)
{
    Users users = {0};
    HolderList holders = list_holders(gpu);
    bool named = pids_are_the_hosts();
    EACH (holder, holders) {
        long long pid = holder->pid, bytes = holder->bytes;
        users.bytes += bytes;
        if (named && pid == getpid())
            continue;
        const char *name = named ? user_name(pid) : NULL;
        bool large = (double)bytes / (1 << 20) > THRESHOLD_OF(settings, IDLE_MIB);
        if (!name && large)
            APPEND(users.unseen, user_label(pid, NULL));
        else if (name && user_is_check(name))
            users.checks += large;
        else if (name && !is_gpu_service(name))
            APPEND(users.others, user_label(pid, name));
    }
    return users;
}

bool amdgpu_read_use(void *unused, Gpu *gpu, const Settings *settings)
{
    (void)unused;
    Users users = list_users(gpu, settings);
    bool named = users.others.count;
    gpu->processes = users.others;
    EACH (process, users.unseen)
        APPEND(gpu->processes, process);
    gpu->contested = users.checks;
    /* The driver's figure is for the whole GPU, and on an APU for memory that is the host's. */
    bool own_figure = !gpu->slice && !gpu->integrated;
    gpu->used_bytes =
        own_figure ? parse_count(amdgpu_attribute(gpu, "mem_info_vram_used")) : users.bytes;
    gpu->busy = gpu->processes.count ||
                (!users.checks && (double)(gpu->used_bytes - users.bytes) / (1 << 20) >
                                      THRESHOLD_OF(settings, AMD_IDLE_MIB));
    return named;
}

bool amdgpu_has_company(const Gpu *gpu, const Settings *settings)
{
    Users users = list_users(gpu, settings);
    /* Where pids mean nothing, one of the unseen is this worker. */
    return users.others.count || users.checks || users.unseen.count > !pids_are_the_hosts();
}

/* KFD keeps no time for each process, so a share is known only of one that has the GPU to itself.
 */
void amdgpu_add_processes(Node *node, Gpu *gpu)
{
    HolderList holders = list_holders(gpu);
    gpu->used_bytes = 0;
    if (!gpu->slice)
        gpu->utilization_percent = parse_count(amdgpu_attribute(gpu, "gpu_busy_percent"));
    if (!pids_are_the_hosts())
        gpu->unseen_processes = (long long)holders.count;
    EACH (holder, holders) {
        gpu->used_bytes += holder->bytes;
        if (gpu->unseen_processes > 0)
            continue;
        GpuUse *use = processes_add_use(node, holder->pid, gpu->id);
        use->memory_bytes = holder->bytes;
        if (holders.count == 1 || !gpu->utilization_percent)
            use->share_percent = gpu->utilization_percent;
    }
}
