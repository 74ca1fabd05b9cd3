/* A row for each GPU. The columns are the same in every report of a check. */
#include "report/csv.h"

#include "report/marks.h"
#include "report/processes.h"

/* Only these rates are held against one limit. */
static bool has_limit(ReadingId id)
{
    return id != READING_TOGETHER && id != READING_PEER;
}

static void print_headings(FILE *out)
{
    Texts cells = split("node,gpu,verdict,node_verdict,findings,fact,serial,uuid,pci,slot,model,"
                        "driver,vbios,time",
                        ",");
    for (ReadingId id = 0; id < READING_COUNT; id++)
        APPEND(cells, gpu_readings[id].key);
    for (ReadingId id = 0; id < (ReadingId)RATE_COUNT; id++)
        if (has_limit(id))
            APPEND(cells, format("min_%s", gpu_readings[id].key));
    csv_row(out, cells);
}

static const char *first_fact(const Host *host, const Gpu *gpu)
{
    const Sighting *mark = gpu ? host_mark(host, gpu) : NULL;
    mark = mark ? mark : host_mark(host, NULL);
    if (!mark)
        return NULL;
    return mark->facts.count ? mark->facts.at[0] : mark->finding->summary;
}

/* Without a GPU, the row is the host's. */
static void print_row(FILE *out, const Seat *seat)
{
    memory_mark();
    const Host *host = seat->host;
    const Node *node = host->node ? host->node : NEW(Node);
    const Gpu *gpu = seat->gpu ? seat->gpu : NEW(Gpu);
    const BusGpu *on_bus = FIND(node->bus, gpu->pci);
    const char *identity[] = {host->name,
                              csv_number((double)gpu->index),
                              seat_verdict(seat),
                              host_verdict(host),
                              host_findings(host, seat->gpu),
                              first_fact(host, seat->gpu),
                              gpu->serial,
                              seat->lost ? NULL : gpu->id,
                              gpu->pci,
                              on_bus ? on_bus->slot : NULL,
                              gpu->name,
                              either(node->driver, node->amdgpu_version),
                              gpu->vbios,
                              node->time};
    Texts cells = {0};
    for (size_t i = 0; i < COUNT_OF(identity); i++)
        APPEND(cells, identity[i]);
    for (ReadingId id = 0; id < READING_COUNT; id++)
        APPEND(cells, csv_number(gpu_reading(gpu, id)));
    for (ReadingId id = 0; id < (ReadingId)RATE_COUNT; id++)
        if (has_limit(id))
            APPEND(cells, seat->limits && seat->limits->least[id] > 0
                              ? csv_number(seat->limits->least[id])
                              : NULL);
    csv_row(out, cells);
    memory_rewind();
}

void report_csv(FILE *out, const Verdict *verdict, Style style)
{
    (void)style;
    if (verdict->snapshot->options.ps) {
        csv_processes(out, verdict);
        return;
    }
    Marks marks = marks_of(verdict);
    SeatList seats = marks_seats(&marks);
    print_headings(out);
    EACH (seat, seats)
        print_row(out, seat);
}
