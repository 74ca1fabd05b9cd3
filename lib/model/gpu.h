/* What follows from a GPU's facts alone. */
#pragma once

#include "model/facts.h"

/* The one-way payload rate of a PCIe link; UNKNOWN if either figure is. */
double link_limit_gbps(long long generation, long long width);
/* Without the link inside an Intel GPU, which claims to be Gen1 x1. */
HopList gpu_outer_links(Vendor vendor, HopList links);
/* The same, of those seen under load. */
HopList gpu_links(const Gpu *gpu);
/* The slowest link between the GPU and the CPU under load, or NULL. */
const Hop *gpu_narrowest_link(const Gpu *gpu);
/* That link's rate; UNKNOWN also where PCIe does not carry the transfers. */
double gpu_link_limit_gbps(const Gpu *gpu);
/* The memory's physical limit; UNKNOWN for a slice, which has only a share of it. */
double gpu_memory_limit_gbps(const Gpu *gpu);
/* Records both, and the peak that follows from them. */
void gpu_set_memory_bus(Gpu *gpu, long long clock_khz, long long bits);
/* Whether it is the model of a GPU in a baseline, which may know an AMD GPU only by its target. */
bool gpu_is_like(const Gpu *gpu, const Gpu *earlier);
/* A CPU and a slice have only a share of some memory, but a tile has its own. */
bool gpu_has_own_memory(const Gpu *gpu);
/* Marks Intel devices that share an address as slices. */
void gpu_mark_tiles(GpuList gpus);
bool gpu_was_measured(const Gpu *gpu);
/* Whether it may take more load: it was measured, alone and without a fault. NULL may not. */
bool gpu_is_sound(const Gpu *gpu);
/* Whether a reading is far enough under its limit to be taken again before it is judged. */
bool gpu_transfers_read_low(const Gpu *gpu, const Settings *options);
bool gpu_memory_reads_low(const Gpu *gpu, const Settings *options);
bool gpu_needs_repeat(const Gpu *gpu, const Settings *options);
/* Whether an entry of --gpus names it: by index, PCI address, or the start of its UUID. */
bool gpu_is_named(const Gpu *gpu, const char *entry);
/* The first that it names, or NULL. */
const Gpu *gpu_find_named(GpuList gpus, const char *entry);
/* The same for an entry of a site file's `gpu`, which may also be a serial number. */
bool gpu_is_among(const Gpu *gpu, Texts entries);
bool gpu_is_selected(const Gpu *gpu, const Settings *settings);
/* "GPU 1 (0000:3b:00.0)". */
const char *gpu_label(const Gpu *gpu);
const char *pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function);
/* The 8-4-4-4-12 form of 16 bytes. */
const char *uuid_text(const char *prefix, const void *bytes);
