/* A live run: the protocol, joined to real workers, a real transport, signals and the event loop.
 */
#include "run/run.h"

#include <math.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "comm/connection.h"
#include "config.h"
#include "model/status.h"
#include "probe/identity.h"
#include "run/protocol.h"
#include "run/watchdog.h"
#include "util/clock.h"
#include "util/trace.h"

typedef struct {
    timer_t id;
    bool made;
} Timer;

struct Job {
    Loop loop;
    Pool pool;
    Deadline deadline;
    Connection *connection;
    Watchdog watchdog;
    Protocol protocol;
    int signals;
    Timer timers[2];
    double armed_for, next_progress;
};

static volatile sig_atomic_t kept_status;

void run_keep_status(int status)
{
    kept_status = status;
}

double run_timeout(const Settings *settings, const Place *place)
{
    /* MPI_Init and the gather take longer in a very large job. */
    return settings->timeout_seconds > 0 ? settings->timeout_seconds
                                         : 30 + floor(place_least_size(place) / 1000.0) * 3;
}

static void give_up(int signal)
{
    static const char message[] =
        "gpumuster: stalled outside its workers, perhaps on a file system\n";
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)signal, (void)written;
    _exit(kept_status | STATUS_UNFINISHED);
}

static void arm(Timer *timer, int signal, double at)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    timer->made = timer->made || timer_create(CLOCK_MONOTONIC, &event, &timer->id) == 0;
    struct itimerspec when = {.it_value = {(time_t)at, (long)((at - floor(at)) * 1e9)}};
    if (timer->made)
        timer_settime(timer->id, TIMER_ABSTIME, &when, NULL);
}

/* One for the few calls that the command makes itself, and one that ends even a rank that has been
 * stopped. */
static void arm_last_resorts(Job *job)
{
    double last = deadline_due(&job->deadline, DUE_VERDICT);
    if (last == job->armed_for)
        return;
    job->armed_for = last;
    signal(SIGALRM, give_up);
    arm(&job->timers[0], SIGALRM, last + 1.3);
    arm(&job->timers[1], SIGKILL, last + 1.6);
}

static struct pollfd watch_signals(void *context)
{
    return (struct pollfd){.fd = ((const Job *)context)->signals, .events = POLLIN};
}

static const char *present_stage(const Job *job)
{
    const Crew *crew = job->watchdog.crew;
    const Worker *mpi = job->connection->mpi.worker, *gpu = crew->gpu;
    if (crew->fabric.task)
        return crew->fabric.worker->stage;
    if (worker_is_live(mpi) && !job->connection->comm.over_mpi)
        return mpi->stage;
    if (worker_is_busy(gpu))
        return gpu->stage;
    return job->protocol.phase == PHASE_MEET ? "meeting the other ranks" : "gathering the facts";
}

static void attend_signals(void *context, short events)
{
    Job *job = context;
    OwnFacts *own = job->connection->comm.own;
    struct signalfd_siginfo signal;
    if (!events || read(job->signals, &signal, sizeof signal) != sizeof signal || own->interrupted)
        return;
    Incident *incident = NEW(Incident);
    incident->kind = INCIDENT_INTERRUPTED;
    incident->stage = present_stage(job);
    incident->detail = signal.ssi_signo == SIGINT    ? "SIGINT"
                       : signal.ssi_signo == SIGTERM ? "SIGTERM"
                                                     : "SIGHUP";
    own_record(own, incident);
    protocol_interrupt(&job->protocol);
}

static void catch_signals(Job *job)
{
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    struct sigaction hangup;
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN) /* as nohup has it */
        sigaddset(&ending, SIGHUP);
    sigprocmask(SIG_BLOCK, &ending, NULL);
    job->signals = signalfd(-1, &ending, SFD_CLOEXEC | SFD_NONBLOCK);
    loop_add(&job->loop, (Source){watch_signals, attend_signals, job});
}

static OwnFacts *take_own_facts(const Request *request, const Place *place)
{
    OwnFacts *own = identity_take(place, &request->settings, request->apps);
    if (request->facts)
        own_merge(own, own->node, record_to_text(Node_type(), request->facts), WORKER_NONE);
    own->rank->gpus_per_rank = request->gpus_per_rank;
    own->rank->usage_error = request->usage_error;
    if (request->usage_error || same(request->gpus_per_rank, "0"))
        own->keys.view = 0;
    return own;
}

static Job *open_job(const Request *request, const Place *place)
{
    Job *job = allocate(sizeof *job);
    trace_open(place->rank, request->start);
    TRACE("gpumuster " PACKAGE_VERSION " under %s: rank %d of %d, local rank %d of %lld, store %s",
          place_kind(place)->title, place->rank, place_least_size(place), place->local_rank,
          place->facts.local_size, either(NAME_OF(ChannelKind, place->store), "none"));
    job->pool.loop = &job->loop;
    job->deadline = deadline_for(request->start, run_timeout(&request->settings, place),
                                 place_least_size(place));
    arm_last_resorts(job);
    prctl(PR_SET_CHILD_SUBREAPER, 1); /* so that a worker's own children can be waited for too */
    catch_signals(job);
    job->connection = connection_open(place, &request->settings, request->apps.count,
                                      take_own_facts(request, place), &job->deadline, &job->pool);
    Comm *comm = &job->connection->comm;
    job->watchdog = (Watchdog){.crew = crew_open(request, comm, &job->pool), .awake = now()};
    job->protocol = (Protocol){.request = request,
                               .place = place,
                               .comm = comm,
                               .agent = &job->watchdog.crew->agent,
                               .deadline = &job->deadline};
    return job;
}

