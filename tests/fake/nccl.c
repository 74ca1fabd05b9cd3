/* Stands in for libnccl.so.2. The members send their data to the first over loopback, and every
 * call returns when it is done. Its log has the lines of NCCL 2.28.
 *   GPU words:  within=FAULT and across=FAULT, for collectives within a host and between hosts,
 *               where FAULT is hang, error, crash, wrong, or a rate in GB/s
 *   node words: nccl_version=, nccl_net=Socket|IB, gdr=0 */
#include <arpa/inet.h>
#include <math.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cuda_driver.h"
#include "net/nccl.h"
#include "scenario.h"
#include "util/clock.h"

#pragma GCC visibility push(default)
#define PROTOTYPE(Type, name, ...) Type name(__VA_ARGS__);
NCCL_CALLS(PROTOTYPE)
PROTOTYPE(int, ncclCommInitRankConfig, void **comm, int size, NcclId id, int rank,
          NcclConfig *config)
#pragma GCC visibility pop

enum { SYSTEM_ERROR = 2, INVALID_USAGE = 5, REMOTE_ERROR = 6 };

typedef struct {
    struct sockaddr_in address;
    int listener;
} Id;

typedef struct {
    int rank;
    uint64_t host, gpu;
} Hello;

typedef struct {
    int size, rank;
    int *sockets; /* on the first, by rank; on the others, the one to the first */
    bool across;
    size_t last_count;
} Comm;

/* The all-to-all that is being queued. */
static _Thread_local struct {
    const float *from;
    float *to;
    size_t block;
    Comm *comm;
} grouped;

static int say(int result, const char *pattern, ...) PRINTF(2);
static int say(int result, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    FILE *log = fopen(either(getenv("NCCL_DEBUG_FILE"), "/dev/null"), "ae");
    if (log) {
        fprintf(log, "%shost:%d:%d [%d] %s %s\n", result ? "\n[2027-01-05 22:00:00] " : "",
                getpid(), (int)syscall(SYS_gettid), fake_driver_gpu(),
                result ? "init.cc:1 NCCL WARN" : "NCCL INFO", vformat(pattern, arguments));
        fclose(log);
    }
    va_end(arguments);
    return result;
}

static bool move(int socket, bool sending, const void *data, size_t bytes)
{
    return (sending ? send(socket, data, bytes, MSG_NOSIGNAL)
                    : recv(socket, (void *)data, bytes, MSG_WAITALL)) == (ssize_t)bytes;
}

int ncclGetVersion(int *version)
{
    *version = (int)scenario_number(NODE, "nccl_version", 22809);
    return 0;
}

const char *ncclGetErrorString(int result)
{
    return result == REMOTE_ERROR ? "remote process exited or there was a network error"
           : result == INVALID_USAGE
               ? "invalid usage (run with NCCL_DEBUG=WARN for details)"
               : "unhandled system error (run with NCCL_DEBUG=INFO for details)";
}

int ncclGetUniqueId(NcclId *id)
{
    if (getenv("NCCL_SOCKET_IFNAME") && !if_nametoindex(getenv("NCCL_SOCKET_IFNAME")))
        return say(INVALID_USAGE, "Bootstrap : no socket interface found");
    Id own = {{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}},
              socket(AF_INET, SOCK_STREAM, 0)};
    socklen_t length = sizeof own.address;
    if (own.listener < 0 || bind(own.listener, &own.address, length) || listen(own.listener, 64) ||
        getsockname(own.listener, &own.address, &length))
        return SYSTEM_ERROR;
    memcpy(id, &own, sizeof own);
    return 0;
}

