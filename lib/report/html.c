/* One self-contained page: no script, and nothing fetched. */
#include "report/html.h"

#include "config.h"
#include "report/processes.h"
#include "util/hostlist.h"

enum { MOST_FINDINGS = 200, MOST_EVIDENCE = 20, WHERE_WIDTH = 300 };

/* clang-format off */
static const char STYLE[] =
    "body{font:15px/1.45 system-ui,sans-serif;color:#1c2430;background:#fff}"
    "body{max-width:1100px;margin:0 auto;padding:24px}"
    "h1{margin:0;font-size:26px}h2{margin:30px 0 8px;font-size:18px}"
    "h3{margin:18px 0 4px;font-size:15px}p{margin:4px 0}small{color:#566173}"
    "ul{margin:4px 0;padding-left:20px}li,code{font:13px/1.5 ui-monospace,monospace}"
    ".fail{--c:#d0172b}.warn{--c:#e08a00}.pass{--c:#1d8348}h1,article b{color:var(--c,#566173)}"
    "header,article{border-left:6px solid var(--c,#8793a3);background:#f5f7fa}"
    "header,article{padding:10px 16px;margin:10px 0;overflow-wrap:anywhere}"
    /* The heat map; --s is the size of a cell, and only large cells have gaps. */
    ".map{display:flex;flex-wrap:wrap;gap:3px;align-items:center}"
    ".map p{display:flex;gap:calc(var(--s) - 16px);margin:0;align-items:center}"
    ".map i{width:var(--s);height:var(--s);background:#d5dae1}"
    ".map span{font-size:12px;margin:0 4px 0 8px}"
    ".map .a{background:#b5dcc3}.map .b{background:#8fc2d8}.map .c{background:#6d8fcb}"
    ".map .warn,.map .fail{background:var(--c);box-shadow:0 0 0 3px var(--c);position:relative}"
    ".map p.warn,.map p.fail{background:none}"
    /* The peer matrix. */
    "table{border-collapse:collapse;font-size:13px}td.fail{background:#f9d3d7}"
    "td,th{border:1px solid #d5dae1;padding:2px 8px;text-align:right}"
    /* Nodes against rails. */
    ".rails .pass{background:#b5dcc3}.rails .warn{background:#fbdcaa}.rails .none{background:#eef0f3}"
    ".rails .own{outline:3px solid var(--c);outline-offset:-3px;font-weight:700}"
    /* The drawings. */
    "svg{max-width:100%;height:auto;font:11px system-ui,sans-serif}svg text{text-anchor:middle}"
    "svg rect{fill:#fff;stroke:#8793a3}svg path{fill:none;stroke:#8793a3;stroke-width:2}"
    "svg .numa{fill:#f5f7fa}svg .gpu{fill:#dff0e5}svg .nic{fill:#e2ecf7}svg .nv{stroke:#1d8348}"
    "svg .fail,svg .warn{stroke:var(--c);stroke-width:4}";
/* clang-format on */

const char *html_text(const char *text)
{
    text = printable(either(text, ""));
    if (!strpbrk(text, "<>&\"'"))
        return text;
    Builder escaped;
    builder_open(&escaped);
    for (; *text; text++)
        fprintf(escaped.stream, strchr("<>&\"'", *text) ? "&#%d;" : "%c", *text);
    return builder_close(&escaped);
}

static const char *gpu_key(const Gpu *gpu, char key[static 32])
{
    snprintf(key, 32, "%p", (const void *)gpu);
    return key;
}

Marks html_marks(const Verdict *verdict)
{
    Marks marks = {0};
    char key[32];
    EACH (finding, verdict->findings) {
        if (finding->severity == SEVERITY_NOTE)
            continue;
        EACH (gpu, finding->gpus)
            groups_add(&marks.gpus, text_copy(gpu_key(gpu, key)), finding);
        /* What is wrong with the job is wrong everywhere, and would drown the map. */
        if (!finding->gpus.count || finding->kind == &finding_kinds[FINDING_GPU_LOST])
            EACH (host, finding->nodes)
                if (finding->blame != BLAME_JOB)
                    groups_add(&marks.nodes, host, finding);
    }
    return marks;
}

const Finding *html_gpu_mark(const Marks *marks, const Gpu *gpu)
{
    char key[32];
    const Group *group = groups_find(&marks->gpus, gpu_key(gpu, key));
    return group ? group->items.at[0] : NULL;
}

const Finding *html_node_mark(const Marks *marks, const Node *node)
{
    const Group *group = groups_find(&marks->nodes, node->hostname);
    return group ? group->items.at[0] : NULL;
}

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

void report_html(FILE *out, const Verdict *verdict, Style style)
{
    (void)style;
    const char *word = report_shouted(verdict->word);
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8><meta name=viewport "
            "content='width=device-width'>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; style-src "
            "'unsafe-inline'\">\n"
            "<title>gpumuster: %s</title><style>%s</style>\n",
            word, STYLE);
    fprintf(out,
            "<header class=%s><h1>%s: %s</h1><p>%s. %s passed. <small>gpumuster " PACKAGE_VERSION
            " %s</small></p>",
            verdict->word, word, report_tally(verdict), report_extent(verdict),
            counted(verdict->passed, "check"), html_text(verdict->snapshot->time));
    if (verdict->faulty_nodes.count)
        fprintf(out, "<p>Faulty nodes: <code>--exclude=%s</code></p>",
                html_text(hostlist_quote(verdict->faulty_nodes)));
    fputs("</header>\n", out);
    for (size_t i = 0; i < verdict->findings.count && i < MOST_FINDINGS; i++)
        print_finding(out, verdict->findings.at[i]);
    if (verdict->findings.count > MOST_FINDINGS)
        fprintf(out, "<p>And %zu more findings, in the JSON report.</p>\n",
                verdict->findings.count - MOST_FINDINGS);
    Marks marks = html_marks(verdict);
    if (verdict->snapshot->options.ps)
        html_processes(out, verdict);
    else
        html_heat_map(out, verdict, &marks);
    html_rails(out, verdict->snapshot);
    html_layouts(out, verdict, &marks);
    fputs("<h2>Not checked</h2><ul>", out);
    for (size_t i = 0; i < verdict->skipped.count && i < MOST_FINDINGS; i++)
        fprintf(out, "<li>%s: %s</li>", verdict->skipped.at[i]->check->name,
                html_text(verdict->skipped.at[i]->reason));
    fputs("</ul></html>\n", out);
}
