#include "run/phases.h"

#include <math.h>

#include "comm/meeting.h"
#include "util/clock.h"
#include "util/trace.h"

/* Launchers end the whole job when one rank fails. So a root that no other rank can reach measures
 * only this long, and the others wait a little longer for it to report. */
static const double UNREACHED_ROOT_SECONDS = 1.5, UNREACHED_RANK_SECONDS = 2;

static double due(const Protocol *protocol, Due rung)
{
    return deadline_due(protocol->deadline, rung);
}

static bool is_root(const Protocol *protocol)
{
    return protocol->comm->self == ROOT;
}

static bool is_not_root(const Protocol *protocol)
{
    return !is_root(protocol);
}

static bool leads(const Protocol *protocol)
{
    return protocol->leader;
}

static bool follows(const Protocol *protocol)
{
    return !protocol->leader;
}

/* It has others, and never had a way to them. */
static bool is_unreached(const Protocol *protocol)
{
    const Comm *comm = protocol->comm;
    return comm->size > 1 && !comm->over_mpi && !comm->store_up && !comm->members;
}

/* Whether the way by which the ranks met still works. */
static bool is_connected(const Protocol *protocol)
{
    return protocol->comm->over_mpi ? protocol->comm->mpi_up : protocol->comm->store_up;
}

static const char *facts_for_root(const Protocol *protocol)
{
    OwnFacts *own = protocol->comm->own;
    const char *facts = record_to_text(Node_type(), own->node);
    if (!protocol->leader)
        return facts;
    /* It may have an incident to add by now. */
    leader_hear(protocol->leader, &(Message){MESSAGE_FACTS, protocol->comm->self, facts});
    return record_to_text(Node_type(), leader_conclude(protocol->leader));
}

static void lead(Protocol *protocol)
{
    if (!protocol->leader)
        protocol->leader = leader_open(protocol->comm, &protocol->request->settings);
}

static bool is_bound_per_task(const Protocol *protocol)
{
    return starts_with(protocol->place->facts.gpu_binding, "per_task");
}

/* LINK: a rank must know its application's MPI before it can start one. The GPUs need not wait. */

static void begin_link(Protocol *protocol)
{
    Agent *agent = protocol->agent;
    const Place *place = protocol->place;
    bool first = place_is_first_on_node(place);
    /* A guess, used to start early: if it is wrong, one worker runs that need not have. */
    Texts visible = words(
        texts_lookup(protocol->comm->own->node->views.at[0]->environment, "CUDA_VISIBLE_DEVICES"),
        ",");
    bool own_view =
        is_bound_per_task(protocol) || (visible.count == 1 && !same(visible.at[0], "0"));
    agent->calls->take_on(agent, (Duties){.gpus = first || own_view,
                                          .host = first,
                                          .fabric = !protocol->request->apps.count});
    /* In a job of one node rank 0 is sure to lead, and can measure while the ranks meet. */
    if (first && is_root(protocol) && place->facts.size > 0 &&
        place->facts.size == place->facts.local_size) {
        lead(protocol);
        agent->calls->follow(agent, protocol->led_by = ROOT);
    }
    agent->calls->link(agent);
}

static bool has_linked(Protocol *protocol)
{
    return !protocol->agent->linking;
}

static double halfway(const Protocol *protocol)
{
    return deadline_halfway(protocol->deadline);
}

static void end_link(Protocol *protocol, bool overdue)
{
    if (overdue)
        protocol->agent->calls->stop_linking(protocol->agent);
}

/* START and MEET: MPI, or else a store, tells each rank who shares its node. */

static void begin_start(Protocol *protocol)
{
    Agent *agent = protocol->agent;
    agent->calls->take_on(agent, (Duties){.apps = place_is_first_on_node(protocol->place)});
    protocol->comm->transport->start(protocol->comm, agent->linked);
}

static bool has_started(Protocol *protocol)
{
    return protocol->comm->state != COMM_STARTING;
}

static void end_start(Protocol *protocol, bool overdue)
{
    if (overdue)
        protocol->comm->transport->give_up(protocol->comm);
}

static bool has_met(Protocol *protocol)
{
    return protocol->comm->state == COMM_SETTLED;
}

static double end_of_meeting(const Protocol *protocol)
{
    return meeting_end(protocol->comm);
}

static void end_meet(Protocol *protocol, bool overdue)
{
    (void)overdue;
    protocol->comm->state = COMM_SETTLED;
}

/* WORK: until the leader has no more tasks. */

