#include "probe/topology.h"

#include <errno.h>
#include <sys/mman.h>

#include "model/gpu.h"
#include "model/layout.h"
#include "model/products.h"
#include "probe/device_files.h"
#include "probe/pci.h"
#include "probe/topology_gpus.h"
#include "probe/topology_sysfs.h"
#include "probe/xml_export.h"

static const char *list_of(hwloc_const_bitmap_t set)
{
    char *list = NULL;
    const char *text =
        set && !hwloc_bitmap_iszero(set) && hwloc_bitmap_list_asprintf(&list, set) >= 0
            ? text_copy(list)
            : NULL;
    free(list);
    return text;
}

/* The one object of the type whose CPUs meet the set, or NULL if there are several. */
static hwloc_obj_t sole_owner(hwloc_topology_t topology, hwloc_obj_type_t type,
                              hwloc_const_cpuset_t cpus)
{
    hwloc_obj_t owner = NULL;
    for (hwloc_obj_t object = NULL;
         (object = hwloc_get_next_obj_by_type(topology, type, object));) {
        if (!hwloc_bitmap_intersects(object->cpuset, cpus))
            continue;
        /* A GPU's or HBM's NUMA node repeats the CPUs of another, or spans several. */
        if (owner && hwloc_bitmap_isincluded(cpus, owner->cpuset))
            break;
        if (owner)
            return NULL;
        owner = object;
    }
    return owner;
}

static long long number_of(hwloc_obj_t object)
{
    if (!object)
        return UNKNOWN;
    return object->type == HWLOC_OBJ_NUMANODE && object->os_index != HWLOC_UNKNOWN_INDEX
               ? object->os_index
               : object->logical_index;
}

static void list_domains(hwloc_topology_t topology, Layout *layout)
{
    Texts seen = {0};
    for (hwloc_obj_t numa = NULL;
         (numa = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, numa));) {
        const char *cpus = list_of(numa->cpuset);
        if (!cpus || texts_contain(seen, cpus) || same(numa->subtype, "GPUMemory"))
            continue;
        APPEND(seen, cpus);
        Domain *domain = NEW(Domain);
        domain->numa = number_of(numa);
        domain->package = number_of(sole_owner(topology, HWLOC_OBJ_PACKAGE, numa->cpuset));
        domain->cpus = cpus;
        int cores = hwloc_get_nbobjs_inside_cpuset_by_type(topology, numa->cpuset, HWLOC_OBJ_CORE);
        domain->cores = cores > 0 ? cores : UNKNOWN;
        APPEND(layout->domains, domain);
    }
}

/* Where an export has no cores, each CPU stands for one. */
static void list_cores(hwloc_topology_t topology, Layout *layout)
{
    hwloc_const_cpuset_t allowed = hwloc_topology_get_allowed_cpuset(topology);
    hwloc_bitmap_t permitted = checked(hwloc_bitmap_alloc());
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));) {
        hwloc_bitmap_and(permitted, core->cpuset, allowed);
        if (!hwloc_bitmap_iszero(permitted))
            APPEND(layout->cores, list_of(permitted));
    }
    hwloc_bitmap_free(permitted);
    if (layout->cores.count)
        return;
    for (int cpu = -1; (cpu = hwloc_bitmap_next(allowed, cpu)) >= 0 && cpu < MAX_CPUS;)
        APPEND(layout->cores, format("%d", cpu));
}

/* As lstopo -l and Slurm count them. NULL where an export has no cores. */
static const char *cores_within(hwloc_topology_t topology, const char *cpus)
{
    hwloc_bitmap_t set = checked(hwloc_bitmap_alloc());
    hwloc_bitmap_list_sscanf(set, either(cpus, ""));
    Numbers cores = {0};
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));)
        if (hwloc_bitmap_intersects(core->cpuset, set))
            numbers_add(&cores, core->logical_index);
    hwloc_bitmap_free(set);
    return cores.count ? numbers_fold(&cores, 0) : NULL;
}

