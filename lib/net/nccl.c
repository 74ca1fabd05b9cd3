#include "net/nccl.h"

#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "util/file.h"
#include "util/library.h"

enum { CONFIG_VERSION = 21800, UNSET = INT_MIN };

Nccl nccl;
static int log_file = -1;

static void choose_settings(void)
{
    /* No call tells the transport, or why a helper thread failed. */
    log_file = memfd_create("nccl-log", MFD_CLOEXEC);
    setenv("NCCL_DEBUG", "INFO", 1);
    setenv("NCCL_DEBUG_SUBSYS", "INIT,NET", 1);
    setenv("NCCL_DEBUG_FILE", format("/proc/self/fd/%d", log_file), 1);
    /* It would give every party the same address. */
    unsetenv("NCCL_COMM_ID");
    /* That service listens on a port, for jobs that last. */
    setenv("NCCL_RAS_ENABLE", "0", 1);
}

bool nccl_load(const char *path, bool amd, const char **error)
{
    choose_settings();
    void *library =
        dlopen(either(path, amd ? "librccl.so.1" : "libnccl.so.2"), RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        return fail(error, "%s", dlerror());
    const char *found = file_real_path(library_path(library));
#define FIND_NCCL_CALL(Type, name, ...) \
    nccl.name = (__typeof__(nccl.name))dlsym(library, #name); \
    if (!nccl.name) \
        return fail(error, "%s has no " #name, either(found, "the library"));
    NCCL_CALLS(FIND_NCCL_CALL)
    nccl.ncclGetVersion(&nccl.version);
    /* Before 2.9 the major number counted thousands. */
    if (nccl.version < 10000)
        nccl.version = nccl.version / 1000 * 10000 + nccl.version % 1000;
    if (nccl.version >= CONFIG_VERSION)
        nccl.init_with = (__typeof__(nccl.init_with))dlsym(library, "ncclCommInitRankConfig");
    nccl.path = either(found, "an unknown file");
    return true;
}

int nccl_start_alone(NcclId id)
{
    /* Each channel takes time to set up, and this communicator needs none. */
    NcclConfig config = {sizeof config, 0xcafebeef, CONFIG_VERSION, 1, UNSET, 1, 1, NULL, UNSET};
    void *comm;
    return nccl.init_with ? nccl.init_with(&comm, 1, id, 0, &config)
                          : nccl.ncclCommInitRank(&comm, 1, id, 0);
}

size_t nccl_log_size(void)
{
    off_t size = lseek(log_file, 0, SEEK_END);
    return size > 0 ? (size_t)size : 0;
}

const char *nccl_log(void)
{
    size_t size = nccl_log_size();
    char *text = allocate(size + 1);
    return pread(log_file, text, size, 0) > 0 ? text : "";
}
