/* One GPU's part in a verified all-reduce or all-to-all. */
#include <math.h>
#include <pthread.h>
#include <sched.h>

#include "model/policy.h"
#include "net/gpu_driver.h"
#include "net/member.h"
#include "net/nccl.h"
#include "net/nccl_log.h"
#include "util/clock.h"
#include "util/groups.h"
#include "util/trace.h"

/* In floats. A slow link gets less than the usual size, and a fast one needs more to show its rate.
 */
enum { PROBE = 1 << 18, CHUNK = 4 * PROBE, SCRATCH = 64 };
enum { SAMPLES = 3, LARGE_TIMES_USUAL = 8, MOST_CHUNKS = 64 };
static const double SLOW_SECONDS = 0.3, QUICK_SECONDS = 0.002;

/* What a GPU keeps from one round to the next. */
typedef struct {
    DriverGpu *gpu;
    float *out, *in, *staging; /* the last is in host memory */
    void *comm;
    bool warm;
    NcclId id;
    unsigned seed;
    size_t filled;
} Station;

typedef struct {
    Member *member;
    Station *station;
    int position, size;
    bool all_to_all;
    size_t usual, large;
    const char *error;
} Part;

static Station *station_of(const TaskShare *share)
{
    static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
    static Groups all;
    pthread_mutex_lock(&listing);
    Group *group = groups_get(&all, share->pci);
    group->data = group->data ? group->data : allocate(sizeof(Station));
    pthread_mutex_unlock(&listing);
    return group->data;
}

static Part part_of(Member *member)
{
    double chunks = THRESHOLD_OF(&member->task->settings, NCCL_BUFFER_MIB) * PROBE / CHUNK;
    size_t usual = CHUNK * (size_t)fmax(fmin(chunks, MOST_CHUNKS), 1);
    return (Part){member,
                  station_of(member->given),
                  (int)member->given->position,
                  (int)member->given->size,
                  member->task->action == TASK_ALLTOALL,
                  usual,
                  LARGE_TIMES_USUAL * usual};
}

static bool succeeded(Part *part, const char *call, int result)
{
    return !result || fail(&part->error, "%s: %s", call, nccl.ncclGetErrorString(result));
}
#define CALL(part, name, ...) succeeded(part, #name, nccl.name(__VA_ARGS__))

/* Whole numbers so small that a float holds their sum over any job exactly. */
static float weight_of(int position)
{
    return (float)(1 + position % 7);
}

static inline float entry(unsigned index, unsigned seed)
{
    return (float)(int)(1 + (((index + seed) * 0x9e3779b1U) >> 28));
}

static unsigned seed_of(const Part *part, int sender)
{
    return part->station->seed + (part->all_to_all ? (unsigned)sender * 0x85ebca6bU : 0);
}

static bool fill(Part *part, size_t count)
{
    Station *station = part->station;
    float weight = weight_of(part->position), *staging = station->staging;
    for (unsigned seed = seed_of(part, part->position); station->filled < count;
         station->filled += CHUNK) {
        unsigned first = (unsigned)station->filled;
        for (unsigned i = 0; i < CHUNK; i++)
            staging[i] = weight * entry(first + i, seed);
        if (!gpu_upload(station->out + first, staging, CHUNK * sizeof(float), &part->error))
            return false;
    }
    return true;
}

/* `count` floats at `offset` should be the entries from `first` on, by the weight. */
static bool verify_span(Part *part, size_t offset, size_t count, unsigned first, unsigned seed,
                        float weight)
{
    Trial *trial = &part->member->answer->trial;
    float *staging = part->station->staging;
    for (size_t done = 0; done < count; done += CHUNK) {
        unsigned length = count - done < CHUNK ? (unsigned)(count - done) : CHUNK, wrong = 0;
        if (!gpu_download(staging, part->station->in + offset + done, length * sizeof(float),
                          &part->error))
            return false;
        for (unsigned i = 0; i < length / 4 * 4; i++)
            wrong += staging[i] != weight * entry(first + (unsigned)done + i, seed);
        if (wrong)
            trial->wrong_words = (trial->wrong_words > 0 ? trial->wrong_words : 0) + wrong;
    }
    return true;
}

