#include "search/plane.h"

#include <math.h>

#include "model/policy.h"
#include "model/ranks.h"
#include "util/ranges.h"

End *plane_end(Plane *plane, const char *key, const Node *node)
{
    Group *group = groups_get(&plane->by_key, key);
    if (!group->data) {
        End *end = group->data = allocate(sizeof *end);
        *end = (End){.key = key, .name = key, .node = node, .position = plane->ends.count};
        APPEND(plane->ends, end);
    }
    return group->data;
}

End *link_other_end(const Link *link, const End *end)
{
    return link->ends[link->ends[0] == end];
}

Link *link_between(const End *a, const End *b)
{
    EACH (link, a->links)
        if (link_other_end(link, a) == b)
            return link;
    return NULL;
}

const Trial *graver_failure(const Trial *known, const Trial *trial)
{
    return !known || known->outcome == TRIAL_TIMEOUT || trial->outcome == TRIAL_WRONG ? trial
                                                                                      : known;
}

void plane_add(Plane *plane, End *from, End *to, const Trial *trial)
{
    if (from == to)
        return;
    Link *link = link_between(from, to);
    if (!link) {
        link = allocate(sizeof *link);
        *link = (Link){{from, to}, {UNKNOWN, UNKNOWN}, UNKNOWN};
        APPEND(plane->links, link);
        APPEND(from->links, link);
        APPEND(to->links, link);
    }
    bool way = link->ends[1] == from;
    if (trial->outcome != TRIAL_OK) {
        link->failures[way]++;
        link->failure = graver_failure(link->failure, trial);
        return;
    }
    link->passes[way]++;
    if (trial->gbps > link->gbps[way]) {
        link->gbps[way] = trial->gbps;
        link->disturbed[way] = trial->disturbed;
    }
    if (trial->latency_us > 0 && (link->latency_us < 0 || trial->latency_us < link->latency_us))
        link->latency_us = trial->latency_us;
}

static bool slower_way(const Link *link)
{
    return link->gbps[0] < 0 || (link->gbps[1] >= 0 && link->gbps[1] < link->gbps[0]);
}

double link_gbps(const Link *link)
{
    return link->gbps[slower_way(link)];
}

double end_best_gbps(const End *end)
{
    double best = UNKNOWN;
    EACH (link, end->links)
        best = fmax(best, link_gbps(link));
    return best;
}

int link_tries(const Link *link)
{
    int there = link->passes[0] + link->failures[0], back = link->passes[1] + link->failures[1];
    return there > back ? there : back;
}

bool link_is_bad(const Link *link)
{
    return link->pace >= PACE_SLOW;
}

double slow_share(bool one_machine, const Settings *options)
{
    return policy_threshold(options,
                            one_machine ? THRESHOLD_NETWORK_WHEN_BUSY : THRESHOLD_NETWORK_OF_USUAL);
}

static void find_usual(Plane *plane)
{
    size_t rates = 0, delays = 0;
    double *gbps = allocate(2 * plane->links.count * sizeof *gbps),
           *speeds = allocate(plane->links.count * sizeof *speeds);
    EACH (link, plane->links) {
        for (size_t way = 0; way < 2; way++)
            if (link->gbps[way] >= 0)
                gbps[rates++] = link->gbps[way];
        if (link->latency_us > 0)
            speeds[delays++] = 1 / link->latency_us;
        if (link_gbps(link) > (plane->best ? link_gbps(plane->best) : 0))
            plane->best = link;
    }
    plane->usual_gbps = upper_quartile(gbps, rates);
    plane->usual_latency_us = 1 / upper_quartile(speeds, delays);
    plane->one_machine = true;
    EACH (end, plane->ends)
        plane->one_machine &=
            end->node->boot_id && same(end->node->boot_id, plane->ends.at[0]->node->boot_id);
}

typedef struct {
    double slow, slow_when_busy, latency_us;
} Limits;

/* A busy CPU can explain much, but not a tenth of the usual rate in sample after sample. */
static Pace pace_of(const Plane *plane, const Link *link, const Limits *limits)
{
    if ((link->failures[0] && !link->passes[0]) || (link->failures[1] && !link->passes[1]))
        return PACE_BROKEN;
    double gbps = link_gbps(link), due = plane->usual_gbps;
    for (size_t i = 0; i < 2; i++)
        due = link->ends[i]->port_gbps > 0 ? fmin(due, link->ends[i]->port_gbps) : due;
    bool crawls = gbps >= 0 && gbps < limits->slow_when_busy * due;
    if (!crawls && !(gbps >= 0 && gbps < limits->slow * due) &&
        !(plane->usual_latency_us > 0 && link->latency_us > limits->latency_us))
        return PACE_USUAL;
    bool busy = link->disturbed[slower_way(link)] || plane->one_machine;
    return (busy && !crawls) || node_was_paused(link->ends[0]->node) ||
                   node_was_paused(link->ends[1]->node)
               ? PACE_UNCLEAR
               : PACE_SLOW;
}

static End *root_of(End *end)
{
    while (end->parent != end)
        end = end->parent = end->parent->parent;
    return end;
}

static int compare_islands(const void *a, const void *b)
{
    const Island *x = *(Island *const *)a, *y = *(Island *const *)b;
    if (x->ends.count != y->ends.count)
        return x->ends.count > y->ends.count ? -1 : 1;
    return x->ends.at[0]->position < y->ends.at[0]->position ? -1 : 1;
}

static void form_islands(Plane *plane)
{
    EACH (end, plane->ends)
        end->parent = end;
    EACH (link, plane->links)
        if (!link_is_bad(link))
            root_of(link->ends[0])->parent = root_of(link->ends[1]);
    EACH (end, plane->ends) {
        End *root = root_of(end);
        if (!root->island) {
            root->island = allocate(sizeof *root->island);
            APPEND(plane->islands, root->island);
        }
        end->island = root->island;
        APPEND(root->island->ends, end);
    }
    SORT(plane->islands, compare_islands);
    for (size_t i = 0; i < plane->islands.count; i++)
        plane->islands.at[i]->number = i;
}

void plane_sort_out(Plane *plane, const Settings *options)
{
    find_usual(plane);
    Limits limits = {THRESHOLD_OF(options, NETWORK_OF_USUAL),
                     THRESHOLD_OF(options, NETWORK_WHEN_BUSY),
                     THRESHOLD_OF(options, LATENCY_TIMES_USUAL) * plane->usual_latency_us +
                         THRESHOLD_OF(options, LATENCY_SLACK_US)};
    EACH (link, plane->links)
        link->pace = pace_of(plane, link, &limits);
    form_islands(plane);
    limits.slow = fmin(limits.slow, THRESHOLD_OF(options, NETWORK_WHEN_SHARED));
    EACH (link, plane->links)
        if (link->pace == PACE_SLOW && link->ends[0]->island == link->ends[1]->island &&
            (link->disturbed[slower_way(link)] || pace_of(plane, link, &limits) == PACE_USUAL))
            link->pace = PACE_UNCLEAR;
}
