#include "run/protocol.h"

#include <math.h>

#include "comm/meeting.h"
#include "model/net_settings.h"
#include "model/policy.h"
#include "util/clock.h"

void protocol_begin(Protocol *protocol)
{
    protocol->led_by = protocol->verdict = NOBODY;
    phase_enter(protocol, PHASE_LINK);
}

static double seconds_of(const Protocol *protocol, Extension extension)
{
    const Settings *settings = &protocol->request->settings;
    double ranks = protocol->comm->size;
    if (extension == EXTENSION_BURN)
        return fmax(settings->burn_seconds, 0);
    if (settings->timeout_seconds > 0)
        return 0;
    /* For the fabric: a start of NCCL, a search, and a collective across the job. */
    return THRESHOLD_OF(settings, HUNG_START_SECONDS) +
           (extension == EXTENSION_FABRIC ? 60 + 20 * log2(ranks) + ranks / 4 : 0);
}

static void extend(Protocol *protocol, Extension extension, bool from_root)
{
    if (extension >= EXTENSIONS || protocol->granted[extension] ||
        protocol->comm->own->interrupted || seconds_of(protocol, extension) <= 0)
        return;
    protocol->granted[extension] = true;
    protocol->spread[extension] = from_root;
    protocol->deadline->end += seconds_of(protocol, extension);
}

static void mind_extensions(Protocol *protocol)
{
    Comm *comm = protocol->comm;
    const Test *test = protocol->leader ? conductor_test(&protocol->leader->conductor) : NULL;
    if (protocol->agent->wants_time)
        extend(protocol, EXTENSION_START, false);
    if (test && test->action == TASK_BURN)
        extend(protocol, EXTENSION_BURN, false);
    if (protocol->phase == PHASE_LAST_TESTS && !protocol->root->last.over &&
        fabric_is_wanted(&protocol->request->settings))
        extend(protocol, EXTENSION_FABRIC, false);
    for (Extension extension = 0; extension < EXTENSIONS; extension++) {
        if (!protocol->granted[extension] || protocol->spread[extension] || !comm_is_up(comm))
            continue;
        protocol->spread[extension] = true;
        for (int rank = 0; rank < (comm->self == ROOT ? comm->size : 1); rank++)
            if (rank != comm->self)
                comm_send(comm, rank, MESSAGE_EXTEND, format("%d", extension));
    }
}

static void hear_task(Protocol *protocol, const Message *message)
{
    Comm *comm = protocol->comm;
    Task *task = NEW(Task);
    const char *error = "the task is unknown";
    bool read = record_merge(Task_type(), task, message->body, &error);
    const Test *test = schedule_find(task->action);
    if (!read || (!test && task->action != TASK_MEASURE))
        own_record(comm->own, incident_garbled(WORKER_NONE, error));
    else if (test && test->worker == WORKER_MPI)
        comm->transport->run_trial(comm, task);
    else if (message->peer == (task->shares.count ? ROOT : protocol->led_by))
        protocol->agent->calls->assign(protocol->agent, task);
}

static void hear_result(Protocol *protocol, const Message *message)
{
    Result *result = NEW(Result);
    const char *error;
    if (!record_merge(Result_type(), result, message->body, &error)) {
        own_record(protocol->comm->own, incident_garbled(WORKER_NONE, error));
        return;
    }
    Track track = conductor_of_task(result->id);
    if (protocol->root && (track == TRACK_JOB || track == TRACK_LAST))
        root_hear_result(protocol->root, message->peer, result);
    else if (protocol->leader)
        leader_hear_result(protocol->leader, message->peer, result);
}

static void hear(Protocol *protocol, const Message *message)
{
    switch (message->kind) {
    case MESSAGE_HELLO:
    case MESSAGE_GROUP:
        meeting_hear(protocol->comm, message);
        break;
    case MESSAGE_TASK:
        hear_task(protocol, message);
        break;
    case MESSAGE_DONE:
        hear_result(protocol, message);
        break;
    case MESSAGE_CANCEL:
        protocol->agent->calls->cancel(protocol->agent);
        break;
    case MESSAGE_WITHDRAW:
    case MESSAGE_RELEASE:
        if (message->peer == protocol->led_by) {
            protocol->released = true;
            protocol->agent->calls->release(protocol->agent);
        } else if (protocol->leader) {
            leader_hear(protocol->leader, message);
        }
        break;
    case MESSAGE_NODE:
        if (protocol->root)
            root_hear_node(protocol->root, message->peer, message->body);
        break;
    case MESSAGE_RECEIVED:
        protocol->received = true;
        if (protocol->leader)
            leader_pass_on(protocol->leader, MESSAGE_RECEIVED, "");
        break;
    case MESSAGE_VERDICT:
        if (protocol->comm->self != ROOT)
            protocol->verdict = (int)(parse_count(message->body) % 256);
        break;
    case MESSAGE_EXTEND:
        extend(protocol, (Extension)parse_count(message->body), message->peer == ROOT);
        break;
    default:
        if (protocol->leader)
            leader_hear(protocol->leader, message);
    }
}

/* Others may be further on. What they say to a leader or a root waits until this rank is one. */
static bool must_wait(const Protocol *protocol, const Message *message)
{
    bool own = message->peer == protocol->comm->self;
    return protocol->phase < PHASE_WORK && !own && message->kind != MESSAGE_HELLO &&
           message->kind != MESSAGE_GROUP && message->kind != MESSAGE_EXTEND;
}

static void hear_all(Protocol *protocol)
{
    for (const Message *message;
         protocol->phase >= PHASE_WORK && (message = queue_take(&protocol->early));)
        hear(protocol, message);
    for (const Message *message; (message = comm_receive(protocol->comm));) {
        if (must_wait(protocol, message))
            queue_put(&protocol->early, message->kind, message->peer, message->body);
        else
            hear(protocol, message);
    }
}

/* Returns when they next have to be advanced. */
static double advance_roles(Protocol *protocol)
{
    double next = meeting_mind(protocol->comm);
    if (protocol->leader)
        next = fmin(next, leader_advance(protocol->leader));
    mind_extensions(protocol);
    if (protocol->root)
        next = fmin(next,
                    conductor_advance(protocol->phase < PHASE_LAST_TESTS ? &protocol->root->between
                                                                         : &protocol->root->last));
    return next;
}

double protocol_advance(Protocol *protocol)
{
    while (protocol->phase != PHASE_OVER) {
        hear_all(protocol);
        double next = advance_roles(protocol), limit;
        if (!protocol->comm->inbox.first && !phase_advance(protocol, &limit))
            return fmin(next, limit);
    }
    return INFINITY;
}

void protocol_interrupt(Protocol *protocol)
{
    const double step = 0.06; /* Open MPI follows SIGTERM with SIGKILL after a second */
    protocol->comm->own->interrupted = true;
    if (now() + DUE_WORK * step >= protocol->deadline->end)
        return;
    protocol->deadline->end = now() + DUE_WORK * step;
    protocol->deadline->step = step;
}

void protocol_give_verdict(Protocol *protocol, int status)
{
    protocol->verdict = status;
    protocol_advance(protocol);
}

bool protocol_is_broken(const Protocol *protocol)
{
    const Root *root = protocol->root;
    if (root)
        return !root_has_all(root) || root->last.has_stragglers;
    return protocol->verdict == NOBODY && protocol->comm->own->rank->mpi_state != STATE_ALONE;
}
