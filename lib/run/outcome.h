/* From what the members of a party answered to the trials that are recorded. */
#pragma once

#include "run/schedule.h"

/* Whether it may go on to another stage. */
bool party_is_going_well(const Party *party);
/* `overdue`: the members that have not answered had all their time. */
TrialList party_trials(const Party *party, const Test *test, bool overdue);
