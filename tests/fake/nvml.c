/* libnvidia-ml.so.1. It lacks some of the calls that the worker tries, as an old driver does.
 * The word nvml= stands for every call about a GPU that NVML has listed, and latency= is the
 * seconds that each takes, beside those of other threads. */
#pragma GCC visibility push(default)
#include <nvml.h>
#pragma GCC visibility pop

#include "model/gpu.h"
#include "scenario.h"
#include "util/clock.h"
#include "util/file.h"

enum { MOST_GPUS = 64 };
static char handles[2 * MOST_GPUS]; /* those of the GPUs, then those of their slices */
static bool burning[MOST_GPUS];     /* only a burn asks for the power draw */

#define EXPORTED __attribute__((visibility("default")))
#define GPU ((int)((char *)device - handles) % MOST_GPUS)
#define ANSWER(...) \
    do { \
        int fault = scenario_fault(GPU, __func__); \
        fault = fault ? fault : scenario_fault(GPU, "nvml"); \
        memory_mark(); /* this library has an allocator of its own, which a burn would fill */ \
        pause_for(scenario_number(GPU, "latency", 0)); \
        if (!fault) { \
            __VA_ARGS__; \
        } \
        memory_rewind(); \
        return (nvmlReturn_t)fault; \
    } while (0)
#define NUMBER(key, otherwise) ((unsigned)scenario_number(GPU, key, otherwise))

