/* The condition and size of each GPU's memory. */
#include "check/expect.h"

static void check_errors(Judge *judge, const Subject *subject)
{
    const Health *health = &subject->gpu->health;
    if (health->ecc_uncorrected > 0 && subject->gpu->error_blocks.count)
        observe_gpu(judge, ECC_ERRORS_IN_BLOCK, subject, "%s (%s)",
                    counted(health->ecc_uncorrected, "uncorrected ECC error"),
                    join(subject->gpu->error_blocks, ", "));
    else if (health->ecc_uncorrected > 0)
        observe_gpu(judge, ECC_ERRORS_UNCORRECTED, subject, "%s",
                    counted(health->ecc_uncorrected, "uncorrected ECC error"));
    if (health->sram_worn)
        observe_gpu(judge, ECC_ERRORS_SRAM, subject, "the SRAM error threshold is exceeded");
    if (health->inforom_corrupt)
        observe_gpu(judge, INFOROM_CORRUPT_CHECKSUM, subject,
                    "the driver calls its InfoROM corrupt");
}

static void check_repairs(Judge *judge, const Subject *subject)
{
    const Health *health = &subject->gpu->health;
    if (health->remap_failed)
        observe_gpu(judge, MEMORY_REMAP_FAILED, subject, "row remapping failed");
    if (health->unrepairable)
        observe_gpu(judge, MEMORY_REMAP_UNREPAIRABLE, subject, "its memory is marked unrepairable");
    if (health->remap_pending || health->retirement_pending)
        observe_gpu(judge, MEMORY_REMAP_PENDING, subject, "a %s is pending",
                    health->remap_pending ? "row remapping" : "page retirement");
    if (health->repair_pending)
        observe_gpu(judge, MEMORY_REMAP_PENDING, subject, "a channel or TPC repair is pending");
    double rows = THRESHOLD_OF(subject->options, ROWS_REMAPPED),
           pages = THRESHOLD_OF(subject->options, PAGES_RETIRED);
    if (health->rows_uncorrectable > 0 && (double)health->rows_uncorrectable >= rows)
        observe_gpu(judge, MEMORY_REMAP_WORN, subject,
                    "%lld rows for uncorrectable errors; the limit is %.0f",
                    health->rows_uncorrectable, rows);
    else if (health->rows_remapped > 0)
        observe_gpu(judge, MEMORY_REMAP_REPAIRED, subject, "%s",
                    counted(health->rows_remapped, "remapped row"));
    if (subject->gpu->vendor == VENDOR_AMD) /* its pages are smaller: see amd.c */
        return;
    if (health->pages_retired > 0 && (double)health->pages_retired >= pages)
        observe_gpu(judge, MEMORY_REMAP_WORN, subject, "%lld retired pages; the limit is %.0f",
                    health->pages_retired, pages);
    else if (health->pages_retired > 0)
        observe_gpu(judge, MEMORY_REMAP_REPAIRED, subject, "%s",
                    counted(health->pages_retired, "retired page"));
}

static double ecc_mode(const Subject *subject)
{
    return (double)subject->gpu->health.ecc_mode;
}

static void check_ecc_mode(Judge *judge, const Subject *subject)
{
    const Health *health = &subject->gpu->health;
    const char *stated = subject->stated->ecc, *own = health->ecc_mode ? "on" : "off";
    if (stated) {
        if (health->ecc_mode >= 0 && !same(own, stated))
            observe_gpu(judge, ECC_MODE_STATED, subject, "ECC is %s, against %s as stated", own,
                        stated);
        return;
    }
    Expected missed = shortfall_of(
        subject, (Measure){{ecc_mode, UNKNOWN}, 1, (double)health->default_ecc_mode, 1});
    if (missed.source)
        observe_gpu(judge, ECC_MODE_OFF, subject, "ECC is off; %s it is on", source_text(missed));
}

static double gib(long long bytes)
{
    return bytes > 0 ? (double)bytes / (1 << 30) : UNKNOWN;
}

/* MPS can ration the memory that a client is shown. */
static double memory_gib(const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    return !gpu->cpu && !gpu->slice && !gpu->mps && !gpu->integrated ? gib(gpu->memory_bytes)
                                                                     : UNKNOWN;
}

static void check_size(Judge *judge, const Subject *subject)
{
    /* A stated size is the nominal one, of which the driver and ECC take a part. */
    double share = THRESHOLD_OF(subject->options, MEMORY_SIZE),
           stated = subject->stated->memory_gib;
    Expected missed = shortfall_of(
        subject, (Measure){{memory_gib, stated < 0 ? UNKNOWN : share * stated, PEERS_NODE}, share});
    if (missed.source)
        observe_gpu(judge, stated < 0 ? MEMORY_SMALL_PEERS : MEMORY_SMALL_STATED, subject,
                    "%.1f GiB against %.1f %s", memory_gib(subject),
                    stated < 0 ? missed.value : stated, source_text(missed));
}

static double bar1_gib(const Subject *subject)
{
    return subject->gpu->slice ? UNKNOWN : gib(subject->gpu->health.bar1_bytes);
}

/* Its size comes in powers of two, and 256 MiB is all that some models have. */
static void check_bar1(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    Expected missed = shortfall_of(subject, (Measure){{bar1_gib, UNKNOWN}, 0.75});
    if (missed.source)
        observe_gpu(judge, BAR1_LOW_SMALL, subject, "a BAR1 of %g GiB against %g %s",
                    bar1_gib(subject), missed.value, source_text(missed));
    if (bar1_gib(subject) > 0 && !gpu->busy && !gpu->contested && !gpu->mps &&
        gib(gpu->health.bar1_used_bytes) >
            THRESHOLD_OF(subject->options, BAR1_USED) * bar1_gib(subject))
        observe_gpu(judge, BAR1_LOW_FULL, subject, "%lld of %lld MiB are taken",
                    gpu->health.bar1_used_bytes >> 20, gpu->health.bar1_bytes >> 20);
}

void check_memory(Judge *judge)
{
    EACH (subject, judge->subjects) {
        check_errors(judge, subject);
        check_repairs(judge, subject);
        check_ecc_mode(judge, subject);
        check_size(judge, subject);
        check_bar1(judge, subject);
    }
}