/* What each member sends to each other one in an all-to-all. */
static size_t block_of(const Part *part, size_t count)
{
    return count / (size_t)part->size / SCRATCH * SCRATCH;
}

static bool verify(Part *part, size_t count)
{
    size_t block = block_of(part, count);
    float weights = 0;
    for (int sender = 0; sender < part->size; sender++) {
        weights += weight_of(sender);
        if (part->all_to_all && !verify_span(part, (size_t)sender * block, block,
                                             (unsigned)((size_t)part->position * block),
                                             seed_of(part, sender), weight_of(sender)))
            return false;
    }
    return part->all_to_all || verify_span(part, 0, count, 0, seed_of(part, 0), weights);
}

/* A kernel whose peer has failed waits for ever, and only this call tells. */
static bool await(Part *part)
{
    double start = now();
    for (bool idle = false;;) {
        int trouble = 0;
        if (!gpu_poll(part->station->gpu, &idle, &part->error))
            return false;
        if (idle)
            return true;
        if (!CALL(part, ncclCommGetAsyncError, part->station->comm, &trouble) ||
            !succeeded(part, "the collective", trouble == NCCL_IN_PROGRESS ? 0 : trouble))
            return false;
        /* NCCL's own threads need the CPU. */
        if (now() - start > QUICK_SECONDS)
            pause_for(5e-5);
        else
            sched_yield();
    }
}

static bool queue(Part *part, size_t count)
{
    const Station *station = part->station;
    void *comm = station->comm, *stream = station->gpu->stream;
    if (!part->all_to_all)
        return CALL(part, ncclAllReduce, station->out, station->in, count, NCCL_FLOAT, NCCL_SUM,
                    comm, stream);
    size_t block = block_of(part, count);
    bool queued = CALL(part, ncclGroupStart, );
    for (int peer = 0; queued && peer < part->size; peer++)
        queued = CALL(part, ncclSend, station->out + (size_t)peer * block, block, NCCL_FLOAT, peer,
                      comm, stream) &&
                 CALL(part, ncclRecv, station->in + (size_t)peer * block, block, NCCL_FLOAT, peer,
                      comm, stream);
    return queued && CALL(part, ncclGroupEnd, );
}

static bool take_sample(Part *part, size_t count, int repeats, double *seconds)
{
    double start = now();
    for (int i = 0; i < repeats; i++)
        if (!queue(part, count))
            return false;
    bool finished = await(part);
    *seconds = (now() - start) / repeats;
    TRACE("a collective of %zu KiB took %.3f ms", count >> 8, *seconds * 1e3);
    return finished;
}

/* All must make the same calls, so all go by the slowest one's time. */
static bool agree(Part *part, double *seconds)
{
    const Station *station = part->station;
    float value = (float)*seconds, *shared = station->in + part->large;
    bool agreed = gpu_upload(shared, &value, sizeof value, &part->error) &&
                  CALL(part, ncclAllReduce, shared, shared, 1, NCCL_FLOAT, NCCL_MAX, station->comm,
                       station->gpu->stream) &&
                  await(part) && gpu_download(&value, shared, sizeof value, &part->error);
    *seconds = value;
    return agreed;
}

static bool take_best(Part *part, size_t count, int samples, int repeats, double *best)
{
    *best = INFINITY;
    for (int i = 0; i < samples; i++) {
        double seconds;
        if (!take_sample(part, count, repeats, &seconds))
            return false;
        *best = fmin(*best, seconds);
    }
    return true;
}

/* NCCL connects at the first collective of each kind, so of each size the best of several counts.
 */
static bool measure(Part *part, size_t *count, double *best)
{
    double seconds, quick = QUICK_SECONDS * log2(part->size);
    TRACE("the communicator is there");
    part->member->doing = "running the first collective";
    if (!take_best(part, PROBE, 2, 1, &seconds) || !agree(part, &seconds))
        return false;
    part->member->doing = "timing the collective";
    *count = PROBE * (size_t)fmax(fmin(SLOW_SECONDS / seconds, (double)part->usual / PROBE), 1);
    /* Two in a row hide how far apart the members start. */
    double paired;
    if (!take_sample(part, *count, 1, best) || !take_sample(part, *count, 2, &paired))
        return false;
    *best = fmin(*best, paired);
    if (seconds >= quick)
        return true;
    seconds = *best;
    if (!agree(part, &seconds))
        return false;
    if (seconds >= quick)
        return true;
    *count = part->large;
    return fill(part, *count) && take_best(part, *count, SAMPLES, SAMPLES, best);
}

