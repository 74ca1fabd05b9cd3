/* The rounds of the tests on the rails and through NCCL. */
#include <math.h>

#include "model/policy.h"
#include "run/round.h"
#include "search/planes.h"
#include "search/search.h"

/* An all-to-all connects each GPU with each other one, at a cost in memory. */
enum { MOST_IN_ALLTOALL = 256, WITHIN_TRIES = 3, LONE_TRIES = 3, GPUS_PER_SECOND = 30 };
/* The limit of a stage on the rails, in multiples of the silence that makes a path dead. */
enum { RDMA_SILENCES = 6 };

static void enlist(const Standings *standings, Party *party, const Participant *participant)
{
    party_add(party, comm_address(standings->comm, participant->rank), participant->rank->rank,
              participant->node->hostname, (Texts){0});
    Assignment *member = party->at[party->count - 1];
    member->share = NEW(TaskShare);
    member->share->nic = member->endpoint->nic = participant->port ? participant->port->name : NULL;
    member->endpoint->nccl_host = participant->port ? NULL : participant->rank->nccl_host;
    if (participant->gpu) {
        member->share->gpu = member->endpoint->gpu = participant->gpu->id;
        member->share->pci = participant->gpu->pci;
    }
}

static void add_pair(const Standings *standings, Round *round, TrialScope scope,
                     const Participant *first, const Participant *second)
{
    Party *party = round_add_party(round);
    party->scope = scope;
    party->rail = scope == SCOPE_GPUS ? NULL : first->rail;
    enlist(standings, party, first);
    enlist(standings, party, second);
}

/* Limits grow with the largest party and the busiest process, and shrink to fit --timeout. False if
 * there is no time left for the round. */
static bool set_limits(const Standings *standings, Round *round, double seconds)
{
    const Settings *options = standings->settings;
    size_t largest = 0, busiest = 0,
           *shares = allocate((size_t)standings->comm->size * sizeof *shares);
    EACH (party, round->parties) {
        largest = party->count > largest ? party->count : largest;
        EACH (member, *party)
            busiest = ++shares[member->address] > busiest ? shares[member->address] : busiest;
    }
    round->run_seconds = seconds + (double)busiest + (double)largest / GPUS_PER_SECOND;
    if (options->timeout_seconds > 0)
        round->run_seconds = fmin(round->run_seconds, options->timeout_seconds / 5);
    /* Preparing starts a driver and loads kernels. */
    round->prepare_seconds = fmin(THRESHOLD_OF(options, HUNG_START_SECONDS) + (double)busiest,
                                  standings->seconds_left / 2);
    return standings->seconds_left > round->run_seconds;
}

static bool set_nccl_limits(const Standings *standings, Round *round)
{
    return set_limits(standings, round, THRESHOLD_OF(standings->settings, NCCL_HUNG_SECONDS));
}

static size_t count_all(const Groups *groups)
{
    size_t count = 0;
    EACH (group, *groups)
        count += group->items.count;
    return count;
}

/* One party of one for each. */
static void enlist_alone(const Standings *standings, Round *round, const Group *group)
{
    EACH (participant, group->items)
        enlist(standings, round_add_party(round), participant);
}

static Groups fit_ports(const Standings *standings)
{
    Groups rails = participant_ports(standings->snapshot);
    return participants_still_fit(&rails, standings->trials, TRIAL_RDMA);
}

static bool without_preparing(const Standings *standings, Round *round)
{
    bool in_time = set_limits(standings, round, 0);
    round->run_seconds = round->prepare_seconds;
    return in_time;
}

bool plan_open_fabric(const Standings *standings, size_t number, Round *round)
{
    if (number)
        return false;
    Groups hosts = participant_gpus(standings->snapshot, standings->settings),
           rails = participant_ports(standings->snapshot);
    if (count_all(&hosts) > 1)
        EACH (host, hosts)
            enlist_alone(standings, round, host);
    EACH (rail, rails)
        if (rail->items.count > 1)
            enlist_alone(standings, round, rail);
    return without_preparing(standings, round);
}

bool plan_recount_ports(const Standings *standings, size_t number, Round *round)
{
    Groups rails = number ? (Groups){0} : fit_ports(standings);
    EACH (rail, rails)
        if (rail->items.count > 1)
            enlist_alone(standings, round, rail);
    return rails.count && without_preparing(standings, round);
}

static void add_ring(const Standings *standings, Round *round, TrialScope scope,
                     const Groups *groups, size_t number)
{
    EACH (group, *groups) {
        size_t count = group->items.count;
        for (size_t from = 0; count > 1 && from < count; from++)
            if (ring_round(from, 1, count) == number)
                add_pair(standings, round, scope, group->items.at[from],
                         group->items.at[(from + 1) % count]);
    }
}

/* A ring in each group, and then the search. False once that has ended. */
static bool ring_and_search(const Standings *standings, size_t number, Round *round,
                            const Groups *groups, TrialTest test, TrialScope scope)
{
    if (number < RING_ROUNDS) {
        add_ring(standings, round, scope, groups, number);
        return groups->count;
    }
    const Settings *options = standings->settings;
    PlaneList planes = planes_of(groups, standings->trials, test, scope, options);
    EACH (plane, planes) {
        PairList pairs = search_next(plane, number - RING_ROUNDS);
        EACH (pair, pairs)
            add_pair(standings, round, scope, pair->a->owner, pair->b->owner);
        /* On the ring all pairs share the uplinks. One alone shows what the rail can do. */
        const char *source;
        if (!pairs.count && test == TRIAL_RDMA &&
            number - RING_ROUNDS < search_rounds(plane->ends.count) &&
            rail_shortfall(plane, planes, options, &source) > 0 &&
            link_tries(plane->best) < LONE_TRIES)
            add_pair(standings, round, scope, plane->best->ends[0]->owner,
                     plane->best->ends[1]->owner);
    }
    return round->parties.count;
}

