#include "probe/device_files.h"

#include "model/layout.h"
#include "probe/pci.h"
#include "probe/sysroot.h"
#include "util/file.h"

static const char *value_in(const char *information, const char *label)
{
    Texts lines = words(information, "\n");
    EACH (line, lines)
        if (starts_with(line, label))
            return text_trim(line + strlen(label));
    return NULL;
}

/* Its minor number need not follow the bus, nor nvidia-smi's index. */
static void find_nvidia(Device *gpu)
{
    const char *information =
        file_text(system_path(format("/proc/driver/nvidia/gpus/%s/information", gpu->pci)));
    long long minor = parse_count(value_in(information, "Device Minor:"));
    if (minor >= 0)
        APPEND(gpu->files, format("/dev/nvidia%lld", minor));
}

static const char *drm_file(const Device *gpu, const char *pattern)
{
    Texts found = file_glob(pci_folder(gpu->pci), pattern);
    return found.count ? format("/dev/dri/%s", base_name(found.at[0])) : NULL;
}

void device_files_find(Layout *layout)
{
    DeviceList gpus = layout_devices(layout, DEVICE_GPU);
    EACH (gpu, gpus) {
        if (gpu->vendor == VENDOR_NVIDIA)
            find_nvidia(gpu);
        else
            gpu->card = drm_file(gpu, "drm/card*");
        const char *render = gpu->vendor == VENDOR_INTEL ? drm_file(gpu, "drm/renderD*") : NULL;
        if (render)
            APPEND(gpu->files, render);
    }
}
