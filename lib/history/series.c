#include "history/series.h"

#include <math.h>

#include "util/ranges.h"

const Followed followed[FOLLOWED_COUNT] = {
    {READING_READ, NATURE_MEMORY},
    {READING_COPY, NATURE_MEMORY},
    {READING_MEMORY_TEST, NATURE_PRODUCT},
    {READING_H2D, NATURE_TRANSFER},
    {READING_D2H, NATURE_TRANSFER},
    {READING_DUPLEX, NATURE_TRANSFER},
    {READING_PEER, NATURE_TRANSFER},
    {READING_FP32, NATURE_PRODUCT},
    {READING_FP64, NATURE_PRODUCT},
    {READING_BF16, NATURE_PRODUCT},
    {READING_ROWS, NATURE_WEAR},
    {READING_PAGES, NATURE_WEAR},
    {READING_LIFETIME_UNCORRECTED, NATURE_DAMAGE},
    {READING_ECC_UNCORRECTED, NATURE_DAMAGE},
    {READING_LIFETIME_CORRECTED, NATURE_CHATTER},
    {READING_ECC_CORRECTED, NATURE_CHATTER},
    {READING_PCIE_REPLAYS, NATURE_CHATTER},
    {READING_NVLINK_ERRORS, NATURE_CHATTER},
    [FOLLOWED_PORT] = {READING_COUNT, NATURE_CHATTER},
};

const GpuReading *followed_reading(size_t figure)
{
    static const GpuReading port = {.key = "cable_errors", .title = "cable errors", .unit = ""};
    return figure == FOLLOWED_PORT ? &port : &gpu_readings[followed[figure].reading];
}

bool followed_is_rate(size_t figure)
{
    return followed[figure].nature <= NATURE_TRANSFER;
}

static Point toward(Point from, Point to, double share)
{
    return (Point){from.time + (to.time - from.time) * share,
                   from.value + (to.value - from.value) * share};
}

static void add_point(Series *series, Point reading)
{
    if (series->count == series->stride * MOST_POINTS) {
        for (size_t i = 0; i < MOST_POINTS / 2; i++)
            series->points[i] = toward(series->points[2 * i], series->points[2 * i + 1], 0.5);
        series->stride *= 2;
    }
    Point *point = &series->points[series->count / series->stride];
    long long earlier = series->count % series->stride;
    *point = earlier ? toward(*point, reading, 1 / (double)(earlier + 1)) : reading;
}

void series_add(Series *series, size_t figure, Point reading)
{
    double raw = reading.value;
    if (!series->count)
        *series = (Series){.first = reading, .raw = raw, .stride = 1};
    if (raw > series->raw)
        series->rises += raw - series->raw;
    if (!followed_is_rate(figure))
        reading.value = series->first.value + series->rises;
    if (series->count < END_READINGS)
        series->earliest[series->count] = reading.value;
    series->latest[series->count % END_READINGS] = reading.value;
    add_point(series, reading);
    series->raw = raw;
    series->last = reading;
    series->count++;
}

size_t series_points(const Series *series)
{
    return series->count ? (size_t)((series->count - 1) / series->stride + 1) : 0;
}

Ends series_ends(const Series *series)
{
    /* More of a short series would hide much of a steady fall. */
    size_t readings = series->count >= 30 ? END_READINGS : series->count >= 12 ? 3 : 1;
    double early[END_READINGS], late[END_READINGS];
    for (size_t i = 0; i < readings; i++) {
        early[i] = series->earliest[i];
        late[i] = series->latest[((size_t)series->count - 1 - i) % END_READINGS];
    }
    values_sort(early, readings);
    values_sort(late, readings);
    Ends ends = {.before = early[readings / 2], .after = late[readings / 2], .readings = readings};
    for (long long i = 0; i < END_READINGS && i < series->count / 2; i++) {
        ends.best_before = fmax(ends.best_before, series->earliest[i]);
        ends.best_after =
            fmax(ends.best_after, series->latest[(series->count - 1 - i) % END_READINGS]);
    }
    /* Noise goes up as often as down, and a drift only one way, which is left out. */
    double falls = series->rises - (series->last.value - series->first.value),
           against = falls < series->rises ? falls : series->rises;
    if (series->count > 1 && ends.before > 0 && against > 0)
        ends.noise = 2 * against / (double)(series->count - 1) / ends.before;
    return ends;
}
