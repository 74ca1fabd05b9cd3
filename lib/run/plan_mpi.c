/* The rounds of the tests over MPI. */
#include "model/ranks.h"
#include "run/round.h"
#include "search/search.h"

static const double DEVICE_BUFFER_SECONDS = 10;

static void enlist(const Standings *standings, Party *party, long long rank)
{
    party_add(party, (int)rank, rank, standings->hosts[rank], (Texts){0});
}

static void add_pair(const Standings *standings, Round *round, long long first, long long second)
{
    Party *party = round_add_party(round);
    enlist(standings, party, first);
    enlist(standings, party, second);
}

/* Wider rings reach across the switches. */
static Numbers strides_for(size_t nodes, bool deep)
{
    const size_t wanted[] = {1, 2, nodes / 7, nodes / 2};
    Numbers strides = {0};
    for (size_t i = 0; i < (deep ? COUNT_OF(wanted) : 1); i++)
        if (wanted[i] && wanted[i] <= nodes / 2)
            numbers_add(&strides, (long long)wanted[i]);
    numbers_tidy(&strides);
    return strides;
}

/* After an exchange that did not finish, its requests are still pending, and would meet those of
 * another try. */
static PairList suspects(const Standings *standings, size_t number)
{
    Plane *plane = allocate(sizeof *plane);
    const Node *unreported = NEW(Node);
    End **ends = (End **)allocate((size_t)standings->comm->size * sizeof(End *));
    for (size_t i = 0; i < standings->leaders.count; i++) {
        const long long *leader = &standings->leaders.at[i];
        ends[*leader] = plane_end(plane, format("%lld", *leader), unreported);
        ends[*leader]->owner = leader;
    }
    EACH (trial, standings->trials) {
        if (trial->outcome != TRIAL_OK)
            return (PairList){0};
        plane_add(plane, ends[trial->members.at[0]->rank], ends[trial->members.at[1]->rank], trial);
    }
    plane_sort_out(plane, standings->settings);
    return search_next(plane, number);
}

/* Each node meets its two neighbours on a ring, one at a time, so the test takes two or three
 * rounds at any scale and a slow node is slow with both. Only suspects take more. */
bool plan_pingpong(const Standings *standings, size_t number, Round *round)
{
    const Numbers *leaders = &standings->leaders;
    Numbers strides = strides_for(leaders->count, standings->settings->deep);
    size_t rounds = strides.count * RING_ROUNDS;
    /* A dead node is in two rounds of three, which then take under half of the time. */
    round->run_seconds = standings->timeout * 2 / 3 / (double)(rounds + 1);
    if (number >= rounds) {
        PairList pairs = rounds && standings->seconds_left > 2 * round->run_seconds
                             ? suspects(standings, number - rounds)
                             : (PairList){0};
        EACH (pair, pairs)
            add_pair(standings, round, *(const long long *)pair->a->owner,
                     *(const long long *)pair->b->owner);
        return pairs.count;
    }
    size_t stride = (size_t)strides.at[number / RING_ROUNDS];
    for (size_t from = 0; from < leaders->count; from++)
        if (ring_round(from, stride, leaders->count) == number % RING_ROUNDS)
            add_pair(standings, round, leaders->at[from],
                     leaders->at[(from + stride) % leaders->count]);
    return true;
}

/* One partner on the root's node and one on another, since the two paths differ. */
static Numbers device_buffer_partners(const Snapshot *snapshot)
{
    long long near = UNKNOWN, far = UNKNOWN;
    Numbers partners = {0};
    EACH (node, snapshot->nodes) {
        bool home = false;
        EACH (rank, node->ranks)
            home |= rank->rank == 0;
        EACH (rank, node->ranks)
            if (rank->rank > 0 && rank_uses_gpus(rank))
                *(home ? &near : &far) = rank->rank;
    }
    if (near != UNKNOWN || far == UNKNOWN)
        numbers_add(&partners, near == UNKNOWN ? 0 : near);
    if (far != UNKNOWN)
        numbers_add(&partners, far);
    return partners;
}

bool plan_device_buffer(const Standings *standings, size_t number, Round *round)
{
    Numbers partners = device_buffer_partners(standings->snapshot);
    size_t passed = 0;
    EACH (trial, standings->trials)
        passed += trial->test == TRIAL_DEVICE_BUFFER && trial->outcome == TRIAL_OK;
    if (number >= partners.count || passed != number)
        return false;
    Party *party = round_add_party(round);
    enlist(standings, party, 0);
    if (partners.at[number])
        enlist(standings, party, partners.at[number]);
    /* While they prepare, a delay is the driver's and says nothing of MPI. */
    round->run_seconds = DEVICE_BUFFER_SECONDS;
    return true;
}
