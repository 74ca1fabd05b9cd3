#include "probe/topology_sysfs.h"

#include "probe/kfd.h"
#include "probe/pci.h"
#include "probe/sysroot.h"
#include "util/file.h"

static void add_from_sysfs(Layout *layout, Device *device)
{
    const char *near = pci_attribute(device->pci, "local_cpulist");
    device->cpus = near && *near ? near : layout->cpus; /* a NUMA node may have no CPU */
    long long numa = parse_count(pci_attribute(device->pci, "numa_node"));
    EACH (domain, layout->domains) {
        if (domain->numa == numa || layout->domains.count == 1) {
            device->numa = domain->numa;
            device->package = domain->package;
        }
    }
    APPEND(layout->devices, device);
}

void topology_add_devices(Layout *layout, bool all)
{
    Texts paths = file_glob(system_path("/sys/bus/pci/devices"), all ? "*" : "?????*:??:??.?");
    EACH (path, paths) {
        Device *device = pci_classify(pci_identify(base_name(path)));
        if (!device || FIND(layout->devices, device->pci))
            continue;
        Texts rdma = file_glob(path, "infiniband/*"), interfaces = file_glob(path, "net/*");
        device->rdma |= rdma.count > 0;
        if (rdma.count || interfaces.count)
            device->name = base_name(rdma.count ? rdma.at[0] : interfaces.at[0]);
        device->bridges = pci_bridges(device->pci);
        add_from_sysfs(layout, device);
    }
}

void topology_add_kfd(Layout *layout)
{
    Kfd kfd = kfd_read();
    Texts seen = {0};
    EACH (found, kfd.devices) {
        Device *gpu = FIND(layout->devices, found->pci);
        if (!gpu) {
            gpu = NEW(Device);
            gpu->pci = found->pci;
            gpu->kind = DEVICE_GPU;
            gpu->vendor = VENDOR_AMD;
            gpu->model = found->model;
            add_from_sysfs(layout, gpu);
        }
        if (!texts_contain(seen, found->pci)) {
            APPEND(seen, found->pci);
            gpu->xgmi = kfd_xgmi_peers(&kfd, found);
            gpu->index = gpu->slices = UNKNOWN;
        }
        APPEND(gpu->files, format("/dev/dri/renderD%lld", found->render_minor));
        if (found->number < 0)
            continue;
        /* KFD lists the partitions of a GPU in a row. */
        if (!gpu->uuids.count)
            gpu->index = found->number;
        APPEND(gpu->uuids, found->uuid);
        if (kfd_is_partition(&kfd, found))
            gpu->slices = (long long)gpu->uuids.count;
    }
}
