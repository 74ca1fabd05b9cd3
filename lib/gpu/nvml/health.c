/* One GPU's condition. */
#include "gpu/nvml/library.h"

enum { FIELD_RECOVERY_ACTION = 230 }; /* drivers from 565 on */
/* No GPU slows down below this, so a cooler one is not asked for its limit. */
enum { WARM_CELSIUS = 75 };

/* For records that older headers lack. */
typedef nvmlReturn_t (*GetRecord)(nvmlDevice_t, void *);

void nvml_read_memory_health(nvmlDevice_t device, Gpu *gpu)
{
    Health *health = &gpu->health;
    unsigned long long errors;
    if (ASK(gpu, nvmlDeviceGetTotalEccErrors, device, NVML_MEMORY_ERROR_TYPE_UNCORRECTED,
            NVML_VOLATILE_ECC, &errors) &&
        nvml_count(errors) > health->ecc_uncorrected)
        health->ecc_uncorrected = nvml_count(errors);
    unsigned correctable, uncorrectable, pending, failed;
    nvmlEnableState_t retiring;
    if (ASK(gpu, nvmlDeviceGetRemappedRows, device, &correctable, &uncorrectable, &pending,
            &failed)) {
        health->rows_remapped = (long long)correctable + uncorrectable;
        health->rows_uncorrectable = uncorrectable;
        health->remap_pending = pending;
        health->remap_failed = failed;
    }
    if ((health->rows_remapped < 0 || health->pages_retired >= 0) &&
        ASK(gpu, nvmlDeviceGetRetiredPagesPendingStatus, device, &retiring))
        health->retirement_pending = retiring == NVML_FEATURE_ENABLED;
    nvmlFieldValue_t action = {.fieldId = FIELD_RECOVERY_ACTION};
    /* An older driver calls a field that it does not know invalid. */
    if (ASK(gpu, nvmlDeviceGetFieldValues, device, 1, &action) &&
        action.nvmlReturn != NVML_ERROR_INVALID_ARGUMENT &&
        nvml_answered(gpu, "the recovery action", action.nvmlReturn))
        health->recovery_action = action.value.uiVal;
}

static void read_history(nvmlDevice_t device, Gpu *gpu)
{
    nvmlFieldValue_t fields[] = {{NVML_FI_DEV_ECC_SBE_VOL_TOTAL}, {NVML_FI_DEV_ECC_SBE_AGG_TOTAL},
                                 {NVML_FI_DEV_ECC_DBE_AGG_TOTAL}, {NVML_FI_DEV_MEMORY_TEMP},
                                 {NVML_FI_DEV_RETIRED_SBE},       {NVML_FI_DEV_RETIRED_DBE}};
    Health *health = &gpu->health;
    long long retired_double;
    long long *const values[COUNT_OF(fields)] = {
        &health->ecc_corrected,  &health->lifetime_ecc_corrected, &health->lifetime_ecc_uncorrected,
        &health->memory_celsius, &health->pages_retired,          &retired_double};
    nvml_fields(device, gpu, fields, COUNT_OF(fields));
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        *values[i] = nvml_field_value(&fields[i]);
    if (health->pages_retired >= 0 && retired_double > 0)
        health->pages_retired += retired_double;
    if (!health->memory_celsius) /* it has no sensor */
        health->memory_celsius = UNKNOWN;
}

static void read_wear(nvmlDevice_t device, Gpu *gpu)
{
    Health *health = &gpu->health;
    struct {
        unsigned version;
        unsigned long long lifetime[3], parity, double_bit, others[6];
        unsigned exceeded;
    } sram = {NVML_VERSION_OF(sram, 1)};
    struct {
        unsigned version, channel, tpc;
    } repair = {NVML_VERSION_OF(repair, 1)};
    struct {
        unsigned version, unrepairable;
    } memory = {NVML_VERSION_OF(memory, 1)};
    health->sram_worn =
        ASK_AS(gpu, GetRecord, "nvmlDeviceGetSramEccErrorStatus", device, &sram) && sram.exceeded;
    if (sram.parity + sram.double_bit > 0 && health->ecc_uncorrected <= 0)
        health->ecc_uncorrected = nvml_count(sram.parity + sram.double_bit);
    health->repair_pending = ASK_AS(gpu, GetRecord, "nvmlDeviceGetRepairStatus", device, &repair) &&
                             (repair.channel || repair.tpc);
    /* The first of these names takes a record with a version, and the second one without. */
    if (!ASK_AS(gpu, GetRecord, "nvmlDeviceGetUnrepairableMemoryFlag", device, &memory))
        ASK_AS(gpu, GetRecord, "nvmlDeviceGetUnrepairableMemoryFlag_v1", device,
               &memory.unrepairable);
    health->unrepairable = memory.unrepairable;
}

