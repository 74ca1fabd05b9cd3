/* What sysfs tells of this node's layout, and hwloc does not. */
#pragma once

#include "model/facts.h"

/* Adds the GPUs and adapters that the layout lacks: all, or only those in PCI domains of more than
 * 16 bits, which hwloc leaves out. */
void topology_add_devices(Layout *layout, bool all);
/* Adds ROCm's numbers, partitions and xGMI links to AMD's GPUs. */
void topology_add_kfd(Layout *layout);
