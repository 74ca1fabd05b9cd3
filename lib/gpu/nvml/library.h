/* NVML, loaded at run time. */
#pragma once

#include <nvml.h>

#include "model/facts.h"
#include "worker/calls.h"

/* Calls a function that nvml.h declares, and gives its result. An older driver may lack it, which
 * is an ordinary result. `gpu` is an id or NULL. */
#define NVML(gpu, kind, function, ...) \
    NVML_AS(gpu, kind, __typeof__(function) *, #function, __VA_ARGS__)
/* The same for one that only some versions of the header declare, or declare as deprecated. */
#define NVML_AS(gpu, kind, Type, name, ...) \
    (nvml_symbol(name) ? WATCHED(name, gpu, kind, ((Type)nvml_symbol(name))(__VA_ARGS__)) \
                       : NVML_ERROR_FUNCTION_NOT_FOUND)

/* Asks about a Gpu, and records an error in it. True if there is an answer. */
#define ASK(gpu, function, ...) ASK_AS(gpu, __typeof__(function) *, #function, __VA_ARGS__)
#define ASK_AS(gpu, Type, name, ...) \
    nvml_answered(gpu, name, NVML_AS((gpu)->id, CALL_ORDINARY, Type, name, __VA_ARGS__))
void nvml_record_error(Gpu *gpu, const char *call, nvmlReturn_t result);
static inline bool nvml_answered(Gpu *gpu, const char *call, nvmlReturn_t result)
{
    if (result != NVML_SUCCESS)
        nvml_record_error(gpu, call, result);
    return result == NVML_SUCCESS;
}

/* Loads and initialises the library; `path` is set if it was found. */
nvmlReturn_t nvml_open(const char **path);
void *nvml_symbol(const char *name);
const char *nvml_error(nvmlReturn_t result);
/* Whether the result means that the GPU no longer answers, rather than that it lacks a feature. */
bool nvml_is_lost(nvmlReturn_t result);

/* The answer of a call that gives one unsigned number, or UNKNOWN. */
long long nvml_number(nvmlDevice_t device, Gpu *gpu, const char *call);
/* A counter, cut to what a report can hold. */
long long nvml_count(unsigned long long count);
/* Asks for several fields at once. A GPU may lack any of them. */
void nvml_fields(nvmlDevice_t device, Gpu *gpu, nvmlFieldValue_t *fields, size_t count);
long long nvml_field_value(const nvmlFieldValue_t *field);
/* The first member of a record that has versions. Older headers lack some such records. */
#define NVML_VERSION_OF(record, version) ((unsigned)sizeof(record) | (version) << 24U)

/* health.c. `thorough` adds what is too slow for the default check. */
void nvml_read_health(nvmlDevice_t device, Gpu *gpu, bool thorough);
/* The part of that which work can change. */
void nvml_read_memory_health(nvmlDevice_t device, Gpu *gpu);
void nvml_read_power_and_heat(nvmlDevice_t device, Gpu *gpu);
/* These two give UNKNOWN without an answer. */
long long nvml_clock_reasons(nvmlDevice_t device, Gpu *gpu);
long long nvml_celsius(nvmlDevice_t device, Gpu *gpu);
/* The handles of its MIG slices. False if MIG is off, or some slice may be out of sight. */
typedef LIST(struct nvmlDevice_st) SliceList;
bool nvml_list_slices(nvmlDevice_t device, Gpu *gpu, SliceList *slices);

/* nvlink.c */
void nvml_read_links(nvmlDevice_t device, Gpu *gpu);
void nvml_read_link_errors(nvmlDevice_t device, Gpu *gpu);
void nvml_read_fabric(nvmlDevice_t device, Gpu *gpu);
/* Whether a fabric is there, and has yet to take the GPU in. */
bool nvml_fabric_is_pending(const Gpu *gpu);
/* What the IMEX service of this node says of itself; NULL if none runs. */
const char *nvml_imex_state(void);
/* The GPU or switch at the far end of each NVLink that is up, as PCI=LINKS. */
Texts nvml_link_peers(nvmlDevice_t device);

/* census.c */
typedef struct {
    nvmlProcessInfo_v2_t *at;
    unsigned count;
} ProcessInfos;
/* Version 2 of these calls has the same record in every driver; version 3 changed it for a time. */
ProcessInfos nvml_processes(nvmlDevice_t device, Gpu *gpu, const char *call);
/* Adds the GPU, or each of its slices, and the processes there. */
void nvml_take_census(Node *node, nvmlDevice_t device, Gpu *gpu);

/* users.c. Both run in a child of the GPU worker. */
/* Records who is using the GPU or slice. Call it before making a context there. True if some
 * user is known by name to be no check. */
bool nvml_read_use(void *device, Gpu *gpu, const Settings *settings);
/* Whether some process computes on it beside the worker, which has a context there. */
bool nvml_has_company(nvmlDevice_t device, Gpu *gpu);
