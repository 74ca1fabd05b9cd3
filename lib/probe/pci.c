#include "probe/pci.h"

#include <endian.h>
#include <fcntl.h>
#include <unistd.h>

#include "model/products.h"
#include "probe/sysroot.h"
#include "util/file.h"

const char *pci_folder(const char *address)
{
    return system_path(format("/sys/bus/pci/devices/%s", address));
}

const char *pci_attribute(const char *address, const char *name)
{
    return address ? file_text(format("%s/%s", pci_folder(address), name)) : NULL;
}

static unsigned hex_attribute(const char *address, const char *name)
{
    return (unsigned)strtoul(either(pci_attribute(address, name), "0"), NULL, 16);
}

Vendor pci_vendor(unsigned id)
{
    for (Vendor vendor = 1; vendor < Vendor_names.count; vendor++)
        if (vendor_kinds[vendor].pci_id == id)
            return vendor;
    return VENDOR_NONE;
}

const char *pci_driver(const char *address)
{
    return base_name(file_real_path(format("%s/driver", pci_folder(address))));
}

PciIdentity pci_identify(const char *address)
{
    return (PciIdentity){address, hex_attribute(address, "vendor"),
                         hex_attribute(address, "device"), hex_attribute(address, "class") >> 8};
}

const char *pci_model(PciIdentity identity)
{
    return format("%04x:%04x", identity.vendor, identity.device);
}

/* VENDOR_NONE unless it is a GPU that computes. */
static Vendor gpu_vendor(PciIdentity identity)
{
    Vendor vendor = pci_vendor(identity.vendor);
    bool computes = identity.class_id >> 8 == 0x03; /* a display controller */
    if (vendor == VENDOR_AMD) /* 0x1200 is an accelerator, and 0x515e the ES1000 console */
        computes = (computes || identity.class_id == 0x1200) && identity.device != 0x515e;
    /* The one inside the CPU is always here. A virtual machine may put any GPU on that bus. */
    if (vendor == VENDOR_INTEL && same(identity.address, "0000:00:02.0"))
        computes = product_of_model(pci_model(identity));
    return computes ? vendor : VENDOR_NONE;
}

/* To the bus, these are Ethernet adapters like the one for management. */
static const char *network_of(const char *model)
{
    if (matches(model, "@(17db:0501|1590:0501|1590:0371)"))
        return "Slingshot";
    return matches(model, "1d0f:efa?") ? "EFA" : NULL;
}

Device *pci_classify(PciIdentity identity)
{
    Vendor vendor = gpu_vendor(identity);
    bool infiniband = identity.class_id == 0x0207 || identity.class_id == 0x0c06;
    if (!vendor && identity.class_id >> 8 != 0x02 && !infiniband)
        return NULL;
    Device *device = NEW(Device);
    device->pci = identity.address;
    device->kind = vendor ? DEVICE_GPU : DEVICE_NIC;
    device->vendor = vendor;
    device->model = pci_model(identity);
    device->rdma = infiniband;
    device->network = network_of(device->model);
    return device;
}

const char *pci_find(Vendor vendor, unsigned bus, unsigned device, unsigned function)
{
    Texts paths = file_glob(system_path("/sys/bus/pci/devices"),
                            format("*:%02x:%02x.%x", bus, device, function)),
          found = {0};
    EACH (path, paths)
        if (hex_attribute(base_name(path), "vendor") == vendor_kinds[vendor].pci_id)
            APPEND(found, base_name(path));
    return found.count == 1 ? found.at[0] : NULL;
}

/* A slot holds the device itself or a bridge above it; the nearest one counts. */
static const char *slot_of(const char *address)
{
    const char *path = file_real_path(pci_folder(address)), *slot = NULL, *nearest = NULL;
    Texts files = file_glob(system_path("/sys/bus/pci/slots"), "*/address");
    EACH (file, files) {
        const char *at = path ? strstr(path, format("/%s.", either(file_text(file), "?"))) : NULL;
        if (at && (!nearest || at > nearest)) {
            nearest = at;
            slot = base_name(dir_name(file));
        }
    }
    return slot;
}

static long long generation(const char *address, const char *name)
{
    static const double transfers[] = {2.5, 5, 8, 16, 32, 64, 128};
    double speed = strtod(either(pci_attribute(address, name), ""), NULL);
    for (size_t i = 0; i < COUNT_OF(transfers); i++)
        if (speed == transfers[i])
            return (long long)i + 1;
    return UNKNOWN;
}

static long long width(const char *address, const char *name)
{
    long long lanes = parse_count(pci_attribute(address, name));
    return lanes >= 1 && lanes <= 32 ? lanes : UNKNOWN;
}

static long long least(long long a, long long b)
{
    return a < b ? a : b;
}

/* From the root port down to the device itself. */
static Texts chain_to(const char *address)
{
    Texts parts = words(address ? file_real_path(pci_folder(address)) : NULL, "/"), chain = {0};
    EACH (part, parts)
        if (matches(part, "+([0-9a-f]):??:??.?"))
            APPEND(chain, part);
    return chain;
}

