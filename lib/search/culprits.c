/* Who is at fault. */
#include "search/search.h"

/* Without a topology, so many neighbours, or so many ends anywhere, suggest a switch. */
enum { TELLING_RUN = 3, TELLING_NUMBER = 4 };

static Culprit *name_culprit(CulpritList *culprits, const Plane *plane, CulpritKind kind)
{
    Culprit *culprit = allocate(sizeof *culprit);
    *culprit = (Culprit){.kind = kind, .plane = plane};
    APPEND(*culprits, culprit);
    return culprit;
}

static void add_link(Culprit *culprit, Link *link)
{
    APPEND(culprit->links, link);
    /* One failure beside slow passes does not make a dead path, but wrong data always counts. */
    if (link->failure && (link->pace != PACE_SLOW || link->failure->outcome == TRIAL_WRONG))
        culprit->failure = graver_failure(culprit->failure, link->failure);
}

static bool is_alone(const End *end)
{
    return end->island->ends.count == 1;
}

/* Its bad links to ends that have worked with some other. A smaller island may have a fault of its
 * own, so those to the largest count first. */
static LinkList links_to_the_sound(const Island *island)
{
    LinkList to_largest = {0}, to_any = {0};
    EACH (end, island->ends) {
        EACH (link, end->links) {
            const End *other = link_other_end(link, end);
            if (other->island == island || is_alone(other))
                continue;
            APPEND(to_any, link);
            if (!other->island->number)
                APPEND(to_largest, link);
        }
    }
    return to_largest.count > 1 ? to_largest : to_any;
}

static bool is_guilty(const End *end)
{
    return is_alone(end) && end->links.count > 1 && links_to_the_sound(end->island).count;
}

static void add_end(Culprit *culprit, End *end)
{
    APPEND(culprit->ends, end);
    LinkList links = culprit->kind == CULPRIT_UNSURE ? end->links : links_to_the_sound(end->island);
    EACH (link, links)
        add_link(culprit, link);
}

static bool is_below(const End *end, const char *path)
{
    const char *switches = end->node->switches;
    return starts_with(switches, path) && matches(switches + strlen(path), "?(.*)");
}

static const char *lowest_switch(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? dot + 1 : path;
}

/* The highest switch that has all of the island below it, and no other end that works. */
static const char *switch_of(const Plane *plane, const Island *island)
{
    const char *switches = either(island->ends.at[0]->node->switches, "");
    for (size_t length = 0; switches[length];) {
        length += 1 + strcspn(switches + length + 1, ".");
        const char *path = text_slice(switches, length);
        bool fits = true;
        EACH (end, plane->ends)
            fits &=
                end->island == island ? is_below(end, path) : is_alone(end) || !is_below(end, path);
        if (fits)
            return lowest_switch(path);
    }
    return NULL;
}

static size_t run_from(const EndList *ends, size_t first)
{
    size_t length = 1;
    while (first + length < ends->count &&
           ends->at[first + length]->position == ends->at[first]->position + length)
        length++;
    return length;
}

static void name_without_topology(CulpritList *culprits, const Plane *plane, EndList guilty)
{
    EndList scattered = {0};
    for (size_t first = 0, length; first < guilty.count; first += length) {
        length = run_from(&guilty, first);
        Culprit *run = length >= TELLING_RUN ? name_culprit(culprits, plane, CULPRIT_SWITCH) : NULL;
        for (size_t i = first; i < first + length; i++) {
            if (run)
                add_end(run, guilty.at[i]);
            else
                APPEND(scattered, guilty.at[i]);
        }
    }
    Culprit *many =
        scattered.count >= TELLING_NUMBER ? name_culprit(culprits, plane, CULPRIT_SWITCH) : NULL;
    EACH (end, scattered)
        add_end(many ? many : name_culprit(culprits, plane, CULPRIT_END), end);
}

/* An end is itself at fault only if another below its switch works. */
static void name_ends(CulpritList *culprits, const Plane *plane)
{
    EndList unplaced = {0};
    Groups working = {0}, doubted = {0};
    EACH (end, plane->ends)
        if (end->node->switches && !is_alone(end))
            groups_get(&working, end->node->switches);
    EACH (end, plane->ends) {
        if (!is_guilty(end)) {
            if (is_alone(end) && end->links.count > 1)
                add_end(name_culprit(culprits, plane, CULPRIT_UNSURE), end);
        } else if (!end->node->switches) {
            APPEND(unplaced, end);
        } else if (groups_find(&working, end->node->switches)) {
            add_end(name_culprit(culprits, plane, CULPRIT_END), end);
        } else {
            Group *leaf = groups_get(&doubted, end->node->switches);
            Culprit *culprit = leaf->data =
                leaf->data ? leaf->data : name_culprit(culprits, plane, CULPRIT_SWITCH);
            culprit->switch_name = lowest_switch(leaf->key);
            add_end(culprit, end);
        }
    }
    name_without_topology(culprits, plane, unplaced);
}

/* Returns whether it named one. */
static bool name_group(CulpritList *culprits, const Plane *plane, const Island *island)
{
    if (!island->number || island->ends.count == 1)
        return false;
    LinkList links = links_to_the_sound(island);
    if (links.count < 2)
        return false;
    Culprit *group = name_culprit(culprits, plane, CULPRIT_GROUP);
    group->ends = island->ends;
    group->switch_name = switch_of(plane, island);
    EACH (link, links)
        add_link(group, link);
    return true;
}

static void name_pair(CulpritList *culprits, const Plane *plane, Link *link)
{
    Culprit *pair = name_culprit(culprits, plane, link_is_bad(link) ? CULPRIT_PAIR : CULPRIT_ONCE);
    bool reversed = link->ends[0]->position > link->ends[1]->position;
    APPEND(pair->ends, link->ends[reversed]);
    APPEND(pair->ends, link->ends[!reversed]);
    add_link(pair, link);
}

CulpritList search_culprits(const Plane *plane)
{
    CulpritList culprits = {0};
    if (plane->links.count > 1 && is_alone(plane->islands.at[0]->ends.at[0])) {
        Culprit *all = name_culprit(&culprits, plane, CULPRIT_PLANE);
        all->ends = plane->ends;
        EACH (link, plane->links)
            add_link(all, link);
        return culprits;
    }
    name_ends(&culprits, plane);
    bool *named = allocate(plane->islands.count * sizeof *named);
    EACH (island, plane->islands)
        named[island->number] = name_group(&culprits, plane, island) ||
                                (island->ends.count == 1 && island->ends.at[0]->links.count > 1);
    EACH (link, plane->links) {
        const Island *a = link->ends[0]->island, *b = link->ends[1]->island;
        bool explained = a != b && (named[a->number] || named[b->number]);
        if (link_is_bad(link) ? !explained : link->failure != NULL)
            name_pair(&culprits, plane, link);
    }
    return culprits;
}
