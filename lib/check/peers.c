/* Copies between GPUs, and device memory shared between ranks. */
#include <math.h>

#include "check/expect.h"
#include "model/layout.h"

typedef struct {
    const Subject *from;
    const Gpu *to;
    const Peer *peer;
    Group *alike;
    double usual; /* what it should reach; set if it is slow */
} Copy;
typedef LIST(Copy) CopyList;

/* Only pairs that are connected in the same way can be compared. */
static const char *kind_of(const Subject *from, const Gpu *to, const Peer *peer)
{
    const Layout *layout = &from->node->layout;
    const Device *a = FIND(layout->devices, from->gpu->pci), *b = FIND(layout->devices, to->pci);
    bool nvlink = starts_with(peer->path, "nvlink");
    return format("%s\n%s\n%s %s %.0f %.0f", either(from->gpu->name, ""), either(to->name, ""),
                  either(peer->path, ""), !nvlink && a && b ? layout_connection(a, b) : "",
                  nvlink ? 0 : gpu_link_limit_gbps(from->gpu),
                  nvlink ? 0 : gpu_link_limit_gbps(to));
}

static double usual_rate(Group *alike)
{
    if (!alike->data) {
        double *rates = allocate((alike->items.count + 1) * sizeof *rates);
        for (size_t i = 0; i < alike->items.count; i++)
            rates[i + 1] = ((const Peer *)alike->items.at[i])->gbps;
        rates[0] = upper_quartile(rates + 1, alike->items.count);
        alike->data = rates;
    }
    return *(const double *)alike->data;
}

/* Where all pairs are slow alike, only the GPU's own host transfers show it. */
static double least_rate(const Copy *copy)
{
    const Measured *measured = &copy->from->gpu->measured;
    return THRESHOLD_OF(copy->from->options, PEER_OF_HOST) *
           fmin(measured->h2d_gbps, measured->d2h_gbps);
}

static double baseline_rate(const Copy *copy)
{
    const Gpu *from = copy->from->baseline;
    if (from && same(from->pci, copy->from->gpu->pci))
        EACH (to, copy->from->baseline_node->gpus)
            if (same(to->pci, copy->to->pci) && FIND(from->deep.peers, to->id))
                return FIND(from->deep.peers, to->id)->gbps;
    return UNKNOWN;
}

static bool is_switched(const Node *node, const Gpu *gpu)
{
    return gpu && gpu->health.nvlinks_active > 0 && is_behind_switch(node, gpu);
}

/* Behind switches, every GPU reaches every other. */
static bool avoids_nvlink(const Copy *copy)
{
    const Node *node = copy->from->node;
    return same(copy->peer->path, "host") && is_switched(node, copy->from->gpu) &&
           is_switched(node, copy->to);
}

static bool falls_short(Copy *copy)
{
    const Settings *options = copy->from->options;
    double gbps = copy->peer->gbps, share = THRESHOLD_OF(options, PEER_OF_ALIKE);
    if ((copy->usual = stated_rate(options, THRESHOLD_MIN_PEER_GBPS)) > 0)
        return gbps < copy->usual;
    if ((copy->usual = baseline_rate(copy)) > 0)
        return gbps < share * copy->usual;
    copy->usual = fmax(usual_rate(copy->alike), least_rate(copy));
    return avoids_nvlink(copy) || gbps < fmax(share * usual_rate(copy->alike), least_rate(copy));
}

/* The one GPU that is in every slow copy, if they span more than one pair. */
static const Gpu *common_gpu(CopyList slow)
{
    bool sender = true, receiver = true;
    const Gpu *first = slow.at[0]->from->gpu, *second = slow.at[0]->to;
    EACH (copy, slow) {
        sender &= copy->from->gpu == first || copy->to == first;
        receiver &= copy->from->gpu == second || copy->to == second;
    }
    return sender == receiver ? NULL : sender ? first : second;
}

static void report_slow(Judge *judge, const Node *node, CopyList slow)
{
    const Gpu *common = common_gpu(slow);
    bool stated = stated_rate(slow.at[0]->from->options, THRESHOLD_MIN_PEER_GBPS) > 0;
    Observation *finding =
        observe_as(judge, stated ? PEER_SLOW_MINIMUM : PEER_SLOW_COPIES, node,
                   common ? "Copies to or from one GPU are slow." : "A link between GPUs is slow.");
    finding->gpu = common;
    if (common)
        add_evidence(finding, node, "%s is in all %zu slow copies", gpu_label(common), slow.count);
    EACH (copy, slow)
        add_evidence(finding, node, "%s to %s: %.1f GB/s %s", gpu_label(copy->from->gpu),
                     gpu_label(copy->to), copy->peer->gbps,
                     avoids_nvlink(copy) ? "through the host, and not over NVLink"
                                         : format("against %.1f", copy->usual));
}

