#include "report/processes.h"

#include <math.h>

#include "model/processes.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/table.h"

enum { MOST_LISTED = 64, MOST_ON_PAGE = 2000, MOST_JOBS = 20 };

static const char *number(long long value, const char *unit)
{
    return value >= 0 ? format("%lld%s", value, unit) : NULL;
}

/* A spreadsheet has the units in its headings. */
typedef struct {
    const char *headings, *mib, *percent;
} Units;
static const Units WORDED = {"NODE,>GPU,>PID,USER,COMMAND,JOB,>RANK,>MEMORY,>SHARE,CPUS", " MiB",
                             "%"},
                   BARE = {"node,gpu,pid,user,command,job,rank,memory_mib,share_percent,cpus", "",
                           ""};

/* The first row has the headings. A missing cell is NULL. A row is a process on a GPU, or says what
 * else is known of a GPU. */
typedef LIST(Texts) Rows;

static const char *mebibytes(long long bytes, const Units *units)
{
    return number(bytes < 0 ? UNKNOWN : bytes >> 20, units->mib);
}

static void add_row(Rows *rows, const char *const cells[static 10])
{
    Texts *row = allocate(sizeof *row);
    for (size_t i = 0; i < 10; i++)
        APPEND(*row, cells[i]);
    APPEND(*rows, row);
}

static void add_gpu_rows(Rows *rows, const Node *node, const Gpu *gpu, const Units *units)
{
    const char *name = gpu->slice && starts_with(gpu->id, "MIG-")
                           ? format("%lld %.12s", gpu->index, gpu->id)
                           : number(gpu->index, "");
    size_t before = rows->count;
    EACH (process, node->processes) {
        const GpuUse *use = FIND(process->uses, gpu->id);
        if (use)
            add_row(rows,
                    (const char *[]){node->hostname, name, number(process->pid, ""), process->user,
                                     process->command, process->job, number(process->rank, ""),
                                     mebibytes(use->memory_bytes, units),
                                     number(use->share_percent, units->percent), process->cpus});
    }
    bool alone = rows->count == before;
    if (!alone && gpu->unseen_processes <= 0)
        return;
    const char *what = gpu->unseen_processes > 0 ? format("(%lld unseen)", gpu->unseen_processes)
                                                 : "(none listed)";
    add_row(rows, (const char *[]){node->hostname, name, NULL, NULL, what, NULL, NULL,
                                   alone ? mebibytes(gpu->used_bytes, units) : NULL,
                                   alone ? number(gpu->utilization_percent, units->percent) : NULL,
                                   NULL});
}

static Rows process_rows(const Snapshot *snapshot, const Units *units)
{
    Rows rows = {0};
    add_row(&rows, split(units->headings, ",").at);
    EACH (node, snapshot->nodes)
        EACH (gpu, node->gpus)
            if (!gpu->excluded)
                add_gpu_rows(&rows, node, gpu, units);
    return rows;
}

typedef struct {
    const Process *first;
    const Node *last_node;
    long long nodes, contexts;
    double least_mib, most_mib, least_share, most_share;
} Summary;

static void add_to_summary(Summary *summary, const Node *node, const GpuUse *use)
{
    summary->nodes += summary->last_node != node;
    summary->last_node = node;
    summary->contexts++;
    double mib = use->memory_bytes < 0 ? NAN : (double)(use->memory_bytes >> 20),
           share = use->share_percent < 0 ? NAN : (double)use->share_percent;
    summary->least_mib = fmin(summary->least_mib, mib);
    summary->most_mib = fmax(summary->most_mib, mib);
    summary->least_share = fmin(summary->least_share, share);
    summary->most_share = fmax(summary->most_share, share);
}

static const char *span(double least, double most, const char *unit)
{
    if (isnan(least))
        return NULL;
    return least < most ? format("%.0f-%.0f%s", least, most, unit) : format("%.0f%s", most, unit);
}

static void print_summaries(FILE *out, const Snapshot *snapshot)
{
    Groups jobs = {0};
    EACH (node, snapshot->nodes) {
        EACH (process, node->processes) {
            Group *job = groups_add(
                &jobs, format("%s %s", either(process->job, ""), either(process->user, "")),
                process);
            if (!job->data)
                *(Summary *)(job->data = allocate(sizeof(Summary))) =
                    (Summary){process, NULL, 0, 0, NAN, NAN, NAN, NAN};
            EACH (use, process->uses)
                add_to_summary(job->data, node, use);
        }
    }
    Table *table =
        table_new(split("JOB,USER,COMMAND,>NODES,>PROCESSES,>CONTEXTS,>MEMORY,>SHARE", ","));
    for (size_t i = 0; i < jobs.count && i < MOST_JOBS; i++) {
        const Summary *job = jobs.at[i]->data;
        table_add(table, (const char *[]){
                             job->first->job, job->first->user, job->first->command,
                             number(job->nodes, ""), number((long long)jobs.at[i]->items.count, ""),
                             number(job->contexts, ""), span(job->least_mib, job->most_mib, " MiB"),
                             span(job->least_share, job->most_share, "%")});
    }
    table_print(table, out);
    if (jobs.count > MOST_JOBS)
        fprintf(out, "and %zu more jobs\n", jobs.count - MOST_JOBS);
    fputs("Memory and share are those of each context; -v lists every process.\n", out);
}

void text_list_processes(FILE *out, const Verdict *verdict, Style style)
{
    if (!verdict->gpu_count)
        return;
    Rows rows = process_rows(verdict->snapshot, &WORDED);
    fputc('\n', out);
    if (style.verbosity <= 0 && rows.count > MOST_LISTED + 1 &&
        verdict->snapshot->nodes.count > 1) {
        print_summaries(out, verdict->snapshot);
        return;
    }
    Table *table = table_new(*rows.at[0]);
    for (size_t i = 1; i < rows.count; i++)
        table_add(table, rows.at[i]->at);
    table_print(table, out);
}

void html_processes(FILE *out, const Verdict *verdict)
{
    Rows rows = process_rows(verdict->snapshot, &WORDED);
    fputs("<h2>Processes</h2><table>\n", out);
    for (size_t i = 0; i < rows.count && i <= MOST_ON_PAGE; i++) {
        fputs("<tr>", out);
        EACH (cell, *rows.at[i])
            fprintf(out, i ? "<td>%s</td>" : "<th>%s</th>",
                    html_text(i ? either(cell, "-") : cell + starts_with(cell, ">")));
        fputs("</tr>\n", out);
    }
    fputs("</table>\n", out);
    if (rows.count > MOST_ON_PAGE + 1)
        fprintf(out, "<p>And %zu more rows, in the JSON report.</p>\n",
                rows.count - MOST_ON_PAGE - 1);
}

void csv_processes(FILE *out, const Verdict *verdict)
{
    Rows rows = process_rows(verdict->snapshot, &BARE);
    EACH (row, rows)
        csv_row(out, *row);
}
