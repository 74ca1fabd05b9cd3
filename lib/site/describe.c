/* A site file from healthy nodes. */
#include <math.h>

#include "model/gpu.h"
#include "model/policy.h"
#include "site/site.h"
#include "util/hostlist.h"

typedef struct {
    ThresholdId minimum;
    size_t offset; /* in a Gpu */
    double share;  /* of the slowest healthy GPU's rate */
} Rate;

/* Memory varies by 1% between healthy GPUs, and products by several with the silicon and its heat.
 */
static const Rate own_rates[] = {
    {THRESHOLD_MIN_READ_GBPS, offsetof(Gpu, measured.read_gbps), 0.95},
    {THRESHOLD_MIN_COPY_GBPS, offsetof(Gpu, measured.copy_gbps), 0.95},
    {THRESHOLD_MIN_MEMORY_GBPS, offsetof(Gpu, deep.memory_gbps), 0.9},
    {THRESHOLD_MIN_FP32_TFLOPS, offsetof(Gpu, deep.fp32_tflops), 0.85},
    {THRESHOLD_MIN_FP64_TFLOPS, offsetof(Gpu, deep.fp64_tflops), 0.85},
    {THRESHOLD_MIN_BF16_TFLOPS, offsetof(Gpu, deep.bf16_tflops), 0.85},
    {THRESHOLD_MIN_BURN_TFLOPS, offsetof(Gpu, deep.burn.tflops), 0.85},
};
static const Rate shared_rates[] = {
    {THRESHOLD_MIN_H2D_GBPS, offsetof(Gpu, measured.h2d_gbps), 0.7},
    {THRESHOLD_MIN_D2H_GBPS, offsetof(Gpu, measured.d2h_gbps), 0.7},
    {THRESHOLD_MIN_DUPLEX_GBPS, offsetof(Gpu, deep.duplex_gbps), 0.7},
};

/* A number is stated only if all of a node's GPUs have the same. `*agreed` starts at INFINITY. */
static void agree(double *agreed, double own)
{
    if (own >= 0)
        *agreed = isinf(*agreed) || *agreed == own ? own : UNKNOWN;
}

static double settled(double agreed)
{
    return isinf(agreed) ? UNKNOWN : agreed;
}

/* A name goes into the file only if it reads back the same. */
static bool is_plain(const char *name)
{
    return name && *name && !strpbrk(name, "#;\"'[]") && same(printable(name), text_trim(name));
}

static void describe_gpus(SiteSection *section, const Node *node)
{
    double memory = INFINITY, watts = INFINITY, ecc = INFINITY, nvlinks = INFINITY,
           generation = INFINITY, width = INFINITY;
    Texts models = {0};
    EACH (gpu, node->gpus) {
        if (!gpu_has_own_memory(gpu))
            continue;
        texts_add_once(&models, gpu->name);
        if (gpu->memory_bytes > 0 && !gpu->slice && !gpu->mps && !gpu->integrated)
            agree(&memory, floor((double)gpu->memory_bytes / (1 << 30)));
        agree(&watts, (double)gpu->health.power_limit_watts);
        agree(&ecc, (double)gpu->health.ecc_mode);
        if (!gpu->health.partitioned)
            agree(&nvlinks, (double)gpu->health.nvlinks_active);
        HopList links = gpu_links(gpu);
        EACH (hop, links) {
            if (gpu_link_limit_gbps(gpu) < 0)
                break;
            bool own = hop == links.at[0];
            agree(&generation,
                  own || hop->generation < hop->max_generation ? (double)hop->generation : UNKNOWN);
            agree(&width, own || hop->width < hop->max_width ? (double)hop->width : UNKNOWN);
        }
    }
    section->model = models.count == 1 && is_plain(models.at[0]) ? models.at[0] : NULL;
    section->memory_gib = settled(memory);
    section->power_limit_watts = (long long)settled(watts);
    if (settled(ecc) >= 0)
        section->ecc = ecc > 0 ? "on" : "off";
    section->nvlinks = (long long)settled(nvlinks);
    section->pcie_generation = (long long)settled(generation);
    section->pcie_width = (long long)settled(width);
}

/* The bus shows every GPU to a job that has only some, but also any display adapter. */
static long long count_gpus(const Node *node)
{
    Texts models = {0};
    long long whole = 0, on_bus = 0;
    EACH (gpu, node->gpus) {
        const BusGpu *found = FIND(node->bus, gpu->pci);
        texts_add_once(&models, found ? found->model : NULL);
        whole += !gpu->slice && !gpu->cpu;
    }
    EACH (gpu, node->bus)
        on_bus += texts_contain(models, gpu->model) && !same(gpu->driver, "vfio-pci");
    return on_bus > whole ? on_bus : whole;
}

