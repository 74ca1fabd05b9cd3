/* The settings of NCCL, Gloo, UCX and libfabric, against what each node has and each rank may open.
 */
#include "model/net_settings.h"
#include "check/judge.h"

enum { MOST_NAMES = 12 };

typedef struct {
    Judge *judge;
    const Node *node;
    const Rank *rank;
    const Network *network;
    bool spans;    /* the job has other nodes */
    bool machines; /* which are other machines, and so not reached by loopback */
    Numbers ranks; /* this one, and those of the node that have the same settings */
} Scene;

static const char *setting(const Scene *scene, const char *name)
{
    return net_setting(scene->node, scene->rank, name);
}

static bool is_on(const Scene *scene, const char *name)
{
    return strtol(either(setting(scene, name), ""), NULL, 0) > 0;
}

static const char *listed(Texts names)
{
    size_t count = names.count;
    names.count = count > MOST_NAMES ? MOST_NAMES : count;
    return count ? format("%s%s", join(names, ", "), count > MOST_NAMES ? " and more" : "")
                 : "none";
}

static Observation *complain(const Scene *scene, ReasonId reason, const char *name,
                             const char *rest)
{
    Observation *seen = observe(scene->judge, reason, scene->node);
    for (size_t i = 0; i < scene->ranks.count; i++)
        numbers_add(&seen->ranks, scene->ranks.at[i]);
    add_evidence(seen, scene->node, "%s%s%s",
                 name ? net_setting_text(scene->node, scene->rank, name) : "", name ? "; " : "",
                 rest);
    return seen;
}

/* `family` is "4", "6" or "". */
static Texts interfaces_of(const Scene *scene, const char *family)
{
    Texts names = {0};
    EACH (entry, scene->network->interfaces) {
        const char *mark = strrchr(entry, '=');
        if (mark && contains(mark, family))
            APPEND(names, text_slice(entry, (size_t)(mark - entry)));
    }
    return names;
}

static void judge_interfaces(const Scene *scene, const char *name, Texts existing, Texts chosen,
                             ReasonId absent)
{
    Texts better = {0};
    EACH (interface, existing)
        if (!matches(interface, "@(lo|docker*|virbr*|veth*|cni*|br-*)"))
            APPEND(better, interface);
    bool loops = chosen.count == 1 && same(chosen.at[0], "lo") && scene->machines;
    if (chosen.count && !loops)
        return;
    Observation *seen = complain(scene, loops ? NET_SETTING_LOOPBACK : absent, name,
                                 format("the interfaces are %s", listed(existing)));
    if (!loops && absent == NET_SETTING_INTERFACE)
        seen->summary = format("%s names an interface that the node does not have.", name);
    if (better.count)
        seen->fix = format("Name one that joins the nodes, such as %s=%s, or unset it.", name,
                           shell_quote(better.at[0]));
}

static void check_nccl_interface(const Scene *scene)
{
    const char *list = setting(scene, "NCCL_SOCKET_IFNAME"),
               *family = setting(scene, "NCCL_SOCKET_FAMILY");
    if (!list || strlen(list) < 2) /* NCCL ignores those */
        return;
    Texts existing = interfaces_of(scene, same(family, "AF_INET")    ? "4"
                                          : same(family, "AF_INET6") ? "6"
                                                                     : ""),
          chosen = {0};
    EACH (interface, existing)
        if (nccl_list_selects(list, text_slice(interface, strcspn(interface, ":"))))
            APPEND(chosen, interface);
    judge_interfaces(scene, "NCCL_SOCKET_IFNAME", existing, chosen,
                     job_uses_nccl(scene->node, options_of(scene->judge, scene->node))
                         ? NET_SETTING_NCCL_INTERFACE
                         : NET_SETTING_INTERFACE);
}

/* Gloo and libfabric take whole names, and Gloo needs each of them. */
static void check_named_interfaces(const Scene *scene, const char *name)
{
    Texts chosen = words(setting(scene, name), ",");
    if (!chosen.count)
        return;
    Texts existing = interfaces_of(scene, "");
    EACH (interface, chosen)
        if (!texts_contain(existing, interface))
            chosen.count = 0;
    judge_interfaces(scene, name, existing, chosen, NET_SETTING_INTERFACE);
}

typedef bool PortFilter(const Port *port);

static bool is_any(const Port *port)
{
    return port->active;
}

static Texts open_ports(const Scene *scene, PortFilter *filter)
{
    Texts names = {0};
    EACH (port, scene->node->ports)
        if (port_is_open_to(scene->node, scene->rank, port) && filter(port))
            APPEND(names, port->name);
    return names;
}

