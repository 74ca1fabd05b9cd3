#include "gpu/serve.h"

#include "gpu/health.h"
#include "gpu/tests/bandwidth.h"
#include "gpu/tests/gemm.h"
#include "gpu/tests/memory.h"
#include "gpu/tests/peers.h"
#include "probe/processes.h"
#include "util/clock.h"
#include "worker/calls.h"
#include "worker/service.h"

typedef void Test(Bench *bench);
/* The actions that run on all their GPUs at once. */
static Test *const tests[] = {[TASK_MEASURE] = bandwidth_measure,
                              [TASK_REPEAT] = bandwidth_repeat,
                              [TASK_DUPLEX] = bandwidth_duplex,
                              [TASK_TOGETHER] = bandwidth_together,
                              [TASK_GEMM] = gemm_test,
                              [TASK_GEMM_ALONE] = gemm_repeat,
                              [TASK_BURN] = gemm_burn,
                              [TASK_IPC] = peers_share,
                              [TASK_MEMORY] = memory_test};

static void report_gpu(Gpu *gpu)
{
    Node *node = NEW(Node);
    APPEND(node->gpus, gpu);
    service_report(node);
}

/* Each GPU reports for itself, so one that hangs costs no other its results. */
static void *run_test(void *argument)
{
    Bench *bench = argument;
    if (bench_open(bench))
        tests[bench->task->action](bench);
    report_gpu(bench->gpu);
    calls_post_interim(bench->position, NULL);
    return NULL;
}

static void *run_kernel(void *argument)
{
    Bench *bench = argument;
    /* Its owner has measured it, which is the same and more. */
    if (!bench->context)
        bench_try(bench);
    APPEND(bench->gpu->tried_by, format("%lld", bench->task->rank));
    report_gpu(bench->gpu);
    return NULL;
}

static BenchList survey(const Task *task)
{
    Node *node = NEW(Node);
    View *view = NEW(View);
    view->id = task->view;
    APPEND(node->views, view);
    double start = now();
    device_list(view, &node->gpus, &task->settings);
    view->start_seconds = now() - start > 1 ? now() - start : UNKNOWN;
    view->listed = true;
    service_report(node);

    BenchList benches = {0};
    EACH (id, view->gpus) {
        Bench *bench = allocate(sizeof *bench);
        *bench = (Bench){.gpu = FIND(node->gpus, id), .position = benches.count};
        APPEND(benches, bench);
    }
    return benches;
}

static void take_census(const Task *task)
{
    Node *node = NEW(Node);
    View *view = NEW(View);
    view->id = task->view;
    APPEND(node->views, view);
    health_list_processes(node, view);
    processes_describe(node);
    view->listed = true;
    service_report(node);
}

static BenchList targets_of(const Task *task, BenchList benches)
{
    BenchList chosen = {0};
    EACH (bench, benches) {
        if (texts_contain(task->targets, bench->gpu->id)) {
            bench->task = task;
            bench->target = chosen.count;
            APPEND(chosen, bench);
        }
    }
    return chosen;
}

void gpu_serve(void)
{
    calls_open();
    for (BenchList benches = {0};;) {
        const Task *task = service_next_task();
        BenchList chosen = targets_of(task, benches);
        if (task->action == TASK_SURVEY) {
            benches = survey(task);
        } else if (task->action == TASK_CENSUS) {
            take_census(task);
        } else if (task->action == TASK_IDENTIFY) {
            Node *node = NEW(Node);
            health_identify(node, texts_contain(task->targets, "links"));
            service_report(node);
        } else if (task->action == TASK_PEERS) {
            peers_test(chosen);
            EACH (bench, chosen)
                report_gpu(bench->gpu);
        } else if (task->action == TASK_KERNEL) {
            in_parallel((void *const *)chosen.at, chosen.count, run_kernel);
        } else if (task->action < COUNT_OF(tests) && tests[task->action]) {
            in_parallel((void *const *)chosen.at, chosen.count, run_test);
        } else {
            service_refuse();
        }
    }
}
