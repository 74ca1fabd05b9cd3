/* diary NODES DAYS [FOLDER]: prints a simulated report for each node and day, or saves each in the
 * folder. All is healthy but GPU 3 of the second node, which loses 9% of its memory speed and
 * remaps 100 rows from the first day to the last. */
#include "check/check.h"
#include "report/report.h"
#include "simulate.h"

static void wear_out(Gpu *gpu, double share)
{
    gpu->health.rows_remapped = (long long)(100 * share);
    if (gpu->busy)
        return;
    gpu->measured.read_gbps *= 1 - 0.09 * share;
    gpu->measured.copy_gbps *= 1 - 0.09 * share;
}

static bool write_report(Snapshot *report, const char *folder)
{
    const char *path = format("%s/%s-%.10s.json", either(folder, "."),
                              report->nodes.at[0]->hostname, report->time);
    FILE *out = folder ? fopen(path, "w") : stdout;
    if (!out) {
        perror(path);
        return false;
    }
    Verdict verdict = check_snapshot(report);
    report_json(out, &verdict, (Style){0});
    return !folder || fclose(out) == 0;
}

int main(int argc, char **argv)
{
    long long nodes = argc > 2 ? parse_count(argv[1]) : -1,
              days = argc > 2 ? parse_count(argv[2]) : -1;
    if (nodes < 1 || days < 2 || argc > 4) {
        fputs("usage: diary NODES DAYS [FOLDER]\n", stderr);
        return 64;
    }
    simulate_seed(1);
    for (long long day = 0; day < days; day++) {
        for (long long node = 0; node < nodes; node++) {
            memory_mark();
            Snapshot *report = simulate_day((size_t)node, (size_t)day);
            if (node == 1)
                wear_out(report->nodes.at[0]->gpus.at[3], (double)day / (double)(days - 1));
            bool written = write_report(report, argv[3]);
            memory_rewind();
            if (!written)
                return 1;
        }
    }
    return 0;
}