static Duties duties_in_group(const Protocol *protocol)
{
    const Comm *comm = protocol->comm;
    const OwnFacts *own = comm->own;
    Duties duties = {.gpus = true, .apps = true};
    size_t position = 0;
    for (; comm->members[position].rank != comm->self; position++) {
        duties.gpus &= comm->members[position].keys.view != own->keys.view;
        duties.apps &= comm->members[position].keys.app != own->keys.app;
    }
    duties.gpus |= protocol->request->settings.backend == BACKEND_OPENCL;
    duties.host = position == 0;
    /* A meeting may have lacked some ranks, which MPI never does. */
    if (comm->over_mpi || !protocol->place->local_rank_known)
        own->rank->local_rank = (long long)position;
    if (comm->terms_differ)
        own->rank->terms = own->terms;
    return duties;
}

static void begin_work(Protocol *protocol)
{
    Comm *comm = protocol->comm;
    const Place *place = protocol->place;
    bool stands_for_node = place_is_first_on_node(place) || !place->local_rank_known,
         in_time = now() < due(protocol, DUE_WORK);
    bool all = stands_for_node && in_time;
    Duties duties =
        comm->members ? duties_in_group(protocol) : (Duties){.gpus = all, .host = all, .apps = all};
    duties.fabric = in_time;
    duties.launcher = is_root(protocol) && in_time && !comm->over_mpi && !comm->node_by_node &&
                      comm->own->rank->mpi_state != STATE_UNUSED;
    protocol->agent->calls->take_on(protocol->agent, duties);
    protocol->led_by = comm->members ? (int)comm->members[0].rank : comm->self;
    if (protocol->led_by == comm->self) {
        lead(protocol);
        /* Ranks that cannot agree on who measures must not all load one GPU. */
        protocol->leader->may_load =
            comm->members || stands_for_node || is_bound_per_task(protocol);
        leader_admit_members(protocol->leader);
    }
    if (is_root(protocol))
        protocol->root = root_open(comm, &protocol->request->settings);
    APPEND(comm->own->node->ranks, comm->own->rank);
    protocol->agent->calls->follow(protocol->agent, protocol->led_by);
}

static bool has_worked(Protocol *protocol)
{
    bool tasks_may_come = !protocol->released && (leads(protocol) || is_connected(protocol));
    return !tasks_may_come && !protocol->agent->calls->is_busy(protocol->agent);
}

static double end_of_work(const Protocol *protocol)
{
    return fmin(due(protocol, DUE_WORK),
                is_unreached(protocol) ? protocol->phase_start + UNREACHED_ROOT_SECONDS : INFINITY);
}

static void end_work(Protocol *protocol, bool overdue)
{
    Comm *comm = protocol->comm;
    /* Work that was never ordered leaves no busy worker behind, and must not pass for finished. */
    if (!protocol->released)
        comm->transport->note_stall(comm, NULL);
    protocol->released = true;
    if (protocol->leader)
        protocol->leader->released = true;
    protocol->agent->calls->stop(protocol->agent, overdue && now() >= due(protocol, DUE_WORK));
    comm_send(comm, protocol->led_by, MESSAGE_FINISHED,
              record_to_text(Node_type(), comm->own->node));
}

/* COLLECT, RECEIPT and DIRECT: three ways to the root, each tried when the last has failed. */

static bool has_collected(Protocol *protocol)
{
    return leader_has_all(protocol->leader) || !is_connected(protocol);
}

static void end_collect(Protocol *protocol, bool overdue)
{
    (void)overdue;
    comm_send(protocol->comm, ROOT, MESSAGE_NODE,
              record_to_text(Node_type(), leader_conclude(protocol->leader)));
}

static bool has_receipt(Protocol *protocol)
{
    return protocol->received || !is_connected(protocol);
}

static void end_receipt(Protocol *protocol, bool overdue)
{
    (void)overdue;
    if (!protocol->received)
        comm_send(protocol->comm, ROOT, MESSAGE_NODE, facts_for_root(protocol));
}

static bool has_second_way(const Protocol *protocol)
{
    return !is_root(protocol) && protocol->comm->over_mpi;
}

static void end_direct(Protocol *protocol, bool overdue)
{
    (void)overdue;
    Comm *comm = protocol->comm;
    if (protocol->received)
        return;
    comm->transport->note_stall(comm, NULL);
    comm->transport->fall_back(comm);
    if (comm->store_up)
        comm_send(comm, ROOT, MESSAGE_NODE, facts_for_root(protocol));
}

/* GATHER, SEARCH and LAST_TESTS: the root's side of those. */

static bool has_gathered(Protocol *protocol)
{
    const Root *root = protocol->root;
    return (root_has_all(root) && root->between.over) || !protocol->comm->mpi_up;
}

static void end_gather(Protocol *protocol, bool overdue)
{
    (void)overdue;
    Comm *comm = protocol->comm;
    conductor_stop(&protocol->root->between);
    if (root_has_all(protocol->root))
        return;
    if (comm->over_mpi)
        comm->transport->fall_back(comm);
    comm->transport->sweep(comm, due(protocol, DUE_NODE));
}