static NcclAccount account_of(const Member *member)
{
    const DriverGpu *gpu = station_of(member->given)->gpu;
    return nccl_log_read(nccl_log(), member->log_start, gpu ? gpu->ordinal : 0);
}

void collective_explain(const Member *member, TaskShare *answer)
{
    Trial *trial = &answer->trial;
    NcclAccount account = account_of(member);
    trial->transport = account.transport;
    answer->nic = account.nic;
    if (account.complaint && trial->outcome != TRIAL_OK)
        trial->detail = format("%s; NCCL says: %s", trial->detail, account.complaint);
}

static void give_up(const Part *part, TrialFault fault)
{
    member_fail(part->member, fault, "%s", part->error);
    collective_explain(part->member, part->member->answer);
}

/* A communicator of one loads the kernels, which can take a minute, and touches no network. What
 * goes wrong here is this rank's own, and the collective itself can have a short limit. */
static bool warm_up(Part *part)
{
    Station *station = part->station;
    if (station->warm)
        return !station->comm || CALL(part, ncclCommAbort, station->comm);
    station->staging = allocate_pages(CHUNK * sizeof(float));
    station->out = gpu_allocate(sizeof(float) * (2 * part->large + SCRATCH), &part->error);
    station->in = station->out ? station->out + part->large : NULL;
    part->member->doing = "loading NCCL's kernels";
    station->warm = station->out && CALL(part, ncclGetUniqueId, &station->id) &&
                    succeeded(part, "ncclCommInitRank", nccl_start_alone(station->id));
    TRACE("NCCL has loaded its kernels");
    return station->warm;
}

void collective_prepare(Member *member)
{
    Part part = part_of(member);
    Station *station = part.station;
    member->doing = "making a context";
    station->gpu = gpu_enter(member->given->pci, member->given->gpu, &part.error);
    TRACE("the context is there");
    station->seed = (unsigned)member->task->seed * 0x632be5abU;
    station->filled = 0;
    bool ready = station->gpu && (nccl.path || fail(&part.error, "NCCL could not be loaded")) &&
                 warm_up(&part) && fill(&part, part.usual) &&
                 (part.position || CALL(&part, ncclGetUniqueId, &station->id));
    station->comm = NULL;
    if (!ready)
        give_up(&part, FAULT_SETUP);
    else if (!part.position)
        member->answer->bytes = text_hex(&station->id, sizeof station->id);
}

void collective_run(Member *member)
{
    Part part = part_of(member);
    Station *station = part.station;
    Trial *trial = &member->answer->trial;
    if (!station->warm || !gpu_enter(member->given->pci, member->given->gpu, &part.error)) {
        member_fail(member, FAULT_CRASHED, "the worker ended after it had prepared");
        return;
    }
    if (part.position)
        text_unhex(member->given->bytes, &station->id, sizeof station->id);
    size_t count;
    double seconds, others = (part.size - 1.0) / part.size;
    member->doing = "meeting the others in ncclCommInitRank";
    if (!CALL(&part, ncclCommInitRank, &station->comm, part.size, station->id, part.position) ||
        !measure(&part, &count, &seconds) || !verify(&part, count)) {
        give_up(&part, FAULT_NONE);
        return;
    }
    trial->outcome = trial->wrong_words > 0 ? TRIAL_WRONG : TRIAL_OK;
    trial->detail = trial->wrong_words > 0 ? counted(trial->wrong_words, "wrong word") : NULL;
    trial->bytes = (long long)(count * sizeof(float));
    trial->gbps = (double)trial->bytes / seconds * 1e-9 * others * (part.all_to_all ? 1 : 2);
    collective_explain(member, member->answer);
}
