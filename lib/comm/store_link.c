#include "comm/store_link.h"

#include "probe/identity.h"
#include "util/clock.h"

void store_link_tell(StoreLink *link, MessageKind kind, int peer, const char *body)
{
    if (worker_is_live(link->worker))
        channel_send(&link->worker->channel, kind, peer, body, strlen(body));
}

void store_link_send(StoreLink *link, int to, MessageKind kind, const char *body)
{
    if (link->in_contact || link->comm->self == ROOT)
        store_link_tell(link, kind, to, body);
    else
        queue_put(&link->held, kind, to, body);
}

static void hear(void *owner, Worker *worker, const Frame *frame)
{
    (void)worker;
    StoreLink *link = owner;
    if (frame->kind == MESSAGE_SWEEP) {
        link->comm->swept = true;
    } else if (frame->kind == MESSAGE_CONTACT) {
        link->in_contact = true;
        for (const Message *message; (message = queue_take(&link->held));)
            store_link_tell(link, message->kind, message->peer, message->body);
    } else {
        if (link->came_by_store)
            link->came_by_store[frame->peer] = true;
        comm_deliver(link->comm, frame->peer, frame->kind, frame->body);
    }
}

static void lose(void *owner, Worker *worker)
{
    StoreLink *link = owner;
    Comm *comm = link->comm;
    comm->store_up = false;
    Incident *incident = worker_fail(worker, now() + comm->deadline->step);
    /* The user has asked for the first, and the job itself needs the second. The others were only
     * tried. */
    if (link->kind == CHANNEL_SHARED_FOLDER || link->kind == CHANNEL_TORCH || comm->members)
        own_record(comm->own, incident);
}

static Spawn describe_store(const StoreLink *link, const Pmi *pmi)
{
    const Place *place = link->place;
    const Comm *comm = link->comm;
    /* $TMPDIR may be one folder on all nodes. */
    const char *node = link->kind == CHANNEL_LOCAL_FOLDER ? key_text(comm->own->keys.node) : "";
    Spawn how = {.arguments = words(format("store=%s self=%d size=%d per_rank=%d",
                                           NAME_OF(ChannelKind, link->kind), comm->self, comm->size,
                                           place->keys_per_rank),
                                    " ")};
    APPEND(how.arguments,
           format("job=%s", key_text(text_hash(format("%d %s %s", place->facts.name,
                                                      either(place->job, ""), node)))));
    if (link->kind == CHANNEL_SHARED_FOLDER)
        APPEND(how.arguments, format("folder=%s", link->settings->meet));
    if (link->kind == CHANNEL_TORCH)
        APPEND(how.arguments, format("address=%s", place->address));
    if (link->kind == CHANNEL_PMIX && place->facts.path)
        APPEND(how.arguments, format("launcher=%s", place->facts.path));
    if (link->kind == CHANNEL_PMI) {
        APPEND(how.arguments, format("fd=%d", pmi->fd));
        APPEND(how.arguments, format("second=%d", pmi->second));
        APPEND(how.arguments, format("welcomed=%d", pmi->welcomed));
        how.inherit = true;
    }
    return how;
}

void store_link_open(StoreLink *link, ChannelKind kind, Pmi *pmi)
{
    Comm *comm = link->comm;
    link->kind = kind;
    link->in_contact = false;
    link->held = (MessageQueue){0};
    link->came_by_store = comm->self == ROOT ? allocate((size_t)comm->size * sizeof(bool)) : NULL;
    if (kind == CHANNEL_PMI)
        pmi_greet(pmi, NULL);
    link->worker = pool_start(link->pool, WORKER_KVS, kind == CHANNEL_PMIX ? "pmix" : "kvs",
                              describe_store(link, pmi), (Listener){hear, lose, link});
    worker_enter_stage(link->worker, "meeting the other ranks");
    pmi->welcomed |= kind == CHANNEL_PMI;
    comm->store_up = true;
}

static void dismiss(void *owner, Worker *worker)
{
    (void)owner;
    worker_dismiss(worker);
}

void store_link_close(StoreLink *link, bool has_verdict, double seconds)
{
    Worker *worker = link->worker;
    if (!worker_is_live(worker))
        return;
    worker->listener.lose = dismiss;
    /* It needs the rest of the time to clean up. */
    store_link_tell(link, has_verdict ? MESSAGE_FINALIZE : MESSAGE_ABORT, 0,
                    format("%f", seconds * 0.6));
    for (double until = now() + seconds; worker->live && now() < until;)
        loop_turn(link->pool->loop, until);
    /* Slurm would end the step for a PMIx client that is killed. */
    if (worker->live && !link->place->keys_per_rank) {
        worker->pending = 1;
        worker_end(worker, now() + 0.1);
    }
}
