#include "run/crew.h"

#include "model/net_settings.h"
#include "probe/identity.h"
#include "util/clock.h"

static void hear(void *owner, Worker *worker, const Frame *frame);

static void lose(void *owner, Worker *worker)
{
    crew_lose(owner, worker);
}

static View *own_view(const Crew *crew)
{
    return crew->comm->own->node->views.at[0];
}

static Task *new_task(const Crew *crew, Action action)
{
    Task *task = NEW(Task);
    task->action = action;
    task->view = own_view(crew)->id;
    task->settings = crew->request->settings;
    return task;
}

static Worker *hire(Crew *crew, WorkerRole role, const char *program, const Task *task)
{
    return pool_hire(crew->pool, role, program, task, (Listener){hear, lose, crew});
}

static void announce_survey(const Crew *crew)
{
    if (crew->surveyed || !crew->gpu)
        comm_send(crew->comm, crew->leader, MESSAGE_SURVEYED, "");
}

static bool start_backend(Crew *crew, Backend backend)
{
    if (!worker_exists(NAME_OF(Backend, backend)))
        return false;
    worker_dismiss(crew->gpu);
    crew->backend = backend;
    Action first = crew->request->settings.ps ? TASK_CENSUS : TASK_SURVEY;
    crew->gpu = hire(crew, WORKER_GPU, NAME_OF(Backend, backend), new_task(crew, first));
    return true;
}

/* OpenCL gets its turn where CUDA found nothing and NVIDIA's driver knows of nothing. Slurm sets
 * CUDA's variable for every vendor's GPUs, so it explains an empty list only beside NVIDIA's. */
static bool try_opencl(Crew *crew)
{
    const View *view = own_view(crew);
    Backend chosen = crew->request->settings.backend;
    bool hidden = getenv("CUDA_VISIBLE_DEVICES") && view->device_files > 0 && !view->unsupported;
    /* For ps, either worker asks every vendor's driver. */
    if (crew->request->settings.ps && crew->gpu)
        return false;
    return (!chosen || chosen == BACKEND_AUTO) && crew->backend != BACKEND_OPENCL &&
           !view->gpus.count && !view->answering.count && !view->lost.count && !hidden &&
           start_backend(crew, BACKEND_OPENCL);
}

static void start_gpu(Crew *crew, Backend chosen)
{
    Backend backend = chosen == BACKEND_OPENCL ? BACKEND_OPENCL : BACKEND_CUDA;
    if (crew->gpu || crew->surveyed || !crew->comm->own->keys.view || start_backend(crew, backend))
        return;
    own_view(crew)->unsupported =
        format("this gpumuster was built without %s", backend == BACKEND_CUDA ? "CUDA" : "OpenCL");
    crew->surveyed = !try_opencl(crew);
}

static void end_survey(Crew *crew)
{
    if (own_view(crew)->listed && !crew->released && try_opencl(crew))
        return;
    crew->surveyed = true;
    announce_survey(crew);
}

static void answer_in_vain(const Crew *crew, long long task)
{
    Result *result = NEW(Result);
    result->id = task;
    comm_send(crew->comm, crew->leader, MESSAGE_DONE, record_to_text(Result_type(), result));
}

static void end_linking(Crew *crew)
{
    crew->agent.linking = false;
    crew->fabric.nccl = apps_nccl(crew->agent.linked->apps);
    EACH (app, crew->agent.linked->apps)
        APPEND(crew->comm->own->rank->apps, app->id);
}

static void take_facts(const Crew *crew, const Worker *worker, const char *facts)
{
    OwnFacts *own = crew->comm->own;
    if (worker == crew->app && crew->agent.linking)
        own_merge(own, crew->agent.linked, facts, worker->role);
    else if (own_merge(own, own->node, facts, worker->role))
        comm_send(crew->comm, crew->leader, MESSAGE_FACTS, facts);
}

static void hear(void *owner, Worker *worker, const Frame *frame)
{
    Crew *crew = owner;
    if (worker == crew->gpu && crew->replacing) {
        crew->replacing = frame->kind != MESSAGE_DONE;
    } else if (frame->kind == MESSAGE_FACTS) {
        take_facts(crew, worker, frame->body);
    } else if (worker == crew->app && crew->agent.linking) {
        end_linking(crew);
    } else if (worker == crew->gpu && !crew->surveyed) {
        end_survey(crew);
    } else if (worker == crew->gpu && crew->unanswered.count) {
        const char *result = text_copy(frame->body);
        if (crew->visiting)
            crew->cancelled = worker_end(worker, now() + 2 * crew->comm->deadline->step);
        memmove(crew->unanswered.at, crew->unanswered.at + 1,
                --crew->unanswered.count * sizeof *crew->unanswered.at);
        comm_send(crew->comm, crew->leader, MESSAGE_DONE, result);
    }
}

void crew_lose(Crew *crew, Worker *worker)
{
    own_record(crew->comm->own, worker_fail(worker, now() + crew->comm->deadline->step));
    Texts interims = watch_interims(&worker->watch);
    EACH (facts, interims)
        take_facts(crew, worker, facts);
    if (worker == crew->app && crew->agent.linking)
        end_linking(crew);
    if (worker != crew->gpu)
        return;
    for (size_t i = 0; i < crew->unanswered.count; i++)
        answer_in_vain(crew, crew->unanswered.at[i]);
    crew->unanswered.count = 0;
    if (!crew->surveyed)
        end_survey(crew);
}

