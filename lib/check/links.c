/* PCIe links, under load and idle, their errors, and what stands between peers. */
#include "check/expect.h"

static double link_rate(const Subject *subject)
{
    return gpu_link_limit_gbps(subject->gpu);
}

static double supported_rate(const Hop *hop)
{
    return link_limit_gbps(hop->max_generation, hop->max_width);
}

static Observation *observe_hop(Judge *judge, ReasonId reason, const Subject *subject,
                                const Hop *hop, const char *against)
{
    const char *where = !same(hop->pci, subject->gpu->pci)
                            ? format("the link above switch %s", either(hop->pci, ""))
                            : "its link";
    double h2d = subject->gpu->measured.h2d_gbps;
    Observation *seen = observe_gpu(
        judge, reason, subject, "%s%s runs at %sx%lld%s; %s%s", where,
        hop->port ? format(" to port %s", hop->port) : "",
        hop->generation > 0 ? format("Gen%lld ", hop->generation) : "", hop->width,
        supported_rate(hop) > 0 ? format(" of Gen%lld x%lld", hop->max_generation, hop->max_width)
                                : "",
        against, h2d >= 0 ? format("; %.1f GB/s to the device", h2d) : "");
    seen->check = CHECK_PCIE;
    return seen;
}

static const char *link_of(const char *whose, const Gpu *gpu)
{
    const Hop *hop = gpu_narrowest_link(gpu);
    return format("%s Gen%lld x%lld", whose, hop->generation, hop->width);
}

static const char *peers_link(const Subject *subject, Expected usual)
{
    EACH (item, (usual.source == FROM_LIKE_NODES ? subject->position : subject->model)->items)
        if (link_rate(item) == usual.value)
            return link_of("identical GPUs have", ((const Subject *)item)->gpu);
    return "identical GPUs have a better one";
}

/* The link that has the fewest lanes, of the GPU's own and those that have lost some. */
static const Hop *fewest_lanes(HopList links)
{
    const Hop *fewest = NULL;
    EACH (hop, links)
        if (!fewest || (hop->width < hop->max_width && hop->width < fewest->width))
            fewest = hop;
    return fewest;
}

static HopList idle_links(const BusGpu *gpu)
{
    return gpu_outer_links(gpu->vendor, gpu->links);
}

/* In a virtual machine sysfs may show a made-up link, while the GPU knows its real one. */
static const Hop *idle_link(const Node *node, const Gpu *gpu, Hop *own)
{
    const BusGpu *on_bus = FIND(node->bus, gpu->pci);
    long long width = gpu->health.pcie_width;
    if (gpu->coherent || gpu->cpu)
        return NULL;
    HopList links = on_bus ? idle_links(on_bus) : (HopList){0};
    if (links.count && (width > 0 ? links.at[0]->width == width : !node->virtual_machine))
        return fewest_lanes(links);
    *own = (Hop){gpu->pci, NULL, UNKNOWN, width, UNKNOWN, gpu->health.max_pcie_width};
    return width > 0 ? own : NULL;
}

static double lanes(const Subject *subject)
{
    Hop own;
    const Hop *hop = link_rate(subject) > 0 ? fewest_lanes(gpu_links(subject->gpu))
                                            : idle_link(subject->node, subject->gpu, &own);
    return hop ? (double)hop->width : UNKNOWN;
}

static Expected expected_lanes(const Subject *subject)
{
    Expected expected =
        expect(subject, (Question){lanes, (double)subject->stated->pcie_width, PEERS_SLOT});
    const BusGpu *own = FIND(subject->node->bus, subject->gpu->pci);
    if (expected.source || !own || subject->node->virtual_machine)
        return expected;
    /* sysfs also shows the GPUs that a cgroup or a variable keeps from the job. */
    double *widths = allocate(subject->node->bus.count * sizeof *widths);
    size_t count = 0;
    EACH (gpu, subject->node->bus)
        if (idle_links(gpu).count && same(gpu->model, own->model))
            widths[count++] = (double)fewest_lanes(idle_links(gpu))->width;
    return count > 1 ? (Expected){FROM_SIBLINGS, upper_quartile(widths, count), count - 1}
                     : expected;
}

