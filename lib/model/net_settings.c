#include "model/net_settings.h"

#include <fnmatch.h>

bool net_setting_is_recorded(const char *setting)
{
    return matches(
        setting, "@(NCCL_@(SOCKET_IFNAME|SOCKET_FAMILY|IB_HCA|IB_DISABLE|IB_GID_INDEX|IB_TC|IB_SL|"
                 "P2P_DISABLE|NET|NET_GDR_LEVEL|ALGO|PROTO)|GLOO_SOCKET_IFNAME|UCX_TLS|"
                 "FI_PROVIDER|FI_TCP_IFACE)=*");
}

static const char *from_environment(const Node *node, const Rank *rank, const char *name)
{
    const Network *network = FIND(node->networks, rank->network);
    const View *view = FIND(node->views, rank->view);
    return either(network ? texts_lookup(network->settings, name) : NULL,
                  view ? texts_lookup(view->environment, name) : NULL);
}

const char *net_setting(const Node *node, const Rank *rank, const char *name)
{
    const NcclSetting *filed = FIND(node->nccl_settings, name);
    return either(from_environment(node, rank, name), filed ? either(filed->value, "") : NULL);
}

const char *net_setting_text(const Node *node, const Rank *rank, const char *name)
{
    const NcclSetting *filed =
        from_environment(node, rank, name) ? NULL : FIND(node->nccl_settings, name);
    return format("%s=%s%s", name, either(net_setting(node, rank, name), ""),
                  filed ? format(" (in %s)", either(filed->file, "a file")) : "");
}

bool nccl_list_selects(const char *list, const char *name)
{
    bool negated = *list == '^', exact = list[negated] == '=', any = false, matched = false;
    size_t length = strcspn(name, ":");
    Texts entries = words(list + negated + exact, ",");
    EACH (entry, entries) {
        size_t given = strcspn(entry, ":");
        any |= given > 0;
        matched |= given && (exact ? given == length : given <= length) &&
                   strncmp(entry, name, given) == 0 &&
                   (!entry[given] || !name[length] ||
                    strtol(entry + given + 1, NULL, 10) == strtol(name + length + 1, NULL, 10));
    }
    return (matched || !any) != negated;
}

/* mlx5_[0-3]:1 stands for four ports, and [8-11] is a range of numbers too. */
static bool ucx_entry_selects(const char *entry, const char *name)
{
    const char *range = strchr(entry, '[');
    if (!matches(range, "\\[+([0-9])-+([0-9])]*"))
        return fnmatch(entry, name, 0) == 0 || fnmatch(format("%s:*", entry), name, 0) == 0;
    char *dash, *close, *rest;
    long first = strtol(range + 1, &dash, 10), last = strtol(dash + 1, &close, 10);
    size_t length = (size_t)(range - entry);
    if (strncmp(entry, name, length) != 0)
        return false;
    long number = strtol(name + length, &rest, 10);
    return rest != name + length && number >= first && number <= last &&
           ucx_entry_selects(close + 1, rest);
}

bool ucx_list_selects(const char *list, const char *name)
{
    bool negated = *list == '^', matched = same(list, "all");
    Texts entries = words(list + negated, ",");
    EACH (entry, entries)
        matched |= ucx_entry_selects(entry, name);
    return matched != negated;
}

const char *port_adapter(const Port *port)
{
    return text_slice(port->name, strcspn(port->name, ":"));
}

bool port_has_reliable_connections(const Port *port)
{
    return !same(port->driver, "efa") && !same(port->link_layer, "Slingshot");
}

bool port_is_open_to(const Node *node, const Rank *rank, const Port *port)
{
    const Network *network = FIND(node->networks, rank->network);
    return port->active && !(network && network->denied.count &&
                             texts_contain(network->denied, port_adapter(port)));
}

const char *apps_nccl(AppList apps)
{
    EACH (app, apps)
        EACH (library, app->libraries)
            if (library->path && matches(base_name(library->name), "lib[nr]ccl?(-*).so*") &&
                !matches(base_name(library->name), "lib[nr]ccl-@(net|tuner|profiler)*"))
                return library->path;
    return NULL;
}

bool job_uses_nccl(const Node *node, const Settings *options)
{
    bool pytorch = launcher_kinds[node->launcher.name].never_mpi && node->gpus.count;
    return (node->launcher.size > 1 && (pytorch || apps_nccl(node->apps))) ||
           (options->fabric && (node->gpus.count > 1 || node->launcher.size > 1));
}

bool fabric_is_wanted(const Settings *options)
{
    return options->fabric || options->fabric_implied;
}

const char *nccl_version_text(long long version)
{
    return format("%lld.%lld.%lld", version / 10000, version / 100 % 100, version % 100);
}
