#include "report/text_tables.h"

#include <math.h>

#include "model/gpu.h"
#include "report/table.h"
#include "util/hostlist.h"

enum { MOST_TYPES = 4 };

static const char *number(long long value)
{
    return value >= 0 ? format("%lld", value) : NULL;
}

void span_widen(Span *span, double value)
{
    if (value >= 0)
        *span = (Span){span->any ? fmin(span->low, value) : value, fmax(span->high, value), true};
}

const char *span_text(Span span)
{
    return !span.any ? "-"
           : same(report_rate(span.low), report_rate(span.high))
               ? report_rate(span.low)
               : format("%s-%s", report_rate(span.low), report_rate(span.high));
}

static const char *properties(const Gpu *gpu)
{
    Texts parts = {0};
    APPEND(parts, format("%s%s", either(gpu->name, "unknown model"),
                         gpu->cpu ? " (a CPU, not a GPU)" : ""));
    if (gpu->compute_capability)
        APPEND(parts, format("cc %s", gpu->compute_capability));
    if (gpu->target && !same(gpu->target, gpu->name))
        APPEND(parts, gpu->target);
    if (gpu->partition_mode)
        APPEND(parts, gpu->partition_mode);
    if (gpu->memory_bytes >= 0)
        APPEND(parts, format("%.1f GiB", (double)gpu->memory_bytes / (1 << 30)));
    if (gpu->peak_gbps > 0)
        APPEND(parts, format("%lld MHz x %lld bit = %.0f GB/s peak", gpu->memory_clock_khz / 1000,
                             gpu->memory_bus_bits, gpu->peak_gbps));
    return join(parts, "  ");
}

/* "2 x NVIDIA H100 ...", a line for each model in the node. */
static const char *inventory(const Node *node)
{
    Texts lines = {0};
    for (size_t first = 0, next = 0; first < node->gpus.count; first = next) {
        while (next < node->gpus.count &&
               same(node->gpus.at[next]->name, node->gpus.at[first]->name))
            next++;
        APPEND(lines, format("%zu x %s", next - first, properties(node->gpus.at[first])));
    }
    return lines.count ? join(lines, "\n") : "no GPU";
}

static Groups by_inventory(const Verdict *verdict)
{
    Groups types = {0};
    EACH (node, verdict->snapshot->nodes)
        groups_add(&types, inventory(node), node);
    return types;
}

static void print_inventory(FILE *out, const Group *type, size_t width)
{
    Finding whereabouts = {0};
    EACH (node, type->items)
        APPEND(whereabouts.nodes, ((const Node *)node)->hostname);
    const char *hosts = report_whereabouts(&whereabouts, width);
    Texts lines = split(type->key, "\n");
    EACH (line, lines)
        report_paragraph(out, "", format("%s  %s", hosts, line));
}

typedef struct {
    Table *table;
    bool job; /* it has the columns of ranks */
} RankTable;

static RankTable new_rank_table(const Verdict *verdict)
{
    bool job = report_has_job(verdict);
    const char *headings = format("~NODE,%s>GPU,UUID,PCI,LINK,>H2D,>D2H,>READ,>COPY",
                                  job ? ">RANK,>LOCAL,~CPUS," : "");
    return (RankTable){table_new(split(headings, ",")), job};
}

static void add_row(RankTable rows, const Node *node, const Rank *rank, const Gpu *gpu)
{
    const Gpu *shown = gpu ? gpu : NEW(Gpu);
    const Measured *measured = &shown->measured;
    const char *read = report_rate(measured->read_gbps);
    if (read && gpu_memory_limit_gbps(shown) > 0)
        read = format("%s (%.0f%%)", read, 100 * measured->read_gbps / shown->peak_gbps);
    /* CUDA_VISIBLE_DEVICES and --gpus both accept a UUID cut to this length. */
    const char *uuid =
        matches(shown->id, "@(GPU|MIG)-+([0-9a-f])-*") ? format("%.12s", shown->id) : NULL;
    const char *cells[] = {node->hostname,
                           rank ? number(rank->rank) : NULL,
                           rank ? number(rank->local_rank) : NULL,
                           rank ? rank->cpus : NULL,
                           number(shown->index),
                           uuid,
                           shown->pci,
                           report_link(shown),
                           report_rate(measured->h2d_gbps),
                           report_rate(measured->d2h_gbps),
                           read,
                           report_rate(measured->copy_gbps)};
    size_t first = rows.job ? 0 : 3;
    cells[first] = node->hostname;
    table_add(rows.table, cells + first);
}