nvmlReturn_t nvmlInit_v2(void)
{
    return (nvmlReturn_t)scenario_fault(NODE, __func__);
}
const char *nvmlErrorString(nvmlReturn_t result)
{
    return result == NVML_ERROR_GPU_IS_LOST ? "GPU is lost" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *deviceCount)
{
    *deviceCount = (unsigned)scenario_gpu_count();
    return (nvmlReturn_t)scenario_fault(NODE, __func__);
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    *device = (nvmlDevice_t)&handles[index];
    return scenario_may_open((int)index) ? (nvmlReturn_t)scenario_fault((int)index, __func__)
                                         : NVML_ERROR_NO_PERMISSION;
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.bus = scenario_bus(GPU)};
    return (nvmlReturn_t)scenario_fault(GPU, __func__);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    unsigned char bytes[16];
    bool slice = (char *)device >= handles + MOST_GPUS;
    scenario_uuid(GPU, slice, bytes);
    snprintf(uuid, length, "%s", uuid_text(slice ? "MIG-" : "GPU-", bytes));
    return (nvmlReturn_t)scenario_fault(GPU, __func__);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    ANSWER(snprintf(name, length, "%s", scenario_text(GPU, "name", "NVIDIA H100 80GB HBM3")));
}
nvmlReturn_t nvmlDeviceGetSerial(nvmlDevice_t device, char *serial, unsigned length)
{
    ANSWER(snprintf(serial, length, "165000000000%d", GPU));
}
nvmlReturn_t nvmlDeviceGetVbiosVersion(nvmlDevice_t device, char *version, unsigned length)
{
    ANSWER(snprintf(version, length, "%s", scenario_text(GPU, "vbios", "96.00.CF.00.01")));
}
nvmlReturn_t nvmlDeviceGetModuleId(nvmlDevice_t device, unsigned *moduleId)
{
    ANSWER(*moduleId = (unsigned)GPU + 1);
}
nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *limit)
{
    ANSWER(*limit = NUMBER("watts", 700) * 1000);
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *currLinkGen)
{
    ANSWER(*currLinkGen = NUMBER("gen", 5));
}
nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *currLinkWidth)
{
    ANSWER(*currLinkWidth = NUMBER("width", 16));
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *maxLinkGen)
{
    ANSWER(*maxLinkGen = 5);
}
nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *maxLinkWidth)
{
    ANSWER(*maxLinkWidth = 16);
}
nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *clocksEventReasons)
{
    ANSWER(*clocksEventReasons =
               NUMBER("reasons", 0) | (burning[GPU] ? NUMBER("burn_reasons", 0) : 0));
}
nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    ANSWER(*count = 7);
}
nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    size_t contexts = NUMBER("mps", 0) ? 0 : scenario_users(GPU).count;
    ANSWER(memory->total = 81559ULL << 20,
           memory->used = (NUMBER("used_mib", 0) + 2000ULL * contexts) << 20);
}
nvmlReturn_t nvmlDeviceGetComputeMode(nvmlDevice_t device, nvmlComputeMode_t *mode)
{
    ANSWER(*mode = NUMBER("mode", 0));
}
nvmlReturn_t nvmlDeviceGetPersistenceMode(nvmlDevice_t device, nvmlEnableState_t *mode)
{
    ANSWER(*mode = NUMBER("persistence", 0));
}
nvmlReturn_t nvmlDeviceGetRetiredPagesPendingStatus(nvmlDevice_t device,
                                                    nvmlEnableState_t *isPending)
{
    ANSWER(*isPending = NUMBER("retiring", 0));
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *currentMode, unsigned *pendingMode)
{
    ANSWER(*currentMode = *pendingMode = NUMBER("mig_empty", 0) || NUMBER("slice", 0));
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *migDevice)
{
    *migDevice = (nvmlDevice_t)&handles[MOST_GPUS + GPU];
    int fault = scenario_fault(GPU, __func__);
    if (fault)
        return (nvmlReturn_t)fault;
    return index < NUMBER("slice", 0) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetTotalEccErrors(nvmlDevice_t device, nvmlMemoryErrorType_t errorType,
                                         nvmlEccCounterType_t counterType,
                                         unsigned long long *eccCounts)
{
    bool current =
        errorType == NVML_MEMORY_ERROR_TYPE_UNCORRECTED && counterType == NVML_VOLATILE_ECC;
    ANSWER(*eccCounts = current ? NUMBER("ecc", 0) : 99);
}

nvmlReturn_t nvmlDeviceGetRemappedRows(nvmlDevice_t device, unsigned *corrRows, unsigned *uncRows,
                                       unsigned *isPending, unsigned *failureOccurred)
{
    ANSWER(*corrRows = 0, *uncRows = NUMBER("rows", 0), *isPending = NUMBER("remap_pending", 0),
           *failureOccurred = NUMBER("remap_failed", 0));
}

/* Link 0 has nvlink_errors= and nvlink_recoveries= more at each look, and old_nvlink_errors=. */
static double field_value(nvmlDevice_t device, const nvmlFieldValue_t *field)
{
    static unsigned errors[MOST_GPUS], recoveries[MOST_GPUS];
    switch (field->fieldId) {
    case NVML_FI_DEV_ECC_SBE_VOL_TOTAL:
        return NUMBER("ecc_corrected", 0);
    case NVML_FI_DEV_ECC_SBE_AGG_TOTAL:
    case NVML_FI_DEV_ECC_DBE_AGG_TOTAL:
        return 99;
    case NVML_FI_DEV_MEMORY_TEMP:
        return 37;
    case NVML_FI_DEV_RETIRED_SBE:
        return scenario_number(GPU, "pages", UNKNOWN);
    case NVML_FI_DEV_NVLINK_ERROR_DL_CRC:
        return field->scopeId
                   ? 0
                   : NUMBER("old_nvlink_errors", 0) + (errors[GPU] += NUMBER("nvlink_errors", 0));
    case NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY:
        return field->scopeId ? 0 : (recoveries[GPU] += NUMBER("nvlink_recoveries", 0));
    case NVML_FI_DEV_NVLINK_LINK_COUNT:
        return NUMBER("nvlinks_present", 18);
    case 230:
        return scenario_number(GPU, "recovery", 0);
    default:
        return UNKNOWN;
    }
}

static void fill_fields(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        double value = field_value(device, field);
        field->nvmlReturn = value >= 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
        field->value.ullVal = value >= 0 ? (unsigned long long)value : 77;
    }
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int valuesCount,
                                      nvmlFieldValue_t *values)
{
    ANSWER(fill_fields(device, valuesCount, values));
}

nvmlReturn_t nvmlDeviceGetEccMode(nvmlDevice_t device, nvmlEnableState_t *current,
                                  nvmlEnableState_t *pending)
{
    ANSWER(*current = *pending = NUMBER("ecc_mode", 1));
}
nvmlReturn_t nvmlDeviceGetDefaultEccMode(nvmlDevice_t device, nvmlEnableState_t *defaultMode)
{
    ANSWER(*defaultMode = NUMBER("default_ecc_mode", 1));
}
nvmlReturn_t nvmlDeviceGetPowerManagementDefaultLimit(nvmlDevice_t device, unsigned *defaultLimit)
{
    ANSWER(*defaultLimit = NUMBER("default_watts", 700) * 1000);
}
nvmlReturn_t nvmlDeviceGetTemperatureThreshold(nvmlDevice_t device,
                                               nvmlTemperatureThresholds_t thresholdType,
                                               unsigned *temp)
{
    ANSWER(*temp = thresholdType == NVML_TEMPERATURE_THRESHOLD_SLOWDOWN ? 89 : 92);
}
nvmlReturn_t nvmlDeviceGetMaxClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    ANSWER(*clock = type == NVML_CLOCK_SM ? 1980 : 2619);
}
nvmlReturn_t nvmlDeviceGetBAR1MemoryInfo(nvmlDevice_t device, nvmlBAR1Memory_t *bar1Memory)
{
    ANSWER(bar1Memory->bar1Total = (unsigned long long)NUMBER("bar1_mib", 131072) << 20,
           bar1Memory->bar1Used = (unsigned long long)NUMBER("bar1_used_mib", 1) << 20);
}
nvmlReturn_t nvmlDeviceValidateInforom(nvmlDevice_t device)
{
    ANSWER(scenario_log("inforom %d", GPU),
           fault = NUMBER("inforom_corrupt", 0) ? NVML_ERROR_CORRUPTED_INFOROM : 0);
}

