/* The heat map: a cell for each GPU. */
#include "model/gpu.h"
#include "report/html.h"

enum { MOST_NAMED_NODES = 64 };

/* The median memory rate of each model. */
static Groups usual_rates(const Snapshot *snapshot)
{
    Groups models = {0};
    EACH (node, snapshot->nodes)
        EACH (gpu, node->gpus)
            if (gpu->measured.read_gbps > 0)
                groups_add(&models, either(gpu->name, ""), gpu);
    EACH (model, models) {
        Numbers rates = {0};
        EACH (gpu, model->items)
            numbers_add(&rates, (long long)((const Gpu *)gpu)->measured.read_gbps);
        model->data = numbers_median(&rates);
    }
    return models;
}

static const char *shade_of(const Seat *seat, const Groups *models)
{
    const char *word = seat_verdict(seat);
    if (!same(word, "pass"))
        return word;
    const Group *model = groups_find(models, either(seat->gpu->name, ""));
    double rate = seat->gpu->measured.read_gbps;
    if (rate <= 0)
        return "none";
    double usual = (double)*(const long long *)model->data;
    return rate >= 0.97 * usual ? "a" : rate >= 0.94 * usual ? "b" : "c";
}

static void print_cell(FILE *out, const Seat *seat, const Groups *models, bool described)
{
    if (!seat->gpu) {
        fputs(seat->host->node ? "<i class=node-fail></i>" : "<i class=gone></i>", out);
        return;
    }
    const Measured *measured = &seat->gpu->measured;
    bool marked = host_mark(seat->host, seat->gpu);
    fprintf(out, "<i class=%s", shade_of(seat, models));
    if (described || marked)
        fprintf(out, " title='%s %s %s", html_text(seat->host->name),
                html_text(gpu_label(seat->gpu)), html_text(host_findings(seat->host, seat->gpu)));
    if (described && measured->h2d_gbps >= 0 && measured->read_gbps >= 0)
        fprintf(out, " H2D %.1f D2H %.1f read %.0f GB/s", measured->h2d_gbps, measured->d2h_gbps,
                measured->read_gbps);
    fputs(described || marked ? "'></i>" : "></i>", out);
}

static void begin_host(FILE *out, const Host *host, bool named)
{
    const Sighting *whole = host->node ? host_mark(host, NULL) : NULL;
    const char *word = host_verdict(host);
    fputs("<p", out);
    if (!same(word, "pass"))
        fprintf(out, " class='%s%s'", word, whole ? " whole" : "");
    fprintf(out, " title='%s %s'>", html_text(host->name), html_text(host_findings(host, NULL)));
    if (named)
        fprintf(out, "<span>%s</span>", html_text(host->name));
}

void html_heat_map(FILE *out, const Marks *marks, SeatList seats)
{
    const Snapshot *snapshot = marks->verdict->snapshot;
    Groups models = usual_rates(snapshot);
    bool named = marks->hosts.count <= MOST_NAMED_NODES;
    /* A missing node is drawn as wide as the first. The cells shrink to stay on the first screen.
     */
    size_t width = snapshot->nodes.at[0]->gpus.count ? snapshot->nodes.at[0]->gpus.count : 1,
           cells = seats.count + (marks->hosts.count - snapshot->nodes.count) * (width - 1);
    fprintf(out,
            "<p><small>A cell for each GPU. Red fails, pink is in a node that fails, orange warns, "
            "and a hatched node is missing. Green is within 3%% of its model's median memory rate, "
            "blue is slower, and grey was not measured.</small></p>\n"
            "<div class='map%s' style='--s:%dpx;--w:%zu'>\n",
            named ? " named" : "",
            cells <= 1024    ? 18
            : cells <= 6000  ? 7
            : cells <= 16000 ? 5
            : cells <= 40000 ? 3
                             : 2,
            width);
    size_t next = 0;
    EACH (host, marks->hosts) {
        size_t first = next;
        begin_host(out, host, named);
        while (next < seats.count && seats.at[next]->host == host)
            print_cell(out, seats.at[next++], &models, seats.count <= MOST_DESCRIBED_GPUS);
        fputs(next > first ? "</p>\n" : "<i></i></p>\n", out);
    }
    fputs("</div>\n", out);
}