static void add_node_rows(RankTable rows, const Node *node)
{
    RankList ranks = rows.job ? node->ranks : (RankList){0};
    EACH (rank, ranks)
        add_row(rows, node, rank, FIND(node->gpus, rank->gpu));
    EACH (gpu, node->gpus) {
        bool listed = gpu->excluded;
        EACH (rank, ranks)
            listed |= same(rank->gpu, gpu->id);
        if (!listed)
            add_row(rows, node, NULL, gpu);
    }
}

static void print_footnotes(FILE *out, const Verdict *verdict)
{
    bool assumed = false, measured = false;
    const Gpu *shrunk = NULL;
    EACH (node, verdict->snapshot->nodes) {
        EACH (view, node->views)
            assumed |= view->gpus.count > 1;
        EACH (gpu, node->gpus) {
            measured |= gpu_was_measured(gpu);
            shrunk = gpu->measured.shrunk ? gpu : shrunk;
        }
    }
    Texts notes = {0};
    if (measured)
        APPEND(notes, "Rates are in GB/s.");
    if (assumed && report_has_job(verdict))
        APPEND(notes, format("Each rank's GPU is assumed from --map %s, not observed.",
                             either(verdict->snapshot->options.map, "local")));
    if (shrunk)
        APPEND(notes, format("The test buffer was shrunk to %lld MiB to fit the free memory, which "
                             "can lower the rates.",
                             shrunk->measured.buffer_bytes >> 20));
    report_paragraph(out, "", join(notes, " "));
}

static void print_identities(FILE *out, const Verdict *verdict)
{
    Table *table = table_new(split("NODE,>GPU,UUID,SERIAL,VBIOS,SLOT,>MODULE", ","));
    EACH (node, verdict->snapshot->nodes) {
        EACH (gpu, node->gpus) {
            const BusGpu *on_bus = FIND(node->bus, gpu->pci);
            table_add(table, (const char *[]){node->hostname, number(gpu->index), gpu->id,
                                              gpu->serial, gpu->vbios, on_bus ? on_bus->slot : NULL,
                                              number(gpu->module_id)});
        }
    }
    fputc('\n', out);
    table_print(table, out);
}

static void print_deep(FILE *out, const Verdict *verdict)
{
    Table *table = table_new(split(
        "~NODE,>GPU,>TESTED GiB,>AT GB/s,>FP32,>FP64,>BF16,>TWO-WAY,>TOGETHER,>PEER,BURN", ","));
    size_t rows = 0;
    EACH (node, verdict->snapshot->nodes) {
        EACH (gpu, node->gpus) {
            const Deep *deep = &gpu->deep;
            if (deep->duplex_gbps < 0 && deep->tested_bytes < 0)
                continue;
            const Burn *burn = &deep->burn;
            const char *burnt = burn->seconds < 0 ? NULL
                                : burn->highest_celsius < 0
                                    ? format("%.0f s", burn->seconds)
                                    : format("%lld MHz %lld C %lld W", burn->lowest_clock_mhz,
                                             burn->highest_celsius, burn->highest_watts);
            table_add(table, (const char *[]){
                                 node->hostname, number(gpu->index),
                                 deep->tested_bytes < 0
                                     ? NULL
                                     : format("%.1f", (double)deep->tested_bytes / (1 << 30)),
                                 report_rate(deep->memory_gbps), report_rate(deep->fp32_tflops),
                                 report_rate(deep->fp64_tflops), report_rate(deep->bf16_tflops),
                                 report_rate(deep->duplex_gbps), report_rate(deep->together_gbps),
                                 report_rate(gpu_reading(gpu, READING_PEER)), burnt});
            rows++;
        }
    }
    fputs(rows ? "\n" : "", out);
    table_print(table, out);
    fputs(rows ? "Products are in TFLOP/s. PEER is the slowest copy to another GPU.\n" : "", out);
}

