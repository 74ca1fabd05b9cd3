/* What the files of rules share. A rule reads facts, states what it saw with `observe`, and says
 * with `cover` or `skip` what it examined. It grades nothing, and reads no other rule's results. */
#pragma once

#include "model/gpu.h"
#include "model/ranks.h"
#include "model/site_policy.h"
#include "model/verdict.h"

/* A GPU within the verdict, with what it can be compared to. */
typedef struct {
    const Node *node;
    const Gpu *gpu;
    const Settings *options;
    const SiteSection *stated; /* all that the site file says of it */
    const Node *baseline_node;
    const Gpu *baseline;
    /* These have Subjects, this one among them, and also those that --gpus leaves out. */
    Group *model;     /* identical GPUs */
    Group *position;  /* those of them at the same PCI address, on any node */
    Group *namesakes; /* the GPUs of this node that have its name */
    Limits *limits;   /* the rules note here what they held it to */
} Subject;

typedef struct {
    const char *host, *text;
    const char *ticket; /* what a repair needs; shown if the node is blamed */
} Evidence;

typedef struct Observation {
    const Reason *reason;
    const Node *node; /* NULL for the whole job, or for a host that is in no report */
    const char *host;
    const Gpu *gpu;
    const char *summary, *fix;
    Numbers ranks;
    LIST(Evidence) evidence;
    LIST(const Gpu) involved; /* GPUs to point out beside `gpu` */
    CheckId check;            /* that found it */
    CheckId retest;           /* that a later run must pass to clear it; CHECK_COUNT for the same */
    const Fault *standing;    /* if it comes from an earlier report */

    /* Set after the rules have run. */
    Grade grade;
    bool ignored, unfinished, waived;
    struct Observation *cause;
    bool quoted; /* its evidence goes to its cause */
    Sighting *sighting;
} Observation;
typedef LIST(Observation) ObservationList;

/* A bit for each CheckOutcome that was recorded. */
typedef unsigned char Outcomes[CHECK_COUNT];

/* What is recorded of one node. */
typedef struct {
    const Node *node;
    const Settings *options;
    Outcomes *outcomes; /* of the node, then of each GPU, then of each rank */
    ObservationList observations;
} Ledger;

typedef struct {
    Snapshot *snapshot;
    LIST(Subject) subjects;
    LIST(struct RunningJob) jobs; /* for ps: those that are judged, node by node */
    ObservationList observations;
    Ledger *ledgers, *recent; /* by the address of the node */
    SiteSectionList site; /* the sections for every node, which also hold for the job as a whole */
    const Settings *options;
    Groups skips, gaps;
} Judge;

/* Those of the run that checked the node, with the thresholds of its site file; with NULL, those
 * that all share. */
const Settings *options_of(const Judge *judge, const Node *node);
/* The same without the site file. */
const Settings *given_options(const Judge *judge, const Node *node);
Ledger *ledger_of(Judge *judge, const Node *node) __attribute__((returns_nonnull));

/* Observations of one reason, grade and summary become one finding, however many nodes have them.
 */
Observation *observe(Judge *judge, ReasonId reason, const Node *node);
/* With a more exact summary than the reason's own. */
Observation *observe_as(Judge *judge, ReasonId reason, const Node *node, const char *summary, ...)
    PRINTF(4);
/* Also names the GPU's ranks, and adds evidence that starts with the GPU. */
Observation *observe_gpu(Judge *judge, ReasonId reason, const Subject *subject, const char *seen,
                         ...) PRINTF(4);
Observation *observe_absent(Judge *judge, ReasonId reason, const char *host);
/* Equal lines from several nodes fold into one. `node` may be NULL. */
void add_evidence(Observation *seen, const Node *node, const char *pattern, ...) PRINTF(3);
void add_rank(Observation *seen, const Rank *rank);
void add_ranks_of_view(Observation *seen, const Node *node, const View *view);

/* coverage.c. A place stands for all that it contains. What no rule has marked could not be
 * checked. */
typedef struct {
    const Node *node;
    const Gpu *gpu;
    const Rank *rank;
} Where;
#define EVERYWHERE ((Where){0})
#define ON_NODE(node) ((Where){node})
#define ON_GPU(subject) ((Where){(subject)->node, (subject)->gpu})
#define ON_RANK(node, rank) ((Where){node, NULL, rank})

typedef enum {
    SKIP_NOT_APPLICABLE,
    SKIP_NOT_ASKED,
    SKIP_UNSEEN,    /* only listed */
    SKIP_COULD_NOT, /* warns, and fails if the test was asked for */
    SKIP_UNLOADED,  /* the same, for want of load on a GPU */
    SKIP_IN_PART,   /* only ever warns */
} SkipKind;

