/* AMD's GPUs as KFD, the compute side of amdgpu, lists them in sysfs. ROCm reads the same files,
 * and no read reaches the hardware. */
#pragma once

#include "model/facts.h"

/* A GPU, or a partition of one. */
typedef struct {
    const char *pci;
    const char *folder;
    const char *model, *target;
    const char *uuid; /* as ROCm writes it; "" if there is none. Partitions may share it. */
    const char *hive; /* NULL outside one */
    long long domain, location; /* bus, device and function, with the partition in the function */
    long long partition, render_minor, compute_units;
    long long number; /* ROCm's, before any variable; UNKNOWN if this process may not open it */
} KfdDevice;
typedef LIST(KfdDevice) KfdDeviceList;

typedef struct {
    KfdDeviceList devices; /* all that can be read: a device cgroup hides the rest */
    KfdDeviceList usable;  /* those that have a number, in that order */
    Texts cpu_nodes;
    bool whole; /* KFD is there, and all of its nodes could be read */
} Kfd;

Kfd kfd_read(void);
Texts kfd_uuids(KfdDeviceList devices);
/* The GPU's compute partition mode, such as SPX or CPX; NULL if it has none. */
const char *kfd_partition_mode(const KfdDevice *device);
bool kfd_is_partition(const Kfd *kfd, const KfdDevice *device);
long long kfd_memory_bytes(const KfdDevice *device);
/* Whether xGMI joins it to the CPU, so that its PCIe link does not carry its data. */
bool kfd_is_on_cpus_fabric(const Kfd *kfd, const KfdDevice *device);
/* The addresses of the GPUs that it reaches over xGMI. */
Texts kfd_xgmi_peers(const Kfd *kfd, const KfdDevice *device);

/* From the text of a node's `properties`; NULL if it is no GPU's. */
KfdDevice *kfd_parse_device(const char *properties);
/* A value in such a text; 0 if it is absent. */
unsigned long long kfd_property(const char *properties, const char *name);
