#include "cluster.h"

#include <math.h>

#include "check/check.h"
#include "comm/meeting.h"
#include "probe/turn.h"
#include "util/clock.h"

static const double LATENCY = 1e-4, SURVEY_SECONDS = 0.1, TASK_SECONDS = 0.02;

typedef struct {
    Comm comm;
    Agent agent;
    Place place;
    Deadline deadline;
    Protocol protocol;
    bool begun, dead, hung, surveying, surveyed, came_by_store;
    double asleep_until, wake;
    int leader, pending, generation;
    MessageQueue stored; /* for a rank that has not opened the store yet */
} Process;

typedef enum { WAKE, ARRIVAL, SURVEY_ENDS, TASK_ENDS, MPI_STARTS, SWEEP_ENDS } EventKind;

typedef struct {
    double time;
    size_t serial;
    EventKind kind;
    Process *process;
    Message message;
    const Task *task;
    int generation;
    bool by_store;
} Event;

static struct {
    const Scenario *scenario;
    Request request;
    Process *processes;
    LIST(Event) heap;
    double time;
    size_t serial;
    int in_mpi_init;
    Ending ending;
} world;

#define PROCESS_OF(pointer, member) ((Process *)((char *)(pointer)-offsetof(Process, member)))

/* No other check is about. */
bool turn_take(const char *gpu)
{
    return gpu;
}

void turn_share_all(void)
{
}

void turn_give_back_all(void)
{
}

static double world_time(void)
{
    return world.time;
}

static bool is_earlier(size_t a, size_t b)
{
    const Event *x = world.heap.at[a], *y = world.heap.at[b];
    return x->time < y->time || (x->time == y->time && x->serial < y->serial);
}

static void swap(size_t a, size_t b)
{
    Event *held = world.heap.at[a];
    world.heap.at[a] = world.heap.at[b];
    world.heap.at[b] = held;
}

static void plan(double time, Event event)
{
    Event *kept = allocate(sizeof *kept);
    *kept = event;
    kept->time = time;
    kept->serial = world.serial++;
    size_t at = world.heap.count++;
    world.heap.at[at] = kept;
    for (; at && is_earlier(at, (at - 1) / 2); at = (at - 1) / 2)
        swap(at, (at - 1) / 2);
}

static Event *next_event(void)
{
    swap(0, --world.heap.count);
    for (size_t at = 0, child; (child = 2 * at + 1) < world.heap.count; at = child) {
        child += child + 1 < world.heap.count && is_earlier(child + 1, child);
        if (!is_earlier(child, at))
            break;
        swap(at, child);
    }
    return world.heap.at[world.heap.count];
}

static void record_stall(Process *process, WorkerRole worker, MpiStage stage)
{
    Incident *incident = NEW(Incident);
    incident->kind = INCIDENT_STALLED;
    incident->worker = worker;
    incident->mpi_stage = stage;
    own_record(process->comm.own, incident);
}

static void open_store(Comm *comm)
{
    Process *process = PROCESS_OF(comm, comm);
    comm->store_up = true;
    for (const Message *message; (message = queue_take(&process->stored));)
        plan(now(),
             (Event){.kind = ARRIVAL, .process = process, .message = *message, .by_store = true});
}

static void start(Comm *comm, const Node *linked)
{
    const Scenario *scenario = world.scenario;
    comm->own->rank->mpi_state = scenario->over_mpi ? STATE_WAITING : STATE_UNUSED;
    if (!scenario->over_mpi) {
        open_store(comm);
        meeting_begin(comm);
    } else if (++world.in_mpi_init == scenario->ranks) {
        for (int rank = 0; rank < scenario->ranks; rank++)
            plan(now() + 0.05, (Event){.kind = MPI_STARTS, .process = &world.processes[rank]});
    }
}

static void give_up(Comm *comm)
{
    record_stall(PROCESS_OF(comm, comm), WORKER_MPI, STAGE_INIT);
    world.in_mpi_init--;
    open_store(comm);
    comm->state = COMM_SETTLED;
}

