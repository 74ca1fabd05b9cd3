/* The least that any check of NCCL between two ranks on one GPU must do: make a context and a
 * communicator, run three all-reduces of 32 MiB, fetch the result, and exit. */
#include <unistd.h>

#include "net/gpu_driver.h"
#include "net/nccl.h"
#include "util/file.h"

enum { FLOATS = 8 << 20 };

static bool take_part(int rank, const char *pci, const int ends[2], const char **error)
{
    NcclId id;
    void *comm;
    setenv("NCCL_HOSTID", rank ? "1" : "0", 1);
    setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
    if (!gpu_driver_start(error) || !nccl_load(NULL, false, error))
        return false;
    bool met = rank ? read(ends[0], &id, sizeof id) == sizeof id
                    : !nccl.ncclGetUniqueId(&id) && write(ends[1], &id, sizeof id) == sizeof id;
    const DriverGpu *gpu = met ? gpu_enter(pci, pci, error) : NULL;
    float *data = gpu ? gpu_allocate(FLOATS * sizeof *data, error) : NULL;
    if (!data || nccl.ncclCommInitRank(&comm, 2, id, rank))
        return false;
    for (int i = 0; i < 3; i++)
        if (nccl.ncclAllReduce(data, data, FLOATS, NCCL_FLOAT, NCCL_SUM, comm, gpu->stream))
            return false;
    for (bool idle = false; !idle;)
        if (!gpu_poll(gpu, &idle, error))
            return false;
    return gpu_download(allocate_pages(FLOATS * sizeof *data), data, FLOATS * sizeof *data, error);
}

int main(void)
{
    Texts gpus = file_glob("/proc/driver/nvidia/gpus", "*");
    const char *error = gpus.count ? "NCCL failed" : "there is no GPU";
    int ends[2];
    if (pipe(ends) != 0)
        return 1;
    pid_t child = fork();
    bool passed = gpus.count && take_part(!child, base_name(gpus.at[0]), ends, &error);
    if (!passed)
        fprintf(stderr, "%s\n", error);
    /* Both contexts go at once, and the caller waits for the output that both hold open. */
    _exit(!passed);
}
