#include "probe/kfd.h"

#include <errno.h>
#include <unistd.h>

#include "model/gpu.h"
#include "probe/pci.h"
#include "probe/sysroot.h"
#include "util/file.h"

enum { LINK_XGMI = 11, FUNCTION_BITS = 7 };

unsigned long long kfd_property(const char *properties, const char *name)
{
    size_t length = strlen(name);
    for (const char *line = properties; line && *line; line += strspn(line, "\n")) {
        if (strncmp(line, name, length) == 0 && line[length] == ' ')
            return strtoull(line + length, NULL, 10);
        line = strchrnul(line, '\n');
    }
    return 0;
}

static unsigned property32(const char *properties, const char *name)
{
    return (unsigned)kfd_property(properties, name);
}

static const char *address_at(const KfdDevice *device, unsigned function)
{
    return pci_address((unsigned)device->domain, device->location >> 8 & 0xff,
                       device->location >> 3 & 0x1f, function);
}

KfdDevice *kfd_parse_device(const char *properties)
{
    unsigned simds = property32(properties, "simd_count"),
             simds_per_unit = property32(properties, "simd_per_cu"),
             version = property32(properties, "gfx_target_version");
    unsigned long long id = kfd_property(properties, "unique_id"),
                       hive = kfd_property(properties, "hive_id");
    if (!simds)
        return NULL;
    KfdDevice *device = allocate(sizeof *device);
    *device = (KfdDevice){.model = format("%04x:%04x", property32(properties, "vendor_id"),
                                          property32(properties, "device_id")),
                          .uuid = id ? format("GPU-%016llx", id) : "",
                          .hive = hive ? format("%016llx", hive) : NULL,
                          .domain = property32(properties, "domain"),
                          .location = property32(properties, "location_id"),
                          .render_minor = property32(properties, "drm_render_minor"),
                          .compute_units = UNKNOWN,
                          .number = UNKNOWN};
    if (simds_per_unit)
        device->compute_units = simds / simds_per_unit;
    if (version) /* 90010 is gfx90a */
        device->target = format("gfx%u%x%x", version / 10000, version / 100 % 100, version % 100);
    device->partition = device->location & FUNCTION_BITS;
    device->pci = address_at(device, 0);
    return device;
}

/* A virtual function may really have the number that otherwise stands for a partition. */
static void keep_real_function(KfdDevice *device)
{
    const char *exact = address_at(device, (unsigned)device->partition);
    if (device->partition && same(pci_driver(exact), "amdgpu")) {
        device->pci = exact;
        device->partition = 0;
    }
}

static int refusal_of(const char *file)
{
    return access(system_path(file), R_OK | W_OK) == 0 ? 0 : errno;
}

/* ROCm passes over a render node that is absent or that a cgroup denies. It does not start at all
 * if the mode of one keeps the user out. */
static void number_devices(Kfd *kfd)
{
    KfdDeviceList usable = {0};
    EACH (device, kfd->devices) {
        int refusal = refusal_of(format("/dev/dri/renderD%lld", device->render_minor));
        if (refusal == EACCES)
            return;
        if (!refusal)
            APPEND(usable, device);
    }
    if (!usable.count || refusal_of("/dev/kfd"))
        return;
    kfd->usable = usable;
    for (size_t i = 0; i < usable.count; i++)
        usable.at[i]->number = (long long)i;
}

Kfd kfd_read(void)
{
    Texts folders = file_glob(system_path("/sys/class/kfd/kfd/topology/nodes"), "[0-9]*");
    SORT(folders, texts_compare);
    Kfd kfd = {.whole = folders.count > 0};
    EACH (folder, folders) {
        const char *properties = file_text(format("%s/properties", folder));
        KfdDevice *device = kfd_parse_device(properties);
        if (device) {
            device->folder = folder;
            keep_real_function(device);
            APPEND(kfd.devices, device);
        } else if (kfd_property(properties, "cpu_cores_count")) {
            APPEND(kfd.cpu_nodes, base_name(folder));
        }
        kfd.whole &= contains(properties, "simd_count ");
    }
    number_devices(&kfd);
    return kfd;
}

Texts kfd_uuids(KfdDeviceList devices)
{
    Texts uuids = {0};
    EACH (device, devices)
        APPEND(uuids, device->uuid);
    return uuids;
}

const char *kfd_partition_mode(const KfdDevice *device)
{
    const char *mode = pci_attribute(device->pci, "current_compute_partition");
    return matches(mode, "?PX") ? mode : NULL;
}

bool kfd_is_partition(const Kfd *kfd, const KfdDevice *device)
{
    EACH (other, kfd->devices)
        if (other->partition && same(other->pci, device->pci))
            return true;
    /* A cgroup may leave only a GPU's first partition. */
    return matches(kfd_partition_mode(device), "[!S]PX");
}

/* The name of the node that a link leads to, if it is xGMI. */
static const char *xgmi_end(const char *file)
{
    const char *link = file_text(file);
    return kfd_property(link, "type") == LINK_XGMI ? format("%llu", kfd_property(link, "node_to"))
                                                   : NULL;
}

/* A GPU's first link is the one to its CPU. */
bool kfd_is_on_cpus_fabric(const Kfd *kfd, const KfdDevice *device)
{
    return texts_contain(kfd->cpu_nodes,
                         xgmi_end(format("%s/io_links/0/properties", device->folder)));
}

Texts kfd_xgmi_peers(const Kfd *kfd, const KfdDevice *device)
{
    Texts files = file_glob(device->folder, "io_links/*/properties"), peers = {0};
    EACH (file, files) {
        const char *end = xgmi_end(file);
        EACH (other, kfd->devices)
            if (same(base_name(other->folder), end) && !same(other->pci, device->pci))
                texts_add_once(&peers, other->pci);
    }
    SORT(peers, texts_compare);
    return peers;
}

long long kfd_memory_bytes(const KfdDevice *device)
{
    unsigned long long bytes = kfd_property(
        file_text(format("%s/mem_banks/0/properties", device->folder)), "size_in_bytes");
    return bytes && bytes < 1ULL << 48 ? (long long)bytes : UNKNOWN;
}
