#include "report/topo.h"

#include "report/report.h"
#include "report/table.h"
#include "util/groups.h"

/* GPUs and then NICs, as the matrix lists them. */
static DeviceList in_matrix_order(const Layout *layout)
{
    DeviceList devices = layout_gpus_in_order(layout), nics = layout_devices(layout, DEVICE_NIC);
    EACH (nic, nics)
        APPEND(devices, nic);
    return devices;
}

/* By the runtime's numbers where they are known, else in bus order. */
static const char *label_of(const Layout *layout, const Device *device)
{
    if (device->kind == DEVICE_GPU && layout_is_numbered(layout))
        return device->slices > 1
                   ? format("GPU%lld-%lld", device->index, device->index + device->slices - 1)
                   : format("GPU%lld", device->index);
    int number = 0;
    EACH (other, layout->devices) {
        if (same(other->pci, device->pci))
            break;
        number += other->kind == device->kind;
    }
    return format("%s%d", device->kind == DEVICE_GPU ? "GPU" : "NIC", number);
}

static const char *remark_on(const Device *device)
{
    if (device->slices > 0)
        return format(" (%s)", counted(device->slices,
                                       device->vendor == VENDOR_INTEL ? "tile" : "partition"));
    return layout_is_fast_nic(device) ? format(" (%s)", either(device->network, "RDMA")) : "";
}

/* Prints `devices`, which share their first `depth` bridges. A bridge shows where the tree forks.
 */
static void print_branch(FILE *out, const Layout *layout, const Group *devices, size_t depth,
                         int indent)
{
    Groups below = {0};
    EACH (item, devices->items) {
        const Device *device = item;
        if (depth < device->bridges.count)
            groups_add(&below, device->bridges.at[depth], device);
        else
            fprintf(out, "%*s%s  %s  %s%s\n", indent, "", label_of(layout, device), device->pci,
                    printable(either(device->name, either(device->model, ""))), remark_on(device));
    }
    EACH (bridge, below) {
        const Device *first = bridge->items.at[0];
        bool forks = false;
        EACH (item, bridge->items) {
            const Device *device = item;
            forks |= depth + 1 < device->bridges.count && depth + 1 < first->bridges.count &&
                     !same(device->bridges.at[depth + 1], first->bridges.at[depth + 1]);
        }
        bool shown = depth == 0 || forks;
        if (shown)
            fprintf(out, "%*s%s %s\n", indent, "", depth ? "PCIe switch" : "Host bridge",
                    bridge->key);
        print_branch(out, layout, bridge, depth + 1, indent + 2 * shown);
    }
}

static void print_devices_at(FILE *out, const Layout *layout, long long package, long long numa,
                             int indent)
{
    Group here = {0};
    EACH (device, layout->devices) {
        const Domain *home = NULL;
        EACH (domain, layout->domains)
            home = domain->numa == device->numa ? domain : home;
        if (home ? home->numa == numa : numa < 0 && device->package == package)
            APPEND(here.items, device);
    }
    print_branch(out, layout, &here, 0, indent);
}

static void print_tree(FILE *out, const Layout *layout)
{
    fprintf(out, "Machine  CPUs %s\n", either(layout->cpus, "unknown"));
    Groups packages = {0};
    EACH (domain, layout->domains)
        groups_add(&packages, format("%lld", domain->package), domain);
    EACH (device, layout->devices)
        if (device->package >= 0 && device->numa < 0)
            groups_get(&packages, format("%lld", device->package));
    EACH (package, packages) {
        long long number = parse_count(package->key);
        if (number >= 0)
            fprintf(out, "  Package %lld\n", number);
        EACH (item, package->items) {
            const Domain *domain = item;
            fprintf(out, "    NUMA node %lld  CPUs %s%s\n", domain->numa, domain->cpus,
                    domain->cores > 0 ? format("  %s", counted(domain->cores, "core")) : "");
            print_devices_at(out, layout, number, domain->numa, 6);
        }
        if (number >= 0)
            print_devices_at(out, layout, number, UNKNOWN, 4);
    }
    print_devices_at(out, layout, UNKNOWN, UNKNOWN, 2);
}

