/* NCCL, or RCCL, loaded at run time. These calls and values are the same from 2.7 on. */
#pragma once

#include "util/text.h"

enum { NCCL_FLOAT = 7, NCCL_SUM = 0, NCCL_MAX = 2, NCCL_IN_PROGRESS = 7 };

typedef struct {
    char bytes[128];
} NcclId;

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
    const char *path; /* NULL until it is loaded */
    int version;
} Nccl;
extern Nccl nccl;

/* From `path`, or with NULL from the loader's path. Call it while the process has one thread. */
bool nccl_load(const char *path, bool amd, const char **error);
size_t nccl_log_size(void);
/* All that it has logged. */
const char *nccl_log(void);
