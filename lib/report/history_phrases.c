/* Wording that the formats of a history share. */
#include "report/history.h"
#include "util/clock.h"

static long long count_standing(const History *history)
{
    long long standing = 0;
    EACH (change, history->changes)
        standing += change->kind == CHANGE_FAULT && change->severity > SEVERITY_NOTE;
    return standing;
}

static bool warns_of_drift(const Change *change)
{
    return change->kind == CHANGE_DRIFT && change->severity > SEVERITY_NOTE;
}

const char *history_word(const History *history)
{
    return history_watched(history).count || count_standing(history) || history->unread.count
               ? "warn"
               : "pass";
}

static const char *days_between(double first, double last)
{
    const char *from = format("%.10s", time_text(first)), *to = format("%.10s", time_text(last));
    return same(from, to) ? from : format("%s to %s", from, to);
}

const char *history_extent(const History *history)
{
    long long gpus = 0;
    EACH (part, history->parts)
        gpus += part->known.kind == PART_GPU;
    return format("%s, %s, %s, %s", counted(history->reports, "report"),
                  counted((long long)history->hosts.count, "node"), counted(gpus, "GPU"),
                  days_between(history->first_time, history->last_time));
}

const char *history_tally(const History *history)
{
    long long drifting[2] = {0}, standing = count_standing(history), others = -standing;
    EACH (part, history->parts)
        drifting[part->known.kind == PART_PORT] += part->drifting;
    EACH (change, history->changes)
        others += change->omitted + !warns_of_drift(change);
    const long long counts[] = {drifting[0], drifting[1], standing,
                                (long long)history->unread.count};
    static const char *const nouns[] = {"drifting GPU", "drifting port", "standing fault",
                                        "unread file"};
    Texts parts = {0};
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        if (counts[i])
            APPEND(parts, counted(counts[i], nouns[i]));
    if (others)
        APPEND(parts, counted(others, parts.count ? "other change" : "change"));
    return parts.count ? join(parts, ", ") : "no changes";
}

Texts history_watched(const History *history)
{
    Texts hosts = {0};
    EACH (part, history->parts)
        if (part->drifting && (!hosts.count || hosts.at[hosts.count - 1] != part->host))
            APPEND(hosts, part->host);
    return hosts;
}

const char *change_sentence(const Change *change)
{
    bool stands = change->kind == CHANGE_FAULT && change->severity > SEVERITY_NOTE;
    /* The words of the other kinds name the part, or are no concern of a vendor's. */
    bool ticket = change->part && *change->part->known.serial &&
                  (change->kind == CHANGE_FAULT || change->kind == CHANGE_DRIFT);
    return format("%s%s%s%s", change->text,
                  ticket ? format(" (serial %s)", change->part->known.serial) : "",
                  stands ? "; it still stands" : "",
                  change->omitted
                      ? format("; %lld earlier changes of this kind are left out", change->omitted)
                      : "");
}

const char *part_title(const Part *part)
{
    return *part->known.serial ? format("%s, serial %s", part_label(part), part->known.serial)
                               : part_label(part);
}

Groups history_drifting(const History *history)
{
    Groups parts = {0};
    EACH (change, history->changes)
        if (warns_of_drift(change))
            groups_add(&parts, format("%p", (const void *)change->part), change)->data =
                (void *)change->part;
    return parts;
}

FoldList history_fold(const History *history, bool folded)
{
    FoldList folds = {0};
    Groups alike = {0};
    EACH (change, history->changes) {
        if (warns_of_drift(change))
            continue;
        bool folds_in = folded && !change->omitted &&
                        (change->kind == CHANGE_VERSION || change->kind == CHANGE_SETTING);
        Group *group = folds_in ? groups_get(&alike, change->text) : &(Group){0};
        if (!group->data) {
            *(Fold *)(group->data = allocate(sizeof(Fold))) =
                (Fold){change, change->time, change->time};
            APPEND(folds, group->data);
        }
        Fold *fold = group->data;
        fold->first_time = change->time < fold->first_time ? change->time : fold->first_time;
        fold->last_time = change->time > fold->last_time ? change->time : fold->last_time;
        if (!fold->hosts.count || fold->hosts.at[fold->hosts.count - 1] != change->host)
            APPEND(fold->hosts, change->host);
        fold->count++;
    }
    return folds;
}

const char *fold_days(const Fold *fold)
{
    return days_between(fold->first_time, fold->last_time);
}

const char *fold_where(const Fold *fold)
{
    const Change *change = fold->first;
    if (fold->count == 1 || !change->part)
        return change_where(change);
    return counted(fold->count, change->part->known.kind == PART_PORT ? "port" : "GPU");
}