static void print_matrix(FILE *out, const Layout *layout)
{
    DeviceList devices = in_matrix_order(layout);
    Texts headings = {0};
    APPEND(headings, "");
    EACH (device, devices)
        APPEND(headings, label_of(layout, device));
    APPEND(headings, "CPUS");
    APPEND(headings, "NUMA");
    Table *table = table_new(headings);
    EACH (row, devices) {
        Texts cells = {0};
        APPEND(cells, label_of(layout, row));
        EACH (column, devices)
            APPEND(cells, layout_connection(row, column));
        APPEND(cells, row->cpus);
        APPEND(cells, row->numa >= 0 ? format("%lld", row->numa) : NULL);
        table_add(table, cells.at);
    }
    fputc('\n', out);
    table_print(table, out);
    report_paragraph(out, "",
                     "NV# NVLinks; XGMI AMD's xGMI; XE Intel's Xe Link; PIX one PCIe switch; PXB "
                     "several; PHB a host bridge; NODE host "
                     "bridges of one NUMA node; SYS the link between NUMA nodes.");
}

static void print_placement(FILE *out, const Layout *layout, const Seat *seats, size_t ranks)
{
    Table *table = table_new(split(">LOCAL RANK,GPU,PCI,CPUS,NIC", ","));
    for (size_t rank = 0; rank < ranks; rank++) {
        const Seat *seat = &seats[rank];
        Texts labels = {0}, addresses = {0};
        EACH (gpu, seat->gpus) {
            APPEND(labels, label_of(layout, gpu));
            APPEND(addresses, gpu->pci);
        }
        Texts nics = layout_nic_names(seat->nics);
        table_add(table,
                  (const char *[]){format("%zu", rank), labels.count ? join(labels, ",") : NULL,
                                   labels.count ? join(addresses, ",") : NULL, seat->cpus,
                                   nics.count ? join(nics, ",") : NULL});
    }
    fputc('\n', out);
    table_print(table, out);
}

void report_topo_text(FILE *out, const Layout *layout, const Seat *seats, size_t ranks)
{
    print_tree(out, layout);
    if (layout_devices(layout, DEVICE_GPU).count)
        print_matrix(out, layout);
    else
        fputs("\nThe topology has no GPU.\n", out);
    if (ranks)
        print_placement(out, layout, seats, ranks);
}

static json_t *devices_array(const Layout *layout, DeviceKind kind)
{
    json_t *array = json_array();
    DeviceList listed = layout_devices(layout, kind), all = in_matrix_order(layout);
    EACH (device, listed) {
        json_t *object = record_to_json(Device_type(), device), *connections = json_object();
        EACH (other, all)
            json_object_set_new(connections, other->pci,
                                json_string(layout_connection(device, other)));
        json_object_set_new(object, "connections", connections);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *seat_object(const Seat *seat, size_t rank)
{
    json_t *object = json_pack("{sI}", "local_rank", (json_int_t)rank), *all = json_array(),
           *indexes = json_array(), *nics = json_array();
    EACH (gpu, seat->gpus) {
        json_array_append_new(all, json_string(gpu->pci));
        if (gpu->index >= 0)
            json_array_append_new(indexes, json_integer(gpu->index));
    }
    Texts names = layout_nic_names(seat->nics);
    EACH (name, names)
        json_array_append_new(nics, json_text(name));
    if (seat->gpus.count)
        json_object_set(object, "pci", json_array_get(all, 0));
    json_object_set_new(object, "gpus", all);
    json_object_set_new(object, "indexes", indexes);
    if (seat->cpus)
        json_object_set_new(object, "cpus", json_string(seat->cpus));
    if (names.count)
        json_object_set(object, "nic", json_array_get(nics, 0));
    json_object_set_new(object, "nics", nics);
    return object;
}

void report_topo_json(FILE *out, const Layout *layout, const Seat *seats, size_t ranks)
{
    json_t *document = record_to_json(Layout_type(), layout), *placement = json_array();
    json_object_del(document, "devices");
    json_object_del(document, "cores");
    json_object_set_new(document, "gpus", devices_array(layout, DEVICE_GPU));
    json_object_set_new(document, "nics", devices_array(layout, DEVICE_NIC));
    for (size_t rank = 0; rank < ranks; rank++)
        json_array_append_new(placement, seat_object(&seats[rank], rank));
    json_object_set_new(document, "placement", placement);
    json_dumpf(document, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    fputc('\n', out);
    json_decref(document);
}
