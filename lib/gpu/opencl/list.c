/* The OpenCL back end's list of devices. */
#include <dlfcn.h>
#include <unistd.h>

#include "gpu/amdgpu/amdgpu.h"
#include "gpu/opencl/library.h"
#include "model/gpu.h"
#include "probe/pci.h"
#include "probe/sysroot.h"
#include "probe/visibility.h"
#include "util/file.h"

/* From cl_ext.h, whose older versions lack some. */
enum {
    DEVICE_UUID_KHR = 0x106A,
    DEVICE_PCI_BUS_INFO_KHR = 0x410F,
    DEVICE_TOPOLOGY_AMD = 0x4037,
    DEVICE_BOARD_NAME_AMD = 0x4038,
    DEVICE_PCI_BUS_NV = 0x4008,
    DEVICE_PCI_SLOT_NV = 0x4009,
    DEVICE_PCI_DOMAIN_NV = 0x400A,
    CAPABILITY_MAJOR_NV = 0x4000,
    CAPABILITY_MINOR_NV = 0x4001,
    PLATFORM_NOT_FOUND_KHR = -1001,
    MOST_LISTED = 256,
};

static void *loader;
static LIST(struct _cl_device_id) devices;

void *opencl_symbol(const char *name)
{
    return dlsym(loader, name);
}

CallKind opencl_call_kind(const char *name)
{
    static const char *const starting[] = {"clGetPlatformIDs", "clGetDeviceIDs", "clCreateContext",
                                           "clBuildProgram"};
    return texts_contain((Texts){(const char **)starting, COUNT_OF(starting)}, name)
               ? CALL_STARTING
               : CALL_ORDINARY;
}

const char *opencl_error(const char *call, cl_int result)
{
#define NAMED(code) \
    { \
        code, #code \
    }
    static const struct {
        cl_int code;
        const char *name;
    } names[] = {NAMED(CL_DEVICE_NOT_AVAILABLE),
                 NAMED(CL_COMPILER_NOT_AVAILABLE),
                 NAMED(CL_MEM_OBJECT_ALLOCATION_FAILURE),
                 NAMED(CL_OUT_OF_RESOURCES),
                 NAMED(CL_OUT_OF_HOST_MEMORY),
                 NAMED(CL_BUILD_PROGRAM_FAILURE),
                 NAMED(CL_INVALID_VALUE),
                 NAMED(CL_INVALID_DEVICE),
                 NAMED(CL_INVALID_BUILD_OPTIONS),
                 NAMED(CL_INVALID_WORK_GROUP_SIZE),
                 NAMED(CL_INVALID_COMMAND_QUEUE)};
    const char *name = "error";
    for (size_t i = 0; i < COUNT_OF(names); i++)
        name = names[i].code == result ? names[i].name : name;
    return format("%s: %s (%d)", call, name, result);
}

cl_device_id opencl_device(size_t position)
{
    return devices.at[position];
}

static bool query(cl_device_id device, cl_device_info what, void *value, size_t bytes)
{
    return CL(clGetDeviceInfo, device, what, bytes, value, NULL) == CL_SUCCESS;
}

cl_ulong opencl_number(cl_device_id device, cl_device_info what)
{
    union {
        cl_uint narrow;
        cl_ulong wide;
    } value = {.wide = 0};
    size_t bytes = 0;
    if (CL(clGetDeviceInfo, device, what, sizeof value, &value, &bytes) != CL_SUCCESS)
        return 0;
    return bytes == sizeof value.narrow ? value.narrow : value.wide;
}

static const char *text_of(cl_device_id device, cl_device_info what)
{
    size_t bytes = 0;
    CL(clGetDeviceInfo, device, what, 0, NULL, &bytes);
    char *text = allocate(bytes + 1);
    query(device, what, text, bytes);
    return text_trim(text);
}

bool opencl_has_extension(cl_device_id device, const char *name)
{
    return texts_contain(words(text_of(device, CL_DEVICE_EXTENSIONS), " "), name);
}

/* Bus, device and function in 8, 5 and 3 bits; or UNKNOWN. AMD does not tell the domain. */
static long long amd_location(cl_device_id device)
{
    struct {
        cl_uint type;
        cl_uchar unused[17], bus, device, function;
    } amd;
    if (opencl_has_extension(device, "cl_amd_device_attribute_query") &&
        query(device, DEVICE_TOPOLOGY_AMD, &amd, sizeof amd) && amd.type == 1)
        return amd.bus << 8 | amd.device << 3 | amd.function;
    return UNKNOWN;
}

