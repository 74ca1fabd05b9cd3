/* What the files of this folder share. */
#pragma once

#include "probe/kfd.h"

/* As it was when the worker first asked, which must be before it has threads of its own. */
const Kfd *amdgpu_kfd(void);
/* NULL if the GPU is not one of KFD's. */
const KfdDevice *amdgpu_device_of(const Gpu *gpu);
/* All that this process may open, whatever its variables hide. */
GpuList amdgpu_list(void);
/* A file in the GPU's sysfs folder, read in sight of the watchdog; NULL if it is absent or empty.
 */
const char *amdgpu_attribute(const Gpu *gpu, const char *name);

/* users.c: a ReadUse, and whether another process has come since this one began its load. */
bool amdgpu_read_use(void *unused, Gpu *gpu, const Settings *settings);
bool amdgpu_has_company(const Gpu *gpu, const Settings *settings);
/* For ps: how busy it is, and the processes on it. */
void amdgpu_add_processes(Node *node, Gpu *gpu);