/* The records are nvml.h's own, so that the worker's copies of them are held against it. */
#ifdef nvmlRepairStatus_v1
nvmlReturn_t nvmlDeviceGetSramEccErrorStatus(nvmlDevice_t device, nvmlEccSramErrorStatus_t *status)
{
    if (status->version != nvmlEccSramErrorStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ANSWER(status->bThresholdExceeded = NUMBER("sram_worn", 0),
           status->volatileUncSecDed = NUMBER("sram_errors", 0));
}

nvmlReturn_t nvmlDeviceGetRepairStatus(nvmlDevice_t device, nvmlRepairStatus_t *repairStatus)
{
    if (repairStatus->version != nvmlRepairStatus_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ANSWER(repairStatus->bChannelRepairPending = NUMBER("channel_repair", 0),
           repairStatus->bTpcRepairPending = NUMBER("tpc_repair", 0));
}

/* Only a driver with fabric_mask= has this call. */
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, nvmlGpuFabricInfoV_t *gpuFabricInfo)
{
    unsigned version = NUMBER("fabric_summary", 0) ? nvmlGpuFabricInfo_v3 : nvmlGpuFabricInfo_v2;
    if (gpuFabricInfo->version != version || !scenario_text(GPU, "fabric_mask", NULL))
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    ANSWER(gpuFabricInfo->state = (nvmlGpuFabricState_t)NUMBER("fabric", 0),
           gpuFabricInfo->cliqueId = NUMBER("clique", 0),
           gpuFabricInfo->healthMask = NUMBER("fabric_mask", 0),
           gpuFabricInfo->healthSummary = (unsigned char)NUMBER("fabric_summary", 0));
}
#endif

#ifndef nvmlUnrepairableMemoryStatus_v1
EXPORTED nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag(nvmlDevice_t device, unsigned record[2]);
nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag(nvmlDevice_t device, unsigned record[2])
{
    ANSWER(record[1] = NUMBER("unrepairable", 0));
}
#else
nvmlReturn_t nvmlDeviceGetUnrepairableMemoryFlag(nvmlDevice_t device,
                                                 nvmlUnrepairableMemoryStatus_t *status)
{
    ANSWER(status->bUnrepairableMemory = NUMBER("unrepairable", 0));
}
#endif

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link,
                                      nvmlEnableState_t *isActive)
{
    if (!scenario_text(GPU, "nvlinks", NULL))
        return NVML_ERROR_NOT_SUPPORTED;
    ANSWER(*isActive = link < NUMBER("nvlinks", 0));
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link,
                                                 nvmlIntNvLinkDeviceType_t *pNvLinkDeviceType)
{
    /* Bridges between PCIe cards use 12 links. */
    ANSWER((void)link, *pNvLinkDeviceType =
                           NUMBER("nvswitch", NUMBER("nvlinks", 0) != 12 || NUMBER("fabric", 0))
                               ? NVML_NVLINK_DEVICE_TYPE_SWITCH
                               : NVML_NVLINK_DEVICE_TYPE_GPU);
}

nvmlReturn_t nvmlDeviceGetGpuFabricInfo(nvmlDevice_t device, nvmlGpuFabricInfo_t *gpuFabricInfo)
{
    /* first_fabric= is the state at the first look. */
    static int looks[MOST_GPUS];
    ANSWER(gpuFabricInfo->state =
               (nvmlGpuFabricState_t)(looks[GPU]++ ? NUMBER("fabric", 0)
                                                   : NUMBER("first_fabric", NUMBER("fabric", 0))),
           gpuFabricInfo->status = NUMBER("fabric_status", 0),
           gpuFabricInfo->cliqueId = NUMBER("clique", 0));
}

