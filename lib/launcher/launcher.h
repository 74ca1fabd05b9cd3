/* Who started this process, and as which rank: known without MPI. */
#pragma once

#include "model/facts.h"

typedef struct {
    Launcher facts;
    int rank, local_rank; /* 0 where the launcher does not say */
    bool local_rank_known;
    int pmi_fd;          /* the open connection to the launcher, or 0 */
    ChannelKind store;   /* the key-value store that the launcher keeps, if any */
    const char *address; /* of that store, as HOST:PORT, if it is reached over TCP */
    bool keys_per_rank;  /* a rank's keys stay with its own node's daemon, and go when that does */
    const char *job;     /* tells this launch from every other; NULL if nothing does */
    const char *node_name; /* the scheduler's name for this node */
    const char *switches;  /* above it, from the top down, between dots */
} Place;

/* Call it before opening any descriptor, or a closed PMI_FD would look open. */
Place launcher_probe(void);
const LauncherKind *place_kind(const Place *place);
/* Whether this rank prints what every rank would, such as the help. */
bool place_speaks_for_all(const Place *place);
/* The fewest processes that the launcher must have started. */
int place_least_size(const Place *place);
bool place_is_first_on_node(const Place *place);
/* The scheduler's command that kills this launch; empty if there is none. */
Texts launcher_cancel_command(const Place *place);
/* Records the versions and paths that explain a broken start. It runs the launcher's --version. */
void launcher_describe(Launcher *launcher, LauncherId name, const char *path);
