/* Each node against its siblings and the baseline. */
#include "check/expect.h"

/* A property of a node, as text; NULL where it is not known. */
typedef const char *Trait(const Node *node);

static const char *driver_of(const Node *node)
{
    /* A version that the site file names in full is meant, whatever the others run. */
    return texts_contain(site_statement(node, NULL).drivers, node->driver) ? NULL : node->driver;
}

static const char *in_order(Texts versions)
{
    SORT(versions, texts_compare);
    return versions.count ? join(versions, ", ") : NULL;
}

static const char *vbios_of(const Node *node)
{
    Texts versions = {0};
    EACH (gpu, node->gpus)
        texts_add_once(&versions, gpu->vbios);
    return in_order(versions);
}

static const char *partitions_of(const Node *node)
{
    Texts modes = {0};
    EACH (gpu, node->gpus)
        texts_add_once(&modes, gpu->partition_mode);
    return in_order(modes);
}

static const char *amdgpu_of(const Node *node)
{
    return node->amdgpu_version;
}

static const char *firmware_of(const Node *node)
{
    Texts versions = {0};
    EACH (port, node->ports)
        texts_add_once(&versions, port->firmware);
    return in_order(versions);
}

static const char *mpi_of(const Node *node)
{
    return node->mpis.count ? node->mpis.at[0]->version : NULL;
}

/* A job may be given part of a node, so the bus is the better count. */
static const char *gpu_count_of(const Node *node)
{
    if (site_statement(node, NULL).gpus >= 0)
        return NULL;
    if (node->bus.count)
        return format("%zu", node->bus.count);
    EACH (view, node->views)
        if (view_variable(view, "CUDA_VISIBLE_DEVICES") || view->denied.count || view->container)
            return NULL;
    return format("%zu", node->gpus.count);
}

static const char *model_of(const Node *node)
{
    /* A MIG slice is named for its size, and a partition or a tile for its GPU. */
    const Gpu *gpu = node->gpus.count ? node->gpus.at[0] : NULL;
    return gpu && (!gpu->slice || gpu->model) ? gpu->name : NULL;
}

const Group *usual_value(const Groups *values)
{
    /* Of two values with equal support, the higher one stands: more GPUs, or a newer version. */
    const Group *usual = groups_largest(values);
    EACH (value, *values)
        if (value->items.count == usual->items.count && strverscmp(value->key, usual->key) > 0)
            usual = value;
    return usual;
}

bool is_second_type(const Group *value, const Group *usual)
{
    return value->items.count > 1 && value->items.count * 4 > usual->items.count;
}

static ReasonId sharpen(ReasonId reason, const Node *node, const Group *value, const Group *usual)
{
    bool fewer = reason == NODE_DIFFERS_GPUS && node->bus.count && usual->items.count > 2 &&
                 strverscmp(value->key, usual->key) < 0;
    return fewer ? NODE_DIFFERS_FEWER_GPUS : reason;
}

static void report_minority(Judge *judge, const Group *nodes, Trait *trait, ReasonId reason)
{
    Groups values = {0};
    EACH (node, nodes->items) {
        const char *value = trait(node);
        if (value)
            groups_add(&values, value, node);
    }
    const Group *usual = usual_value(&values);
    EACH (value, values) {
        if (value == usual || (reason != DRIVER_DRIFT_NODES && is_second_type(value, usual)))
            continue;
        EACH (node, value->items)
            add_evidence(observe(judge, sharpen(reason, node, value, usual), node), node,
                         "%s, against %s on %s", value->key, usual->key,
                         counted((long long)usual->items.count, "node"));
    }
}

