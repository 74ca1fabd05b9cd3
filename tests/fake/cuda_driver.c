/* Stands in for libcuda.so.1 in the fabric worker. Device memory is host memory. */
#include <string.h>
#include <sys/mman.h>

#include "cuda_driver.h"
#include "scenario.h"

static _Thread_local int current;

int fake_driver_gpu(void)
{
    return current;
}

int cuInit(unsigned flags)
{
    return flags ? 1 : scenario_fault(NODE, "cuInit");
}

int cuGetErrorString(int result, const char **text)
{
    *text = result == 46 ? "CUDA-capable device(s) is/are busy or unavailable" : "unknown error";
    return 0;
}

int cuDeviceGetByPCIBusId(int *device, const char *address)
{
    for (*device = 0; *device < scenario_gpu_count(); ++*device)
        if (same(address, format("0000:%02x:00.0", scenario_bus(*device))))
            return 0;
    return 101;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    scenario_log("fabric context %d", device);
    *(int *)(*context = allocate(sizeof device)) = device;
    return scenario_fault(device, "cuDevicePrimaryCtxRetain");
}

int cuCtxSetCurrent(void *context)
{
    current = *(int *)context;
    return 0;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    *stream = allocate(flags);
    return 0;
}

int cuStreamQuery(void *stream)
{
    return !stream;
}

int cuStreamSynchronize(void *stream)
{
    return stream != NULL;
}

int cuMemAlloc_v2(void **memory, size_t bytes)
{
    *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                   -1, 0);
    madvise(*memory, bytes, MADV_HUGEPAGE);
    return *memory == MAP_FAILED ? 2 : 0;
}

int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes)
{
    memcpy(to, from, bytes);
    return 0;
}

int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes)
{
    return cuMemcpyHtoD_v2(to, from, bytes);
}
