#include "gpu/tests/bandwidth.h"

#include <math.h>

#include "model/gpu.h"
#include "probe/pci.h"

enum { MEMORY_SAMPLES = 3, ROUND_TRIPS = 5, REPEATS = 8, TRIES_PER_BUFFER = 2, DUPLEX_SLOTS = 6 };

/* A buffer that the cache partly holds reads faster than the memory is. */
static void keep_memory_reading(const Bench *bench, double *kept, double reading)
{
    const Gpu *gpu = bench->gpu;
    bool cached = gpu->measured.shrunk && ((long long)bench->bytes < 8 * gpu->cache_bytes ||
                                           (gpu->peak_gbps > 0 && reading > gpu->peak_gbps));
    if (!cached)
        *kept = fmax(*kept, reading);
}

static bool measure_memory(Bench *bench)
{
    Pattern pattern = bench_new_pattern(bench);
    Measured *measured = &bench->gpu->measured;
    Plan reads = {0}, copies = {0};
    plan_add(&reads, bench, (Step){.kind = STEP_FILL, .bytes = bench->bytes, .pattern = pattern});
    /* The verifier is the read test: it keeps up with the memory, and no byte is read unchecked. */
    for (int i = 0; i < MEMORY_SAMPLES; i++)
        plan_add(&reads, bench,
                 (Step){.kind = STEP_VERIFY, .bytes = bench->bytes, .pattern = pattern});
    if (!bench_run(bench, &reads, "memory read"))
        return false;
    keep_memory_reading(bench, &measured->read_gbps, plan_best_gbps(&reads, STEP_VERIFY));

    size_t half = bench->bytes / 2;
    for (int i = 0; i < MEMORY_SAMPLES; i++) {
        /* To and fro, so that an error in any copy is still there at the end. */
        size_t target = i % 2 ? 0 : half;
        plan_add(
            &copies, bench,
            (Step){.kind = STEP_COPY, .offset = target, .source = half - target, .bytes = half});
    }
    plan_add(&copies, bench,
             (Step){.kind = STEP_VERIFY, .offset = half, .bytes = half, .pattern = pattern});
    if (!bench_run(bench, &copies, "memory copy"))
        return false;
    keep_memory_reading(bench, &measured->copy_gbps, plan_best_gbps(&copies, STEP_COPY));
    return true;
}

/* The start of the buffer goes to the host and back to the next slot, again and again. An error
 * anywhere in that chain reaches its end, where one check covers every transfer. */
static bool measure_transfers(Bench *bench)
{
    Pattern pattern = bench_new_pattern(bench);
    Measured *measured = &bench->gpu->measured;
    size_t bytes = bench->transfer_bytes, offset = 0;
    Plan plan = {0};
    plan_add(&plan, bench, (Step){.kind = STEP_FILL, .bytes = bytes, .pattern = pattern});
    for (int trip = 0; trip < ROUND_TRIPS && offset + 2 * bytes <= bench->bytes; trip++) {
        plan_add(&plan, bench, (Step){.kind = STEP_DOWNLOAD, .offset = offset, .bytes = bytes});
        offset += bytes;
        plan_add(&plan, bench, (Step){.kind = STEP_UPLOAD, .offset = offset, .bytes = bytes});
    }
    plan_add(&plan, bench,
             (Step){.kind = STEP_VERIFY, .offset = offset, .bytes = bytes, .pattern = pattern});
    device_start(bench->context, plan.steps, plan.count);
    /* An idle link slows down to save power, so it is read while the transfers run. */
    measured->links = pci_links(bench->gpu->pci);
    measured->clock_reasons = UNKNOWN; /* a passing slowdown does not outlive a repeat */
    health_observe(bench->gpu);
    if (!bench_finish(bench, &plan, "host transfer"))
        return false;
    Mismatches wrong = pattern_verify(bench->host, bytes, pattern);
    if (!bench_accept(bench, &wrong, "device-to-host transfer"))
        return false;
    measured->h2d_gbps = fmax(measured->h2d_gbps, plan_best_gbps(&plan, STEP_UPLOAD));
    measured->d2h_gbps = fmax(measured->d2h_gbps, plan_best_gbps(&plan, STEP_DOWNLOAD));
    return true;
}

void bandwidth_measure(Bench *bench)
{
    if (measure_memory(bench))
        measure_transfers(bench);
}

