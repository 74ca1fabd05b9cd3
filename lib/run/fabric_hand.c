#include "run/fabric_hand.h"

#include "util/clock.h"

/* The worker keeps the limit too, and says more of what it was doing. */
static const double GRACE_STEPS = 1;

static void answer_for_worker(FabricHand *hand)
{
    const Task *task = hand->task;
    Incident *fate = worker_fail(hand->worker, now() + hand->comm->deadline->step / 2);
    hand->task = NULL;
    if (!task)
        return;
    Result *result = NEW(Result);
    result->id = task->id;
    result->shares = task->shares;
    bool stuck = fate->kind == INCIDENT_STALLED;
    EACH (share, result->shares) {
        share->trial.outcome = stuck ? TRIAL_TIMEOUT : TRIAL_ERROR;
        share->trial.fault = stuck ? FAULT_STUCK : FAULT_CRASHED;
        share->trial.detail =
            fate->stopped ? "the worker had been stopped by a signal" : fate->detail;
    }
    comm_send(hand->comm, ROOT, MESSAGE_DONE, record_to_text(Result_type(), result));
}

static void lose(void *owner, Worker *worker)
{
    (void)worker;
    answer_for_worker(owner);
}

static void hear(void *owner, Worker *worker, const Frame *frame)
{
    FabricHand *hand = owner;
    Result *result = NEW(Result);
    const char *error;
    if (hand->opening) {
        hand->opening = false;
        return;
    }
    hand->task = NULL;
    comm_send(hand->comm, ROOT, MESSAGE_DONE, frame->body);
    if (!record_merge(Result_type(), result, frame->body, &error) || result->spent)
        worker_dismiss(worker);
}

void fabric_hand_start(FabricHand *hand)
{
    if (worker_is_live(hand->worker))
        return;
    Task *task = NEW(Task);
    task->action = TASK_OPEN_FABRIC;
    task->settings = *hand->settings;
    if (hand->nccl)
        APPEND(task->targets, hand->nccl);
    hand->opening = true;
    hand->worker =
        pool_hire(hand->pool, WORKER_FABRIC, "fabric", task, (Listener){hear, lose, hand});
}

void fabric_hand_assign(FabricHand *hand, const Task *task)
{
    if (hand->task)
        answer_for_worker(hand);
    fabric_hand_start(hand);
    hand->task = task;
    hand->limit = now() + task->seconds + GRACE_STEPS * hand->comm->deadline->step;
    worker_assign(hand->worker, task);
}

void fabric_hand_mind(FabricHand *hand)
{
    if (hand->task && now() >= hand->limit)
        answer_for_worker(hand);
}
