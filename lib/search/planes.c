#include "search/planes.h"

#include <math.h>

#include "model/gpu.h"
#include "model/policy.h"
#include "util/ranges.h"

bool trial_is_own_failure(const Trial *trial)
{
    return trial->fault > FAULT_MTU && trial->members.count;
}

static bool is_ruled_out_by(const Participant *participant, const Trial *failure, TrialTest test)
{
    const Endpoint *member = failure->members.at[0];
    if (member->rank != participant->rank->rank)
        return false;
    if (failure->fault == FAULT_SILENT || failure->fault == FAULT_STUCK ||
        failure->test == TRIAL_OPEN)
        return true;
    if (failure->test != test)
        return false;
    return participant->port ? same(member->nic, participant->port->name)
                             : same(member->gpu, participant->gpu->id);
}

Groups participants_still_fit(const Groups *groups, TrialList trials, TrialTest test)
{
    Groups fit = {0}, failures = {0};
    EACH (trial, trials)
        if (trial_is_own_failure(trial))
            groups_add(&failures, either(trial->members.at[0]->host, ""), trial);
    EACH (group, *groups) {
        EACH (item, group->items) {
            const Participant *participant = item;
            const Group *own = groups_find(&failures, participant->node->hostname);
            bool out = !participant->port && participant->rank->nccl_error;
            if (own)
                EACH (failure, own->items)
                    out |= is_ruled_out_by(participant, failure, test);
            if (!out)
                groups_add(&fit, group->key, participant);
        }
    }
    return fit;
}

static const char *host_of(const Endpoint *member)
{
    return nccl_host_name(either(member->host, ""), member->nccl_host);
}

static Plane *plane_for(const Group *group, TrialScope scope)
{
    Plane *plane = allocate(sizeof *plane);
    plane->name = group->key;
    EACH (item, group->items) {
        const Participant *participant = item;
        End *end = plane_end(plane, scope == SCOPE_GPUS ? participant->gpu->id : participant->host,
                             participant->node);
        end->owner = participant;
        end->name = scope == SCOPE_GPUS ? gpu_label(participant->gpu) : participant->host;
        end->port_gbps = participant->port ? port_limit_gbps(participant->port) : 0;
    }
    return plane;
}

static End *end_of(const Plane *plane, const Endpoint *member, TrialScope scope)
{
    const Group *known = groups_find(&plane->by_key, scope == SCOPE_GPUS ? either(member->gpu, "")
                                                                         : host_of(member));
    End *end = known ? known->data : NULL;
    if (end && (!end->endpoint || member->nic))
        end->endpoint = member;
    return end;
}

PlaneList planes_of(const Groups *groups, TrialList trials, TrialTest test, TrialScope scope,
                    const Settings *options)
{
    PlaneList planes = {0};
    Groups by_name = {0};
    EACH (group, *groups) {
        if (group->items.count < 2)
            continue;
        APPEND(planes, plane_for(group, scope));
        groups_get(&by_name, group->key)->data = planes.at[planes.count - 1];
    }
    EACH (trial, trials) {
        if (trial->test != test || trial->scope != scope || trial->members.count != 2)
            continue;
        const Group *named =
            groups_find(&by_name, scope == SCOPE_GPUS ? host_of(trial->members.at[0])
                                                      : either(trial->rail, ""));
        End *from = named ? end_of(named->data, trial->members.at[0], scope) : NULL,
            *to = named ? end_of(named->data, trial->members.at[1], scope) : NULL;
        /* A collective goes both ways, so all its tries count as one direction's. */
        if (from && to && test != TRIAL_RDMA && from->position > to->position)
            plane_add(named->data, to, from, trial);
        else if (from && to)
            plane_add(named->data, from, to, trial);
    }
    EACH (plane, planes) {
        plane_sort_out(plane, options);
    }
    return planes;
}

