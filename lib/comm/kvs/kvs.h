/* A key-value store that all ranks can reach. Its calls may block, so only a worker makes them. One
 * that meets an error ends the worker, with the reason on standard error. */
#pragma once

#include "util/text.h"

/* No value that is longer is read. */
enum { KVS_VALUE_LIMIT = 4 << 20 };

typedef struct {
    /* A key has letters, digits, '.' and '/', and at most two '/'. */
    void (*put)(const char *key, const char *value);
    /* NULL if it is not there yet. `author` is the rank that puts it. With `take`, it is not needed
     * again. */
    const char *(*get)(int author, const char *key, bool take);

    /* The rest may be NULL. */
    /* For a store that outlives a launch, whose keys can be overwritten: removes what runs have
     * left. */
    void (*clear)(void);
    /* Waits until the lookups so far have been answered, where `get` does not wait for that. */
    void (*settle)(void);
    void (*close)(void);
    bool crowds; /* one process answers for the whole job, slowly */
} Kvs;

/* Each takes the worker's arguments, as NAME=VALUE. */
const Kvs *kvs_open_pmi(Texts arguments);    /* fd, second, welcomed */
const Kvs *kvs_open_pmix(Texts arguments);   /* size, per_rank, launcher */
const Kvs *kvs_open_torch(Texts arguments);  /* address, job */
const Kvs *kvs_open_folder(Texts arguments); /* folder, job */

_Noreturn void kvs_fail(const char *pattern, ...) PRINTF(1);
/* Carries the command's messages through the store until it has no more. Arguments: self, size. */
_Noreturn void kvs_carry(const Kvs *(*open)(Texts arguments), Texts arguments);
