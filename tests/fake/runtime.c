/* The CUDA runtime, as far as the CUDA worker calls it. Its answers to CUDA_VISIBLE_DEVICES are
 * held against a real GPU's in tests/gpu. */
#include "runtime.h"

#include <stdatomic.h>
#include <sys/mman.h>

#include "model/gpu.h"

enum { MOST_GPUS = 64 };

static int visible[MOST_GPUS], visible_count;
static _Thread_local int current;
static double clocks[MOST_GPUS];
static size_t allocated[MOST_GPUS];
static atomic_bool has_context[MOST_GPUS];
static int plans[MOST_GPUS];
static const void *first_pinned[MOST_GPUS];

int fake_gpu(void)
{
    return visible[current];
}

static bool is_slice(int gpu)
{
    return scenario_text(gpu, "slice", NULL);
}

static int gpu_named(const char *entry, const int *usable, int count)
{
    long long index = parse_count(text_trim(entry));
    if (index >= 0)
        return index < count ? usable[index] : -1;
    for (int i = 0; i < count; i++) {
        unsigned char uuid[16];
        scenario_uuid(usable[i], is_slice(usable[i]), uuid);
        if (strlen(entry) > 4 &&
            starts_with(uuid_text(is_slice(usable[i]) ? "MIG-" : "GPU-", uuid), entry))
            return usable[i];
    }
    return -1;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    int error = scenario_fault(NODE, "cudaGetDeviceCount"), usable[MOST_GPUS], usable_count = 0;
    scenario_log("init");
    if (error)
        return (cudaError_t)error;
    for (int i = 0, all = scenario_gpu_count(); i < all; i++) {
        int gpu = scenario_text(NODE, "reversed", NULL) ? all - 1 - i : i;
        if (scenario_may_open(gpu) &&
            !matches(scenario_text(gpu, "nvmlDeviceGetHandleByIndex_v2", NULL), "+([0-9])") &&
            !scenario_text(gpu, "unlisted", NULL) && !scenario_text(gpu, "mig_empty", NULL))
            usable[usable_count++] = gpu;
    }
    const char *variable = getenv("CUDA_VISIBLE_DEVICES");
    Texts entries = split(variable, ",");
    for (int i = 0; !variable && i < usable_count; i++)
        visible[visible_count++] = usable[i];
    EACH (entry, entries) {
        int gpu = gpu_named(entry, usable, usable_count);
        if (gpu < 0)
            break;
        for (int i = 0; i < visible_count; i++)
            if (visible[i] == gpu)
                return cudaErrorInvalidDevice;
        visible[visible_count++] = gpu;
    }
    if (!visible_count)
        return cudaErrorNoDevice;
    /* A real MPS server counts a process as its client from here on. */
    for (int i = 0; i < visible_count; i++)
        if (scenario_text(visible[i], "mps", NULL))
            scenario_add_user(visible[i]);
    *count = visible_count;
    return cudaSuccess;
}

const char *cudaGetErrorString(cudaError_t error)
{
    return error == cudaErrorNoDevice ? "no CUDA-capable device is detected"
                                      : "an error of the fake runtime";
}

cudaError_t cudaDriverGetVersion(int *driverVersion)
{
    MAY_FAIL(NODE);
    *driverVersion = (int)scenario_number(NODE, "driver_cuda", 13000);
    return cudaSuccess;
}

static size_t total_bytes(int gpu)
{
    return (size_t)scenario_number(gpu, "memory_mib", 81079) << 20;
}

