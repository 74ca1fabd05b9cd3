/* The report for people. It ends with the verdict, where the eye lands in a job log. */
#include "config.h"
#include "report/processes.h"
#include "report/text_tables.h"
#include "util/hostlist.h"

enum { MOST_LINES = 60, MOST_FINDINGS = 30, MOST_FAULTS = 50 };

/* How much is said of each finding. A large job's report drops detail until it fits a screen, but
 * never a failure or its first fact. */
typedef struct {
    size_t evidence[SEVERITY_FAIL + 1], odd_rows;
    bool spacious; /* with blank lines and summaries */
    bool fixes;    /* of findings that are no failures too */
    Groups faults; /* node by node; where there are any, those findings leave their facts to them */
} Detail;

static void print_heading(FILE *out, const Verdict *verdict)
{
    const Node *node = verdict->snapshot->nodes.at[0];
    const char *launcher = node->launcher.name ? launcher_kinds[node->launcher.name].title : NULL,
               *mpi = node->mpis.count ? node->mpis.at[0]->version : NULL;
    if (node->launcher.name == LAUNCHER_OPENMPI)
        launcher = starts_with(mpi, "Open MPI") ? "mpiexec" : "Open MPI";
    Texts parts = {0};
    APPEND(parts, "gpumuster " PACKAGE_VERSION);
    APPEND(parts, report_extent(verdict));
    if (launcher && !verdict->snapshot->options.ps)
        APPEND(parts, format("%s under %s", either(mpi, "no MPI"), launcher));
    if (node->driver)
        APPEND(parts, format("driver %s", node->driver));
    report_paragraph(out, "", join(parts, "   "));
}

static void print_finding(FILE *out, const Finding *finding, Style style, Detail detail)
{
    const char *where = report_whereabouts(finding, style.verbosity > 0 ? SIZE_MAX : 36);
    bool by_node = detail.faults.count && finding_faults_node(finding) && finding->nodes.count &&
                   style.verbosity <= 0;
    size_t most = by_node ? 0 : detail.evidence[finding->severity],
           all = by_node ? 0 : finding->evidence.count, shown = all < most ? all : most;
    const char *cut = all > shown ? format("and %zu more (-v lists them)", all - shown) : NULL;
    fprintf(out, "%s%s %s  %s%s%s\n", detail.spacious ? "\n" : "",
            report_painted(style, finding->severity, severity_name(finding->severity)),
            style.verbosity > 0 ? finding->reason->name : finding->kind->id, printable(where),
            finding->severity == SEVERITY_NOTE
                ? ""
                : format("  (blame: %s)", blame_name(finding->blame)),
            cut && !shown ? format("  [%s with -v]", counted((long long)all, "fact")) : "");
    if (detail.spacious || (most && !all))
        report_paragraph(out, "     ", finding->summary);
    for (size_t i = 0; i < shown; i++)
        report_paragraph(out, "     - ",
                         cut && !detail.spacious && i + 1 == shown
                             ? format("%s; %s", finding->evidence.at[i], cut)
                             : finding->evidence.at[i]);
    if (cut && detail.spacious)
        fprintf(out, "     - %s\n", cut);
    if (detail.fixes || finding->severity == SEVERITY_FAIL)
        report_paragraph(out, "     Fix: ", finding->fix);
}

static void print_skips(FILE *out, const Verdict *verdict)
{
    fputs("\nSkipped:\n", out);
    EACH (entry, verdict->skipped) {
        bool some = entry->nodes.count && entry->nodes.count < verdict->snapshot->nodes.count;
        report_paragraph(out, format("  %-15s", entry->check->name),
                         format("%s: %s%s", join(split(outcome_name(entry->outcome), "_"), " "),
                                entry->reason,
                                some ? format(" (%s)", hostlist_fold(entry->nodes)) : ""));
    }
}

static void print_verdict(FILE *out, const Verdict *verdict, Style style)
{
    size_t skipped = 0;
    for (size_t i = 0; i < verdict->skipped.count; i++)
        skipped += !i || verdict->skipped.at[i]->check != verdict->skipped.at[i - 1]->check;
    fputc('\n', out);
    if (verdict->faulty_nodes.count)
        fprintf(out, "Faulty nodes: --exclude=%s\n",
                printable(hostlist_quote(verdict->faulty_nodes)));
    Severity severity = verdict->status               ? SEVERITY_FAIL
                        : same(verdict->word, "warn") ? SEVERITY_WARN
                                                      : SEVERITY_NOTE;
    fprintf(out, "%s: %s. %s passed, %zu skipped%s.",
            report_painted(style, severity, verdict->word), report_tally(verdict),
            counted(verdict->passed, "check"), skipped,
            style.verbosity > 0 || !skipped ? "" : " (-v lists them)");
    fputs(verdict->snapshot->seconds >= 0 ? format(" %.2f s\n", verdict->snapshot->seconds) : "\n",
          out);
}

static bool is_large(const Verdict *verdict)
{
    return verdict->rank_count > MOST_ROWS || verdict->gpu_count > MOST_ROWS ||
           verdict->snapshot->nodes.count > MOST_ROWS;
}

static void print_all(FILE *out, const Verdict *verdict, Style style, Detail detail)
{
    print_heading(out, verdict);
    if (style.verbosity >= 0 && verdict->snapshot->options.ps)
        text_list_processes(out, verdict, style);
    else if (style.verbosity == 0 && is_large(verdict))
        text_fold_nodes(out, verdict, detail.odd_rows);
    else if (style.verbosity >= 0)
        text_list_ranks(out, verdict, style);
    fputs(detail.spacious ? "" : "\n", out);
    size_t listed = 0, cut = 0;
    EACH (finding, verdict->findings) {
        if (style.verbosity < 0 && finding->severity == SEVERITY_NOTE)
            continue;
        if (listed++ < MOST_FINDINGS || detail.spacious || finding->severity == SEVERITY_FAIL)
            print_finding(out, finding, style, detail);
        else
            cut++;
    }
    if (cut)
        fprintf(out, "and %zu more warnings and notes (-v lists them)\n", cut);
    if (style.verbosity > 0 && verdict->skipped.count)
        print_skips(out, verdict);
    text_list_faults(out, detail.faults);
    print_verdict(out, verdict, style);
}

void report_text(FILE *out, const Verdict *verdict, Style style)
{
    static const Detail details[] = {{{6, 6, 6}, 6, true, true},
                                     {{1, 1, 3}, 3, true, true},
                                     {{0, 1, 3}, 0, false, true},
                                     {{0, 1, 1}, 0, false, false},
                                     {{0, 0, 1}, 0, false, false}};
    if (style.verbosity < 0 && same(verdict->word, "pass"))
        return;
    if (style.verbosity > 0) {
        print_all(out, verdict, style,
                  (Detail){{SIZE_MAX, SIZE_MAX, SIZE_MAX},
                           0,
                           true,
                           true,
                           text_faults_by_node(verdict, SIZE_MAX)});
        return;
    }
    const char *text = "";
    for (size_t i = 0; i < COUNT_OF(details) &&
                       (!i || (is_large(verdict) && split(text, "\n").count > MOST_LINES));
         i++) {
        Builder builder;
        Detail detail = details[i];
        detail.faults = text_faults_by_node(verdict, detail.evidence[SEVERITY_FAIL]);
        /* So many faults have a few causes, and those are better read by finding. */
        if (detail.faults.count > MOST_FAULTS)
            detail.faults = (Groups){0};
        print_all(builder_open(&builder), verdict, style, detail);
        text = builder_close(&builder);
    }
    fputs(text, out);
}
