/* What the kernel tells any user about the node. */
#pragma once

#include "model/facts.h"

/* Its GPUs, their drivers and its RDMA ports. */
void host_list_devices(Node *node);
/* Those, and all else that could keep a job from starting. */
void host_probe(Node *node);
/* Reads again what can change during a run. `node` is the one that `host_probe` has filled. */
void host_recount(Node *node);
