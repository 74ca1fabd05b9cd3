/* The list of changes. */
#include "history/tracker.h"

/* A fault that comes and goes every day would otherwise fill memory, and the report. */
enum { MOST_OF_TOPIC = 8 };

typedef struct {
    Change *ring[MOST_OF_TOPIC];
    long long count;
} Topic;

const char *change_kind_name(ChangeKind kind)
{
#define NAME(constant, name) [constant] = name,
    static const char *const names[] = {CHANGE_KINDS(NAME)};
    return names[kind];
}

Group *tracker_group(Groups *groups, const char *key)
{
    Group *group = groups_find(groups, key);
    return group ? group : groups_get(groups, text_copy(key));
}

Change *change_add(Tracker *tracker, ChangeKind kind, const Slot *slot, const char *what)
{
    const Machine *machine = tracker->machine;
    char key[512];
    snprintf(key, sizeof key, "%p %p %s", (const void *)machine, (const void *)slot, what);
    Group *group = tracker_group(&tracker->topics, key);
    Topic *topic = group->data = group->data ? group->data : allocate(sizeof *topic);
    Change **change = &topic->ring[topic->count++ % MOST_OF_TOPIC];
    *change = *change ? *change : allocate(sizeof **change);
    const Part *part = slot ? slot->part : NULL;
    **change = (Change){.kind = kind,
                        .since = part ? slot->last_time : machine->last_time,
                        .time = tracker->visit->time,
                        .host = machine->name,
                        .place = slot ? slot->place : NULL,
                        .index = part ? part->known.index : UNKNOWN,
                        .part = part,
                        .what = what,
                        .order = tracker->changes++};
    return *change;
}

void change_say(Change *change, const char *pattern, ...)
{
    va_list arguments;
    va_start(arguments, pattern);
    vsnprintf(change->text, sizeof change->text, pattern, arguments);
    va_end(arguments);
}

static int compare_changes(const void *a, const void *b)
{
    const Change *x = *(Change *const *)a, *y = *(Change *const *)b;
    int order = strverscmp(x->host, y->host);
    return order ? order : (x->order > y->order) - (x->order < y->order);
}

void changes_collect(Tracker *tracker)
{
    ChangeList *changes = &tracker->history->changes;
    EACH (group, tracker->topics) {
        const Topic *topic = group->data;
        for (long long i = 0; i < topic->count && i < MOST_OF_TOPIC; i++)
            APPEND(*changes, topic->ring[i]);
        if (topic->count > MOST_OF_TOPIC)
            topic->ring[topic->count % MOST_OF_TOPIC]->omitted = topic->count - MOST_OF_TOPIC;
    }
    SORT(*changes, compare_changes);
}

static const char *label_of(PartKind kind, int index, const char *place)
{
    if (kind == PART_PORT)
        return format("port %s", place);
    return index >= 0 ? format("GPU %d (%s)", index, place) : format("GPU %s", place);
}

const char *change_where(const Change *change)
{
    return change->place ? label_of(change->part ? change->part->known.kind : PART_GPU,
                                    change->index, change->place)
                         : NULL;
}

const char *part_label(const Part *part)
{
    return label_of(part->known.kind, part->known.index, part->known.place);
}
