/* The state of one rank's part in a run, and the table of phases that it goes through. */
#pragma once

#include "launcher/launcher.h"
#include "run/agent.h"
#include "run/leader.h"
#include "run/request.h"
#include "run/root.h"

typedef enum {
    PHASE_LINK,
    PHASE_START,
    PHASE_MEET,
    PHASE_WORK,
    PHASE_COLLECT,
    PHASE_RECEIPT,
    PHASE_DIRECT,
    PHASE_GATHER,
    PHASE_SEARCH,
    PHASE_LAST_TESTS,
    PHASE_JUDGE, /* the root stays here until it is given the verdict */
    PHASE_VERDICT,
    PHASE_OVER,
} Phase;

/* Each moves the deadline once, on every rank. */
typedef enum { EXTENSION_START, EXTENSION_BURN, EXTENSION_FABRIC, EXTENSIONS } Extension;

typedef struct {
    const Request *request;
    const Place *place;
    Comm *comm;
    Agent *agent;
    Deadline *deadline;

    Phase phase;
    double phase_start;
    Leader *leader; /* NULL on a rank that does not lead */
    Root *root;     /* NULL on any other rank */
    int led_by;
    MessageQueue early;      /* what came before this rank had its place */
    bool released, received; /* by the leader; by the root */
    bool granted[EXTENSIONS], spread[EXTENSIONS];
    int verdict; /* NOBODY until there is one */
} Protocol;

void phase_enter(Protocol *protocol, Phase phase);
/* Ends the present phase and enters the next, if it is done or overdue. Otherwise returns false,
 * and sets `limit` to when it will be overdue. */
bool phase_advance(Protocol *protocol, double *limit);
const char *phase_name(Phase phase);
