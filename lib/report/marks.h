/* The verdict turned round: what was found on each host, and on each GPU. */
#pragma once

#include "model/verdict.h"

typedef struct {
    const char *name;
    const Node *node;       /* NULL for a host that is in no report */
    SightingList sightings; /* the gravest first; no notes */
} Host;

typedef struct {
    const Host *host;
    const Gpu *gpu;
    const Limits *limits; /* NULL if it was not judged */
    bool lost;            /* only a finding knows of it */
} Seat;
typedef LIST(Seat) SeatList;

typedef struct {
    LIST(Host) hosts; /* by name, the missing ones among them */
    Groups by_name;
    const Verdict *verdict;
} Marks;

Marks marks_of(const Verdict *verdict);
const Host *marks_host(const Marks *marks, const char *name);
/* Every GPU, the lost ones too, in the order of the hosts. A host that has none, and is missing or
 * fails, gets one seat without a GPU. */
SeatList marks_seats(const Marks *marks);

/* The GPUs of a node of that name, and then those that only a finding knows of. */
GpuList host_gpus(const Host *host, const Node *node);
/* The gravest finding on that GPU; with NULL, on the host as a whole, and not the job's fault. */
const Sighting *host_mark(const Host *host, const Gpu *gpu);
/* pass, warn, fail or missing. The job's own faults do not count against it. */
const char *host_verdict(const Host *host);
/* pass, warn, fail, excluded, or node-fail where its node fails as a whole. Without a GPU, the
 * host's. */
const char *seat_verdict(const Seat *seat);
/* The ids of the findings on the GPU, which may be NULL, and on its host as a whole. */
const char *host_findings(const Host *host, const Gpu *gpu);
