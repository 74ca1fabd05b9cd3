#include "probe/processes.h"

#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/refine.h"
#include "probe/sysroot.h"
#include "util/file.h"
#include "util/ranges.h"

/* The only variables of a process that a report holds, beside its rank and its job. */
#define PLACING_VARIABLES \
    "@(@(CUDA|ROCR|HIP)_VISIBLE_DEVICES|CUDA_DEVICE_ORDER|OMP_NUM_THREADS|" \
    "SLURM_@(JOB_GPUS|STEP_GPUS|GPUS_ON_NODE|NTASKS_PER_GPU)|SLURMD_TRES_BIND)=*"

/* On more CPUs than this, threads that wait are no matter of the binding. */
enum { FEW_CPUS = 4 };

bool is_gpu_service(const char *name)
{
    /* A GPU-aware MPI may make a context for a check. */
    return matches(name, "@(nvidia-cuda-mps*|nv-hostengine|gpumuster-mpi)");
}

long long slurm_job_of(long long pid)
{
    const char *mark = strstr(either(file_text(format("/proc/%lld/cgroup", pid)), ""), "/job_");
    return mark ? parse_count(text_slice(mark + strlen("/job_"),
                                         strspn(mark + strlen("/job_"), "0123456789")))
                : parse_count(texts_lookup(process_list(pid, "environ"), "SLURM_JOB_ID"));
}

/* The values of those of these variables that are set. */
static Texts values_in(Texts environment, const char *names)
{
    Texts all = words(names, " "), values = {0};
    EACH (name, all)
        if (texts_lookup(environment, name))
            APPEND(values, texts_lookup(environment, name));
    return values;
}

static long long count_in(Texts environment, const char *names)
{
    Texts values = values_in(environment, names);
    long long count = values.count ? parse_count(values.at[0]) : UNKNOWN;
    return count <= INT32_MAX ? count : UNKNOWN;
}

static LauncherId launcher_in(Texts environment, const Daemon *daemon)
{
    if (texts_lookup(environment, launcher_kinds[LAUNCHER_TORCHRUN].marker) &&
        !launcher_kinds[daemon->launcher].only_mpi)
        return LAUNCHER_TORCHRUN;
    for (LauncherId id = 1; id < LauncherId_names.count; id++)
        if (values_in(environment, launcher_kinds[id].marker).count)
            return id;
    return LAUNCHER_NONE;
}

static void read_place(Process *process, Texts environment)
{
    Daemon daemon = daemon_above(process->pid);
    process->launcher = launcher_in(environment, &daemon);
    /* A scheduler's one task may start ranks of its own, as DeepSpeed does. */
    if (process->launcher == LAUNCHER_SRUN && count_in(environment, "LOCAL_RANK") >= 0 &&
        count_in(environment, "WORLD_SIZE") > count_in(environment, "SLURM_STEP_NUM_TASKS"))
        process->launcher = LAUNCHER_RANK_VARIABLES;
    if (!process->launcher)
        return;
    const LauncherKind *kind = &launcher_kinds[process->launcher];
    process->rank = count_in(environment, kind->rank);
    process->local_rank = count_in(environment, "GPUMUSTER_LOCAL_RANK");
    if (process->local_rank < 0)
        process->local_rank = count_in(environment, kind->local_rank);
    /* The values are hashed, since they hold addresses that place nothing. */
    const char *identity =
        format("%s %s %lld", process->user, join(values_in(environment, kind->job), " "),
               daemon.launcher == process->launcher ? daemon.pid : 0);
    process->launch =
        format("%s-%08x", NAME_OF(LauncherId, process->launcher), (unsigned)text_hash(identity));
}

/* schedstat has the time on a CPU, and the time spent waiting for one. */
static bool is_starved(const char *task)
{
    static const double LEAST_WAIT_NS = 1e8;
    const char *state = strrchr(either(file_text(format("%s/stat", task)), ""), ')');
    Texts times = words(file_text(format("%s/schedstat", task)), " ");
    double waited = times.count > 1 ? strtod(times.at[1], NULL) : 0;
    return starts_with(state, ") R") && waited > LEAST_WAIT_NS &&
           waited > strtod(times.at[0], NULL) / 2;
}

