/* libOpenCL.so.1 with AMD's or Intel's platform, as far as a passive check calls it. Its GPUs are
 * those of the node's sysfs: KFD's nodes, or else the bus. Node words: platforms=N offers each GPU
 * N times; anonymous=1 hides where; omit=N leaves out the Nth; tiles=N divides each of Intel's. As
 * a layer of the real loader (OPENCL_LAYERS), it makes PoCL's devices pass for those GPUs. */
#define CL_TARGET_OPENCL_VERSION 120
#pragma GCC visibility push(default)
#include <CL/cl.h>
#if __has_include(<CL/cl_layer.h>)
#include <CL/cl_layer.h>
#define AS_LAYER
#endif
#pragma GCC visibility pop

#include <unistd.h>

#include "probe/sysroot.h"
#include "scenario.h"
#include "util/file.h"

enum { DEVICE_UUID_KHR = 0x106A, DEVICE_TOPOLOGY_AMD = 0x4037, DEVICE_PCI_BUS_INFO_KHR = 0x410F };
enum { AMD = 0x1002, INTEL = 0x8086 };

typedef struct {
    cl_uint vendor, address[4];
    cl_uchar tile;
    const char *name, *uuid;
} FakeDevice;
typedef LIST(FakeDevice) FakeDevices;

static FakeDevice *add(FakeDevices *devices, FakeDevice device)
{
    APPEND(*devices, memcpy(allocate(sizeof device), &device, sizeof device));
    return devices->at[devices->count - 1];
}

static unsigned long long property(const char *text, const char *name)
{
    const char *line = strstr(format("\n%s", either(text, "")), format("\n%s ", name));
    return line ? strtoull(strchr(line, ' '), NULL, 10) : 0;
}

static void add_from_kfd(FakeDevices *devices, const char *text)
{
    cl_uint at = (cl_uint)property(text, "location_id"),
            target = (cl_uint)property(text, "gfx_target_version");
    const char *render = format("/dev/dri/renderD%llu", property(text, "drm_render_minor"));
    if (property(text, "simd_count") && access(system_path(render), W_OK) == 0 &&
        access(system_path("/dev/kfd"), W_OK) == 0)
        add(devices, (FakeDevice){AMD,
                                  {0, at >> 8, at >> 3 & 31, at & 7},
                                  .name = format("gfx%u%x%x:sramecc+:xnack-", target / 10000,
                                                 target / 100 % 100, target % 100),
                                  .uuid = format("GPU-%016llx", property(text, "unique_id"))});
}

static void add_from_bus(FakeDevices *devices, const char *path)
{
    const char *vendor = file_text(format("%s/vendor", path)),
               *driver = base_name(file_real_path(format("%s/driver", path)));
    FakeDevice device = {AMD, .name = "gfx90a:sramecc+:xnack-"};
    Texts parts = words(base_name(path), ":.");
    for (size_t i = 0; i < parts.count && i < COUNT_OF(device.address); i++)
        device.address[i] = (cl_uint)strtoul(parts.at[i], NULL, 16);
    if (same(vendor, "0x1002") && same(driver, "amdgpu"))
        add(devices, device);
    device.vendor = INTEL;
    device.name = "Intel(R) Data Center GPU Max 1550";
    int tiles = (int)scenario_number(NODE, "tiles", 1);
    for (int tile = 1; same(driver, "i915") && tile <= tiles; tile++)
        add(devices, device)->tile = tiles > 1 ? (cl_uchar)tile : 0;
}

static FakeDevices filter(FakeDevices devices, const char *variable)
{
    if (!getenv(variable))
        return devices;
    Texts entries = words(getenv(variable), ",");
    FakeDevices kept = {0};
    EACH (entry, entries) {
        size_t index = (size_t)parse_count(entry);
        for (size_t i = 0; i < devices.count; i++)
            index = starts_with(devices.at[i]->uuid, entry) ? i : index;
        if (index >= devices.count)
            break;
        APPEND(kept, devices.at[index]);
    }
    return kept;
}

static FakeDevices mask(FakeDevices devices)
{
    Texts entries = words(getenv("ZE_AFFINITY_MASK"), ",");
    FakeDevices kept = {0};
    for (size_t i = 0; i < devices.count; i++)
        if (!entries.count || texts_contain(entries, format("%zu", i)))
            APPEND(kept, devices.at[i]);
    return kept;
}

static FakeDevices list_devices(void)
{
    Texts nodes = file_glob(system_path("/sys/class/kfd/kfd/topology/nodes"), "*/properties"),
          paths = file_glob(system_path("/sys/bus/pci/devices"), "*");
    FakeDevices all = {0}, devices = {0};
    SORT(nodes, texts_compare);
    EACH (node, nodes)
        add_from_kfd(&all, file_text(node));
    EACH (path, paths)
        if (!nodes.count)
            add_from_bus(&all, path);
    for (size_t i = 0; i < all.count; i++)
        if ((double)i != scenario_number(NODE, "omit", -1))
            APPEND(devices, all.at[i]);
    if (devices.count && devices.at[0]->vendor == INTEL)
        return mask(devices);
    return filter(filter(devices, "ROCR_VISIBLE_DEVICES"), "GPU_DEVICE_ORDINAL");
}