static int without_delay(int socket)
{
    setsockopt(socket, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    return socket;
}

static int gather_members(Comm *comm, const Id *id, Hello own)
{
    for (int i = 1; i < comm->size; i++) {
        Hello hello;
        int member = without_delay(accept(id->listener, NULL, NULL));
        if (!move(member, false, &hello, sizeof hello))
            return REMOTE_ERROR;
        if (hello.host == own.host && hello.gpu == own.gpu)
            return say(INVALID_USAGE, "Duplicate GPU detected : rank 0 and rank %d", hello.rank);
        comm->sockets[hello.rank] = member;
        comm->across |= hello.host != own.host;
    }
    for (int i = 1; i < comm->size; i++)
        move(comm->sockets[i], true, &comm->across, sizeof comm->across);
    return 0;
}

static void log_transport(const Comm *comm)
{
    const char *network =
        either(getenv("NCCL_IB_DISABLE") ? "Socket" : NULL, scenario_text(NODE, "nccl_net", "IB"));
    int gpu = fake_driver_gpu(), next = (comm->rank + 1) % comm->size;
    bool sockets = same(network, "Socket");
    say(0, sockets ? "NET/Socket : Using [0]lo:127.0.0.1<0>"
                   : "NET/IB : Using [0]mlx5_0:1/IB [1]mlx5_1:1/IB [RO]; OOB lo:127.0.0.1<0>");
    if (comm->across)
        say(0, "Channel 00/0 : %d[%d] -> %d[0] [send] via NET/%s/%d%s", comm->rank, gpu, next,
            network, sockets ? 0 : gpu % 2,
            !sockets && scenario_number(NODE, "gdr", 1) > 0 ? "/GDRDMA" : "");
    else if (comm->size > 1)
        say(0, "Channel 00/0 : %d[%d] -> %d[%d] via P2P/CUMEM", comm->rank, gpu, next, next);
}

int ncclCommInitRank(void **handle, int size, NcclId bytes, int rank)
{
    Id id;
    char host[256] = "";
    memcpy(&id, &bytes, sizeof id);
    gethostname(host, sizeof host - 1);
    Comm *comm = *handle = allocate(sizeof *comm);
    *comm = (Comm){size, rank, allocate((size_t)size * sizeof(int))};
    Hello own = {rank, text_hash(either(getenv("NCCL_HOSTID"), host)), (uint64_t)fake_driver_gpu()};
    int result = scenario_fault(fake_driver_gpu(), "ncclCommInitRank");
    if (result)
        return say(result,
                   "Cuda failure 'no kernel image is available for execution on the device'");
    if (rank) {
        comm->sockets[0] = without_delay(socket(AF_INET, SOCK_STREAM, 0));
        if (connect(comm->sockets[0], &id.address, sizeof id.address) ||
            !move(comm->sockets[0], true, &own, sizeof own) ||
            !move(comm->sockets[0], false, &comm->across, sizeof comm->across))
            result = REMOTE_ERROR;
    } else {
        result = gather_members(comm, &id, own);
    }
    log_transport(comm);
    return result;
}

int ncclCommInitRankConfig(void **handle, int size, NcclId bytes, int rank, NcclConfig *config)
{
    return config->magic == 0xcafebeef ? ncclCommInitRank(handle, size, bytes, rank)
                                       : INVALID_USAGE;
}

int ncclCommAbort(void *handle)
{
    const Comm *comm = handle;
    for (int i = !comm->rank; i < (comm->rank ? 1 : comm->size); i++)
        close(comm->sockets[i]);
    return 0;
}

int ncclCommGetAsyncError(void *comm, int *result)
{
    *result = !comm;
    return 0;
}

static bool reduce(const Comm *comm, const float *from, float *to, size_t count, int operation)
{
    if (comm->rank)
        return move(comm->sockets[0], true, from, count * sizeof *from) &&
               move(comm->sockets[0], false, to, count * sizeof *to);
    memmove(to, from, count * sizeof *to);
    float theirs[4096];
    for (int member = 1; member < comm->size; member++) {
        for (size_t done = 0; done < count; done += COUNT_OF(theirs)) {
            size_t length = count - done < COUNT_OF(theirs) ? count - done : COUNT_OF(theirs);
            if (!move(comm->sockets[member], false, theirs, length * sizeof *theirs))
                return false;
            for (size_t i = 0; i < length; i++)
                to[done + i] = operation == NCCL_MAX ? fmaxf(to[done + i], theirs[i])
                                                     : to[done + i] + theirs[i];
        }
    }
    for (int member = 1; member < comm->size; member++)
        if (!move(comm->sockets[member], true, to, count * sizeof *to))
            return false;
    return true;
}

static bool swap_blocks(const Comm *comm, const float *from, float *to, size_t block)
{
    size_t whole = block * (size_t)comm->size, bytes = block * sizeof *to;
    if (comm->rank)
        return move(comm->sockets[0], true, from, whole * sizeof *to) &&
               move(comm->sockets[0], false, to, whole * sizeof *to);
    float *all = checked(malloc(whole * (size_t)comm->size * sizeof *to));
    bool moved = true;
    memcpy(all, from, whole * sizeof *to);
    for (int member = 1; member < comm->size; member++)
        moved = moved && move(comm->sockets[member], false, all + (size_t)member * whole,
                              whole * sizeof *to);
    for (size_t member = 0; member < (size_t)comm->size; member++) {
        for (size_t sender = 0; sender < (size_t)comm->size; sender++) {
            const float *piece = all + sender * whole + member * block;
            if (member)
                moved = moved && move(comm->sockets[member], true, piece, bytes);
            else
                memcpy(to + sender * block, piece, bytes);
        }
    }
    free(all);
    return moved;
}

/* A repeat would give the same result, so it only takes the time. */
static int collective(Comm *comm, const float *from, float *to, size_t count, int operation,
                      size_t block)
{
    const char *key = comm->across ? "across" : "within",
               *word = scenario_text(fake_driver_gpu(), key, "");
    if (same(word, "error"))
        return say(REMOTE_ERROR,
                   "NET/IB: Got completion from peer 192.0.2.1<40000> with status=12");
    if (matches(word, "@(hang|crash)"))
        scenario_fault(fake_driver_gpu(), key);
    double start = now();
    float seconds = (float)((double)count * sizeof *to * 1e-9 /
                            (strtod(word, NULL) > 0 ? strtod(word, NULL) : 0.5));
    bool repeat = count > 1 && count == comm->last_count;
    comm->last_count = count > 1 ? count : comm->last_count;
    if (!reduce(comm, &seconds, &seconds, 1, NCCL_MAX) ||
        (!repeat &&
         !(block ? swap_blocks(comm, from, to, block) : reduce(comm, from, to, count, operation))))
        return say(REMOTE_ERROR, "socketProgress: Connection closed by remote peer host<40000>");
    if (same(word, "wrong") && count > 1234)
        to[1234] = 0.5F;
    pause_for(fmax(start + seconds - now(), 0));
    return 0;
}

int ncclAllReduce(const void *from, void *to, size_t count, int type, int operation, void *comm,
                  void *stream)
{
    return type == NCCL_FLOAT && stream ? collective(comm, from, to, count, operation, 0)
                                        : INVALID_USAGE;
}

int ncclGroupStart(void)
{
    grouped.comm = NULL;
    return 0;
}

int ncclSend(const void *from, size_t count, int type, int peer, void *comm, void *stream)
{
    grouped.from = peer ? grouped.from : from;
    grouped.block = count;
    grouped.comm = comm;
    return type == NCCL_FLOAT && stream && from == grouped.from + (size_t)peer * count
               ? 0
               : INVALID_USAGE;
}

int ncclRecv(void *to, size_t count, int type, int peer, void *comm, void *stream)
{
    grouped.to = peer ? grouped.to : to;
    return type == NCCL_FLOAT && stream && comm == grouped.comm &&
                   to == grouped.to + (size_t)peer * count
               ? 0
               : INVALID_USAGE;
}

int ncclGroupEnd(void)
{
    return collective(grouped.comm, grouped.from, grouped.to,
                      grouped.block * (size_t)grouped.comm->size, NCCL_SUM, grouped.block);
}
