/* Each distinct node, drawn: NUMA nodes with their cores and ranks, and below them the devices. */
#include "model/gpu.h"
#include "model/ranks.h"
#include "report/html.h"

enum {
    MOST_DRAWINGS = 12,
    MOST_CORES = 128,
    MOST_DEVICES = 64,
    SLOT = 116,
    BOX = 106,
    CORE = 9,
    GAP = 10
};
enum {
    CORES_TOP = 40,
    SWITCH_TOP = 130,
    DEVICE_TOP = 190,
    DEVICE_HEIGHT = 72,
    BOTTOM = DEVICE_TOP + DEVICE_HEIGHT
};

typedef struct {
    const Device *device; /* NULL where the topology does not have the GPU */
    const Gpu *gpu;       /* NULL for a NIC, or a GPU that no rank sees */
    int x;
} Item;

typedef struct {
    FILE *out;
    const Node *node;
    const Host *host;
    LIST(Item) items;
} Drawing;

static const char *ranks_where(const Node *node, const Gpu *gpu, const Cpus *cpus)
{
    if (!node_has_job(node))
        return NULL;
    Numbers ranks = {0};
    EACH (rank, node->ranks) {
        Cpus own = cpus ? cpus_parse(rank->cpus) : (Cpus){0};
        if (rank->local_rank >= 0 &&
            (gpu ? same(rank->gpu, gpu->id) : cpus && cpus_meet(&own, cpus)))
            numbers_add(&ranks, rank->local_rank);
    }
    return ranks.count
               ? format("local rank%s %.24s", ranks.count > 1 ? "s" : "", numbers_fold(&ranks, 0))
               : "no rank";
}

static void draw_label(FILE *out, int x, int y, const char *text)
{
    fprintf(out, "<text x=%d y=%d>%s</text>", x, y, html_text(text));
}

static void draw_item(const Drawing *drawing, const Item *item, int link_top)
{
    const Gpu *gpu = item->gpu;
    const Device *device = item->device;
    const Sighting *sighting = gpu ? host_mark(drawing->host, gpu) : NULL;
    const Finding *mark = sighting ? sighting->finding : NULL;
    const char *severity = gpu ? seat_verdict(&(Seat){drawing->host, gpu}) : "excluded";
    bool is_gpu = gpu || device->kind == DEVICE_GPU;
    fprintf(
        drawing->out,
        "<path class='%s' d='M%d %dV%d'/><rect class='%s %s' x=%d y=%d width=%d height=%d rx=4 />",
        mark && mark->kind->check == CHECK_PCIE ? severity : "", item->x, link_top, DEVICE_TOP,
        is_gpu ? "gpu" : "nic", is_gpu ? severity : "", item->x - BOX / 2, DEVICE_TOP, BOX,
        DEVICE_HEIGHT);
    const char *lines[] = {gpu && gpu->index >= 0
                               ? format("%s %lld", gpu->cpu ? "CPU device" : "GPU", gpu->index)
                           : is_gpu ? "GPU"
                                    : format("NIC %.12s", either(device->name, "")),
                           device ? device->pci : gpu->pci, gpu ? report_link(gpu) : NULL,
                           gpu      ? ranks_where(drawing->node, gpu, NULL)
                           : is_gpu ? "not in the job"
                                    : NULL,
                           mark ? mark->kind->id : NULL};
    for (size_t i = 0, row = 0; i < COUNT_OF(lines); i++)
        if (lines[i])
            draw_label(drawing->out, item->x, DEVICE_TOP + 14 + 13 * (int)row++, lines[i]);
}

/* The first bridge below the root port is a switch. */
static const char *switch_of(const Item *item)
{
    return item->device && item->device->bridges.count > 2 ? item->device->bridges.at[2] : NULL;
}

