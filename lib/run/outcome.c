#include "run/outcome.h"

#include <math.h>

bool party_is_going_well(const Party *party)
{
    EACH (member, *party)
        if (!member->result || member->result->trial.outcome > TRIAL_OK)
            return false;
    return true;
}

static Trial seen_by(const Assignment *member, bool overdue)
{
    if (member->result)
        return member->seen ? *member->seen : member->result->trial;
    Trial trial = *NEW(Trial);
    trial.outcome = overdue ? TRIAL_TIMEOUT : TRIAL_UNTRIED;
    trial.detail = format("rank %lld never completed the exchange", member->task->rank);
    /* A rank answers for a fabric worker that does not. */
    trial.fault = member->share ? FAULT_SILENT : FAULT_NONE;
    return trial;
}

static void record(TrialList *trials, const Party *party, Trial seen, size_t first, size_t members)
{
    if (seen.outcome == TRIAL_UNTRIED)
        return;
    Trial *trial = NEW(Trial);
    *trial = seen;
    trial->scope = party->scope;
    trial->rail = party->rail;
    trial->members = (EndpointList){0};
    for (size_t i = 0; i < members; i++)
        APPEND(trial->members, party->at[(first + i) % party->count]->endpoint);
    APPEND(*trials, trial);
}

/* A timeout may only follow from another member's error, and the first member often waits for the
 * last. A collective is as fast as its slowest member. */
static Trial sum_up(const Party *party, bool overdue)
{
    static const int gravity[] = {
        [TRIAL_OK] = 1, [TRIAL_TIMEOUT] = 2, [TRIAL_WRONG] = 3, [TRIAL_ERROR] = 4};
    Trial worst = {0};
    Texts ways = {0};
    double slowest = INFINITY;
    EACH (member, *party) {
        Trial seen = seen_by(member, overdue);
        worst = gravity[seen.outcome] >= gravity[worst.outcome] ? seen : worst;
        slowest = seen.gbps >= 0 ? fmin(slowest, seen.gbps) : slowest;
        member->endpoint->transport = seen.transport;
        Texts own = words(seen.transport, ", ");
        EACH (way, own)
            texts_add_once(&ways, way);
    }
    SORT(ways, texts_compare);
    worst.transport = ways.count ? join(ways, ", ") : NULL;
    worst.gbps = worst.outcome == TRIAL_OK && isfinite(slowest) ? slowest : UNKNOWN;
    EACH (member, *party)
        if (same(member->endpoint->transport, worst.transport))
            member->endpoint->transport = NULL;
    return worst;
}

TrialList party_trials(const Party *party, const Test *test, bool overdue)
{
    TrialList trials = {0};
    /* What the others saw of a member that failed by itself says nothing. */
    for (size_t i = 0; i < party->count; i++)
        if (seen_by(party->at[i], overdue).fault > FAULT_MTU)
            record(&trials, party, seen_by(party->at[i], overdue), i, 1);
    if (trials.count)
        return trials;
    for (size_t i = 0; test->each_way && i < party->count; i++)
        record(&trials, party, seen_by(party->at[i], overdue), i, party->count);
    if (!test->each_way)
        record(&trials, party, sum_up(party, overdue), 0, party->count);
    return trials;
}
