/* A plane is ends that should all reach each other equally well: the nodes under MPI, the ports of
 * a rail, the GPUs of a node. Ends that worked together form an island. In a tree, two paths that
 * work and share an end prove the third, so a healthy plane is one island. */
#pragma once

#include "model/facts.h"
#include "util/groups.h"

typedef enum {
    PACE_USUAL,
    PACE_UNCLEAR, /* slow, and a busy CPU or a shared route may be why */
    PACE_SLOW,
    PACE_BROKEN,
} Pace;

typedef struct End End;
typedef LIST(End) EndList;

/* All that was seen between two ends. The arrays are by the end that sent. */
typedef struct {
    End *ends[2];
    double gbps[2], latency_us; /* the best; UNKNOWN if there is none */
    bool disturbed[2];
    int passes[2], failures[2];
    const Trial *failure;
    Pace pace;
} Link;
typedef LIST(Link) LinkList;

typedef struct {
    EndList ends;
    size_t number; /* 0 for the largest, which is taken to be sound */
} Island;

struct End {
    const char *key, *name;
    const Node *node;
    const Endpoint *endpoint; /* of one of its trials */
    const void *owner;        /* the caller's */
    double port_gbps;         /* 0 unless its own rate limits its links */
    size_t position;
    LinkList links;
    Island *island;
    End *parent; /* while the islands are formed */
};

typedef struct {
    const char *name;
    EndList ends;
    Groups by_key;
    LinkList links;

    /* Set by plane_sort_out. */
    LIST(Island) islands; /* the largest first */
    const Link *best;     /* NULL if none has a rate */
    double usual_gbps, usual_latency_us;
    bool one_machine; /* "nodes" that share their CPUs, whose timings are mostly scheduling */
} Plane;
typedef LIST(Plane) PlaneList;

/* Makes the end if it is new. */
End *plane_end(Plane *plane, const char *key, const Node *node);
/* Records what the trial's sender saw. */
void plane_add(Plane *plane, End *from, End *to, const Trial *trial);
/* Wrong data is the gravest. An error has its reason, and a hang may only follow from it. `known`
 * may be NULL. */
const Trial *graver_failure(const Trial *known, const Trial *trial);
/* Gives each link its pace, and forms the islands. */
void plane_sort_out(Plane *plane, const Settings *options);
/* The share of another rate under which a reading is slow. */
double slow_share(bool one_machine, const Settings *options);

/* NULL if they have not met. */
Link *link_between(const End *a, const End *b);
End *link_other_end(const Link *link, const End *end);
/* That of the slower direction. */
double link_gbps(const Link *link);
/* Of its links; UNKNOWN if none has a rate. */
double end_best_gbps(const End *end);
int link_tries(const Link *link);
bool link_is_bad(const Link *link);
