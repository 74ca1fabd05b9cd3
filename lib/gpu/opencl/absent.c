/* For a build without OpenCL's headers. AMD's GPUs are still listed, by their driver. */
#include "gpu/amdgpu/amdgpu.h"
#include "gpu/runtime.h"

void device_list(View *view, GpuList *gpus, const Settings *settings)
{
    if (settings->backend == BACKEND_OPENCL) {
        view->unsupported = "this gpumuster was built without OpenCL";
        return;
    }
    amdgpu_add_missing(view, gpus, false);
    if (!gpus->count)
        return;
    health_start(settings);
    health_complete(view, gpus);
}

/* No load is ordered on a GPU that has no runtime, so the rest is never called. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
#define NEVER_CALLED(declaration) \
    declaration \
    { \
        abort(); \
    }
NEVER_CALLED(Context *device_open(size_t position, Gpu *gpu))
NEVER_CALLED(Context *device_open_stream(Context *context))
NEVER_CALLED(size_t device_free_bytes(Context *context))
NEVER_CALLED(Buffer *device_allocate(Context *context, size_t bytes))
NEVER_CALLED(void *device_pin(Context *context, size_t bytes))
NEVER_CALLED(const char *device_prepare_gemm(Context *context, Precision precision))
NEVER_CALLED(const char *device_connect(Context *from, Context *to))
NEVER_CALLED(const char *device_export(Context *context, Buffer *buffer, Trial *trial))
NEVER_CALLED(Buffer *device_import(Context *context, const char *handle, Trial *trial))
NEVER_CALLED(void device_start(Context *context, const Step *steps, size_t count))
NEVER_CALLED(Mismatches device_finish(Context *context, Step *steps, size_t count))
/* NOLINTEND(misc-unused-parameters) */
