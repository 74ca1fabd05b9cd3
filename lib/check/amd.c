/* What only AMD's GPUs have: bad pages in three states, xGMI links and partition modes. */
#include "check/expect.h"
#include "model/products.h"

static void check_pages(Judge *judge, const Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    const Health *health = &gpu->health;
    /* An APU's memory is not the driver's to reserve, so there every page may read as failed. */
    if (health->pages_unretired > 0)
        observe_gpu(judge, gpu->integrated ? MEMORY_REMAP_IN_USE : MEMORY_REMAP_UNREPAIRABLE,
                    subject, "%s could not be retired",
                    counted(health->pages_unretired, "bad page"));
    if (health->pages_pending > 0)
        observe_gpu(judge, MEMORY_REMAP_IN_USE, subject, "%s to be retired",
                    counted(health->pages_pending, "bad page"));
    double most = THRESHOLD_OF(subject->options, AMD_PAGES_RETIRED);
    if ((double)health->pages_retired > most)
        observe_gpu(judge, MEMORY_REMAP_MANY, subject, "%lld retired pages; the limit is %.0f",
                    health->pages_retired, most);
    else if (health->pages_retired > 0)
        observe_gpu(judge, MEMORY_REMAP_REPAIRED, subject, "%s",
                    counted(health->pages_retired, "retired page"));
    if (health->ecc_deferred > 0)
        observe_gpu(judge, ECC_ERRORS_DEFERRED, subject, "%s",
                    counted(health->ecc_deferred, "deferred ECC error"));
}

static double xgmi_links(const Subject *subject)
{
    return (double)subject->gpu->health.xgmi_links;
}

static double hive_gpus(const Subject *subject)
{
    return (double)subject->gpu->health.hive_gpus;
}

/* The dies of an MI250X differ in their links by design, and only some cards of a node may be
 * bridged. So except on a full mesh, a GPU is held only against those in the same place. */
static bool falls_short(Judge *judge, const Subject *subject, Figure *figure, const char *what)
{
    const Gpu *gpu = subject->gpu;
    const Product *product = product_of_model(gpu->model);
    Expected missed = shortfall_of(subject, (Measure){{figure, UNKNOWN, PEERS_SLOT}, 1});
    bool same_place = missed.source == FROM_LIKE_NODES ||
                      (missed.source == FROM_BASELINE && same(subject->baseline->pci, gpu->pci));
    if (!missed.source || !(same_place || (product && product->meshed)))
        return false;
    observe_gpu(judge, XGMI_DOWN_FEWER, subject, "%s, against %.0f %s",
                counted((long long)figure(subject), what), missed.value, source_text(missed));
    return true;
}

typedef const char *Setting(const Gpu *gpu);

static const char *partition_mode(const Gpu *gpu)
{
    return gpu->partition_mode;
}

static const char *vbios(const Gpu *gpu)
{
    return gpu->vbios;
}

/* Against the node's other GPUs of its model. fleet.c compares nodes. */
static void check_alike(Judge *judge, const Subject *subject, Setting *setting, ReasonId reason)
{
    const char *own = setting(subject->gpu);
    Groups values = {0};
    Texts counted_gpus = {0};
    EACH (gpu, subject->node->gpus) {
        if (own && setting(gpu) && same(gpu->model, subject->gpu->model) &&
            !texts_contain(counted_gpus, gpu->pci)) {
            APPEND(counted_gpus, gpu->pci);
            groups_add(&values, setting(gpu), gpu);
        }
    }
    const Group *usual = usual_value(&values);
    if (usual && !same(usual->key, own))
        observe_gpu(judge, reason, subject, "%s, against %s on %s", own, usual->key,
                    counted((long long)usual->items.count, "GPU"))
            ->check = CHECK_HEALTH;
}

void check_amd(Judge *judge)
{
    EACH (subject, judge->subjects) {
        if (subject->gpu->vendor != VENDOR_AMD)
            continue;
        check_pages(judge, subject);
        if (!falls_short(judge, subject, xgmi_links, "link"))
            falls_short(judge, subject, hive_gpus, "hive member");
        check_alike(judge, subject, partition_mode, NODE_DIFFERS_OWN_PARTITIONS);
        check_alike(judge, subject, vbios, NODE_DIFFERS_OWN_VBIOS);
    }
}
