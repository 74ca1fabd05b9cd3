/* For node_exporter's textfile collector. Units are base units, as Prometheus wants them. */
#include <time.h>

#include "model/gpu.h"
#include "report/report.h"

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

static void print_findings(FILE *out, const Verdict *verdict)
{
    /* Findings that differ only in their wording would repeat a series. */
    Groups series = {0};
    EACH (finding, verdict->findings) {
        for (size_t i = 0; i == 0 || i < finding->nodes.count; i++) {
            const char *host = finding->nodes.count ? finding->nodes.at[i] : "";
            const char *labels =
                format("id=\"%s\",severity=\"%s\",blame=\"%s\"", finding->kind->id,
                       severity_name(finding->severity), blame_name(finding->blame));
            groups_add(&series, format("%s %s", labels, printable(host)), host)->data =
                (void *)labels;
        }
    }
    print_family(out, "findings", "Findings of this kind on this node.");
    EACH (entry, series) {
        fprintf(out, "gpumuster_findings{%s", (const char *)entry->data);
        print_label(out, ",", "node", entry->items.at[0]);
        fprintf(out, "} %zu\n", entry->items.count);
    }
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

static void print_rate(FILE *out, const Snapshot *snapshot, const Metric *rate)
{
    const char *name = format("gpu_%s_bytes_per_second", rate->name);
    print_family(out, name, rate->help);
    EACH (node, snapshot->nodes) {
        EACH (gpu, node->gpus) {
            double gbps = *(const double *)((const char *)gpu + rate->offset);
            if (gbps < 0)
                continue;
            print_gpu_labels(out, name, node, gpu);
            fprintf(out, "} %.0f\n", gbps * 1e9);
        }
    }
}

/* The facts of health that show a trend. */
static void print_health(FILE *out, const Snapshot *snapshot)
{
#define AT(member) offsetof(Gpu, health.member)
    static const Metric facts[] = {
        {"gpu_temperature_celsius", "Before any load.", AT(celsius)},
        {"gpu_memory_temperature_celsius", "Before any load.", AT(memory_celsius)},
        {"gpu_ecc_corrected_errors", "Since the driver was loaded.", AT(ecc_corrected)},
        {"gpu_ecc_uncorrected_errors", "Since the driver was loaded.", AT(ecc_uncorrected)},
        {"gpu_lifetime_ecc_corrected_errors", "Over its life.", AT(lifetime_ecc_corrected)},
        {"gpu_lifetime_ecc_uncorrected_errors", "Over its life.", AT(lifetime_ecc_uncorrected)},
        {"gpu_remapped_rows", "Over its life.", AT(rows_remapped)},
        {"gpu_pcie_replays", "Since the driver was loaded.", AT(pcie_replays)},
        {"gpu_nvlink_errors", "On all its links.", AT(nvlink_errors)},
    };
    for (const Metric *fact = facts; fact < facts + COUNT_OF(facts); fact++) {
        print_family(out, fact->name, fact->help);
        EACH (node, snapshot->nodes) {
            EACH (gpu, node->gpus) {
                long long value = *(const long long *)((const char *)gpu + fact->offset);
                if (value < 0)
                    continue;
                print_gpu_labels(out, fact->name, node, gpu);
                fprintf(out, "} %lld\n", value);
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
    static const Metric rates[] = {
        {"host_to_device", "Pinned host memory to the GPU.", offsetof(Gpu, measured.h2d_gbps)},
        {"device_to_host", "The GPU to pinned host memory.", offsetof(Gpu, measured.d2h_gbps)},
        {"memory_read", "Device memory read.", offsetof(Gpu, measured.read_gbps)},
        {"memory_copy", "Device memory copy, read plus written.",
         offsetof(Gpu, measured.copy_gbps)},
        {"two_way", "Host transfers in both directions at once.", offsetof(Gpu, deep.duplex_gbps)},
        {"memory_peak", "The limit by memory clock and bus width.", offsetof(Gpu, peak_gbps)},
    };
    const Snapshot *snapshot = verdict->snapshot;
    (void)style;
    print_gauge(out, "exit_status", "The verdict: bit 1 job, 2 node, 4 unfinished.",
                verdict->status);
    print_gauge(out, "faulty_nodes", "Nodes that are at fault.",
                (double)verdict->faulty_nodes.count);
    print_gauge(out, "checks_passed", "Checks that were made in full and passed.", verdict->passed);
    struct tm time = {0};
    if (snapshot->time && strptime(snapshot->time, "%FT%T", &time))
        print_gauge(out, "last_run_timestamp_seconds", "When the check ran.",
                    (double)timegm(&time));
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
            fputs("} 1\n", out);
        }
    }
    if (snapshot->options.ps) {
        print_processes(out, snapshot);
        return;
    }
    for (size_t i = 0; i < COUNT_OF(rates); i++)
        print_rate(out, snapshot, &rates[i]);
    print_health(out, snapshot);
}
