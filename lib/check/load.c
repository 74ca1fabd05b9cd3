/* What went wrong on a GPU under load: wrong data, failed calls; and cut clocks, idle too. */
#include "check/judge.h"

/* The hardest test that the GPU had begun; only as hard a one shows that such a fault has gone. */
static CheckId hardest_test(const Gpu *gpu)
{
    if (gpu->deep.burn.seconds >= 0)
        return CHECK_BURN;
    return gpu->measured.h2d_gbps >= 0 && !record_is_blank(Deep_type(), &gpu->deep) ? CHECK_MEMORY
                                                                                    : CHECK_DATA;
}

void check_throttling(Judge *judge, const Subject *subject)
{
    static const struct {
        ReasonId reason;
        const char *text;
    } slowdowns[] = {
        [SLOWDOWN_UNEXPLAINED] = {GPU_THROTTLED_UNEXPLAINED, "no cause was given"},
        [SLOWDOWN_HOT] = {GPU_THROTTLED_HOT, "software thermal slowdown"},
        [SLOWDOWN_OVERHEATED] = {GPU_THROTTLED_HARDWARE, "hardware thermal slowdown"},
        [SLOWDOWN_POWER_BRAKE] = {GPU_THROTTLED_HARDWARE, "the power brake is asserted"}};
    const Gpu *gpu = subject->gpu;
    const Health *health = &gpu->health;
    bool loaded = gpu->measured.clock_reasons >= 0 || gpu->measured.slowdown;
    Slowdown slowdown =
        loaded ? condition_of(gpu).loaded_slowdown : condition_of(gpu).idle_slowdown;
    /* An idle GPU shows that as it changes its clocks. */
    if (!loaded && slowdown == SLOWDOWN_UNEXPLAINED)
        slowdown = SLOWDOWN_NONE;
    if (slowdown) {
        Observation *seen =
            observe_gpu(judge, slowdowns[slowdown].reason, subject, "%s", slowdowns[slowdown].text);
        if (loaded)
            seen->retest = gpu->deep.burn.seconds >= 0 ? CHECK_BURN : CHECK_DATA;
    } else if (health->slowdown_celsius > 0 && health->celsius >= health->slowdown_celsius) {
        observe_gpu(judge, GPU_THROTTLED_HOT, subject, "%lld C, and it slows down at %lld",
                    health->celsius, health->slowdown_celsius);
    }
}

/* A small card at its power limit rightly runs at little more than a third of its highest clock. */
static void check_burn_clock(Judge *judge, const Subject *subject)
{
    const Burn *burn = &subject->gpu->deep.burn;
    double lowest = (double)burn->lowest_clock_mhz,
           usual = THRESHOLD_OF(subject->options, BURN_CLOCK_OF_MAX) * (double)burn->max_clock_mhz;
    bool capped = subject->gpu->measured.clock_reasons & CLOCK_REASON_POWER_CAP;
    if (lowest > 0 &&
        (lowest < THRESHOLD_OF(subject->options, BURN_CLOCK_MHZ) || (lowest < usual && !capped)))
        observe_gpu(judge, GPU_THROTTLED_LOW_CLOCK, subject, "%.0f MHz%s%s", lowest,
                    burn->max_clock_mhz > 0 ? format(" of %lld", burn->max_clock_mhz) : "",
                    burn->highest_celsius > 0 ? format(", at up to %lld C", burn->highest_celsius)
                                              : "")
            ->check = CHECK_BURN;
}

static void check_data(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    EACH (corruption, gpu->measured.corrupt) {
        Observation *seen = observe_gpu(
            judge, DATA_CORRUPT_GPU, subject, "%s in the %s%s",
            counted(corruption->words, "wrong word"), either(corruption->test, "test"),
            corruption->offsets.count ? format(", at %s", join(corruption->offsets, ", ")) : "");
        seen->check = gpu->deep.tested_bytes > 0 ? CHECK_MEMORY : CHECK_DATA;
        seen->retest = hardest_test(gpu);
    }
    if (gpu_was_measured(gpu) || gpu->measured.corrupt.count)
        cover(judge, CHECK_DATA, ON_GPU(subject));
    if (!gpu->measured.corrupt.count && (gpu->measured.h2d_gbps < 0 || gpu->error))
        skip_unmeasured(judge, CHECK_DATA, subject);
}

static const char *tight_limit_for(const Subject *subject)
{
    EACH (view, subject->node->views)
        if (texts_contain(view->gpus, subject->gpu->id) && view_tight_limit(view, subject->options))
            return view_tight_limit(view, subject->options);
    return NULL;
}

static void check_error(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    bool for_want_of_room = (gpu->error_cause == CAUSE_BUSY || gpu->error_cause == CAUSE_MEMORY);
    /* A process that holds the GPU explains a refusal; the tests that it cost are listed. In
     * exclusive mode that may be one that has gone since. */
    bool held = gpu->busy || gpu->measured.disturbed ||
                (gpu->error_cause == CAUSE_BUSY && gpu->compute_mode);
    if (!gpu->error || (for_want_of_room && (held || gpu_was_measured(gpu))))
        return;
    const char *limit = tight_limit_for(subject), *seen = gpu->error;
    ReasonId reason = DRIVER_ERROR_CALL;
    if (gpu->error_cause == CAUSE_BUILD) {
        reason = BUILD_UNSUPPORTED_CODE;
        seen =
            format("compute capability %s; %s", either(gpu->compute_capability, "unknown"), seen);
    } else if (gpu->error_cause == CAUSE_HARDWARE) {
        reason = DRIVER_ERROR_HARDWARE;
    } else if (limit) {
        reason = DRIVER_ERROR_LIMITED;
        seen = format("%s; %s", limit, seen);
    } else if (gpu->no_context && gpu->mps) {
        reason = DRIVER_ERROR_MPS;
    } else if (gpu->no_context && gpu->health.read && !gpu->failed_queries.count &&
               gpu->vendor != VENDOR_AMD) {
        reason = DRIVER_ERROR_NO_CONTEXT;
    }
    Observation *observation = observe_gpu(judge, reason, subject, "%s", seen);
    observation->check = CHECK_DATA;
    observation->retest = hardest_test(gpu);
}

void check_load(Judge *judge)
{
    EACH (subject, judge->subjects) {
        check_throttling(judge, subject);
        check_burn_clock(judge, subject);
        check_data(judge, subject);
        check_error(judge, subject);
    }
}
