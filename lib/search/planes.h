/* The planes of each test, from its trials. The owner of an end is its Participant. */
#pragma once

#include "search/participants.h"
#include "search/plane.h"

/* Whether a trial is one member's own failure, which says nothing of a path. */
bool trial_is_own_failure(const Trial *trial);
/* Those groups without the participants that have had such a failure in `test`, or whose rank or
 * worker has stopped answering. */
Groups participants_still_fit(const Groups *groups, TrialList trials, TrialTest test);

/* One for each group of participants, sorted out. With SCOPE_GPUS the groups are hosts, and
 * otherwise rails. */
PlaneList planes_of(const Groups *groups, TrialList trials, TrialTest test, TrialScope scope,
                    const Settings *options);

/* The rate that the plane's best pair should have come near, and has not; else 0. */
double rail_shortfall(const Plane *rail, PlaneList rails, const Settings *options,
                      const char **source);

/* Whether its ports are slower than another rail's, or of another kind than those of most rails, as
 * ports for storage and management are. */
bool rail_is_secondary(const Plane *rail, PlaneList rails);

/* What the all-reduces within one host have shown. */
typedef struct {
    const Group *host;
    const Trial *best, *failure; /* either may be NULL */
    int tries;
    double usual_gbps; /* of like hosts */
    bool slow;
} Within;
typedef LIST(Within) WithinList;
/* For each host with several GPUs. */
WithinList within_hosts(const Groups *hosts, TrialList trials, const Settings *options);
