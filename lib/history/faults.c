/* Faults that came and went. As in a merge, one stands until the test that found it has passed, or
 * its GPU has been replaced. */
#include "history/tracker.h"

static const Slot *slot_of(Tracker *tracker, const char *place)
{
    return *place ? machine_slot(tracker->machine, place) : NULL;
}

static Ailment *ailment_of(Machine *machine, const Symptom *symptom)
{
    EACH (ailment, machine->ailments)
        if (ailment->symptom.reason == symptom->reason &&
            same(ailment->symptom.place, symptom->place))
            return ailment;
    Ailment *ailment = allocate(sizeof *ailment);
    ailment->symptom = *symptom;
    APPEND(machine->ailments, ailment);
    return ailment;
}

static void repair(Tracker *tracker, Ailment *ailment, const char *how)
{
    const Reason *reason = &reasons[ailment->symptom.reason];
    ailment->change->severity = SEVERITY_NOTE;
    ailment->change = NULL;
    Change *change = change_add(tracker, CHANGE_REPAIRED, slot_of(tracker, ailment->symptom.place),
                                reason->name);
    change->since = ailment->last_time;
    change->part = ailment->part ? ailment->part : change->part;
    change_say(change, "%s %s", reason->finding->id, how);
}

static void note_symptom(Tracker *tracker, const Symptom *symptom)
{
    Ailment *ailment = ailment_of(tracker->machine, symptom);
    ailment->visit = tracker->machine->visits;
    ailment->last_time = tracker->visit->time;
    if (ailment->change || symptom->explained)
        return;
    const Reason *reason = &reasons[symptom->reason];
    ailment->symptom = *symptom;
    Change *change = ailment->change =
        change_add(tracker, CHANGE_FAULT, slot_of(tracker, symptom->place), reason->name);
    change->since = tracker->machine->last_time;
    change->severity = symptom->severity;
    ailment->part = change->part;
    change_say(change, "%s: %s", reason->finding->id, symptom->fact);
}

static bool was_retested(const Visit *visit, const Symptom *symptom)
{
    Checks checks = *symptom->place ? 0 : visit->checks;
    for (const Sample *sample = visit->samples; sample < visit->samples + visit->sample_count;
         sample++)
        if (same(sample->place, symptom->place))
            checks |= sample->checks;
    return checks >> symptom->retest & 1;
}

void follow_faults(Tracker *tracker)
{
    const Visit *visit = tracker->visit;
    const Machine *machine = tracker->machine;
    EACH (ailment, machine->ailments)
        if (ailment->change && ailment->part &&
            slot_of(tracker, ailment->symptom.place)->part != ailment->part)
            repair(tracker, ailment, "left with the GPU that had it");
    for (size_t i = 0; i < visit->symptom_count; i++)
        note_symptom(tracker, &visit_symptoms(visit)[i]);
    EACH (ailment, machine->ailments)
        if (ailment->change && ailment->visit != machine->visits &&
            was_retested(visit, &ailment->symptom))
            repair(tracker, ailment, "is repaired: its test has passed");
}
