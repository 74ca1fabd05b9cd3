#include "run/conductor.h"

#include <math.h>

#include "run/outcome.h"
#include "util/clock.h"
#include "util/trace.h"
#include "worker/worker.h"

/* A member that keeps the limit itself needs this long to say so. */
static const double ANSWER_SHARE = 0.1, FABRIC_ANSWER_STEPS = 3;

/* An id is a serial number and a track, so that a late result can never pass for another task's. */
Track conductor_of_task(long long id)
{
    return id < 0 ? TRACKS : (Track)(id % TRACKS);
}

const Test *conductor_test(const Conductor *conductor)
{
    return conductor->round.parties.count ? &schedule[conductor->test] : NULL;
}

static bool is_preparing(const Conductor *conductor)
{
    return conductor_test(conductor)->preparing && !conductor->stage;
}

static void send_task(Conductor *conductor, int address, Task *task, double seconds)
{
    const Test *test = conductor_test(conductor);
    Backend backend = task->settings.backend;
    task->action = test->action;
    task->preparing = is_preparing(conductor);
    task->stage = (long long)conductor->stage;
    task->seconds = seconds > 0 ? seconds : UNKNOWN;
    if (test->worker != WORKER_MPI)
        task->settings = *conductor->standings.settings;
    task->settings.backend = backend ? backend : task->settings.backend;
    comm_send(conductor->comm, address, MESSAGE_TASK, record_to_text(Task_type(), task));
}

static long long expect_answer(Conductor *conductor, Assignment *member)
{
    member->result = NULL;
    APPEND(conductor->assignments, member);
    return (conductor->first_id + (long long)conductor->assignments.count - 1) * TRACKS +
           conductor->track;
}

static void hand_out(Conductor *conductor, Party *party, double seconds)
{
    Texts swapped = {0};
    EndpointList members = {0};
    EACH (member, *party) {
        APPEND(members, member->endpoint);
        if (conductor->stage)
            APPEND(swapped, either(member->result->bytes, ""));
    }
    EACH (member, *party) {
        member->task->id = expect_answer(conductor, member);
        member->task->members = members;
        member->task->swapped = swapped;
        send_task(conductor, member->address, member->task, seconds);
    }
}

/* A party may have thousands of members, so each hears only from one other. */
static void share_out(Conductor *conductor, Party *party, Groups *by_address)
{
    const Result *first = party->at[0]->result, *last = party->at[party->count - 1]->result;
    EACH (member, *party) {
        TaskShare *share = member->share;
        share->position = member->task->position;
        share->size = (long long)party->count;
        share->bytes = conductor->stage == 1 ? (share->position ? first : last)->bytes : NULL;
        share->id = expect_answer(conductor, member);
        groups_add(by_address, format("%d", member->address), member);
    }
}

static void send_shares(Conductor *conductor, const Group *members, double seconds)
{
    const Assignment *first = members->items.at[0];
    Task *task = NEW(Task);
    task->id = first->share->id;
    task->rank = first->task->rank;
    task->seed = conductor->first_id;
    EACH (member, members->items)
        APPEND(task->shares, ((Assignment *)member)->share);
    send_task(conductor, first->address, task, seconds);
}

static void begin_stage(Conductor *conductor)
{
    bool shared = conductor_test(conductor)->worker == WORKER_FABRIC;
    double seconds =
        is_preparing(conductor) ? conductor->round.prepare_seconds : conductor->round.run_seconds;
    conductor->first_id += (long long)conductor->assignments.count;
    conductor->assignments = (__typeof__(conductor->assignments)){0};
    conductor->stage_start = now();
    conductor->limit = seconds <= 0 ? INFINITY
                       : shared
                           ? now() + seconds + FABRIC_ANSWER_STEPS * conductor->comm->deadline->step
                           : now() + seconds * (1 + ANSWER_SHARE);
    Groups by_address = {0};
    EACH (party, conductor->round.parties) {
        if (conductor->stage && !party_is_going_well(party))
            continue;
        if (shared)
            share_out(conductor, party, &by_address);
        else
            hand_out(conductor, party, seconds);
    }
    EACH (members, by_address)
        send_shares(conductor, members, seconds);
    conductor->outstanding = conductor->assignments.count;
}

static Assignment *take_answer(Conductor *conductor, int from, const Result *result)
{
    long long index = result->id / TRACKS - conductor->first_id;
    if (!conductor->outstanding || index < 0 || index >= (long long)conductor->assignments.count)
        return NULL;
    Assignment *assignment = conductor->assignments.at[index];
    if (assignment->address != from || assignment->result)
        return NULL;
    assignment->result = result;
    if (assignment->share && result->trial.outcome)
        assignment->seen = &result->trial;
    conductor->outstanding--;
    return assignment;
}

