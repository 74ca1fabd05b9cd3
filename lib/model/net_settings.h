/* The variables that steer a job's network libraries, read as those libraries read them. */
#pragma once

#include "model/facts.h"

/* Whether a report records the variable of this NAME=VALUE. */
bool net_setting_is_recorded(const char *setting);
/* From the rank's environment, or else from NCCL's files. NULL if it is not set. */
const char *net_setting(const Node *node, const Rank *rank, const char *name);
/* "NAME=VALUE", and the file if it comes from one. */
const char *net_setting_text(const Node *node, const Rank *rank, const char *name);

/* Whether a list such as ^=mlx5_0:1,mlx5_1 selects an interface, or a port given as ADAPTER:NUMBER.
 */
bool nccl_list_selects(const char *list, const char *name);
/* The same for UCX_NET_DEVICES. */
bool ucx_list_selects(const char *list, const char *name);

/* "mlx5_0" from "mlx5_0:1". */
const char *port_adapter(const Port *port);
/* Whether NCCL's own transport and UCX's verbs can use it, as they cannot EFA and Slingshot. */
bool port_has_reliable_connections(const Port *port);
/* Whether it is active, and the rank may open its adapter. */
bool port_is_open_to(const Node *node, const Rank *rank, const Port *port);
/* Whether the node's ranks are known to run NCCL with each other or with other nodes. */
bool job_uses_nccl(const Node *node, const Settings *options);
/* The NCCL or RCCL that one of the applications loads, or NULL. */
const char *apps_nccl(AppList apps);
bool fabric_is_wanted(const Settings *options);
/* "2.28.9" from 22809. */
const char *nccl_version_text(long long version);