static void finish_mpi_start(Process *process)
{
    Comm *comm = &process->comm;
    int per_node = world.scenario->per_node, first = comm->self / per_node * per_node;
    if (comm->state != COMM_STARTING)
        return;
    Member *members = allocate((size_t)per_node * sizeof *members);
    for (int i = 0; i < per_node; i++)
        members[i] = (Member){world.processes[first + i].comm.own->keys, first + i};
    comm->members = members;
    comm->member_count = (size_t)per_node;
    comm->over_mpi = comm->mpi_up = true;
    comm->state = COMM_SETTLED;
    comm->own->rank->mpi_state = STATE_JOINED;
    comm->hosts = comm->self ? NULL : allocate((size_t)comm->size * sizeof *comm->hosts);
    for (int rank = 0; comm->hosts && rank < comm->size; rank++) {
        comm->hosts[rank] = world.processes[rank].comm.own->node->hostname;
        if (rank % per_node == 0)
            numbers_add(&comm->leaders, rank);
    }
}

static void send_message(Comm *comm, int to, MessageKind kind, const char *body)
{
    bool by_store =
        comm->store_up && (!comm->over_mpi || to == ROOT || world.processes[to].came_by_store);
    world.ending.messages++;
    if (by_store || comm->mpi_up)
        plan(now() + LATENCY, (Event){.kind = ARRIVAL,
                                      .process = &world.processes[to],
                                      .message = {kind, comm->self, body},
                                      .by_store = by_store});
}

static void arrive(Process *process, const Event *event)
{
    const Message *message = &event->message;
    if (event->by_store && !process->comm.store_up) {
        queue_put(&process->stored, message->kind, message->peer, message->body);
    } else if (event->by_store || process->comm.mpi_up) {
        world.processes[message->peer].came_by_store |= event->by_store;
        comm_deliver(&process->comm, message->peer, message->kind, message->body);
    }
}

static void expect(Comm *comm, int from)
{
}

static void sweep(Comm *comm, double after)
{
    plan(fmax(after, now()) + 0.01, (Event){.kind = SWEEP_ENDS, .process = PROCESS_OF(comm, comm)});
}

static void note_stall(Comm *comm, const char *stage)
{
    if (comm->mpi_up)
        record_stall(PROCESS_OF(comm, comm), WORKER_MPI, STAGE_ROUTING);
}

static bool is_answering(const Process *process)
{
    return !process->dead && (process->comm.mpi_up || process->comm.state == COMM_STARTING) &&
           process->asleep_until <= now();
}

static void run_trial(Comm *comm, const Task *task)
{
    const Process *peer =
        &world.processes[task->members.at[task->position ? 0 : task->members.count - 1]->rank];
    plan(now() + (is_answering(peer) ? TASK_SECONDS : fmax(task->seconds, 0)),
         (Event){.kind = TASK_ENDS, .process = PROCESS_OF(comm, comm), .task = task});
}

static void report_gpu(Process *process, bool measured)
{
    OwnFacts *own = process->comm.own;
    Node *node = NEW(Node);
    Gpu *gpu = NEW(Gpu);
    View *view = NEW(View);
    gpu->id = format("GPU-%d", process->comm.self);
    gpu->health = (Health){.read = true};
    if (measured)
        gpu->measured.h2d_gbps = gpu->measured.d2h_gbps = gpu->measured.read_gbps =
            gpu->measured.copy_gbps = 50;
    view->id = own->rank->view;
    view->listed = true;
    APPEND(view->gpus, gpu->id);
    APPEND(node->views, view);
    APPEND(node->gpus, gpu);
    const char *facts = record_to_text(Node_type(), node);
    own_merge(own, own->node, facts, WORKER_GPU);
    comm_send(&process->comm, process->leader, MESSAGE_FACTS, facts);
}

