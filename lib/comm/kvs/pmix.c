/* PMIx: the name service of Open MPI's launcher. Slurm has none, but hands over one rank's own keys
 * on request. Neither needs a barrier. */
#include <unistd.h>

#include "comm/kvs/kvs.h"
#include "comm/kvs/rank_keys.h"
#include "util/clock.h"

static double last_put;

static const char *full_name(const char *key)
{
    return format("gpumuster/%s", key);
}

static void publish(const char *key, const char *value)
{
    pmix_info_t info = {.value = {.type = PMIX_STRING, .data.string = text_copy(value)}};
    snprintf(info.key, sizeof info.key, "%s", full_name(key));
    if (libpmix.PMIx_Publish(&info, 1) != PMIX_SUCCESS)
        kvs_fail("PMIx_Publish failed");
}

/* Takes a string that PMIx has allocated. */
static const char *bounded(char *value)
{
    if (value && strlen(value) > KVS_VALUE_LIMIT)
        kvs_fail("a value in the launcher's store is too long");
    const char *copy = text_copy(value);
    free(value);
    return copy;
}

static const char *look_up(int author, const char *key, bool take)
{
    (void)author, (void)take;
    pmix_pdata_t data = {0};
    snprintf(data.key, sizeof data.key, "%s", full_name(key));
    bool found =
        libpmix.PMIx_Lookup(&data, 1, NULL, 0) == PMIX_SUCCESS && data.value.type == PMIX_STRING;
    return found ? bounded(data.value.data.string) : NULL;
}

static void put_own(const char *key, const char *value)
{
    if (!rank_keys_put(full_name(key), value))
        kvs_fail("PMIx_Put failed");
    last_put = now();
}

static const char *get_from_rank(int author, const char *key, bool take)
{
    (void)take;
    return bounded(rank_keys_get(author, full_name(key)));
}

static void finalize(void)
{
    libpmix.PMIx_Finalize(NULL, 0);
}

/* A rank's keys go with its node's daemon, so it stays until the others can have read the last. */
static void linger_and_finalize(void)
{
    pause_for(last_put + rank_keys_patience() - now());
    finalize();
}

const Kvs *kvs_open_pmix(Texts arguments)
{
    static const Kvs names = {.put = publish, .get = look_up, .close = finalize, .crowds = true},
                     keys = {.put = put_own,
                             .get = get_from_rank,
                             .settle = rank_keys_settle,
                             .close = linger_and_finalize,
                             .crowds = true};
    pmix_proc_t self;
    libpmix_load(texts_lookup(arguments, "launcher"));
    if (libpmix.PMIx_Init(&self, NULL, 0) != PMIX_SUCCESS)
        kvs_fail("PMIx_Init failed");
    if (!same(texts_lookup(arguments, "per_rank"), "1"))
        return &names;
    rank_keys_open(&self, (int)parse_count(texts_lookup(arguments, "size")));
    /* Requests for a rank that has put nothing are held for ever. */
    put_own("hello", "hello");
    return &keys;
}
