/* Rates and counts that have moved further than their noise. */
#include <math.h>

#include "history/tracker.h"
#include "util/clock.h"
#include "util/ranges.h"

enum { LEAST_FOR_BACKGROUND = 3 };

static const char *duration(const Series *series)
{
    double days = (series->last.time - series->first.time) / DAY_SECONDS;
    return days < 1 ? "under a day" : counted(llround(days), "day");
}

static Change *add_drift(Tracker *tracker, Part *part, size_t figure, bool warns)
{
    const Series *series = part->series[figure];
    Change *change = allocate(sizeof *change);
    /* Nothing is to be done about a part that has left. */
    warns &= part->installed;
    part->drifting |= warns;
    *change = (Change){.kind = CHANGE_DRIFT,
                       .severity = warns ? SEVERITY_WARN : SEVERITY_NOTE,
                       .since = series->first.time,
                       .time = series->last.time,
                       .host = part->host,
                       .place = part->slot->place,
                       .index = part->known.index,
                       .part = part,
                       .what = followed_reading(figure)->key,
                       .figure = figure,
                       .order = tracker->changes++};
    APPEND(tracker->history->changes, change);
    return change;
}

static void judge_rate(Tracker *tracker, Part *part, size_t figure)
{
    static const ThresholdId floors[] = {[NATURE_MEMORY] = THRESHOLD_DRIFT_MEMORY,
                                         [NATURE_PRODUCT] = THRESHOLD_DRIFT_PRODUCT,
                                         [NATURE_TRANSFER] = THRESHOLD_DRIFT_TRANSFER};
    const Settings *options = &tracker->history->options;
    Nature nature = followed[figure].nature;
    Ends ends = series_ends(part->series[figure]);
    /* A single reading may be an outlier, and shows no noise. */
    double margin = fmax(policy_threshold(options, floors[nature]) * (ends.readings > 1 ? 1 : 2),
                         THRESHOLD_OF(options, DRIFT_OF_NOISE) * ends.noise);
    /* Noise only lowers a transfer, so one good reading clears it, and a low start proves nothing.
     */
    bool shared = nature == NATURE_TRANSFER,
         fell = (shared ? ends.best_after : ends.after) < (1 - margin) * ends.before,
         rose = (shared ? ends.best_before : ends.before) < (1 - margin) * ends.after;
    if (ends.before <= 0 || (!fell && !rose))
        return;
    const GpuReading *reading = followed_reading(figure);
    bool doubtful = shared && part->series[figure]->count < 2LL * END_READINGS;
    Change *change = add_drift(tracker, part, figure, fell && !doubtful);
    SET_TEXT(change->before, format("%.6g", ends.before));
    SET_TEXT(change->after, format("%.6g", ends.after));
    change_say(change, "%s %s %.1f%% in %s, from %.1f to %.1f %s%s", reading->title,
               fell ? "fell" : "rose", 100 * fabs(ends.after / ends.before - 1),
               duration(part->series[figure]), ends.before, ends.after, reading->unit,
               doubtful            ? "; in so few readings a neighbour can cause that"
               : ends.readings > 1 ? format("; its noise is %.1f%%", 100 * ends.noise)
                                   : "");
}

static double pace(Point from, Point to)
{
    return (to.value - from.value) / fmax(to.time - from.time, DAY_SECONDS);
}

/* How fast the usual part counts these. */
static double background_pace(const History *history, size_t figure)
{
    double *paces = allocate(history->parts.count * sizeof *paces);
    size_t count = 0;
    EACH (part, history->parts)
        if (part->series[figure] && part->series[figure]->count > 1)
            paces[count++] = pace(part->series[figure]->first, part->series[figure]->last);
    values_sort(paces, count);
    return count >= LEAST_FOR_BACKGROUND ? paces[(count - 1) / 2] : UNKNOWN;
}

/* What it gained in the last third of its readings, if that came much faster than in the first. */
static double late_surge(const Series *series, double times)
{
    size_t points = series_points(series);
    if (points < 3)
        return 0;
    Point early = series->points[points / 3], late = series->points[points - 1 - points / 3];
    return pace(late, series->last) > times * pace(series->first, early)
               ? series->last.value - late.value
               : 0;
}

static void judge_count(Tracker *tracker, Part *part, size_t figure, double background)
{
    const Settings *options = &tracker->history->options;
    const Series *series = part->series[figure];
    double gained = series->rises;
    bool listed = gained > 0, warns = gained >= THRESHOLD_OF(options, DRIFT_WEAR);
    if (followed[figure].nature == NATURE_DAMAGE)
        warns = gained >= THRESHOLD_OF(options, DRIFT_UNCORRECTED);
    if (followed[figure].nature == NATURE_CHATTER) {
        double least = THRESHOLD_OF(options, DRIFT_ERRORS),
               times = THRESHOLD_OF(options, DRIFT_OF_PACE);
        bool unusual = pace(series->first, series->last) > times * background;
        warns =
            late_surge(series, times) >= least || (unusual && background >= 0 && gained >= least);
        listed &= warns || (unusual && gained >= least / 10);
    }
    if (!listed)
        return;
    Change *change = add_drift(tracker, part, figure, warns);
    SET_TEXT(change->before, format("%.0f", series->first.value));
    SET_TEXT(change->after, format("%.0f", series->last.value));
    change_say(change, "%s rose by %.0f in %s, from %s to %s%s", followed_reading(figure)->title,
               gained, duration(series), change->before, change->after,
               series->raw != series->last.value ? " over all resets" : "");
}

static bool has_readings(const Part *part, size_t figure)
{
    return part->series[figure] && part->series[figure]->count > 1;
}

/* The count over a GPU's life stands just before the one since the driver was loaded. */
static bool is_told_by_lifetime(const Part *part, size_t figure)
{
    ReadingId id = followed[figure].reading;
    return (id == READING_ECC_CORRECTED || id == READING_ECC_UNCORRECTED) &&
           has_readings(part, figure - 1) &&
           part->series[figure - 1]->rises >= part->series[figure]->rises;
}

void find_drifts(Tracker *tracker)
{
    const History *history = tracker->history;
    double backgrounds[FOLLOWED_COUNT];
    for (size_t figure = 0; figure < FOLLOWED_COUNT; figure++)
        backgrounds[figure] = background_pace(history, figure);
    EACH (part, history->parts) {
        for (size_t figure = 0; figure < FOLLOWED_COUNT; figure++) {
            if (!has_readings(part, figure) || is_told_by_lifetime(part, figure))
                continue;
            if (followed_is_rate(figure))
                judge_rate(tracker, part, figure);
            else
                judge_count(tracker, part, figure, backgrounds[figure]);
        }
    }
}
