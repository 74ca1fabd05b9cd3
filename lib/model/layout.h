/* Distances in a node's topology, and the best places for its ranks. */
#pragma once

#include "model/facts.h"
#include "util/ranges.h"

/* From near to far, in the terms of nvidia-smi topo. */
typedef enum { DISTANCE_PIX, DISTANCE_PXB, DISTANCE_PHB, DISTANCE_NODE, DISTANCE_SYS } Distance;

Distance layout_distance(const Device *a, const Device *b);
/* "X", "NV12", "XGMI", "PIX" and so on. */
const char *layout_connection(const Device *a, const Device *b);
DeviceList layout_devices(const Layout *layout, DeviceKind kind);
DeviceList layout_gpus_of(const Layout *layout, Vendor vendor);
/* For SORT, into bus order. */
int layout_compare_addresses(const void *a, const void *b);
/* Whether one runtime's numbers are known for all the GPUs. */
bool layout_is_numbered(const Layout *layout);
/* In that runtime's order if so, else in bus order. */
DeviceList layout_gpus_in_order(const Layout *layout);
/* A copy of each GPU for each of its slices, which has that slice's number. */
DeviceList layout_slice(DeviceList gpus);

/* An adapter for RDMA, Slingshot or EFA. */
bool layout_is_fast_nic(const Device *nic);
/* The GPU's share of the adapters that are nearest to it. Fast ones are preferred; of others it
 * gets only one. With `ports`, those whose ports are all down are passed over. */
DeviceList layout_nearest_nics(const Layout *layout, const Device *gpu, const PortList *ports);
/* The first of those, or NULL. */
const Device *layout_nearest_nic(const Layout *layout, const Device *gpu, const PortList *ports);
/* Those of all these GPUs. */
DeviceList layout_nics_for(const Layout *layout, DeviceList gpus);
Texts layout_nic_names(DeviceList nics);

typedef struct {
    DeviceList gpus;
    const char *cpus;
    DeviceList nics;
} Seat;

/* One seat for each of `ranks`, among `gpus` and the layout's cores. */
Seat *layout_place(const Layout *layout, DeviceList gpus, size_t ranks, size_t gpus_per_rank);
