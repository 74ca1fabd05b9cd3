/* Each rank's CPUs and NIC against its GPU. */
#include "check/launches.h"
#include "model/layout.h"
#include "model/net_settings.h"

static void check_crowding(Judge *judge, const Launch *launch)
{
    const Node *node = launch->node;
    Groups masks = {0};
    EACH (rank, launch->ranks)
        if (rank->cpus)
            groups_add(&masks, rank->cpus, rank);
    Cpus *sets = checked(calloc(masks.count + 1, sizeof *sets));
    for (size_t i = 0; i < masks.count; i++)
        sets[i] = cpus_parse(masks.at[i]->key);
    for (size_t i = 0; i < masks.count; i++) {
        /* Every rank that is confined to this set has to be carried by it. */
        long long threads = 0, ranks = 0, room = cpus_count(&sets[i]);
        for (size_t j = 0; j < masks.count; j++)
            if (i == j || cpus_within(&sets[j], &sets[i]))
                EACH (item, masks.at[j]->items) {
                    const Rank *rank = item;
                    threads += rank->threads > 1 && rank->threads <= MAX_CPUS ? rank->threads : 1;
                    ranks++;
                }
        if (!room || threads <= room)
            continue;
        Observation *finding = observe(
            judge, ranks > room ? CPU_OVERSUBSCRIBED_RANKS : CPU_OVERSUBSCRIBED_THREADS, node);
        EACH (rank, masks.at[i]->items)
            add_rank(finding, rank);
        add_evidence(finding, node, "%s%s on %s (%s)", counted(ranks, "rank"),
                     threads > ranks ? format(" with %lld threads", threads) : "",
                     counted(room, "CPU"), masks.at[i]->key);
        if (launch->launcher->name == LAUNCHER_SRUN)
            finding->fix = "Give each task its CPUs: srun --cpus-per-task=N, without --overcommit.";
    }
    free(sets);
}

static const Device *device_of(const Node *node, const Rank *rank)
{
    const Gpu *gpu = FIND(node->gpus, rank->gpu);
    return gpu && !gpu->excluded ? FIND(node->layout.devices, gpu->pci) : NULL;
}

static Cpus allowed_near(const Launch *launch, const Device *device)
{
    const Layout *layout = &launch->node->layout;
    Cpus allowed = cpus_parse(either(launch->allowed, either(layout->allowed, layout->cpus))),
         near = cpus_parse(device && device->cpus ? device->cpus : layout->cpus);
    return cpus_and(&allowed, &near);
}

/* A share of each run of CPUs, so that a core's hardware threads stay together. */
static Numbers share_of(const Cpus *cpus, long long share, long long shares)
{
    Numbers chosen = {0};
    Texts runs = split(cpus_format(cpus), ",");
    EACH (run, runs) {
        Cpus set = cpus_parse(run);
        long long first = strtoll(run, NULL, 10), length = cpus_count(&set);
        for (long long cpu = length * share / shares; cpu < length * (share + 1) / shares; cpu++)
            numbers_add(&chosen, first + cpu);
    }
    return chosen;
}

static const char *hexadecimal_mask(Numbers cpus)
{
    size_t digits = (size_t)cpus.at[cpus.count - 1] / 4 + 1;
    char *mask = allocate(digits + 1);
    for (size_t i = 0; i < cpus.count; i++)
        ((unsigned char *)mask)[digits - 1 - (size_t)cpus.at[i] / 4] |= 1U << cpus.at[i] % 4;
    for (size_t i = 0; i < digits; i++)
        mask[i] = "0123456789abcdef"[(int)mask[i]];
    return format("0x%s", mask);
}

static const char *joined_by_plus(Numbers cpus)
{
    Texts each = {0};
    for (size_t i = 0; i < cpus.count; i++)
        APPEND(each, format("%lld", cpus.at[i]));
    return join(each, "+");
}

static const char *as_ranges(Numbers cpus)
{
    return numbers_fold(&cpus, 0);
}

typedef struct {
    LauncherId launcher;
    const char *option, *between_ranks;
    const char *(*spell)(Numbers cpus);
} Syntax;

static const Syntax *syntax_of(const Launcher *launcher)
{
    static const Syntax syntaxes[] = {
        {LAUNCHER_SRUN, "srun --cpu-bind=mask_cpu:", ",", hexadecimal_mask},
        {LAUNCHER_HYDRA, "mpiexec -bind-to user:", ",", joined_by_plus},
        {LAUNCHER_PALS, "mpiexec --cpu-bind list:", ":", as_ranges}};
    for (size_t i = 0; i < COUNT_OF(syntaxes); i++)
        if (syntaxes[i].launcher == launcher->name)
            return &syntaxes[i];
    return NULL;
}

