#include "report/marks.h"

static Host *host_named(Marks *marks, const char *name)
{
    Group *group = groups_get(&marks->by_name, name);
    if (!group->data) {
        Host *host = group->data = allocate(sizeof *host);
        host->name = name;
        APPEND(marks->hosts, host);
    }
    return group->data;
}

static int compare_hosts(const void *a, const void *b)
{
    const Host *x = *(Host *const *)a, *y = *(Host *const *)b;
    int order = strverscmp(x->name, y->name);
    if (order || !x->node || !y->node)
        return order;
    return strcmp(either(x->node->boot_id, ""), either(y->node->boot_id, ""));
}

/* Two machines may have one name. They then share their findings, as they do in the verdict. */
static void add_namesake(Marks *marks, const Node *node)
{
    Host *host = allocate(sizeof *host);
    *host = *marks_host(marks, node->hostname);
    host->node = node;
    APPEND(marks->hosts, host);
}

Marks marks_of(const Verdict *verdict)
{
    Marks marks = {.verdict = verdict};
    for (Severity severity = SEVERITY_FAIL; severity > SEVERITY_NOTE; severity--)
        EACH (finding, verdict->findings)
            EACH (sighting, finding->sightings)
                if (sighting->host && sighting->severity == severity) {
                    Host *host = host_named(&marks, sighting->host);
                    APPEND(host->sightings, sighting);
                }
    EACH (node, verdict->snapshot->nodes) {
        Host *host = host_named(&marks, node->hostname);
        if (host->node)
            add_namesake(&marks, node);
        else
            host->node = node;
    }
    SORT(marks.hosts, compare_hosts);
    return marks;
}

const Host *marks_host(const Marks *marks, const char *name)
{
    const Group *group = groups_find(&marks->by_name, name);
    return group ? group->data : NULL;
}

static void add_seat(SeatList *seats, Seat seat)
{
    APPEND(*seats, memcpy(allocate(sizeof seat), &seat, sizeof seat));
}

GpuList host_gpus(const Host *host, const Node *node)
{
    GpuList gpus = {0};
    EACH (gpu, node->gpus)
        APPEND(gpus, gpu);
    EACH (sighting, host->sightings)
        if (sighting->gpu && sighting->node == node && !FIND(gpus, sighting->gpu->id))
            APPEND(gpus, (Gpu *)sighting->gpu);
    return gpus;
}

static void add_seats(SeatList *seats, const Host *host, const Groups *limits)
{
    GpuList gpus = host_gpus(host, host->node);
    for (size_t i = 0; i < gpus.count; i++) {
        char key[32];
        snprintf(key, sizeof key, "%p", (void *)gpus.at[i]);
        const Group *applied = groups_find(limits, key);
        add_seat(seats, (Seat){host, gpus.at[i], applied ? applied->data : NULL,
                               i >= host->node->gpus.count});
    }
}

SeatList marks_seats(const Marks *marks)
{
    SeatList seats = {0};
    Groups limits = {0};
    EACH (applied, marks->verdict->limits)
        groups_get(&limits, format("%p", (const void *)applied->gpu))->data = applied;
    EACH (host, marks->hosts) {
        size_t before = seats.count;
        if (host->node)
            add_seats(&seats, host, &limits);
        if (seats.count == before && matches(host_verdict(host), "@(fail|missing)"))
            add_seat(&seats, (Seat){host});
    }
    return seats;
}

/* What is wrong with the job is wrong everywhere, and says nothing of a node. */
static bool counts_against(const Sighting *sighting, const Gpu *gpu)
{
    return sighting->gpu == gpu && (gpu || sighting->finding->blame != BLAME_JOB);
}

const Sighting *host_mark(const Host *host, const Gpu *gpu)
{
    EACH (sighting, host->sightings)
        if (counts_against(sighting, gpu))
            return sighting;
    return NULL;
}

const char *host_verdict(const Host *host)
{
    if (!host->node)
        return "missing";
    EACH (sighting, host->sightings)
        if (sighting->finding->blame != BLAME_JOB)
            return severity_name(sighting->severity);
    return "pass";
}

const char *seat_verdict(const Seat *seat)
{
    if (!seat->gpu)
        return host_verdict(seat->host);
    const Sighting *own = host_mark(seat->host, seat->gpu), *shared = host_mark(seat->host, NULL);
    if (own && own->severity == SEVERITY_FAIL)
        return "fail";
    if (shared && shared->severity == SEVERITY_FAIL)
        return "node-fail";
    if (own)
        return "warn";
    return seat->gpu->excluded ? "excluded" : "pass";
}

const char *host_findings(const Host *host, const Gpu *gpu)
{
    Texts ids = {0};
    EACH (sighting, host->sightings)
        if (!host->node || counts_against(sighting, gpu) || counts_against(sighting, NULL))
            texts_add_once(&ids, sighting->finding->kind->id);
    return ids.count ? join(ids, " ") : NULL;
}
