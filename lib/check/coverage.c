/* The outcome of every check on every node, GPU and rank. A pass rests on these marks, and never
 * on the absence of findings. */
#include "check/judge.h"

#define BIT(outcome) (1U << (outcome))

/* The checks that one obstacle kept from one place. */
typedef struct {
    Where where;
    ReasonId reason;
    const char *obstacle;
    CheckId first;
    Texts checks;
} Gap;

static int compare_ledgers(const void *a, const void *b)
{
    uintptr_t x = (uintptr_t)((const Ledger *)a)->node, y = (uintptr_t)((const Ledger *)b)->node;
    return (x > y) - (x < y);
}

static void open_ledgers(Judge *judge)
{
    const NodeList *nodes = &judge->snapshot->nodes;
    judge->ledgers = judge->recent = allocate(nodes->count * sizeof(Ledger));
    for (size_t i = 0; i < nodes->count; i++) {
        const Node *node = nodes->at[i];
        size_t places = 1 + node->gpus.count + node->ranks.count;
        judge->ledgers[i] =
            (Ledger){.node = node,
                     .options = site_options(given_options(judge, node), node->site, NULL),
                     .outcomes = allocate(places * sizeof(Outcomes))};
    }
    qsort(judge->ledgers, nodes->count, sizeof(Ledger), compare_ledgers);
}

Ledger *ledger_of(Judge *judge, const Node *node)
{
    if (!judge->ledgers)
        open_ledgers(judge);
    if (judge->recent->node != node)
        judge->recent = bsearch(&(Ledger){.node = node}, judge->ledgers,
                                judge->snapshot->nodes.count, sizeof(Ledger), compare_ledgers);
    return judge->recent;
}

/* The marks of one check at the places of its scope within a node. */
typedef struct {
    const Ledger *ledger;
    CheckId check;
    Where within;
    size_t next;
    Where place;
    unsigned char *marks;
} Walk;

static bool walk_on(Walk *walk)
{
    const Node *node = walk->ledger->node;
    Scope scope = check_kinds[walk->check].scope;
    size_t first = scope == EACH_NODE ? 0 : 1 + (scope == EACH_RANK ? node->gpus.count : 0);
    for (size_t i; i = walk->next++, true;) {
        walk->place = ON_NODE(node);
        if (scope == EACH_GPU && i < node->gpus.count) {
            const Gpu *gpu = walk->place.gpu = node->gpus.at[i];
            if (walk->within.gpu ? gpu != walk->within.gpu : gpu->excluded)
                continue;
        } else if (scope == EACH_RANK && i < node->ranks.count) {
            walk->place.rank = node->ranks.at[i];
            if (walk->within.rank && walk->place.rank != walk->within.rank)
                continue;
        } else if (scope != EACH_NODE || i) {
            return false;
        }
        walk->marks = &walk->ledger->outcomes[first + i][walk->check];
        return true;
    }
}

static Walk walk_within(Judge *judge, CheckId check, Where where)
{
    return (Walk){.ledger = ledger_of(judge, where.node), .check = check, .within = where};
}

static void mark(Judge *judge, CheckId check, Where where, CheckOutcome outcome)
{
    if (!where.node) {
        EACH (node, judge->snapshot->nodes)
            mark(judge, check, ON_NODE(node), outcome);
        return;
    }
    Walk walk = walk_within(judge, check, where);
    bool any = false;
    for (; walk_on(&walk); any = true)
        *walk.marks |= BIT(outcome);
    /* A GPU that is lost has no place of its own. */
    if (!any && outcome >= OUTCOME_FOUND)
        walk.ledger->outcomes[0][check] |= BIT(outcome);
}

void cover(Judge *judge, CheckId check, Where where)
{
    mark(judge, check, where, OUTCOME_PASSED);
}

static void list_skip(Judge *judge, CheckId check, Where where, CheckOutcome outcome,
                      const char *reason)
{
    char key[512];
    snprintf(key, sizeof key, "%d %d %s", check, outcome, reason);
    Group *group = groups_find(&judge->skips, key);
    if (!group) {
        group = groups_get(&judge->skips, text_copy(key));
        Skip *fresh = group->data = allocate(sizeof *fresh);
        *fresh = (Skip){.check = &check_kinds[check], .outcome = outcome, .reason = reason};
    }
    Skip *entry = group->data;
    /* Rules go node by node, so this drops most repeats. */
    if (where.node &&
        (!group->items.count || group->items.at[group->items.count - 1] != where.node)) {
        APPEND(group->items, (void *)where.node);
        APPEND(entry->nodes, where.node->hostname);
    }
    if (where.gpu && outcome == OUTCOME_COULD_NOT)
        APPEND(entry->gpus, where.gpu->id);
}

