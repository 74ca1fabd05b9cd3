#pragma once

#include <stddef.h>

#pragma GCC visibility push(default)
/* The bus index of the calling thread's GPU. */
int fake_driver_gpu(void);

int cuInit(unsigned flags);
int cuGetErrorString(int result, const char **text);
int cuDeviceGetByPCIBusId(int *device, const char *address);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxSetCurrent(void *context);
int cuStreamCreate(void **stream, unsigned flags);
int cuStreamQuery(void *stream);
int cuStreamSynchronize(void *stream);
int cuMemAlloc_v2(void **memory, size_t bytes);
int cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes);
int cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes);
#pragma GCC visibility pop
