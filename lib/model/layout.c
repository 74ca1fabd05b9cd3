#include "model/layout.h"

Distance layout_distance(const Device *a, const Device *b)
{
    size_t shared = 0;
    while (shared < a->bridges.count && shared < b->bridges.count &&
           same(a->bridges.at[shared], b->bridges.at[shared]))
        shared++;
    /* Under one switch, each device has only its own downstream port below the shared bridge. */
    if (shared > 1)
        return a->bridges.count <= shared + 1 && b->bridges.count <= shared + 1 ? DISTANCE_PIX
                                                                                : DISTANCE_PXB;
    if (shared == 1)
        return DISTANCE_PHB;
    /* A device may be near to only some cores of its NUMA node. */
    bool one_node = same(a->cpus, b->cpus) || (a->numa >= 0 && a->numa == b->numa);
    return one_node ? DISTANCE_NODE : DISTANCE_SYS;
}

static long long links_to(const Device *device, const char *peer)
{
    return parse_count(texts_lookup(device->nvlinks, peer));
}

const char *layout_connection(const Device *a, const Device *b)
{
    static const char *const names[] = {"PIX", "PXB", "PHB", "NODE", "SYS"};
    if (a == b)
        return "X";
    if (texts_contain(a->xgmi, b->pci))
        return "XGMI";
    if (texts_contain(a->xe_links, b->pci))
        return "XE";
    long long switched = links_to(a, "switch") < links_to(b, "switch") ? links_to(a, "switch")
                                                                       : links_to(b, "switch");
    long long links = links_to(a, b->pci) > 0 ? links_to(a, b->pci) : switched;
    return links > 0 ? format("NV%lld", links) : names[layout_distance(a, b)];
}

DeviceList layout_devices(const Layout *layout, DeviceKind kind)
{
    DeviceList chosen = {0};
    EACH (device, layout->devices)
        if (device->kind == kind)
            APPEND(chosen, device);
    return chosen;
}

DeviceList layout_gpus_of(const Layout *layout, Vendor vendor)
{
    DeviceList chosen = {0};
    EACH (device, layout->devices)
        if (device->vendor == vendor)
            APPEND(chosen, device);
    return chosen;
}

int layout_compare_addresses(const void *a, const void *b)
{
    const char *x = (*(Device *const *)a)->pci, *y = (*(Device *const *)b)->pci;
    /* A domain may have more than four digits. */
    return strlen(x) == strlen(y) ? strcmp(x, y) : (int)strlen(x) - (int)strlen(y);
}

bool layout_is_numbered(const Layout *layout)
{
    DeviceList gpus = layout_devices(layout, DEVICE_GPU);
    EACH (gpu, gpus)
        if (gpu->index < 0 || gpu->vendor != gpus.at[0]->vendor)
            return false;
    return true;
}

static int compare_numbers(const void *a, const void *b)
{
    long long x = (*(Device *const *)a)->index, y = (*(Device *const *)b)->index;
    return x == y ? layout_compare_addresses(a, b) : (x > y) - (x < y);
}

DeviceList layout_gpus_in_order(const Layout *layout)
{
    DeviceList gpus = layout_devices(layout, DEVICE_GPU);
    if (layout_is_numbered(layout))
        SORT(gpus, compare_numbers);
    return gpus;
}

DeviceList layout_slice(DeviceList gpus)
{
    DeviceList slices = {0};
    EACH (gpu, gpus) {
        for (long long nth = 0; nth < gpu->slices || !nth; nth++) {
            Device *slice = memcpy(allocate(sizeof *slice), gpu, sizeof *gpu);
            slice->index += nth;
            slice->slices = UNKNOWN;
            APPEND(slices, slice);
        }
    }
    return slices;
}

bool layout_is_fast_nic(const Device *nic)
{
    return nic->rdma || nic->network;
}

static bool is_down(const Device *nic, const PortList *ports)
{
    bool listed = false;
    if (ports)
        EACH (port, *ports)
            if (starts_with(port->name, format("%s:", either(nic->name, "")))) {
                if (port->active)
                    return false;
                listed = true;
            }
    return listed;
}

/* Lower is better. Across NUMA nodes, the same package is still nearer than another. */
static int nic_cost(const Device *gpu, const Device *nic)
{
    return (layout_is_fast_nic(nic) ? 0 : 100) + 2 * (int)layout_distance(gpu, nic) +
           (gpu->package != nic->package);
}

DeviceList layout_nearest_nics(const Layout *layout, const Device *gpu, const PortList *ports)
{
    DeviceList nearest = {0};
    EACH (nic, layout->devices) {
        if (nic->kind != DEVICE_NIC || is_down(nic, ports) ||
            (nearest.count && nic_cost(gpu, nic) > nic_cost(gpu, nearest.at[0])))
            continue;
        if (nearest.count && nic_cost(gpu, nic) < nic_cost(gpu, nearest.at[0]))
            nearest = (DeviceList){0};
        APPEND(nearest, nic);
    }
    if (!nearest.count)
        return nearest;
    /* GPUs that are equally near to several adapters take them in turn. */
    size_t earlier = 0, rivals = 1;
    bool passed = false;
    EACH (other, layout->devices) {
        passed |= same(other->pci, gpu->pci);
        if (other->kind == DEVICE_GPU && !same(other->pci, gpu->pci) &&
            nic_cost(other, nearest.at[0]) == nic_cost(gpu, nearest.at[0])) {
            rivals++;
            earlier += !passed;
        }
    }
    DeviceList own = {0};
    for (size_t nth = earlier % nearest.count;
         nth < nearest.count && (!own.count || layout_is_fast_nic(nearest.at[nth])); nth += rivals)
        APPEND(own, nearest.at[nth]);
    return own;
}

const Device *layout_nearest_nic(const Layout *layout, const Device *gpu, const PortList *ports)
{
    DeviceList nics = layout_nearest_nics(layout, gpu, ports);
    return nics.count ? nics.at[0] : NULL;
}

Texts layout_nic_names(DeviceList nics)
{
    Texts names = {0};
    EACH (nic, nics)
        APPEND(names, either(nic->name, nic->pci));
    return names;
}

DeviceList layout_nics_for(const Layout *layout, DeviceList gpus)
{
    DeviceList nics = {0};
    EACH (gpu, gpus) {
        DeviceList nearest = layout_nearest_nics(layout, gpu, NULL);
        EACH (nic, nearest)
            if (!FIND(nics, nic->pci))
                APPEND(nics, nic);
    }
    return nics;
}
