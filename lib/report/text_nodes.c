/* The faults of a fleet, node by node: what a ticket or a drain needs. */
#include "report/marks.h"
#include "report/text_tables.h"
#include "util/hostlist.h"

/* One line for each fact, or with `most` for the first so many of each finding. */
static void add_facts(Texts *lines, const Host *host, const Finding *finding, size_t most)
{
    Texts facts = {0};
    EACH (sighting, host->sightings)
        if (sighting->finding == finding)
            EACH (fact, sighting->facts)
                texts_add_once(&facts, fact);
    /* The fact of a GPU speaks for itself; others need the summary. */
    const char *tag = facts.count && !finding->gpus.count
                          ? format("%s: %s", finding->kind->id, printable(finding->summary))
                          : finding->kind->id;
    if (!facts.count)
        APPEND(facts, finding->summary);
    for (size_t i = 0; i < facts.count && i < most; i++) {
        bool cut = i + 1 == most && facts.count > most;
        APPEND(*lines, format("%s%s [%s]", printable(facts.at[i]),
                              cut ? format("; and %zu more with -v", facts.count - most) : "",
                              i ? finding->kind->id : tag));
    }
}

static const char *lines_of(const Host *host, size_t most)
{
    Texts lines = {0};
    const Finding *previous = NULL;
    EACH (sighting, host->sightings) {
        if (sighting->absorbed || sighting->finding == previous)
            continue;
        previous = sighting->finding;
        if (finding_faults_node(previous))
            add_facts(&lines, host, previous, most);
    }
    return lines.count ? join(lines, "\n") : NULL;
}

/* The list to drain has the scheduler's names, so they come first here too. */
static const char *name_of(const Host *host)
{
    const char *name = host->node ? host->node->scheduler_name : NULL;
    return name && !same(name, host->name) ? format("%s (%s)", name, host->name) : host->name;
}

Groups text_faults_by_node(const Verdict *verdict, size_t most_facts)
{
    Groups faults = {0};
    if (!verdict->faulty_nodes.count)
        return faults;
    Marks marks = marks_of(verdict);
    if (marks.hosts.count < 2)
        return faults;
    EACH (host, marks.hosts) {
        const char *lines = lines_of(host, most_facts);
        if (lines)
            groups_add(&faults, lines, name_of(host));
    }
    return faults;
}

void text_list_faults(FILE *out, Groups faults)
{
    if (faults.count)
        fputs("\nBy node:\n", out);
    EACH (fault, faults) {
        const char *hosts =
            hostlist_fold((Texts){(const char **)fault->items.at, fault->items.count});
        Texts lines = split(fault->key, "\n");
        EACH (line, lines)
            if (strlen(hosts) < 30)
                report_paragraph(out, format("  %s: ", printable(hosts)), line);
            else
                report_paragraph(out, "  ", format("%s: %s", hosts, line));
    }
}
