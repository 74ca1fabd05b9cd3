#include "model/trials.h"

#include "util/groups.h"

/* Suspects are tried again. Noise only lowers a rate, and a failure is never noise. */
static void keep_best(Node *node, Partner *partner)
{
    EACH (known, node->partners) {
        if (known->rank != partner->rank)
            continue;
        double latency_us = partner->latency_us > 0 && partner->latency_us < known->latency_us
                                ? partner->latency_us
                                : known->latency_us;
        if (partner->wrong_words > 0 || partner->unfinished || partner->gbps > known->gbps)
            *known = *partner;
        known->latency_us = latency_us;
        return;
    }
    APPEND(node->partners, partner);
}

static void add_partner(Node *node, Trial *trial)
{
    const Endpoint *other = trial->members.at[trial->members.count - 1];
    Partner *partner = NEW(Partner);
    *partner =
        (Partner){.rank = other->rank,
                  .host = other->host,
                  .latency_us = trial->latency_us,
                  .gbps = trial->gbps,
                  .wrong_words = trial->wrong_words,
                  .disturbed = trial->disturbed,
                  .unfinished = trial->outcome == TRIAL_TIMEOUT || trial->outcome == TRIAL_ERROR};
    keep_best(node, partner);
    if (!partner->unfinished)
        node->idle_nics = trial->idle_nics;
    trial->idle_nics = (Texts){0};
}

void trials_sum_up(const Snapshot *snapshot, TrialList trials)
{
    Groups homes = {0};
    if (trials.count)
        EACH (node, snapshot->nodes)
            EACH (rank, node->ranks)
                groups_add(&homes, format("%lld", rank->rank), rank)->data = node;
    EACH (trial, trials) {
        const Group *home = trial->members.count
                                ? groups_find(&homes, format("%lld", trial->members.at[0]->rank))
                                : NULL;
        const char *summary =
            trial->outcome == TRIAL_OK ? "ok" : either(trial->detail, "it failed");
        if (!home)
            continue;
        Node *node = home->data;
        if (trial->test == TRIAL_MPI) {
            add_partner(node, trial);
        } else if (trial->test == TRIAL_IPC) {
            node->ipc = summary;
            node->ipc_unsupported = trial->unsupported;
        } else if (trial->test == TRIAL_DEVICE_BUFFER) {
            ((Rank *)home->items.at[0])->device_buffer = summary;
        }
    }
}
