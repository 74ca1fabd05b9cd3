/* What the vendors' libraries told hwloc of the GPUs when an export was made. */
#pragma once

#include <hwloc.h>

#include "model/facts.h"

/* Adds links and the runtime's numbers to the layout's GPUs. */
void topology_read_gpus(hwloc_topology_t topology, const Layout *layout);
