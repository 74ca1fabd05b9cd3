#include "search/participants.h"

#include <math.h>

#include "model/gpu.h"
#include "model/layout.h"
#include "model/net_settings.h"
#include "model/ranks.h"

static int compare_nodes(const void *a, const void *b)
{
    const Node *x = *(Node *const *)a, *y = *(Node *const *)b;
    int order = strverscmp(either(x->switches, ""), either(y->switches, ""));
    return order ? order : strverscmp(x->hostname, y->hostname);
}

NodeList nodes_in_ring_order(const Snapshot *snapshot)
{
    NodeList nodes = {0};
    EACH (node, snapshot->nodes)
        if (node->ranks.count)
            APPEND(nodes, node);
    SORT(nodes, compare_nodes);
    return nodes;
}

const char *nccl_host_name(const char *host, const char *nccl_host)
{
    return nccl_host && !same(host, nccl_host) ? format("%s/%s", host, nccl_host) : host;
}

static size_t position_on_bus(const Node *node, const Gpu *gpu)
{
    size_t position = 0;
    EACH (other, node->gpus)
        position += other->pci && strcmp(other->pci, gpu->pci) < 0;
    return position;
}

static void add_gpu(Groups *hosts, const Node *node, const Rank *rank, const Gpu *gpu)
{
    if (!gpu_is_sound(gpu) || !gpu->pci || gpu->cpu || gpu->slice)
        return;
    Group *host = groups_get(hosts, nccl_host_name(node->hostname, rank->nccl_host));
    EACH (other, host->items)
        if (same(((const Participant *)other)->gpu->pci, gpu->pci))
            return;
    Participant *participant = allocate(sizeof *participant);
    bool whole_node = same(rank->nccl_host, node->ranks.at[0]->nccl_host) &&
                      same(rank->nccl_host, node->ranks.at[node->ranks.count - 1]->nccl_host);
    size_t position =
        whole_node || !rank->nccl_host ? position_on_bus(node, gpu) : host->items.count;
    *participant = (Participant){node, rank, gpu, NULL, host->key, format("%zu", position)};
    APPEND(host->items, participant);
}

static void add_gpus(Groups *hosts, const Node *node, const Settings *options)
{
    const Numbers *choices = ranks_choose(node, ranks_map(node, options));
    Texts chosen = {0};
    for (size_t i = 0; i < node->ranks.count; i++) {
        Texts visible = rank_visible_gpus(node, node->ranks.at[i]);
        for (size_t nth = 0; nth < choices[i].count && (size_t)choices[i].at[nth] < visible.count;
             nth++) {
            APPEND(chosen, visible.at[choices[i].at[nth]]);
            add_gpu(hosts, node, node->ranks.at[i], FIND(node->gpus, chosen.at[chosen.count - 1]));
        }
    }
    /* Those that no rank would choose have been measured, and are tested here too. */
    EACH (rank, node->ranks) {
        Texts visible = rank_uses_gpus(rank) ? rank_visible_gpus(node, rank) : (Texts){0};
        EACH (id, visible) {
            if (!texts_contain(chosen, id))
                add_gpu(hosts, node, rank, FIND(node->gpus, id));
            texts_add_once(&chosen, id);
        }
    }
}

Groups participant_gpus(const Snapshot *snapshot, const Settings *options)
{
    Groups hosts = {0};
    NodeList nodes = nodes_in_ring_order(snapshot);
    EACH (node, nodes)
        add_gpus(&hosts, node, options);
    return hosts;
}

Groups participants_by_rail(const Groups *hosts)
{
    Groups rails = {0};
    EACH (host, *hosts)
        EACH (participant, host->items)
            groups_add(&rails, ((const Participant *)participant)->rail, participant);
    return rails;
}

static bool is_named(const Node *node, const Port *port)
{
    EACH (rank, node->ranks)
        if (nccl_list_selects(either(net_setting(node, rank, "NCCL_IB_HCA"), ""), port->name))
            return true;
    return false;
}

bool port_is_left_out(const Node *node, const Port *port)
{
    if (is_named(node, port))
        return false;
    EACH (other, node->ports)
        if (other->active && is_named(node, other))
            return true;
    return false;
}

/* Through the CPU, transfers between a GPU and an adapter are slow by design on many machines. */
static bool are_neighbours(const Node *node, const Gpu *gpu, const Port *port)
{
    const Device *a = FIND(node->layout.devices, gpu->pci),
                 *b = FIND(node->layout.devices, port->pci);
    return a && b && layout_distance(a, b) <= DISTANCE_PXB;
}

