#include "worker/worker.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/own.h"
#include "util/clock.h"
#include "util/file.h"
#include "worker/greeting.h"

enum { EVIDENCE_BYTES = 4096, EVIDENCE_LINES = 8 };

/* Beside the command in a build tree, and at a fixed distance from it in an install. PALS starts a
 * copy of the command alone, in a folder of its own. */
static const char *find_workers(void)
{
    const char *own = process_directory(),
               *folders[] = {own, format("%s/%s", own, WORKERS_FROM_BINDIR)};
    for (size_t i = 0; i < COUNT_OF(folders); i++)
        if (file_exists(format("%s/gpumuster-host", folders[i])))
            return folders[i];
    return WORKERS_AS_CONFIGURED;
}

static const char *program_path(const char *program)
{
    static const char *folder;
    folder = folder ? folder : find_workers();
    return format("%s/gpumuster-%s", folder, program);
}

bool worker_exists(const char *program)
{
    return file_exists(program_path(program));
}

static void add_common_settings(Texts *settings)
{
    /* These plug-ins start GPU drivers and try X displays, in every library that uses hwloc. */
    APPEND(*settings, format("HWLOC_PLUGINS_BLACKLIST=hwloc_gl,hwloc_opencl,hwloc_cuda,hwloc_nvml,"
                             "hwloc_rsmi,hwloc_levelzero,%s",
                             either(getenv("HWLOC_PLUGINS_BLACKLIST"), "")));
    /* This one also covers built-in back ends, but makes hwloc ignore a topology that it was given.
     */
    if (!getenv("HWLOC_XMLFILE") && !getenv("HWLOC_SYNTHETIC") && !getenv("HWLOC_FSROOT"))
        APPEND(*settings, format("HWLOC_COMPONENTS=-gl,-opencl,-cuda,-nvml,-rsmi,-levelzero,%s",
                                 either(getenv("HWLOC_COMPONENTS"), "")));
}

static struct pollfd watch_worker(void *context)
{
    const Worker *worker = context;
    const Queue *out = &worker->channel.out;
    return (struct pollfd){.fd = worker->live ? worker->channel.fd : -1,
                           .events = (short)(POLLIN | (out->start < out->end ? POLLOUT : 0))};
}

static void check_version(Worker *worker, const Frame *first)
{
    worker->greeted = true;
    if (first->kind == MESSAGE_VERSION && same(first->body, WORKER_VERSION))
        return;
    worker->foreign = first->kind == MESSAGE_VERSION ? first->body : "an older version";
    worker->channel.closed = true;
}

static void attend_worker(void *context, short events)
{
    Worker *worker = context;
    if (worker->live && events & POLLOUT)
        channel_flush(&worker->channel);
    if (worker->live && events & ~POLLOUT)
        channel_fill(&worker->channel);
    for (Frame frame; worker->live && !worker->foreign && channel_next(&worker->channel, &frame);) {
        bool carrier = worker->role == WORKER_MPI || worker->role == WORKER_KVS;
        if (!worker->greeted) {
            check_version(worker, &frame);
            continue;
        }
        if (!carrier || !message_is_for_ranks(frame.kind))
            TRACE("%s from the %s worker", message_name(frame.kind),
                  NAME_OF(WorkerRole, worker->role));
        /* What a carrier passes on is about other ranks' tasks. */
        worker->pending -= frame.kind == MESSAGE_DONE && !carrier;
        worker->listener.hear(worker->listener.owner, worker, &frame);
    }
    if (worker->live && worker->channel.closed)
        worker->listener.lose(worker->listener.owner, worker);
}

static void spawn_worker(Worker *worker, Spawn how)
{
    int ends[2] = {-1, -1}, page = worker->role == WORKER_GPU ? watch_open(&worker->watch) : 0;
    if (page) {
        how.replaced = PAGE_DESCRIPTOR;
        how.replacement = page;
    }
    how.output = worker->output;
    pid_t pid = -1;
    if (worker->output >= 0 && socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0) {
        how.input = ends[1];
        pid = process_spawn(&how);
    }
    worker_enter_stage(worker, pid < 0 ? format("starting (%s)", strerror(errno)) : "starting");
    if (page)
        close(page);
    worker->pid = pid > 0 ? pid : 0;
    worker->channel = (Channel){.fd = ends[0], .closed = pid < 0};
    if (ends[0] >= 0) {
        close(ends[1]);
        fcntl(ends[0], F_SETFL, O_NONBLOCK);
    }
}

