/* What the checks make of a snapshot, and all that the reports print beside it. */
#pragma once

#include "model/policy.h"
#include "model/readings.h"
#include "util/groups.h"
#include "util/ranges.h"

/* A finding's part on one host, or on one GPU. */
typedef struct {
    const struct Finding *finding;
    const char *host; /* NULL for the job as a whole */
    const Node *node; /* NULL too for a host that is in no report */
    const Gpu *gpu;
    Severity severity;
    bool absorbed; /* only a consequence of the finding, which may lie elsewhere */
    Texts facts;
} Sighting;
typedef LIST(Sighting) SightingList;

/* The least rates that a GPU was held to; 0 where none was. */
typedef struct {
    const Gpu *gpu;
    double least[RATE_COUNT];
} Limits;

typedef struct Finding {
    const FindingKind *kind;
    const Reason *reason;
    Severity severity;
    Blame blame;
    bool unfinished; /* a failure that says only that the check did not get to its end */
    bool waived;     /* a note only because the site file waives it */
    const char *summary, *fix;
    Texts nodes;
    Numbers ranks;
    Texts evidence; /* "HOSTS: what was seen" */
    LIST(const Gpu) gpus;
    SightingList sightings;
} Finding;

/* Whether it puts its nodes on the list to drain. */
static inline bool finding_faults_node(const Finding *finding)
{
    return finding->severity == SEVERITY_FAIL && finding->blame == BLAME_NODE;
}

/* What became of one check on one node, GPU or rank. Of two, the later in this list counts. */
typedef enum {
    OUTCOME_NONE,
    OUTCOME_NOT_APPLICABLE,
    OUTCOME_NOT_ASKED,
    OUTCOME_PASSED,
    OUTCOME_UNSEEN, /* beyond what an ordinary user, or this launch, can ever see */
    OUTCOME_FOUND,
    OUTCOME_COULD_NOT,
    OUTCOME_COUNT
} CheckOutcome;

static inline const char *outcome_name(CheckOutcome outcome)
{
    static const char *const names[] = {[OUTCOME_NOT_APPLICABLE] = "not_applicable",
                                        [OUTCOME_NOT_ASKED] = "not_asked",
                                        [OUTCOME_PASSED] = "passed",
                                        [OUTCOME_UNSEEN] = "unseen",
                                        [OUTCOME_FOUND] = "found",
                                        [OUTCOME_COULD_NOT] = "could_not"};
    return names[outcome];
}

typedef struct {
    const CheckKind *check;
    CheckOutcome outcome; /* found: by a finding that --ignore hides */
    const char *reason;
    Texts nodes;
    Texts gpus; /* the ids of those that could not be checked */
} Skip;

typedef struct {
    Snapshot *snapshot;
    LIST(Finding) findings; /* the gravest first */
    LIST(Skip) skipped;
    LIST(Limits) limits;
    size_t outcomes[CHECK_COUNT][OUTCOME_COUNT]; /* how many nodes, GPUs or ranks have each */
    int status, passed;
    bool unfinished;    /* there are failures, and all say only that the check did not finish */
    const char *word;   /* pass, warn or fail */
    Texts faulty_nodes; /* by the scheduler's names */
    size_t rank_count, gpu_count; /* of GPUs, those that were judged */
} Verdict;
