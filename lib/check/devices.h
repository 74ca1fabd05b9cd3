/* The diagnoses of a view that lacks GPUs. */
#pragma once

#include "check/judge.h"

/* CUDA's and NVML's codes, which a saved report holds as numbers. */
enum {
    CUDA_NO_MEMORY = 2,
    CUDA_STUB = 34,
    CUDA_OLD_DRIVER = 35,
    CUDA_NO_DEVICE = 100,
    CUDA_INVALID_DEVICE = 101,
    CUDA_NOT_READY = 802,
    CUDA_MISMATCH = 803,
    CUDA_COMPAT_UNSUPPORTED = 804,
    CUDA_MPS_FIRST = 805,
    CUDA_MPS_LAST = 810,
    NVML_MISMATCH = 18,
};

typedef struct {
    Judge *judge;
    const Node *node;
    const View *view;
} Scene;

/* NULL if this is not the cause. */
typedef Observation *Diagnosis(const Scene *scene);

/* GPUs of the vendor (or of any) that are not set aside for virtual machines. */
size_t on_bus(const Node *node, Vendor vendor, const char *driver);
bool has_nvidia(const Scene *scene);

Diagnosis stub_loaded, module_missing, other_module_missing, build_unfit, versions_differ,
    library_absent, too_limited, service_down, uvm_absent;
Diagnosis all_hidden, some_hidden;
