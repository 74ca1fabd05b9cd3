#include "mpi/traffic.h"

#include "util/file.h"

enum { MOST_LAYERS = 4 }; /* a VLAN on a bridge on a bond on a port */

static long long bytes_in(const char *counter)
{
    /* An RDMA port counts words of four bytes. */
    return parse_count(file_text(counter)) % (1LL << 60) *
           (contains(counter, "port_xmit_data") ? 4 : 1);
}

/* What has no counter cannot be called idle. */
static void watch(Traffic *traffic, const char *name, const char *counter)
{
    long long bytes = bytes_in(counter);
    if (bytes < 0)
        return;
    APPEND(traffic->names, name);
    APPEND(traffic->counters, counter);
    numbers_add(&traffic->bytes, bytes);
}

/* Such an interface, or a bond or VLAN over one, does not count what bypasses the kernel. */
static bool lies_on_rdma(const char *interface)
{
    const char *below = "";
    for (int layer = 0; layer < MOST_LAYERS; layer++, below = format("%slower_*/", below))
        if (file_glob(interface, format("%sdevice/infiniband", below)).count ||
            file_glob(interface, format("%sdevice/cxi", below)).count)
            return true;
    return false;
}

Traffic traffic_read(const char *classes)
{
    Traffic traffic = {0};
    Texts ports = file_glob(classes, "infiniband/*/ports/*"),
          interfaces = file_glob(classes, "net/*");
    EACH (port, ports) {
        const char *standard = format("%s/counters/port_xmit_data", port);
        if (contains(file_text(format("%s/state", port)), "ACTIVE"))
            watch(&traffic, format("%s:%s", base_name(dir_name(dir_name(port))), base_name(port)),
                  file_exists(standard) ? standard : format("%s/hw_counters/tx_bytes", port));
    }
    EACH (interface, interfaces)
        if (same(file_text(format("%s/operstate", interface)), "up") && !lies_on_rdma(interface))
            watch(&traffic, base_name(interface), format("%s/statistics/tx_bytes", interface));
    return traffic;
}

Texts traffic_idle(Traffic before, double bytes_sent)
{
    Texts idle = {0};
    for (size_t i = 0; i < before.names.count; i++)
        if ((double)(bytes_in(before.counters.at[i]) - before.bytes.at[i]) < bytes_sent / 50)
            APPEND(idle, before.names.at[i]);
    return idle;
}
