/* Which part is where, and with which versions and settings. */
#include "history/tracker.h"

typedef char Name[2 * WORD_BYTES];

static const char *name_of(const Sample *sample, Name name)
{
    if (*sample->serial)
        snprintf(name, sizeof(Name), "serial %s", sample->serial);
    else
        snprintf(name, sizeof(Name), "%s",
                 *sample->uuid ? sample->uuid : "a GPU without a serial number");
    return name;
}

static bool differ(const char *a, const char *b)
{
    return *a && *b && !same(a, b);
}

static Part *part_under(const Groups *groups, const char *key)
{
    const Group *group = groups_find(groups, key);
    return group ? group->data : NULL;
}

/* By serial number. The UUID stands in where that was not read, and tells apart GPUs that have one
 * serial number, as those of one board do. NULL for a part that is new. */
static Part *recognise(const Tracker *tracker, const Sample *sample, const Slot *slot)
{
    Part *by_uuid = part_under(&tracker->uuids, sample->uuid),
         *by_serial = part_under(&tracker->serials, sample->serial);
    if (by_uuid && !differ(by_uuid->known.serial, sample->serial))
        return by_uuid;
    /* Nothing says that the part in the slot is another. */
    if (slot->part && slot->part->slot == slot && !differ(slot->part->known.uuid, sample->uuid) &&
        !differ(slot->part->known.serial, sample->serial))
        return slot->part;
    if (by_serial && (by_uuid || !differ(by_serial->known.uuid, sample->uuid)))
        return by_serial;
    return NULL;
}

static Part *add_part(Tracker *tracker, const Sample *sample)
{
    Part *part = allocate(sizeof *part);
    part->known = *sample;
    part->first_time = tracker->visit->time;
    APPEND(tracker->history->parts, part);
    return part;
}

/* A transfer's rate belongs to the slot as much as to the GPU. */
static void forget_transfers(Part *part)
{
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        if (part->series[i] && followed[i].nature == NATURE_TRANSFER)
            part->series[i]->count = 0;
}

static void note_arrival(Tracker *tracker, Slot *slot, Part *part, const Sample *sample)
{
    const Part *old = slot->part != part ? slot->part : NULL;
    bool moved = part->slot && part->slot != slot;
    /* A run that was shown only some GPUs says nothing of the others. */
    if (!old && !moved && !(slot->empty && sample->kind == PART_GPU))
        return;
    Name own, other;
    Change *change = change_add(tracker,
                                moved ? CHANGE_MOVED
                                : old ? CHANGE_REPLACED
                                      : CHANGE_ADDED,
                                slot, "serial");
    change->part = part;
    change->index = sample->index;
    if (old)
        SET_TEXT(change->before, *old->known.serial ? old->known.serial : old->known.uuid);
    SET_TEXT(change->after, *sample->serial ? sample->serial : sample->uuid);
    if (moved)
        change_say(change, "%s moved here from %s %s%s%s", name_of(sample, own), part->host,
                   part->slot->place, old ? ", in place of " : "",
                   old ? name_of(&old->known, other) : "");
    else if (old)
        change_say(change, "%s was replaced by %s", name_of(&old->known, other),
                   name_of(sample, own));
    else
        change_say(change, "%s %s", name_of(sample, own), part->slot ? "is back" : "was added");
    if (moved)
        forget_transfers(part);
}

typedef struct {
    ChangeKind kind;
    const char *key, *title;
} Aspect;

/* What a report does not say stays as it was. */
static void follow_word(Tracker *tracker, const Slot *slot, Aspect aspect,
                        char known[static WORD_BYTES], const char *now)
{
    if (differ(known, now)) {
        Change *change = change_add(tracker, aspect.kind, slot, aspect.key);
        SET_TEXT(change->before, known);
        SET_TEXT(change->after, now);
        change_say(change, "%s changed from %s to %s", aspect.title, known, now);
    }
    if (*now)
        snprintf(known, WORD_BYTES, "%s", now);
}

static void spell_setting(char word[static WORD_BYTES], ReadingId id, int value)
{
    if (id == READING_ECC_MODE)
        snprintf(word, WORD_BYTES, "%s", value ? "on" : "off");
    else
        snprintf(word, WORD_BYTES, "%d %s", value, gpu_readings[id].unit);
}

