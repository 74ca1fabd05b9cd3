/* The memory test, the matrix product and the burn. */
#include "check/expect.h"

#define RATE(name, reading) \
    static double name(const Subject *subject) \
    { \
        const Gpu *gpu = subject->gpu; \
        return has_own_speed(gpu) && !gpu->measured.shrunk ? gpu->deep.reading : UNKNOWN; \
    }
RATE(fp32_rate, fp32_tflops)
RATE(fp64_rate, fp64_tflops)
RATE(bf16_rate, bf16_tflops)
RATE(burn_rate, burn.tflops)

/* What any GPU of this size reaches. gpumuster's own OpenCL product does not aim for speed. */
static double least_tflops(const Subject *subject, Figure *figure)
{
    const Gpu *gpu = subject->gpu;
    if (figure == burn_rate)
        return THRESHOLD_OF(subject->options, BURN_OF_START) *
               (gpu->deep.bf16_tflops > 0 ? gpu->deep.bf16_tflops : gpu->deep.fp32_tflops);
    if (!subject->node->views.count || subject->node->views.at[0]->backend != BACKEND_CUDA)
        return UNKNOWN;
    return THRESHOLD_OF(subject->options, GFLOPS_PER_MULTIPROCESSOR) * 1e-3 *
           (double)gpu->multiprocessors / (figure == fp64_rate ? 64 : 1);
}

static void check_rates(Judge *judge, const Subject *subject)
{
    static const struct {
        const char *name;
        Figure *figure;
        ThresholdId minimum;
        ReadingId reading;
    } rates[] = {{"fp32", fp32_rate, THRESHOLD_MIN_FP32_TFLOPS, READING_FP32},
                 {"fp64", fp64_rate, THRESHOLD_MIN_FP64_TFLOPS, READING_FP64},
                 {"bf16", bf16_rate, THRESHOLD_MIN_BF16_TFLOPS, READING_BF16},
                 {"at the end of the burn", burn_rate, THRESHOLD_MIN_BURN_TFLOPS, READING_BURN}};
    Texts slow = {0}, far_below = {0};
    CheckId check = CHECK_BURN;
    ReasonId reason = COMPUTE_SLOW_PRODUCT;
    for (size_t i = 0; i < COUNT_OF(rates); i++) {
        Figure *figure = rates[i].figure;
        double own = figure(subject);
        if (own < 0)
            continue;
        Expected missed = shortfall_of(
            subject, (Measure){{figure, stated_rate(subject->options, rates[i].minimum)},
                               THRESHOLD_OF(subject->options, PRODUCT_OF_PEERS),
                               least_tflops(subject, figure),
                               1,
                               &subject->limits->least[rates[i].reading]});
        if (missed.source == FROM_OWN_LIMIT)
            APPEND(far_below, format("%s %.3g TFLOP/s against at least %.3g", rates[i].name, own,
                                     missed.value));
        else if (missed.source)
            APPEND(slow, format("%s %.1f TFLOP/s against %.1f %s", rates[i].name, own, missed.value,
                                source_text(missed)));
        if (missed.source == FROM_STATEMENT)
            reason = COMPUTE_SLOW_MINIMUM;
        if (missed.source && figure != burn_rate)
            check = CHECK_COMPUTE;
    }
    const char *excuse =
        excuse_for_slowness(subject, subject->gpu->deep.repeated || check == CHECK_BURN);
    if (excuse && slow.count + far_below.count) {
        skip(judge, check, ON_GPU(subject), SKIP_UNLOADED, excuse);
        return;
    }
    if (slow.count)
        observe_gpu(judge, subject->gpu->mps ? COMPUTE_SLOW_RATIONED : reason, subject, "%s",
                    join(slow, "; "))
            ->check = check;
    if (far_below.count)
        observe_gpu(judge, COMPUTE_SLOW_FOR_ITS_SIZE, subject, "%s", join(far_below, "; "))->check =
            check;
}

static void check_product(Judge *judge, const Subject *subject)
{
    const Deep *deep = &subject->gpu->deep;
    EACH (wrong, deep->miscomputed)
        observe_gpu(judge, COMPUTE_WRONG_PRODUCT, subject, "%s in the %s: %s",
                    counted(wrong->words, "wrong row"), wrong->test, join(wrong->offsets, ", "))
            ->retest = deep->burn.seconds >= 0 ? CHECK_BURN : CHECK_COMPUTE;
    bool ran = deep->fp32_tflops >= 0 || deep->miscomputed.count;
    if (ran)
        cover(judge, CHECK_COMPUTE, ON_GPU(subject));
    if (!subject->options->deep)
        skip(judge, CHECK_COMPUTE, ON_GPU(subject), SKIP_NOT_ASKED, NULL);
    else if (!ran && deep->no_product)
        skip(judge, CHECK_COMPUTE, ON_GPU(subject), SKIP_IN_PART, deep->no_product);
    else if (!ran || subject->gpu->error)
        skip_unmeasured(judge, CHECK_COMPUTE, subject);
    check_rates(judge, subject);
}

static void check_memory_test(Judge *judge, const Subject *subject)
{
    const Deep *deep = &subject->gpu->deep;
    double least = THRESHOLD_OF(subject->options, MEMORY_TESTED);
    if (deep->tested_bytes <= 0) {
        if (subject->options->deep)
            skip_unmeasured(judge, CHECK_MEMORY, subject);
        else
            skip(judge, CHECK_MEMORY, ON_GPU(subject), SKIP_NOT_ASKED, NULL);
        return;
    }
    cover(judge, CHECK_MEMORY, ON_GPU(subject));
    if ((double)deep->tested_bytes >= least * (double)deep->free_bytes)
        return;
    if (subject->gpu->integrated)
        skip(judge, CHECK_MEMORY, ON_GPU(subject), SKIP_UNSEEN,
             "only part of a memory that is shared with the host is tested");
    else
        skip(judge, CHECK_MEMORY, ON_GPU(subject), SKIP_IN_PART,
             format("less than %.0f%% of the free memory could be had", 100 * least));
}

static void check_burn(Judge *judge, const Subject *subject)
{
    const Deep *deep = &subject->gpu->deep;
    if (deep->burn.seconds >= 0)
        cover(judge, CHECK_BURN, ON_GPU(subject));
    if (subject->options->burn_seconds <= 0)
        skip(judge, CHECK_BURN, ON_GPU(subject), SKIP_NOT_ASKED, NULL);
    else if (deep->burn.cut)
        skip(judge, CHECK_BURN, ON_GPU(subject), SKIP_COULD_NOT,
             format("it was cut short after %.0f s", deep->burn.seconds));
    else if (deep->burn.seconds < 0 && deep->no_product)
        skip(judge, CHECK_BURN, ON_GPU(subject), SKIP_COULD_NOT, deep->no_product);
    else if (deep->burn.seconds < 0)
        skip_unmeasured(judge, CHECK_BURN, subject);
}

void check_deep(Judge *judge)
{
    EACH (subject, judge->subjects) {
        check_product(judge, subject);
        check_memory_test(judge, subject);
        check_burn(judge, subject);
    }
}