bool plan_rails(const Standings *standings, size_t number, Round *round)
{
    Groups rails = fit_ports(standings);
    return ring_and_search(standings, number, round, &rails, TRIAL_RDMA, SCOPE_NONE) &&
           set_limits(standings, round,
                      RDMA_SILENCES * THRESHOLD_OF(standings->settings, RAIL_SILENT_SECONDS));
}

static Groups fit_gpus(const Standings *standings)
{
    Groups hosts = participant_gpus(standings->snapshot, standings->settings);
    return participants_still_fit(&hosts, standings->trials, TRIAL_ALLREDUCE);
}

static void add_all(const Standings *standings, Party *party, const Group *group)
{
    EACH (participant, group->items)
        enlist(standings, party, participant);
}

/* A slow host tries again, since its best counts. */
bool plan_within_hosts(const Standings *standings, size_t number, Round *round)
{
    Groups hosts = fit_gpus(standings);
    WithinList all = within_hosts(&hosts, standings->trials, standings->settings);
    EACH (within, all) {
        Groups own = {.at = (Group **)&within->host, .count = 1};
        if ((within->tries && (!within->slow || within->failure)) || !have_one_nccl(&own))
            continue;
        Party *party = round_add_party(round);
        party->scope = SCOPE_NODE;
        add_all(standings, party, within->host);
    }
    return number < WITHIN_TRIES && round->parties.count && set_nccl_limits(standings, round);
}

bool plan_between_gpus(const Standings *standings, size_t number, Round *round)
{
    Groups hosts = fit_gpus(standings), suspects = {0};
    WithinList all = within_hosts(&hosts, standings->trials, standings->settings);
    EACH (within, all)
        if ((within->failure || within->slow) && within->host->items.count > 2)
            APPEND(suspects, (Group *)within->host);
    return ring_and_search(standings, number, round, &suspects, TRIAL_ALLREDUCE, SCOPE_GPUS) &&
           set_nccl_limits(standings, round);
}

/* Those that failed within would fail with every partner, for a cause that is known. */
static Groups hosts_fit_to_meet(const Standings *standings)
{
    Groups hosts = fit_gpus(standings), fit = {0}, failed = {0};
    WithinList all = within_hosts(&hosts, standings->trials, standings->settings);
    EACH (within, all)
        if (within->failure)
            groups_get(&failed, within->host->key);
    EACH (host, hosts)
        if (!groups_find(&failed, host->key))
            APPEND(fit, host);
    return fit.count > 1 && have_one_nccl(&fit) ? fit : (Groups){0};
}

static bool has_broken_link(PlaneList planes, bool among_fastest)
{
    EACH (plane, planes)
        EACH (link, plane->links)
            if (link->pace == PACE_BROKEN && !(among_fastest && rail_is_secondary(plane, planes)) &&
                (!among_fastest || plane->best))
                return true;
    return false;
}

/* NCCL would only hang there, until each round's limit. */
static bool a_rail_is_broken(const Standings *standings)
{
    Groups rails = fit_ports(standings);
    return has_broken_link(
        planes_of(&rails, standings->trials, TRIAL_RDMA, SCOPE_NONE, standings->settings), true);
}

bool plan_nccl_rails(const Standings *standings, size_t number, Round *round)
{
    Groups hosts = hosts_fit_to_meet(standings), rails = participants_by_rail(&hosts);
    /* Two GPUs are the whole job. */
    return count_all(&hosts) > 2 && !a_rail_is_broken(standings) &&
           ring_and_search(standings, number, round, &rails, TRIAL_ALLREDUCE, SCOPE_RAIL) &&
           set_nccl_limits(standings, round);
}

bool plan_job(const Standings *standings, size_t number, Round *round)
{
    Groups hosts = number ? (Groups){0} : hosts_fit_to_meet(standings),
           rails = participants_by_rail(&hosts);
    if (!hosts.count || a_rail_is_broken(standings) ||
        has_broken_link(
            planes_of(&rails, standings->trials, TRIAL_ALLREDUCE, SCOPE_RAIL, standings->settings),
            false))
        return false;
    Party *party = round_add_party(round);
    party->scope = SCOPE_JOB;
    EACH (host, hosts)
        add_all(standings, party, host);
    return set_nccl_limits(standings, round);
}

/* Where the all-reduce has worked. Each party takes hosts from all over the job, and so loads the
 * uplinks. */
bool plan_alltoall(const Standings *standings, size_t number, Round *round)
{
    Groups hosts = fit_gpus(standings);
    bool worked = false;
    EACH (trial, standings->trials)
        if (trial->test == TRIAL_ALLREDUCE &&
            trial->scope == (hosts.count > 1 ? SCOPE_JOB : SCOPE_NODE))
            worked = trial->outcome == TRIAL_OK && trial->members.count == count_all(&hosts);
    size_t parties = (count_all(&hosts) + MOST_IN_ALLTOALL - 1) / MOST_IN_ALLTOALL;
    if (number || !worked || !parties)
        return false;
    for (size_t i = 0; i < hosts.count; i++) {
        Party *party = i < parties ? round_add_party(round) : round->parties.at[i % parties];
        party->scope = hosts.count > 1 ? SCOPE_JOB : SCOPE_NODE;
        add_all(standings, party, hosts.at[i]);
    }
    return set_limits(standings, round, 3 * THRESHOLD_OF(standings->settings, NCCL_HUNG_SECONDS));
}