static bool has_searched(Protocol *protocol)
{
    return root_has_all(protocol->root) || !comm_is_up(protocol->comm);
}

static void end_search(Protocol *protocol, bool overdue)
{
    (void)overdue;
    Comm *comm = protocol->comm;
    if (comm->store_up)
        comm->transport->note_stall(comm, NULL);
    root_close(protocol->root);
    protocol->root->last.over |=
        !root_has_all(protocol->root) || (comm->over_mpi && comm->store_up);
}

static bool has_tested(Protocol *protocol)
{
    return protocol->root->last.over;
}

static void end_last_tests(Protocol *protocol, bool overdue)
{
    (void)overdue;
    conductor_stop(&protocol->root->last);
}

/* JUDGE and VERDICT */

static bool has_verdict(Protocol *protocol)
{
    return protocol->verdict != NOBODY;
}

static double never(const Protocol *protocol)
{
    (void)protocol;
    return INFINITY;
}

static double end_of_waiting(const Protocol *protocol)
{
    return fmin(due(protocol, DUE_VERDICT),
                is_unreached(protocol) ? protocol->phase_start + UNREACHED_RANK_SECONDS : INFINITY);
}

static void spread_verdict(Protocol *protocol, bool overdue)
{
    const char *text = format("%d", protocol->verdict);
    if (overdue)
        return;
    for (size_t i = 0; protocol->root && i < protocol->root->senders.count; i++)
        comm_send(protocol->comm, (int)protocol->root->senders.at[i], MESSAGE_VERDICT, text);
    if (protocol->leader)
        leader_pass_on(protocol->leader, MESSAGE_VERDICT, text);
}

typedef struct {
    const char *name;
    bool (*applies)(const Protocol *protocol); /* NULL for every rank */
    void (*begin)(Protocol *protocol);
    bool (*is_done)(Protocol *protocol);
    void (*end)(Protocol *protocol, bool overdue);
    Due due;
    double (*limit)(const Protocol *protocol); /* in place of `due` */
} PhaseRow;

/* clang-format off */
static const PhaseRow phases[] = {
    [PHASE_LINK]       = {"link",       NULL,           begin_link,  has_linked,    end_link,       .limit = halfway},
    [PHASE_START]      = {"start",      NULL,           begin_start, has_started,   end_start,      DUE_WORK},
    [PHASE_MEET]       = {"meet",       NULL,           NULL,        has_met,       end_meet,       .limit = end_of_meeting},
    [PHASE_WORK]       = {"work",       NULL,           begin_work,  has_worked,    end_work,       .limit = end_of_work},
    [PHASE_COLLECT]    = {"collect",    leads,          NULL,        has_collected, end_collect,    DUE_NODE},
    [PHASE_RECEIPT]    = {"receipt",    follows,        NULL,        has_receipt,   end_receipt,    DUE_RECEIPT},
    [PHASE_DIRECT]     = {"direct",     has_second_way, NULL,        has_receipt,   end_direct,     DUE_DIRECT},
    [PHASE_GATHER]     = {"gather",     is_root,        NULL,        has_gathered,  end_gather,     DUE_DIRECT},
    [PHASE_SEARCH]     = {"search",     is_root,        NULL,        has_searched,  end_search,     DUE_ROOT},
    [PHASE_LAST_TESTS] = {"last tests", is_root,        NULL,        has_tested,    end_last_tests, DUE_ROOT},
    [PHASE_JUDGE]      = {"judge",      is_root,        NULL,        has_verdict,   spread_verdict, .limit = never},
    [PHASE_VERDICT]    = {"verdict",    is_not_root,    NULL,        has_verdict,   spread_verdict, .limit = end_of_waiting},
    [PHASE_OVER]       = {"over"},
};
/* clang-format on */

const char *phase_name(Phase phase)
{
    return phases[phase].name;
}

void phase_enter(Protocol *protocol, Phase phase)
{
    while (phases[phase].applies && !phases[phase].applies(protocol))
        phase++;
    TRACE("phase %s", phase_name(phase));
    protocol->phase = phase;
    protocol->phase_start = now();
    if (phases[phase].begin)
        phases[phase].begin(protocol);
}

bool phase_advance(Protocol *protocol, double *limit)
{
    const PhaseRow *row = &phases[protocol->phase];
    *limit = row->limit ? row->limit(protocol) : due(protocol, row->due);
    bool done = row->is_done(protocol);
    if (!done && now() < *limit)
        return false;
    row->end(protocol, !done);
    phase_enter(protocol, protocol->phase + 1);
    return true;
}
