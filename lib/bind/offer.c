#include "bind/offer.h"

#include "bind/inventory.h"
#include "model/layout.h"
#include "probe/identity.h"
#include "probe/visibility.h"

static void offer(Offer *offered, const Layout *layout, const Gpu *gpu, const char *entry)
{
    size_t index = offered->listed++;
    if (gpu->compute_mode == MODE_PROHIBITED)
        return;
    const Device *known = FIND(layout->devices, gpu->pci);
    Candidate *candidate = allocate(sizeof *candidate);
    *candidate = (Candidate){known ? *known : *NEW(Device), entry, index};
    candidate->device.pci = either(gpu->pci, gpu->id);
    APPEND(offered->devices, &candidate->device);
}

static const Gpu *gpu_named(const Node *node, const char *entry)
{
    long long index = parse_count(entry);
    if (index >= 0)
        return index < (long long)node->gpus.count ? node->gpus.at[index] : NULL;
    EACH (gpu, node->gpus)
        if (matches(entry, "GPU-?*") && starts_with(gpu->id, entry))
            return gpu;
    return NULL;
}

/* NVML's list, read as CUDA would read it: up to the first entry that names nothing. */
static Offer offer_nvidia(const Node *node)
{
    Offer offered = {.vendor = VENDOR_NVIDIA};
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    Texts entries = split(visible, ",");
    if (!visible)
        EACH (gpu, node->gpus)
            APPEND(entries, gpu->id);
    EACH (entry, entries) {
        const Gpu *gpu = gpu_named(node, text_trim(entry));
        if (gpu)
            offer(&offered, &node->layout, gpu, gpu->id);
        else if (starts_with(entry, "MIG-"))
            offer(&offered, &node->layout, &(Gpu){.id = entry}, entry);
        else
            break;
    }
    offered.narrowed = visible && node->gpus.count > offered.listed;
    return offered;
}

/* KFD's list, read as ROCm and then HIP would read it. It is empty beside another vendor's GPUs. */
static Offer offer_amd(const Layout *layout)
{
    DeviceList gpus = layout_devices(layout, DEVICE_GPU);
    size_t count = 0;
    EACH (gpu, gpus) {
        if (gpu->vendor != VENDOR_AMD)
            return (Offer){0};
        count += gpu->uuids.count;
    }
    Texts uuids = {0}, addresses = {0};
    for (long long number = 0; number < (long long)count; number++) {
        EACH (gpu, gpus) {
            if (number >= gpu->index && number < gpu->index + (long long)gpu->uuids.count) {
                APPEND(uuids, gpu->uuids.at[number - gpu->index]);
                APPEND(addresses, gpu->pci);
            }
        }
    }
    Numbers chosen = visibility_choose_for_hip(uuids).positions;
    Offer offered = {.vendor = count ? VENDOR_AMD : VENDOR_NONE, .narrowed = chosen.count < count};
    for (size_t i = 0; i < chosen.count; i++)
        offer(&offered, layout, &(Gpu){.pci = addresses.at[chosen.at[i]]},
              format("%lld", chosen.at[i]));
    return offered;
}

static Offer offer_listed(const Node *node)
{
    Offer offered = {0};
    const View *view = node->views.count ? node->views.at[0] : NEW(View);
    EACH (id, view->gpus) {
        const Gpu *gpu = FIND(node->gpus, id);
        offered.vendor = gpu->vendor;
        offer(&offered, &node->layout, gpu,
              gpu->vendor == VENDOR_NVIDIA && matches(id, "@(GPU|MIG)-*")
                  ? id
                  : visibility_entry(gpu->vendor, offered.listed));
    }
    size_t on_node =
        offered.vendor ? layout_slice(layout_gpus_of(&node->layout, offered.vendor)).count : 0;
    offered.narrowed =
        (on_node > offered.listed || node->gpus.count > offered.listed) &&
        (getenv(visibility_variable(offered.vendor)) || visibility_inner_in_force(offered.vendor));
    return offered;
}

/* CUDA numbers unlike models by their speed, and under MPS has only the server's GPUs. */
static bool cuda_counts_as_nvml(const Node *node)
{
    Texts models = {0};
    EACH (gpu, node->gpus)
        texts_add_once(&models, gpu->name);
    return !identity_has_mps() &&
           (models.count < 2 || same(getenv("CUDA_DEVICE_ORDER"), "PCI_BUS_ID") ||
            !matches(getenv("CUDA_VISIBLE_DEVICES"), "*( )[0-9]*"));
}

/* NVML and KFD are tried first: NVML takes a fifth of the time that a runtime takes to start. */
Node *offer_find(const Settings *settings, bool wanted, Offer *offered)
{
    Backend backend = settings->backend ? settings->backend : BACKEND_AUTO;
    bool cuda = wanted && backend != BACKEND_OPENCL;
    Node *node = NULL;
    if (cuda || !wanted) {
        node = inventory_take(
            (Inventory){.backend = cuda ? BACKEND_CUDA : BACKEND_NONE, .action = TASK_IDENTIFY},
            settings);
        if (!wanted || node->incidents.count || (node->gpus.count && cuda_counts_as_nvml(node))) {
            *offered = offer_nvidia(node);
            return node;
        }
        *offered =
            node->gpus.count || backend == BACKEND_CUDA ? (Offer){0} : offer_amd(&node->layout);
        if (offered->vendor)
            return node;
    }
    static const Backend runtimes[] = {BACKEND_CUDA, BACKEND_OPENCL};
    for (size_t i = 0; i < COUNT_OF(runtimes) && !offered->listed; i++) {
        if (backend != BACKEND_AUTO && backend != runtimes[i])
            continue;
        node = inventory_take((Inventory){.backend = runtimes[i], .action = TASK_SURVEY}, settings);
        *offered = offer_listed(node);
    }
    return node;
}
