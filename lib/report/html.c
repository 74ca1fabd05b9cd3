/* One self-contained page: the verdict and the map first, and then all that a record needs. */
#include "report/html.h"

#include "config.h"
#include "report/processes.h"
#include "util/hostlist.h"

enum { MOST_FINDINGS = 200, MOST_EVIDENCE = 20, WHERE_WIDTH = 300 };

/* clang-format off */
static const char STYLE[] =
    /* The heat map; --s is the size of a cell, and only large cells have gaps. */
    ".map{margin:8px 0 16px;display:flex;flex-wrap:wrap;gap:min(3px,var(--s) / 2);align-items:center}"
    ".map.named p{min-width:calc(var(--w) * (var(--s) + 2px) + 88px)}.map span{min-width:72px}"
    ".map p{display:flex;gap:calc(var(--s) - 16px);margin:0;align-items:center}"
    ".map i{width:var(--s);height:var(--s);background:#d5dae1}"
    ".map span{font-size:12px;margin:0 4px 0 8px}"
    ".map .a{background:#b5dcc3}.map .b{background:#8fc2d8}.map .c{background:#6d8fcb}"
    ".map i.warn,.map i.fail{background:var(--c);box-shadow:0 0 0 2px var(--c);position:relative}"
    ".map p.whole{outline:2px solid var(--c);position:relative}"
    ".map .node-fail{background:#f2a7af}.map i.warn,.map i.fail{z-index:1}"
    ".map p.fail span,.map p.missing span{color:#d0172b;font-weight:700}"
    ".map .gone{background:repeating-linear-gradient(135deg,#d0172b 0 2px,#fff 2px 4px)}"
    ".map .gone{width:calc(var(--w) * var(--s));box-shadow:0 0 0 1px #d0172b}"
    /* The table of GPUs, and the record. */
    ".list .low{color:#d0172b;font-weight:700}"
    ".record{width:100%}.record td,.record th{text-align:left;vertical-align:top}"
    ".record td{overflow-wrap:anywhere}.record p,.record ul{margin:0}.record th{white-space:nowrap}"
    ".sign td{height:40px;width:28%}"
    /* Nodes against rails. */
    ".rails .pass{background:#b5dcc3}.rails .warn{background:#fbdcaa}.rails .none{background:#eef0f3}"
    ".rails .own{outline:3px solid var(--c);outline-offset:-3px;font-weight:700}"
    /* The drawings. */
    "svg{max-width:100%;height:auto;font:11px system-ui,sans-serif}svg text{text-anchor:middle}"
    "svg rect{fill:#fff;stroke:#8793a3}svg path{fill:none;stroke:#8793a3;stroke-width:2}"
    "svg .numa{fill:#f5f7fa}svg .gpu{fill:#dff0e5}svg .nic{fill:#e2ecf7}svg .nv{stroke:#1d8348}"
    "svg .fail,svg .warn{stroke:var(--c);stroke-width:4}"
    "svg rect.fail,svg .node-fail{fill:#f9d3d7}svg rect.warn{fill:#fdeed3}svg .excluded{fill:#fff}";
/* clang-format on */

static void print_finding(FILE *out, const Finding *finding)
{
    const char *severity = severity_name(finding->severity);
    fprintf(out, "<article class=%s><b>%s %s</b> %s <small>blame: %s</small><p>%s</p><ul>",
            severity, report_shouted(severity), finding->kind->id,
            html_text(report_whereabouts(finding, WHERE_WIDTH)), blame_name(finding->blame),
            html_text(finding->summary));
    for (size_t i = 0; i < finding->evidence.count && i < MOST_EVIDENCE; i++)
        fprintf(out, "<li>%s</li>", html_text(format("%.1000s", finding->evidence.at[i])));
    if (finding->evidence.count > MOST_EVIDENCE)
        fprintf(out, "<li>and %zu more, in the JSON report</li>",
                finding->evidence.count - MOST_EVIDENCE);
    fprintf(out, "</ul><p>Fix: %s</p></article>\n", html_text(finding->fix));
}

static void print_header(FILE *out, const Verdict *verdict, const Marks *marks)
{
    const char *word = report_shouted(verdict->word);
    html_begin(out, format("gpumuster: %s", word), STYLE);
    fprintf(out,
            "<header class=%s><h1>%s: %s</h1><p>%s. %s passed. <small>gpumuster " PACKAGE_VERSION
            " %s</small></p>",
            verdict->word, word, report_tally(verdict), report_extent(verdict),
            counted(verdict->passed, "check"), html_text(verdict->snapshot->time));
    if (verdict->faulty_nodes.count)
        fprintf(out, "<p>Faulty nodes: <code>--exclude=%s</code></p>",
                html_text(hostlist_quote(verdict->faulty_nodes)));
    Texts missing = {0};
    EACH (host, marks->hosts)
        if (!host->node)
            APPEND(missing, host->name);
    if (missing.count)
        fprintf(out, "<p>Missing from this report: <code>%s</code></p>",
                html_text(hostlist_fold(missing)));
    fputs("</header>\n", out);
}

void report_html(FILE *out, const Verdict *verdict, Style style)
{
    (void)style;
    Marks marks = marks_of(verdict);
    SeatList seats = marks_seats(&marks);
    print_header(out, verdict, &marks);
    bool ps = verdict->snapshot->options.ps;
    if (ps)
        html_processes(out, verdict);
    else
        html_heat_map(out, &marks, seats);
    for (size_t i = 0; i < verdict->findings.count && i < MOST_FINDINGS; i++)
        print_finding(out, verdict->findings.at[i]);
    if (verdict->findings.count > MOST_FINDINGS)
        fprintf(out, "<p>And %zu more findings, in the JSON report.</p>\n",
                verdict->findings.count - MOST_FINDINGS);
    html_rails(out, verdict->snapshot);
    html_layouts(out, verdict, &marks);
    if (!ps)
        html_gpu_table(out, seats);
    html_record(out, verdict);
    fputs("</html>\n", out);
}