void conductor_hear(Conductor *conductor, int from, const Result *result)
{
    if (!result->shares.count)
        take_answer(conductor, from, result);
    EACH (share, result->shares) {
        Result *own = NEW(Result);
        *own = (Result){.id = share->id, .bytes = share->bytes, .trial = share->trial};
        Assignment *member = take_answer(conductor, from, own);
        if (member)
            member->endpoint->nic = either(member->endpoint->nic, share->nic);
    }
}

void conductor_excuse(Conductor *conductor, int address)
{
    EACH (assignment, conductor->assignments) {
        Result *nothing = assignment->address == address ? NEW(Result) : NULL;
        if (nothing) {
            nothing->id = assignment->task->id;
            conductor_hear(conductor, address, nothing);
        }
    }
}

static void end_round(Conductor *conductor, bool overdue)
{
    const Test *test = conductor_test(conductor);
    EACH (assignment, conductor->assignments) {
        conductor->has_stragglers |= !assignment->result;
        if (!assignment->result && overdue && !test->worker)
            comm_send(conductor->comm, assignment->address, MESSAGE_CANCEL, "");
    }
    EACH (party, conductor->round.parties) {
        TrialList trials = test->trial ? party_trials(party, test, overdue) : (TrialList){0};
        EACH (trial, trials) {
            trial->round = (long long)(conductor->earlier_rounds + conductor->number);
            trial->test = test->trial;
            APPEND(conductor->standings.trials, trial);
        }
    }
    conductor->round = (Round){0};
    conductor->outstanding = conductor->stage = 0;
    conductor->number++;
}

static bool is_cut_off(const Conductor *conductor, const Test *test)
{
    return test->worker == WORKER_MPI
               ? !conductor->comm->mpi_up
               : test->worker && conductor->comm->over_mpi && !conductor->comm->mpi_up;
}

static bool begin_test_round(Conductor *conductor, const Test *test)
{
    conductor->standings.seconds_left =
        deadline_due(conductor->comm->deadline,
                     test->track == TRACK_LAST ? DUE_RECEIPT : DUE_WORK) -
        now();
    for (; test->plan(&conductor->standings, conductor->number, &conductor->round);
         conductor->number++) {
        if (!conductor->round.parties.count)
            continue;
        TRACE("round %zu of %s: %zu parties", conductor->number, NAME_OF(Action, test->action),
              conductor->round.parties.count);
        begin_stage(conductor);
        return true;
    }
    conductor->round = (Round){0};
    return false;
}

static void begin_round(Conductor *conductor)
{
    for (; conductor->test < schedule_length; conductor->test++, conductor->number = 0) {
        const Test *test = &schedule[conductor->test];
        if (test->track == conductor->track && !is_cut_off(conductor, test) &&
            (!test->is_wanted || test->is_wanted(conductor->standings.settings)) &&
            begin_test_round(conductor, test))
            return;
        bool goes_on = conductor->test + 1 < schedule_length && test[1].trial == test->trial;
        conductor->earlier_rounds = goes_on ? conductor->earlier_rounds + conductor->number : 0;
    }
    conductor->over = true;
}

double conductor_advance(Conductor *conductor)
{
    while (!conductor->over) {
        const Test *test = conductor_test(conductor);
        bool overdue = conductor->outstanding && now() >= conductor->limit;
        if (!test) {
            begin_round(conductor);
        } else if (is_cut_off(conductor, test)) {
            end_round(conductor, false);
        } else if (conductor->outstanding && !overdue) {
            return conductor->limit;
        } else if (!overdue && conductor->stage < !!test->preparing + test->more_stages) {
            conductor->stage++;
            begin_stage(conductor);
        } else {
            end_round(conductor, overdue);
        }
    }
    return INFINITY;
}

const char *conductor_progress(const Conductor *conductor, double seconds)
{
    const Test *test = conductor_test(conductor);
    if (!test || test->worker != WORKER_FABRIC || now() - conductor->stage_start < seconds)
        return NULL;
    return format("%s: %zu of %zu have not finished after %.0f s, of at most %.0f",
                  is_preparing(conductor) ? test->preparing : action_in_words(test->action),
                  conductor->outstanding, conductor->assignments.count,
                  now() - conductor->stage_start, conductor->limit - conductor->stage_start);
}

void conductor_stop(Conductor *conductor)
{
    const Test *test = conductor_test(conductor);
    const Assignment *late = NULL;
    EACH (assignment, conductor->assignments)
        late = assignment->result ? late : assignment;
    if (test && test->worker == WORKER_MPI && late)
        conductor->comm->transport->note_stall(
            conductor->comm, is_preparing(conductor)
                                 ? format("%s with rank %lld", test->preparing, late->task->rank)
                                 : NULL);
    if (test)
        end_round(conductor, false);
    conductor->over = true;
}
