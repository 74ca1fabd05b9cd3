/* snapshot -> rules -> observations -> policy -> causes -> verdict */
#include "check/check.h"

#include "check/judge.h"

static int compare_nodes(const void *a, const void *b)
{
    const Node *x = *(Node *const *)a, *y = *(Node *const *)b;
    int order = strverscmp(x->hostname, y->hostname);
    return order ? order : strcmp(either(x->boot_id, ""), either(y->boot_id, ""));
}

static int compare_gpus(const void *a, const void *b)
{
    const Gpu *x = *(Gpu *const *)a, *y = *(Gpu *const *)b;
    int order = strcmp(either(x->pci, ""), either(y->pci, ""));
    return order ? order : strverscmp(x->id, y->id);
}

/* The order in which facts arrived must not show in a verdict. */
static void prepare_snapshot(Judge *judge)
{
    Snapshot *snapshot = judge->snapshot;
    SORT(snapshot->nodes, compare_nodes);
    SORT(snapshot->incidents, facts_compare);
    if (snapshot->options.ps)
        running_prepare(judge);
    EACH (node, snapshot->nodes) {
        const Settings *options = options_of(judge, node);
        ranks_sort(node);
        SORT(node->gpus, compare_gpus);
        SORT(node->views, facts_compare);
        SORT(node->mpis, facts_compare);
        SORT(node->incidents, facts_compare);
        EACH (gpu, node->gpus)
            gpu->excluded = !gpu_is_selected(gpu, options);
        gpu_mark_tiles(node->gpus);
        ranks_assume_gpus(node, ranks_map(node, options));
    }
    if (snapshot->nodes.count)
        EACH (section, snapshot->nodes.at[0]->site)
            if (section->everywhere)
                APPEND(judge->site, section);
    judge->options = site_options(&snapshot->options, judge->site, NULL);
}

static void apply_policy(const Judge *judge, Observation *seen)
{
    /* An earlier report's failure was graded by its own options. */
    const Settings *options = options_of(judge, seen->standing ? NULL : seen->node);
    seen->ignored = reason_is_among(seen->reason, options->ignore);
    seen->grade = policy_grade(seen->reason, options);
    seen->unfinished = seen->reason->unfinished;
    if (!seen->standing)
        return;
    seen->grade = FAIL_UNKNOWN;
    for (Blame blame = BLAME_JOB; blame < BLAME_UNKNOWN; blame++)
        if (same(seen->standing->blame, blame_name(blame)))
            seen->grade = grade_of(SEVERITY_FAIL, blame);
    seen->unfinished = seen->standing->unfinished;
}

static void apply_site(const Judge *judge, Observation *seen)
{
    const Node *node = seen->node;
    SiteSectionList site = node ? node->site : judge->site;
    seen->grade = site_grade(site, seen->gpu, seen->reason, seen->grade);
    /* The file that could not be read may hold a waiver. */
    if (node && node->site_error && grade_blame(seen->grade) == BLAME_NODE)
        seen->grade = grade_of(grade_severity(seen->grade), BLAME_UNKNOWN);
    const SiteSection *waiver = site_waiver(site, seen->gpu, seen->reason);
    if (!waiver || grade_severity(seen->grade) == SEVERITY_NOTE)
        return;
    seen->waived =
        site_waiver_holds(waiver, either(node ? node->time : NULL, judge->snapshot->time));
    add_evidence(seen, node, "%s %s: %s", seen->waived ? "waived until" : "its waiver ended on",
                 either(waiver->until, "an unknown day"),
                 either(waiver->why, "no reason is given"));
    if (seen->waived)
        seen->grade = grade_of(SEVERITY_NOTE, grade_blame(seen->grade));
}

Judge *judge_snapshot(Snapshot *snapshot)
{
    static void (*const rules[])(Judge *) = {
        check_counts,      check_mapping,     check_devices,   check_health,       check_load,
        check_links,       check_bandwidth,   check_apps,      check_deep,         check_peers,
        check_launch,      check_network,     check_placement, check_affinity,     check_rdma,
        check_memory,      check_xids,        check_nvlinks,   check_statements,   check_fleet,
        check_lost,        check_amd,         check_hip_code,  check_net_settings, check_rails,
        check_collectives, check_environment, check_roster,    check_completion,   check_standing,
    };
    Judge *judge = allocate(sizeof *judge);
    judge->snapshot = snapshot;
    prepare_snapshot(judge);
    collect_subjects(judge);
    static void (*const rules_of_ps[])(Judge *) = {check_occupancy, check_running_jobs,
                                                   check_completion, check_standing};
    for (size_t i = 0; i < (snapshot->options.ps ? COUNT_OF(rules_of_ps) : COUNT_OF(rules)); i++)
        (snapshot->options.ps ? rules_of_ps : rules)[i](judge);
    coverage_complete(judge);
    EACH (seen, judge->observations) {
        apply_policy(judge, seen);
        apply_site(judge, seen);
    }
    causes_assign(judge);
    return judge;
}

Verdict check_snapshot(Snapshot *snapshot)
{
    Judge *judge = judge_snapshot(snapshot);
    Verdict verdict = {.snapshot = snapshot, .gpu_count = judge->subjects.count};
    findings_gather(judge, &verdict);
    coverage_tally(judge, &verdict);
    EACH (node, snapshot->nodes)
        verdict.rank_count += node->ranks.count;
    EACH (subject, judge->subjects)
        APPEND(verdict.limits, subject->limits);
    return verdict;
}
