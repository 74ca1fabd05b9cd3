#include "worker/calls.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/trace.h"

static StatusPage *page;

void calls_open(void)
{
    void *memory = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, PAGE_DESCRIPTOR, 0);
    if (memory == MAP_FAILED)
        return;
    page = memory;
    close(PAGE_DESCRIPTOR);
}

CallSlot *call_begin(const char *name, const char *gpu, CallKind kind)
{
    int thread = (int)syscall(SYS_gettid); /* glibc has gettid only from 2.30 */
    for (size_t i = 0; page && i < CALL_SLOTS; i++) {
        CallSlot *slot = &page->calls[i];
        if (!atomic_compare_exchange_strong(&slot->thread, &(int){0}, thread))
            continue;
        slot->starting = kind == CALL_STARTING;
        snprintf(slot->call, sizeof slot->call, "%s", name);
        snprintf(slot->gpu, sizeof slot->gpu, "%s", either(gpu, ""));
        TRACE("%s ...", name);
        slot->since = now();
        if (slot->starting && page->first_start == 0)
            page->first_start = slot->since;
        return slot;
    }
    return NULL;
}

void call_end(CallSlot *slot)
{
    if (!slot)
        return;
    if (slot->starting)
        page->last_start = now();
    TRACE("%s%s%s took %.3f ms", slot->call, *slot->gpu ? " on " : "", slot->gpu,
          (now() - slot->since) * 1e3);
    slot->since = 0;
    slot->thread = 0;
}

void calls_post_interim(size_t slot, const Node *facts)
{
    const char *text = facts ? record_to_text(Node_type(), facts) : "";
    if (!page || slot >= INTERIM_SLOTS || strlen(text) >= INTERIM_BYTES)
        return;
    Interim *interim = &page->interims[slot];
    int spare = !interim->current;
    memcpy(interim->halves[spare], text, strlen(text) + 1);
    interim->current = spare;
}
