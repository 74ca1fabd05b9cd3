/* Speed, against a stated minimum, else the baseline, else identical GPUs and the physical limit.
 */
#include <math.h>

#include "check/expect.h"
#include "model/products.h"

static bool memory_counts(const Subject *subject)
{
    const Measured *measured = &subject->gpu->measured;
    return !measured->shrunk || (double)measured->buffer_bytes >=
                                    THRESHOLD_OF(subject->options, JUDGED_BUFFER_MIB) * (1 << 20);
}

static double memory_figure(const Subject *subject, double reading)
{
    return has_own_speed(subject->gpu) && memory_counts(subject) ? reading : UNKNOWN;
}

/* Transfers are compared as a share of their link, so that a narrow slot is not a slow one. */
static double scale_of(const Gpu *gpu)
{
    return gpu_link_limit_gbps(gpu) > 0 ? gpu_link_limit_gbps(gpu) : 1;
}

static double transfer_figure(const Subject *subject, double reading, bool link_known)
{
    bool counts = has_own_speed(subject->gpu) && reading >= 0 &&
                  (gpu_link_limit_gbps(subject->gpu) > 0) == link_known;
    return counts ? reading / scale_of(subject->gpu) : UNKNOWN;
}

#define MEMORY_FIGURE(name, reading) \
    static double name(const Subject *subject) \
    { \
        return memory_figure(subject, subject->gpu->reading); \
    }
#define TRANSFER_FIGURE(name, reading, link_known) \
    static double name(const Subject *subject) \
    { \
        return transfer_figure(subject, subject->gpu->reading, link_known); \
    }
MEMORY_FIGURE(read_rate, measured.read_gbps)
MEMORY_FIGURE(copy_rate, measured.copy_gbps)
MEMORY_FIGURE(sweep_rate, deep.memory_gbps)
TRANSFER_FIGURE(h2d_share, measured.h2d_gbps, true)
TRANSFER_FIGURE(d2h_share, measured.d2h_gbps, true)
TRANSFER_FIGURE(duplex_share, deep.duplex_gbps, true)
TRANSFER_FIGURE(h2d_rate, measured.h2d_gbps, false)
TRANSFER_FIGURE(d2h_rate, measured.d2h_gbps, false)
TRANSFER_FIGURE(duplex_rate, deep.duplex_gbps, false)

typedef enum { FLOOR_NONE, FLOOR_PEAK, FLOOR_LINK, FLOOR_ONE_WAY } Floor;

typedef struct {
    const char *name;
    ReadingId reading;
    bool memory, deep;
    Figure *figure;
    ThresholdId minimum, of_peers;
    Floor floor;
    ThresholdId of_floor;
} Test;

/* clang-format off */
static const Test tests[] = {
    {"memory read", READING_READ, true, false, read_rate, THRESHOLD_MIN_READ_GBPS, THRESHOLD_MEMORY_OF_PEERS, FLOOR_PEAK, THRESHOLD_READ_OF_PEAK},
    {"memory copy", READING_COPY, true, false, copy_rate, THRESHOLD_MIN_COPY_GBPS, THRESHOLD_MEMORY_OF_PEERS, FLOOR_PEAK, THRESHOLD_COPY_OF_PEAK},
    {"memory test", READING_MEMORY_TEST, true, true, sweep_rate, THRESHOLD_MIN_MEMORY_GBPS, THRESHOLD_MEMORY_TEST_OF_PEERS, FLOOR_PEAK, THRESHOLD_COPY_OF_PEAK},
    {"host to device", READING_H2D, false, false, h2d_share, THRESHOLD_MIN_H2D_GBPS, THRESHOLD_TRANSFER_OF_PEERS, FLOOR_LINK, THRESHOLD_TRANSFER_OF_LINK},
    {"device to host", READING_D2H, false, false, d2h_share, THRESHOLD_MIN_D2H_GBPS, THRESHOLD_TRANSFER_OF_PEERS, FLOOR_LINK, THRESHOLD_TRANSFER_OF_LINK},
    {"host to device", READING_H2D, false, false, h2d_rate, THRESHOLD_MIN_H2D_GBPS, THRESHOLD_TRANSFER_OF_PEERS},
    {"device to host", READING_D2H, false, false, d2h_rate, THRESHOLD_MIN_D2H_GBPS, THRESHOLD_TRANSFER_OF_PEERS},
    {"both directions", READING_DUPLEX, false, true, duplex_share, THRESHOLD_MIN_DUPLEX_GBPS, THRESHOLD_DUPLEX_SHARE, FLOOR_ONE_WAY, THRESHOLD_DUPLEX_SHARE},
    {"both directions", READING_DUPLEX, false, true, duplex_rate, THRESHOLD_MIN_DUPLEX_GBPS, THRESHOLD_DUPLEX_SHARE, FLOOR_ONE_WAY, THRESHOLD_DUPLEX_SHARE},
};
/* clang-format on */

