/* The server holds a request for a rank that has put nothing, for ever. So none is waited for once
 * the answers have stopped coming, and a rank has one outstanding at most. */
#include "comm/kvs/rank_keys.h"

#include <malloc.h>
#include <stdatomic.h>

#include "util/clock.h"
#include "util/text.h"

static const double QUIET_SECONDS = 0.2;

typedef struct {
    pmix_proc_t rank;
    char key[96]; /* of the latest request */
    char *value;  /* from malloc, since it is set in PMIx's thread */
    atomic_bool pending;
} Request;

static pmix_proc_t own;
static Request *requests;
static int size;
static _Atomic double last_activity;

void rank_keys_open(const pmix_proc_t *self, int job_size)
{
    /* With several requests pending, PMIx 5.0 compares them with one that it has just freed. That
     * costs at most a refusal, which is asked again, as long as the memory stays mapped. */
    mallopt(M_TRIM_THRESHOLD, -1);
    own = *self;
    size = job_size;
    requests = allocate((size_t)size * sizeof(Request));
}

bool rank_keys_put(const char *key, const char *value)
{
    pmix_value_t text = {.type = PMIX_STRING, .data.string = text_copy(value)};
    return libpmix.PMIx_Put(PMIX_GLOBAL, key, &text) == PMIX_SUCCESS &&
           libpmix.PMIx_Commit() == PMIX_SUCCESS;
}

static void hear(pmix_status_t status, pmix_value_t *value, void *asked)
{
    Request *request = asked;
    if (status == PMIX_SUCCESS && value && value->type == PMIX_STRING)
        request->value = strdup(value->data.string);
    last_activity = now();
    request->pending = false;
}

char *rank_keys_get(int rank, const char *key)
{
    Request *request = &requests[rank];
    if (request->pending)
        return NULL;
    char *value = request->value;
    request->value = NULL;
    if (value && same(request->key, key))
        return value;
    free(value);
    snprintf(request->key, sizeof request->key, "%s", key);
    request->rank = own;
    request->rank.rank = (pmix_rank_t)rank;
    request->pending = true;
    last_activity = now();
    if (libpmix.PMIx_Get_nb(&request->rank, request->key, NULL, 0, hear, request) != PMIX_SUCCESS)
        request->pending = false;
    return NULL;
}

void rank_keys_settle(void)
{
    for (int rank = 0; rank < size; rank++)
        while (requests[rank].pending && now() - last_activity < QUIET_SECONDS)
            pause_for(0.0002);
}

double rank_keys_patience(void)
{
    return QUIET_SECONDS + (size < 2000 ? size * 5e-4 : 1);
}
