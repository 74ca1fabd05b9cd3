/* Which GPUs and ports take part in the fabric tests, and through which ranks. */
#pragma once

#include "model/facts.h"
#include "util/groups.h"

typedef struct {
    const Node *node;
    const Rank *rank;
    const Gpu *gpu;   /* of a port: the GPU that it writes from, or NULL */
    const Port *port; /* NULL in a collective */
    const char *host; /* the node, or the part of it that has one NCCL_HOSTID */
    const char *rail;
} Participant;

/* Neighbours in this order share a switch, as far as that can be told. */
NodeList nodes_in_ring_order(const Snapshot *snapshot);
const char *nccl_host_name(const char *host, const char *nccl_host);

/* Every sound GPU, grouped by host. Ranks that share one count only if their NCCL_HOSTID differ. */
Groups participant_gpus(const Snapshot *snapshot, const Settings *options);
/* The same, grouped by rail. */
Groups participants_by_rail(const Groups *hosts);
/* The ports that the job may use, grouped by rail. */
Groups participant_ports(const Snapshot *snapshot);
/* Whether NCCL_IB_HCA leaves the port out for all of the node's ranks, in favour of others. */
bool port_is_left_out(const Node *node, const Port *port);
/* The GPU that shares a PCIe switch with the port, and the other way round; or NULL. */
const Gpu *gpu_beside(const Node *node, const Port *port);
const Port *port_beside(const Node *node, const Gpu *gpu);
/* What the port and its PCIe link can carry; 0 for one that is only software. */
double port_limit_gbps(const Port *port);
/* Whether their ranks have loaded one version of NCCL; others refuse each other. */
bool have_one_nccl(const Groups *hosts);