static void cover_copies(Judge *judge, const Subject *subject)
{
    const Gpu *own = subject->gpu;
    size_t others = 0, untested = 0;
    EACH (gpu, subject->node->gpus) {
        if (gpu == own || gpu->excluded)
            continue;
        others++;
        untested += !FIND(own->deep.peers, gpu->id);
    }
    if (!subject->options->deep)
        skip(judge, CHECK_PEER, ON_GPU(subject), SKIP_NOT_ASKED, NULL);
    else if (!others)
        skip(judge, CHECK_PEER, ON_GPU(subject), SKIP_NOT_APPLICABLE, "the node has one GPU");
    /* The memory test comes last, so a GPU that had it has had its turn at every pair. */
    else if (untested && (own->deep.tested_bytes < 0 || own->error))
        skip_unmeasured(judge, CHECK_PEER, subject);
    else if (untested)
        skip(judge, CHECK_PEER, ON_GPU(subject), SKIP_UNSEEN,
             own->deep.peers.count ? "no process could test every pair"
                                   : "no process sees two GPUs");
}

static void report_corrupt(Judge *judge, const Subject *subject, const Gpu *to, const Peer *peer)
{
    Observation *finding = observe_gpu(
        judge, DATA_CORRUPT_PEER, subject, "%s in the copy to %s over %s",
        counted(peer->wrong_words, "wrong word"), gpu_label(to), either(peer->path, "?"));
    finding->check = CHECK_PEER;
    if (!same(peer->path, "staged"))
        finding->fix = "Drain the node. Over PCIe the usual cause is ACS or the IOMMU: "
                       "boot with iommu=pt, or turn ACS off.";
}

static CopyList check_copies(Judge *judge)
{
    Groups kinds = {0};
    CopyList timed = {0};
    EACH (subject, judge->subjects) {
        cover_copies(judge, subject);
        EACH (peer, subject->gpu->deep.peers) {
            const Gpu *to = FIND(subject->node->gpus, peer->gpu);
            if (!to || to->excluded)
                continue;
            cover(judge, CHECK_PEER, ON_GPU(subject));
            if (peer->wrong_words > 0) {
                report_corrupt(judge, subject, to, peer);
            } else if (same(peer->path, "staged")) {
                skip(
                    judge, CHECK_PEER, ON_GPU(subject), SKIP_UNSEEN,
                    "OpenCL copies through the host, so direct links and their speed are untested");
            } else if (peer->gbps >= 0 && has_own_speed(subject->gpu) && !to->measured.shrunk &&
                       !subject->gpu->measured.shrunk) {
                Copy *copy = allocate(sizeof *copy);
                *copy =
                    (Copy){subject, to, peer, groups_add(&kinds, kind_of(subject, to, peer), peer)};
                APPEND(timed, copy);
            }
        }
    }
    return timed;
}

static bool counts_as_slow(Judge *judge, Copy *copy)
{
    if (!falls_short(copy))
        return false;
    const char *excuse =
        either(excuse_for_slowness(copy->from, copy->peer->repeated),
               excuse_for_slowness(&(Subject){.node = copy->from->node, .gpu = copy->to}, true));
    if (excuse)
        skip(judge, CHECK_PEER, ON_GPU(copy->from), SKIP_UNLOADED, excuse);
    return !excuse;
}

/* A view in which the driver itself shows fewer GPUs than the node's ranks have. */
static bool is_isolated(const Node *node)
{
    EACH (view, node->views)
        EACH (gpu, node->gpus)
            if (view->answering.count && view->gpus.count && gpu->health.read && gpu->pci &&
                !texts_contain(view->answering, gpu->pci))
                return true;
    return false;
}

static void check_ipc(Judge *judge, const Node *node)
{
    bool isolated = is_isolated(node);
    if (node->ipc)
        cover(judge, CHECK_IPC, ON_NODE(node));
    else
        skip(judge, CHECK_IPC, ON_NODE(node),
             options_of(judge, node)->deep ? SKIP_NOT_APPLICABLE : SKIP_NOT_ASKED, NULL);
    if (!node->ipc && isolated)
        observe(judge, IPC_BLOCKED_FORESEEN, node);
    if (!node->ipc || same(node->ipc, "ok"))
        return;
    ReasonId reason = node->ipc_unsupported ? IPC_BLOCKED_UNSUPPORTED : IPC_BLOCKED_FAILED;
    add_evidence(observe(judge, isolated ? IPC_BLOCKED_ISOLATED : reason, node), node, "%s",
                 node->ipc);
}

void check_peers(Judge *judge)
{
    CopyList timed = check_copies(judge), slow = {0};
    for (size_t i = 0; i < timed.count; i++) {
        Copy *copy = timed.at[i];
        if (counts_as_slow(judge, copy))
            APPEND(slow, copy);
        if (!slow.count || (i + 1 < timed.count && timed.at[i + 1]->from->node == copy->from->node))
            continue;
        report_slow(judge, copy->from->node, slow);
        slow = (CopyList){0};
    }
    EACH (node, judge->snapshot->nodes)
        check_ipc(judge, node);
}
