/* What changed between reports. They may come in any order, and memory grows with the number of
 * parts, not with that of reports. */
#pragma once

#include "history/spool.h"
#include "history/stream.h"

/* clang-format off */
#define CHANGE_KINDS(V) \
    V(CHANGE_REPLACED, "replaced") V(CHANGE_MOVED, "moved") V(CHANGE_ADDED, "added") V(CHANGE_GONE, "gone") \
    V(CHANGE_VERSION, "version") V(CHANGE_SETTING, "setting") V(CHANGE_FAULT, "fault") \
    V(CHANGE_REPAIRED, "repaired") V(CHANGE_DRIFT, "drift") V(CHANGE_SILENT, "silent")
/* clang-format on */
typedef enum { CHANGE_KINDS(ENUM_CONSTANT) } ChangeKind;
const char *change_kind_name(ChangeKind kind);

/* A GPU, wherever it has been, or an RDMA port. */
typedef struct {
    Sample known;     /* the latest that is known of each fact, but not its figures */
    const char *host; /* where it was last seen */
    struct Slot *slot;
    bool installed; /* it is still there */
    bool drifting;
    double first_time, last_time;
    Series *series[FOLLOWED_COUNT]; /* NULL without a reading */
} Part;

typedef struct {
    ChangeKind kind;
    Severity severity;  /* above a note only for a fault that stands, and a drift that warns */
    double since, time; /* it happened between these; `since` is UNKNOWN in a node's first report */
    const char *host;
    const char *place; /* NULL for the node */
    int index;
    const Part *part;  /* may be NULL */
    const char *what;  /* a reason, or the key of a fact */
    size_t figure;     /* of a drift */
    long long omitted; /* how many earlier ones of this topic were dropped */
    size_t order;
    char before[2 * WORD_BYTES], after[2 * WORD_BYTES], text[FACT_BYTES + 64];
} Change;
typedef LIST(Change) ChangeList;

typedef struct {
    const char *file, *error;
} Unread;

typedef struct {
    Settings options;
    Spool *spool;
    long long reports, visits;
    LIST(Unread) unread;

    /* After history_finish. */
    double first_time, last_time;
    Texts hosts;
    LIST(Part) parts;   /* by host and place */
    ChangeList changes; /* by host and time */
} History;

bool history_open(History *history, const Settings *options, const char **error);
typedef enum { READ_ON, READ_ENDED, READ_BROKEN } ReadResult;
/* Reads the next report of a file. One that is no good is added to `unread`. It is broken only if
 * the scratch file fails. */
ReadResult history_read(History *history, ReportStream *stream, const char *name,
                        const char **error);
/* Only the first error of a file is kept. */
void history_add_unread(History *history, const char *name, const char *error);
bool history_finish(History *history, const char **error);

/* "GPU 3 (0000:40:00.0)", "port mlx5_0:1", or NULL for the node. */
const char *change_where(const Change *change);
const char *part_label(const Part *part);
