/* The search for the guilty part, as pure functions of a plane that has been sorted out. The
 * planners ask who is to meet next, and the rules who is at fault. */
#pragma once

#include "search/plane.h"

typedef struct {
    const End *a, *b;
} Pair;
typedef LIST(Pair) PairList;

enum { RING_ROUNDS = 3 };
/* The round in which place `from` of a ring meets the one `stride` places on. No place has two
 * partners in a round, and RING_ROUNDS stands for never. */
size_t ring_round(size_t from, size_t stride, size_t places);
/* The most rounds that a search among so many ends may take. */
size_t search_rounds(size_t ends);
/* Disjoint pairs for round `round` of the search. None once there is nothing left to learn. */
PairList search_next(const Plane *plane, size_t round);

typedef enum {
    CULPRIT_END,    /* bad with partners that work with others */
    CULPRIT_SWITCH, /* several such ends, or one, whose switch would explain it as well */
    CULPRIT_UNSURE, /* an end that has met only bad partners */
    CULPRIT_GROUP,  /* what joins these ends to the rest */
    CULPRIT_PAIR,
    CULPRIT_ONCE, /* a pair that failed, and also worked */
    CULPRIT_PLANE,
} CulpritKind;

typedef struct {
    CulpritKind kind;
    const Plane *plane;
    EndList ends;
    LinkList links;       /* the evidence */
    const Trial *failure; /* NULL if it is only slow */
    const char *switch_name;
} Culprit;
typedef LIST(Culprit) CulpritList;

CulpritList search_culprits(const Plane *plane);