static void show_long_round(Job *job)
{
    const double every = 5;
    const Protocol *protocol = &job->protocol;
    if (!protocol->root || !protocol->request->progress.long_round || now() < job->next_progress)
        return;
    const char *state = conductor_progress(&protocol->root->last, every);
    if (!state)
        return;
    protocol->request->progress.long_round(state);
    job->next_progress = now() + every;
}

/* Until the protocol comes to that phase, or passes it by. */
static void run_until(Job *job, Phase phase)
{
    for (;;) {
        watchdog_mind(&job->watchdog);
        connection_mind(job->connection);
        double next = protocol_advance(&job->protocol);
        arm_last_resorts(job);
        show_long_round(job);
        if (job->protocol.phase >= phase)
            return;
        loop_turn(&job->loop, fmin(next, job->watchdog.next_look));
    }
}

/* A rank that has met nobody takes the node's other ranks to be like itself, unless each may have
 * its own GPU. */
static void assume_siblings(const Place *place, const OwnFacts *own, Node *node)
{
    const Launcher *launcher = &place->facts;
    if (!place_is_first_on_node(place) || words(getenv("CUDA_VISIBLE_DEVICES"), ",").count == 1 ||
        own->node->views.at[0]->denied.count || launcher->local_size > MAX_CPUS)
        return;
    for (long long local = 1; local < launcher->local_size; local++) {
        Rank *rank = NEW(Rank);
        rank->rank = launcher->size == launcher->local_size ? local : UNKNOWN;
        rank->local_rank = local;
        rank->view = own->rank->view;
        rank->gpus_per_rank = own->rank->gpus_per_rank;
        rank->assumed = true;
        APPEND(node->ranks, rank);
    }
}

Outcome run_check(const Request *request, const Place *place)
{
    Job *job = open_job(request, place);
    const Comm *comm = &job->connection->comm;
    const Deadline *deadline = &job->deadline;
    protocol_begin(&job->protocol);
    run_until(job, PHASE_JUDGE);
    Outcome outcome = {.job = job};
    if (!job->protocol.root)
        return outcome;
    Snapshot *snapshot = outcome.snapshot = root_conclude(job->protocol.root);
    outcome.reports = !comm->isolated || place_is_first_on_node(place) || !place->local_rank_known;
    if (comm->isolated)
        assume_siblings(place, comm->own, snapshot->nodes.at[0]);
    outcome.seconds_for_files =
        fmin(deadline->timeout / 3, fmax(deadline->end - now(), 0) + deadline->step / 2);
    if (comm->node_by_node &&
        (place_least_size(place) > place->facts.local_size || !place->local_rank_known))
        outcome.shared_within = deadline->end - deadline->start;
    snapshot->version = PACKAGE_VERSION;
    snapshot->time = utc_now();
    snapshot->options = request->settings;
    snapshot->seconds = now() - deadline->start;
    return outcome;
}

/* The status of a rank that heard no verdict. */
static int own_status(const Job *job)
{
    const OwnFacts *own = job->connection->comm.own;
    const Rank *rank = own->rank;
    const Worker *mpi = job->connection->mpi.worker;
    if (rank->usage_error)
        return STATUS_USAGE;
    if (rank->mpi_state == STATE_ALONE)
        return STATUS_JOB_FAULT; /* rank 0 is alone too, and reports it */
    if (rank->mpi_state == STATE_FAILED || rank->mpi_state == STATE_MISSING) {
        own_complain(
            own, format("MPI did not start: %s", either(rank->mpi_error, "no reason was given")));
        return STATUS_JOB_FAULT;
    }
    if (!own->interrupted)
        own_complain(own, format("no verdict came from rank 0 (stage: %s)",
                                 mpi ? mpi->stage : "meeting the other ranks"));
    return STATUS_UNFINISHED;
}

int run_finish(Job *job, int status)
{
    Protocol *protocol = &job->protocol;
    if (protocol->root)
        protocol_give_verdict(protocol, status);
    else
        run_until(job, PHASE_OVER);
    bool has_verdict = protocol->verdict != NOBODY, broken = protocol_is_broken(protocol);
    status = has_verdict ? protocol->verdict : own_status(job);
    /* A launcher that ends the job would not wait for the contexts to go. */
    worker_dismiss(job->watchdog.crew->fabric.worker);
    if (broken) {
        worker_end(job->watchdog.crew->gpu, now() + job->deadline.step);
        worker_end(job->watchdog.crew->fabric.worker, now() + job->deadline.step);
    }
    status = connection_close(job->connection, status, has_verdict, broken);
    Numbers stuck =
        pool_end(&job->pool, broken ? now() + 0.3 : deadline_due(&job->deadline, DUE_VERDICT));
    for (size_t i = 0; i < stuck.count; i++)
        own_complain(job->connection->comm.own,
                     format("process %lld is stuck in the kernel", stuck.at[i]));
    TRACE("exit status %d", status);
    return stuck.count && status != STATUS_USAGE ? status | STATUS_UNFINISHED : status;
}
