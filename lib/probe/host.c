#include "probe/host.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "probe/kfd.h"
#include "probe/pci.h"
#include "probe/ports.h"
#include "probe/sysroot.h"
#include "util/file.h"

static const char *module_version(void)
{
    Texts parts = words(file_text(system_path("/proc/driver/nvidia/version")), " \n");
    EACH (part, parts)
        if (matches(part, "[0-9][0-9][0-9]*([0-9]).+([0-9.])"))
            return part;
    return NULL;
}

/* What follows the address in ": 79, ..." or ": 20034, Non-fatal, ...". NULL if it is no number. */
static const char *event_in(const char *rest)
{
    size_t digits = strspn(rest, "0123456789");
    bool minor = strcasestr(rest, " nonfatal") || strcasestr(rest, " non-fatal");
    return digits ? format("%.*s%s", (int)digits, rest, minor ? " non-fatal" : "") : NULL;
}

/* "NVRM: Xid (PCI:0000:3b:00): 79, ..." or "nvidia-nvswitch2: SXid (PCI:0000:07:00.0): 20034, ..."
 */
static void note_log_line(Node *node, const char *line)
{
    if (contains(line, "NVRM: loading NVIDIA")) {
        node->sxids = (Texts){0};
        EACH (gpu, node->bus)
            gpu->xids = (Texts){0};
    }
    const char *xid = strstr(line, "Xid ("), *end = xid ? strstr(xid, "): ") : NULL;
    if (!end)
        return;
    const char *address = xid + strlen("Xid ("), *event = event_in(end + strlen("): "));
    address += starts_with(address, "PCI:") ? strlen("PCI:") : 0;
    if (contains(line, ": SXid ("))
        texts_add_once(&node->sxids, event);
    else if (contains(line, "NVRM: Xid ("))
        EACH (gpu, node->bus)
            if (starts_with(gpu->pci, text_slice(address, (size_t)(end - address))))
                texts_add_once(&gpu->xids, event);
}

static void read_kernel_log(Node *node)
{
    int fd = open(system_path("/dev/kmsg"), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    FILE *log = fd >= 0 ? fdopen(fd, "r") : NULL;
    if (!log)
        return;
    char buffer[16384], line[8192]; /* a read must have room for a whole record */
    setvbuf(log, buffer, _IOFBF, sizeof buffer);
    for (errno = 0; fgets(line, sizeof line, log) || errno == EPIPE; errno = 0) {
        node->kernel_log_read = true;
        if (errno != EPIPE) /* EPIPE: the oldest records were overwritten meanwhile */
            note_log_line(node, line);
    }
    fclose(log);
}

/* An x86 CPU says so among its flags. */
static bool has_hypervisor(void)
{
    FILE *cpus = fopen(system_path("/proc/cpuinfo"), "re");
    if (!cpus)
        return false;
    char line[8192] = "";
    while (fgets(line, sizeof line, cpus) && *line != '\n' && !starts_with(line, "flags"))
        continue;
    fclose(cpus);
    return contains(line, " hypervisor");
}

static void list_addresses(Node *node)
{
    struct ifaddrs *interfaces;
    if (getifaddrs(&interfaces) != 0)
        return;
    for (const struct ifaddrs *interface = interfaces; interface; interface = interface->ifa_next) {
        char address[INET_ADDRSTRLEN];
        if (interface->ifa_addr && interface->ifa_addr->sa_family == AF_INET &&
            (interface->ifa_flags & (IFF_UP | IFF_LOOPBACK)) == IFF_UP &&
            inet_ntop(AF_INET, &((const struct sockaddr_in *)interface->ifa_addr)->sin_addr,
                      address, sizeof address))
            APPEND(node->addresses, format("%s=%s", address, interface->ifa_name));
    }
    freeifaddrs(interfaces);
}

/* A line of /proc/net/tcp is "N: ADDRESS:PORT REMOTE STATE ...", in hexadecimal; 0A is LISTEN. */
static void list_false_displays(Node *node, const char *table)
{
    enum { FIRST_PORT = 6000, DISPLAYS = 10 };
    Texts lines = words(file_text(system_path(table)), "\n");
    EACH (line, lines) {
        Texts fields = words(line, " :");
        if (fields.count < 6 || !same(fields.at[5], "0A"))
            continue;
        long display = strtol(fields.at[2], NULL, 16) - FIRST_PORT;
        if (display >= 0 && display < DISPLAYS &&
            !file_exists(system_path(format("/tmp/.X11-unix/X%ld", display))))
            texts_add_once(&node->false_displays, format("%ld", FIRST_PORT + display));
    }
}

static long long shared_memory_room(void)
{
    struct statvfs space;
    if (access("/dev/shm", W_OK) != 0 || statvfs("/dev/shm", &space) != 0)
        return 0;
    double room = (double)space.f_bavail * (double)space.f_frsize;
    return space.f_blocks && room < 1e15 ? (long long)room : UNKNOWN; /* else it has no limit */
}

static void probe_amdgpu(Node *node)
{
    Kfd kfd = kfd_read();
    node->amdgpu_version = file_text(system_path("/sys/module/amdgpu/version"));
    EACH (gpu, node->bus)
        gpu->not_in_kfd = kfd.whole && same(gpu->driver, "amdgpu") && !FIND(kfd.devices, gpu->pci);
}

void host_list_devices(Node *node)
{
    pci_list_gpus(node);
    node->driver = module_version();
    probe_amdgpu(node);
    rdma_list_ports(node);
}

void host_probe(Node *node)
{
    host_list_devices(node);
    if (node->bus.count)
        read_kernel_log(node);
    node->virtual_machine = (node->bus.count || node->ports.count) && has_hypervisor();
    list_addresses(node);
    list_false_displays(node, "/proc/net/tcp");
    list_false_displays(node, "/proc/net/tcp6");
    node->launcher.mpicc = file_real_path(file_in_path("mpicc"));
    node->shm_free_bytes = shared_memory_room();
}

void host_recount(Node *node)
{
    rdma_recount(node);
    EACH (gpu, node->bus)
        if (gpu->aer.corrected >= 0)
            pci_read_errors(gpu->pci, &gpu->aer);
}
