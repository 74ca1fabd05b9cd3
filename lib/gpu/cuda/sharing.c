/* One GPU's memory, as another GPU or another process reaches it. */
#include "gpu/cuda/context.h"

static int peer_attribute(enum cudaDeviceP2PAttr which, Context *from, const Context *to)
{
    int value = 0;
    return from->device != to->device && CUDA_CALL(from, cudaDeviceGetP2PAttribute, &value, which,
                                                   from->device, to->device)
               ? value
               : 0;
}

const char *device_connect(Context *from, Context *to)
{
    bool direct = cuda_enter(from) && peer_attribute(cudaDevP2PAttrAccessSupported, from, to);
    /* Without a switch a GPU has at most eight peers; the copy then goes through the host. */
    cudaError_t result = direct ? CUDA_TRY(from, cudaDeviceEnablePeerAccess, to->device, 0)
                                : cudaErrorPeerAccessUnsupported;
    cudaGetLastError();
    if (result == cudaErrorPeerAccessUnsupported || result == cudaErrorTooManyPeers ||
        result == cudaErrorNotSupported)
        return "host";
    if (result != cudaErrorPeerAccessAlreadyEnabled)
        cuda_succeeded(from, "cudaDeviceEnablePeerAccess", result);
    /* Only NVLink carries atomics, and the rank tells one link from two. */
    return peer_attribute(cudaDevP2PAttrNativeAtomicSupported, from, to)
               ? format("nvlink-%d", peer_attribute(cudaDevP2PAttrPerformanceRank, from, to))
               : "pcie";
}

static bool shared(Trial *trial, const char *call, cudaError_t result)
{
    if (result == cudaSuccess)
        return true;
    cudaGetLastError();
    trial->outcome = TRIAL_ERROR;
    trial->detail = cuda_error(call, result);
    trial->unsupported =
        result == cudaErrorNotSupported || result == cudaErrorPeerAccessUnsupported;
    return false;
}

const char *device_export(Context *context, Buffer *buffer, Trial *trial)
{
    cudaIpcMemHandle_t handle;
    if (cuda_enter(context) && shared(trial, "cudaIpcGetMemHandle",
                                      CUDA_TRY(context, cudaIpcGetMemHandle, &handle, buffer)))
        return text_hex(&handle, sizeof handle);
    return NULL;
}

Buffer *device_import(Context *context, const char *text, Trial *trial)
{
    cudaIpcMemHandle_t handle = {0};
    text_unhex(text, &handle, sizeof handle);
    void *memory = NULL;
    return cuda_enter(context) && shared(trial, "cudaIpcOpenMemHandle",
                                         CUDA_TRY(context, cudaIpcOpenMemHandle, &memory, handle,
                                                  cudaIpcMemLazyEnablePeerAccess))
               ? memory
               : NULL;
}
