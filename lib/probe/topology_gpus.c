#include "probe/topology_gpus.h"

#include "model/gpu.h"
#include "model/layout.h"

static Device *device_at(const Layout *layout, hwloc_obj_t object)
{
    while (object && object->type == HWLOC_OBJ_OS_DEVICE)
        object = object->parent;
    if (!object || object->type != HWLOC_OBJ_PCI_DEVICE)
        return NULL;
    const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
    return FIND(layout->devices, pci_address(pci->domain, pci->bus, pci->dev, pci->func));
}

/* `peer` is NULL for a switch. hwloc gives the bandwidth in MB/s. */
typedef void NoteLink(Device *gpu, const Device *peer, hwloc_uint64_t bandwidth);

/* A link carries 20, 25 or 50 GB/s by its generation. */
static void note_nvlink(Device *gpu, const Device *peer, hwloc_uint64_t bandwidth)
{
    unsigned long long links = bandwidth / (matches(gpu->name, "*B[123]00*") ? 50000
                                            : contains(gpu->name, "P100")    ? 20000
                                                                             : 25000);
    const char *to = peer ? peer->pci : "switch", *earlier = texts_lookup(gpu->nvlinks, to);
    if (links)
        texts_set(&gpu->nvlinks,
                  format("%s=%llu", to, links + strtoull(either(earlier, "0"), NULL, 10)));
}

static void note_xgmi(Device *gpu, const Device *peer, hwloc_uint64_t bandwidth)
{
    if (peer && bandwidth)
        texts_add_once(&gpu->xgmi, peer->pci);
}

static void note_xe_link(Device *gpu, const Device *peer, hwloc_uint64_t bandwidth)
{
    if (peer && bandwidth)
        texts_add_once(&gpu->xe_links, peer->pci);
}

static void read_links(hwloc_topology_t topology, const Layout *layout, const char *name,
                       NoteLink *note)
{
    struct hwloc_distances_s *matrix;
    unsigned count = 1;
    if (hwloc_distances_get_by_name(topology, name, &count, &matrix, 0) != 0 || !count)
        return;
    for (size_t from = 0; from < matrix->nbobjs; from++) {
        Device *gpu = device_at(layout, matrix->objs[from]);
        for (size_t to = 0; gpu && to < matrix->nbobjs; to++) {
            const Device *peer = device_at(layout, matrix->objs[to]);
            bool switched = matrix->objs[to] && matrix->objs[to]->type == HWLOC_OBJ_PCI_DEVICE;
            if (peer != gpu && (peer || switched))
                note(gpu, peer, matrix->values[from * matrix->nbobjs + to]);
        }
    }
    hwloc_distances_release(topology, matrix);
}

/* The numbers at the end of the OS devices that fit the pattern. A GPU that has several of them is
 * partitioned. They count only if every GPU has one, since a variable or a cgroup renumbers. */
static bool number_by(hwloc_topology_t topology, const Layout *layout, Vendor vendor,
                      const char *pattern)
{
    DeviceList gpus = layout_gpus_of(layout, vendor);
    Numbers *numbers = allocate(gpus.count * sizeof *numbers);
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_osdev(topology, object));) {
        const Device *gpu = matches(object->name, pattern) ? device_at(layout, object) : NULL;
        for (size_t i = 0; gpu && i < gpus.count; i++) {
            const char *digits = object->name + strlen(object->name);
            while (digits[-1] >= '0' && digits[-1] <= '9')
                digits--;
            if (gpus.at[i] == gpu)
                numbers_add(&numbers[i], parse_count(digits));
        }
    }
    for (size_t i = 0; i < gpus.count; i++)
        if (!numbers[i].count)
            return false;
    for (size_t i = 0; i < gpus.count; i++) {
        numbers_tidy(&numbers[i]);
        gpus.at[i]->index = numbers[i].at[0];
        if (numbers[i].count > 1)
            gpus.at[i]->slices = (long long)numbers[i].count;
    }
    return true;
}

void topology_read_gpus(hwloc_topology_t topology, const Layout *layout)
{
    read_links(topology, layout, "NVLinkBandwidth", note_nvlink);
    read_links(topology, layout, "XGMIBandwidth", note_xgmi);
    read_links(topology, layout, "XeLinkBandwidth", note_xe_link);
    number_by(topology, layout, VENDOR_NVIDIA, "nvml+([0-9])");
    if (!number_by(topology, layout, VENDOR_AMD, "rsmi+([0-9])"))
        number_by(topology, layout, VENDOR_AMD, "opencl+([0-9])d+([0-9])");
}
