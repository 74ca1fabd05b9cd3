/* What only the site file can say of a node: its model, its driver and its network's rate. */
#include <math.h>

#include "check/expect.h"

/* An entry is a pattern, or >= and the oldest version. */
static bool is_allowed(const char *driver, Texts entries)
{
    EACH (entry, entries)
        if (starts_with(entry, ">=") ? strverscmp(driver, entry + strlen(">=")) >= 0
                                     : matches(driver, entry))
            return true;
    return false;
}

/* An AMD GPU may also be stated by its target, with or without features. */
static bool is_target(const Gpu *gpu, const char *model)
{
    return gpu->target && (strcasestr(gpu->target, model) || starts_with(model, gpu->target));
}

static void check_network_rate(Judge *judge, const Node *node)
{
    double best = UNKNOWN, least = stated_rate(options_of(judge, node), THRESHOLD_MIN_NETWORK_GBPS);
    EACH (partner, node->partners)
        if (!partner->disturbed)
            best = fmax(best, partner->gbps);
    if (best >= 0 && best < least)
        add_evidence(observe(judge, NETWORK_SLOW_MINIMUM, node), node,
                     "%.1f GB/s against %.1f as stated", best, least);
}

void check_statements(Judge *judge)
{
    EACH (node, judge->snapshot->nodes) {
        Texts drivers = site_statement(node, NULL).drivers;
        if (node->site_error)
            skip(judge, CHECK_FLEET, ON_NODE(node), SKIP_COULD_NOT, node->site_error);
        if (drivers.count && node->driver && !is_allowed(node->driver, drivers))
            add_evidence(observe(judge, NODE_DIFFERS_DRIVER, node), node, "%s, against %s",
                         node->driver, join(drivers, ", "));
        check_network_rate(judge, node);
    }
    EACH (subject, judge->subjects) {
        const char *name = subject->gpu->name, *model = subject->stated->model;
        if (model && name && !subject->gpu->cpu && !strcasestr(name, model) &&
            !is_target(subject->gpu, model))
            observe_gpu(judge, NODE_DIFFERS_STATED_MODEL, subject, "%s, against %s", name, model);
    }
}
