#include "comm/mpi_link.h"

#include <math.h>
#include <sys/wait.h>
#include <unistd.h>

#include "model/mpi.h"
#include "probe/identity.h"
#include "util/clock.h"

/* About as long as the GPU worker takes to exit, which goes on meanwhile. */
static const double FINALIZE_SECONDS = 0.04;

static void enter_stage(const MpiLink *link, MpiStage stage)
{
    static const char *const phrases[] = {[STAGE_LOADING] = "loading the MPI library",
                                          [STAGE_ROLL_CALL] = "waiting for every rank to start",
                                          [STAGE_INIT] = "MPI_Init",
                                          [STAGE_COLLECTIVES] = "the first MPI collectives",
                                          [STAGE_ROUTING] = "gathering the facts",
                                          [STAGE_TESTING] = "testing MPI",
                                          [STAGE_FINALIZE] = "MPI_Finalize"};
    if (link->worker->channel.closed)
        return;
    link->worker->mpi_stage = stage;
    worker_enter_stage(link->worker, phrases[stage]);
}

static const Library *application_library(const Node *linked, const char *pattern)
{
    const Library *found = NULL;
    if (linked)
        EACH (app, linked->apps)
            EACH (library, app->libraries)
                if (library->path && matches(base_name(library->name), pattern) &&
                    (!found || (found->optional && !library->optional)))
                    found = library;
    return found;
}

/* An application that could not be read may well use MPI. */
static bool applications_lack_mpi(const Node *linked)
{
    if (!linked || !linked->apps.count)
        return false;
    EACH (app, linked->apps)
        if (app->problem || (app_mpi_libraries(app).count && !app->mpi_optional))
            return false;
    return true;
}

static bool family_is_chosen(const MpiLink *link)
{
    return link->settings->mpi && !same(link->settings->mpi, "auto");
}

static Spawn choose_library(const MpiLink *link, const Node *linked, const Library *own)
{
    const Launcher *launcher = &link->place->facts;
    const char *families =
        either(place_kind(link->place)->families,
               launcher->protocol == PROTOCOL_PMIX ? "openmpi,mpich" : "mpich,openmpi");
    Spawn how = {.inherit = true};
    APPEND(how.arguments,
           format("families=%s", family_is_chosen(link) ? link->settings->mpi : families));
    if (own)
        APPEND(how.arguments, format("library=%s", own->path));
    if (launcher->path)
        APPEND(how.arguments, format("launcher=%s", launcher->path));
    const Library *transport = application_library(linked, "libmpi_gtl_*");
    if (transport)
        APPEND(how.arguments, format("transports=%s", transport->path));
    else if (texts_contain(link->settings->require, "gpu-aware-mpi") && !own)
        APPEND(how.arguments, "transports=libmpi_gtl_cuda.so.0:libmpi_gtl_cuda.so");
    if (link->settings->passive)
        how.settings = words("MPIR_CVAR_ENABLE_GPU=0 MPICH_GPU_SUPPORT_ENABLED=0", " ");
    if (!launcher->name)
        APPEND(how.settings, "OMPI_MCA_ess_singleton_isolated=1"); /* no daemon for one process */
    return how;
}

static void record_library(OwnFacts *own, Texts facts)
{
    own->rank->mpi_state = VALUE_OF(MpiState, texts_lookup(facts, "state"));
    own->rank->mpi_error = texts_lookup(facts, "error");
    own->rank->mpi_broken = texts_lookup(facts, "broken") != NULL;
    if (!texts_lookup(facts, "path"))
        return;
    Mpi *mpi = NEW(Mpi);
    mpi->family = VALUE_OF(MpiFamily, texts_lookup(facts, "family"));
    mpi->path = texts_lookup(facts, "path");
    mpi->version = texts_lookup(facts, "version");
    mpi->build = texts_lookup(facts, "build");
    mpi->launcher = texts_lookup(facts, "launcher");
    mpi->gl_plugin = texts_lookup(facts, "gl_plugin");
    mpi->pmix = texts_lookup(facts, "pmix") != NULL;
    own->rank->mpi = mpi->id = key_text(text_hash(format("%s %s", mpi->path, mpi->build)));
    APPEND(own->node->mpis, mpi);
}

