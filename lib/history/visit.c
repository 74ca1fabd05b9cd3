#include "history/visit.h"

#include "check/judge.h"
#include "util/clock.h"

typedef LIST(Sample) SampleList;

size_t visit_bytes(const Visit *visit)
{
    return sizeof *visit + visit->sample_count * sizeof(Sample) +
           visit->symptom_count * sizeof(Symptom);
}

const Symptom *visit_symptoms(const Visit *visit)
{
    return (const Symptom *)(visit->samples + visit->sample_count);
}

static Checks checks_made(Judge *judge, Where where)
{
    Checks checks = 0;
    for (CheckId check = 0; check < CHECK_COUNT; check++)
        checks |= (Checks)coverage_is_whole(judge, check, where) << check;
    return checks;
}

/* NULL if the place has one already: slices and tiles are one part. */
static Sample *add_sample(SampleList *samples, PartKind kind, const char *place)
{
    EACH (other, *samples)
        if (strncmp(other->place, place, PLACE_BYTES - 1) == 0)
            return NULL;
    Sample *sample = allocate(sizeof *sample);
    sample->kind = kind;
    sample->index = sample->power_limit_watts = sample->ecc_mode = UNKNOWN;
    SET_TEXT(sample->place, place);
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        sample->figures[i] = UNKNOWN;
    APPEND(*samples, sample);
    return sample;
}

/* Whether its rates can be held against those of another day. */
static bool ran_alone(const Node *node, const Gpu *gpu)
{
    bool through_opencl = node->views.count && node->views.at[0]->backend == BACKEND_OPENCL;
    return !gpu->slice && !gpu->busy && !gpu->mps && !gpu->measured.disturbed &&
           !gpu->measured.shrunk && !(through_opencl && gpu->vendor == VENDOR_NVIDIA);
}

/* Some boards have no serial number, and say so in words. Two dies may share one. */
static bool serial_identifies(const Node *node, const Gpu *gpu, bool has_uuid)
{
    if (!gpu->serial || !gpu->serial[strspn(gpu->serial, "0x[]N/A ")])
        return false;
    EACH (other, node->gpus)
        if (!has_uuid && same(other->serial, gpu->serial) && !same(other->pci, gpu->pci))
            return false;
    return true;
}

static int small_number(long long value)
{
    return value <= INT32_MAX ? (int)value : UNKNOWN;
}

static void sample_gpu(Sample *sample, const Node *node, const Gpu *gpu)
{
    bool has_uuid = !gpu->slice && starts_with(gpu->id, "GPU-"), alone = ran_alone(node, gpu);
    SET_TEXT(sample->uuid, has_uuid ? gpu->id : NULL);
    SET_TEXT(sample->serial, serial_identifies(node, gpu, has_uuid) ? gpu->serial : NULL);
    SET_TEXT(sample->model, gpu->slice ? NULL : gpu->name);
    SET_TEXT(sample->firmware, gpu->vbios);
    sample->index = small_number(gpu->index);
    sample->power_limit_watts = small_number(gpu->health.power_limit_watts);
    sample->ecc_mode = small_number(gpu->health.ecc_mode);
    for (size_t i = 0; i < FOLLOWED_PORT; i++) {
        /* Which copy is the slowest depends on the GPUs that took part. */
        bool partial =
            followed[i].reading == READING_PEER && gpu->deep.peers.count + 1 < node->bus.count;
        if (!followed_is_rate(i) || (alone && !partial))
            sample->figures[i] = gpu_reading(gpu, followed[i].reading);
    }
}