static void follow_setting(Tracker *tracker, const Slot *slot, ReadingId id, int *known, int now)
{
    if (*known >= 0 && now >= 0 && *known != now) {
        char before[WORD_BYTES], after[WORD_BYTES];
        spell_setting(before, id, *known);
        spell_setting(after, id, now);
        follow_word(tracker, slot,
                    (Aspect){CHANGE_SETTING, gpu_readings[id].key, gpu_readings[id].title}, before,
                    after);
    }
    *known = now >= 0 ? now : *known;
}

static void learn_name(Groups *names, Part *part, char known[static WORD_BYTES], const char *now)
{
    if (!*now)
        return;
    memcpy(known, now, WORD_BYTES);
    tracker_group(names, now)->data = part;
}

static void learn(Tracker *tracker, const Slot *slot, Part *part, const Sample *sample)
{
    static const Aspect vbios = {CHANGE_VERSION, "vbios", "VBIOS"},
                        firmware = {CHANGE_VERSION, "firmware", "firmware"};
    Sample *known = &part->known;
    learn_name(&tracker->uuids, part, known->uuid, sample->uuid);
    learn_name(&tracker->serials, part, known->serial, sample->serial);
    memcpy(known->place, sample->place, PLACE_BYTES);
    if (*sample->model)
        memcpy(known->model, sample->model, WORD_BYTES);
    known->index = sample->index;
    follow_word(tracker, slot, sample->kind == PART_GPU ? vbios : firmware, known->firmware,
                sample->firmware);
    follow_setting(tracker, slot, READING_POWER_LIMIT, &known->power_limit_watts,
                   sample->power_limit_watts);
    follow_setting(tracker, slot, READING_ECC_MODE, &known->ecc_mode, sample->ecc_mode);
    for (size_t i = 0; i < FOLLOWED_COUNT; i++) {
        if (sample->figures[i] < 0)
            continue;
        part->series[i] = part->series[i] ? part->series[i] : allocate(sizeof(Series));
        series_add(part->series[i], i, (Point){tracker->visit->time, sample->figures[i]});
    }
}

Slot *machine_slot(Machine *machine, const char *place)
{
    Group *group = tracker_group(&machine->slots, place);
    if (!group->data)
        *(Slot *)(group->data = allocate(sizeof(Slot))) =
            (Slot){.place = group->key, .empty = machine->surveyed};
    return group->data;
}

static void follow_sample(Tracker *tracker, const Sample *sample)
{
    Machine *machine = tracker->machine;
    Slot *slot = machine_slot(machine, sample->place);
    slot->visit = machine->visits;
    if (sample->kind == PART_UNSEEN)
        return;
    Part *part = recognise(tracker, sample, slot);
    part = part ? part : add_part(tracker, sample);
    note_arrival(tracker, slot, part, sample);
    slot->part = part;
    slot->empty = false;
    part->slot = slot;
    part->host = machine->name;
    learn(tracker, slot, part, sample);
    slot->last_time = part->last_time = tracker->visit->time;
}

static void note_departures(Tracker *tracker)
{
    const Machine *machine = tracker->machine;
    EACH (group, machine->slots) {
        Slot *slot = group->data;
        const Part *part = slot->part;
        if (slot->visit == machine->visits || slot->empty || (part && part->known.kind != PART_GPU))
            continue;
        slot->empty = true;
        /* One that moved within the node has been told of. */
        if (!part || (part->slot != slot && part->host == machine->name))
            continue;
        Name name;
        Change *change = change_add(tracker, CHANGE_GONE, slot, "serial");
        SET_TEXT(change->before, *part->known.serial ? part->known.serial : part->known.uuid);
        change_say(change, "%s is gone", name_of(&part->known, name));
    }
}

void follow_parts(Tracker *tracker)
{
    const Visit *visit = tracker->visit;
    Machine *machine = tracker->machine;
    follow_word(tracker, NULL, (Aspect){CHANGE_VERSION, "driver", "driver"}, machine->driver,
                visit->driver);
    follow_word(tracker, NULL, (Aspect){CHANGE_VERSION, "amdgpu_version", "amdgpu"},
                machine->amdgpu, visit->amdgpu);
    for (size_t i = 0; i < visit->sample_count; i++)
        follow_sample(tracker, &visit->samples[i]);
    if (!visit->whole)
        return;
    note_departures(tracker);
    machine->surveyed = true;
}