static const Port *best_port(const Plane *rail)
{
    return ((const Participant *)rail->best->ends[0]->owner)->port;
}

double rail_shortfall(const Plane *rail, PlaneList rails, const Settings *options,
                      const char **source)
{
    if (!rail->best)
        return 0;
    double gbps = link_gbps(rail->best),
           limit = fmin(rail->best->ends[0]->port_gbps, rail->best->ends[1]->port_gbps);
    const Port *port = best_port(rail);
    /* A slower slot, or GPUs that are far from every adapter, are as they were built. */
    EACH (other, rails) {
        if (!port || !other->best || best_port(other)->rate_gbit != port->rate_gbit ||
            port_limit_gbps(best_port(other)) != port_limit_gbps(port) ||
            gbps >= slow_share(rail->one_machine, options) * other->usual_gbps)
            continue;
        *source = format("on rail %s", other->name);
        return other->usual_gbps;
    }
    *source = "that its ports can carry";
    return gbps < THRESHOLD_OF(options, RAIL_OF_PORT) * limit ? limit : 0;
}

bool rail_is_secondary(const Plane *rail, PlaneList rails)
{
    const Port *port = ((const Participant *)rail->ends.at[0]->owner)->port;
    size_t alike = 0;
    EACH (other, rails) {
        const Port *theirs = ((const Participant *)other->ends.at[0]->owner)->port;
        if (theirs->rate_gbit > port->rate_gbit)
            return true;
        alike += same(theirs->link_layer, port->link_layer);
    }
    return 2 * alike < rails.count;
}

/* Nodes may give a job any of their GPUs, and those that are further apart are slower together. */
static const char *kind_of(const Group *host)
{
    Texts gpus = {0};
    EACH (item, host->items) {
        const Gpu *gpu = ((const Participant *)item)->gpu;
        APPEND(gpus, format("%s %s", gpu->pci, either(gpu->name, "")));
    }
    SORT(gpus, texts_compare);
    return join(gpus, "\n");
}

static const Node *node_of(const Within *within)
{
    return ((const Participant *)within->host->items.at[0])->node;
}

static void compare_with_like(const Group *kind, const Settings *options)
{
    size_t count = 0;
    double *rates = allocate(kind->items.count * sizeof *rates);
    EACH (item, kind->items)
        if (((const Within *)item)->best)
            rates[count++] = ((const Within *)item)->best->gbps;
    double usual = upper_quartile(rates, count);
    const char *boot_id = node_of(kind->items.at[0])->boot_id;
    bool one_machine = boot_id;
    EACH (within, kind->items)
        one_machine &= same(node_of(within)->boot_id, boot_id);
    EACH (item, kind->items) {
        Within *within = item;
        within->usual_gbps = usual;
        within->slow = within->best && within->best->gbps >= 0 &&
                       within->best->gbps < slow_share(one_machine, options) * usual;
    }
}

WithinList within_hosts(const Groups *hosts, TrialList trials, const Settings *options)
{
    WithinList all = {0};
    Groups by_host = {0}, kinds = {0};
    EACH (host, *hosts) {
        if (host->items.count < 2)
            continue;
        Within *within = groups_get(&by_host, host->key)->data = allocate(sizeof *within);
        within->host = host;
        APPEND(all, within);
        groups_add(&kinds, kind_of(host), within);
    }
    EACH (trial, trials) {
        const Group *host =
            trial->test == TRIAL_ALLREDUCE && trial->scope == SCOPE_NODE && trial->members.count > 1
                ? groups_find(&by_host, host_of(trial->members.at[0]))
                : NULL;
        Within *within = host ? host->data : NULL;
        if (!within)
            continue;
        within->tries++;
        if (trial->outcome != TRIAL_OK)
            within->failure = trial;
        else if (!within->best || trial->gbps > within->best->gbps)
            within->best = trial;
    }
    EACH (kind, kinds)
        compare_with_like(kind, options);
    return all;
}