static bool was_asked_for(const Judge *judge, const Node *node, CheckId check)
{
    const Settings *options = options_of(judge, node);
    if (check == CHECK_FLEET)
        return judge->snapshot->baseline_error || (node && node->site_error);
    if (check == CHECK_RAILS || check == CHECK_COLLECTIVES)
        return options->fabric || options->deep;
    if (check == CHECK_BURN)
        return options->burn_seconds > 0;
    return options->deep &&
           (check == CHECK_MEMORY || check == CHECK_COMPUTE || check == CHECK_PEER);
}

static void note_gap(Judge *judge, CheckId check, Where where, ReasonId reason,
                     const char *obstacle)
{
    Group *group = groups_get(&judge->gaps, format("%p %p %d %s", (const void *)where.node,
                                                   (const void *)where.gpu, reason, obstacle));
    if (!group->data) {
        Gap *fresh = group->data = allocate(sizeof *fresh);
        *fresh = (Gap){.where = where, .reason = reason, .obstacle = obstacle, .first = check};
    }
    texts_add_once(&((Gap *)group->data)->checks, check_kinds[check].name);
    if (where.rank)
        APPEND(group->items, (void *)where.rank);
}

void skip(Judge *judge, CheckId check, Where where, SkipKind kind, const char *reason)
{
    static const CheckOutcome outcomes[] = {[SKIP_NOT_APPLICABLE] = OUTCOME_NOT_APPLICABLE,
                                            [SKIP_NOT_ASKED] = OUTCOME_NOT_ASKED,
                                            [SKIP_UNSEEN] = OUTCOME_UNSEEN,
                                            [SKIP_COULD_NOT] = OUTCOME_COULD_NOT,
                                            [SKIP_UNLOADED] = OUTCOME_COULD_NOT,
                                            [SKIP_IN_PART] = OUTCOME_COULD_NOT};
    mark(judge, check, where, outcomes[kind]);
    if (reason)
        list_skip(judge, check, where, outcomes[kind], reason);
    if (outcomes[kind] != OUTCOME_COULD_NOT)
        return;
    if (kind != SKIP_IN_PART && was_asked_for(judge, where.node, check))
        note_gap(judge, check, where,
                 check == CHECK_RAILS || check == CHECK_COLLECTIVES ? CHECK_SKIPPED_FABRIC
                                                                    : CHECK_SKIPPED_REQUESTED,
                 reason);
    else if (!texts_contain(options_of(judge, where.node)->require, check_kinds[check].name))
        note_gap(judge, check, where,
                 kind == SKIP_UNLOADED ? CHECK_SKIPPED_UNLOADED : CHECK_SKIPPED_COULD_NOT, reason);
}

void skip_unmeasured(Judge *judge, CheckId check, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    const char *reason = "the test gave no result";
    if (gpu->unmeasured)
        reason = gpu->unmeasured;
    else if (gpu->error)
        reason = gpu->error;
    else if (gpu->measured.corrupt.count || gpu->deep.miscomputed.count)
        reason = "the GPU returned wrong data";
    else if (gpu->measured.disturbed)
        reason = "another process came onto the GPU";
    else if (subject->options->passive)
        reason = "--passive puts no load on a GPU";
    skip(judge, check, ON_GPU(subject), subject->options->passive ? SKIP_NOT_ASKED : SKIP_UNLOADED,
         reason);
}

static unsigned marks_within(Judge *judge, CheckId check, Where where)
{
    Walk walk = walk_within(judge, check, where);
    unsigned marks = where.gpu ? 0 : walk.ledger->outcomes[0][check];
    while (walk_on(&walk))
        marks |= *walk.marks;
    return marks;
}

bool coverage_is_whole(Judge *judge, CheckId check, Where where)
{
    unsigned marks = marks_within(judge, check, where);
    return marks & BIT(OUTCOME_PASSED) && !(marks & BIT(OUTCOME_COULD_NOT));
}

static void observe_gaps(Judge *judge)
{
    EACH (group, judge->gaps) {
        const Gap *gap = group->data;
        const char *text = format("%s: %s", join(gap->checks, ", "), gap->obstacle);
        Observation *seen;
        if (gap->where.gpu) {
            Subject subject = {.node = gap->where.node, .gpu = gap->where.gpu};
            seen = observe_gpu(judge, gap->reason, &subject, "%s", text);
        } else {
            seen = observe(judge, gap->reason, gap->where.node);
            add_evidence(seen, gap->where.node, "%s", text);
        }
        EACH (rank, group->items)
            add_rank(seen, rank);
        seen->check = gap->first;
    }
}

