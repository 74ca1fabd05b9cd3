/* What the files that follow the visits share. They allocate only for what is new, so that a year
 * without changes costs no more than a day. */
#pragma once

#include "history/history.h"
#include "util/groups.h"

/* A place in a node. */
typedef struct Slot {
    const char *place;
    Part *part; /* the last that was seen in it */
    bool empty;
    double last_time;
    long long visit; /* the last of its machine that showed it */
} Slot;

typedef struct {
    Symptom symptom;
    const Part *part;
    Change *change; /* NULL once it is repaired */
    double last_time;
    long long visit;
} Ailment;

typedef struct {
    const char *name;
    long long visits;
    double last_time; /* of the visit before this one; UNKNOWN at first */
    bool surveyed;    /* some visit has shown all its GPUs */
    char driver[WORD_BYTES], amdgpu[WORD_BYTES];
    Groups slots;
    LIST(Ailment) ailments;
} Machine;

typedef struct {
    History *history;
    Groups machines, uuids, serials, topics;
    const Visit *visit;
    Machine *machine;
    size_t changes;
} Tracker;

/* The group of that key, whose key is copied if it is new. */
Group *tracker_group(Groups *groups, const char *key);

/* changes.c. A new change of the current visit, in a slot or with NULL of the node. Of one topic
 * only the latest few are kept, and the others counted. */
Change *change_add(Tracker *tracker, ChangeKind kind, const Slot *slot, const char *what);
void change_say(Change *change, const char *pattern, ...) PRINTF(2);
void changes_collect(Tracker *tracker);

/* parts.c */
Slot *machine_slot(Machine *machine, const char *place);
void follow_parts(Tracker *tracker);
/* faults.c: after the parts. */
void follow_faults(Tracker *tracker);
/* drift.c: after the last visit. */
void find_drifts(Tracker *tracker);