Worker *pool_start(Pool *pool, WorkerRole role, const char *program, Spawn how, Listener listener)
{
    Worker *worker = allocate(sizeof *worker);
    *worker = (Worker){.role = role,
                       .listener = listener,
                       .live = true,
                       .output = memfd_create(program, MFD_CLOEXEC)};
    Texts extra = how.arguments;
    how.arguments = (Texts){0};
    APPEND(how.arguments, program_path(program));
    EACH (argument, extra)
        APPEND(how.arguments, argument);
    add_common_settings(&how.settings);
    APPEND(how.settings, trace_setting());
    how.kept = trace_descriptor();
    spawn_worker(worker, how);
    APPEND(pool->workers, worker);
    loop_add(pool->loop, (Source){watch_worker, attend_worker, worker});
    return worker;
}

/* Loading NCCL's kernels takes 90,000 page faults, or a tenth of that in huge pages. glibc 2.39
 * drops a whole list that ends in a colon. */
static const char *huge_page_heap(void)
{
    Texts tunables =
        words(format("glibc.malloc.hugetlb=1:glibc.malloc.mmap_max=0:glibc.malloc.arena_max=1:"
                     "glibc.malloc.top_pad=0x4000000:glibc.malloc.trim_threshold=0x40000000:%s",
                     either(getenv("GLIBC_TUNABLES"), "")),
              ":");
    return format("GLIBC_TUNABLES=%s", join(tunables, ":"));
}

Worker *pool_hire(Pool *pool, WorkerRole role, const char *program, const Task *task,
                  Listener listener)
{
    Spawn how = {0};
    /* One short hardware queue is enough, and more than halves the time that a context takes. */
    if ((same(program, "cuda") && !task->settings.deep) || role == WORKER_FABRIC)
        how.settings = words("CUDA_DEVICE_MAX_CONNECTIONS=1 CUDA_SCALE_LAUNCH_QUEUES=0.25x", " ");
    if (role == WORKER_FABRIC)
        APPEND(how.settings, huge_page_heap());
    Worker *worker = pool_start(pool, role, program, how, listener);
    worker_assign(worker, task);
    return worker;
}

Numbers pool_end(Pool *pool, double deadline)
{
    Numbers stuck = {0};
    EACH (worker, pool->workers)
        worker_dismiss(worker);
    EACH (worker, pool->workers)
        if (!worker_end(worker, fmax(deadline, now() + 0.1)))
            numbers_add(&stuck, worker->pid);
    return stuck;
}

const char *action_in_words(Action action)
{
    static const char *const phrases[] = {[TASK_PROBE] = "reading the node's topology",
                                          [TASK_RECOUNT] = "reading the adapters' counters",
                                          [TASK_TOPO] = "reading the topology",
                                          [TASK_LAUNCHER] = "asking the launcher for its version",
                                          [TASK_LINK] = "finding the application's libraries",
                                          [TASK_INSPECT] = "inspecting the application",
                                          [TASK_IDENTIFY] = "listing the GPUs",
                                          [TASK_SURVEY] = "listing the GPUs",
                                          [TASK_CENSUS] = "listing the GPUs' processes",
                                          [TASK_MEASURE] = "measuring the GPUs",
                                          [TASK_REPEAT] = "repeating a low reading",
                                          [TASK_DUPLEX] = "transferring in both directions",
                                          [TASK_TOGETHER] = "transferring on all GPUs together",
                                          [TASK_PEERS] = "copying between GPUs",
                                          [TASK_GEMM] = "multiplying matrices",
                                          [TASK_GEMM_ALONE] =
                                              "multiplying matrices on one GPU alone",
                                          [TASK_BURN] = "repeating the matrix product",
                                          [TASK_KERNEL] = "running a kernel in each rank",
                                          [TASK_IPC] = "sharing device memory",
                                          [TASK_MEMORY] = "testing device memory",
                                          [TASK_PINGPONG] = "testing the network",
                                          [TASK_DEVICE_BUFFER] = "sending a device buffer",
                                          [TASK_OPEN_FABRIC] = "loading NCCL and libibverbs",
                                          [TASK_RDMA] = "writing on each rail",
                                          [TASK_RECOUNT_PORTS] = "reading the ports' counters",
                                          [TASK_ALLREDUCE] = "running an all-reduce",
                                          [TASK_ALLTOALL] = "running an all-to-all"};
    return either(action < COUNT_OF(phrases) ? phrases[action] : NULL, "working");
}

