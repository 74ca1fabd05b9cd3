#include "fat_tree.h"

#include <math.h>

#include "../tools/simulate.h"
#include "run/round.h"

/* Half as many uplinks as nodes. Other jobs load one in ten, each for two rounds on average. */
enum { UPLINKS = NODES_PER_LEAF / 2, LOAD_BEGINS = 18, LOAD_ENDS = 2, PAUSES = 100 };
static const double PORT_GBPS = 49;

typedef struct {
    double others_share;
    int flows[2]; /* up and down */
} Uplink;

typedef struct {
    const FatTree *tree;
    Uplink *uplinks;
    size_t uplink_count;
} Fabric;

typedef struct {
    size_t from, to, rail;
    Uplink *up, *down; /* NULL within a leaf */
} Flow;

const char *fat_tree_host(size_t node)
{
    return format("gpu%04zu", node);
}

static Node *make_node(const FatTree *tree, size_t number)
{
    Node *node = NEW(Node);
    Rank *rank = NEW(Rank);
    node->boot_id = node->hostname = fat_tree_host(number);
    node->switches = tree->topology ? format("spine.leaf%zu", number / NODES_PER_LEAF) : NULL;
    node->launcher.name = LAUNCHER_SRUN;
    node->launcher.size = (long long)tree->nodes;
    rank->rank = (long long)number;
    rank->gpus_per_rank = "0";
    rank->mpi_state = STATE_UNUSED;
    APPEND(node->ranks, rank);
    for (size_t rail = 0; rail < RAILS; rail++) {
        Port *port = NEW(Port);
        port->name = format("mlx5_%zu:1", rail);
        port->pci = format("0000:%zu1:00.0", rail);
        port->active = true;
        port->rate_gbit = 400;
        port->link_layer = "InfiniBand";
        APPEND(node->ports, port);
    }
    return node;
}

bool fault_covers(const FabricFault *fault, size_t node, size_t rail)
{
    if (fault->place == AT_NODE)
        return node == fault->node;
    return rail == fault->rail &&
           (fault->place == AT_RAIL || node == fault->node ||
            (fault->place != AT_PORT && node / NODES_PER_LEAF == fault->node / NODES_PER_LEAF));
}

/* Routes are static, and go by the destination, so a second try meets the same uplinks. */
static Flow route(const Fabric *fabric, const Party *party, size_t sender)
{
    Flow flow = {(size_t)party->at[sender]->address, (size_t)party->at[!sender]->address,
                 (size_t)(party->rail[strlen("mlx5_")] - '0')};
    size_t from_leaf = flow.from / NODES_PER_LEAF, to_leaf = flow.to / NODES_PER_LEAF;
    if (from_leaf != to_leaf) {
        flow.up = &fabric->uplinks[(from_leaf * RAILS + flow.rail) * UPLINKS + flow.to % UPLINKS];
        flow.down = &fabric->uplinks[(to_leaf * RAILS + flow.rail) * UPLINKS + flow.to % UPLINKS];
    }
    return flow;
}

static Trial *send_along(const FatTree *tree, Flow flow)
{
    Trial *trial = NEW(Trial);
    double share = 1;
    if (flow.up)
        share = fmin((1 - flow.up->others_share) / flow.up->flows[0],
                     (1 - flow.down->others_share) / flow.down->flows[1]);
    for (const FabricFault *fault = tree->faults; fault < tree->faults + tree->fault_count;
         fault++) {
        if ((fault->place == AT_UPLINKS && !flow.up) ||
            !(fault_covers(fault, flow.from, flow.rail) ||
              (!fault->one_way && fault_covers(fault, flow.to, flow.rail))))
            continue;
        share = fmin(share, fault->share);
        trial->fault = fault->drops_large ? FAULT_MTU : trial->fault;
    }
    bool paused = !simulate_below(PAUSES);
    trial->outcome = share > 0 ? TRIAL_OK : TRIAL_ERROR;
    if (share > 0) {
        trial->gbps =
            PORT_GBPS * share * (paused ? simulate_between(0.2, 0.9) : simulate_between(0.95, 1));
        trial->latency_us = simulate_between(1.5, 2.5) + (flow.up ? 1 : 0) + (paused ? 30 : 0);
    }
    return trial;
}

static void run_round(const Fabric *fabric, const Round *round, TrialList *trials)
{
    for (Uplink *uplink = fabric->uplinks; uplink < fabric->uplinks + fabric->uplink_count;
         uplink++)
        if (!simulate_below(uplink->others_share > 0 ? LOAD_ENDS : LOAD_BEGINS))
            uplink->others_share = uplink->others_share > 0 ? 0 : simulate_between(0.05, 0.7);
    for (size_t sender = 0; sender < 2; sender++) {
        for (size_t i = 0; i < fabric->uplink_count; i++)
            fabric->uplinks[i].flows[0] = fabric->uplinks[i].flows[1] = 0;
        EACH (party, round->parties) {
            Flow flow = route(fabric, party, sender);
            if (flow.up) {
                flow.up->flows[0]++;
                flow.down->flows[1]++;
            }
        }
        EACH (party, round->parties) {
            Trial *trial = send_along(fabric->tree, route(fabric, party, sender));
            trial->test = TRIAL_RDMA;
            trial->rail = party->rail;
            APPEND(trial->members, party->at[sender]->endpoint);
            APPEND(trial->members, party->at[!sender]->endpoint);
            APPEND(*trials, trial);
        }
    }
}

Snapshot *fat_tree_test(const FatTree *tree, size_t *rounds)
{
    Snapshot *snapshot = NEW(Snapshot);
    snapshot->options.fabric = snapshot->options.exclusive = true;
    for (size_t number = 0; number < tree->nodes; number++)
        APPEND(snapshot->nodes, make_node(tree, number));
    size_t uplinks = (tree->nodes / NODES_PER_LEAF + 1) * RAILS * UPLINKS;
    Fabric fabric = {tree, allocate(uplinks * sizeof(Uplink)), uplinks};
    Comm comm = {.size = (int)tree->nodes};
    Standings standings = {.settings = &snapshot->options,
                           .seconds_left = INFINITY,
                           .snapshot = snapshot,
                           .comm = &comm};
    *rounds = 0;
    for (size_t number = 0;; number++) {
        Round round = {0};
        if (!plan_rails(&standings, number, &round))
            break;
        run_round(&fabric, &round, &standings.trials);
        *rounds += round.parties.count > 0;
    }
    snapshot->trials = standings.trials;
    return snapshot;
}
