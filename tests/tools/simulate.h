/* Seeded fleets of 8-GPU nodes, with the noise of real ones and with planted faults. */
#pragma once

#include "model/facts.h"

enum { GPUS_PER_NODE = 8 };

typedef struct {
    const char *id; /* the finding that it must give */
    void (*plant)(Node *node, Gpu *gpu);
} PlantedFault;
extern const PlantedFault faults[];
extern const size_t fault_count;

/* Each call continues the sequence that the seed began. */
void simulate_seed(unsigned long long seed);
size_t simulate_below(size_t limit);
double simulate_between(double low, double high);
/* With `neighbours`, some GPUs are in use and some uplinks are shared with other jobs. */
Snapshot *simulate_fleet(size_t nodes, bool neighbours);
/* What a healthy node reports when it is checked alone on that day of 2027, from 0. It has busy
 * neighbours, a steady trickle of corrected errors, and a reboot every month. */
Snapshot *simulate_day(size_t node, size_t day);
