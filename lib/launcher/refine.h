/* What the files of this folder share. */
#pragma once

#include "launcher/launcher.h"

typedef struct {
    LauncherId launcher;
    long long pid, child; /* the daemon, and its child that this process descends from */
} Daemon;

/* Adds what the launcher's row of variables does not tell. False if it did not start this process
 * after all. `daemon` is the nearest, of whichever launcher. */
typedef bool Refine(Place *place, const Daemon *daemon);
Refine torchrun_refine, rank_variables_refine, slurm_refine, hydra_refine, openmpi_refine,
    flux_refine;

/* slurm.c: the switches above the node. Without its name, the variables may be another node's. */
const char *slurm_switches(const char *node_name);

/* ancestry.c */
/* The first of these variables that is set, as a count; else UNKNOWN. */
int variable(const char *names);
Daemon nearest_daemon(void);
/* The same for another process. */
Daemon daemon_above(long long child);
/* NULL for a process that cannot be seen. */
const char *name_of(long long pid, long long *parent);
Texts children_of(long long pid);
/* The entries of its "cmdline" or "environ". */
Texts process_list(long long pid, const char *file);