static void read_identity(nvmlDevice_t device, Gpu *gpu)
{
    char text[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    if (ASK(gpu, nvmlDeviceGetSerial, device, text, sizeof text))
        gpu->serial = text_copy(text);
    if (ASK(gpu, nvmlDeviceGetVbiosVersion, device, text, sizeof text))
        gpu->vbios = text_copy(text);
    gpu->module_id = nvml_number(device, gpu, "nvmlDeviceGetModuleId");
}

bool nvml_list_slices(nvmlDevice_t device, Gpu *gpu, SliceList *slices)
{
    unsigned current, pending, slots;
    gpu->health.partitioned = ASK(gpu, nvmlDeviceGetMigMode, device, &current, &pending) &&
                              current == NVML_DEVICE_MIG_ENABLE;
    if (!gpu->health.partitioned || !ASK(gpu, nvmlDeviceGetMaxMigDeviceCount, device, &slots))
        return false;
    bool all = true;
    for (unsigned slot = 0; slot < slots; slot++) {
        nvmlDevice_t slice;
        nvmlReturn_t result =
            NVML(gpu->id, CALL_ORDINARY, nvmlDeviceGetMigDeviceHandleByIndex, device, slot, &slice);
        if (result == NVML_ERROR_NOT_FOUND)
            continue;
        if (nvml_answered(gpu, "nvmlDeviceGetMigDeviceHandleByIndex", result))
            APPEND(*slices, slice);
        else
            all = false;
    }
    return all;
}

long long nvml_clock_reasons(nvmlDevice_t device, Gpu *gpu)
{
    /* The call was renamed in driver 535; newer drivers answer to both names. */
    typedef nvmlReturn_t (*GetReasons)(nvmlDevice_t, unsigned long long *);
    unsigned long long reasons;
    if (ASK_AS(gpu, GetReasons, "nvmlDeviceGetCurrentClocksEventReasons", device, &reasons) ||
        ASK_AS(gpu, GetReasons, "nvmlDeviceGetCurrentClocksThrottleReasons", device, &reasons))
        return (long long)(reasons & 0xffffffffU);
    return UNKNOWN;
}

long long nvml_celsius(nvmlDevice_t device, Gpu *gpu)
{
    typedef nvmlReturn_t (*GetTemperature)(nvmlDevice_t, nvmlTemperatureSensors_t, unsigned *);
    unsigned celsius;
    if (!ASK_AS(gpu, GetTemperature, "nvmlDeviceGetTemperature", device, NVML_TEMPERATURE_GPU,
                &celsius))
        return UNKNOWN;
    return celsius;
}

static long long watts(long long milliwatts)
{
    return milliwatts < 0 ? UNKNOWN : (milliwatts + 500) / 1000;
}

void nvml_read_power_and_heat(nvmlDevice_t device, Gpu *gpu)
{
    Health *health = &gpu->health;
    health->power_limit_watts = watts(nvml_number(device, gpu, "nvmlDeviceGetEnforcedPowerLimit"));
    health->default_power_limit_watts =
        watts(nvml_number(device, gpu, "nvmlDeviceGetPowerManagementDefaultLimit"));
    health->clock_reasons = nvml_clock_reasons(device, gpu);
    health->celsius = nvml_celsius(device, gpu);
    unsigned limit;
    if (health->celsius >= WARM_CELSIUS &&
        ASK(gpu, nvmlDeviceGetTemperatureThreshold, device, NVML_TEMPERATURE_THRESHOLD_SLOWDOWN,
            &limit) &&
        limit >= WARM_CELSIUS)
        health->slowdown_celsius = limit;
}

static void read_modes(nvmlDevice_t device, Gpu *gpu)
{
    Health *health = &gpu->health;
    nvmlEnableState_t mode, pending;
    if (ASK(gpu, nvmlDeviceGetPersistenceMode, device, &mode))
        health->persistence_mode = mode == NVML_FEATURE_ENABLED;
    if (ASK(gpu, nvmlDeviceGetEccMode, device, &mode, &pending))
        health->ecc_mode = mode == NVML_FEATURE_ENABLED;
    if (health->ecc_mode == 0 && ASK(gpu, nvmlDeviceGetDefaultEccMode, device, &mode))
        health->default_ecc_mode = mode == NVML_FEATURE_ENABLED;
}

static void read_pcie(nvmlDevice_t device, Gpu *gpu)
{
    Health *health = &gpu->health;
    health->pcie_width = nvml_number(device, gpu, "nvmlDeviceGetCurrPcieLinkWidth");
    if (health->pcie_width > 0 && health->pcie_width < 16)
        health->max_pcie_width = nvml_number(device, gpu, "nvmlDeviceGetMaxPcieLinkWidth");
    health->pcie_replays = nvml_number(device, gpu, "nvmlDeviceGetPcieReplayCounter");
    nvmlBAR1Memory_t bar1;
    if (ASK(gpu, nvmlDeviceGetBAR1MemoryInfo, device, &bar1) && bar1.bar1Total) {
        health->bar1_bytes = nvml_count(bar1.bar1Total);
        health->bar1_used_bytes = nvml_count(bar1.bar1Used);
    }
}

/* It reads the whole flash memory, which a driver may keep for root. */
static void validate_inforom(nvmlDevice_t device, Gpu *gpu)
{
    nvmlReturn_t result = NVML(gpu->id, CALL_ORDINARY, nvmlDeviceValidateInforom, device);
    if (result != NVML_ERROR_NO_PERMISSION)
        nvml_answered(gpu, "nvmlDeviceValidateInforom", result);
}

void nvml_read_health(nvmlDevice_t device, Gpu *gpu, bool thorough)
{
    gpu->health.read = true;
    /* These two come first, since they excuse a refusal of the other calls. */
    nvmlGpuVirtualizationMode_t mode;
    if (ASK(gpu, nvmlDeviceGetVirtualizationMode, device, &mode))
        gpu->slice = mode == NVML_GPU_VIRTUALIZATION_MODE_VGPU;
    SliceList slices = {0};
    gpu->mig_empty = nvml_list_slices(device, gpu, &slices) && !slices.count;
    read_identity(device, gpu);
    read_history(device, gpu);
    nvml_read_memory_health(device, gpu);
    read_wear(device, gpu);
    /* In this order: links that are still being trained then show beside a fabric that is pending.
     */
    nvml_read_fabric(device, gpu);
    nvml_read_links(device, gpu);
    read_modes(device, gpu);
    nvml_read_power_and_heat(device, gpu);
    read_pcie(device, gpu);
    if (thorough) {
        validate_inforom(device, gpu);
        nvml_read_link_errors(device, gpu);
    }
}
