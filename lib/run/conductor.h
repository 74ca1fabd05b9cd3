/* Takes one track of the schedule through its rounds: hands out the tasks, passes on the bytes that
 * the members swap, keeps each round's limit, and records the trials. */
#pragma once

#include "comm/comm.h"
#include "run/schedule.h"

typedef struct {
    Track track;
    Comm *comm;
    Standings standings; /* its owner keeps these up to date */

    size_t test, number; /* the round under way, or next */
    Round round;
    LIST(Assignment) assignments; /* of its present stage */
    long long first_id;           /* the task ids of that stage begin here */
    size_t outstanding;
    size_t stage;
    size_t earlier_rounds; /* of tests that record the same kind of trial */
    double stage_start, limit;
    bool over;
    bool has_stragglers; /* some member never answered, and may be stuck */
} Conductor;

/* The track that gave out the task with this id; TRACKS for one that is no part of the schedule. */
Track conductor_of_task(long long id);
void conductor_hear(Conductor *conductor, int from, const Result *result);
/* That member will not answer. */
void conductor_excuse(Conductor *conductor, int address);
/* Goes on as far as it can. Returns when it next has to be called, at the latest. */
double conductor_advance(Conductor *conductor);
/* What a stage that has lasted `seconds` or more is still waiting for, in words; else NULL. */
const char *conductor_progress(const Conductor *conductor, double seconds);
/* The test under way, or NULL. */
const Test *conductor_test(const Conductor *conductor);
/* Ends the track where it is, and records that MPI was waited for in vain if it was. */
void conductor_stop(Conductor *conductor);
