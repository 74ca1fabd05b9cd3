/* reports -> visits -> the spool -> parts and faults, in order of time -> drift */
#include "history/tracker.h"
#include "model/snapshot.h"
#include "util/clock.h"

bool history_open(History *history, const Settings *options, const char **error)
{
    *history = (History){.options = *options, .spool = spool_open(error)};
    return history->spool;
}

void history_add_unread(History *history, const char *name, const char *error)
{
    if (history->unread.count && same(history->unread.at[history->unread.count - 1]->file, name))
        return;
    Unread *unread = allocate(sizeof *unread);
    *unread = (Unread){text_copy(name), text_copy(error)};
    APPEND(history->unread, unread);
}

/* Sets `error` also where only this piece is no good. */
static ReadResult read_piece(History *history, ReportStream *stream, const char **error)
{
    Piece piece;
    bool fresh = !stream->bytes;
    if (!stream_next(stream, &piece, error))
        return READ_ENDED;
    if (!piece.text) {
        *error = fresh ? "it is empty" : NULL;
        return READ_ENDED;
    }
    SnapshotList reports = {0};
    VisitList visits = {0};
    if (!snapshot_parse_from(piece.line, piece.text, piece.length, &reports, error))
        return READ_ON;
    EACH (report, reports)
        if (!visits_of(report, &visits, error))
            return READ_ON;
    EACH (visit, visits)
        if (!spool_add(history->spool, visit, error))
            return READ_BROKEN;
    history->reports++;
    return READ_ON;
}

ReadResult history_read(History *history, ReportStream *stream, const char *name,
                        const char **error)
{
    const char *problem = NULL;
    char kept[512];
    memory_mark();
    ReadResult result = read_piece(history, stream, &problem);
    SET_TEXT(kept, problem);
    memory_rewind();
    if (result == READ_BROKEN)
        *error = text_copy(kept);
    else if (*kept)
        history_add_unread(history, name, kept);
    return result;
}

static void take_visit(void *context, const Visit *visit)
{
    Tracker *tracker = context;
    History *history = tracker->history;
    Group *group = tracker_group(&tracker->machines, visit->host);
    if (!group->data) {
        *(Machine *)(group->data = allocate(sizeof(Machine))) =
            (Machine){.name = group->key, .last_time = UNKNOWN};
        APPEND(history->hosts, group->key);
    }
    tracker->visit = visit;
    tracker->machine = group->data;
    tracker->machine->visits++;
    follow_parts(tracker);
    follow_faults(tracker);
    tracker->machine->last_time = history->last_time = visit->time;
    if (!history->visits++)
        history->first_time = visit->time;
}

static void find_silent(Tracker *tracker)
{
    const History *history = tracker->history;
    tracker->visit = &(Visit){.time = history->last_time};
    EACH (group, tracker->machines) {
        tracker->machine = group->data;
        double days = (history->last_time - tracker->machine->last_time) / DAY_SECONDS;
        if (days > THRESHOLD_OF(&history->options, STALE_DAYS))
            change_say(change_add(tracker, CHANGE_SILENT, NULL, "time"),
                       "its last report is %.0f days older than the newest", days);
    }
    tracker->visit = NULL;
}

static int compare_parts(const void *a, const void *b)
{
    const Part *x = *(Part *const *)a, *y = *(Part *const *)b;
    int order = strverscmp(x->host, y->host);
    order = order ? order : strcmp(x->known.place, y->known.place);
    return order ? order : (x->last_time > y->last_time) - (x->last_time < y->last_time);
}

bool history_finish(History *history, const char **error)
{
    Tracker tracker = {.history = history};
    bool replayed = spool_replay(history->spool, take_visit, &tracker, error);
    spool_close(history->spool);
    history->spool = NULL;
    if (!replayed)
        return false;
    EACH (part, history->parts)
        part->installed = part->slot->part == part && !part->slot->empty;
    SORT(history->parts, compare_parts);
    SORT(history->hosts, texts_compare);
    find_silent(&tracker);
    find_drifts(&tracker);
    changes_collect(&tracker);
    return true;
}
