/* For node_exporter's textfile collector. Units are base units, as Prometheus wants them. */
#include <math.h>

#include "model/gpu.h"
#include "report/marks.h"
#include "report/report.h"
#include "util/clock.h"

static void print_label(FILE *out, const char *separator, const char *name, const char *value)
{
    fprintf(out, "%s%s=\"", separator, name);
    for (const char *c = printable(either(value, "")); *c; c++) {
        if (*c == '"' || *c == '\\')
            fputc('\\', out);
        fputc(*c, out);
    }
    fputc('"', out);
}

static void print_family(FILE *out, const char *name, const char *help)
{
    fprintf(out, "# HELP gpumuster_%s %s\n# TYPE gpumuster_%s gauge\n", name, help, name);
}

static void print_gauge(FILE *out, const char *name, const char *help, double value)
{
    print_family(out, name, help);
    fprintf(out, "gpumuster_%s %.15g\n", name, value);
}

/* A series for each node and GPU of each kind of finding; a value of over 1 is for findings that
 * differ only in their wording. */
static void print_findings(FILE *out, const Verdict *verdict)
{
    Groups series = {0};
    EACH (finding, verdict->findings) {
        EACH (sighting, finding->sightings) {
            if (sighting->absorbed)
                continue;
            Builder labels;
            builder_open(&labels);
            print_label(labels.stream, "", "id", finding->kind->id);
            print_label(labels.stream, ",", "severity", severity_name(finding->severity));
            print_label(labels.stream, ",", "blame", blame_name(finding->blame));
            print_label(labels.stream, ",", "node", sighting->host);
            print_label(labels.stream, ",", "gpu", sighting->gpu ? sighting->gpu->id : NULL);
            Group *entry = groups_get(&series, builder_close(&labels));
            if (entry->data != finding)
                APPEND(entry->items, entry->data = finding);
        }
    }
    print_family(out, "findings", "Findings of this kind on this node, or on this GPU of it.");
    EACH (entry, series)
        fprintf(out, "gpumuster_findings{%s} %zu\n", entry->key, entry->items.count);
}

typedef struct {
    const char *name, *help;
    size_t offset;
} Metric;

static void print_gpu_labels(FILE *out, const char *name, const Node *node, const Gpu *gpu)
{
    fprintf(out, "gpumuster_%s", name);
    print_label(out, "{", "node", node->hostname);
    print_label(out, ",", "gpu", gpu->id);
}

static void print_reading(FILE *out, const Snapshot *snapshot, ReadingId id)
{
    const GpuReading *reading = &gpu_readings[id];
    const char *name = format("gpu_%s", reading->metric);
    print_family(out, name, reading->help);
    EACH (node, snapshot->nodes) {
        EACH (gpu, node->gpus) {
            double value = gpu_reading(gpu, id);
            if (value < 0)
                continue;
            print_gpu_labels(out, name, node, gpu);
            fprintf(out, "} %.0f\n", value * reading->metric_scale);
        }
    }
}

static void print_gpu_verdicts(FILE *out, const Verdict *verdict)
{
    Marks marks = marks_of(verdict);
    SeatList seats = marks_seats(&marks);
    print_family(out, "gpu_health", "0 passed, 1 warns, 2 fails or is in a node that fails.");
    EACH (seat, seats) {
        const char *word = seat_verdict(seat);
        if (!seat->gpu || same(word, "excluded"))
            continue;
        print_gpu_labels(out, "gpu_health", seat->host->node, seat->gpu);
        fprintf(out, "} %d\n", contains(word, "fail") ? 2 : same(word, "warn"));
    }
}

