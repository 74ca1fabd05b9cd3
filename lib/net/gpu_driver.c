#include "net/gpu_driver.h"

#include <dlfcn.h>
#include <pthread.h>

#include "probe/turn.h"
#include "util/clock.h"
#include "util/groups.h"

/* Both vendors have these values. */
enum { OUT_OF_MEMORY = 2, UNAVAILABLE = 46, NOT_READY = 600, NON_BLOCKING = 1, DMA_BUF = 1 };
/* The GPU worker has only just been told to go, and may still have the memory or the only context.
 */
static const double LEAVING_SECONDS = 3;

/* clang-format off */
#define CALLS(C) \
    C(init, "cuInit", "hipInit", unsigned) \
    C(error_text, "cuGetErrorString", "hipDrvGetErrorString", int, const char **) \
    C(find, "cuDeviceGetByPCIBusId", "hipDeviceGetByPCIBusId", int *, const char *) \
    C(retain, "cuDevicePrimaryCtxRetain", "hipDevicePrimaryCtxRetain", void **, int) \
    C(enter, "cuCtxSetCurrent", "hipCtxSetCurrent", void *) \
    C(new_stream, "cuStreamCreate", "hipStreamCreateWithFlags", void **, unsigned) \
    C(query, "cuStreamQuery", "hipStreamQuery", void *) \
    C(allocate, "cuMemAlloc_v2", "hipMalloc", void **, size_t) \
    C(upload, "cuMemcpyHtoD_v2", "hipMemcpyHtoD", void *, const void *, size_t) \
    C(settle, "cuStreamSynchronize", "hipStreamSynchronize", void *) \
    C(download, "cuMemcpyDtoH_v2", "hipMemcpyDtoH", void *, const void *, size_t)
/* clang-format on */

static struct {
#define DECLARE(name, cuda, hip, ...) \
    int (*name)(__VA_ARGS__); /* NOLINT(bugprone-macro-parentheses) */ \
    const char *name##_name;
    CALLS(DECLARE)
    int (*export)(void *handle, void *memory, size_t bytes, int kind, unsigned long long flags);
    bool amd, started;
} driver;

static bool succeeded(const char *call, int result, const char **error)
{
    const char *text = NULL;
    if (result)
        driver.error_text(result, &text);
    return !result || fail(error, "%s: %s (error %d)", call, either(text, "unknown"), result);
}
#define CALL(error, name, ...) succeeded(driver.name##_name, driver.name(__VA_ARGS__), error)

static bool start(const char *library_name, bool amd, const char **error)
{
    void *library = dlopen(library_name, RTLD_LAZY | RTLD_GLOBAL);
    if (!library)
        return fail(error, "%s", dlerror());
#define FIND_CALL(name, cuda, hip, ...) \
    driver.name##_name = amd ? (hip) : (cuda); \
    driver.name = (__typeof__(driver.name))dlsym(library, driver.name##_name); \
    if (!driver.name) \
        return fail(error, "%s has no %s", library_name, driver.name##_name);
    CALLS(FIND_CALL)
    driver.export = (__typeof__(driver.export))dlsym(
        library, amd ? "hipMemGetHandleForAddressRange" : "cuMemGetHandleForAddressRange");
    driver.amd = amd;
    return driver.started = CALL(error, init, 0);
}

bool gpu_driver_start(const char **error)
{
    static const char *const hips[] = {"libamdhip64.so", "libamdhip64.so.7", "libamdhip64.so.6"};
    const char *first_error, *ignored;
    start("libcuda.so.1", false, &first_error);
    for (size_t i = 0; !driver.started && i < COUNT_OF(hips); i++)
        start(hips[i], true, &ignored);
    return driver.started || fail(error, "%s", first_error);
}

bool gpu_driver_is_amd(void)
{
    return driver.amd;
}

static bool is_worth_waiting(int result, double since)
{
    bool waits =
        (result == OUT_OF_MEMORY || result == UNAVAILABLE) && now() < since + LEAVING_SECONDS;
    if (waits)
        pause_for(0.02);
    return waits;
}

static bool create(DriverGpu *gpu, const char **error)
{
    if (!CALL(error, find, &gpu->ordinal, gpu->pci))
        return false;
    double since = now();
    int result;
    while (is_worth_waiting(result = driver.retain(&gpu->context, gpu->ordinal), since))
        continue;
    return succeeded(driver.retain_name, result, error) && CALL(error, enter, gpu->context) &&
           CALL(error, new_stream, &gpu->stream, NON_BLOCKING);
}

/* Several ports may write from one GPU. */
typedef struct {
    DriverGpu gpu;
    pthread_mutex_t creating;
} Known;

DriverGpu *gpu_enter(const char *pci, const char *id, const char **error)
{
    static pthread_mutex_t listing = PTHREAD_MUTEX_INITIALIZER;
    static Groups all;
    if (!driver.started) {
        fail(error, "the GPU driver did not start");
        return NULL;
    }
    pthread_mutex_lock(&listing);
    Group *group = groups_get(&all, pci);
    if (!group->data) {
        *(Known *)(group->data = allocate(sizeof(Known))) =
            (Known){{pci}, PTHREAD_MUTEX_INITIALIZER};
        turn_share(id);
    }
    pthread_mutex_unlock(&listing);
    Known *known = group->data;
    pthread_mutex_lock(&known->creating);
    bool entered =
        known->gpu.stream ? CALL(error, enter, known->gpu.context) : create(&known->gpu, error);
    pthread_mutex_unlock(&known->creating);
    return entered ? &known->gpu : NULL;
}

void *gpu_allocate(size_t bytes, const char **error)
{
    void *memory = NULL;
    double since = now();
    int result;
    while (is_worth_waiting(result = driver.allocate(&memory, bytes), since))
        continue;
    return succeeded(driver.allocate_name, result, error) ? memory : NULL;
}

bool gpu_upload(void *to, const void *from, size_t bytes, const char **error)
{
    /* The copy returns once the data is staged, which may be before it has arrived. */
    return CALL(error, upload, to, from, bytes) && CALL(error, settle, NULL);
}

bool gpu_download(void *to, const void *from, size_t bytes, const char **error)
{
    return CALL(error, download, to, from, bytes);
}

bool gpu_poll(const DriverGpu *gpu, bool *idle, const char **error)
{
    int result = driver.query(gpu->stream);
    *idle = !result;
    return result == NOT_READY || succeeded(driver.query_name, result, error);
}

int gpu_export(void *memory, size_t bytes)
{
    int descriptor = -1;
    return driver.export && !driver.export(&descriptor, memory, bytes, DMA_BUF, 0) ? descriptor
                                                                                   : -1;
}