cl_int clGetPlatformIDs(cl_uint room, cl_platform_id *platforms, cl_uint *count)
{
    *count = (cl_uint)scenario_number(NODE, "platforms", 1);
    for (cl_uint i = 0; i < *count && i < room; i++)
        platforms[i] = allocate(1);
    return CL_SUCCESS;
}

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type type, cl_uint room,
                      cl_device_id *devices, cl_uint *count)
{
    FakeDevices listed = list_devices();
    for (*count = 0; *count < listed.count && *count < room; ++*count)
        devices[*count] = (cl_device_id)listed.at[*count];
    return !platform                             ? CL_INVALID_PLATFORM
           : *count && type & CL_DEVICE_TYPE_GPU ? CL_SUCCESS
                                                 : CL_DEVICE_NOT_FOUND;
}

static cl_int answer(const void *value, size_t bytes, size_t room, void *to, size_t *size)
{
    if (to && room < bytes)
        return CL_INVALID_VALUE;
    if (to)
        memcpy(to, value, bytes);
    if (size)
        *size = bytes;
    return CL_SUCCESS;
}

cl_int clGetPlatformInfo(cl_platform_id platform, cl_platform_info what, size_t room, void *to,
                         size_t *size)
{
    const char *vendor = file_exists(system_path("/sys/bus/pci/drivers/i915"))
                             ? "Intel(R) Corporation"
                             : "Advanced Micro Devices, Inc.";
    return platform && what == CL_PLATFORM_VENDOR
               ? answer(vendor, strlen(vendor) + 1, room, to, size)
               : CL_INVALID_VALUE;
}

static cl_int describe(const FakeDevice *device, cl_device_info what, size_t room, void *to,
                       size_t *size)
{
    const char *extensions = device->vendor == AMD ? "cl_amd_device_attribute_query"
                                                   : "cl_khr_pci_bus_info cl_khr_device_uuid";
    extensions = scenario_number(NODE, "anonymous", 0) ? "" : extensions;
    const cl_uchar bus = (cl_uchar)device->address[1], slot = (cl_uchar)device->address[2];
    /* AMD's answer has no PCI domain. */
    const cl_uchar topology[24] = {1, [21] = bus, slot, (cl_uchar)device->address[3]},
                   uuid[16] = {0x86, 0x80, 0xd6, 0x0b, [8] = bus, slot, [15] = device->tile};
    cl_ulong memory = (cl_ulong)scenario_number(NODE, "memory_mib", 65536) << 20;
    switch (what) {
    case CL_DEVICE_NAME:
        return answer(device->name, strlen(device->name) + 1, room, to, size);
    case CL_DEVICE_EXTENSIONS:
        return answer(extensions, strlen(extensions) + 1, room, to, size);
    case CL_DEVICE_TYPE:
        return answer(&(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_ulong), room, to, size);
    case CL_DEVICE_VENDOR_ID:
        return answer(&device->vendor, sizeof device->vendor, room, to, size);
    case CL_DEVICE_GLOBAL_MEM_SIZE:
        return answer(&memory, sizeof memory, room, to, size);
    case DEVICE_TOPOLOGY_AMD:
        return answer(topology, sizeof topology, room, to, size);
    case DEVICE_PCI_BUS_INFO_KHR:
        return answer(device->address, sizeof device->address, room, to, size);
    case DEVICE_UUID_KHR:
        return answer(uuid, sizeof uuid, room, to, size);
    default:
        return CL_INVALID_VALUE;
    }
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info what, size_t room, void *to,
                       size_t *size)
{
    return describe((const FakeDevice *)device, what, room, to, size);
}

#ifdef AS_LAYER
static cl_icd_dispatch below;

static cl_int disguise(cl_device_id device, cl_device_info what, size_t room, void *to,
                       size_t *size)
{
    cl_platform_id platform;
    cl_device_id real[8];
    cl_uint count = 0;
    below.clGetPlatformIDs(1, &platform, NULL);
    below.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, COUNT_OF(real), real, &count);
    FakeDevices devices = list_devices();
    for (size_t i = 0; i < count && i < COUNT_OF(real) && i < devices.count; i++)
        if (real[i] == device && describe(devices.at[i], what, room, to, size) == CL_SUCCESS)
            return CL_SUCCESS;
    return what == CL_DEVICE_HOST_UNIFIED_MEMORY
               ? CL_INVALID_VALUE
               : below.clGetDeviceInfo(device, what, room, to, size);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t room, void *to, size_t *size)
{
    cl_layer_api_version version = CL_LAYER_API_VERSION_100;
    return what == CL_LAYER_API_VERSION ? answer(&version, sizeof version, room, to, size)
                                        : CL_INVALID_VALUE;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *own_entries,
                   const cl_icd_dispatch **own)
{
    static cl_icd_dispatch layer = {.clGetDeviceInfo = disguise};
    size_t bytes = entries * sizeof(void *);
    memcpy(&below, target, bytes < sizeof below ? bytes : sizeof below);
    *own = &layer;
    *own_entries = sizeof layer / sizeof(void *);
    return CL_SUCCESS;
}
#endif
