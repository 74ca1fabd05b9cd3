/* Every GPU in one table: what it is, what it reached, and what it had to reach. */
#include "report/html.h"

typedef struct {
    ReadingId at[READING_COUNT];
    size_t count;
} Columns;

/* Those that some GPU has. */
static Columns choose_columns(SeatList seats)
{
    Columns columns = {0};
    for (ReadingId id = 0; id < READING_COUNT; id++) {
        bool wanted = id < (ReadingId)RATE_COUNT || id == READING_POWER_LIMIT || id == READING_ROWS,
             known = false;
        for (size_t i = 0; wanted && !known && i < seats.count; i++)
            known = seats.at[i]->gpu && gpu_reading(seats.at[i]->gpu, id) >= 0;
        if (known)
            columns.at[columns.count++] = id;
    }
    return columns;
}

static void print_reading(FILE *out, const Seat *seat, ReadingId id)
{
    double value = seat->gpu ? gpu_reading(seat->gpu, id) : UNKNOWN;
    if (id >= (ReadingId)RATE_COUNT) {
        html_cell(out, "n", value >= 0 ? format("%.0f", value) : NULL, NULL);
        return;
    }
    double least = seat->limits ? seat->limits->least[id] : 0;
    html_cell(out, value >= 0 && value < least ? "'n low'" : "n", report_rate(value),
              least > 0 ? format("min %s", report_rate(least)) : NULL);
}

static void print_row(FILE *out, const Seat *seat, const Columns *columns)
{
    static const char *const gravest_first[] = {"fail", "missing", "node-fail", "warn", "pass"};
    memory_mark();
    const Node *node = seat->host->node ? seat->host->node : NEW(Node);
    const Gpu *gpu = seat->gpu ? seat->gpu : NEW(Gpu);
    const BusGpu *on_bus = FIND(node->bus, gpu->pci);
    const char *word = seat_verdict(seat);
    size_t order = 0;
    while (order < COUNT_OF(gravest_first) && !same(word, gravest_first[order]))
        order++;
    fprintf(out, "<tr class=%s>", word);
    html_cell(out, NULL, seat->host->name, NULL);
    html_cell(out, "n", gpu->index >= 0 ? format("%lld", gpu->index) : NULL, NULL);
    fprintf(out, "<td class=w data-k=%zu><b>%s</b><small>%s</small>", order, word,
            html_text(host_findings(seat->host, seat->gpu)));
    html_cell(out, NULL, either(gpu->serial, seat->lost ? NULL : gpu->id),
              gpu->serial && gpu->id ? format("%.17s", gpu->id) : NULL);
    html_cell(out, "w", gpu->name, NULL);
    html_cell(out, NULL, gpu->pci, on_bus && on_bus->slot ? format("slot %s", on_bus->slot) : NULL);
    html_cell(out, NULL, report_link(gpu), NULL);
    html_cell(out, NULL, either(node->driver, node->amdgpu_version), NULL);
    html_cell(out, NULL, gpu->vbios, NULL);
    for (size_t i = 0; i < columns->count; i++)
        print_reading(out, seat, columns->at[i]);
    fputc('\n', out);
    memory_rewind();
}

void html_gpu_table(FILE *out, SeatList seats)
{
    if (!seats.count)
        return;
    SeatList listed = {0};
    EACH (seat, seats)
        if (seats.count <= MOST_DESCRIBED_GPUS ||
            (!same(seat_verdict(seat), "pass") && listed.count < MOST_DESCRIBED_GPUS))
            APPEND(listed, seat);
    fputs("<h2>GPUs</h2><p><small>Beneath a rate is the least that would have passed: as stated, "
          "or from the baseline, identical GPUs or the hardware's limit. <span class=screen>Click "
          "a heading to sort.</span></small></p>\n",
          out);
    if (listed.count < seats.count)
        fprintf(out, "<p>%zu of %zu are listed, none of which passed; --format csv has all.</p>\n",
                listed.count, seats.count);
    Columns columns = choose_columns(listed);
    Texts headings = split("node,>GPU,verdict,serial\nUUID,model,PCI,link,driver,VBIOS", ",");
    for (size_t i = 0; i < columns.count; i++)
        APPEND(headings, format(">%s\n%s", gpu_readings[columns.at[i]].title,
                                gpu_readings[columns.at[i]].unit));
    html_list_begin(out, headings);
    EACH (seat, listed)
        print_row(out, seat, &columns);
    html_list_end(out);
}