/* A line of the node's file "processes" is GPU PID MIB SHARE, and then mps or graphics for such. */
static Texts listed_processes(nvmlDevice_t device, const char *kind)
{
    Texts lines = words(file_text(scenario_path("processes")), "\n"), listed = {0};
    EACH (line, lines) {
        Texts fields = words(line, " ");
        if (parse_count(fields.at[0]) == GPU && same(fields.count > 4 ? fields.at[4] : "pid", kind))
            APPEND(listed, line);
    }
    return listed;
}

static unsigned field_of(const char *line, size_t field)
{
    return (unsigned)parse_count(words(line, " ").at[field]);
}

/* As the real one, it has no sample of an idle process, and calls no samples an error. */
static int list_shares(nvmlDevice_t device, nvmlProcessUtilizationSample_t *samples,
                       unsigned *count)
{
    Texts lines = listed_processes(device, "pid");
    unsigned found = 0;
    EACH (line, lines)
        if (field_of(line, 3) && found < *count)
            samples[found++] = (nvmlProcessUtilizationSample_t){.pid = field_of(line, 1),
                                                                .smUtil = field_of(line, 3)};
    *count = found ? found : *count;
    return found ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *utilization,
                                             unsigned *processSamplesCount,
                                             unsigned long long lastSeenTimeStamp)
{
    ANSWER((void)lastSeenTimeStamp, fault = list_shares(device, utilization, processSamplesCount));
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *utilization)
{
    Texts lines = listed_processes(device, "pid");
    ANSWER(utilization->gpu = 0; EACH (line, lines) utilization->gpu += field_of(line, 3));
}

/* The process under `key`, and perhaps the workers that are on the GPU. With pid_namespace=1 those
 * have the numbers that they have outside a container. */
static void list_processes(nvmlDevice_t device, const char *key, bool workers, unsigned *count,
                           nvmlProcessInfo_v2_t *infos)
{
    Texts pids = workers ? scenario_users(GPU) : (Texts){0};
    *count = 0;
    EACH (pid, pids)
        infos[(*count)++].pid = (unsigned)parse_count(pid) + NUMBER("pid_namespace", 0) * 5000000;
    infos[*count].pid = NUMBER(key, 0);
    *count += infos[*count].pid != 0;
    Texts lines = listed_processes(
        device, strchr(key, '_') && *key != 'l' ? text_slice(key, strcspn(key, "_")) : "pid");
    EACH (line, lines)
        infos[(*count)++] =
            (nvmlProcessInfo_v2_t){field_of(line, 1), (unsigned long long)field_of(line, 2) << 20};
}

typedef nvmlReturn_t ListProcesses(nvmlDevice_t device, unsigned *infoCount,
                                   nvmlProcessInfo_v2_t *infos);
EXPORTED ListProcesses nvmlDeviceGetComputeRunningProcesses_v2,
    nvmlDeviceGetMPSComputeRunningProcesses_v2, nvmlDeviceGetGraphicsRunningProcesses_v2;

/* late_pid= comes once a worker has a context. With mps=1, the server's pid is no process's. */
nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                     nvmlProcessInfo_v2_t *infos)
{
    bool late = NUMBER("late_pid", 0) && scenario_users(GPU).count;
    ANSWER(list_processes(device, late ? "late_pid" : "pid", !NUMBER("mps", 0), infoCount, infos),
           infos[*infoCount].pid = 4999999, *infoCount += NUMBER("mps", 0));
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                        nvmlProcessInfo_v2_t *infos)
{
    ANSWER(list_processes(device, "mps_pid", NUMBER("mps", 0), infoCount, infos));
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v2(nvmlDevice_t device, unsigned *infoCount,
                                                      nvmlProcessInfo_v2_t *infos)
{
    ANSWER(list_processes(device, "graphics_pid", false, infoCount, infos));
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t type, unsigned *clock)
{
    ANSWER(*clock = type == NVML_CLOCK_SM ? NUMBER("mhz", 1755) : 2619);
}
nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensorType,
                                      unsigned *temp)
{
    ANSWER((void)sensorType, *temp = NUMBER("celsius", 61));
}
nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *power)
{
    ANSWER(*power = 690000, burning[GPU] = true);
}

nvmlReturn_t nvmlDeviceGetPcieReplayCounter(nvmlDevice_t device, unsigned *value)
{
    static unsigned replays[MOST_GPUS];
    ANSWER(*value = NUMBER("old_replays", 1) + (replays[GPU] += NUMBER("replays", 0)));
}
