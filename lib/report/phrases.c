/* Wording that several formats share. */
#include <ctype.h>

#include "model/gpu.h"
#include "model/ranks.h"
#include "report/report.h"
#include "util/hostlist.h"

enum { COLUMNS = 100 };

const char *report_tally(const Verdict *verdict)
{
    enum { UNFINISHED = BLAME_UNKNOWN + 1, WARNING, NOTE, KINDS };
    static const char *const nouns[KINDS] = {
        [BLAME_JOB] = "job fault",        [BLAME_NODE] = "faulty node", [BLAME_UNKNOWN] = "failure",
        [UNFINISHED] = "unfinished step", [WARNING] = "warning",        [NOTE] = "note"};
    long long counts[KINDS] = {0};
    EACH (finding, verdict->findings) {
        if (finding_faults_node(finding) && !finding->nodes.count)
            counts[BLAME_UNKNOWN]++;
        else if (finding->severity == SEVERITY_FAIL)
            counts[finding->unfinished ? UNFINISHED : finding->blame]++;
        else
            counts[finding->severity == SEVERITY_WARN ? WARNING : NOTE]++;
    }
    counts[BLAME_NODE] = (long long)verdict->faulty_nodes.count;
    Texts parts = {0};
    for (size_t i = 0; i < KINDS; i++)
        if (counts[i])
            APPEND(parts, format("%s%s", counted(counts[i], nouns[i]),
                                 i == BLAME_UNKNOWN ? " of unknown blame" : ""));
    return parts.count ? join(parts, ", ") : "no findings";
}

const char *report_whereabouts(const Finding *finding, size_t width)
{
    Texts parts = {0};
    const char *hosts = hostlist_fold(finding->nodes);
    if (finding->nodes.count)
        APPEND(parts, strlen(hosts) <= width || finding->nodes.count == 1
                          ? hosts
                          : format("%s and %zu more nodes", finding->nodes.at[0],
                                   finding->nodes.count - 1));
    Numbers numbers = finding->ranks;
    const char *ranks = numbers_fold(&numbers, 0);
    bool in_job = false;
    EACH (sighting, finding->sightings)
        in_job |= !sighting->node || node_has_job(sighting->node);
    if (numbers.count && in_job)
        APPEND(parts, strlen(ranks) <= width / 2
                          ? format("rank%s %s", numbers.count == 1 ? "" : "s", ranks)
                          : counted((long long)numbers.count, "rank"));
    return join(parts, ", ");
}

bool report_has_job(const Verdict *verdict)
{
    EACH (node, verdict->snapshot->nodes)
        if (node_has_job(node))
            return true;
    return false;
}

const char *report_extent(const Verdict *verdict)
{
    long long cpus = 0;
    EACH (node, verdict->snapshot->nodes)
        EACH (gpu, node->gpus)
            cpus += gpu->cpu && !gpu->excluded;
    const char *ranks = format("%s, ", counted((long long)verdict->rank_count, "rank"));
    return format("%s%s, %s%s", report_has_job(verdict) ? ranks : "",
                  counted((long long)verdict->snapshot->nodes.count, "node"),
                  counted((long long)verdict->gpu_count - cpus, "GPU"),
                  cpus ? format(", %s", counted(cpus, "CPU device")) : "");
}

const char *report_link(const Gpu *gpu)
{
    const Hop *hop = gpu->coherent ? NULL : gpu_narrowest_link(gpu);
    return hop ? format("Gen%lld x%lld", hop->generation, hop->width) : NULL;
}

const char *report_rate(double rate)
{
    return rate >= 0 ? format(rate < 1 ? "%.3f" : rate < 100 ? "%.1f" : "%.0f", rate) : NULL;
}

const char *report_shouted(const char *word)
{
    char *loud = text_slice(word, strlen(word));
    for (char *c = loud; *c; c++)
        *c = (char)toupper((unsigned char)*c);
    return loud;
}

const char *report_painted(Style style, Severity severity, const char *word)
{
    static const char *const colours[] = {
        [SEVERITY_NOTE] = "32", [SEVERITY_WARN] = "33", [SEVERITY_FAIL] = "31"};
    return style.colour ? format("\033[1;%sm%s\033[0m", colours[severity], report_shouted(word))
                        : report_shouted(word);
}

void report_paragraph(FILE *out, const char *first, const char *text)
{
    int indent = (int)strlen(first);
    size_t room = indent < COLUMNS / 2 ? COLUMNS - (size_t)indent : COLUMNS / 2;
    for (text = printable(text); *text; first = "") {
        size_t length = strnlen(text, room + 1);
        if (length > room) {
            /* A word longer than the line, such as a path, stays whole. */
            const char *space = memrchr(text, ' ', room + 1);
            length = space && space > text ? (size_t)(space - text) : 1 + strcspn(text + 1, " ");
        }
        fprintf(out, "%-*s%.*s\n", indent, first, (int)length, text);
        text += length + strspn(text + length, " ");
    }
}