void cover(Judge *judge, CheckId check, Where where);
/* Without a reason, the check's own is listed if it examined nothing at all. */
void skip(Judge *judge, CheckId check, Where where, SkipKind kind, const char *reason);
/* For a test under load that has no result on this GPU. */
void skip_unmeasured(Judge *judge, CheckId check, const Subject *subject);
/* Gives every place its outcome, and observes what could not be checked. */
void coverage_complete(Judge *judge);
/* Whether the check was made there, in full. */
bool coverage_is_whole(Judge *judge, CheckId check, Where where);
void coverage_tally(Judge *judge, Verdict *verdict);

/* causes.c: points each graded observation to one that explains it, if any does. */
void causes_assign(Judge *judge);
/* check.c: runs the rules, the policy and the causes. */
Judge *judge_snapshot(Snapshot *snapshot);
/* findings.c */
void findings_gather(const Judge *judge, Verdict *verdict);
/* Sorts the names and drops repeats. */
void tidy_names(Texts *names);

/* subjects.c */
void collect_subjects(Judge *judge);
const Node *baseline_of(const Judge *judge, const Node *node);
/* Whether the device has a speed of its own: a CPU and a slice have none, but a tile has. */
bool has_own_speed(const Gpu *gpu);
/* Why a low reading would not count against the GPU; NULL if it would. */
const char *excuse_for_slowness(const Subject *subject, bool repeated);
const char *view_variable(const View *view, const char *name);
/* The limit of the job's that may explain a driver's error, as a ulimit command; or NULL. */
const char *view_tight_limit(const View *view, const Settings *options);
/* Whether the report has every rank of the node. */
bool node_is_whole(const Node *node);
/* Whether the job has ranks on other nodes too. */
bool job_spans_nodes(const Judge *judge, const Node *node);
/* For a fabric test that could not be made: under --deep alone, what the node lacks is only listed.
 */
SkipKind fabric_gap(const Judge *judge, const Node *node);
/* What a library printed, as one line of evidence. */
const char *one_line(const char *printed);
/* "12.4" from 12040. */
const char *cuda_version_text(long long version);

/* apps.c: how to get a library path to every node. `folder` may be NULL. */
const char *forwarding_fix(const Launcher *launcher, const char *folder);
/* container.c: the fix for a library that needs a newer glibc than the container's image has; NULL
 * if the loader's complaint is another, or the view is in no container. */
const char *container_glibc_fix(const View *view, const char *complaint);
/* The fix for a container that has the GPUs' device files and may not use them; or NULL. */
const char *container_access_fix(const View *view);
/* completion.c: whether a rank left, or a signal from outside hit one. What its peers then saw of
 * the network says nothing. */
bool a_rank_left(const Snapshot *snapshot);
/* counts.c: whether a container, a cgroup or a variable may be keeping devices from the job. */
bool could_be_hidden(const Node *node);
/* fleet.c: of nodes grouped by some value, the largest group; and whether another is large enough
 * to be a type of node of its own. */
const Group *usual_value(const Groups *values);
bool is_second_type(const Group *value, const Group *usual);
/* links.c: what is wrong with a device's PCIe errors, and the reason for it; or NULL. */
const char *aer_trouble(const Aer *aer, const Settings *options, ReasonId *reason);
/* load.c and health.c: the rules on a GPU's clocks that ps applies too. */
void check_throttling(Judge *judge, const Subject *subject);
void check_power(Judge *judge, const Subject *subject);
/* occupancy.c: whether its memory shows a user, where the driver lists none. */
bool gpu_has_unlisted_users(const Gpu *gpu, const Settings *options);
/* running.c: for ps, makes the ranks of each node those of its processes. It comes before any rule.
 */
void running_prepare(Judge *judge);
/* nvlink.c */
bool is_behind_switch(const Node *node, const Gpu *gpu);

/* The families of rules. Their order does not matter. */
void check_counts(Judge *judge);
void check_lost(Judge *judge);
void check_amd(Judge *judge);
void check_hip_code(Judge *judge);
void check_mapping(Judge *judge);
void check_devices(Judge *judge);
void check_environment(Judge *judge);
void check_health(Judge *judge);
void check_memory(Judge *judge);
void check_xids(Judge *judge);
void check_nvlinks(Judge *judge);
void check_statements(Judge *judge);
void check_load(Judge *judge);
void check_links(Judge *judge);
void check_bandwidth(Judge *judge);
void check_deep(Judge *judge);
void check_peers(Judge *judge);
void check_network(Judge *judge);
void check_apps(Judge *judge);
void check_launch(Judge *judge);
void check_placement(Judge *judge);
void check_affinity(Judge *judge);
void check_rdma(Judge *judge);
void check_net_settings(Judge *judge);
void check_rails(Judge *judge);
void check_collectives(Judge *judge);
void check_fleet(Judge *judge);
void check_roster(Judge *judge);
void check_completion(Judge *judge);
void check_standing(Judge *judge);
/* Those of ps. */
void check_running_jobs(Judge *judge);
void check_occupancy(Judge *judge);