/* Whether the link has fewer lanes than it should. One that saves power slows down first, so at
 * full speed its width counts even without load. */
static bool check_lanes(Judge *judge, const Subject *subject, const Hop *hop, bool loaded)
{
    Expected usual = expected_lanes(subject);
    bool settled = usual.source == FROM_STATEMENT || usual.source == FROM_BASELINE;
    bool as_built = hop->width == hop->max_width;
    if ((double)hop->width >= usual.value || (as_built && !settled))
        return false;
    ReasonId reason = PCIE_DEGRADED_LINK;
    if (!loaded && !as_built && (hop->generation < 0 || hop->generation < hop->max_generation))
        reason = PCIE_DEGRADED_IDLE;
    else if (!hop->port && usual.source == FROM_SIBLINGS)
        reason = PCIE_DEGRADED_OR_SLOT;
    /* Without a load only the health check is made, so that is what can clear this. */
    observe_hop(judge, reason, subject, hop, format("x%.0f %s", usual.value, source_text(usual)))
        ->retest = loaded ? CHECK_PCIE : CHECK_HEALTH;
    return true;
}

/* Whether the site file has settled the matter. */
static bool check_stated(Judge *judge, const Subject *subject)
{
    HopList links = gpu_links(subject->gpu);
    long long generation = subject->stated->pcie_generation;
    bool has_width = subject->stated->pcie_width >= 0;
    if (has_width && check_lanes(judge, subject, fewest_lanes(links), true))
        return true;
    bool at_full_speed = true;
    EACH (hop, links) {
        if (hop->generation < generation &&
            (hop == links.at[0] || hop->generation < hop->max_generation)) {
            observe_hop(judge, PCIE_DEGRADED_LINK, subject, hop,
                        format("Gen%lld as stated", generation));
            return true;
        }
        at_full_speed &= hop->generation >= hop->max_generation;
    }
    const Hop *fewest = fewest_lanes(links);
    return (has_width || generation >= 0) && (has_width || fewest->width >= fewest->max_width) &&
           (generation >= 0 || at_full_speed);
}

static void check_loaded(Judge *judge, const Subject *subject)
{
    const Hop *hop = gpu_narrowest_link(subject->gpu);
    Expected usual = expect(subject, (Question){link_rate, UNKNOWN, PEERS_SLOT});
    bool same_slot = usual.source == FROM_LIKE_NODES;
    /* A link's rates come in steps of two, so these margins only absorb rounding. */
    double rate = link_rate(subject);
    bool below_ends = rate < 0.99 * supported_rate(hop), below_usual = rate < 0.99 * usual.value;
    if (usual.source == FROM_BASELINE) {
        if (below_usual)
            observe_hop(judge, PCIE_DEGRADED_LINK, subject, hop,
                        link_of("the baseline has", subject->baseline));
    } else if (below_usual && below_ends) {
        /* With the port out of sight, a narrow slot looks like a narrowed link. */
        observe_hop(judge, hop->port || same_slot ? PCIE_DEGRADED_LINK : PCIE_DEGRADED_OR_SLOT,
                    subject, hop, peers_link(subject, usual));
    } else if (below_usual && same_slot) {
        observe_hop(judge, NODE_DIFFERS_SLOT, subject, hop, peers_link(subject, usual));
    } else if (below_ends &&
               !check_lanes(judge, subject, fewest_lanes(gpu_links(subject->gpu)), true)) {
        bool far = rate <= THRESHOLD_OF(subject->options, LINK_FAR_BELOW) * supported_rate(hop) &&
                   !same_slot;
        observe_gpu(judge, far ? PCIE_DEGRADED_FAR_BELOW : PCIE_DEGRADED_BELOW, subject,
                    "Gen%lld x%lld of Gen%lld x%lld", hop->generation, hop->width,
                    hop->max_generation, hop->max_width);
    }
}