static const char *address_of(cl_device_id device)
{
    cl_uint standard[4];
    if (opencl_has_extension(device, "cl_khr_pci_bus_info") &&
        query(device, DEVICE_PCI_BUS_INFO_KHR, standard, sizeof standard))
        return pci_address(standard[0], standard[1], standard[2], standard[3]);
    long long amd = amd_location(device);
    if (amd >= 0)
        return pci_find(VENDOR_AMD, (unsigned)amd >> 8, amd >> 3 & 0x1f, amd & 7);
    if (!opencl_has_extension(device, "cl_nv_device_attribute_query"))
        return NULL;
    unsigned slot = (unsigned)opencl_number(device, DEVICE_PCI_SLOT_NV);
    return pci_address((unsigned)opencl_number(device, DEVICE_PCI_DOMAIN_NV),
                       (unsigned)opencl_number(device, DEVICE_PCI_BUS_NV), slot >> 3, slot & 7);
}

static Vendor vendor_of(cl_device_id device)
{
    return opencl_number(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU
               ? pci_vendor((unsigned)opencl_number(device, CL_DEVICE_VENDOR_ID))
               : VENDOR_NONE;
}

/* Variables and cgroups renumber what they leave, so this undoes both. */
static const char *number_on_node(const Gpu *gpu, size_t position)
{
    const char *entry = visibility_entry(gpu->vendor, position);
    Texts files = file_glob(system_path("/dev/dri"), "renderD*"), usable = {0};
    EACH (file, files)
        if (!gpu->cpu && access(file, R_OK | W_OK) == 0)
            APPEND(usable, base_name(file));
    return (size_t)parse_count(entry) < usable.count ? usable.at[parse_count(entry)] : entry;
}

static Gpu *describe(cl_device_id device)
{
    Gpu *gpu = NEW(Gpu);
    static const unsigned char no_uuid[16];
    unsigned char uuid[16];
    gpu->name = text_of(device, CL_DEVICE_NAME);
    gpu->cpu = !(opencl_number(device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_GPU);
    gpu->vendor = vendor_of(device);
    gpu->pci = gpu->cpu ? NULL : address_of(device);
    if (gpu->pci && gpu->vendor != VENDOR_NVIDIA && pci_identify(gpu->pci).vendor)
        gpu->model = pci_model(pci_identify(gpu->pci));
    gpu->slice = contains(gpu->name, " MIG ");
    bool has_uuid = !gpu->cpu && opencl_has_extension(device, "cl_khr_device_uuid") &&
                    query(device, DEVICE_UUID_KHR, uuid, sizeof uuid) &&
                    memcmp(uuid, no_uuid, sizeof uuid) != 0;
    /* Intel's UUID ends with the number of the tile, counted from 1. */
    gpu->slice |= gpu->vendor == VENDOR_INTEL && has_uuid && uuid[sizeof uuid - 1];
    gpu->id = has_uuid ? uuid_text(contains(gpu->name, " MIG ") ? "MIG-" : "GPU-", uuid) : gpu->pci;
    gpu->memory_bytes = (long long)opencl_number(device, CL_DEVICE_GLOBAL_MEM_SIZE);
    gpu->cache_bytes = (long long)opencl_number(device, CL_DEVICE_GLOBAL_MEM_CACHE_SIZE);
    gpu->multiprocessors = (long long)opencl_number(device, CL_DEVICE_MAX_COMPUTE_UNITS);
    gpu->coherent = gpu->integrated =
        gpu->cpu || opencl_number(device, CL_DEVICE_HOST_UNIFIED_MEMORY);
    if (opencl_has_extension(device, "cl_nv_device_attribute_query"))
        gpu->compute_capability = format("%d.%d", (int)opencl_number(device, CAPABILITY_MAJOR_NV),
                                         (int)opencl_number(device, CAPABILITY_MINOR_NV));
    return gpu;
}

/* ROCm names a device by its target, which several models share. */
static void describe_amd(cl_device_id device, Gpu *gpu)
{
    const char *board = text_of(device, DEVICE_BOARD_NAME_AMD);
    gpu->target = starts_with(gpu->name, "gfx") ? gpu->name : NULL;
    gpu->name = *board ? board : gpu->name;
}

/* Tiles and slices of one platform share an address; across platforms it means the same GPU. */
static bool is_listed(GpuList gpus, size_t from_earlier_platforms, const Gpu *gpu)
{
    for (size_t i = 0; i < from_earlier_platforms; i++)
        if (gpu->pci && same(gpus.at[i]->pci, gpu->pci))
            return true;
    return FIND(gpus, gpu->id);
}

/* The positions of the devices that the application has. ROCm's OpenCL does not obey HIP's
 * variables, so they are applied here. */
static Numbers choose(GpuList listed)
{
    Texts uuids = {0};
    EACH (gpu, listed)
        APPEND(uuids, amdgpu_uuid(gpu));
    const char *variable = listed.count ? visibility_inner_in_force(listed.at[0]->vendor) : NULL;
    return visibility_choose(same(variable, "GPU_DEVICE_ORDINAL") ? NULL : variable, uuids)
        .positions;
}

static void list_platform(View *view, GpuList *gpus, cl_platform_id platform, cl_uint number,
                          bool all_types)
{
    cl_device_id found[MOST_LISTED];
    cl_uint count = 0;
    cl_int result = CL(clGetDeviceIDs, platform, CL_DEVICE_TYPE_ALL, MOST_LISTED, found, &count);
    if (result != CL_SUCCESS && result != CL_DEVICE_NOT_FOUND)
        APPEND(view->failed_queries, opencl_error("clGetDeviceIDs", result));
    size_t earlier = gpus->count;
    GpuList listed = {0};
    for (size_t i = 0; result == CL_SUCCESS && i < count && i < MOST_LISTED; i++) {
        Gpu *gpu = describe(found[i]);
        if (gpu->vendor == VENDOR_AMD) {
            describe_amd(found[i], gpu);
            amdgpu_identify(gpu, i, count, amd_location(found[i]));
        }
        APPEND(listed, gpu);
    }
    Numbers chosen = choose(listed);
    for (size_t position = 0; position < chosen.count; position++) {
        Gpu *gpu = listed.at[chosen.at[position]];
        if (!gpu->id)
            gpu->id = format("opencl:%u:%s", number, number_on_node(gpu, position));
        if (gpu->cpu && !all_types) {
            APPEND(view->cpu_devices, gpu->name);
        } else if (!is_listed(*gpus, earlier, gpu)) {
            if (gpu->vendor == VENDOR_INTEL)
                gpu->index = parse_count(visibility_entry(gpu->vendor, gpus->count - earlier));
            gpu->index = gpu->index < 0 ? (long long)gpus->count : gpu->index;
            APPEND(*gpus, gpu);
            APPEND(view->gpus, gpu->id);
            APPEND(devices, found[chosen.at[position]]);
        }
    }
}

static bool is_rocm(cl_platform_id platform)
{
    char vendor[256] = "";
    CL(clGetPlatformInfo, platform, CL_PLATFORM_VENDOR, sizeof vendor - 1, vendor, NULL);
    return starts_with(vendor, "Advanced Micro Devices");
}

/* Returns whether ROCm's is among them. */
static bool list_platforms(View *view, GpuList *gpus, const Settings *settings)
{
    /* HIP does not read this one, so it must not narrow the list in which HIP's own count. */
    if (file_exists(system_path("/sys/bus/pci/drivers/amdgpu")) &&
        !same(visibility_inner_in_force(VENDOR_AMD), "GPU_DEVICE_ORDINAL"))
        unsetenv("GPU_DEVICE_ORDINAL");
    cl_platform_id platforms[MOST_LISTED];
    cl_uint count = 0;
    cl_int result = CL(clGetPlatformIDs, MOST_LISTED, platforms, &count);
    if (result != CL_SUCCESS && result != PLATFORM_NOT_FOUND_KHR)
        view->error = opencl_error("clGetPlatformIDs", result);
    bool has_rocm = false;
    for (cl_uint i = 0; result == CL_SUCCESS && i < count && i < MOST_LISTED; i++) {
        list_platform(view, gpus, platforms[i], i, same(settings->device_type, "all"));
        has_rocm |= is_rocm(platforms[i]);
    }
    if (!gpus->count && view->failed_queries.count)
        view->error = view->failed_queries.at[0];
    return has_rocm;
}

void device_list(View *view, GpuList *gpus, const Settings *settings)
{
    loader = dlopen("libOpenCL.so.1", RTLD_LAZY);
    view->no_opencl = !loader || !opencl_symbol("clEnqueueFillBuffer");
    if (view->no_opencl && settings->backend == BACKEND_OPENCL)
        return;
    if (view->no_opencl) {
        amdgpu_add_missing(view, gpus, false);
        if (!gpus->count)
            return;
    }
    view->backend = BACKEND_OPENCL;
    health_start(settings);
    if (!view->no_opencl)
        amdgpu_add_missing(view, gpus, list_platforms(view, gpus, settings));
    health_complete(view, gpus);
}