static void hear_library(MpiLink *link, Texts facts)
{
    OwnFacts *own = link->comm->own;
    record_library(own, facts);
    if (own->rank->mpi_state == STATE_WAITING && !link->place->facts.broken) {
        JoinRequest request = {.keys = own->keys, .patience = link->comm->deadline->timeout / 3};
        snprintf(request.host, sizeof request.host, "%s", own->node->hostname);
        channel_send(&link->worker->channel, MESSAGE_JOIN, 0, &request, sizeof request);
        enter_stage(link, STAGE_INIT);
        return;
    }
    if (link->place->facts.broken)
        own->rank->mpi_state = STATE_ALONE;
    /* srun starts jobs of every kind, so there only a stated MPI has to exist. */
    else if (!place_kind(link->place)->mpiexec && !link->has_apps && !family_is_chosen(link))
        own->rank->mpi_optional = true;
    worker_dismiss(link->worker);
}

static void hear_world(MpiLink *link, const World *world)
{
    OwnFacts *own = link->comm->own;
    link->world = *world;
    enter_stage(link, STAGE_COLLECTIVES);
    if (world->gpu_aware >= 0 && !link->settings->passive)
        own->node->mpis.at[0]->gpu_aware = world->gpu_aware ? "yes" : "no";
    own->node->mpis.at[0]->cuda_switched_off = world->cuda_switched_off;
    if (world->size < link->comm->size) {
        own->rank->mpi_state = STATE_ALONE;
        own->rank->world_size = world->size;
    } else {
        link->comm->size = world->size;
    }
}

static void hear_hosts(Comm *comm, const char *names)
{
    comm->hosts = allocate((size_t)comm->size * sizeof *comm->hosts);
    for (size_t rank = 0; rank < (size_t)comm->size; rank++)
        comm->hosts[rank] = names + rank * HOST_NAME_BYTES;
}

static void hear_keys(Comm *comm, const RankKeys *keys)
{
    Groups seen = {0};
    for (int rank = 0; rank < comm->size; rank++)
        if ((!rank || keys[rank].node != keys[rank - 1].node) &&
            groups_add(&seen, key_text(keys[rank].node), comm)->items.count == 1)
            numbers_add(&comm->leaders, rank);
}

static void hear_joined(MpiLink *link, const Joined *joined)
{
    Comm *comm = link->comm;
    Rank *rank = comm->own->rank;
    if (rank->mpi_state == STATE_ALONE) {
        link->relay.state = link->relay.state == RELAY_PASSING ? RELAY_PARTING : link->relay.state;
        channel_send(&link->worker->channel, MESSAGE_FINALIZE, 0, NULL, 0);
        return;
    }
    rank->reached_by = (Texts){0};
    rank->rank = comm->self = link->world.rank;
    rank->mpi_state = STATE_JOINED;
    rank->channel = CHANNEL_MPI;
    rank->shared_leader = joined->shared_leader;
    rank->shared_size = joined->shared_size;
    comm->members = joined->members;
    comm->member_count = (size_t)joined->count;
    comm->terms_differ = joined->terms_differ;
    comm->over_mpi = comm->mpi_up = true;
    enter_stage(link, STAGE_ROUTING);
}

static void end_trial(MpiLink *link, Result *result)
{
    result->id = link->trials.at[0]->id;
    memmove(link->trials.at, link->trials.at + 1, --link->trials.count * sizeof(Task *));
    comm_send(link->comm, ROOT, MESSAGE_DONE, record_to_text(Result_type(), result));
}

static void hear_reading(MpiLink *link, const MpiReading *reading)
{
    static const TrialOutcome outcomes[] = {[READING_OK] = TRIAL_OK,
                                            [READING_WRONG] = TRIAL_WRONG,
                                            [READING_LATE] = TRIAL_TIMEOUT,
                                            [READING_ERROR] = TRIAL_ERROR};
    Result *result = NEW(Result);
    Trial *trial = &result->trial;
    trial->outcome = outcomes[reading->outcome];
    trial->bytes = (long long)reading->bytes;
    trial->gbps = reading->gbps;
    trial->latency_us = reading->latency_us;
    trial->wrong_words = reading->wrong_words ? reading->wrong_words : UNKNOWN;
    trial->disturbed = reading->disturbed;
    trial->detail = *reading->detail ? reading->detail : NULL;
    trial->idle_nics = words(reading->idle_nics, "\n");
    enter_stage(link, STAGE_ROUTING);
    end_trial(link, result);
}

