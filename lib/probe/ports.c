#include "probe/ports.h"

#include <dlfcn.h>

#include "probe/pci.h"
#include "probe/sysroot.h"
#include "util/file.h"

/* Each read may be a command to the firmware, so these are few. InfiniBand's own counters are
 * narrow, and stop at their highest value; the others differ by driver. */
static const struct {
    const char *file;
    long long highest;
} counters[] = {
    {"counters/symbol_error", 65535},
    {"counters/port_rcv_errors", 65535},
    {"counters/link_error_recovery", 255},
    {"counters/link_downed", 255},
    {"counters/local_link_integrity_errors", 15},
    {"hw_counters/local_ack_timeout_err"},
    {"hw_counters/packet_seq_err"},
    {"hw_counters/rnr_nak_retry_err"},
    {"hw_counters/rcvd_seq_err"},
    {"hw_counters/completer_retry_err"},
    {"hw_counters/rx_drops"},
    {"hw_counters/retrans_timeout_events"},
};

static const char *attribute(const char *folder, const char *name)
{
    return file_text(format("%s/%s", folder, name));
}

static void read_counters(Port *port, const char *folder, bool again)
{
    for (size_t i = 0; i < COUNT_OF(counters); i++) {
        long long total = parse_count(attribute(folder, counters[i].file));
        if (total <= 0 || total > 1000000000000000)
            continue;
        PortCounter *counter = FIND(port->counters, base_name(counters[i].file));
        long long first = counter ? counter->total : 0;
        if (!counter) {
            counter = NEW(PortCounter);
            APPEND(port->counters, counter);
        }
        *counter = (PortCounter){.name = base_name(counters[i].file),
                                 .total = total,
                                 .increase = again && total > first ? total - first : UNKNOWN,
                                 .physical = counters[i].highest,
                                 .saturated = total == counters[i].highest};
    }
}

/* "ACTIVE" from "4: ACTIVE". */
static const char *state_in(const char *text)
{
    const char *colon = text ? strchr(text, ':') : NULL;
    return colon ? text_trim(colon + 1) : text;
}

static const char *name_of(const char *folder)
{
    return format("%s:%s", base_name(dir_name(dir_name(folder))), base_name(folder));
}

static void read_device(Port *port, const char *adapter)
{
    const char *device = base_name(file_real_path(format("%s/device", adapter)));
    port->driver = base_name(file_real_path(format("%s/device/driver", adapter)));
    if (!matches(device, "+([0-9a-f]):??:??.?"))
        return;
    port->pci = device;
    port->links = pci_links(device);
    pci_read_errors(device, &port->aer);
}

/* Slingshot has no verbs. Its link is that of its Ethernet interface. */
static Port *read_slingshot(const char *adapter)
{
    Texts interfaces = file_glob(adapter, "device/net/*");
    const char *interface = interfaces.at[0];
    long long mbit = parse_count(attribute(interface, "speed"));
    Port *port = NEW(Port);
    port->name = format("%s:1", base_name(adapter));
    port->active = port->link_up = same(attribute(interface, "operstate"), "up");
    port->state = port->active ? "ACTIVE" : "DOWN";
    port->rate_gbit = mbit > 0 ? (double)mbit / 1000 : UNKNOWN;
    port->link_layer = "Slingshot";
    read_device(port, adapter);
    return port;
}

static Port *read_port(const char *folder, const char *gid_index)
{
    const char *adapter = dir_name(dir_name(folder));
    Port *port = NEW(Port);
    port->name = name_of(folder);
    port->state = state_in(attribute(folder, "state"));
    port->active = contains(port->state, "ACTIVE");
    port->link_up = same(state_in(attribute(folder, "phys_state")), "LinkUp");
    double rate = strtod(either(attribute(folder, "rate"), ""), NULL);
    port->rate_gbit = rate > 0 ? rate : UNKNOWN;
    port->link_layer = attribute(folder, "link_layer");
    port->firmware = attribute(adapter, "fw_ver");
    read_device(port, adapter);
    port->gid_missing =
        gid_index && same(port->link_layer, "Ethernet") &&
        matches(either(attribute(folder, format("gids/%lld", parse_count(gid_index))), "0"),
                "+([0:])");
    if (port->active || port->link_up)
        read_counters(port, folder, false);
    return port;
}

static Texts port_folders(void)
{
    return file_glob(system_path("/sys/class/infiniband"), "*/ports/*");
}

void rdma_list_ports(Node *node)
{
    const NcclSetting *filed = FIND(node->nccl_settings, "NCCL_IB_GID_INDEX");
    const char *gid_index = either(getenv("NCCL_IB_GID_INDEX"), filed ? filed->value : NULL);
    Texts folders = port_folders(),
          slingshots = file_glob(system_path("/sys/class/cxi"), "cxi[0-9]*");
    EACH (folder, folders)
        APPEND(node->ports, read_port(folder, parse_count(gid_index) >= 0 ? gid_index : NULL));
    EACH (adapter, slingshots)
        if (file_glob(adapter, "device/net/*").count)
            APPEND(node->ports, read_slingshot(adapter));
    node->verbs_missing =
        folders.count && (!file_glob(system_path("/dev/infiniband"), "uverbs*").count ||
                          !dlopen("libibverbs.so.1", RTLD_LAZY));
}

void rdma_recount(Node *node)
{
    Texts folders = port_folders();
    EACH (folder, folders) {
        Port *port = FIND(node->ports, name_of(folder));
        if (!port || !(port->active || port->link_up))
            continue;
        read_counters(port, folder, true);
        if (port->aer.corrected >= 0)
            pci_read_errors(port->pci, &port->aer);
    }
}
