#include "run/leader.h"

#include <math.h>

#include "model/gpu.h"
#include "model/ranks.h"
#include "probe/turn.h"
#include "util/clock.h"

static const double TURN_RETRY_SECONDS = 0.01, CONTEXTS_GONE_SECONDS = 0.5;

#define FOLLOWERS(leader) ((leader)->conductor.standings.followers)

static Follower *follower_at(Leader *leader, int address)
{
    EACH (follower, FOLLOWERS(leader))
        if (follower->address == address)
            return follower;
    Follower *follower = allocate(sizeof *follower);
    *follower = (Follower){.address = address, .rank = UNKNOWN};
    APPEND(FOLLOWERS(leader), follower);
    return follower;
}

Leader *leader_open(Comm *comm, const Settings *settings)
{
    Leader *leader = allocate(sizeof *leader);
    *leader = (Leader){.comm = comm, .node = NEW(Node), .may_load = true};
    leader->conductor = (Conductor){.track = TRACK_NODE,
                                    .comm = comm,
                                    .standings = {.settings = settings,
                                                  .timeout = comm->deadline->timeout,
                                                  .node = leader->node}};
    follower_at(leader, comm->self);
    return leader;
}

void leader_admit_members(Leader *leader)
{
    const Comm *comm = leader->comm;
    for (size_t i = 0; i < comm->member_count; i++)
        follower_at(leader, (int)comm->members[i].rank)->view = comm->members[i].keys.view;
    leader->complete = true;
}

/* Of a rank that does not own the GPU, only the outcome of its own kernel counts. */
static void note_kernel(Gpu *gpu, const Gpu *tried)
{
    if (!tried->tried_by.count || texts_contain(gpu->tried_by, tried->tried_by.at[0]))
        return;
    APPEND(gpu->tried_by, tried->tried_by.at[0]);
    SORT(gpu->tried_by, texts_compare);
    if (tried->error && !gpu->error) {
        gpu->error = format("in rank %s, %s", tried->tried_by.at[0], tried->error);
        gpu->error_cause = tried->error_cause;
    }
    EACH (corruption, tried->measured.corrupt)
        APPEND(gpu->measured.corrupt, corruption);
}

/* The first to report a GPU owns it. Another's report may show the owner's context as a user. */
static void merge_facts(Leader *leader, Follower *from, const char *body)
{
    Node *part = NEW(Node);
    const char *error;
    if (!record_merge(Node_type(), part, body, &error)) {
        APPEND(leader->node->incidents, incident_garbled(WORKER_NONE, error));
        return;
    }
    if (part->ranks.count)
        from->rank = part->ranks.at[0]->rank;
    GpuList reported = part->gpus;
    part->gpus = (GpuList){0};
    EACH (gpu, reported) {
        Gpu *known = FIND(leader->node->gpus, gpu->id);
        if (!known)
            texts_add_once(&from->owned, gpu->id);
        if (!leader->may_load)
            gpu->busy = false; /* the node's first rank may be measuring it */
        if (known && !texts_contain(from->owned, gpu->id)) {
            note_kernel(known, gpu);
            continue;
        }
        if (known) {
            EACH (rank, known->tried_by)
                texts_add_once(&gpu->tried_by, rank);
            SORT(gpu->tried_by, texts_compare);
        }
        APPEND(part->gpus, gpu);
    }
    record_merge(Node_type(), leader->node, record_to_text(Node_type(), part), &error);
    ranks_sort(leader->node);
}

static bool is_visible(const Node *node, const Gpu *gpu)
{
    EACH (view, node->views)
        if (texts_contain(view->gpus, gpu->id))
            return true;
    return false;
}

static const char *reason_to_leave_alone(const Leader *leader, const Gpu *gpu)
{
    if (gpu->excluded)
        return "it is not in --gpus";
    if (leader->conductor.standings.settings->passive)
        return "--passive puts no load on a GPU";
    if (leader->comm->terms_differ)
        return "the ranks differ in their version or options";
    if (!is_visible(leader->node, gpu))
        return "no rank can open it";
    if (gpu->no_runtime)
        return "load on an AMD GPU needs ROCm's OpenCL, which the node or this build lacks";
    if (gpu->busy)
        return "another process is using it";
    if (gpu->compute_mode == MODE_PROHIBITED || gpu->mig_empty)
        return "it accepts no context";
    if (!leader->may_load || now() >= deadline_due(leader->comm->deadline, DUE_WORK))
        return "the ranks did not meet, and so could not agree on who measures it";
    return NULL;
}

static void choose_targets(Leader *leader, Follower *follower)
{
    EACH (id, follower->owned) {
        Gpu *gpu = FIND(leader->node->gpus, id);
        gpu->excluded = !gpu_is_selected(gpu, leader->conductor.standings.settings);
        gpu->unmeasured = reason_to_leave_alone(leader, gpu);
        if (!gpu->unmeasured)
            APPEND(follower->waiting, id);
    }
}

