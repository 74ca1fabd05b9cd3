/* One line, for a drain reason or syslog. */
#include "report/report.h"
#include "util/hostlist.h"

enum { MOST_NAMED = 3, MOST_BYTES = 400 };

/* The fact of a GPU speaks for itself; others need the summary before them. */
static const char *detail_of(const Finding *finding)
{
    const char *where = report_whereabouts(finding, 60);
    if (!finding->evidence.count)
        return format("%s: %s", where, finding->summary);
    const char *fact = finding->evidence.at[0];
    if (!finding->gpus.count && finding->kind != &finding_kinds[FINDING_CHECK_SKIPPED]) {
        const char *prefix = format("%s: ", hostlist_fold(finding->nodes));
        return format("%s: %s (%s)", where, finding->summary,
                      starts_with(fact, prefix) ? fact + strlen(prefix) : fact);
    }
    if (finding->nodes.count > 1)
        return format("%s; in all on %s", fact,
                      report_whereabouts(&(Finding){.nodes = finding->nodes}, 60));
    return format("%s%s", fact,
                  finding->gpus.count > 1 ? format(" and %zu more GPUs", finding->gpus.count - 1)
                                          : "");
}

void report_line(FILE *out, const Verdict *verdict, Style style)
{
    (void)style;
    Texts parts = {0};
    size_t unnamed = 0;
    /* A node's faults come first: the line may become the reason for draining it. */
    for (int pass = 0; pass < 2; pass++) {
        EACH (finding, verdict->findings) {
            if (finding->severity == SEVERITY_NOTE || finding_faults_node(finding) == pass)
                continue;
            if (parts.count == MOST_NAMED)
                unnamed++;
            else
                APPEND(parts,
                       format("%s %s", finding->kind->id,
                              parts.count ? report_whereabouts(finding, 40) : detail_of(finding)));
        }
    }
    const char *text = parts.count ? join(parts, "; ") : report_extent(verdict);
    fprintf(out, "gpumuster %s: %s%s%s\n", report_shouted(verdict->word),
            printable(format("%.*s", MOST_BYTES, text)),
            unnamed ? format("; %zu more", unnamed) : "",
            verdict->unfinished ? " (unfinished)" : "");
}