static void complain_of_ports(const Scene *scene, const char *name, const char *list, Texts usable,
                              bool (*selects)(const char *, const char *))
{
    Texts states = {0};
    EACH (port, scene->node->ports)
        if (selects(list, port->name))
            APPEND(states,
                   format("%s %s; ", port->name, port->active ? "may not be opened" : "is down"));
    Observation *seen =
        complain(scene, NIC_REMOTE_ABSENT, name,
                 format("%sthe ports that would work are %s", join(states, ""), listed(usable)));
    seen->summary = format("%s names no port that the rank can use.", name);
}

static void check_nccl_ports(const Scene *scene)
{
    const char *list = setting(scene, "NCCL_IB_HCA");
    Texts usable = open_ports(scene, port_has_reliable_connections);
    bool any = false, adapters = false;
    EACH (port, scene->node->ports)
        adapters |= port_has_reliable_connections(port);
    /* One nccl.conf often serves nodes with and without adapters. */
    if (!list || !adapters || is_on(scene, "NCCL_IB_DISABLE"))
        return;
    EACH (port, usable)
        any |= nccl_list_selects(list, port);
    if (!any)
        complain_of_ports(scene, "NCCL_IB_HCA", list, usable, nccl_list_selects);
}

static void check_ucx_devices(const Scene *scene)
{
    const char *list = setting(scene, "UCX_NET_DEVICES");
    if (!list || !*list || same(list, "all"))
        return;
    Texts ports = open_ports(scene, is_any), interfaces = interfaces_of(scene, ""), chosen = {0};
    EACH (port, ports)
        if (ucx_list_selects(list, port))
            return;
    EACH (interface, interfaces)
        if (ucx_list_selects(list, interface))
            APPEND(chosen, interface);
    if (chosen.count || !(contains(list, ":") || starts_with(list, "mlx")))
        judge_interfaces(scene, "UCX_NET_DEVICES", interfaces, chosen, NET_SETTING_INTERFACE);
    else
        complain_of_ports(scene, "UCX_NET_DEVICES", list, ports, ucx_list_selects);
}

static bool is_efa(const Port *port)
{
    return same(port->driver, "efa");
}

static bool is_slingshot(const Port *port)
{
    return same(port->link_layer, "Slingshot");
}

static void check_transports(const Scene *scene)
{
    static const struct {
        const char *name, *pattern;
        PortFilter *needs;
    } demands[] = {
        {"NCCL_NET", "[Ii][Bb]", port_has_reliable_connections},
        {"FI_PROVIDER", "verbs?(;ofi_rxm)", port_has_reliable_connections},
        {"FI_PROVIDER", "efa", is_efa},
        {"FI_PROVIDER", "cxi", is_slingshot},
    };
    for (size_t i = 0; scene->spans && i < COUNT_OF(demands); i++)
        if (matches(setting(scene, demands[i].name), demands[i].pattern) &&
            !open_ports(scene, demands[i].needs).count)
            complain(scene, NET_SETTING_TRANSPORT, demands[i].name,
                     format("the ports that the rank may open are %s",
                            listed(open_ports(scene, is_any))));
    const char *allowed = either(setting(scene, "UCX_TLS"), "all");
    if (!scene->machines || *allowed == '^' || matches(allowed, "?(*,)@(all|tcp)?(,*)"))
        return;
    if (!matches(allowed, "?(*,)@(ib|rc|ud|dc|srd|ugni|gga)*"))
        complain(scene, NET_SETTING_TRANSPORT, "UCX_TLS", "none of those leads to another node");
    else if (!open_ports(scene, is_any).count)
        complain(scene, NET_SETTING_TRANSPORT, "UCX_TLS",
                 "it lacks tcp, and there is no RDMA port that the rank may open");
}

static void check_unused(const Scene *scene)
{
    const Node *node = scene->node;
    bool linked = false, across = scene->spans || !node->launcher.name;
    EACH (gpu, node->gpus)
        linked |= gpu->health.nvlinks_active > 0;
    if (linked && node->gpus.count > 1 && is_on(scene, "NCCL_P2P_DISABLE"))
        complain(scene, NET_SETTING_UNUSED, "NCCL_P2P_DISABLE", "the GPUs have NVLink");
    Texts ports = open_ports(scene, port_has_reliable_connections), any = open_ports(scene, is_any);
    const char *idle = format("%s could carry RDMA", listed(any));
    if (across && ports.count && is_on(scene, "NCCL_IB_DISABLE") && !setting(scene, "NCCL_NET"))
        complain(scene, NET_SETTING_UNUSED, "NCCL_IB_DISABLE", idle);
    if (across && any.count && matches(setting(scene, "NCCL_NET"), "[Ss]ocket"))
        complain(scene, NET_SETTING_UNUSED, "NCCL_NET", idle);
    const char *allowed = setting(scene, "UCX_TLS");
    if (scene->machines && ports.count && matches(allowed, "?(*,)tcp?(,*)") && *allowed != '^' &&
        !matches(allowed, "?(*,)@(all|ib|rc|ud|dc)*"))
        complain(scene, NET_SETTING_UNUSED, "UCX_TLS", idle);
    if (scene->machines && any.count &&
        matches(setting(scene, "FI_PROVIDER"), "@(tcp|sockets)?(;ofi_rxm)"))
        complain(scene, NET_SETTING_UNUSED, "FI_PROVIDER", idle);
}

