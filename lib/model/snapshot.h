/* Saved reports. */
#pragma once

#include "model/facts.h"

enum { SCHEMA_VERSION = 1, REPORT_FILE_LIMIT = 1 << 30 };

/* Adds the reports in a file, of which there may be several one after another. errno is
 * ETIMEDOUT if the deadline passed. */
bool snapshot_load(const char *path, double deadline, SnapshotList *snapshots, const char **error);
/* `text` ends in a NUL at `length`. */
bool snapshot_parse(const char *text, size_t length, SnapshotList *snapshots, const char **error);
/* The same for a piece of a file, which starts in that line of it. */
bool snapshot_parse_from(long long line, const char *text, size_t length, SnapshotList *snapshots,
                         const char **error);
/* One fleet. Of a host in several reports the newest counts; each node keeps its own options. */
Snapshot *snapshot_merge(SnapshotList snapshots);
/* One node of each type, with only what a baseline pins. */
void snapshot_add_baselines(Snapshot *snapshot, const Snapshot *known_good);