static void hear(void *owner, Worker *worker, const Frame *frame)
{
    (void)worker;
    MpiLink *link = owner;
    Rank *rank = link->comm->own->rank;
    switch (frame->kind) {
    case MESSAGE_LIBRARY:
        hear_library(link, split(frame->body, "\n"));
        break;
    case MESSAGE_WORLD:
        hear_world(link, (const World *)frame->body);
        break;
    case MESSAGE_HOSTS:
        if (rank->mpi_state != STATE_ALONE)
            hear_hosts(link->comm, frame->body);
        break;
    case MESSAGE_KEYS:
        if (rank->mpi_state != STATE_ALONE)
            hear_keys(link->comm, (const RankKeys *)frame->body);
        break;
    case MESSAGE_REACHED:
        APPEND(rank->reached_by, format("%d", frame->peer));
        break;
    case MESSAGE_LARGE_MESSAGE:
        rank->large_message = frame->body;
        break;
    case MESSAGE_JOINED:
        hear_joined(link, (const Joined *)frame->body);
        break;
    case MESSAGE_TEST:
        hear_reading(link, (const MpiReading *)frame->body);
        break;
    case MESSAGE_PARTED:
        link->parted = true;
        break;
    case MESSAGE_FINALIZE:
        link->finalized = link->comm->over_mpi;
        break;
    default:
        comm_deliver(link->comm, frame->peer, frame->kind, frame->body);
    }
}

static void lose(void *owner, Worker *worker)
{
    (void)worker;
    mpi_link_drop(owner);
}

void mpi_link_start(MpiLink *link, const Node *linked)
{
    const Launcher *launcher = &link->place->facts;
    Rank *rank = link->comm->own->rank;
    const Library *own =
        family_is_chosen(link) ? NULL : application_library(linked, MPI_LIBRARY_PATTERN);
    bool stated = family_is_chosen(link) || (own && !applications_lack_mpi(linked));
    /* Whoever names a folder to meet in knows that the launcher offers MPI nothing. */
    if (same(link->settings->mpi, "none") || place_kind(link->place)->never_mpi ||
        link->settings->ps || (link->settings->meet && !stated && !launcher->protocol)) {
        rank->mpi_state = STATE_UNUSED;
        link->relay.state = RELAY_ENDED;
        return;
    }
    rank->mpi_optional = !stated && (!launcher->name || applications_lack_mpi(linked));
    Spawn how = choose_library(link, linked, own);
    how.replaced = link->relay.pmi.fd;
    how.replacement = relay_open(&link->relay, link->pool->loop);
    link->worker = pool_start(link->pool, WORKER_MPI, "mpi", how, (Listener){hear, lose, link});
    enter_stage(link, STAGE_LOADING);
    if (how.replacement)
        close(how.replacement);
}

static void heed_roll(MpiLink *link)
{
    Worker *worker = link->worker;
    if (!worker->live || worker->mpi_stage != STAGE_ROLL_CALL)
        return;
    if (link->relay.roll == ROLL_BROKEN) {
        mpi_link_drop(link);
        return;
    }
    enter_stage(link, STAGE_INIT);
    /* Different builds usually hang, but some work together, and only trying tells. */
    if (link->relay.roll == ROLL_DIFFERENT)
        link->init_by = now() + 3 + link->comm->size * 0.02;
}

bool mpi_link_has_settled(MpiLink *link)
{
    Relay *relay = &link->relay;
    Worker *worker = link->worker;
    if (!worker || link->comm->over_mpi)
        return true;
    /* The roll call waits for the library's first word, or for its end. */
    if (relay->state == RELAY_HOLDING && (relay->greeting || !worker->live)) {
        if (worker->live)
            enter_stage(link, STAGE_ROLL_CALL);
        relay_call_roll(relay, worker->live ? link->comm->own->node->mpis.at[0]->build : NULL);
    }
    if (relay->state == RELAY_CALLING_ROLL)
        return false;
    heed_roll(link);
    if (worker->live && link->init_by > 0 && now() >= link->init_by)
        mpi_link_drop(link);
    return !worker->live;
}