static void end_task(Process *process, const Event *event)
{
    const Task *task = event->task;
    const Test *test = schedule_find(task->action);
    Result *result = NEW(Result);
    result->id = task->id;
    result->bytes = task->preparing ? format("from %lld", task->rank) : NULL;
    if (test && test->trial && !task->preparing) {
        bool swapped = !test->preparing ||
                       same(task->swapped.at[0], format("from %lld", task->members.at[0]->rank));
        result->trial.outcome = swapped ? TRIAL_OK : TRIAL_WRONG;
        result->trial.gbps = 10;
    }
    if (test && test->worker == WORKER_MPI) {
        EACH (member, task->members)
            if (!is_answering(&world.processes[member->rank]))
                result->trial.outcome = TRIAL_TIMEOUT;
        comm_send(&process->comm, ROOT, MESSAGE_DONE, record_to_text(Result_type(), result));
    } else if (!process->hung && event->generation == process->generation) {
        process->pending--;
        world.ending.measurements += task->action == TASK_MEASURE;
        report_gpu(process, true);
        comm_send(&process->comm, process->leader, MESSAGE_DONE,
                  record_to_text(Result_type(), result));
    }
}

static void do_nothing(Agent *agent)
{
}

static void take_on(Agent *agent, Duties duties)
{
    Process *process = PROCESS_OF(agent, agent);
    if (!duties.gpus || process->surveying)
        return;
    process->surveying = true;
    process->pending++;
    plan(now() + SURVEY_SECONDS, (Event){.kind = SURVEY_ENDS, .process = process});
}

static void follow(Agent *agent, int leader)
{
    Process *process = PROCESS_OF(agent, agent);
    comm_send(&process->comm, process->leader = leader, MESSAGE_FACTS,
              record_to_text(Node_type(), process->comm.own->node));
    if (process->surveyed || !process->surveying)
        comm_send(&process->comm, leader, MESSAGE_SURVEYED, "");
}

static void strike(Process *process)
{
    const Scenario *scenario = world.scenario;
    if (world.ending.struck || !scenario->mishap.kind ||
        process != &world.processes[scenario->mishap.rank])
        return;
    world.ending.struck = true;
    process->dead = scenario->mishap.kind == MISHAP_DIES;
    process->hung = scenario->mishap.kind == MISHAP_WORKER_HANGS;
    process->asleep_until =
        now() + (scenario->mishap.kind == MISHAP_PAUSES ? scenario->mishap.seconds : 0);
    if (scenario->mishap.kind == MISHAP_PAUSES)
        process->comm.own->rank->paused_seconds = scenario->mishap.seconds;
    if (scenario->mishap.kind == MISHAP_LOSES_MPI && process->comm.mpi_up) {
        Incident *incident = NEW(Incident);
        incident->kind = INCIDENT_CRASHED;
        incident->worker = WORKER_MPI;
        incident->signal = 11;
        own_record(process->comm.own, incident);
        process->comm.mpi_up = false;
    }
    plan(process->asleep_until, (Event){.kind = WAKE, .process = process});
}

static void assign(Agent *agent, Task *task)
{
    Process *process = PROCESS_OF(agent, agent);
    if (task->action == world.scenario->mishap.action && !task->preparing)
        strike(process);
    process->pending++;
    plan(now() + (task->action == TASK_BURN ? task->settings.burn_seconds : TASK_SECONDS),
         (Event){.kind = TASK_ENDS,
                 .process = process,
                 .task = task,
                 .generation = process->generation});
}

static void cancel(Agent *agent)
{
    Process *process = PROCESS_OF(agent, agent);
    world.ending.replaced++;
    process->generation++;
    process->pending = 0;
    process->hung = false;
}

static bool is_busy(const Agent *agent)
{
    return PROCESS_OF(agent, agent)->pending > 0;
}

static void stop(Agent *agent, bool overdue)
{
    Process *process = PROCESS_OF(agent, agent);
    if (overdue && process->pending)
        record_stall(process, WORKER_GPU, STAGE_NONE);
    process->hung = true;
}

