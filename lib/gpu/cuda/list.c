/* The CUDA back end's list of devices, joined with NVML's. */
#include <cuda_runtime_api.h>
#include <dlfcn.h>

#include "gpu/cuda/context.h"
#include "gpu/health.h"
#include "model/gpu.h"
#include "probe/sysroot.h"
#include "util/file.h"
#include "util/library.h"

/* cudaDevAttrMpsEnabled, which the first headers of CUDA 12 lack. */
enum { MPS_ENABLED = 133 };

#define CUDA_ASK(kind, function, ...) WATCHED(#function, NULL, kind, function(__VA_ARGS__))

static long long attribute(enum cudaDeviceAttr which, int device, Gpu *gpu)
{
    int value = 0;
    cudaError_t result = WATCHED("cudaDeviceGetAttribute", gpu->id, CALL_ORDINARY,
                                 cudaDeviceGetAttribute(&value, which, device));
    /* That is how a driver answers for an attribute that is newer than itself. */
    if (result != cudaSuccess && result != cudaErrorInvalidValue && result != cudaErrorNotSupported)
        texts_add_once(&gpu->failed_queries, cuda_error("cudaDeviceGetAttribute", result));
    return result == cudaSuccess && value > 0 ? value : UNKNOWN;
}

static cudaError_t describe(int device, void *driver, Gpu *gpu)
{
    struct cudaDeviceProp properties;
    cudaError_t result = CUDA_ASK(CALL_ORDINARY, cudaGetDeviceProperties, &properties, device);
    if (result != cudaSuccess)
        return result;
    /* This call is documented to give a MIG slice its own UUID and not its parent's. */
    int (*own_uuid)(cudaUUID_t *, int) =
        driver ? (int (*)(cudaUUID_t *, int))dlsym(driver, "cuDeviceGetUuid_v2") : NULL;
    if (own_uuid)
        own_uuid(&properties.uuid, device);
    gpu->name = text_copy(properties.name);
    gpu->vendor = VENDOR_NVIDIA;
    gpu->slice = contains(gpu->name, " MIG ");
    gpu->id = uuid_text(gpu->slice ? "MIG-" : "GPU-", &properties.uuid);
    gpu->pci = pci_address((unsigned)properties.pciDomainID, (unsigned)properties.pciBusID,
                           (unsigned)properties.pciDeviceID, 0);
    gpu->index = device;
    gpu->compute_capability = format("%d.%d", properties.major, properties.minor);
    gpu->memory_bytes = (long long)properties.totalGlobalMem;
    gpu->multiprocessors = properties.multiProcessorCount;
    gpu->integrated = properties.integrated;
    gpu->cache_bytes = properties.l2CacheSize;
    gpu_set_memory_bus(gpu, attribute(cudaDevAttrMemoryClockRate, device, gpu),
                       attribute(cudaDevAttrGlobalMemoryBusWidth, device, gpu));
    gpu->coherent = properties.integrated || properties.hostNativeAtomicSupported ||
                    properties.pageableMemoryAccessUsesHostPageTables;
    long long mode = attribute(cudaDevAttrComputeMode, device, gpu);
    gpu->compute_mode = mode == cudaComputeModeProhibited ? MODE_PROHIBITED
                        : mode > 0                        ? MODE_EXCLUSIVE
                                                          : MODE_DEFAULT;
    gpu->mps = attribute((enum cudaDeviceAttr)MPS_ENABLED, device, gpu) > 0;
    return cudaSuccess;
}

static long long driver_version(View *view)
{
    int number = 0;
    cudaError_t result = CUDA_ASK(CALL_ORDINARY, cudaDriverGetVersion, &number);
    if (result != cudaSuccess && !view->error)
        APPEND(view->failed_queries, cuda_error("cudaDriverGetVersion", result));
    return result == cudaSuccess && number > 0 ? number : UNKNOWN;
}

void device_list(View *view, GpuList *gpus, const Settings *settings)
{
    view->backend = BACKEND_CUDA;
    health_start(settings);
    /* Before the runtime does so, so that a search path that hangs is not taken for the driver. */
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY);
    const char *refusal = driver ? NULL : dlerror();
    if (refusal && !starts_with(refusal, "libcuda.so.1: cannot open"))
        view->driver_error = text_copy(refusal);
    int count = 0;
    cudaError_t result = CUDA_ASK(CALL_STARTING, cudaGetDeviceCount, &count);
    if (driver) {
        view->driver_entry = dir_name(library_path(driver));
        view->driver_library = file_real_path(library_path(driver));
    }
    for (int device = 0; result == cudaSuccess && device < count; device++) {
        Gpu *gpu = NEW(Gpu);
        result = describe(device, driver, gpu);
        if (result == cudaSuccess) {
            APPEND(*gpus, gpu);
            APPEND(view->gpus, gpu->id);
        }
    }
    if (result != cudaSuccess) {
        view->error_code = result;
        view->error = cudaGetErrorString(result);
        view->uvm_missing = !file_exists(system_path("/dev/nvidia-uvm"));
    }
    view->driver_cuda = driver_version(view);
    view->runtime_cuda = CUDART_VERSION;
    health_complete(view, gpus);
}
