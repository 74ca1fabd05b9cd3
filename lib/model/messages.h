/* What the command, its workers and its other ranks say to each other. */
#pragma once

#include <stdint.h>

/* Raised whenever a message changes, since the version of a build in between releases does not. */
#define PROTOCOL_VERSION "3"

/* clang-format off */
#define MESSAGES(M) \
    /* Between ranks, as text. The first three also pass between the command and a worker. */ \
    M(TASK)     /* a Task */ \
    M(FACTS)    /* part of a Node, to be merged */ \
    M(DONE)     /* the Result of a task */ \
    M(CANCEL)   /* the task is overdue: its worker is to be replaced */ \
    M(HELLO)    /* to the root, without MPI: who this rank is, and on which node */ \
    M(GROUP)    /* the answer: the ranks of that node */ \
    M(WITHDRAW) /* to those: the answer came too late, and this rank works alone */ \
    M(SURVEYED) /* to the leader: this rank's view has been listed */ \
    M(RELEASE)  /* from the leader: it has no more tasks */ \
    M(FINISHED) /* to the leader: all of this rank's facts */ \
    M(NODE)     /* to the root: a Node */ \
    M(RECEIVED) /* from the root, through the leaders: it has the Node */ \
    M(VERDICT)  /* from the root, through the leaders: the exit status */ \
    M(EXTEND)   /* to the root, and from it to all: an Extension of the deadline */ \
    /* Between the command and any worker. */ \
    M(VERSION)  /* a worker's first message */ \
    M(FINALIZE) /* to a worker that carries messages: take leave of the other ranks, and end */ \
    M(ABORT)    /* the same in a broken job; `peer` is the exit status */ \
    /* Between the command and the MPI worker. */ \
    M(LIBRARY)  /* lines of NAME=VALUE about the library that was loaded, or why none was */ \
    M(JOIN)     /* a JoinRequest: initialise MPI */ \
    M(WORLD)    /* a World: MPI_Init has returned */ \
    M(HOSTS)    /* on the root: HOST_NAME_BYTES for each rank */ \
    M(KEYS)     /* on the root: the RankKeys of each rank */ \
    M(REACHED)  /* `peer` got a message through although the first collectives hang */ \
    M(LARGE_MESSAGE) /* how one from `peer`, a rank of this node, went wrong */ \
    M(JOINED)   /* a Joined */ \
    M(TEST)     /* an MpiTest to run with `peer`, and then its MpiReading */ \
    M(PARTED)   /* every rank is about to finalise */ \
    /* Between the command and the worker for a key-value store. */ \
    M(CONTACT)  /* `peer` is there, and in this run */ \
    M(LISTEN)   /* look for messages from `peer` too */ \
    M(SWEEP)    /* say when every rank's keys have been looked for after this time, and then that */
/* clang-format on */

#define MESSAGE_CONSTANT(name) MESSAGE_##name,
typedef enum { MESSAGE_NONE, MESSAGES(MESSAGE_CONSTANT) MESSAGE_KINDS } MessageKind;

static inline const char *message_name(int kind)
{
#define MESSAGE_NAME(name) #name,
    static const char *const names[] = {"?", MESSAGES(MESSAGE_NAME)};
    return names[kind > 0 && kind < MESSAGE_KINDS ? kind : 0];
}

static inline int message_is_for_ranks(int kind)
{
    return kind > MESSAGE_NONE && kind < MESSAGE_VERSION;
}

enum { HOST_NAME_BYTES = 72 };

/* Ranks with equal keys share a node, a view of its devices, or a view of the application. All must
 * agree on the terms: version and options. The size is fixed, so that any two versions can tell. */
typedef struct {
    uint64_t node, view;
    uint64_t app : 44, terms : 20;
} RankKeys;

typedef struct {
    RankKeys keys;
    char host[HOST_NAME_BYTES];
    double patience; /* seconds after which a collective or a large message counts as stuck */
} JoinRequest;

typedef struct {
    int32_t rank, size;
    int32_t gpu_aware; /* 1, 0, or -1 if the library does not say */
    int32_t cuda_switched_off;
} World;

typedef struct {
    RankKeys keys;
    int64_t rank;
} Member;

typedef struct {
    int32_t shared_leader, shared_size;
    int64_t terms_differ, count;
    Member members[]; /* the ranks of this node, in order */
} Joined;

typedef struct {
    enum { TEST_PINGPONG, TEST_PREPARE_BUFFER, TEST_SEND_BUFFER } kind;
    double seconds; /* the most that a ping-pong may take */
} MpiTest;

typedef struct {
    enum { READING_UNTRIED, READING_OK, READING_WRONG, READING_LATE, READING_ERROR } outcome;
    double latency_us, gbps, bytes; /* negative if not measured */
    int64_t wrong_words, disturbed;
    char detail[256];
    char idle_nics[2048]; /* those that no ping-pong has used so far, a line each */
} MpiReading;
