/* Folds the observations that nothing explains into findings, and draws the verdict from those. */
#include "check/judge.h"
#include "model/status.h"
#include "util/hostlist.h"

typedef struct {
    Finding finding;
    Groups lines; /* the hosts of each line of evidence */
} Draft;

void tidy_names(Texts *names)
{
    SORT(*names, texts_compare);
    size_t kept = 0;
    EACH (name, *names)
        if (!kept || !same(name, names->at[kept - 1]))
            names->at[kept++] = name;
    names->count = kept;
}

static Draft *draft_for(const Judge *judge, Groups *drafts, const Observation *seen)
{
    Severity severity = grade_severity(seen->grade);
    if (severity == SEVERITY_WARN && options_of(judge, seen->node)->strict)
        severity = SEVERITY_FAIL;
    Blame blame = grade_blame(seen->grade);
    Group *group = groups_get(drafts, format("%s %d %d %d %s", seen->reason->name, severity, blame,
                                             seen->waived, seen->summary));
    if (!group->data) {
        Draft *fresh = group->data = allocate(sizeof *fresh);
        fresh->finding = (Finding){.kind = seen->reason->finding,
                                   .reason = seen->reason,
                                   .severity = severity,
                                   .blame = blame,
                                   .unfinished = seen->unfinished,
                                   .waived = seen->waived,
                                   .summary = seen->summary,
                                   .fix = seen->fix};
    }
    return group->data;
}

static Sighting *add_sighting(Finding *finding, const Observation *seen, const Gpu *gpu)
{
    Sighting *sighting = allocate(sizeof *sighting);
    *sighting = (Sighting){finding, seen->host, seen->node, gpu, finding->severity};
    APPEND(finding->sightings, sighting);
    return sighting;
}

static void add_lines(Draft *draft, const Observation *seen, Sighting *sighting)
{
    EACH (line, seen->evidence) {
        bool with_ticket = line->ticket && draft->finding.blame == BLAME_NODE;
        Group *hosts = groups_get(
            &draft->lines, with_ticket ? format("%s (%s)", line->text, line->ticket) : line->text);
        if (line->host)
            APPEND(hosts->items, (void *)line->host);
        bool elsewhere = line->host && !same(line->host, sighting->host);
        APPEND(sighting->facts, elsewhere ? format("%s: %s", line->host, hosts->key) : hosts->key);
    }
}

static void add_observation(Draft *draft, Observation *seen)
{
    Finding *finding = &draft->finding;
    if (seen->host)
        APPEND(finding->nodes, seen->host);
    for (size_t i = 0; i < seen->ranks.count; i++)
        numbers_add(&finding->ranks, seen->ranks.at[i]);
    if (seen->gpu &&
        (!finding->gpus.count || finding->gpus.at[finding->gpus.count - 1] != seen->gpu))
        APPEND(finding->gpus, seen->gpu);
    seen->sighting = add_sighting(finding, seen, seen->gpu);
    EACH (gpu, seen->involved) {
        APPEND(finding->gpus, gpu);
        add_sighting(finding, seen, gpu)->absorbed = true;
    }
    add_lines(draft, seen, seen->sighting);
}

/* A GPU whose own finding is explained by another has not passed for that. */
static void add_consequence(const Judge *judge, Groups *drafts, const Observation *seen)
{
    const Observation *root = seen;
    bool quoted = true;
    for (; root->cause; root = root->cause)
        quoted &= root->quoted;
    if (!root->sighting)
        return;
    Draft *draft = draft_for(judge, drafts, root);
    if (quoted)
        add_lines(draft, seen, root->sighting);
    if (!seen->gpu)
        return;
    Sighting *sighting = add_sighting(&draft->finding, seen, seen->gpu);
    sighting->absorbed = true;
    sighting->severity = grade_severity(seen->grade);
}

static Finding *finish(Draft *draft)
{
    Finding *finding = &draft->finding;
    tidy_names(&finding->nodes);
    numbers_tidy(&finding->ranks);
    EACH (line, draft->lines) {
        Texts hosts = {(const char **)line->items.at, line->items.count};
        const char *where = hosts.count == 1 ? hosts.at[0] : hostlist_fold(hosts);
        APPEND(finding->evidence, hosts.count ? format("%s: %s", where, line->key) : line->key);
    }
    return finding;
}

static int compare_findings(const void *a, const void *b)
{
    const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;
    if (x->severity != y->severity)
        return (int)y->severity - (int)x->severity;
    if (x->kind != y->kind)
        return x->kind < y->kind ? -1 : 1;
    if (x->blame != y->blame)
        return (int)x->blame - (int)y->blame;
    if (x->reason != y->reason)
        return x->reason < y->reason ? -1 : 1;
    return strcmp(x->summary, y->summary);
}

static void list_faulty_nodes(Verdict *verdict)
{
    Groups by_host = {0};
    EACH (node, verdict->snapshot->nodes)
        if (node->scheduler_name)
            groups_get(&by_host, node->hostname)->data = node;
    EACH (finding, verdict->findings) {
        if (!finding_faults_node(finding))
            continue;
        EACH (host, finding->nodes) {
            const Group *known = groups_find(&by_host, host);
            APPEND(verdict->faulty_nodes,
                   known ? ((const Node *)known->data)->scheduler_name : host);
        }
    }
    tidy_names(&verdict->faulty_nodes);
}

static void draw_status(Verdict *verdict)
{
    static const int status_of[] = {[BLAME_JOB] = STATUS_JOB_FAULT,
                                    [BLAME_NODE] = STATUS_NODE_FAULT,
                                    [BLAME_UNKNOWN] = STATUS_UNFINISHED};
    bool warned = false, found = false;
    EACH (finding, verdict->findings) {
        warned |= finding->severity == SEVERITY_WARN;
        if (finding->severity != SEVERITY_FAIL)
            continue;
        verdict->status |= status_of[finding->blame];
        found |= !finding->unfinished;
    }
    verdict->unfinished = verdict->status && !found;
    verdict->word = verdict->status ? "fail" : warned ? "warn" : "pass";
}

void findings_gather(const Judge *judge, Verdict *verdict)
{
    Groups drafts = {0};
    EACH (seen, judge->observations)
        if (!seen->ignored && !seen->cause)
            add_observation(draft_for(judge, &drafts, seen), seen);
    EACH (seen, judge->observations)
        if (!seen->ignored && seen->cause)
            add_consequence(judge, &drafts, seen);
    EACH (group, drafts)
        APPEND(verdict->findings, finish(group->data));
    SORT(verdict->findings, compare_findings);
    draw_status(verdict);
    list_faulty_nodes(verdict);
}