/* Upgrades are rolled out on healthy nodes, so only what is older than the baseline is a fault. */
static void check_version(Judge *judge, const Node *node, const char *what, const char *own,
                          const char *pinned)
{
    if (!own || !pinned || same(own, pinned))
        return;
    /* A VBIOS is in hexadecimal fields of a fixed width. */
    bool newer = (strlen(own) == strlen(pinned) ? strcmp : strverscmp)(own, pinned) > 0;
    add_evidence(observe_as(judge, newer ? NODE_DIFFERS_NEWER : NODE_DIFFERS_OLDER, node,
                            "The %s is %s than the baseline's.", what, newer ? "newer" : "older"),
                 node, "%s, against %s", own, pinned);
}

static void check_model(Judge *judge, const Node *node, const Gpu *gpu, const Node *baseline)
{
    const Gpu *like = NULL;
    if (baseline)
        EACH (good, baseline->gpus)
            if (gpu_is_like(gpu, good) && (!like || same(good->vbios, gpu->vbios)))
                like = good;
    if (!like) {
        if (!gpu->slice && gpu->name && !site_statement(node, gpu).model)
            add_evidence(observe(judge, NODE_DIFFERS_MODEL, node), node, "%s", gpu->name);
        return;
    }
    /* AMD's start with a part number, so they do not tell which is older. */
    if (gpu->vendor != VENDOR_AMD)
        check_version(judge, node, "VBIOS", gpu->vbios, like->vbios);
    else if (gpu->vbios && like->vbios && !same(gpu->vbios, like->vbios))
        add_evidence(observe(judge, NODE_DIFFERS_VBIOS, node), node,
                     "%s, against %s on the baseline", gpu->vbios, like->vbios);
    if (gpu_was_measured(gpu) && !gpu_was_measured(like))
        skip(judge, CHECK_FLEET, ON_NODE(node), SKIP_COULD_NOT,
             "the baseline was saved without load, so it vouches for no rate and no link");
}

static void check_baseline(Judge *judge, const Node *node)
{
    const Node *baseline = baseline_of(judge, node);
    EACH (gpu, node->gpus)
        if (!gpu->excluded)
            check_model(judge, node, gpu, baseline);
    if (!baseline)
        return;
    if (!site_statement(node, NULL).drivers.count)
        check_version(judge, node, "driver", node->driver, baseline->driver);
    if (node->launcher.name && baseline->launcher.name && mpi_of(node) && mpi_of(baseline) &&
        !same(mpi_of(node), mpi_of(baseline)))
        add_evidence(observe(judge, NODE_DIFFERS_MPI, node), node, "%s, against %s", mpi_of(node),
                     mpi_of(baseline));
}

void check_fleet(Judge *judge)
{
    const Snapshot *snapshot = judge->snapshot;
    Groups models = {0};
    Group unpinned = {0};
    EACH (node, snapshot->nodes) {
        bool pinned = snapshot->baselines.count && !node->no_baseline;
        if (snapshot->baseline_error)
            skip(judge, CHECK_FLEET, ON_NODE(node), SKIP_COULD_NOT, snapshot->baseline_error);
        if (pinned || snapshot->nodes.count > 1 || node->site.count)
            cover(judge, CHECK_FLEET, ON_NODE(node));
        else
            skip(judge, CHECK_FLEET, ON_NODE(node), SKIP_NOT_APPLICABLE, NULL);
        if (pinned)
            check_baseline(judge, node);
        else
            APPEND(unpinned.items, node);
        if (!pinned && model_of(node))
            groups_add(&models, model_of(node), node);
    }
    report_minority(judge, &unpinned, driver_of, DRIVER_DRIFT_NODES);
    report_minority(judge, &unpinned, amdgpu_of, DRIVER_DRIFT_NODES);
    EACH (like, models) {
        report_minority(judge, like, vbios_of, NODE_DIFFERS_VBIOS);
        report_minority(judge, like, partitions_of, NODE_DIFFERS_PARTITIONS);
        report_minority(judge, like, firmware_of, NODE_DIFFERS_FIRMWARE);
        if (snapshot->options.gpus_per_node < 0)
            report_minority(judge, like, gpu_count_of, NODE_DIFFERS_GPUS);
    }
}