static void draw_devices(const Drawing *drawing, size_t first)
{
    for (size_t next = first; first < drawing->items.count; first = next) {
        const char *above = switch_of(drawing->items.at[first]);
        while (next < drawing->items.count && same(switch_of(drawing->items.at[next]), above))
            draw_item(drawing, drawing->items.at[next++],
                      above ? SWITCH_TOP + 20 : SWITCH_TOP - 30);
        int left = drawing->items.at[first]->x, right = drawing->items.at[next - 1]->x;
        if (!above)
            continue;
        fprintf(drawing->out, "<path d='M%d %dV%d'/><rect x=%d y=%d width=%d height=20 rx=4 />",
                (left + right) / 2, SWITCH_TOP - 30, SWITCH_TOP, left - BOX / 2, SWITCH_TOP,
                right - left + BOX);
        draw_label(drawing->out, (left + right) / 2, SWITCH_TOP + 14, "PCIe switch");
    }
}

static void add_item(Drawing *drawing, const Device *device, const Gpu *gpu, int *x)
{
    if (drawing->items.count == MOST_DEVICES)
        return;
    Item *item = allocate(sizeof *item);
    *item = (Item){device, gpu, *x + SLOT / 2};
    APPEND(drawing->items, item);
    *x += SLOT;
}

static bool lies_in(const Layout *layout, const Device *device, const Domain *domain)
{
    Cpus near = cpus_parse(device->cpus);
    EACH (other, layout->domains) {
        Cpus own = cpus_parse(other->cpus);
        if (cpus_meet(&near, &own))
            return other == domain;
    }
    return !layout->domains.count || domain == layout->domains.at[0];
}

static int draw_domain(Drawing *drawing, const Domain *domain, int left)
{
    const Node *node = drawing->node;
    size_t first = drawing->items.count;
    GpuList gpus = host_gpus(drawing->host, node);
    int x = left;
    EACH (device, node->layout.devices) {
        if (!lies_in(&node->layout, device, domain))
            continue;
        size_t before = drawing->items.count;
        EACH (gpu, gpus)
            if (same(gpu->pci, device->pci))
                add_item(drawing, device, gpu, &x);
        if (drawing->items.count == before)
            add_item(drawing, device, NULL, &x);
    }
    EACH (gpu, gpus)
        if (!left && !FIND(node->layout.devices, gpu->pci))
            add_item(drawing, NULL, gpu, &x);
    int width = x - left < SLOT + 50 ? SLOT + 50 : x - left, across = (width - 2 * GAP) / CORE;
    fprintf(drawing->out, "<rect class=numa x=%d y=1 width=%d height=%d rx=4 />", left + 1,
            width - 2, SWITCH_TOP - 31);
    Cpus cpus = cpus_parse(domain->cpus);
    draw_label(drawing->out, left + width / 2, 16,
               domain->numa >= 0 ? format("NUMA %lld, package %lld", domain->numa, domain->package)
                                 : "topology unknown");
    if (domain->cpus) {
        draw_label(drawing->out, left + width / 2, 31, format("CPUs %.24s", domain->cpus));
        draw_label(drawing->out, left + width / 2, SWITCH_TOP - 36, ranks_where(node, NULL, &cpus));
    }
    for (int core = 0; core < domain->cores && core < 4 * across && core < MOST_CORES; core++)
        fprintf(drawing->out, "<rect x=%d y=%d width=%d height=%d />",
                left + GAP + core % across * CORE, CORES_TOP + core / across * CORE, CORE - 2,
                CORE - 2);
    draw_devices(drawing, first);
    return left + width + GAP;
}

static bool draw_nvlinks(const Drawing *drawing)
{
    int left = 0, right = 0, level = BOTTOM + 16;
    EACH (item, drawing->items) {
        if (!item->gpu || item->gpu->health.nvlinks_active <= 0)
            continue;
        fprintf(drawing->out, "<path class=nv d='M%d %dV%d'/>", item->x, BOTTOM, level);
        draw_label(drawing->out, item->x, level + 13,
                   counted(item->gpu->health.nvlinks_active, "NVLink"));
        left = left ? left : item->x;
        right = item->x;
    }
    fprintf(drawing->out, "<path class=nv d='M%d %dH%d'/>", left, level, right);
    return right;
}

