/* Who else is using an AMD GPU. */
#include <sys/stat.h>
#include <unistd.h>

#include "gpu/amdgpu/devices.h"
#include "gpu/users.h"
#include "model/policy.h"
#include "probe/sysroot.h"
#include "util/file.h"

typedef struct {
    Texts others, unseen; /* as "PID (NAME)" */
    size_t checks;        /* the GPU workers of other gpumusters */
    long long bytes;      /* that all processes hold, ours among them */
} Users;

/* KFD gives the host's pids, which in another namespace would name other processes. */
static bool pids_are_ours(void)
{
    static const ino_t FIRST_PID_NAMESPACE = 0xeffffffc;
    struct stat status;
    return stat(system_path("/proc/self/ns/pid"), &status) != 0 ||
           status.st_ino == FIRST_PID_NAMESPACE;
}

static bool has_queue(const char *process, const char *gpu_id)
{
    Texts files = file_glob(process, "queues/*/gpuid");
    EACH (file, files)
        if (same(file_text(file), gpu_id))
            return true;
    return false;
}

/* KFD lists a process under every GPU once it has started ROCm, so only memory or a queue shows
 * use. A process that may be one of this check's counts only with as much memory as a test takes.
 */
static Users list_users(const Gpu *gpu, const Settings *settings)
{
    Users users = {0};
    const KfdDevice *device = amdgpu_device_of(gpu);
    const char *id = device ? file_text(format("%s/gpu_id", device->folder)) : NULL;
    Texts folders = id ? file_glob(system_path("/sys/class/kfd/kfd/proc"), "[0-9]*") : (Texts){0};
    bool named = pids_are_ours();
    EACH (folder, folders) {
        long long pid = parse_count(base_name(folder)),
                  bytes = parse_count(file_text(format("%s/vram_%s", folder, id)));
        users.bytes += bytes > 0 ? bytes : 0;
        if ((named && pid == getpid()) || (bytes <= 0 && !has_queue(folder, id)))
            continue;
        const char *name = named ? user_name(pid) : NULL;
        bool large = (double)bytes / (1 << 20) > THRESHOLD_OF(settings, IDLE_MIB);
        if (!name && large)
            APPEND(users.unseen, user_label(pid, NULL));
        else if (name && user_is_check(name))
            users.checks += large;
        else if (name && !user_is_service(name))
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
    return users.others.count || users.checks || users.unseen.count > !pids_are_ours();
}