static void check_ports(const Scene *scene)
{
    const Node *node = scene->node;
    Texts active = {0};
    EACH (port, node->ports) {
        if (port->active)
            APPEND(active, port->name);
        if (port->gid_missing && port_is_open_to(node, scene->rank, port) &&
            setting(scene, "NCCL_IB_GID_INDEX") &&
            nccl_list_selects(either(setting(scene, "NCCL_IB_HCA"), ""), port->name))
            complain(scene, NET_SETTING_GID, "NCCL_IB_GID_INDEX",
                     format("on %s that entry is empty", port->name));
    }
    if (scene->spans && active.count && !node->verbs_missing && !open_ports(scene, is_any).count)
        complain(scene, NET_SETTING_DENIED, NULL, listed(active));
}

static void check_rank(const Scene *scene)
{
    check_nccl_interface(scene);
    check_named_interfaces(scene, "GLOO_SOCKET_IFNAME");
    check_named_interfaces(scene, "FI_TCP_IFACE");
    check_nccl_ports(scene);
    check_ucx_devices(scene);
    check_transports(scene);
    check_unused(scene);
    check_ports(scene);
    /* Loopback does join nodes that are one machine. */
    if (scene->node->name_loops_back &&
        (scene->machines || scene->judge->snapshot->nodes.count == 1) &&
        !setting(scene, "GLOO_SOCKET_IFNAME"))
        complain(scene, NET_SETTING_HOST_NAME, NULL,
                 format("it resolves to %s", scene->node->name_loops_back));
}

static void check_agreement(Judge *judge, const char *name, const Groups *scenes)
{
    Groups values = {0};
    EACH (group, *scenes) {
        const Scene *scene = group->data;
        const char *value = either(setting(scene, name), "");
        if (scene->node->launcher.size > 1 && (scene->spans || judge->snapshot->nodes.count == 1))
            groups_add(&values, same(value, "0") ? "" : value, scene);
    }
    const Group *usual = groups_largest(&values);
    EACH (value, values)
        if (value != usual)
            EACH (scene, value->items)
                complain(scene, NET_SETTING_DIFFERS, name,
                         format("most have %s", *usual->key ? usual->key : "it unset"));
}

/* Ranks that are alike in all that matters here are judged once. */
static void gather_scenes(Judge *judge, const Node *node, bool machines, Groups *scenes)
{
    Groups own = {0};
    EACH (rank, node->ranks) {
        const Network *network = FIND(node->networks, rank->network);
        if (!network) {
            skip(judge, CHECK_NET_SETTINGS, ON_RANK(node, rank), SKIP_NOT_APPLICABLE, NULL);
            continue;
        }
        cover(judge, CHECK_NET_SETTINGS, ON_RANK(node, rank));
        Group *group = groups_get(&own, format("%s %s", network->id, either(rank->view, "")));
        if (!group->data) {
            bool spans = job_spans_nodes(judge, node);
            group->data = allocate(sizeof(Scene));
            *(Scene *)group->data = (Scene){judge, node, rank, network, spans, spans && machines};
            APPEND(*scenes, group);
        }
        if (rank->rank >= 0)
            numbers_add(&((Scene *)group->data)->ranks, rank->rank);
    }
}

void check_net_settings(Judge *judge)
{
    static const char *const agreed[] = {"NCCL_IB_DISABLE", "NCCL_NET", "NCCL_ALGO", "NCCL_PROTO"};
    const NodeList *nodes = &judge->snapshot->nodes;
    bool machines = false;
    Groups scenes = {0};
    EACH (node, *nodes)
        machines |= !same(node->boot_id, nodes->at[0]->boot_id);
    EACH (node, *nodes) {
        gather_scenes(judge, node, machines, &scenes);
        if (node->nccl_files_unread)
            skip(judge, CHECK_NET_SETTINGS, ON_NODE(node), SKIP_UNSEEN,
                 "NCCL's configuration files could not be read in time");
    }
    EACH (group, scenes)
        check_rank(group->data);
    for (size_t i = 0; i < COUNT_OF(agreed); i++)
        check_agreement(judge, agreed[i], &scenes);
}
