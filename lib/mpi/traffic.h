/* Which NICs carry traffic, by the kernel's counters. */
#pragma once

#include "util/ranges.h"

typedef struct {
    Texts names, counters;
    Numbers bytes;
} Traffic;

/* `classes` is /sys/class. */
Traffic traffic_read(const char *classes);
/* Those that have sent next to nothing since, while this process sent `bytes_sent`. */
Texts traffic_idle(Traffic before, double bytes_sent);
