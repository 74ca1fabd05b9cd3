#include "net/serve.h"

#include <pthread.h>
#include <stdatomic.h>

#include "net/gpu_driver.h"
#include "net/member.h"
#include "net/nccl.h"
#include "probe/network.h"
#include "probe/ports.h"
#include "util/bounded.h"
#include "util/clock.h"
#include "worker/service.h"

typedef struct {
    Member member;
    pthread_t thread;
    atomic_bool done;
} Runner;
typedef LIST(Runner) RunnerList;

static const char *nccl_error;

bool member_fail(Member *member, TrialFault fault, const char *pattern, ...)
{
    Trial *trial = &member->answer->trial;
    if (trial->outcome > TRIAL_OK)
        return false;
    va_list arguments;
    va_start(arguments, pattern);
    trial->detail = vformat(pattern, arguments);
    va_end(arguments);
    trial->outcome = TRIAL_ERROR;
    trial->fault = fault;
    return false;
}

/* While the process has one thread. The rails go by NCCL's settings too. */
static void load_libraries(const Task *task)
{
    NcclSettingList settings = nccl_file_settings();
    EACH (setting, settings)
        setenv(setting->name, setting->value, 0);
    if (gpu_driver_start(&nccl_error))
        nccl_load(task->targets.count ? task->targets.at[0] : NULL, gpu_driver_is_amd(),
                  &nccl_error);
}

/* The counters' increase is from here. */
static Node *own_ports(void)
{
    static Node *node;
    if (!node)
        rdma_list_ports(node = NEW(Node));
    return node;
}

static void report_ports(const Task *task, Node *facts)
{
    if (task->action == TASK_RECOUNT_PORTS)
        rdma_recount(own_ports());
    EACH (share, task->shares) {
        Port *port = share->nic ? FIND(own_ports()->ports, share->nic) : NULL;
        if (!port)
            continue;
        if (task->action == TASK_OPEN_FABRIC)
            rdma_open(port);
        APPEND(facts->ports, port);
    }
}

static void report(const Task *task, Result *result)
{
    Node *facts = NEW(Node);
    Rank *rank = NEW(Rank);
    rank->rank = task->rank;
    rank->nccl_error = nccl_error;
    rank->nccl_library = nccl.path;
    rank->nccl_version = nccl_error ? UNKNOWN : nccl.version;
    if (task->action == TASK_OPEN_FABRIC)
        APPEND(facts->ranks, rank);
    report_ports(task, facts);
    result->facts = record_to_text(Node_type(), facts);
    result->shares = task->shares;
}

static void *run_member(void *argument)
{
    Runner *runner = argument;
    Member *member = &runner->member;
    if (member->task->action == TASK_RDMA)
        rdma_take_step(member);
    else if (member->task->preparing)
        collective_prepare(member);
    else
        collective_run(member);
    runner->done = true;
    return NULL;
}

static void *run_all(void *argument)
{
    const RunnerList *runners = argument;
    EACH (runner, *runners)
        if (pthread_create(&runner->thread, NULL, run_member, runner) != 0)
            abort();
    EACH (runner, *runners)
        pthread_join(runner->thread, NULL);
    return NULL;
}

static TaskShare *overdue_answer(const Member *member)
{
    const Task *task = member->task;
    TaskShare *answer = NEW(TaskShare);
    answer->id = member->given->id;
    answer->trial.outcome = TRIAL_TIMEOUT;
    answer->trial.fault = task->preparing ? FAULT_SETUP : FAULT_NONE;
    answer->trial.detail = format("it hung for %.3g s while %s", task->seconds, member->doing);
    if (task->action != TASK_RDMA)
        collective_explain(member, answer);
    return answer;
}

static void run_members(const Task *task, Result *result)
{
    static size_t log_start;
    RunnerList *runners = allocate(sizeof *runners);
    log_start = task->preparing ? nccl_log_size() : log_start;
    EACH (share, task->shares) {
        Runner *runner = allocate(sizeof *runner);
        runner->member = (Member){task, share, NEW(TaskShare), "starting", log_start};
        runner->member.answer->id = share->id;
        APPEND(*runners, runner);
    }
    result->spent = !bounded_call(run_all, runners, now() + task->seconds);
    EACH (runner, *runners) {
        TaskShare *answer = runner->done ? runner->member.answer : overdue_answer(&runner->member);
        /* A communicator that has failed may still have a kernel that waits. */
        result->spent |= task->action != TASK_RDMA && answer->trial.outcome > TRIAL_WRONG;
        APPEND(result->shares, answer);
    }
}

void fabric_serve(void)
{
    load_libraries(service_next_task());
    for (;;) {
        const Task *task = service_next_task();
        if (task->action == TASK_OPEN_FABRIC || task->action == TASK_RECOUNT_PORTS)
            report(task, service_result());
        else if (task->action == TASK_RDMA || task->action == TASK_ALLREDUCE ||
                 task->action == TASK_ALLTOALL)
            run_members(task, service_result());
        else
            service_refuse();
    }
}