static void check_idle(Judge *judge, const Subject *subject)
{
    Hop own;
    const Hop *hop = idle_link(subject->node, subject->gpu, &own);
    if (!hop || check_lanes(judge, subject, hop, false))
        return;
    Source source = expected_lanes(subject).source;
    if ((!source || source == FROM_SIBLINGS) && hop->generation == hop->max_generation &&
        (double)hop->width <=
            THRESHOLD_OF(subject->options, LINK_FAR_BELOW) * (double)hop->max_width)
        observe_gpu(judge, PCIE_DEGRADED_FAR_BELOW, subject, "x%lld of x%lld", hop->width,
                    hop->max_width);
}

/* Whether there is a link under load to judge. */
static bool cover_pcie(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    if (link_rate(subject) >= 0)
        cover(judge, CHECK_PCIE, ON_GPU(subject));
    else if (gpu->coherent || gpu->cpu)
        skip(judge, CHECK_PCIE, ON_GPU(subject), SKIP_NOT_APPLICABLE, NULL);
    else if (gpu->measured.h2d_gbps >= 0)
        skip(judge, CHECK_PCIE, ON_GPU(subject), SKIP_UNSEEN, "the link's state could not be read");
    else
        skip_unmeasured(judge, CHECK_PCIE, subject);
    return link_rate(subject) >= 0;
}

const char *aer_trouble(const Aer *aer, const Settings *options, ReasonId *reason)
{
    bool rising = (double)aer->increase > THRESHOLD_OF(options, AER_ERRORS);
    *reason = rising ? PCIE_DEGRADED_ERRORS : PCIE_DEGRADED_FATAL;
    if (rising)
        return format("%s during the run", counted(aer->increase, "PCIe error"));
    return aer->fatal > 0 ? counted(aer->fatal, "fatal PCIe error") : NULL;
}

static void check_errors(Judge *judge, const Subject *subject, const BusGpu *on_bus)
{
    const Gpu *gpu = subject->gpu;
    const Burn *burn = &gpu->deep.burn;
    double most = THRESHOLD_OF(subject->options, BURN_REPLAYS);
    if ((double)burn->pcie_replays > most)
        observe_gpu(judge, PCIE_DEGRADED_REPLAYS, subject, "%lld PCIe replays in %.0f s",
                    burn->pcie_replays, burn->seconds)
            ->check = CHECK_BURN;
    else if (burn->pcie_replays < 0 && (double)gpu->health.new_pcie_replays > most)
        observe_gpu(judge, PCIE_DEGRADED_REPLAYS, subject, "%lld PCIe replays during the run",
                    gpu->health.new_pcie_replays);
    ReasonId reason;
    const char *trouble = on_bus ? aer_trouble(&on_bus->aer, subject->options, &reason) : NULL;
    if (trouble)
        observe_gpu(judge, reason, subject, "%s", trouble);
}

static void check_detours(Judge *judge, const Subject *subject, const BusGpu *on_bus)
{
    const Node *node = subject->node;
    const Gpu *gpu = subject->gpu;
    bool has_pcie_peers =
        node->ports.count || (node->bus.count > 1 && !is_behind_switch(node, gpu));
    if (!on_bus || !has_pcie_peers || node->virtual_machine || gpu->coherent)
        return;
    if (starts_with(on_bus->iommu, "DMA"))
        add_evidence(observe(judge, PEER_DETOUR_IOMMU, node), node, "the IOMMU group type is %s",
                     on_bus->iommu);
    if (on_bus->acs.count)
        observe_gpu(judge, PEER_DETOUR_ACS, subject, "ACS redirects at %s",
                    join(on_bus->acs, ", "));
}

void check_links(Judge *judge)
{
    EACH (subject, judge->subjects) {
        const BusGpu *on_bus = FIND(subject->node->bus, subject->gpu->pci);
        bool loaded = cover_pcie(judge, subject);
        if (loaded && !check_stated(judge, subject))
            check_loaded(judge, subject);
        else if (!loaded && subject->gpu->measured.h2d_gbps < 0)
            check_idle(judge, subject);
        check_errors(judge, subject, on_bus);
        check_detours(judge, subject, on_bus);
    }
}