static void make_process(Process *process, int rank)
{
    static const Transport transport = {start,      give_up, send_message, expect,
                                        open_store, sweep,   note_stall,   run_trial};
    static const AgentCalls calls = {do_nothing, do_nothing, take_on, follow, assign,
                                     cancel,     do_nothing, is_busy, stop};
    const Scenario *scenario = world.scenario;
    int node = rank / scenario->per_node;
    OwnFacts *own = allocate(sizeof *own);
    *own = (OwnFacts){NEW(Node), NEW(Rank), {.node = (uint64_t)node, .view = (uint64_t)rank + 1}};
    *process = (Process){.place = {*NEW(Launcher), rank, rank % scenario->per_node, true},
                         .agent = {&calls},
                         .leader = NOBODY};
    process->place.facts.name = scenario->over_mpi ? LAUNCHER_SRUN : LAUNCHER_TORCHRUN;
    process->place.facts.size = scenario->ranks;
    process->place.facts.local_size = scenario->per_node;
    own->node->hostname = format("node%d", node);
    own->node->launcher = process->place.facts;
    own->rank->rank = rank;
    own->rank->local_rank = process->place.local_rank;
    APPEND(own->node->views, NEW(View));
    own->rank->view = own->node->views.at[0]->id = format("%d", rank);
    process->deadline = deadline_for(0, 30, scenario->ranks);
    process->comm = (Comm){.transport = &transport,
                           .own = own,
                           .deadline = &process->deadline,
                           .self = rank,
                           .size = scenario->ranks};
    process->protocol = (Protocol){&world.request, &process->place, &process->comm, &process->agent,
                                   &process->deadline};
    plan(0, (Event){.kind = WAKE, .process = process});
}

static void judge(Process *root)
{
    Ending *ending = &world.ending;
    ending->snapshot = root_conclude(root->protocol.root);
    ending->snapshot->options = world.scenario->settings;
    ending->status = check_snapshot(ending->snapshot).status;
    ending->judged_at = now();
    protocol_give_verdict(&root->protocol, ending->status);
    ending->broken = protocol_is_broken(&root->protocol);
}

/* Whether the process can still run after the mishap has had its chance. */
static bool survives(Process *process)
{
    if (!world.scenario->mishap.action && process->protocol.phase >= world.scenario->mishap.phase)
        strike(process);
    return !process->dead && process->asleep_until <= now();
}

static void advance(Process *process)
{
    if (!survives(process))
        return;
    if (!process->begun)
        protocol_begin(&process->protocol);
    process->begun = true;
    double next = protocol_advance(&process->protocol);
    bool was_struck = world.ending.struck;
    if (!survives(process) || was_struck != world.ending.struck)
        return;
    if (process->protocol.phase == PHASE_JUDGE)
        judge(process);
    if (process->protocol.phase == PHASE_OVER)
        world.ending.last_end =
            fmax(world.ending.last_end, process->asleep_until < now() || !now() ? now() : 0);
    else if (next != process->wake)
        plan(process->wake = next, (Event){.kind = WAKE, .process = process});
}

static void happen(const Event *event)
{
    Process *process = event->process;
    if (process->dead || process->protocol.phase == PHASE_OVER)
        return;
    if (process->asleep_until > now()) {
        plan(process->asleep_until, *event);
        return;
    }
    if (event->kind == ARRIVAL) {
        arrive(process, event);
    } else if (event->kind == MPI_STARTS) {
        finish_mpi_start(process);
    } else if (event->kind == SWEEP_ENDS) {
        process->comm.swept = true;
    } else if (event->kind == TASK_ENDS) {
        end_task(process, event);
    } else if (event->kind == SURVEY_ENDS && !process->hung) {
        process->pending--;
        process->surveyed = true;
        report_gpu(process, false);
        comm_send(&process->comm, process->leader, MESSAGE_SURVEYED, "");
    }
    advance(process);
}

Ending cluster_run(const Scenario *scenario)
{
    world = (__typeof__(world)){.scenario = scenario,
                                .request = {.settings = scenario->settings},
                                .processes = allocate((size_t)scenario->ranks * sizeof(Process))};
    world.heap.at = allocate((size_t)scenario->ranks * 100 * sizeof(Event *));
    clock_replace(world_time);
    for (int rank = 0; rank < scenario->ranks; rank++)
        make_process(&world.processes[rank], rank);
    while (world.heap.count) {
        const Event *event = next_event();
        world.time = event->time;
        happen(event);
    }
    for (const Process *process = world.processes; process < world.processes + scenario->ranks;
         process++) {
        world.ending.unended += !process->dead && process->protocol.phase != PHASE_OVER;
        world.ending.with_verdict += !process->dead && world.ending.snapshot &&
                                     process->protocol.verdict == world.ending.status;
    }
    clock_replace(NULL);
    return world.ending;
}
