#include "bind/inventory.h"

#include "model/layout.h"
#include "model/own.h"
#include "util/clock.h"
#include "worker/worker.h"

static void hear(void *node, Worker *worker, const Frame *frame)
{
    const char *error;
    if (frame->kind == MESSAGE_FACTS && !record_merge(Node_type(), node, frame->body, &error))
        APPEND(((Node *)node)->incidents, incident_garbled(worker->role, error));
    if (!worker_is_busy(worker))
        worker_dismiss(worker);
}

static void lose(void *node, Worker *worker)
{
    APPEND(((Node *)node)->incidents, worker_fail(worker, now() + 0.5));
}

static void collect(Pool *pool, Node *node, double deadline)
{
    EACH (worker, pool->workers) {
        /* One that could not be started has nothing to wait on. */
        while (worker->live && !worker->channel.closed && now() < deadline)
            loop_turn(pool->loop, deadline);
        if (worker->live)
            lose(node, worker);
    }
    pool_end(pool, now() + 2);
}

Node *inventory_take(Inventory what, const Settings *settings)
{
    Node *node = NEW(Node);
    Loop loop = {{0}};
    Pool pool = {.loop = &loop};
    Listener listener = {hear, lose, node};
    Task *topo = NEW(Task), *devices = NEW(Task);
    devices->action = what.action;
    devices->view = "own";
    devices->settings = *settings;
    if (what.links)
        APPEND(devices->targets, "links");
    if (what.backend && worker_exists(NAME_OF(Backend, what.backend)))
        pool_hire(&pool, WORKER_GPU, NAME_OF(Backend, what.backend), devices, listener);
    topo->action = TASK_TOPO;
    if (what.xml)
        APPEND(topo->targets, what.xml);
    pool_hire(&pool, WORKER_HOST, "host", topo, listener);
    collect(&pool, node, now() + (settings->timeout_seconds > 0 ? settings->timeout_seconds : 30));
    EACH (incident, node->incidents)
        if (incident->worker == WORKER_HOST)
            node->layout.error =
                format("hwloc %s: %s",
                       incident->kind == INCIDENT_STALLED ? "did not finish in time" : "failed",
                       either(incident->detail, "it gave no reason"));
    /* In a sandbox the driver may know a GPU that the PCI bus does not show. */
    EACH (device, node->layout.devices) {
        device->kind = device->kind ? device->kind : DEVICE_GPU;
        device->cpus = either(device->cpus, node->layout.cpus);
    }
    SORT(node->layout.devices, layout_compare_addresses);
    return node;
}
