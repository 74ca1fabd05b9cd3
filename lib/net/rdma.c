/* One port's part in a pair: it opens a queue, connects, and in its turn writes to the other's
 * memory, which needs nothing of the other's CPU. */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "model/policy.h"
#include "net/gpu_driver.h"
#include "net/member.h"
#include "net/verbs.h"
#include "util/clock.h"
#include "util/groups.h"
#include "util/pattern.h"

/* The region has what is sent, what the other end sends, and what is read back from there. */
enum { MESSAGE = 64 << 10, SLOTS = 8, AREA = SLOTS * MESSAGE, REGION = 4 * AREA };
enum { SENT = 0, RECEIVED = AREA, READ_BACK = 2 * AREA };
enum { PINGS = 20, PING_BYTES = 8, WINDOWS = 3, WINDOW_MESSAGES = 16 };
enum { OPEN, CONNECT, FIRST_WRITES };
/* A window ends after the first, or on a slow link the second. So much is kept under way. */
static const double WINDOW_SECONDS = 0.006, LONG_WINDOW_SECONDS = 0.15, QUEUED_SECONDS = 0.004;

/* What a port keeps from one stage and round to the next. */
typedef struct {
    Verbs *verbs;
    char *memory, *staging;
    bool on_gpu;
    Address other;
    Pattern pattern;
} Adapter;

typedef struct {
    Member *member;
    Adapter *adapter;
    double patience, last_arrival;
    size_t posted, arrived;
    const char *error;
} Writer;

static Adapter *adapter_named(const char *name, const char **error)
{
    static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
    static Groups all;
    pthread_mutex_lock(&listing);
    Group *group = groups_get(&all, name);
    Adapter *adapter = group->data = group->data ? group->data : allocate(sizeof *adapter);
    pthread_mutex_unlock(&listing);
    adapter->verbs = adapter->verbs ? adapter->verbs : verbs_open(name, error);
    return adapter->verbs ? adapter : NULL;
}

void rdma_open(Port *port)
{
    const Adapter *adapter = adapter_named(port->name, &port->unopened);
    if (adapter)
        port->mtu = 128 << adapter->verbs->attributes.active_mtu;
}

/* Through nvidia-peermem, or else dma-buf. Where neither works, NCCL's transport tells. */
static bool register_gpu_memory(Adapter *adapter, const TaskShare *share)
{
    const char *ignored;
    char *memory = share->pci && gpu_enter(share->pci, share->gpu, &ignored)
                       ? gpu_allocate(REGION, &ignored)
                       : NULL;
    if (!memory)
        return false;
    adapter->memory = memory;
    if (verbs_register(adapter->verbs, memory, REGION, -1, &ignored))
        return true;
    int dma_buf = gpu_export(memory, REGION);
    bool registered =
        dma_buf >= 0 && verbs_register(adapter->verbs, memory, REGION, dma_buf, &ignored);
    if (dma_buf >= 0)
        close(dma_buf);
    return registered;
}

static bool register_memory(Adapter *adapter, const TaskShare *share, const char **error)
{
    if (adapter->verbs->region)
        return true;
    adapter->staging = allocate_pages(REGION);
    adapter->on_gpu = register_gpu_memory(adapter, share);
    adapter->memory = adapter->on_gpu ? adapter->memory : adapter->staging;
    return adapter->on_gpu || verbs_register(adapter->verbs, adapter->memory, REGION, -1, error);
}