static void number_cores(hwloc_topology_t topology, Layout *layout)
{
    for (hwloc_obj_t package = NULL;
         (package = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PACKAGE, package));) {
        const char *cores = cores_within(topology, list_of(package->cpuset));
        if (cores)
            APPEND(layout->sockets, cores);
    }
    const char *all = layout->sockets.count ? NULL : cores_within(topology, layout->cpus);
    if (all)
        APPEND(layout->sockets, all);
    EACH (device, layout->devices)
        if (device->kind == DEVICE_GPU)
            device->cores = cores_within(topology, device->cpus);
}

static const char *address_of(const struct hwloc_pcidev_attr_s *pci)
{
    return pci_address(pci->domain, pci->bus, pci->dev, pci->func);
}

static Texts bridges_above(hwloc_obj_t object)
{
    hwloc_obj_t bridge = object->parent;
    if (!bridge || bridge->type != HWLOC_OBJ_BRIDGE)
        return (Texts){0};
    Texts bridges = bridges_above(bridge);
    const struct hwloc_bridge_attr_s *ends = &bridge->attr->bridge;
    APPEND(bridges, ends->upstream_type == HWLOC_OBJ_BRIDGE_PCI
                        ? address_of(&ends->upstream.pci)
                        : format("%04x:%02x", ends->downstream.pci.domain,
                                 ends->downstream.pci.secondary_bus));
    return bridges;
}

static void read_os_devices(hwloc_obj_t object, Device *device)
{
    for (hwloc_obj_t child = object->io_first_child; child; child = child->next_sibling) {
        if (child->type != HWLOC_OBJ_OS_DEVICE)
            continue;
        if (device->kind == DEVICE_GPU) {
            const char *model = hwloc_obj_get_info_by_name(child, "GPUModel");
            if (!device->name && model && *model)
                device->name = text_copy(model);
        } else if (child->attr->osdev.type == HWLOC_OBJ_OSDEV_OPENFABRICS) {
            device->name = text_copy(child->name);
            device->rdma = true;
        } else {
            device->name = either(device->name, text_copy(child->name));
        }
    }
    device->name = either(device->name, text_copy(hwloc_obj_get_info_by_name(object, "PCIDevice")));
}

static Device *describe(hwloc_topology_t topology, hwloc_obj_t object)
{
    const struct hwloc_pcidev_attr_s *pci = &object->attr->pcidev;
    Device *device =
        pci_classify((PciIdentity){address_of(pci), pci->vendor_id, pci->device_id, pci->class_id});
    if (!device)
        return NULL;
    device->bridges = bridges_above(object);
    read_os_devices(object, device);
    hwloc_obj_t near = hwloc_get_non_io_ancestor_obj(topology, object);
    while (near->parent && hwloc_bitmap_iszero(near->cpuset))
        near = near->parent;
    device->cpus = list_of(near->cpuset);
    device->numa = number_of(sole_owner(topology, HWLOC_OBJ_NUMANODE, near->cpuset));
    device->package = number_of(sole_owner(topology, HWLOC_OBJ_PACKAGE, near->cpuset));
    return device;
}

/* libxml2 takes no more than 10 MB from memory, and any size from a file. */
static bool use_export(hwloc_topology_t topology, const XmlExport *export, const char **error)
{
    int fd = memfd_create("export", MFD_CLOEXEC);
    if (fd < 0 || dprintf(fd, "%s", export->text) < 0)
        return fail(error, "%s", strerror(errno));
    return hwloc_topology_set_xml(topology, format("/proc/self/fd/%d", fd)) == 0 ||
           fail(error, "it is not well-formed XML");
}