static SampleList samples_of(Judge *judge, const Node *node)
{
    SampleList samples = {0};
    Sample *sample;
    EACH (gpu, node->gpus) {
        if (!gpu->cpu && (sample = add_sample(&samples, PART_GPU, either(gpu->pci, gpu->id)))) {
            sample_gpu(sample, node, gpu);
            sample->checks = checks_made(judge, (Where){node, gpu});
        }
    }
    EACH (gpu, node->bus)
        add_sample(&samples, PART_UNSEEN, gpu->pci);
    EACH (port, node->ports) {
        if ((sample = add_sample(&samples, PART_PORT, port->name))) {
            SET_TEXT(sample->firmware, port->firmware);
            /* The first release recorded no firmware, and no counters either. */
            if (port->firmware || port->counters.count)
                sample->figures[FOLLOWED_PORT] = (double)port_cable_errors(port);
        }
    }
    return samples;
}

/* A fault of the machine, and not of a job, its neighbours or the check. Waiving or ignoring one
 * does not repair it. */
static bool is_symptom(const Observation *seen)
{
    const FindingKind *kind = seen->reason->finding;
    Severity severity = grade_severity(seen->grade);
    Blame blame = grade_blame(seen->grade);
    if (blame == BLAME_JOB || seen->unfinished || (severity == SEVERITY_NOTE && !seen->waived) ||
        kind == &finding_kinds[FINDING_CHECK_SKIPPED] || kind == &finding_kinds[FINDING_GPU_BUSY])
        return false;
    if (blame == BLAME_NODE)
        return true;
    return !seen->reason->exclusive &&
           (seen->gpu || kind->check == CHECK_RDMA || kind->check == CHECK_XID);
}

static void describe(Symptom *symptom, const Observation *seen)
{
    symptom->reason = (ReasonId)(seen->reason - reasons);
    symptom->retest = seen->retest < CHECK_COUNT ? seen->retest : seen->check;
    symptom->severity = seen->waived ? SEVERITY_WARN : grade_severity(seen->grade);
    symptom->explained = seen->cause || seen->standing;
    const char *fact = seen->evidence.count ? seen->evidence.at[0]->text : NULL;
    if (seen->gpu) {
        const char *label = format("%s: ", gpu_label(seen->gpu));
        fact = starts_with(fact, label) ? fact + strlen(label) : fact;
        /* A GPU that is lost may have no address, and is then back when the node's check passes. */
        SET_TEXT(symptom->place, FIND(seen->node->gpus, seen->gpu->id)
                                     ? either(seen->gpu->pci, seen->gpu->id)
                                     : seen->gpu->pci);
    } else if (fact) {
        fact = format("%s (%s)", seen->summary, fact);
    }
    SET_TEXT(symptom->fact, either(fact, seen->summary));
}

static Visit *visit_of(Judge *judge, const Node *node)
{
    SampleList samples = samples_of(judge, node);
    ObservationList found = {0};
    EACH (seen, ledger_of(judge, node)->observations)
        if (is_symptom(seen))
            APPEND(found, seen);
    Visit *visit = allocate(
        visit_bytes(&(Visit){.sample_count = samples.count, .symptom_count = found.count}));
    SET_TEXT(visit->host, node->hostname);
    SET_TEXT(visit->driver, node->driver);
    SET_TEXT(visit->amdgpu, node->amdgpu_version);
    visit->checks = checks_made(judge, ON_NODE(node));
    visit->whole = node->bus_read || (node->gpus.count && !could_be_hidden(node));
    EACH (sample, samples)
        memcpy(&visit->samples[visit->sample_count++], sample, sizeof *sample);
    EACH (seen, found)
        describe((Symptom *)visit_symptoms(visit) + visit->symptom_count++, seen);
    return visit;
}

bool visits_of(Snapshot *report, VisitList *visits, const char **error)
{
    EACH (node, report->nodes) {
        if (!node->time)
            return fail(error, "it has no \"time\"");
        if (time_parse(node->time) < 0)
            return fail(error, "its time \"%.40s\" is not like 2027-01-31T12:00:00Z", node->time);
    }
    Judge *judge = judge_snapshot(report);
    EACH (node, report->nodes) {
        Visit *visit = visit_of(judge, node);
        visit->time = time_parse(node->time);
        visit->report_time = time_parse(report->time);
        APPEND(*visits, visit);
    }
    return true;
}
