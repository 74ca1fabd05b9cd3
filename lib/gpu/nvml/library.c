#include "gpu/nvml/library.h"

#include "util/file.h"
#include "util/library.h"

static void *library;

nvmlReturn_t nvml_open(const char **path)
{
    library = dlopen("libnvidia-ml.so.1", RTLD_LAZY);
    if (!library)
        return NVML_ERROR_LIBRARY_NOT_FOUND;
    *path = file_real_path(library_path(library));
    /* nvmlInit clears 12 MB or more of tables, which takes it thousands of page faults. */
    library_use_huge_pages(library);
    return NVML(NULL, CALL_STARTING, nvmlInit_v2, );
}

void *nvml_symbol(const char *name)
{
    return library ? dlsym(library, name) : NULL;
}

const char *nvml_error(nvmlReturn_t result)
{
    __typeof__(nvmlErrorString) *describe = (__typeof__(describe))nvml_symbol("nvmlErrorString");
    return format("%s (NVML error %d)", describe ? describe(result) : "failed", (int)result);
}

bool nvml_is_lost(nvmlReturn_t result)
{
    return result == NVML_ERROR_GPU_IS_LOST || result == NVML_ERROR_RESET_REQUIRED ||
           result == NVML_ERROR_INSUFFICIENT_POWER || result == NVML_ERROR_IRQ_ISSUE;
}

void nvml_record_error(Gpu *gpu, const char *call, nvmlReturn_t result)
{
    bool lacks_it = result == NVML_ERROR_NOT_SUPPORTED || result == NVML_ERROR_FUNCTION_NOT_FOUND ||
                    result == NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    /* Under MIG, what concerns the whole GPU takes a privilege. */
    bool withheld = result == NVML_ERROR_NO_PERMISSION && (gpu->slice || gpu->health.partitioned);
    if (nvml_is_lost(result))
        gpu->health.error = either(gpu->health.error, nvml_error(result));
    else if (result == NVML_ERROR_CORRUPTED_INFOROM)
        gpu->health.inforom_corrupt = true;
    else if (!lacks_it && !withheld)
        texts_add_once(&gpu->failed_queries, format("%s: %s", call, nvml_error(result)));
}

long long nvml_number(nvmlDevice_t device, Gpu *gpu, const char *call)
{
    unsigned value = 0;
    typedef nvmlReturn_t (*GetNumber)(nvmlDevice_t, unsigned *);
    return ASK_AS(gpu, GetNumber, call, device, &value) ? (long long)value : UNKNOWN;
}

long long nvml_count(unsigned long long count)
{
    return count > 1000000000000 ? 1000000000000 : (long long)count;
}

void nvml_fields(nvmlDevice_t device, Gpu *gpu, nvmlFieldValue_t *fields, size_t count)
{
    if (!count || ASK(gpu, nvmlDeviceGetFieldValues, device, (int)count, fields))
        return;
    for (size_t i = 0; i < count; i++)
        fields[i].nvmlReturn = NVML_ERROR_NOT_SUPPORTED;
}

long long nvml_field_value(const nvmlFieldValue_t *field)
{
    if (field->nvmlReturn != NVML_SUCCESS)
        return UNKNOWN;
    bool wide = field->valueType == NVML_VALUE_TYPE_UNSIGNED_LONG ||
                field->valueType == NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    return wide ? nvml_count(field->value.ullVal) : field->value.uiVal;
}
