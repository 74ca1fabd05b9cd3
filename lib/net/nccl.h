/* NCCL, or RCCL, loaded at run time. These calls and values are the same from 2.7 on. */
#pragma once

#include "util/text.h"

enum { NCCL_FLOAT = 7, NCCL_SUM = 0, NCCL_MAX = 2, NCCL_IN_PROGRESS = 7 };

typedef struct {
    char bytes[128];
} NcclId;

/* ncclConfig_t as 2.18 has it. The library reads as much as both sides know. */
typedef struct {
    size_t size;
    unsigned magic, version;
    int blocking, cluster_size, fewest_blocks, most_blocks;
    const char *network;
    int split_share;
} NcclConfig;

/* clang-format off */
#define NCCL_CALLS(C) \
    C(int, ncclGetVersion, int *version) \
    C(const char *, ncclGetErrorString, int result) \
    C(int, ncclGetUniqueId, NcclId *id) \
    C(int, ncclCommInitRank, void **comm, int size, NcclId id, int rank) \
    C(int, ncclCommAbort, void *comm) \
    C(int, ncclCommGetAsyncError, void *comm, int *result) \
    C(int, ncclAllReduce, const void *from, void *to, size_t count, int type, int operation, void *comm, void *stream) \
    C(int, ncclSend, const void *from, size_t count, int type, int peer, void *comm, void *stream) \
    C(int, ncclRecv, void *to, size_t count, int type, int peer, void *comm, void *stream) \
    C(int, ncclGroupStart, void) \
    C(int, ncclGroupEnd, void)
/* clang-format on */

typedef struct {
#define DECLARE_NCCL_CALL(Type, name, ...) \
    Type (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */
    NCCL_CALLS(DECLARE_NCCL_CALL)
    int (*init_with)(void **comm, int size, NcclId id, int rank, NcclConfig *config); /* or NULL */
    const char *path; /* NULL until it is loaded */
    int version;
} Nccl;
extern Nccl nccl;

/* From `path`, or with NULL from the loader's path. Call it while the process has one thread. */
bool nccl_load(const char *path, bool amd, const char **error);
/* Starts a communicator of one, with as little as NCCL allows. Returns NCCL's result. */
int nccl_start_alone(NcclId id);
size_t nccl_log_size(void);
/* All that it has logged. */
const char *nccl_log(void);
