/* NVLinks, their errors, and the fabric that they may belong to. */
#include "check/expect.h"

/* MIG turns a GPU's links off, and a link that was not answered for is not one that is down. */
static double links_up(const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    bool counts =
        !gpu->slice && !gpu->mig_empty && !gpu->health.partitioned && !gpu->failed_queries.count;
    return counts ? (double)gpu->health.nvlinks_active : UNKNOWN;
}

bool is_behind_switch(const Node *node, const Gpu *gpu)
{
    if (condition_of(gpu).fabric || gpu->health.nvlinks_to_switch)
        return !gpu->health.nvlinks_to_gpu;
    if (gpu->health.nvlinks_active > 0)
        return false;
    /* A link that is down does not say where it leads. */
    bool switched = node->nvswitches > 0;
    EACH (other, node->gpus)
        switched |= other->health.nvlinks_to_switch && same(other->name, gpu->name);
    return switched;
}

/* All of its links, where it is built to use them all; else UNKNOWN. */
static double links_to_switches(const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    const Node *node = subject->node;
    /* A virtual machine that is given one GPU of a baseboard gets none of its links. */
    bool alone = node->gpus.count < 2 && node->bus.count < 2 && !gpu->health.nvlinks_active;
    if (alone || gpu->health.nvlinks < 0 || !is_behind_switch(node, gpu))
        return UNKNOWN;
    /* These are an A100 and an H100 with all but 8 links turned off. */
    return matches(gpu->name, "*[AH]800*") ? 8 : (double)gpu->health.nvlinks;
}

static ReasonId reason_for(const Subject *subject, Expected missed)
{
    if (missed.source == FROM_STATEMENT)
        return NVLINK_DOWN_STATED;
    if (missed.source == FROM_OWN_LIMIT)
        return NVLINK_DOWN_SWITCH;
    int linked_here = 0;
    EACH (gpu, subject->node->gpus)
        linked_here += gpu->health.nvlinks_active > 0;
    /* Bridges join cards in twos and fours; the job may see only one card of a pair. */
    bool lacks_partner = linked_here > 2 && linked_here % 2 && !could_be_hidden(subject->node);
    if (missed.source == FROM_BASELINE || links_up(subject) > 0 || lacks_partner ||
        links_to_switches(subject) > 0 || (linked_here && condition_of(subject->gpu).fabric))
        return NVLINK_DOWN_FEWER;
    return linked_here && missed.source == FROM_SIBLINGS ? NVLINK_DOWN_UNBRIDGED
                                                         : NVLINK_DOWN_UNLIKE;
}

static void check_count(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    /* The links are trained as the GPU joins. */
    if (condition_of(gpu).fabric == FABRIC_JOINING || gpu->vendor == VENDOR_AMD)
        return;
    double stated = (double)subject->stated->nvlinks;
    if (stated > 0 && gpu->health.read && gpu->health.nvlinks_active < 0 && !gpu->slice &&
        !gpu->health.partitioned && !gpu->failed_queries.count)
        observe_gpu(judge, NVLINK_DOWN_STATED, subject, "it has no NVLink, against %.0f as stated",
                    stated);
    Expected missed = shortfall_of(
        subject, (Measure){{links_up, stated, PEERS_SLOT}, 1, links_to_switches(subject), 1});
    if (missed.source)
        observe_gpu(judge, reason_for(subject, missed), subject, "%s up against %.0f %s",
                    counted((long long)links_up(subject), "NVLink"), missed.value,
                    missed.source == FROM_OWN_LIMIT ? "that it has" : source_text(missed));
}

static void check_errors(Judge *judge, const Subject *subject)
{
    const Health *health = &subject->gpu->health;
    CheckId retest = subject->options->deep ? CHECK_MEMORY : CHECK_HEALTH;
    if (health->new_nvlink_recoveries > 0)
        observe_gpu(judge, NVLINK_ERRORS_RETRAINED, subject, "%s during the run",
                    counted(health->new_nvlink_recoveries, "NVLink retraining"))
            ->retest = retest;
    else if ((double)health->new_nvlink_errors > THRESHOLD_OF(subject->options, NVLINK_ERRORS))
        observe_gpu(judge, NVLINK_ERRORS_RISING, subject, "%s during the run, of %lld in all",
                    counted(health->new_nvlink_errors, "NVLink error"), health->nvlink_errors)
            ->retest = retest;
    else if (health->nvlink_errors > 0 || health->nvlink_recoveries > 0)
        observe_gpu(
            judge, NVLINK_ERRORS_EARLIER, subject, "%s, %s",
            counted(health->nvlink_errors > 0 ? health->nvlink_errors : 0, "error"),
            counted(health->nvlink_recoveries > 0 ? health->nvlink_recoveries : 0, "retraining"));
}

static void check_membership(Judge *judge, const Subject *subject)
{
    const Health *health = &subject->gpu->health;
    FabricMembership fabric = condition_of(subject->gpu).fabric;
    if (fabric == FABRIC_JOINING)
        observe_gpu(judge, FABRIC_DOWN_JOINING, subject, "fabric registration is in progress");
    else if (fabric == FABRIC_REFUSED)
        observe_gpu(judge, FABRIC_DOWN_FAILED, subject,
                    "fabric registration failed with NVML status %lld", health->fabric_status);
    else if (fabric == FABRIC_NOT_STARTED)
        observe_gpu(judge, FABRIC_DOWN_FAILED, subject, "fabric registration has not started");
    else if (fabric == FABRIC_DEGRADED)
        observe_gpu(judge, FABRIC_DOWN_DEGRADED, subject, "%s",
                    join(condition_fabric_faults(health), "; "));
}

/* Nodes may well be in different cliques: a job can span several racks. */
static void check_clique(Judge *judge, const Subject *subject)
{
    const char *own = subject->gpu->fabric_clique, *other = NULL;
    size_t with = 0, against = 0;
    EACH (gpu, subject->node->gpus) {
        if (!own || !gpu->fabric_clique)
            continue;
        if (same(gpu->fabric_clique, own)) {
            with++;
        } else {
            against++;
            other = gpu->fabric_clique;
        }
    }
    if (other && against >= with)
        observe_gpu(judge, FABRIC_DOWN_CLIQUE, subject, "%s against %s", own, other);
}

void check_nvlinks(Judge *judge)
{
    EACH (subject, judge->subjects) {
        const char *imex = subject->gpu->imex;
        check_count(judge, subject);
        check_errors(judge, subject);
        check_membership(judge, subject);
        check_clique(judge, subject);
        if (imex && !matches(imex, "@(READY|UNAVAILABLE)"))
            add_evidence(observe(judge, FABRIC_DOWN_IMEX, subject->node), subject->node,
                         "its state is %s", imex);
    }
}
