/* A node's GPUs and cores as Slurm sees them. Sets of cores hold logical numbers, not CPUs'. */
#pragma once

#include "model/layout.h"

typedef struct {
    const Device *device;
    Texts files; /* one for each GRES; none if no driver holds it */
    const char *type;
    bool mig;
    Cpus near, sockets; /* its nearest cores, and all those of their packages */
} GresGpu;

typedef struct {
    LIST(GresGpu) gpus;
    Texts sockets; /* none where an export has no cores */
    Cpus cores;
    bool assumed; /* no driver told which GPU has which file */
} GresMachine;

GresMachine gres_machine(const Node *node);
/* The GPU that a device file belongs to, under any of its names; or NULL. */
const GresGpu *gres_gpu_of(const GresMachine *machine, const char *file);
/* `cores` and the rest of each package that they meet. */
Cpus gres_whole_sockets(const GresMachine *machine, const Cpus *cores);
