/* Which of KFD's devices is which GPU. */
#include "gpu/amdgpu/devices.h"

#include "gpu/amdgpu/amdgpu.h"
#include "model/products.h"
#include "probe/pci.h"
#include "probe/visibility.h"
#include "util/file.h"
#include "worker/calls.h"

const Kfd *amdgpu_kfd(void)
{
    static Kfd kfd;
    static bool read;
    if (!read)
        kfd = WATCHED("reading KFD's topology", NULL, CALL_STARTING, kfd_read());
    read = true;
    return &kfd;
}

const char *amdgpu_attribute(const Gpu *gpu, const char *name)
{
    const char *text =
        WATCHED(format("reading %s", name), gpu->id, CALL_ORDINARY, pci_attribute(gpu->pci, name));
    return text && *text ? text : NULL;
}

static const char *partition_id(const KfdDevice *device)
{
    return format("%s/%lld", device->pci, device->partition);
}

const KfdDevice *amdgpu_device_of(const Gpu *gpu)
{
    if (gpu->vendor == VENDOR_AMD)
        EACH (device, amdgpu_kfd()->usable)
            if (same(device->pci, gpu->pci) && (!gpu->slice || same(gpu->id, partition_id(device))))
                return device;
    return NULL;
}

const char *amdgpu_uuid(const Gpu *gpu)
{
    const KfdDevice *device = amdgpu_device_of(gpu);
    return device ? device->uuid : "";
}

/* The id is not the UUID: an MI300A has none, and the partitions of a GPU may share one. */
static void describe(Gpu *gpu, const KfdDevice *device)
{
    const Product *product = product_of_model(device->model);
    gpu->vendor = VENDOR_AMD;
    gpu->pci = device->pci;
    gpu->slice = kfd_is_partition(amdgpu_kfd(), device);
    gpu->id = gpu->slice ? partition_id(device) : device->pci;
    gpu->index = device->number;
    gpu->model = device->model;
    gpu->target = either(gpu->target, device->target);
    gpu->name = product ? product->name : either(gpu->name, either(gpu->target, device->model));
    gpu->hive = device->hive;
    gpu->multiprocessors = device->compute_units;
    gpu->integrated |= product && product->integrated;
    gpu->coherent |= gpu->integrated || kfd_is_on_cpus_fabric(amdgpu_kfd(), device);
    if (gpu->memory_bytes < 0)
        gpu->memory_bytes = kfd_memory_bytes(device);
}

GpuList amdgpu_list(void)
{
    GpuList gpus = {0};
    EACH (device, amdgpu_kfd()->usable) {
        Gpu *gpu = NEW(Gpu);
        describe(gpu, device);
        APPEND(gpus, gpu);
    }
    return gpus;
}

static KfdDeviceList chosen_of(KfdDeviceList devices, Choice choice)
{
    KfdDeviceList chosen = {0};
    for (size_t i = 0; i < choice.positions.count; i++)
        APPEND(chosen, devices.at[choice.positions.at[i]]);
    return chosen;
}

static KfdDeviceList left_by(const char *variable, KfdDeviceList devices)
{
    return chosen_of(devices, visibility_choose(variable, kfd_uuids(devices)));
}

void amdgpu_identify(Gpu *gpu, size_t position, size_t listed, long long location)
{
    KfdDeviceList usable = amdgpu_kfd()->usable, here = {0};
    KfdDeviceList expected =
        left_by("GPU_DEVICE_ORDINAL", left_by(visibility_variable(VENDOR_AMD), usable));
    EACH (device, usable)
        if (device->location == location)
            APPEND(here, device);
    /* Only the order tells apart GPUs that differ in nothing but their PCI domain. */
    if (here.count == 1)
        describe(gpu, here.at[0]);
    else if (listed == expected.count && expected.at[position]->location == location)
        describe(gpu, expected.at[position]);
}

/* Whether the runtime should have listed it too. It does not serve every model that KFD does. */
static bool is_missed(GpuList listed, const Gpu *gpu)
{
    bool served = !listed.count;
    EACH (other, listed) {
        if (same(other->id, gpu->id) || (other->vendor == VENDOR_AMD && !amdgpu_device_of(other)))
            return false;
        served |= same(other->model, gpu->model);
    }
    return served;
}

void amdgpu_add_missing(View *view, GpuList *gpus, bool has_platform)
{
    const Kfd *kfd = amdgpu_kfd();
    GpuList listed = *gpus;
    bool in_play = !listed.count;
    EACH (gpu, listed)
        in_play |= gpu->vendor == VENDOR_AMD;
    if (!in_play || !kfd->devices.count)
        return;
    Choice choice = visibility_choose_for_hip(kfd_uuids(kfd->usable));
    KfdDeviceList visible = chosen_of(kfd->usable, choice);
    view->backend = BACKEND_OPENCL;
    view->void_entry = choice.void_entry;
    view->confined |= !kfd->whole || kfd->usable.count < kfd->devices.count;
    EACH (device, visible) {
        Gpu *gpu = NEW(Gpu);
        describe(gpu, device);
        if (!is_missed(listed, gpu))
            continue;
        gpu->no_runtime = !has_platform && !listed.count;
        gpu->unlisted = !gpu->no_runtime;
        APPEND(*gpus, gpu);
        if (gpu->no_runtime)
            APPEND(view->gpus, gpu->id);
    }
}
