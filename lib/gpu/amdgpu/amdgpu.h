/* AMD's GPUs, from the files of amdgpu and KFD. None of it needs ROCm or root. */
#pragma once

#include "gpu/health.h"

extern const HealthSource amdgpu_source;

/* Gives a device of OpenCL its address and identity, if KFD's list leaves no doubt which it is. It
 * is at `position` of the `listed` ones of its platform. `location` is OpenCL's bus, device and
 * function, packed as KFD packs them. */
void amdgpu_identify(Gpu *gpu, size_t position, size_t listed, long long location);
/* ROCm's UUID for it; "" if it has none. */
const char *amdgpu_uuid(const Gpu *gpu);
/* Adds the GPUs that a HIP program would have, and OpenCL has not listed. Without ROCm's platform,
 * they make up the view. */
void amdgpu_add_missing(View *view, GpuList *gpus, bool has_platform);