void worker_assign(Worker *worker, const Task *task)
{
    worker_enter_stage(worker, action_in_words(task->action));
    worker->pending++;
    channel_send_text(&worker->channel, MESSAGE_TASK, record_to_text(Task_type(), task));
}

bool worker_is_live(const Worker *worker)
{
    return worker && worker->live;
}

bool worker_is_busy(const Worker *worker)
{
    return worker_is_live(worker) && worker->pending > 0;
}

void worker_enter_stage(Worker *worker, const char *stage)
{
    if (worker->channel.closed)
        return;
    TRACE("%s worker: %s", NAME_OF(WorkerRole, worker->role), stage);
    worker->stage = stage;
    worker->stage_start = now();
}

void worker_dismiss(Worker *worker)
{
    if (!worker)
        return;
    if (worker->pid && (worker_is_busy(worker) || worker->abandoned) && !worker->channel.closed)
        kill(worker->pid, SIGKILL);
    if ((worker->live || worker->abandoned) && worker->channel.fd >= 0)
        close(worker->channel.fd);
    worker->live = worker->abandoned = false;
}

bool worker_end(Worker *worker, double deadline)
{
    if (!worker)
        return true;
    worker_dismiss(worker);
    if (worker->pid && !process_reap(worker->pid, (now() + deadline) / 2, &worker->wait_status)) {
        kill(worker->pid, SIGKILL);
        if (!process_reap(worker->pid, deadline, &worker->wait_status))
            return false;
    }
    worker->pid = worker->pid ? process_reap_group(worker->pid, deadline) : 0;
    return !worker->pid;
}

/* A library names the cause first and then prints a backtrace or a banner. */
static Texts first_words(const Worker *worker)
{
    char bytes[EVIDENCE_BYTES + 1];
    ssize_t got = pread(worker->output, bytes, EVIDENCE_BYTES, 0);
    Texts lines = words(got > 0 ? text_slice(bytes, (size_t)got) : NULL, "\n"), kept = {0};
    EACH (line, lines)
        if (kept.count < EVIDENCE_LINES && line[strspn(line, "-=* \t")])
            texts_add_once(&kept, text_trim(line));
    return kept;
}

Incident *worker_describe(const Worker *worker)
{
    Incident *incident = NEW(Incident);
    incident->kind = worker->channel.closed ? INCIDENT_CRASHED : INCIDENT_STALLED;
    incident->worker = worker->role;
    incident->stage = worker->stage;
    incident->mpi_stage = worker->mpi_stage;
    incident->seconds = now() - worker->stage_start;
    incident->stopped = process_is_stopped(worker->pid);
    watch_describe(&worker->watch, incident);
    return incident;
}

Incident *worker_fail(Worker *worker, double deadline)
{
    Incident *incident = worker_describe(worker);
    bool ran = worker->pid;
    worker->pending = 1;
    if (!worker_end(worker, deadline))
        incident->stuck_pid = worker->pid;
    worker->pending = 0;
    if (worker->foreign)
        return incident_garbled(
            worker->role,
            format("the command is " WORKER_VERSION ", and a worker is %s", worker->foreign));
    Texts detail = first_words(worker);
    if (ran && worker->channel.closed && !worker->pid && !worker->gave_up) {
        APPEND(detail, format("the worker %s", process_fate(worker->wait_status)));
        incident->signal =
            WIFSIGNALED(worker->wait_status) ? WTERMSIG(worker->wait_status) : UNKNOWN;
    }
    incident->detail = detail.count ? join(detail, "\n") : NULL;
    return incident;
}

Incident *worker_abandon(Worker *worker)
{
    Incident *incident = worker_describe(worker);
    Texts detail = first_words(worker);
    incident->detail = detail.count ? join(detail, "\n") : NULL;
    worker->live = false;
    worker->abandoned = true;
    return incident;
}
