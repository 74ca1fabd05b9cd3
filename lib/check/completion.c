/* Work that did not finish. */
#include <math.h>

#include "check/judge.h"

static const char *worker_name(const Incident *incident)
{
    static const char *const names[] = {
        [WORKER_NONE] = "",        [WORKER_GPU] = "GPU", [WORKER_HOST] = "host",
        [WORKER_APP] = "app",      [WORKER_MPI] = "MPI", [WORKER_KVS] = "key-value store's",
        [WORKER_FABRIC] = "fabric"};
    return names[incident->worker];
}

static void describe(Observation *finding, const Node *node, const Incident *incident)
{
    if (incident->rank >= 0)
        numbers_add(&finding->ranks, incident->rank);
    const Gpu *gpu = finding->gpu = node ? FIND(node->gpus, incident->gpu) : NULL;
    if (incident->call)
        add_evidence(
            finding, node, "%s%s%s%s", gpu ? format("%s: ", gpu_label(gpu)) : "", incident->call,
            incident->kind == INCIDENT_STALLED
                ? format(" had not returned for %.0f s", incident->seconds)
                : " did not return",
            incident->waiting_for ? format(", and was waiting for %s", incident->waiting_for) : "");
    if (incident->stopped)
        add_evidence(finding, node, "the worker of rank %lld had been stopped by a signal",
                     incident->rank);
    if (incident->stuck_pid >= 0)
        add_evidence(finding, node, "process %lld is stuck in the kernel and outlived SIGKILL",
                     incident->stuck_pid);
    if (incident->detail)
        add_evidence(finding, node, "%s", one_line(incident->detail));
}

bool a_rank_left(const Snapshot *snapshot)
{
    EACH (node, snapshot->nodes)
        EACH (incident, node->incidents)
            if (incident->kind == INCIDENT_INTERRUPTED ||
                (incident->worker == WORKER_MPI &&
                 (incident->stopped || incident_is_a_kill(incident))))
                return true;
    return snapshot->incidents.count;
}

static bool is_mpi_wait(const Incident *incident)
{
    return incident->worker == WORKER_MPI && incident->kind == INCIDENT_STALLED &&
           !incident->stopped && incident->mpi_stage != STAGE_LOADING;
}

/* A library that loses a peer exits, aborts (6), writes to its closed socket (13), or meets the
 * alarm that bounds its leave from the launcher (14). */
static bool mpi_gave_up(const Incident *incident)
{
    long long signal = incident->signal;
    return incident->worker == WORKER_MPI && incident->kind == INCIDENT_CRASHED &&
           (signal <= 0 || signal == 6 || signal == 13 || signal == 14);
}

/* A slow start, a hung file system, a wait in MPS's queue and a pause all take time too. */
static bool driver_is_hung(const Judge *judge, const Node *node, const Incident *incident)
{
    const Settings *options = options_of(judge, node);
    if (!incident->call || incident->stopped || incident->waiting_for)
        return false;
    EACH (view, node->views)
        if (view->mps)
            return false;
    EACH (gpu, node->gpus)
        if (gpu->mps || (gpu->measured.disturbed && same(gpu->id, incident->gpu)))
            return false;
    /* Another worker's start holds the driver's lock. */
    bool starting = false;
    EACH (other, node->incidents)
        starting |= other->starting;
    return incident->seconds >= (starting && incident->stuck_pid < 0
                                     ? THRESHOLD_OF(options, HUNG_START_SECONDS)
                                     : THRESHOLD_OF(options, HUNG_CALL_SECONDS));
}

static ReasonId reason_for_crash(const Incident *incident)
{
    if (incident->worker != WORKER_MPI)
        return incident_is_a_kill(incident) ? WORKER_CRASHED_KILLED : WORKER_CRASHED_DIED;
    if (mpi_gave_up(incident))
        return WORKER_CRASHED_MPI_GAVE_UP;
    return incident_is_a_kill(incident) ? WORKER_CRASHED_MPI_KILLED : WORKER_CRASHED_MPI_DIED;
}

static ReasonId reason_for_stall(const Judge *judge, const Node *node, const Incident *incident)
{
    if (is_mpi_wait(incident))
        return incident->mpi_stage == STAGE_ROUTING ? STALLED_NODE_WAIT : STALLED_MPI_WAIT;
    if (incident->worker == WORKER_MPI)
        return STALLED_MPI_WORKER;
    if (driver_is_hung(judge, node, incident))
        return STALLED_DRIVER;
    return incident->starting && !incident->waiting_for && !incident->stopped ? STALLED_START
                                                                              : STALLED_WORKER;
}