static void print_network(FILE *out, const Verdict *verdict)
{
    Span gbps = {0}, latency = {0};
    EACH (node, verdict->snapshot->nodes) {
        EACH (partner, node->partners) {
            span_widen(&gbps, partner->gbps);
            span_widen(&latency, partner->latency_us);
        }
    }
    if (gbps.any)
        fprintf(out, "Between nodes: %s GB/s, latency %s us.\n", span_text(gbps),
                span_text(latency));
    text_list_fabric(out, verdict->snapshot);
}

void text_list_ranks(FILE *out, const Verdict *verdict, Style style)
{
    Groups types = by_inventory(verdict);
    EACH (type, types) {
        fputc('\n', out);
        print_inventory(out, type, style.verbosity > 0 ? SIZE_MAX : 40);
        RankTable rows = new_rank_table(verdict);
        EACH (node, type->items)
            add_node_rows(rows, node);
        table_print(rows.table, out);
    }
    print_footnotes(out, verdict);
    print_network(out, verdict);
    print_deep(out, verdict);
    if (style.verbosity > 0 && verdict->gpu_count)
        print_identities(out, verdict);
}

static void print_spans(FILE *out, const Group *type, bool job)
{
    enum { H2D, D2H, READ, COPY, FP32, FP64, BF16, SPANS };
    Span spans[SPANS] = {0};
    size_t ranks = 0;
    EACH (item, type->items) {
        const Node *node = item;
        ranks += node->ranks.count;
        EACH (gpu, node->gpus) {
            const double values[SPANS] = {gpu->measured.h2d_gbps,  gpu->measured.d2h_gbps,
                                          gpu->measured.read_gbps, gpu->measured.copy_gbps,
                                          gpu->deep.fp32_tflops,   gpu->deep.fp64_tflops,
                                          gpu->deep.bf16_tflops};
            for (int i = 0; i < SPANS; i++)
                span_widen(&spans[i], values[i]);
        }
    }
    fprintf(out, "     %s   H2D %s   D2H %s   READ %s   COPY %s\n",
            job ? counted((long long)ranks, "rank") : counted((long long)type->items.count, "node"),
            span_text(spans[H2D]), span_text(spans[D2H]), span_text(spans[READ]),
            span_text(spans[COPY]));
    if (spans[FP32].any)
        fprintf(out, "     TFLOP/s   FP32 %s   FP64 %s   BF16 %s\n", span_text(spans[FP32]),
                span_text(spans[FP64]), span_text(spans[BF16]));
}

static void print_odd_gpus(FILE *out, const Verdict *verdict, size_t most)
{
    RankTable odd = new_rank_table(verdict);
    size_t rows = 0;
    EACH (finding, verdict->findings) {
        const Gpu *gpu = finding->severity != SEVERITY_NOTE && finding->gpus.count && rows < most
                             ? finding->gpus.at[0]
                             : NULL;
        EACH (node, verdict->snapshot->nodes) {
            if (!gpu || !same(node->hostname, finding->nodes.at[0]) ||
                FIND(node->gpus, gpu->id) != gpu)
                continue;
            const Rank *user = NULL;
            EACH (rank, node->ranks)
                user = !user && same(rank->gpu, gpu->id) ? rank : user;
            add_row(odd, node, user, gpu);
            rows++;
        }
    }
    if (rows)
        fputs("\nGPUs that stand out:\n", out);
    table_print(odd.table, out);
}

static int compare_sizes(const void *a, const void *b)
{
    const Group *x = *(Group *const *)a, *y = *(Group *const *)b;
    return x->items.count != y->items.count ? (x->items.count < y->items.count ? 1 : -1)
                                            : strcmp(x->key, y->key);
}

void text_fold_nodes(FILE *out, const Verdict *verdict, size_t odd_rows)
{
    Groups types = by_inventory(verdict);
    SORT(types, compare_sizes);
    fputc('\n', out);
    for (size_t i = 0; i < types.count && i < MOST_TYPES; i++) {
        print_inventory(out, types.at[i], 40);
        print_spans(out, types.at[i], report_has_job(verdict));
    }
    if (types.count > MOST_TYPES)
        fprintf(out, "and %zu more types of node (-v lists them)\n", types.count - MOST_TYPES);
    print_footnotes(out, verdict);
    print_network(out, verdict);
    print_odd_gpus(out, verdict, odd_rows);
}