Texts pci_bridges(const char *address)
{
    Texts chain = chain_to(address), bridges = {0};
    if (chain.count) /* the host bridge goes by its domain and bus */
        APPEND(bridges, text_slice(chain.at[0], strlen(chain.at[0]) - strlen(":00.0")));
    for (size_t i = 0; i + 1 < chain.count; i++)
        APPEND(bridges, chain.at[i]);
    return bridges;
}

HopList pci_links(const char *address)
{
    HopList links = {0};
    Texts chain = chain_to(address);
    /* Upwards, devices pair off across links; between two pairs lies the inside of a switch. */
    for (long long i = (long long)chain.count - 1; i >= 0; i -= 2) {
        Hop *hop = NEW(Hop);
        hop->pci = chain.at[i];
        hop->generation = generation(hop->pci, "current_link_speed");
        hop->width = width(hop->pci, "current_link_width");
        hop->max_generation = generation(hop->pci, "max_link_speed");
        hop->max_width = width(hop->pci, "max_link_width");
        if (i > 0) {
            hop->port = chain.at[i - 1];
            hop->max_generation =
                least(hop->max_generation, generation(hop->port, "max_link_speed"));
            hop->max_width = least(hop->max_width, width(hop->port, "max_link_width"));
        }
        if (hop->generation > 0 && hop->width > 0)
            APPEND(links, hop);
    }
    return links;
}

/* The last line of such a file is "TOTAL_ERR_COR 3". A link's errors show at either end. */
static long long count_errors(Texts chain, const char *file)
{
    long long sum = UNKNOWN;
    for (size_t i = chain.count > 2 ? chain.count - 2 : 0; i < chain.count; i++) {
        const char *total = strstr(either(pci_attribute(chain.at[i], file), ""), "TOTAL_ERR_");
        long long count = total ? parse_count(text_trim(strchrnul(total, ' '))) : UNKNOWN;
        if (count >= 0)
            sum = sum < 0 ? count : sum + count;
    }
    return sum;
}

void pci_read_errors(const char *address, Aer *aer)
{
    Aer first = *aer;
    Texts chain = chain_to(address);
    aer->corrected = count_errors(chain, "aer_dev_correctable");
    aer->non_fatal = count_errors(chain, "aer_dev_nonfatal");
    aer->fatal = count_errors(chain, "aer_dev_fatal");
    long long increase = aer->corrected - first.corrected + aer->non_fatal - first.non_fatal +
                         aer->fatal - first.fatal;
    if (first.corrected >= 0 && increase > 0)
        aer->increase = increase;
}

static uint32_t config_word(int fd, unsigned offset)
{
    uint32_t word;
    return pread(fd, &word, sizeof word, offset) == sizeof word ? le32toh(word) : 0;
}

/* Only root can read as far as the list of extended capabilities. */
static bool redirects_peers(const char *port)
{
    enum { FIRST = 0x100, MOST_CAPABILITIES = 64, ACS = 0x000d, REQUEST_REDIRECT = 0x4 };
    int fd = open(format("%s/config", pci_folder(port)), O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    bool redirects = false;
    for (unsigned offset = FIRST, seen = 0; offset >= FIRST && seen < MOST_CAPABILITIES; seen++) {
        uint32_t header = config_word(fd, offset);
        if ((header & 0xffff) == ACS)
            redirects = config_word(fd, offset + 4) >> 16 & REQUEST_REDIRECT;
        offset = header >> 20;
    }
    close(fd);
    return redirects;
}

static void describe_path(BusGpu *gpu)
{
    gpu->iommu = pci_attribute(gpu->pci, "iommu_group/type");
    gpu->links = pci_links(gpu->pci);
    pci_read_errors(gpu->pci, &gpu->aer);
    /* Traffic that has reached a root port has come all the way already. */
    Texts chain = chain_to(gpu->pci);
    for (size_t i = 2; i + 1 < chain.count; i += 2)
        if (redirects_peers(chain.at[i]))
            APPEND(gpu->acs, chain.at[i]);
}

void pci_list_gpus(Node *node)
{
    enum { CLASS_VGA = 0x0300, CLASS_OTHER_BRIDGE = 0x0680 };
    Texts paths = file_glob(system_path("/sys/bus/pci/devices"), "*");
    node->bus_read = paths.count > 0;
    EACH (path, paths) {
        PciIdentity identity = pci_identify(base_name(path));
        if (pci_vendor(identity.vendor) == VENDOR_NVIDIA && identity.class_id == CLASS_OTHER_BRIDGE)
            node->nvswitches = node->nvswitches < 0 ? 1 : node->nvswitches + 1;
        if (!gpu_vendor(identity) || file_exists(format("%s/physfn", path)))
            continue;
        BusGpu *gpu = NEW(BusGpu);
        gpu->pci = identity.address;
        gpu->vendor = gpu_vendor(identity);
        gpu->model = pci_model(identity);
        gpu->headless = identity.class_id != CLASS_VGA;
        gpu->driver = pci_driver(gpu->pci);
        gpu->slot = slot_of(gpu->pci);
        describe_path(gpu);
        APPEND(node->bus, gpu);
    }
}