static SiteSection *describe_node(const Node *node)
{
    SiteSection *section = NEW(SiteSection);
    section->gpus = node->gpus.count ? count_gpus(node) : UNKNOWN;
    describe_gpus(section, node);
    EACH (port, node->ports)
        if (port->active)
            section->rdma_gbit = fmax(section->rdma_gbit, port->rate_gbit);
    long long ports = 0;
    EACH (port, node->ports)
        ports += port->active && port->rate_gbit >= section->rdma_gbit;
    section->rdma_ports = ports ? ports : UNKNOWN;
    return section;
}

static const char *oldest_driver(const Group *type)
{
    const char *oldest = NULL;
    EACH (item, type->items) {
        const char *driver = ((const Node *)item)->driver;
        if (matches(driver, "[0-9]*([0-9.])") && (!oldest || strverscmp(driver, oldest) < 0))
            oldest = driver;
    }
    return oldest;
}

typedef LIST(const Gpu) LoadedList;

/* Those whose rates are their own. */
static LoadedList list_loaded(const Group *type)
{
    LoadedList gpus = {0};
    EACH (item, type->items)
        EACH (gpu, ((const Node *)item)->gpus)
            if (gpu_has_own_memory(gpu) && !gpu->mps && !gpu->measured.shrunk &&
                !gpu->measured.disturbed)
                APPEND(gpus, gpu);
    return gpus;
}

static void print_minimum(FILE *out, const char *prefix, ThresholdId minimum, double slowest,
                          double share)
{
    if (!isfinite(slowest) || slowest < 0.001)
        return;
    double unit = pow(10, floor(log10(slowest * share)) - 2); /* three digits, rounded down */
    fprintf(
        out, "%-36s # %.0f%% of the slowest, %.4g\n",
        format("%s%s = %g", prefix, thresholds[minimum].name, floor(slowest * share / unit) * unit),
        100 * share, slowest);
}

static void print_rate(FILE *out, const char *prefix, LoadedList gpus, const Rate *rate)
{
    double slowest = INFINITY;
    EACH (gpu, gpus) {
        double own = *(const double *)((const char *)gpu + rate->offset);
        slowest = own > 0 ? fmin(slowest, own) : slowest;
    }
    print_minimum(out, prefix, rate->minimum, slowest, rate->share);
}

static void print_rates(FILE *out, LoadedList gpus)
{
    for (size_t i = 0; i < COUNT_OF(own_rates); i++)
        print_rate(out, "", gpus, &own_rates[i]);
    double slowest = INFINITY;
    bool all_nvlink = true, measured = false;
    EACH (gpu, gpus) {
        measured |= gpu_was_measured(gpu);
        EACH (peer, gpu->deep.peers) {
            all_nvlink &= starts_with(peer->path, "nvlink");
            slowest = peer->gbps > 0 ? fmin(slowest, peer->gbps) : slowest;
        }
    }
    /* Where some pairs use PCIe, one minimum would say little of the others. */
    if (all_nvlink)
        print_minimum(out, "", THRESHOLD_MIN_PEER_GBPS, slowest, 0.8);
    if (!measured) {
        fputs("# The reports have no rates.\n", out);
        return;
    }
    fputs("# Jobs on one node share its PCIe uplinks, so use these only if nodes are not shared.\n",
          out);
    for (size_t i = 0; i < COUNT_OF(shared_rates); i++)
        print_rate(out, "# ", gpus, &shared_rates[i]);
}

static void print_type(FILE *out, const Group *type, bool only)
{
    const Node *first = type->items.at[0];
    SiteSection *section = describe_node(first);
    Texts hosts = {0};
    EACH (item, type->items)
        APPEND(hosts, either(((const Node *)item)->scheduler_name, ((const Node *)item)->hostname));
    if (oldest_driver(type))
        APPEND(section->drivers, format(">=%s", oldest_driver(type)));
    fprintf(out, "\n[%s]\n",
            section->gpus > 0 ? format("%lld x %.36s", section->gpus, either(section->model, "GPU"))
                              : "no GPU");
    if (only)
        fputs("# This is for every node. If some are of another type, or have no GPU, list those "
              "that it is for.\n# ",
              out);
    fprintf(out, "nodes = %s\n", printable(hostlist_fold(hosts)));
    Texts lines = site_lines(section);
    EACH (line, lines)
        fprintf(out, "%s\n", line);
    if (first->gpus.count)
        print_rates(out, list_loaded(type));
}

void site_describe(FILE *out, NodeList nodes)
{
    Groups types = {0};
    EACH (node, nodes)
        groups_add(&types, join(site_lines(describe_node(node)), "\n"), node);
    fprintf(out,
            "# Made by gpumuster site from %s. See gpumuster.conf(5).\n"
            "# A node that is under any of these figures is at fault.\n",
            counted((long long)nodes.count, "healthy node"));
    EACH (type, types)
        print_type(out, type, types.count == 1);
}
