/* Each rank's own keys, under a PMIx server without a name service. */
#pragma once

#include <stdbool.h>

#include "comm/kvs/libpmix.h"

void rank_keys_open(const pmix_proc_t *self, int job_size);
bool rank_keys_put(const char *key, const char *value);
/* Asks, and does not wait: a later call with the same key gives the answer, which the caller frees.
 */
char *rank_keys_get(int rank, const char *key);
/* Waits until the answers have stopped coming. */
void rank_keys_settle(void);
/* The seconds in which the other ranks will have asked for a key, and got it. */
double rank_keys_patience(void);
