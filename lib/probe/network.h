/* What decides how a job uses the network, short of the RDMA ports. */
#pragma once

#include "model/facts.h"

/* As this process sees it. It reads no file that could hang. */
Network *network_of_process(void);
/* What NCCL's configuration files set, in the order in which NCCL reads them. */
NcclSettingList nccl_file_settings(void);
/* Adds those to the node, and with a `host` name whether that resolves to loopback. Each may hang,
 * in a home folder or a name server, and is then left out. */
void network_probe(Node *node, const char *host);