void leader_hear(Leader *leader, const Message *message)
{
    Follower *follower = follower_at(leader, message->peer);
    if (message->kind == MESSAGE_FACTS || message->kind == MESSAGE_FINISHED)
        merge_facts(leader, follower, message->body);
    if (message->kind == MESSAGE_SURVEYED && !follower->surveyed) {
        follower->surveyed = true;
        choose_targets(leader, follower);
    }
    if (message->kind == MESSAGE_FINISHED || message->kind == MESSAGE_WITHDRAW) {
        follower->finished = true;
        follower->waiting = (Texts){0};
        conductor_excuse(&leader->conductor, follower->address);
    }
}

void leader_hear_result(Leader *leader, int from, const Result *result)
{
    if (conductor_of_task(result->id) == TRACK_NODE)
        conductor_hear(&leader->conductor, from, result);
    else
        follower_at(leader, from)->measuring--;
}

static bool take_turn_on(const Gpu *gpu)
{
    return gpu->cpu || gpu->unmeasured || turn_take(gpu->id);
}

/* All or none, unless work is under way: or two checks could each hold what the other waits for. */
static bool take_turns(const Leader *leader)
{
    bool all = true, working = false;
    EACH (follower, FOLLOWERS(leader)) {
        working |= follower->measuring > 0;
        if (follower->surveyed)
            EACH (id, follower->owned)
                all = all && take_turn_on(FIND(leader->node->gpus, id));
    }
    if (!all && !working)
        turn_give_back_all();
    return all;
}

static void order_measuring(Leader *leader, Follower *follower, bool waited)
{
    Task *task = NEW(Task);
    task->action = TASK_MEASURE;
    task->waited = waited;
    task->settings = *leader->conductor.standings.settings;
    EACH (id, follower->waiting) {
        Gpu *gpu = FIND(leader->node->gpus, id);
        if (take_turn_on(gpu))
            APPEND(task->targets, id);
        else
            gpu->unmeasured = "another check kept it for too long";
    }
    follower->waiting = (Texts){0};
    if (!task->targets.count)
        return;
    follower->measuring++;
    comm_send(leader->comm, follower->address, MESSAGE_TASK, record_to_text(Task_type(), task));
}

/* The first measurement does not wait for the other ranks, so it can run while MPI starts. False
 * while another check has the turn. */
static bool start_measuring(Leader *leader)
{
    bool any = false, waited = leader->waiting_since > 0;
    EACH (follower, FOLLOWERS(leader))
        any |= follower->waiting.count > 0;
    double since = waited ? leader->waiting_since : now();
    if (any && !take_turns(leader) &&
        now() < (since + deadline_due(leader->comm->deadline, DUE_WORK)) / 2) {
        leader->waiting_since = since;
        return false;
    }
    leader->waiting_since = 0;
    EACH (follower, FOLLOWERS(leader))
        if (follower->waiting.count)
            order_measuring(leader, follower, waited);
    return true;
}

static bool all_are_measured(const Leader *leader)
{
    EACH (follower, FOLLOWERS(leader))
        if (!follower->finished && (!follower->surveyed || follower->measuring > 0))
            return false;
    return leader->complete;
}

double leader_advance(Leader *leader)
{
    /* The run may go on waiting for other nodes, long after the contexts have gone. */
    if (leader->give_back_at > 0 && now() >= leader->give_back_at) {
        turn_give_back_all();
        leader->give_back_at = 0;
    }
    if (leader->released)
        return leader->give_back_at > 0 ? leader->give_back_at : INFINITY;
    if (!start_measuring(leader))
        return now() + TURN_RETRY_SECONDS;
    if (!all_are_measured(leader))
        return INFINITY;
    double next = conductor_advance(&leader->conductor);
    if (!leader->conductor.over)
        return next;
    leader->released = true;
    turn_share_all(); /* with the workers of the fabric tests */
    leader->give_back_at = now() + CONTEXTS_GONE_SECONDS;
    EACH (follower, FOLLOWERS(leader))
        comm_send(leader->comm, follower->address, MESSAGE_RELEASE, "");
    return leader->give_back_at;
}

bool leader_has_all(const Leader *leader)
{
    EACH (follower, FOLLOWERS(leader))
        if (!follower->finished)
            return false;
    return true;
}

Node *leader_conclude(Leader *leader)
{
    Node *node = NEW(Node);
    *node = *leader->node;
    node->trials = leader->conductor.standings.trials;
    /* The root then knows to wait for the others. */
    node->ranks = (RankList){0};
    EACH (rank, leader->node->ranks) {
        EACH (follower, FOLLOWERS(leader)) {
            if (follower->rank != rank->rank || !follower->finished)
                continue;
            follower->reported = true;
            APPEND(node->ranks, rank);
        }
    }
    return node;
}

void leader_pass_on(const Leader *leader, MessageKind kind, const char *body)
{
    EACH (follower, FOLLOWERS(leader))
        if (follower->address != leader->comm->self && follower->reported)
            comm_send(leader->comm, follower->address, kind, body);
}