static double floor_of(const Gpu *gpu, const Test *test)
{
    const double floors[] = {[FLOOR_NONE] = UNKNOWN,
                             [FLOOR_PEAK] = gpu_memory_limit_gbps(gpu),
                             [FLOOR_LINK] = gpu_link_limit_gbps(gpu),
                             [FLOOR_ONE_WAY] =
                                 fmin(gpu->measured.h2d_gbps, gpu->measured.d2h_gbps)};
    return floors[test->floor];
}

static const char *shortfall(const Subject *subject, const Test *test, bool *stated)
{
    if (test->figure(subject) < 0)
        return NULL;
    const Settings *options = subject->options;
    double scale = test->memory ? 1 : scale_of(subject->gpu), least = 0;
    Expected missed =
        shortfall_of(subject, (Measure){{test->figure, stated_rate(options, test->minimum) / scale},
                                        policy_threshold(options, test->of_peers),
                                        floor_of(subject->gpu, test) / scale,
                                        policy_threshold(options, test->of_floor),
                                        &least});
    subject->limits->least[test->reading] = least * scale;
    if (!missed.source)
        return NULL;
    *stated |= missed.source == FROM_STATEMENT;
    const char *against = format("%.1f %s", missed.value * scale, source_text(missed));
    if (missed.source == FROM_OWN_LIMIT)
        against = format(test->floor == FLOOR_ONE_WAY ? "%.1f in one direction"
                                                      : "a physical limit of %.1f",
                         missed.value * scale);
    return format("%s %.1f GB/s against %s", test->name, test->figure(subject) * scale, against);
}

static ReasonId reason_for_memory(const Subject *subject, bool stated)
{
    const Gpu *gpu = subject->gpu;
    if (gpu->mps)
        return BANDWIDTH_LOW_RATIONED;
    /* Without the driver's word nothing says that the GPU was ours alone. */
    bool watched = gpu->health.read && !gpu->failed_queries.count;
    /* How much healthy AMD GPUs differ has not been measured. */
    if (watched && gpu->vendor == VENDOR_AMD && !stated)
        return BANDWIDTH_LOW_UNLIKE;
    return watched || !subject->node->views.count ? BANDWIDTH_LOW_MEMORY : BANDWIDTH_LOW_UNWATCHED;
}

static ReasonId reason_for_transfer(const Subject *subject, bool stated)
{
    if (stated)
        return BANDWIDTH_LOW_MINIMUM;
    /* --exclusive cannot speak for other guests, and a healthy one has read half its usual rate. */
    return subject->node->virtual_machine ? BANDWIDTH_LOW_VIRTUAL : BANDWIDTH_LOW_TRANSFER;
}

/* These GPUs tell no peak, so this is what shows that all of them are slow alike. */
static void check_published(Judge *judge, const Subject *subject)
{
    const Product *product = product_for_speed(subject->gpu);
    Texts slow = {0};
    for (const Test *test = tests; product && test->memory && !test->deep; test++) {
        double published = test->figure == read_rate ? product->read_gbps : product->copy_gbps,
               own = test->figure(subject);
        Source source =
            expect(subject, (Question){test->figure, stated_rate(subject->options, test->minimum)})
                .source;
        if (own >= 0 && source != FROM_STATEMENT && source != FROM_BASELINE &&
            own < THRESHOLD_OF(subject->options, MEMORY_OF_PUBLISHED) * published)
            APPEND(slow, format("%s %.1f GB/s against %.0f on a healthy %s", test->name, own,
                                published, product->name));
    }
    const char *excuse = excuse_for_slowness(subject, subject->gpu->measured.repeated);
    if (slow.count && excuse)
        skip(judge, CHECK_BANDWIDTH, ON_GPU(subject), SKIP_UNLOADED, excuse);
    else if (slow.count)
        observe_gpu(judge, BANDWIDTH_LOW_PUBLISHED, subject, "%s", join(slow, "; "));
}