const Gpu *gpu_beside(const Node *node, const Port *port)
{
    /* Ports below one switch take its GPUs in turn, since each GPU's link carries only one. */
    GpuList near = {0};
    size_t earlier = 0;
    EACH (gpu, node->gpus)
        if (are_neighbours(node, gpu, port))
            APPEND(near, gpu);
    if (!near.count)
        return NULL;
    EACH (other, node->ports)
        earlier += are_neighbours(node, near.at[0], other) && strcmp(other->name, port->name) < 0;
    return near.at[earlier % near.count];
}

const Port *port_beside(const Node *node, const Gpu *gpu)
{
    EACH (port, node->ports)
        if (port->active && are_neighbours(node, gpu, port))
            return port;
    return NULL;
}

double port_limit_gbps(const Port *port)
{
    double limit = port->pci && port->rate_gbit > 0 ? port->rate_gbit / 8 : 0;
    EACH (hop, port->links) {
        double gbps = link_limit_gbps(hop->max_generation, hop->max_width);
        limit = gbps > 0 ? fmin(limit, gbps) : limit;
    }
    return limit;
}

static int compare_ports(const void *a, const void *b)
{
    const Port *x = *(Port *const *)a, *y = *(Port *const *)b;
    int order = strcmp(either(x->pci, ""), either(y->pci, ""));
    return order ? order : strverscmp(x->name, y->name);
}

/* With those that are down, so that the others keep their places. */
static PortList ports_of(const Node *node)
{
    PortList ports = {0};
    EACH (port, node->ports)
        if (port_has_reliable_connections(port) && !port_is_left_out(node, port))
            APPEND(ports, port);
    SORT(ports, compare_ports);
    return ports;
}

/* Rails may be separate networks, so only like ports may meet: those in the same place as the
 * model's, whatever they are called. */
static const char *rail_of(PortList ports, size_t position, PortList model)
{
    const Port *port = ports.at[position], *like = FIND(model, port->name);
    EACH (other, model)
        if (port->pci && same(port->pci, other->pci) && !(like && same(like->pci, port->pci)))
            like = other;
    like = ports.count == model.count ? model.at[position] : like;
    return like && same(either(like->link_layer, ""), either(port->link_layer, ""))
               ? like->name
               : format("%s (%s)", port->name, either(port->link_layer, "other"));
}

/* Two "nodes" of one machine may have the same adapter, and loopback must not vouch for a cable. */
static bool is_taken(Groups *taken, const Node *node, const Port *port)
{
    return node->boot_id &&
           groups_add(taken, format("%s %s", node->boot_id, port->name), port)->items.count > 1;
}

Groups participant_ports(const Snapshot *snapshot)
{
    Groups rails = {0}, counts = {0}, taken = {0};
    NodeList nodes = nodes_in_ring_order(snapshot);
    PortList *ports = allocate(nodes.count * sizeof *ports);
    for (size_t i = 0; i < nodes.count; i++) {
        ports[i] = ports_of(nodes.at[i]);
        if (ports[i].count)
            groups_add(&counts, format("%zu", ports[i].count), &ports[i]);
    }
    for (size_t i = 0; counts.count && i < nodes.count; i++) {
        const Node *node = nodes.at[i];
        const PortList *model = groups_largest(&counts)->items.at[0];
        for (size_t position = 0; position < ports[i].count; position++) {
            const Port *port = ports[i].at[position];
            if (!port->active || port->unopened || is_taken(&taken, node, port))
                continue;
            const Rank *rank = node->ranks.at[0];
            const Gpu *gpu = gpu_beside(node, port);
            bool usable = gpu_is_sound(gpu) && !gpu->compute_mode && !gpu->slice &&
                          texts_contain(rank_visible_gpus(node, rank), gpu->id);
            Participant *participant = allocate(sizeof *participant);
            *participant = (Participant){node, rank,           usable ? gpu : NULL,
                                         port, node->hostname, rail_of(ports[i], position, *model)};
            groups_add(&rails, participant->rail, participant);
        }
    }
    return rails;
}

bool have_one_nccl(const Groups *hosts)
{
    long long version = UNKNOWN;
    EACH (host, *hosts) {
        EACH (item, host->items) {
            long long own = ((const Participant *)item)->rank->nccl_version;
            if (own < 0 || (version >= 0 && own != version))
                return false;
            version = own;
        }
    }
    return true;
}
