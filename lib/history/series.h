/* One figure of one part over time, in a fixed amount of memory. Readings come in order of time. */
#pragma once

#include "model/readings.h"

/* How a figure behaves on a healthy machine. The first three are rates, and the others counts. */
typedef enum {
    NATURE_MEMORY,   /* steady */
    NATURE_PRODUCT,  /* follows the temperature */
    NATURE_TRANSFER, /* neighbours can lower it for days */
    NATURE_WEAR,     /* spare memory that is used up */
    NATURE_DAMAGE,   /* each one has cost a job */
    NATURE_CHATTER,  /* some are normal */
} Nature;

typedef struct {
    ReadingId reading; /* READING_COUNT for the errors of a port */
    Nature nature;
} Followed;

enum {
    FOLLOWED_COUNT = 19,
    FOLLOWED_PORT = FOLLOWED_COUNT - 1,
    END_READINGS = 5,
    MOST_POINTS = 24
};
extern const Followed followed[FOLLOWED_COUNT];
const GpuReading *followed_reading(size_t figure);
bool followed_is_rate(size_t figure);

typedef struct {
    double time, value;
} Point;

typedef struct {
    long long count;
    Point first, last; /* a count goes on from its last when it is reset */
    double earliest[END_READINGS], latest[END_READINGS]; /* the second is a ring */
    double rises;                                        /* the sum of all steps up */
    double raw;                                          /* the last reading as it was */
    Point points[MOST_POINTS]; /* the means of runs of `stride` readings; the last may be shorter */
    long long stride;
} Series;

void series_add(Series *series, size_t figure, Point reading);
size_t series_points(const Series *series);

/* The two ends of a rate, each a median of `readings`. */
typedef struct {
    double before, after;
    double best_before, best_after; /* of up to END_READINGS, and at most half of all */
    double noise; /* the usual step between two readings, as a share of `before` */
    size_t readings;
} Ends;
Ends series_ends(const Series *series);
