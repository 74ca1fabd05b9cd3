#include "model/readings.h"

#include "model/gpu.h"

static double slowest_peer(const Gpu *gpu)
{
    double slowest = UNKNOWN;
    EACH (peer, gpu->deep.peers)
        if (peer->gbps >= 0 && (slowest < 0 || peer->gbps < slowest))
            slowest = peer->gbps;
    return slowest;
}

static double pcie_generation(const Gpu *gpu)
{
    const Hop *hop = gpu->coherent ? NULL : gpu_narrowest_link(gpu);
    return hop ? (double)hop->generation : UNKNOWN;
}

static double pcie_width(const Gpu *gpu)
{
    const Hop *hop = gpu_narrowest_link(gpu);
    if (gpu->coherent)
        return UNKNOWN;
    return (double)(hop ? hop->width : gpu->health.pcie_width);
}

/* clang-format off */
#define REAL(member) {.kind = KIND_REAL, .offset = offsetof(Gpu, member)}
#define INT(member) {.kind = KIND_INT, .offset = offsetof(Gpu, member)}
#define BY(function) {.derive = function}
/* clang-format on */
#define READING(constant, ...) [READING_##constant] = {__VA_ARGS__},
const GpuReading gpu_readings[READING_COUNT] = {
#include "model/readings.def"
};

double gpu_reading(const Gpu *gpu, ReadingId id)
{
    const GpuReading *reading = &gpu_readings[id];
    const void *member = (const char *)gpu + reading->source.offset;
    if (reading->source.derive)
        return reading->source.derive(gpu);
    return reading->source.kind == KIND_REAL ? *(const double *)member
                                             : (double)*(const long long *)member;
}

long long port_cable_errors(const Port *port)
{
    long long errors = 0;
    EACH (counter, port->counters)
        if (counter->physical && counter->total > 0 &&
            __builtin_add_overflow(errors, counter->total, &errors))
            return UNKNOWN;
    return errors;
}
