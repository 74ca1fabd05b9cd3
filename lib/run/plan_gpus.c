/* The rounds of the tests on a node's GPUs. */
#include <math.h>

#include "model/gpu.h"
#include "model/policy.h"
#include "model/ranks.h"
#include "run/round.h"

static Texts sound_gpus(const Standings *standings, const Follower *follower)
{
    Texts ids = {0};
    EACH (id, follower->owned)
        if (gpu_is_sound(FIND(standings->node->gpus, id)) && !follower->finished)
            APPEND(ids, id);
    return ids;
}

static Texts only(const char *id)
{
    Texts ids = {0};
    APPEND(ids, id);
    return ids;
}

static Task *enlist(const Standings *standings, Party *party, const Follower *follower, Texts gpus)
{
    Task *task =
        party_add(party, follower->address, follower->rank, standings->node->hostname, gpus);
    task->seed = (long long)(text_hash(either(standings->node->time, "")) >> 32);
    return task;
}

/* GPUs that share an uplink slow each other down, so each has the node to itself for one round. */
static bool each_gpu_alone(const Standings *standings, size_t number, Round *round,
                           bool (*takes_part)(const Standings *, const Gpu *))
{
    EACH (follower, standings->followers) {
        if (number >= follower->owned.count) {
            number -= follower->owned.count;
            continue;
        }
        const char *id = follower->owned.at[number];
        if (!follower->finished && takes_part(standings, FIND(standings->node->gpus, id)))
            enlist(standings, round_add_party(round), follower, only(id));
        return true;
    }
    return false;
}

static bool needs_repeat(const Standings *standings, const Gpu *gpu)
{
    const Settings *options = standings->settings;
    if (standings->node->gpus.count > 1)
        return gpu_needs_repeat(gpu, options);
    return gpu_transfers_read_low(gpu, options) || gpu_memory_reads_low(gpu, options);
}

bool plan_repeat(const Standings *standings, size_t number, Round *round)
{
    return each_gpu_alone(standings, number, round, needs_repeat);
}

static bool is_fit(const Standings *standings, const Gpu *gpu)
{
    (void)standings;
    return gpu_is_sound(gpu);
}

bool plan_duplex(const Standings *standings, size_t number, Round *round)
{
    return each_gpu_alone(standings, number, round, is_fit);
}

bool plan_all_at_once(const Standings *standings, size_t number, Round *round)
{
    if (number)
        return false;
    long long parts = 0, part = 0;
    EACH (follower, standings->followers)
        parts += (long long)sound_gpus(standings, follower).count;
    EACH (follower, standings->followers) {
        Texts gpus = sound_gpus(standings, follower);
        if (!gpus.count)
            continue;
        Task *task = enlist(standings, round_add_party(round), follower, gpus);
        task->parts = parts;
        task->first_part = part;
        part += (long long)gpus.count;
    }
    return true;
}

/* One rank at a time, so that a slow copy can be taken again with the node idle. */
bool plan_peers(const Standings *standings, size_t number, Round *round)
{
    if (number >= standings->followers.count)
        return false;
    const Follower *follower = standings->followers.at[number];
    Texts gpus = sound_gpus(standings, follower);
    if (gpus.count > 1)
        enlist(standings, round_add_party(round), follower, gpus);
    return true;
}

/* Its lowest rate as a share of another GPU's, at most 1; INFINITY if none can be compared. */
static double gemm_share(const Node *node, const Gpu *gpu)
{
    double share = INFINITY;
    const Deep *own = &gpu->deep;
    EACH (other, node->gpus) {
        const double pairs[][2] = {{own->fp32_tflops, other->deep.fp32_tflops},
                                   {own->fp64_tflops, other->deep.fp64_tflops},
                                   {own->bf16_tflops, other->deep.bf16_tflops}};
        for (size_t i = 0; i < COUNT_OF(pairs); i++)
            if (other != gpu && pairs[i][0] > 0 && pairs[i][1] > 0)
                share = fmin(share, fmin(pairs[i][0] / pairs[i][1], 1));
    }
    return share;
}

/* GPUs that compute at once share power and air, so the slowest does it again alone, and so on for
 * as long as the slowest is well under the best. */
bool plan_gemm_alone(const Standings *standings, size_t number, Round *round)
{
    double lowest = number ? THRESHOLD_OF(standings->settings, RETRY_OF_BEST) : INFINITY;
    const Follower *owner = NULL;
    const char *slowest = NULL;
    EACH (follower, standings->followers) {
        Texts ids = sound_gpus(standings, follower);
        EACH (id, ids) {
            const Gpu *gpu = FIND(standings->node->gpus, id);
            double share = gemm_share(standings->node, gpu);
            if (gpu->cpu || gpu->deep.miscomputed.count || gpu->deep.repeated || share >= lowest)
                continue;
            lowest = share;
            owner = follower;
            slowest = id;
        }
    }
    if (!owner || number >= standings->node->gpus.count)
        return false;
    enlist(standings, round_add_party(round), owner, only(slowest));
    return true;
}

static const Follower *follower_of(const Standings *standings, const Rank *rank)
{
    EACH (follower, standings->followers)
        if (follower->rank == rank->rank && !follower->finished)
            return follower;
    return NULL;
}

/* An OpenCL program is compiled by each process that runs it, so each rank tries its own devices.
 */
bool plan_kernels(const Standings *standings, size_t number, Round *round)
{
    const Node *node = standings->node;
    if (number)
        return false;
    const Numbers *choices = ranks_choose(node, ranks_map(node, standings->settings));
    for (size_t i = 0; i < node->ranks.count; i++) {
        const View *view = FIND(node->views, node->ranks.at[i]->view);
        const Follower *follower = follower_of(standings, node->ranks.at[i]);
        if (!view || view->backend != BACKEND_OPENCL || !follower)
            continue;
        Texts gpus = {0};
        for (size_t nth = 0;
             nth < choices[i].count && (size_t)choices[i].at[nth] < view->gpus.count; nth++) {
            const Gpu *gpu = FIND(node->gpus, view->gpus.at[choices[i].at[nth]]);
            if (gpu_is_sound(gpu) &&
                (!gpu->compute_mode || texts_contain(follower->owned, gpu->id)))
                texts_add_once(&gpus, gpu->id);
        }
        if (gpus.count)
            enlist(standings, round_add_party(round), follower, gpus)->settings.backend =
                view->backend;
    }
    return true;
}

/* A rank with a GPU of its own if there is one; else one that sees the same GPUs. */
static const Follower *importer(const Standings *standings, const Follower *owner)
{
    EACH (follower, standings->followers)
        if (follower != owner && sound_gpus(standings, follower).count)
            return follower;
    EACH (follower, standings->followers)
        if (follower != owner && follower->view == owner->view && !follower->finished)
            return follower;
    return NULL;
}

bool plan_ipc(const Standings *standings, size_t number, Round *round)
{
    const Follower *owner = NULL;
    EACH (follower, standings->followers)
        if (!owner && sound_gpus(standings, follower).count)
            owner = follower;
    const Follower *other = owner ? importer(standings, owner) : NULL;
    if (number || !other)
        return false;
    Texts owned = sound_gpus(standings, owner), others = sound_gpus(standings, other);
    others = others.count ? others : owned;
    if (!owned.count)
        return false;
    Party *party = round_add_party(round);
    enlist(standings, party, owner, only(owned.at[0]));
    enlist(standings, party, other, only(others.at[others.count - 1]));
    /* Preparing may start a driver, which the watchdog judges better than any limit. */
    round->run_seconds = standings->timeout / 3;
    return true;
}
