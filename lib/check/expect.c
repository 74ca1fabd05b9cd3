#include "check/expect.h"

typedef struct Remembered {
    struct Remembered *next;
    Figure *figure;
    Expected expected;
} Remembered;

static Expected usual_in(Group *group, Figure *figure, Source source)
{
    for (const Remembered *known = group->data; known; known = known->next)
        if (known->figure == figure)
            return known->expected;
    double *values = checked(malloc(group->items.count * sizeof *values));
    size_t count = 0;
    EACH (subject, group->items)
        if ((values[count] = figure(subject)) >= 0)
            count++;
    Remembered *fresh = allocate(sizeof *fresh);
    *fresh = (Remembered){group->data, figure, {FROM_NOWHERE, UNKNOWN}};
    if (count > 1)
        fresh->expected = (Expected){source, upper_quartile(values, count), count - 1};
    free(values);
    group->data = fresh;
    return fresh->expected;
}

Expected expect(const Subject *subject, Question question)
{
    if (question.stated >= 0)
        return (Expected){FROM_STATEMENT, question.stated};
    Subject pinned = {
        .node = subject->baseline_node, .gpu = subject->baseline, .options = subject->options};
    if (subject->baseline && question.figure(&pinned) >= 0)
        return (Expected){FROM_BASELINE, question.figure(&pinned)};
    if (question.peers == PEERS_NODE)
        return usual_in(subject->namesakes, question.figure, FROM_SIBLINGS);
    if (question.peers == PEERS_SLOT && !subject->gpu->slice) {
        Expected slot = usual_in(subject->position, question.figure, FROM_LIKE_NODES);
        if (slot.source)
            return slot;
    }
    return usual_in(subject->model, question.figure, FROM_SIBLINGS);
}

Expected shortfall_of(const Subject *subject, Measure measure)
{
    double own = measure.question.figure(subject);
    if (own < 0)
        return (Expected){FROM_NOWHERE};
    Expected expected = expect(subject, measure.question);
    bool settled = expected.source == FROM_STATEMENT || expected.source == FROM_BASELINE;
    double by_others = (expected.source == FROM_STATEMENT ? 1 : measure.share) * expected.value,
           by_itself = settled ? 0 : measure.limit_share * measure.limit;
    if (measure.least)
        *measure.least = by_others > by_itself ? by_others : by_itself;
    if (own < by_others)
        return expected;
    if (own < by_itself)
        return (Expected){FROM_OWN_LIMIT, measure.limit};
    return (Expected){FROM_NOWHERE};
}

const char *source_text(Expected expected)
{
    switch (expected.source) {
    case FROM_STATEMENT:
        return "as stated";
    case FROM_BASELINE:
        return "on the baseline";
    case FROM_OWN_LIMIT:
        return "by default";
    default:
        return format("on %s", counted((long long)expected.others, "identical GPU"));
    }
}

double stated_rate(const Settings *options, ThresholdId minimum)
{
    double rate = policy_threshold(options, minimum);
    return rate > 0 ? rate : UNKNOWN;
}

SiteSection site_statement(const Node *node, const Gpu *gpu)
{
    static const SiteSection nothing = {.gpus = UNKNOWN,
                                        .memory_gib = UNKNOWN,
                                        .power_limit_watts = UNKNOWN,
                                        .pcie_generation = UNKNOWN,
                                        .pcie_width = UNKNOWN,
                                        .nvlinks = UNKNOWN,
                                        .rdma_ports = UNKNOWN,
                                        .rdma_gbit = UNKNOWN};
    SiteSection all = nothing;
#define NUMBER(key) all.key = section->key >= 0 ? section->key : all.key
    EACH (section, node->site) {
        if (!site_section_is_for(section, gpu))
            continue;
        NUMBER(gpus), NUMBER(memory_gib), NUMBER(power_limit_watts), NUMBER(pcie_generation);
        NUMBER(pcie_width), NUMBER(nvlinks), NUMBER(rdma_ports), NUMBER(rdma_gbit);
        all.model = either(section->model, all.model);
        all.ecc = either(section->ecc, all.ecc);
        all.drivers = section->drivers.count ? section->drivers : all.drivers;
    }
    return all;
}