static void check_rates(Judge *judge, const Subject *subject, bool memory)
{
    Texts slow = {0};
    bool only_deep = true, stated = false;
    for (const Test *test = tests; test < tests + COUNT_OF(tests); test++) {
        const char *seen = test->memory == memory ? shortfall(subject, test, &stated) : NULL;
        if (seen) {
            APPEND(slow, seen);
            only_deep &= test->deep;
        }
    }
    if (!slow.count)
        return;
    const char *excuse = excuse_for_slowness(subject, subject->gpu->measured.repeated || only_deep);
    if (excuse) {
        skip(judge, CHECK_BANDWIDTH, ON_GPU(subject), SKIP_UNLOADED, excuse);
        return;
    }
    observe_gpu(judge, (memory ? reason_for_memory : reason_for_transfer)(subject, stated), subject,
                "%s", join(slow, "; "))
        ->retest = only_deep ? CHECK_MEMORY : CHECK_BANDWIDTH;
}

/* This reading is taken beside the others on purpose, and at worst they all share one link. */
static void check_together(Judge *judge, const Subject *subject)
{
    const Deep *deep = &subject->gpu->deep;
    double least = stated_rate(subject->options, THRESHOLD_MIN_TOGETHER_GBPS);
    if (least > 0) {
        if (deep->together_gbps >= 0 && deep->together_gbps < least &&
            !excuse_for_slowness(subject, true))
            observe_gpu(judge, BANDWIDTH_LOW_MINIMUM, subject,
                        "beside all others %.1f GB/s against %.1f as stated", deep->together_gbps,
                        least)
                ->retest = CHECK_MEMORY;
        return;
    }
    double pinned = subject->baseline ? subject->baseline->deep.together_gbps : UNKNOWN,
           usual = pinned >= 0 ? pinned : deep->duplex_gbps / (double)subject->node->gpus.count;
    if (deep->together_gbps >= 0 &&
        deep->together_gbps < THRESHOLD_OF(subject->options, TOGETHER_SHARE) * usual)
        observe_gpu(judge, BANDWIDTH_LOW_TOGETHER, subject, "%.1f GB/s against %.1f %s",
                    deep->together_gbps, pinned >= 0 ? pinned : deep->duplex_gbps,
                    pinned >= 0 ? "on the baseline" : "alone")
            ->retest = CHECK_MEMORY;
}

static void check_gpu(Judge *judge, const Subject *subject)
{
    const Measured *measured = &subject->gpu->measured;
    if (!gpu_was_measured(subject->gpu)) {
        skip_unmeasured(judge, CHECK_BANDWIDTH, subject);
        return;
    }
    if (!has_own_speed(subject->gpu)) {
        skip(judge, CHECK_BANDWIDTH, ON_GPU(subject), SKIP_NOT_APPLICABLE,
             subject->gpu->cpu ? "speed is never judged on a CPU device"
                               : "a slice has only a share of its GPU's speed");
        return;
    }
    cover(judge, CHECK_BANDWIDTH, ON_GPU(subject));
    if (!memory_counts(subject))
        skip(judge, CHECK_BANDWIDTH, ON_GPU(subject), SKIP_UNLOADED,
             "too little memory was free to judge its speed");
    else if (fmin(fmin(measured->h2d_gbps, measured->d2h_gbps),
                  fmin(measured->read_gbps, measured->copy_gbps)) < 0)
        skip_unmeasured(judge, CHECK_BANDWIDTH, subject);
    check_rates(judge, subject, true);
    check_published(judge, subject);
    check_rates(judge, subject, false);
    check_together(judge, subject);
}

void check_bandwidth(Judge *judge)
{
    EACH (subject, judge->subjects)
        check_gpu(judge, subject);
}
