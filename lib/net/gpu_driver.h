/* The few calls of CUDA's driver, or of HIP, that the fabric tests need. Both are loaded at run
 * time, so the worker serves a job's NCCL whichever toolkit built it. */
#pragma once

#include "util/text.h"

/* A GPU of this process. Each call on it is for the thread that entered it, and returns false with
 * `error` set if it fails. */
typedef struct {
    const char *pci;
    int ordinal;
    void *context, *stream;
} DriverGpu;

/* Makes no context. */
bool gpu_driver_start(const char **error);
bool gpu_driver_is_amd(void);

/* Makes its context current, and the first time creates it. NULL if that fails. */
DriverGpu *gpu_enter(const char *pci, const char *id, const char **error);
void *gpu_allocate(size_t bytes, const char **error);
bool gpu_upload(void *to, const void *from, size_t bytes, const char **error);
bool gpu_download(void *to, const void *from, size_t bytes, const char **error);
/* Sets `idle` if its stream has no work left. */
bool gpu_poll(const DriverGpu *gpu, bool *idle, const char **error);
/* A dma-buf descriptor for whole pages of device memory, or -1. */
int gpu_export(void *memory, size_t bytes);
