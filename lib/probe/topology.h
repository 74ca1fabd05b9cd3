/* The node's layout, from hwloc. */
#pragma once

#include "model/facts.h"

enum { TOPOLOGY_FILE_LIMIT = 64 << 20 };

/* Of this node, or of the export whose text is `xml`. A failure is recorded in the layout.
 * Placement also needs the cores and ROCm's numbers. */
void topology_probe(Layout *layout, const char *xml, bool for_placement);