static bool load(hwloc_topology_t topology, const XmlExport *export, TopologyUse use,
                 const char **error)
{
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    /* hwloc reads the configuration space of every PCI device, which can take 2 ms each. */
    if (use != TOPOLOGY_BESIDE_JOBS)
        hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL);
    if (export->text && !use_export(topology, export, error))
        return false;
    if (!export->text) {
        /* Caches are most of the files that a live discovery reads. A device that is near to only
         * one of them gets a group of those CPUs all the same. */
        hwloc_topology_set_cache_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
        if (use != TOPOLOGY_BESIDE_JOBS)
            hwloc_topology_set_type_filter(topology, HWLOC_OBJ_OS_DEVICE,
                                           HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    }
    if (hwloc_topology_load(topology) == 0)
        return true;
    if (export->version > 2)
        return fail(error,
                    "it is in the format of hwloc %lld, which hwloc %s cannot read (lstopo "
                    "--export-xml-flags v2 writes the older one)",
                    export->version, HWLOC_VERSION);
    return fail(error,
                export->text
                    ? "it is not a topology that hwloc %s can read (lstopo --of xml makes one)"
                    : "hwloc %s cannot discover the topology",
                HWLOC_VERSION);
}

/* Intel's runtime numbers its GPUs in bus order, and each tile apart unless it is told not to. */
static void number_intel_gpus(const Layout *layout)
{
    DeviceList gpus = layout_gpus_of(layout, VENDOR_INTEL);
    long long index = 0;
    EACH (gpu, gpus) {
        const Product *product = product_of_model(gpu->model);
        if (product && product->tiles && !same(getenv("ZE_FLAT_DEVICE_HIERARCHY"), "COMPOSITE"))
            gpu->slices = product->tiles;
        gpu->index = index;
        index += gpu->slices > 0 ? gpu->slices : 1;
    }
}

static void list_devices(hwloc_topology_t topology, const XmlExport *export, Layout *layout,
                         TopologyUse use)
{
    for (hwloc_obj_t object = NULL; (object = hwloc_get_next_pcidev(topology, object));) {
        Device *device = describe(topology, object);
        if (device)
            APPEND(layout->devices, device);
    }
    topology_read_gpus(topology, layout);
    if (export->text)
        xml_export_restore(export, layout);
    else
        topology_add_devices(layout, use == TOPOLOGY_BESIDE_JOBS);
    if (!export->text && use == TOPOLOGY_FOR_PLACEMENT) {
        topology_add_kfd(layout);
        device_files_find(layout);
    }
    SORT(layout->devices, layout_compare_addresses);
    number_intel_gpus(layout);
    EACH (device, layout->devices)
        if (product_of_model(device->model))
            device->name = product_of_model(device->model)->name;
}

/* The x86 back end runs on every CPU in turn, where it would interrupt each rank. The two plug-ins
 * add only names and a parser, and take longer to load than all else does to read. */
static void keep_to_sysfs(void)
{
    setenv("HWLOC_PLUGINS_BLACKLIST",
           format("hwloc_pci,hwloc_xml_libxml,%s", either(getenv("HWLOC_PLUGINS_BLACKLIST"), "")),
           1);
    if (getenv("HWLOC_COMPONENTS"))
        setenv("HWLOC_COMPONENTS", format("-x86,%s", getenv("HWLOC_COMPONENTS")), 1);
}

void topology_probe(Layout *layout, const char *xml, TopologyUse use)
{
    bool for_placement = use == TOPOLOGY_FOR_PLACEMENT;
    /* A site that gives hwloc a file has a reason not to trust sysfs. */
    if (use == TOPOLOGY_BESIDE_JOBS && getenv("HWLOC_XMLFILE"))
        use = TOPOLOGY_FOR_CHECK;
    if (use == TOPOLOGY_BESIDE_JOBS)
        keep_to_sysfs();
    hwloc_topology_t topology;
    if (hwloc_get_api_version() >> 16 != HWLOC_API_VERSION >> 16 ||
        hwloc_topology_init(&topology) != 0) {
        layout->error =
            "the hwloc library is of another major version than gpumuster was built with";
        return;
    }
    XmlExport export = xml ? xml_export_prepare(xml) : (XmlExport){0};
    if (load(topology, &export, use, &layout->error)) {
        layout->cpus = list_of(hwloc_topology_get_topology_cpuset(topology));
        layout->allowed = list_of(hwloc_topology_get_allowed_cpuset(topology));
        list_domains(topology, layout);
        if (for_placement)
            list_cores(topology, layout);
        list_devices(topology, &export, layout, use);
        if (for_placement)
            number_cores(topology, layout);
    }
    hwloc_topology_destroy(topology);
}
