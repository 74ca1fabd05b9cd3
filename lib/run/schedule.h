/* Every test that follows the first measurement, in the order in which it runs. */
#pragma once

#include "run/round.h"

/* The tests of a track run one after another; the tracks run beside each other. */
typedef enum {
    TRACK_NODE, /* on each node, conducted by its leader */
    TRACK_JOB,  /* between nodes, conducted by the root while the GPUs are at work */
    TRACK_LAST, /* by the root once it has all facts, and the GPUs are free */
    TRACKS
} Track;

typedef struct {
    Action action;
    Track track;
    Planner *plan;
    bool (*is_wanted)(const Settings *settings); /* NULL for always */
    TrialTest trial;       /* what each party's results are recorded as, if at all */
    bool each_way;         /* as one trial for each member, and not one for the party */
    WorkerRole worker;     /* that runs it, unless that is the GPU worker */
    const char *preparing; /* in words, if the members first get ready and swap bytes */
    size_t more_stages;    /* after that and the first; each waits for the whole round */
} Test;

extern const Test schedule[];
extern const size_t schedule_length;

/* NULL for an action that is no part of the schedule. */
const Test *schedule_find(Action action);
