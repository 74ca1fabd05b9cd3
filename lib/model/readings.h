/* One table of a GPU's figures, for CSV, the page, Prometheus and the history. */
#pragma once

#include "model/facts.h"

#define READING(constant, ...) READING_##constant,
typedef enum {
#include "model/readings.def"
    READING_COUNT
} ReadingId;
#undef READING

/* The rates come first. */
enum { RATE_COUNT = READING_BURN + 1 };

typedef struct {
    const char *key, *title, *unit;
    struct {
        FieldKind kind;
        size_t offset;
        double (*derive)(const Gpu *gpu); /* where it is no member of the Gpu */
    } source;
    const char *metric;
    double metric_scale;
    const char *help;
} GpuReading;

extern const GpuReading gpu_readings[READING_COUNT];

/* UNKNOWN if the report does not have it. */
double gpu_reading(const Gpu *gpu, ReadingId id);
/* The errors that an RDMA port has counted on its own cable. */
long long port_cable_errors(const Port *port);