cudaError_t cudaGetDeviceProperties(struct cudaDeviceProp *prop, int device)
{
    MAY_FAIL(visible[device]);
    int gpu = visible[device], capability = (int)scenario_number(gpu, "cc", 90);
    *prop = (struct cudaDeviceProp){.major = capability / 10,
                                    .minor = capability % 10,
                                    .pciBusID = (int)scenario_bus(gpu),
                                    .totalGlobalMem = total_bytes(gpu),
                                    .l2CacheSize = 50 << 20,
                                    .multiProcessorCount = 1,
                                    .hostNativeAtomicSupported =
                                        (int)scenario_number(gpu, "coherent", 0)};
    snprintf(prop->name, sizeof prop->name, "%s%s",
             scenario_text(gpu, "name", "NVIDIA H100 80GB HBM3"),
             is_slice(gpu) ? " MIG 1g.10gb" : "");
    scenario_uuid(gpu, is_slice(gpu), (unsigned char *)prop->uuid.bytes);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attr, int device)
{
    MAY_FAIL(visible[device]);
    int gpu = visible[device];
    *value = (int)(attr == cudaDevAttrMemoryClockRate        ? 2619000
                   : attr == cudaDevAttrGlobalMemoryBusWidth ? 5120
                   : attr == cudaDevAttrComputeMode          ? scenario_number(gpu, "mode", 0)
                                                             : scenario_number(gpu, "mps", 0));
    return cudaSuccess;
}

/* The first call makes the context. */
cudaError_t cudaSetDevice(int device)
{
    current = device;
    if (has_context[fake_gpu()])
        return cudaSuccess;
    scenario_log("context %d", fake_gpu());
    MAY_FAIL(fake_gpu());
    has_context[fake_gpu()] = true;
    scenario_add_user(fake_gpu());
    return cudaSuccess;
}

