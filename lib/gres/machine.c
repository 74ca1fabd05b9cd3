#include "gres/machine.h"

#include "gres/type.h"

enum { FIRST_RENDER_NODE = 128 };

Cpus gres_whole_sockets(const GresMachine *machine, const Cpus *cores)
{
    Cpus whole = *cores;
    EACH (socket, machine->sockets) {
        Cpus own = cpus_parse(socket);
        if (cpus_meet(&own, cores))
            cpus_add(&whole, &own);
    }
    return whole;
}

/* Drivers usually number their GPUs in the runtime's order. */
static void assume_files(GresMachine *machine)
{
    int nvidia = 0, render = FIRST_RENDER_NODE;
    machine->assumed = true;
    EACH (gpu, machine->gpus) {
        const Device *device = gpu->device;
        long long count = device->vendor == VENDOR_AMD && device->slices > 1 ? device->slices : 1;
        while ((long long)gpu->files.count < count)
            APPEND(gpu->files, device->vendor == VENDOR_AMD || device->vendor == VENDOR_INTEL
                                   ? format("/dev/dri/renderD%d", render++)
                                   : format("/dev/nvidia%d", nvidia++));
    }
}

/* The short type, unless that would make one of two models. */
static const char *type_of(const Device *device, DeviceList all)
{
    const char *type = gres_short_type(device->name);
    EACH (other, all)
        if (type && same(gres_short_type(other->name), type) && !same(other->name, device->name))
            return gres_full_type(device->name);
    return type;
}

GresMachine gres_machine(const Node *node)
{
    GresMachine machine = {.sockets = node->layout.sockets,
                           .cores = cpus_parse(join(node->layout.sockets, ","))};
    DeviceList devices = layout_gpus_in_order(&node->layout);
    bool any_file = false;
    EACH (device, devices) {
        GresGpu *gpu = allocate(sizeof *gpu);
        *gpu = (GresGpu){.device = device,
                         .files = device->files,
                         .type = type_of(device, devices),
                         .near = device->cores ? cpus_parse(device->cores) : machine.cores};
        gpu->sockets = gres_whole_sockets(&machine, &gpu->near);
        EACH (known, node->gpus)
            gpu->mig |= same(known->pci, device->pci) && known->slices.count;
        any_file |= gpu->files.count > 0;
        APPEND(machine.gpus, gpu);
    }
    if (!any_file && machine.gpus.count)
        assume_files(&machine);
    return machine;
}

const GresGpu *gres_gpu_of(const GresMachine *machine, const char *file)
{
    EACH (gpu, machine->gpus)
        if (texts_contain(gpu->files, file) || same(gpu->device->card, file) ||
            matches(file, format("/dev/dri/by-path/pci-%s-@(render|card)", gpu->device->pci)))
            return gpu;
    return NULL;
}
