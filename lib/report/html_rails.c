/* Nodes against rails: a cell for each end, with the best rate that it reached. */
#include "report/html.h"
#include "search/planes.h"
#include "search/search.h"

enum { MOST_ROWS = 64 };

/* What the search makes of each end: it is at fault, or it shares a fault. */
static const char **shades_of(const Plane *plane)
{
    const char **shades = (const char **)allocate(plane->ends.count * sizeof *shades);
    CulpritList culprits = search_culprits(plane);
    EACH (culprit, culprits) {
        bool own = culprit->kind == CULPRIT_END;
        EACH (end, culprit->ends)
            shades[end->position] =
                own || !shades[end->position]
                    ? format("'%s%s'", culprit->failure ? "fail" : "warn", own ? " own" : "")
                    : shades[end->position];
    }
    return shades;
}

static const char *cell_of(const End *end, const char *shade)
{
    double best = end_best_gbps(end);
    const char *text = best >= 0 ? format("%.3g", best) : end->links.count ? "failed" : "untested";
    return format("<td class=%s>%s</td>", either(shade, best >= 0 ? "pass" : "none"), text);
}

typedef struct {
    const char **cells; /* by plane */
    bool marked;
} Row;

static void print_matrix(FILE *out, const char *title, PlaneList planes)
{
    Groups rows = {0};
    size_t links = 0, plain = 0;
    for (size_t i = 0; i < planes.count; i++) {
        const char **shades = shades_of(planes.at[i]);
        links += planes.at[i]->links.count;
        EACH (end, planes.at[i]->ends) {
            Group *named = groups_get(&rows, end->name);
            Row *row = named->data = named->data ? named->data : allocate(sizeof *row);
            row->cells = row->cells ? row->cells
                                    : (const char **)allocate(planes.count * sizeof *row->cells);
            row->cells[i] = cell_of(end, shades[end->position]);
            row->marked |= shades[end->position] != NULL;
        }
    }
    if (!links)
        return;
    fprintf(
        out,
        "<h2>%s</h2><p><small>The best rate of each end in GB/s. Red fails and orange is slow; a "
        "frame marks an end that is itself at fault.</small></p>\n<table class=rails><tr><th>",
        title);
    EACH (plane, planes)
        fprintf(out, "<th>%s", html_text(plane->name));
    EACH (named, rows) {
        const Row *row = named->data;
        if (!row->marked && plain++ >= MOST_ROWS)
            continue;
        fprintf(out, "\n<tr><th>%s", html_text(named->key));
        for (size_t i = 0; i < planes.count; i++)
            fputs(either(row->cells[i], "<td class=none></td>"), out);
    }
    fputs("</table>\n", out);
    if (plain > MOST_ROWS)
        fprintf(out, "<p>And %zu more nodes without a fault.</p>\n", plain - MOST_ROWS);
}

void html_rails(FILE *out, const Snapshot *snapshot)
{
    bool any = false;
    EACH (trial, snapshot->trials)
        any |= trial->rail != NULL;
    if (!any)
        return;
    const Settings *options = &snapshot->options;
    Groups ports = participant_ports(snapshot), hosts = participant_gpus(snapshot, options),
           gpus = participants_by_rail(&hosts);
    print_matrix(out, "RDMA writes on each rail",
                 planes_of(&ports, snapshot->trials, TRIAL_RDMA, SCOPE_NONE, options));
    print_matrix(out, "All-reduce on each GPU's rail",
                 planes_of(&gpus, snapshot->trials, TRIAL_ALLREDUCE, SCOPE_RAIL, options));
}