static void fail_to_open(Member *member, const char *error)
{
    struct rlimit limit;
    if ((errno == ENOMEM || errno == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
        limit.rlim_cur != RLIM_INFINITY)
        member_fail(member, FAULT_MEMLOCK, "%s, with ulimit -l at %llu KiB", error,
                    (unsigned long long)limit.rlim_cur >> 10);
    else
        member_fail(member, FAULT_SETUP, "%s", error);
}

static void open_queue(Member *member, Adapter *adapter)
{
    const TaskShare *share = member->given;
    const char *error;
    member->doing = "registering memory";
    if (!register_memory(adapter, share, &error) || !verbs_new_queue(adapter->verbs, &error)) {
        fail_to_open(member, error);
        return;
    }
    adapter->pattern.seed = (unsigned)text_hash(format("%lld %f", share->id, now()));
    pattern_fill(adapter->staging + SENT, AREA, adapter->pattern);
    if (adapter->on_gpu &&
        !(gpu_enter(share->pci, share->gpu, &error) &&
          gpu_upload(adapter->memory + SENT, adapter->staging + SENT, AREA, &error)))
        member_fail(member, FAULT_SETUP, "%s", error);
    member->answer->bytes = text_hex(&adapter->verbs->own, sizeof(Address));
}

static void connect_queue(Member *member, Adapter *adapter)
{
    const char *error;
    member->doing = "connecting";
    text_unhex(member->given->bytes, &adapter->other, sizeof adapter->other);
    if (verbs_connect(adapter->verbs, &adapter->other, &error))
        return;
    /* On Ethernet the kernel asks the other end for its hardware address. */
    if (errno == ETIMEDOUT || errno == EHOSTUNREACH || errno == ENETUNREACH)
        member_fail(member, FAULT_NONE, "the other end's address cannot be reached (%s)", error);
    else
        member_fail(member, FAULT_SETUP, "%s", error);
}

static bool post(Writer *writer, enum ibv_wr_opcode operation, size_t bytes)
{
    const Adapter *adapter = writer->adapter;
    size_t slot = writer->posted % SLOTS * MESSAGE;
    struct ibv_sge local = {(uintptr_t)adapter->memory +
                                (operation == IBV_WR_RDMA_READ ? READ_BACK : SENT) + slot,
                            (uint32_t)bytes, adapter->verbs->region->lkey};
    struct ibv_send_wr request = {.sg_list = &local,
                                  .num_sge = 1,
                                  .opcode = operation,
                                  .wr.rdma = {adapter->other.memory + RECEIVED + slot,
                                              adapter->other.key}},
                       *refused;
    if (writer->posted++ == writer->arrived)
        writer->last_arrival = now();
    int code = ibv_post_send(adapter->verbs->queue, &request, &refused);
    return !code || fail(&writer->error, "ibv_post_send: %s", strerror(code));
}

/* Waits for at least one more completion. */
static bool await(Writer *writer)
{
    struct ibv_wc completions[QUEUE_DEPTH];
    for (;;) {
        /* Before the look, so that a pause of this process cannot pass for silence. */
        double waited = now() - writer->last_arrival;
        int count = ibv_poll_cq(writer->adapter->verbs->completions, QUEUE_DEPTH, completions);
        for (int i = 0; i < count; i++)
            if (completions[i].status != IBV_WC_SUCCESS)
                return fail(&writer->error, "%s (completion status %d)",
                            verbs_status_text(completions[i].status), completions[i].status);
        if (count < 0)
            return fail(&writer->error, "ibv_poll_cq failed");
        if (count) {
            writer->arrived += (size_t)count;
            writer->last_arrival = now();
            return true;
        }
        if (waited > writer->patience)
            return fail(&writer->error, "nothing arrived for %.2g s", writer->patience);
        /* Software adapters, and the other ports' threads, need the CPU. */
        if (waited > 3e-4)
            pause_for(fmin(waited / 6, 1e-3));
        else
            sched_yield();
    }
}

static bool transfer(Writer *writer, enum ibv_wr_opcode operation, size_t bytes)
{
    return post(writer, operation, bytes) && await(writer);
}

static bool ping(Writer *writer, Trial *trial)
{
    double best = INFINITY;
    for (int i = 0; i < PINGS; i++) {
        double start = now();
        if (!transfer(writer, IBV_WR_RDMA_WRITE, PING_BYTES))
            return false;
        best = fmin(best, now() - start);
    }
    trial->latency_us = best / 2 * 1e6;
    return true;
}

/* Keeps writing, and gives the rate from the last arrival to that which ends the window. */
static bool take_window(Writer *writer, size_t *depth, double *gbps)
{
    double start = writer->last_arrival, seconds = 0;
    size_t before = writer->arrived, count = 0;
    while (count < 2 ||
           seconds < (count < WINDOW_MESSAGES ? LONG_WINDOW_SECONDS : WINDOW_SECONDS)) {
        while (writer->posted - writer->arrived < *depth)
            if (!post(writer, IBV_WR_RDMA_WRITE, MESSAGE))
                return false;
        if (!await(writer))
            return false;
        seconds = writer->last_arrival - start;
        count = writer->arrived - before;
        /* More would only wait in a slow link's queue, until the adapter sent it again. */
        *depth = (size_t)fmax(
            fmin(fmin((double)count / seconds * QUEUED_SECONDS, 2.0 * (double)*depth), QUEUE_DEPTH),
            3);
    }
    *gbps = (double)count * MESSAGE / seconds * 1e-9;
    return true;
}

static bool stream(Writer *writer, Trial *trial)
{
    size_t depth = 2, first = writer->posted;
    double rates[WINDOWS];
    /* The first fills the queue, and uses up any allowance for bursts. */
    for (int window = -1; window < WINDOWS; window++)
        if (!take_window(writer, &depth, &rates[window < 0 ? 0 : window]))
            return false;
    while (writer->arrived < writer->posted)
        if (!await(writer))
            return false;
    trial->gbps =
        fmax(fmin(rates[0], rates[1]), fmin(fmax(rates[0], rates[1]), rates[2])); /* the median */
    trial->bytes = (long long)(writer->posted - first) * MESSAGE;
    return true;
}

static bool verify(Writer *writer, Trial *trial)
{
    const Adapter *adapter = writer->adapter;
    const TaskShare *share = writer->member->given;
    for (int slot = 0; slot < SLOTS; slot++)
        if (!transfer(writer, IBV_WR_RDMA_READ, MESSAGE))
            return false;
    if (adapter->on_gpu && !(gpu_enter(share->pci, share->gpu, &writer->error) &&
                             gpu_download(adapter->staging + READ_BACK, adapter->memory + READ_BACK,
                                          AREA, &writer->error)))
        return member_fail(writer->member, FAULT_SETUP, "%s", writer->error);
    unsigned long long wrong =
        pattern_verify(adapter->staging + READ_BACK, AREA, adapter->pattern).words;
    trial->outcome = wrong ? TRIAL_WRONG : TRIAL_OK;
    trial->wrong_words = wrong ? (long long)wrong : UNKNOWN;
    trial->detail = wrong ? counted(trial->wrong_words, "wrong word") : NULL;
    return true;
}

/* Dead paths are found on all ports at once. Timings take turns, since ports share the memory and
 * often a PCIe link. */
static void write_to_other(Member *member, Adapter *adapter)
{
    static pthread_mutex_t timing = PTHREAD_MUTEX_INITIALIZER;
    Trial *trial = &member->answer->trial;
    Writer writer = {member, adapter, THRESHOLD_OF(&member->task->settings, RAIL_SILENT_SECONDS)};
    trial->transport = adapter->on_gpu ? "verbs from GPU memory" : "verbs";
    member->doing = "writing";
    bool small = transfer(&writer, IBV_WR_RDMA_WRITE, PING_BYTES);
    if (small && !transfer(&writer, IBV_WR_RDMA_WRITE, MESSAGE)) {
        unsigned mtu = adapter->other.mtu < adapter->verbs->own.mtu ? adapter->other.mtu
                                                                    : adapter->verbs->own.mtu;
        member_fail(member, FAULT_MTU, "%d bytes arrive, and packets of %d do not: %s", PING_BYTES,
                    128 << mtu, writer.error);
        return;
    }
    bool timed = small;
    if (small) {
        pthread_mutex_lock(&timing);
        timed = ping(&writer, trial) && stream(&writer, trial);
        pthread_mutex_unlock(&timing);
    }
    if (!timed || !verify(&writer, trial))
        member_fail(member, FAULT_NONE, "%s", writer.error);
}

void rdma_take_step(Member *member)
{
    const char *error;
    long long stage = member->task->stage;
    Adapter *adapter = adapter_named(member->given->nic, &error);
    if (!adapter)
        member_fail(member, FAULT_SETUP, "%s", error);
    else if (stage == OPEN)
        open_queue(member, adapter);
    else if (!adapter->verbs->queue)
        member_fail(member, FAULT_CRASHED, "the worker ended after it had prepared");
    else if (stage == CONNECT)
        connect_queue(member, adapter);
    else if (stage == FIRST_WRITES + member->given->position)
        write_to_other(member, adapter);
}