static void print_ports(FILE *out, const Snapshot *snapshot)
{
    static const Metric metrics[] = {{"port_active", "1 if the RDMA port is up."},
                                     {"port_bytes_per_second", "Its signalling rate."},
                                     {"port_cable_errors", "The sum of its own error counters."}};
    for (size_t i = 0; i < COUNT_OF(metrics); i++) {
        print_family(out, metrics[i].name, metrics[i].help);
        EACH (node, snapshot->nodes) {
            EACH (port, node->ports) {
                const double values[] = {port->active, port->rate_gbit * 1e9 / 8,
                                         (double)port_cable_errors(port)};
                if (values[i] < 0)
                    continue;
                fprintf(out, "gpumuster_%s", metrics[i].name);
                print_label(out, "{", "node", node->hostname);
                print_label(out, ",", "port", port->name);
                fprintf(out, "} %.0f\n", values[i]);
            }
        }
    }
}

static void print_uses(FILE *out, const Snapshot *snapshot, const Metric *metric, double scale)
{
    print_family(out, metric->name, metric->help);
    EACH (node, snapshot->nodes) {
        EACH (process, node->processes) {
            EACH (use, process->uses) {
                long long value = *(const long long *)((const char *)use + metric->offset);
                if (value < 0)
                    continue;
                print_gpu_labels(out, metric->name, node, &(Gpu){.id = use->gpu});
                print_label(out, ",", "pid", format("%lld", process->pid));
                print_label(out, ",", "user", process->user);
                print_label(out, ",", "command", process->command);
                /* Prometheus keeps the label job for itself. */
                print_label(out, ",", "job_id", process->job);
                print_label(out, ",", "rank",
                            process->rank < 0 ? "" : format("%lld", process->rank));
                fprintf(out, "} %.15g\n", (double)value * scale);
            }
        }
    }
}

static void print_processes(FILE *out, const Snapshot *snapshot)
{
    static const Metric memory = {"process_memory_bytes", "A process's memory on a GPU.",
                                  offsetof(GpuUse, memory_bytes)},
                        share = {"process_gpu_ratio",
                                 "The share of the time in which it had kernels running.",
                                 offsetof(GpuUse, share_percent)};
    print_uses(out, snapshot, &memory, 1);
    print_uses(out, snapshot, &share, 0.01);
    print_family(out, "unseen_processes", "Those on a GPU that cannot be seen from here.");
    EACH (node, snapshot->nodes) {
        EACH (gpu, node->gpus) {
            print_gpu_labels(out, "unseen_processes", node, gpu);
            fprintf(out, "} %lld\n", gpu->unseen_processes > 0 ? gpu->unseen_processes : 0);
        }
    }
}

void report_prometheus(FILE *out, const Verdict *verdict, Style style)
{
    const Snapshot *snapshot = verdict->snapshot;
    (void)style;
    print_gauge(out, "exit_status", "The verdict: bit 1 job, 2 node, 4 unfinished.",
                verdict->status);
    print_gauge(out, "faulty_nodes", "Nodes that are at fault.",
                (double)verdict->faulty_nodes.count);
    print_gauge(out, "checks_passed", "Checks that were made in full and passed.", verdict->passed);
    if (time_parse(snapshot->time) >= 0)
        print_gauge(out, "last_run_timestamp_seconds", "When the check ran.",
                    floor(time_parse(snapshot->time)));
    if (snapshot->seconds >= 0)
        print_gauge(out, "duration_seconds", "How long it took to reach its verdict.",
                    snapshot->seconds);
    print_findings(out, verdict);
    print_family(out, "gpu_info", "A GPU and its model.");
    EACH (node, snapshot->nodes) {
        EACH (gpu, node->gpus) {
            print_gpu_labels(out, "gpu_info", node, gpu);
            print_label(out, ",", "pci", gpu->pci);
            print_label(out, ",", "model", gpu->name);
            print_label(out, ",", "driver", node->driver);
            print_label(out, ",", "serial", gpu->serial);
            print_label(out, ",", "vbios", gpu->vbios);
            fputs("} 1\n", out);
        }
    }
    print_gpu_verdicts(out, verdict);
    if (snapshot->options.ps) {
        print_processes(out, snapshot);
        return;
    }
    for (ReadingId id = 0; id < READING_COUNT; id++)
        print_reading(out, snapshot, id);
    print_ports(out, snapshot);
}
