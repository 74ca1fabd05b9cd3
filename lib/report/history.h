/* The formats of a history. */
#pragma once

#include "history/history.h"
#include "report/report.h"

typedef void HistoryReporter(FILE *out, const History *history, Style style);
HistoryReporter history_text, history_json, history_csv, history_html;

/* warn if a part drifts, a fault stands or a file could not be read; else pass. */
const char *history_word(const History *history);
/* "365 reports, 100 nodes, 800 GPUs, 2027-01-01 to 2027-12-31". */
const char *history_extent(const History *history);
/* "1 part drifts, 2 faults stand, 14 changes". */
const char *history_tally(const History *history);
/* The nodes with a drift that warns. */
Texts history_watched(const History *history);
/* Its text, with whether it stands and what was left out before it. */
const char *change_sentence(const Change *change);
/* "GPU 3 (0000:40:00.0), serial 1650000000003". */
const char *part_title(const Part *part);
/* The changes that warn of drift, grouped by part. */
Groups history_drifting(const History *history);

typedef struct {
    const Change *first;
    double first_time, last_time;
    Texts hosts;
    long long count;
} Fold;
typedef LIST(Fold) FoldList;
/* All changes but the drifts that warn. With `folded`, those of versions and settings that have
 * the same words are one. */
FoldList history_fold(const History *history, bool folded);
/* "2027-03-01", or "2027-03-01 to 2027-03-04". */
const char *fold_days(const Fold *fold);
/* "GPU 3 (0000:40:00.0)" or "8 GPUs"; NULL for nodes. */
const char *fold_where(const Fold *fold);
