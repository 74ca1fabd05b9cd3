/* Who is to meet next. */
#include "search/search.h"

#include <math.h>

/* Other jobs slow a path now and then, and a large job has thousands of paths. */
enum { SLOW_TRIES = 5, SHARED_TRIES = 2, BROKEN_TRIES = 2, SOUND_PARTNERS = 2 };
/* A round of the search loads the uplinks far less than the ring, so that their sharing does not
 * slow the same paths again. */
enum { ENDS_PER_PAIR = 8, FEWEST_PAIRS = 8 };

typedef struct {
    const Plane *plane;
    size_t round, most;
    bool *busy; /* by position */
    PairList pairs;
} Search;

size_t ring_round(size_t from, size_t stride, size_t places)
{
    if (stride && from + stride < places)
        return from / stride % 2;
    if (!stride || 2 * stride >= places) /* halfway round, the pair has already met */
        return RING_ROUNDS;
    return places % (2 * stride) ? 2 : 1;
}

size_t search_rounds(size_t ends)
{
    return ends > 1 ? (size_t)(2 * log2((double)ends)) : 0;
}

static bool pair_up(Search *search, const End *a, const End *b)
{
    if (!a || !b || search->busy[a->position] || search->busy[b->position] ||
        search->pairs.count >= search->most)
        return false;
    search->busy[a->position] = search->busy[b->position] = true;
    Pair *pair = allocate(sizeof *pair);
    *pair = (Pair){a, b};
    APPEND(search->pairs, pair);
    return true;
}

/* The same for every reader of the trials, and without a stride that routes could follow. */
static size_t draw(const Search *search, const End *end)
{
    return (size_t)(text_hash(format("%s %zu round", end ? end->key : "", search->round)) >> 32);
}

/* Another one in each round, and one that has not met `partner` if there is any. */
static const End *free_end(const Search *search, const Island *island, const End *partner)
{
    const End *known = NULL;
    size_t start = draw(search, partner);
    for (size_t i = 0; i < island->ends.count; i++) {
        const End *end = island->ends.at[(start + i) % island->ends.count];
        if (search->busy[end->position])
            continue;
        if (!partner || !link_between(partner, end))
            return end;
        known = known ? known : end;
    }
    return known;
}

static bool let_meet(Search *search, const Island *small, const Island *large)
{
    const End *end = free_end(search, small, NULL);
    return end && pair_up(search, end, free_end(search, large, end));
}

static int tries_wanted(const Link *link)
{
    return link->pace == PACE_BROKEN ? BROKEN_TRIES : SLOW_TRIES;
}

/* A second try clears most noise. Where both ends work with others, only tries can tell more. */
static void try_again(Search *search, bool alone)
{
    EACH (link, search->plane->links) {
        bool within =
            link->ends[0]->island == link->ends[1]->island || search->plane->ends.count == 2;
        int wanted = within ? tries_wanted(link) : link->pace == PACE_SLOW ? 2 : 0;
        /* Pairs that slow each other do so in every try, so each has its last ones alone. */
        bool waits = wanted == SLOW_TRIES && link_tries(link) >= SHARED_TRIES && !alone;
        if (link_is_bad(link) && link_tries(link) < wanted && !waits &&
            !(alone && search->pairs.count))
            pair_up(search, link->ends[0], link->ends[1]);
    }
}

/* Each partner is another route, and the more routes a job has, the more of them are busy. */
static bool is_proved_apart(const Plane *plane, const Island *island)
{
    const Island *sound = plane->islands.at[0];
    int partners = 0, tries = 0, wanted = SLOW_TRIES;
    EACH (end, island->ends) {
        EACH (link, end->links) {
            if (link_other_end(link, end)->island != sound)
                continue;
            partners++;
            tries += link_tries(link);
            wanted = tries_wanted(link) < wanted ? tries_wanted(link) : wanted;
        }
    }
    bool slow_group = island->ends.count > 1 && wanted == SLOW_TRIES;
    return tries >= wanted &&
           partners >= fmax(SOUND_PARTNERS, slow_group ? log2((double)plane->ends.count) : 0);
}

/* Suspects that work with each other share a cause. Each meets one other in a round, since it may
 * have only one switch's uplinks. */
static void introduce_suspects(Search *search, size_t first)
{
    const Plane *plane = search->plane;
    size_t count = plane->islands.count, *met_by = allocate(count * sizeof *met_by);
    bool *introduced = allocate(count * sizeof *introduced);
    for (size_t i = first + 1; i < count && search->pairs.count < search->most; i++) {
        const Island *island = plane->islands.at[i];
        EACH (end, island->ends)
            EACH (link, end->links)
                met_by[link_other_end(link, end)->island->number] = i;
        for (size_t j = first; j < i && !introduced[i]; j++)
            if (met_by[j] != i && !introduced[j])
                introduced[i] = introduced[j] = let_meet(search, island, plane->islands.at[j]);
    }
}

PairList search_next(const Plane *plane, size_t round)
{
    Search search = {plane, round, FEWEST_PAIRS + plane->ends.count / ENDS_PER_PAIR,
                     allocate(plane->ends.count * sizeof(bool))};
    if (plane->islands.count == 0 || round >= search_rounds(plane->ends.count))
        return search.pairs;
    try_again(&search, false);
    const Island *sound = plane->islands.at[0];
    if (sound->ends.count > 1) {
        EACH (island, plane->islands)
            if (island != sound && !is_proved_apart(plane, island))
                let_meet(&search, island, sound);
        /* Many suspects could go on for ever, and leave no round for a pair alone. */
        if (2 * round < search_rounds(plane->ends.count))
            introduce_suspects(&search, 1);
    } else if (!round) {
        /* Nothing has worked. Unless neighbours are on different networks, nothing will. */
        introduce_suspects(&search, 0);
    }
    try_again(&search, true);
    return search.pairs;
}
