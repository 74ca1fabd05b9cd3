/* What follows from a GPU's facts alone. */
#pragma once

#include "model/facts.h"

/* The one-way payload rate of a PCIe link; UNKNOWN if either figure is. */
double link_limit_gbps(long long generation, long long width);
/* The slowest link between the GPU and the CPU under load, or NULL. */
const Hop *gpu_narrowest_link(const Gpu *gpu);
/* That link's rate; UNKNOWN also where PCIe does not carry the transfers. */
double gpu_link_limit_gbps(const Gpu *gpu);
/* The memory's physical limit; UNKNOWN for a slice, which has only a share of it. */
double gpu_memory_limit_gbps(const Gpu *gpu);
/* Records both, and the peak that follows from them. */
void gpu_set_memory_bus(Gpu *gpu, long long clock_khz, long long bits);
bool gpu_was_measured(const Gpu *gpu);
/* Whether it may take more load: it was measured, alone and without a fault. NULL may not. */
bool gpu_is_sound(const Gpu *gpu);
/* Whether a reading is far enough under its limit to be taken again before it is judged. */
bool gpu_transfers_read_low(const Gpu *gpu, const Settings *options);
bool gpu_memory_reads_low(const Gpu *gpu, const Settings *options);
bool gpu_needs_repeat(const Gpu *gpu, const Settings *options);
/* Whether an entry of --gpus names it: by index, PCI address, or the start of its UUID. */
bool gpu_is_named(const Gpu *gpu, const char *entry);
/* The same for an entry of a site file's `gpu`, which may also be a serial number. */
bool gpu_is_among(const Gpu *gpu, Texts entries);
bool gpu_is_selected(const Gpu *gpu, const Settings *settings);
/* "GPU 1 (0000:3b:00.0)". */
const char *gpu_label(const Gpu *gpu);
const char *pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
/* The 8-4-4-4-12 form of 16 bytes. */
const char *uuid_text(const char *prefix, const void *bytes);