void bandwidth_repeat(Bench *bench)
{
    Gpu *gpu = bench->gpu;
    const Settings *options = &bench->task->settings;
    bool sound = !gpu_memory_reads_low(gpu, options) || measure_memory(bench);
    /* A reading that would fail the node may still be a clock that is waking up. */
    for (int i = 0;
         sound && i < REPEATS && gpu->measured.read_gbps < 0.7 * gpu_memory_limit_gbps(gpu); i++)
        sound = measure_memory(bench);
    /* A neighbour's traffic comes in bursts, so transfers get several tries. Some have other host
     * memory, since pages may lie on a far socket that a virtual machine does not show. */
    for (int i = 0; sound && i < REPEATS &&
                    (gpu_transfers_read_low(gpu, options) || (!i && gpu_link_limit_gbps(gpu) < 0));
         i++) {
        if (i && i % TRIES_PER_BUFFER == 0)
            bench->host = device_pin(bench->context, bench->transfer_bytes);
        sound = bench->host && measure_transfers(bench);
    }
    gpu->measured.repeated = true;
}

static double middle_gbps(const Plan *plan, size_t count)
{
    /* The first and the last transfer may have had the link to themselves. */
    double seconds = 0, bytes = 0;
    for (size_t i = 1; i + 1 < count; i++) {
        seconds += plan->steps[i].seconds;
        bytes += (double)plan->steps[i].bytes;
    }
    return seconds > 0 ? bytes / seconds * 1e-9 : 0;
}

static double measure_duplex(Bench *bench)
{
    size_t bytes = bench->transfer_bytes;
    if ((DUPLEX_SLOTS + 1) * bytes > bench->bytes)
        bytes = bench->bytes / 16;
    if (!bench->second_stream) {
        bench->second_stream = device_open_stream(bench->context);
        bench->second_host = device_pin(bench->context, DUPLEX_SLOTS * bytes);
    }
    Pattern up = bench_new_pattern(bench), down = bench_new_pattern(bench);
    Plan source = {0}, uploads = {0}, downloads = {0};
    pattern_fill(bench->host, bytes, up);
    plan_add(&source, bench, (Step){.kind = STEP_FILL, .bytes = bytes, .pattern = down});
    if (!bench_run(bench, &source, "two-way transfer"))
        return UNKNOWN;
    for (size_t slot = 0; slot < DUPLEX_SLOTS; slot++) {
        plan_add(&uploads, bench,
                 (Step){.kind = STEP_UPLOAD, .offset = (slot + 1) * bytes, .bytes = bytes});
        plan_add(&downloads, bench,
                 (Step){.kind = STEP_DOWNLOAD,
                        .bytes = bytes,
                        .host = (char *)bench->second_host + slot * bytes});
    }
    device_start(bench->second_stream, downloads.steps, downloads.count);
    device_start(bench->context, uploads.steps, uploads.count);
    device_finish(bench->second_stream, downloads.steps, downloads.count);
    bool sound = bench_finish(bench, &uploads, "two-way transfer");
    Plan checks = {0};
    for (size_t slot = 0; sound && slot < DUPLEX_SLOTS; slot++) {
        Mismatches wrong = pattern_verify(downloads.steps[slot].host, bytes, down);
        sound = bench_accept(bench, &wrong, "two-way transfer");
        plan_add(
            &checks, bench,
            (Step){
                .kind = STEP_VERIFY, .offset = (slot + 1) * bytes, .bytes = bytes, .pattern = up});
    }
    return sound && bench_run(bench, &checks, "two-way transfer")
               ? middle_gbps(&uploads, DUPLEX_SLOTS) + middle_gbps(&downloads, DUPLEX_SLOTS)
               : UNKNOWN;
}

void bandwidth_duplex(Bench *bench)
{
    for (int i = 0; i < 2 && !bench->gpu->measured.corrupt.count; i++)
        bench->gpu->deep.duplex_gbps = fmax(bench->gpu->deep.duplex_gbps, measure_duplex(bench));
}

/* The slowest round is the one that the others overlapped most. */
void bandwidth_together(Bench *bench)
{
    double slowest = INFINITY;
    for (int i = 0; i < 3 && slowest >= 0; i++)
        slowest = fmin(slowest, measure_duplex(bench));
    bench->gpu->deep.together_gbps = slowest;
}