/* MPI may pick an address that every node has, such as a container bridge's, and hang on it. */
static void add_shared_addresses(const Judge *judge, Observation *finding)
{
    Groups owners = {0};
    EACH (node, judge->snapshot->nodes)
        EACH (address, node->addresses)
            groups_add(&owners, address, node);
    EACH (group, owners) {
        const Node *first = group->items.at[0], *last = group->items.at[group->items.count - 1];
        if (same(first->boot_id, last->boot_id))
            continue;
        add_evidence(finding, NULL, "%zu machines have the same address %s", group->items.count,
                     group->key);
        finding->fix =
            "Keep MPI off that interface: -iface, UCX_NET_DEVICES or btl_tcp_if_exclude.";
    }
}

static Observation *report(Judge *judge, const Node *node, const Incident *incident)
{
    const char *stage = either(incident->stage, "working");
    const char *when = format("%s %s", matches(stage, "@(MPI_|the )*") ? "in" : "while", stage);
    Observation *finding;
    if (incident->kind == INCIDENT_INTERRUPTED) {
        finding = observe(judge, INTERRUPTED_SIGNAL, node);
        add_evidence(finding, node, "%s", when);
    } else if (incident->kind == INCIDENT_GARBLED) {
        finding = observe(judge, WORKER_CRASHED_GARBLED, node);
    } else if (incident->kind == INCIDENT_CRASHED) {
        finding = observe_as(judge, reason_for_crash(incident), node, "The %s worker died %s.",
                             worker_name(incident), when);
    } else {
        ReasonId reason = reason_for_stall(judge, node, incident);
        finding =
            reason == STALLED_DRIVER
                ? observe_as(judge, reason, node, "The GPU driver stopped answering %s.", when)
                : observe_as(judge, reason, node, "The %s worker ran out of time %s.",
                             worker_name(incident), when);
    }
    describe(finding, node, incident);
    /* A check that puts less load on the GPU does not show that this has gone. */
    const Settings *options = options_of(judge, node);
    if (finding->gpu && !options->passive)
        finding->retest =
            gpu_was_measured(finding->gpu) && options->deep ? CHECK_MEMORY : CHECK_DATA;
    return finding;
}

static void check_start_time(Judge *judge, const Node *node)
{
    double seconds = UNKNOWN;
    bool persistent = node->gpus.count;
    EACH (view, node->views)
        seconds = fmax(seconds, view->start_seconds);
    EACH (incident, node->incidents)
        if (incident->starting && !incident->waiting_for && incident->kind == INCIDENT_STALLED)
            seconds = fmax(seconds, incident->seconds);
    EACH (gpu, node->gpus)
        persistent &= gpu->health.persistence_mode == 1;
    if (seconds > THRESHOLD_OF(options_of(judge, node), SLOW_START_SECONDS) && !persistent &&
        !node_was_paused(node))
        add_evidence(observe(judge, PERSISTENCE_OFF_SLOW_START, node), node, "%.0f s", seconds);
}

static void check_terms(Judge *judge, const Node *node)
{
    EACH (rank, node->ranks) {
        if (!rank->terms)
            continue;
        Observation *finding = observe(judge, OPTIONS_DIFFER_RANKS, node);
        add_rank(finding, rank);
        add_evidence(finding, node, "%s", rank->terms);
    }
}

/* Whether the ranks that waited in MPI had no need of it, and waited for one that has none. */
static bool mpi_is_dispensable(const Snapshot *snapshot)
{
    bool one_lacks_it = false;
    EACH (node, snapshot->nodes) {
        EACH (rank, node->ranks) {
            if (!rank->mpi_optional && rank->mpi_state == STATE_WAITING)
                return false;
            one_lacks_it |= rank->mpi_optional &&
                            (rank->mpi_state == STATE_FAILED || rank->mpi_state == STATE_ALONE ||
                             rank->mpi_state == STATE_MISSING || rank->mpi_state == STATE_UNSERVED);
        }
    }
    return one_lacks_it;
}

static void report_silence(Judge *judge, const Incident *incident)
{
    bool unread = incident->kind == INCIDENT_UNREAD;
    Observation *finding =
        observe_absent(judge, unread ? STALLED_UNREAD : STALLED_SILENT, incident->host);
    if (!unread)
        finding->summary = format("Ranks never answered while the others were %s.",
                                  either(incident->stage, "working"));
    describe(finding, NULL, incident);
}

void check_completion(Judge *judge)
{
    const Snapshot *snapshot = judge->snapshot;
    cover(judge, CHECK_COMPLETION, EVERYWHERE);
    EACH (incident, snapshot->incidents)
        report_silence(judge, incident);
    bool dispensable = mpi_is_dispensable(snapshot), hinted = false;
    EACH (node, snapshot->nodes) {
        check_start_time(judge, node);
        check_terms(judge, node);
        EACH (incident, node->incidents) {
            if (dispensable && (is_mpi_wait(incident) || mpi_gave_up(incident)))
                continue;
            Observation *finding = report(judge, node, incident);
            if (is_mpi_wait(incident) && !hinted)
                add_shared_addresses(judge, finding);
            hinted |= is_mpi_wait(incident);
        }
    }
}
