/* The node's layout, from hwloc. */
#pragma once

#include "model/facts.h"

enum { TOPOLOGY_FILE_LIMIT = 64 << 20 };

/* Placement also needs the cores and ROCm's numbers. */
typedef enum { TOPOLOGY_BESIDE_JOBS, TOPOLOGY_FOR_CHECK, TOPOLOGY_FOR_PLACEMENT } TopologyUse;

/* Of this node, or of the export whose text is `xml`. A failure is recorded in the layout. */
void topology_probe(Layout *layout, const char *xml, TopologyUse use);