static void require(Judge *judge, CheckId check, const Node *node, const char *obstacle)
{
    if (!texts_contain(options_of(judge, node)->require, check_kinds[check].name))
        return;
    Observation *seen = observe_as(judge, CHECK_SKIPPED_REQUIRED, node,
                                   "The required check '%s' was skipped.", check_kinds[check].name);
    add_evidence(seen, NULL, "%s", obstacle);
    seen->check = check;
}

/* A check that had nothing to examine anywhere is listed once, with its own reason. */
static void complete_check(Judge *judge, CheckId check)
{
    unsigned marks = 0;
    EACH (node, judge->snapshot->nodes) {
        for (Walk walk = walk_within(judge, check, ON_NODE(node)); walk_on(&walk);)
            if (!*walk.marks)
                skip(judge, check, walk.place, SKIP_COULD_NOT, "nothing was recorded");
        marks |= marks_within(judge, check, ON_NODE(node));
    }
    bool listed = false;
    EACH (group, judge->skips)
        listed |= ((const Skip *)group->data)->check == &check_kinds[check];
    if (!listed && !(marks & BIT(OUTCOME_PASSED)))
        list_skip(judge, check, EVERYWHERE,
                  marks & BIT(OUTCOME_NOT_ASKED) ? OUTCOME_NOT_ASKED : OUTCOME_NOT_APPLICABLE,
                  check_kinds[check].idle_reason);
    else if (marks & BIT(OUTCOME_PASSED) && marks & BIT(OUTCOME_NOT_ASKED))
        EACH (node, judge->snapshot->nodes)
            if (!listed && marks_within(judge, check, ON_NODE(node)) == BIT(OUTCOME_NOT_ASKED))
                list_skip(judge, check, ON_NODE(node), OUTCOME_NOT_ASKED,
                          check_kinds[check].idle_reason);
}

void coverage_complete(Judge *judge)
{
    for (CheckId check = 0; check < CHECK_COUNT; check++)
        complete_check(judge, check);
    observe_gaps(judge);
    EACH (group, judge->skips) {
        const Skip *entry = group->data;
        CheckId check = (CheckId)(entry->check - check_kinds);
        EACH (node, group->items)
            require(judge, check, node, entry->reason);
        if (!group->items.count)
            EACH (node, judge->snapshot->nodes)
                require(judge, check, node, entry->reason);
    }
}

static void mark_found(Judge *judge, const Observation *seen, Verdict *verdict)
{
    if (!seen->node) {
        verdict->outcomes[seen->check][OUTCOME_FOUND]++;
    } else if (check_kinds[seen->check].scope != EACH_RANK || !seen->ranks.count) {
        mark(judge, seen->check, (Where){seen->node, seen->gpu}, OUTCOME_FOUND);
    } else {
        EACH (rank, seen->node->ranks)
            for (size_t i = 0; i < seen->ranks.count; i++)
                if (seen->ranks.at[i] == rank->rank)
                    mark(judge, seen->check, ON_RANK(seen->node, rank), OUTCOME_FOUND);
    }
}

static void count_outcomes(Judge *judge, Verdict *verdict)
{
    EACH (node, judge->snapshot->nodes) {
        Outcomes *outcomes = ledger_of(judge, node)->outcomes;
        for (size_t place = 0; place < 1 + node->gpus.count + node->ranks.count; place++)
            for (CheckId check = 0; check < CHECK_COUNT; check++)
                if (outcomes[place][check])
                    verdict->outcomes[check][31 - __builtin_clz(outcomes[place][check])]++;
    }
}

void coverage_tally(Judge *judge, Verdict *verdict)
{
    EACH (seen, judge->observations) {
        if (seen->ignored)
            list_skip(judge, seen->check, ON_NODE(seen->node), OUTCOME_FOUND,
                      format("--ignore hides %s: %s", seen->reason->name, seen->summary));
        if (grade_severity(seen->grade) != SEVERITY_NOTE &&
            seen->reason->finding != &finding_kinds[FINDING_CHECK_SKIPPED])
            mark_found(judge, seen, verdict);
    }
    count_outcomes(judge, verdict);
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        size_t earlier = verdict->skipped.count;
        EACH (group, judge->skips) {
            Skip *entry = group->data;
            if (entry->check == &check_kinds[check]) {
                tidy_names(&entry->nodes);
                tidy_names(&entry->gpus);
                APPEND(verdict->skipped, entry);
            }
        }
        verdict->passed +=
            verdict->skipped.count == earlier && !verdict->outcomes[check][OUTCOME_FOUND];
    }
}