static size_t free_bytes(int gpu)
{
    return ((size_t)scenario_number(gpu, "free_mib", (double)(total_bytes(gpu) >> 20) - 520)
            << 20) -
           allocated[gpu];
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    MAY_FAIL(fake_gpu());
    *total = total_bytes(fake_gpu());
    *free = free_bytes(fake_gpu());
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    MAY_FAIL(fake_gpu());
    *devPtr = size > free_bytes(fake_gpu())
                  ? MAP_FAILED
                  : mmap(NULL, size, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (*devPtr == MAP_FAILED)
        return cudaErrorMemoryAllocation;
    madvise(*devPtr, size, MADV_HUGEPAGE);
    allocated[fake_gpu()] += size;
    scenario_log("allocated %d %zu", fake_gpu(), allocated[fake_gpu()]);
    return cudaSuccess;
}

cudaError_t cudaHostRegister(void *ptr, size_t size, unsigned flags)
{
    if (!first_pinned[fake_gpu()])
        first_pinned[fake_gpu()] = ptr;
    return ptr && size && !flags ? (cudaError_t)scenario_fault(fake_gpu(), "cudaHostRegister")
                                 : cudaErrorInvalidValue;
}

cudaError_t cudaHostAlloc(void **pHost, size_t size, unsigned flags)
{
    MAY_FAIL(fake_gpu());
    *pHost = allocate_pages(size);
    return flags ? cudaErrorInvalidValue : cudaSuccess;
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

/* first_KEY= is the rate until the default check's three plans have run, as beside a busy
 * neighbour. */
void fake_spend(const char *key, double otherwise_gbps, double bytes)
{
    int gpu = fake_gpu();
    double gbps = scenario_number(gpu, key, otherwise_gbps);
    clocks[gpu] += bytes /
                   (plans[gpu] < 3 ? scenario_number(gpu, format("first_%s", key), gbps) : gbps) *
                   1e-9;
}

void fake_corrupt(const char *operation, void *memory)
{
    if (same(scenario_text(fake_gpu(), "corrupt", NULL), operation))
        ((unsigned char *)memory)[0x1234]++;
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    MAY_FAIL(fake_gpu());
    (void)kind;
    memcpy(dst, src, count);
    return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind,
                            cudaStream_t stream)
{
    MAY_FAIL(fake_gpu());
    (void)stream;
    bool upload = kind == cudaMemcpyHostToDevice;
    if (!same(scenario_text(fake_gpu(), "drop", NULL), upload ? "upload" : "download"))
        memcpy(dst, src, count);
    fake_corrupt(upload ? "upload" : "download", dst);
    /* far_pages= is the rate through the first buffer that was pinned. */
    bool far = scenario_text(fake_gpu(), "far_pages", NULL) &&
               (upload ? src : dst) == first_pinned[fake_gpu()];
    fake_spend(far ? "far_pages" : upload ? "h2d" : "d2h", upload ? 53.9 : 54.8, (double)count);
    return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void *devPtr, int value, size_t count, cudaStream_t stream)
{
    MAY_FAIL(fake_gpu());
    (void)stream;
    memset(devPtr, value, count);
    return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream)
{
    (void)stream;
    plans[fake_gpu()]++;
    return (cudaError_t)scenario_fault(fake_gpu(), "cudaStreamSynchronize");
}

cudaError_t cudaEventCreate(cudaEvent_t *event)
{
    MAY_FAIL(fake_gpu());
    *event = allocate_lasting(sizeof(double));
    return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream)
{
    MAY_FAIL(fake_gpu());
    (void)stream;
    *(double *)event = clocks[fake_gpu()];
    return cudaSuccess;
}

cudaError_t cudaEventElapsedTime(float *ms, cudaEvent_t start, cudaEvent_t end)
{
    MAY_FAIL(fake_gpu());
    *ms = (float)((*(double *)end - *(double *)start) * 1e3);
    return cudaSuccess;
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    MAY_FAIL(fake_gpu());
    *pStream = allocate(flags);
    return cudaSuccess;
}

cudaError_t cudaDeviceGetP2PAttribute(int *value, enum cudaDeviceP2PAttr attr, int srcDevice,
                                      int dstDevice)
{
    MAY_FAIL(fake_gpu());
    *value = attr != cudaDevP2PAttrPerformanceRank && srcDevice != dstDevice;
    return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peerDevice, unsigned flags)
{
    MAY_FAIL(fake_gpu());
    return peerDevice == current || flags ? cudaErrorInvalidValue : cudaSuccess;
}

/* peer=RATE slows every copy of a GPU, and peer_toN=RATE or drop=peer those that it sends.
 * crowded_peer=RATE is for the first three of a pair, which are made beside the other pairs'. */
cudaError_t cudaMemcpyPeerAsync(void *dst, int dstDevice, const void *src, int srcDevice,
                                size_t count, cudaStream_t stream)
{
    MAY_FAIL(fake_gpu());
    (void)stream;
    int from = visible[srcDevice], to = visible[dstDevice];
    scenario_log("peer %d %d", from, to);
    if (!same(scenario_text(from, "drop", NULL), "peer"))
        memcpy(dst, src, count < TOUCHED_BYTES ? count : TOUCHED_BYTES);
    static int copies[MOST_GPUS][MOST_GPUS];
    double gbps = scenario_number(from, "peer", scenario_number(to, "peer", 370));
    fake_spend(format("peer_to%d", to),
               copies[from][to]++ < 3 ? scenario_number(from, "crowded_peer", gbps) : gbps,
               (double)count);
    return cudaSuccess;
}

/* The handle carries the memory's first word, from which the pattern can be made again. */
cudaError_t cudaIpcGetMemHandle(cudaIpcMemHandle_t *handle, void *devPtr)
{
    MAY_FAIL(fake_gpu());
    *handle = (cudaIpcMemHandle_t){{(char)fake_gpu()}};
    memcpy(handle->reserved + 4, devPtr, sizeof(unsigned));
    return cudaSuccess;
}

cudaError_t cudaIpcOpenMemHandle(void **devPtr, cudaIpcMemHandle_t handle, unsigned flags)
{
    MAY_FAIL(fake_gpu());
    unsigned word;
    memcpy(&word, handle.reserved + 4, sizeof word);
    if (!flags || !scenario_may_open(handle.reserved[0]) ||
        cudaMalloc(devPtr, TOUCHED_BYTES) != cudaSuccess)
        return cudaErrorInvalidValue;
    pattern_fill(*devPtr, TOUCHED_BYTES, (Pattern){.seed = word ^ word >> 15 ^ word >> 30});
    return cudaSuccess;
}