static void draw_node(FILE *out, const Node *node, const Marks *marks)
{
    Builder body;
    Drawing drawing = {builder_open(&body), node, marks_host(marks, node->hostname)};
    int width = node->layout.domains.count ? 0 : draw_domain(&drawing, NEW(Domain), 0);
    for (size_t i = 0; i < node->layout.domains.count && i < MOST_DEVICES; i++)
        width = draw_domain(&drawing, node->layout.domains.at[i], width);
    int height = BOTTOM + (draw_nvlinks(&drawing) ? 34 : 4);
    fprintf(out, "<svg role=img viewBox='0 0 %d %d' width=%d>%s</svg>\n", width, height, width,
            builder_close(&body));
}

static void print_peer_matrix(FILE *out, const Node *node)
{
    bool any = false;
    EACH (gpu, node->gpus)
        any |= gpu->deep.peers.count > 0;
    if (!any || node->gpus.count > MOST_DEVICES)
        return;
    fprintf(out,
            "<p><small>Copies on %s in GB/s, from each row's GPU to each "
            "column's</small></p><table><tr><th>",
            html_text(node->hostname));
    EACH (gpu, node->gpus)
        fprintf(out, "<th>GPU %lld", gpu->index);
    EACH (from, node->gpus) {
        fprintf(out, "<tr><th>GPU %lld", from->index);
        EACH (to, node->gpus) {
            const Peer *peer = FIND(from->deep.peers, to->id);
            fputs(!peer                   ? "<td>"
                  : peer->wrong_words > 0 ? "<td class=fail>corrupt"
                                          : format("<td>%.0f", peer->gbps),
                  out);
        }
    }
    fputs("</table>\n", out);
}

static const char *shape_of(const Node *node, const Marks *marks, bool *marked)
{
    Builder shape;
    FILE *out = builder_open(&shape);
    const Host *host = marks_host(marks, node->hostname);
    *marked = host_mark(host, NULL) && host_mark(host, NULL)->severity == SEVERITY_FAIL;
    fputc(*marked ? '!' : ' ', out);
    EACH (domain, node->layout.domains)
        fprintf(out, "%s;", either(domain->cpus, ""));
    EACH (device, node->layout.devices)
        fputs(device->pci, out);
    GpuList gpus = host_gpus(host, node);
    EACH (gpu, gpus) {
        const Sighting *mark = host_mark(host, gpu);
        *marked |= mark != NULL;
        fprintf(out, "%s %lld %s %s;", either(gpu->pci, ""), gpu->health.nvlinks_active,
                seat_verdict(&(Seat){host, gpu}), mark ? mark->finding->kind->id : "");
    }
    EACH (rank, node->ranks)
        fprintf(out, "%s;", either(rank->cpus, ""));
    return builder_close(&shape);
}

void html_layouts(FILE *out, const Verdict *verdict, const Marks *marks)
{
    Groups shapes[2] = {0}; /* without and with a fault */
    EACH (node, verdict->snapshot->nodes) {
        bool marked = false;
        const char *shape = shape_of(node, marks, &marked);
        groups_add(&shapes[marked], shape, node);
    }
    fputs("<h2>Nodes</h2>\n", out);
    for (int marked = 1; marked >= 0; marked--) {
        for (size_t i = 0; i < shapes[marked].count && i < MOST_DRAWINGS; i++) {
            const Group *shape = shapes[marked].at[i];
            Finding whereabouts = {0};
            EACH (node, shape->items)
                APPEND(whereabouts.nodes, ((const Node *)node)->hostname);
            const Node *first = shape->items.at[0];
            fprintf(out, "<h3>%s <small>%s</small></h3>",
                    html_text(report_whereabouts(&whereabouts, 100)),
                    html_text(first->gpus.count ? first->gpus.at[0]->name : "no GPU"));
            draw_node(out, first, marks);
            print_peer_matrix(out, first);
        }
        if (shapes[marked].count > MOST_DRAWINGS)
            fprintf(out, "<p>And %zu more layouts.</p>\n", shapes[marked].count - MOST_DRAWINGS);
    }
}