static const char *cpuset_of(long long pid)
{
    const char *path = file_text(format("/proc/%lld/cpuset", pid));
    if (!path || same(path, file_text("/proc/self/cpuset")))
        return NULL;
    return either(file_text(format("/sys/fs/cgroup%s/cpuset.cpus.effective", path)),
                  file_text(format("/sys/fs/cgroup/cpuset%s/cpuset.effective_cpus", path)));
}

/* OpenMP binds each thread to a core of its own, so the first thread alone says too little. */
static void read_cpus(Process *process)
{
    Texts tasks = file_glob(format("/proc/%lld/task", process->pid), "*");
    Cpus all = {0}, own;
    EACH (task, tasks)
        if (sched_getaffinity((pid_t)parse_count(base_name(task)), sizeof own, own.bits) == 0)
            cpus_add(&all, &own);
    process->cpus = cpus_count(&all) ? cpus_format(&all) : NULL;
    process->allowed = cpuset_of(process->pid);
    long long waiting = 0;
    if (cpus_count(&all) <= FEW_CPUS)
        EACH (task, tasks)
            waiting += is_starved(task);
    process->waiting_threads = waiting ? waiting : UNKNOWN;
}

/* The owner of the folder is root for a process that may not be traced. */
static const char *user_of(long long pid)
{
    const char *line = strstr(either(file_text(format("/proc/%lld/status", pid)), ""), "\nUid:");
    if (!line)
        return NULL;
    uid_t uid = (uid_t)strtoul(line + strlen("\nUid:"), NULL, 10);
    const struct passwd *entry = getpwuid(uid);
    return entry ? text_copy(entry->pw_name) : format("%u", uid);
}

static void describe(Process *process)
{
    Texts environment = process_list(process->pid, "environ"),
          jobs = values_in(environment, "PBS_JOBID LSB_JOBID FLUX_JOB_ID");
    long long slurm_job = slurm_job_of(process->pid);
    process->user = user_of(process->pid);
    process->service =
        is_gpu_service(process->command) || starts_with(process->command, "gpumuster-");
    process->unread = !environment.count;
    process->job = slurm_job >= 0 ? format("%lld", slurm_job) : jobs.count ? jobs.at[0] : NULL;
    EACH (setting, environment)
        if (matches(setting, PLACING_VARIABLES))
            APPEND(process->environment, setting);
    read_place(process, environment);
    read_cpus(process);
}

bool pids_are_the_hosts(void)
{
    static const ino_t FIRST = 0xeffffffc;
    struct stat status;
    return stat(system_path("/proc/self/ns/pid"), &status) != 0 || status.st_ino == FIRST;
}

/* Inside a container the driver may give the host's numbers, which belong to others here. */
static bool is_on_a_gpu(long long pid, bool otherwise)
{
    Texts files = file_glob(format("/proc/%lld/fd", pid), "*");
    bool readable = false;
    EACH (file, files) {
        char target[256] = "";
        readable |= readlink(file, target, sizeof target - 1) > 0;
        if (matches(target, "*/dev/@(nvidia*|kfd|dri/*)"))
            return true;
    }
    return !readable && otherwise;
}

void processes_describe(Node *node)
{
    ProcessList listed = node->processes;
    Texts job_states = {0};
    bool all_exist = true;
    EACH (process, listed) {
        process->command = file_text(format("/proc/%lld/comm", process->pid));
        all_exist &= process->command != NULL;
    }
    node->processes = (ProcessList){0};
    EACH (process, listed) {
        if (process->command && (pids_are_the_hosts() || is_on_a_gpu(process->pid, all_exist))) {
            describe(process);
            leftovers_examine(process, &job_states);
            APPEND(node->processes, process);
            continue;
        }
        EACH (use, process->uses) {
            Gpu *gpu = FIND(node->gpus, use->gpu);
            gpu->unseen_processes = gpu->unseen_processes > 0 ? gpu->unseen_processes + 1 : 1;
        }
    }
}