bool mpi_link_dooms_step(const MpiLink *link)
{
    return link->place->keys_per_rank && link->worker && !link->worker->pid &&
           WIFSIGNALED(link->worker->wait_status);
}

void mpi_link_drop(MpiLink *link)
{
    Comm *comm = link->comm;
    Worker *worker = link->worker;
    Rank *rank = comm->own->rank;
    comm->mpi_up = false;
    if (link->finalized) {
        worker_dismiss(worker);
        return;
    }
    /* Slurm ends a step one second after a PMIx client is killed, which is before the report. */
    Incident *incident = link->place->keys_per_rank && !worker->channel.closed
                             ? worker_abandon(worker)
                             : worker_fail(worker, now() + comm->deadline->step);
    if (comm->self != ROOT && mpi_link_dooms_step(link))
        own_complain(comm->own, format("the MPI worker %s (stage: %s)",
                                       process_fate(worker->wait_status), incident->stage));
    const Task *trial = link->trials.count ? link->trials.at[0] : NULL;
    bool crashed = incident->kind == INCIDENT_CRASHED && !incident_is_a_kill(incident);
    if (rank->mpi_state == STATE_ALONE)
        return;
    if (crashed && incident->mpi_stage == STAGE_INIT) {
        rank->mpi_state = STATE_FAILED;
        rank->mpi_error = incident->detail;
    } else if (crashed && comm->self == ROOT && trial && trial->action == TASK_DEVICE_BUFFER &&
               !trial->preparing) {
        /* That is how most libraries answer a device buffer. */
        Result *result = NEW(Result);
        result->trial.outcome = TRIAL_ERROR;
        result->trial.detail = either(incident->detail, "the MPI worker died");
        end_trial(link, result);
    } else {
        rank->mpi_state = rank->mpi_state ? rank->mpi_state : STATE_WAITING;
        own_record(comm->own, incident);
    }
}

void mpi_link_send(MpiLink *link, int to, MessageKind kind, const char *body)
{
    channel_send(&link->worker->channel, kind, to, body, strlen(body));
}

void mpi_link_run_trial(MpiLink *link, const Task *task)
{
    if (!link->comm->mpi_up || !task->members.count)
        return;
    MpiTest test = {.kind = TEST_PINGPONG, .seconds = task->seconds};
    if (task->action == TASK_DEVICE_BUFFER)
        test.kind = task->preparing ? TEST_PREPARE_BUFFER : TEST_SEND_BUFFER;
    const Endpoint *peer = task->members.at[task->position ? 0 : task->members.count - 1];
    APPEND(link->trials, (Task *)task);
    enter_stage(link, STAGE_TESTING);
    worker_enter_stage(link->worker, action_in_words(task->action));
    channel_send(&link->worker->channel, MESSAGE_TEST, (int)peer->rank, &test, sizeof test);
}

bool mpi_link_finalize(MpiLink *link)
{
    Worker *worker = link->worker;
    const Comm *comm = link->comm;
    /* MPICH over UCX's TCP can hang in MPI_Finalize in a healthy job: one rank waits for another
     * that is already in the launcher's barrier. Where the command holds that connection, the
     * launcher is kept out of it, and a library that still hangs can be dropped. */
    if (link->relay.state == RELAY_PASSING && link->relay.pmi.greeted && !link->relay.pmi.second &&
        !link->relay.foreign)
        link->relay.state = RELAY_PARTING;
    enter_stage(link, STAGE_FINALIZE);
    channel_send(&worker->channel, MESSAGE_FINALIZE, 0, NULL, 0);
    while (worker->live && !link->parted && now() < deadline_due(comm->deadline, DUE_VERDICT))
        loop_turn(link->pool->loop, deadline_due(comm->deadline, DUE_VERDICT));
    bool dispensable = link->parted && link->relay.state == RELAY_PARTING;
    double limit = dispensable ? now() + FINALIZE_SECONDS + fmin(comm->size * 0.002, 2) : INFINITY;
    for (double until;
         worker->live && now() < (until = fmin(limit, deadline_due(comm->deadline, DUE_VERDICT)));)
        loop_turn(link->pool->loop, until);
    if (!link->finalized && !dispensable && comm->self == ROOT)
        own_complain(comm->own, "MPI_Finalize did not finish");
    return link->finalized || dispensable;
}