static void link_apps(Agent *agent)
{
    Crew *crew = (Crew *)agent;
    if (!crew->request->apps.count || crew->request->usage_error)
        return;
    Task *task = new_task(crew, TASK_LINK);
    task->view = key_text(crew->comm->own->keys.app);
    task->targets = crew->request->apps;
    agent->linked = NEW(Node);
    agent->linking = true;
    crew->app = hire(crew, WORKER_APP, "app", task);
}

static void stop_linking(Agent *agent)
{
    crew_lose((Crew *)agent, ((Crew *)agent)->app);
}

static Task *probe_task(const Crew *crew)
{
    const Node *own = crew->comm->own->node;
    Task *task = new_task(crew, TASK_PROBE);
    /* Only Gloo goes by the host's name, and looking it up may take a query. */
    if (own->launcher.name == LAUNCHER_TORCHRUN && own->launcher.size > own->launcher.local_size)
        APPEND(task->targets, identity_host_name());
    return task;
}

static void take_on(Agent *agent, Duties duties)
{
    Crew *crew = (Crew *)agent;
    const Launcher *launcher = &crew->comm->own->node->launcher;
    const Settings *settings = &crew->request->settings;
    crew->lists_gpus |= duties.gpus;
    if (duties.gpus)
        start_gpu(crew, crew->request->settings.backend);
    if (duties.host && !crew->host && !crew->request->usage_error)
        crew->host = hire(crew, WORKER_HOST, "host", probe_task(crew));
    /* Under --deep alone there is often nothing for it to do. */
    if (duties.fabric && crew->comm->own->keys.view && fabric_is_wanted(settings) &&
        (settings->fabric || !settings->deep))
        fabric_hand_start(&crew->fabric);
    if (duties.apps && worker_is_live(crew->app) && !crew->inspecting) {
        crew->inspecting = true;
        worker_assign(crew->app, new_task(crew, TASK_INSPECT));
    }
    if (duties.launcher && launcher->name && worker_is_live(crew->host)) {
        Task *task = new_task(crew, TASK_LAUNCHER);
        APPEND(task->targets, NAME_OF(LauncherId, launcher->name));
        if (launcher->path)
            APPEND(task->targets, launcher->path);
        worker_assign(crew->host, task);
    }
}

static void follow(Agent *agent, int leader)
{
    Crew *crew = (Crew *)agent;
    crew->leader = leader;
    comm_send(crew->comm, leader, MESSAGE_FACTS,
              record_to_text(Node_type(), crew->comm->own->node));
    announce_survey(crew);
}

static void assign(Agent *agent, Task *task)
{
    Crew *crew = (Crew *)agent;
    const Progress *progress = &crew->request->progress;
    if (task->shares.count) {
        fabric_hand_assign(&crew->fabric, task);
        return;
    }
    if (!crew->released)
        start_gpu(
            crew,
            task->settings.backend); /* a rank that shares another's view has had no need of it */
    if (crew->cancelled && !crew->released)
        crew->replacing = start_backend(crew, crew->backend);
    crew->cancelled = false;
    if (!worker_is_live(crew->gpu)) {
        answer_in_vain(crew, task->id);
        return;
    }
    if (progress->stage)
        progress->stage(action_in_words(task->action));
    task->view = own_view(crew)->id;
    /* Its context would count as another process in the owner's later tests. */
    crew->visiting = task->action == TASK_IPC && !task->preparing && !crew->lists_gpus;
    numbers_add(&crew->unanswered, task->id);
    worker_assign(crew->gpu, task);
}

static void cancel(Agent *agent)
{
    Crew *crew = (Crew *)agent;
    if (!worker_is_busy(crew->gpu))
        return;
    worker_dismiss(crew->gpu);
    crew->unanswered.count = 0;
    crew->surveyed = crew->cancelled = true;
}

static bool has_counters(const Node *node)
{
    EACH (gpu, node->bus)
        if (gpu->aer.corrected >= 0)
            return true;
    return node->ports.count;
}

static void release(Agent *agent)
{
    Crew *crew = (Crew *)agent;
    if (!crew->released && worker_is_live(crew->host) &&
        (worker_is_busy(crew->host) || has_counters(crew->comm->own->node)))
        worker_assign(crew->host, new_task(crew, TASK_RECOUNT));
    crew->released = true;
    if (!worker_is_busy(crew->gpu))
        worker_dismiss(crew->gpu); /* its contexts take a while to go; the report need not wait */
}

static bool is_busy(const Agent *agent)
{
    const Crew *crew = (const Crew *)agent;
    return worker_is_busy(crew->gpu) || worker_is_busy(crew->host) || worker_is_busy(crew->app);
}

static void stop(Agent *agent, bool overdue)
{
    Crew *crew = (Crew *)agent;
    Worker *workers[] = {crew->gpu, crew->host, crew->app};
    crew->released = true;
    for (size_t i = 0; i < COUNT_OF(workers); i++) {
        if (worker_is_busy(workers[i]) && overdue)
            crew_lose(crew, workers[i]);
        worker_dismiss(workers[i]);
    }
}

Crew *crew_open(const Request *request, Comm *comm, Pool *pool)
{
    static const AgentCalls calls = {link_apps, stop_linking, take_on, follow, assign,
                                     cancel,    release,      is_busy, stop};
    Crew *crew = allocate(sizeof *crew);
    *crew =
        (Crew){.agent = {&calls}, .request = request, .comm = comm, .pool = pool, .leader = NOBODY};
    crew->fabric = (FabricHand){.comm = comm, .pool = pool, .settings = &request->settings};
    return crew;
}