static const char *better_binding(const Launch *launch)
{
    const Node *node = launch->node;
    const Syntax *syntax = syntax_of(launch->launcher);
    const char *generic = "Start the program through 'gpumuster exec', with the launcher's own "
                          "binding off (--bind-to none).";
    if (!syntax)
        return generic;
    Texts bindings = {0};
    EACH (rank, launch->ranks) {
        const Device *device = device_of(node, rank);
        long long share = 0, shares = 1;
        EACH (other, launch->ranks) {
            const Device *theirs = device_of(node, other);
            share = other == rank ? shares - 1 : share;
            shares +=
                other != rank && same(device ? device->cpus : NULL, theirs ? theirs->cpus : NULL);
        }
        Cpus near = allowed_near(launch, device);
        Numbers cpus = share_of(&near, share, shares);
        if (!cpus.count)
            return generic;
        APPEND(bindings, syntax->spell(cpus));
    }
    return format("On nodes like %s: %s%s", node->hostname, syntax->option,
                  join(bindings, syntax->between_ranks));
}

static bool reaches_package(const Layout *layout, const Cpus *cpus, long long package)
{
    EACH (domain, layout->domains) {
        Cpus own = cpus_parse(domain->cpus);
        if (package >= 0 && domain->package == package && cpus_meet(cpus, &own))
            return true;
    }
    return false;
}

/* `binding` keeps the node's fix from one rank to the next. */
static void check_distance(Judge *judge, const Launch *launch, const Rank *rank,
                           const Device *device, const char **binding)
{
    const Node *node = launch->node;
    Cpus own = cpus_parse(rank->cpus), near = cpus_parse(device->cpus);
    if (!cpus_count(&own) || !cpus_count(&near) || cpus_meet(&own, &near))
        return;
    Cpus better = allowed_near(launch, device);
    ReasonId reason = AFFINITY_REMOTE_NO_CHOICE;
    if (cpus_count(&better))
        reason = reaches_package(&node->layout, &own, device->package) ? AFFINITY_REMOTE_NUMA
                                                                       : AFFINITY_REMOTE_PACKAGE;
    Observation *finding = observe(judge, reason, node);
    if (cpus_count(&better))
        finding->fix = *binding = *binding ? *binding : better_binding(launch);
    add_rank(finding, rank);
    add_evidence(finding, node, "%s is on CPUs %s; GPU %s is near %s",
                 rank->local_rank >= 0 ? format("local rank %lld", rank->local_rank) : "a process",
                 rank->cpus, device->pci, device->cpus);
}

static void check_nic(Judge *judge, const Node *node, const Rank *rank, const Device *gpu,
                      const char *variable, bool (*selects)(const char *, const char *))
{
    const char *value = net_setting(node, rank, variable);
    const Device *nearest = value ? layout_nearest_nic(&node->layout, gpu, &node->ports) : NULL;
    if (!nearest || !nearest->rdma || layout_distance(gpu, nearest) == DISTANCE_SYS)
        return;
    bool any = false;
    EACH (nic, node->layout.devices) {
        if (nic->kind != DEVICE_NIC || !nic->name ||
            !(selects(value, format("%s:1", nic->name)) ||
              selects(value, format("%s:2", nic->name))))
            continue;
        any = true;
        if (layout_distance(gpu, nic) < DISTANCE_SYS)
            return;
    }
    if (!any)
        return;
    Observation *finding =
        observe_as(judge, NIC_REMOTE_FAR, node,
                   "%s names only adapters that are far from the rank's GPU.", variable);
    add_rank(finding, rank);
    add_evidence(finding, node, "%s; the adapter nearest to GPU %s is %s",
                 net_setting_text(node, rank, variable), gpu->pci,
                 either(nearest->name, nearest->pci));
}

void check_binding(Judge *judge, const Launch *launch)
{
    const Node *node = launch->node;
    check_crowding(judge, launch);
    if (node->layout.error)
        skip(judge, CHECK_AFFINITY, ON_NODE(node), SKIP_COULD_NOT, node->layout.error);
    const char *binding = NULL;
    EACH (rank, launch->ranks) {
        if (rank->cpus)
            cover(judge, CHECK_AFFINITY, ON_RANK(node, rank));
        else
            skip(judge, CHECK_AFFINITY, ON_RANK(node, rank), SKIP_UNSEEN,
                 "the CPUs of some ranks are not known");
        const Device *device = device_of(node, rank);
        const Gpu *gpu = FIND(node->gpus, rank->gpu);
        if (!device && gpu && !gpu->excluded && !gpu->cpu && node->layout.domains.count > 1)
            skip(judge, CHECK_AFFINITY, ON_RANK(node, rank), SKIP_UNSEEN,
                 "the topology does not show where a GPU is");
        if (!device)
            continue;
        /* Where a check of the node alone happens to run says nothing of any program. */
        if (node_has_job(node) || node->apps.count)
            check_distance(judge, launch, rank, device, &binding);
        check_nic(judge, node, rank, device, "UCX_NET_DEVICES", ucx_list_selects);
        check_nic(judge, node, rank, device, "NCCL_IB_HCA", nccl_list_selects);
    }
}

void check_affinity(Judge *judge)
{
    EACH (node, judge->snapshot->nodes)
        check_binding(judge, &(Launch){node, node->ranks, &node->launcher});
}
