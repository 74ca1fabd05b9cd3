/* Every vendor of GPUs, a row each, with the way in which its runtime reads its variables. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *title;
    unsigned pci_id;
    const char *drivers; /* a pattern for the names of its kernel drivers */
    /* Shows the runtime some GPUs, counting in the node's own numbers. Unless it is a mask, it is a
     * list: its order holds, it ends at an entry that names no GPU, and if empty it hides all. */
    const char *outer_variable;
    /* It only picks GPUs, which keep their order. A bad entry is passed over, and if empty it hides
     * none. */
    bool is_mask;
    /* Lists that count within what the outer one leaves. The first that is set counts, even if it
     * is empty. A repeated entry is passed over, whereas it ends the outer list. */
    const char *inner_variables;
} VendorKind;

/* AMD's row follows ROCr's RvdFilter and CLR's Device::init, where HIP reads the first two inner
 * variables and OpenCL the third. Intel's follows parseAffinityMask of its compute runtime. */
/* clang-format off */
#define VENDOR_VALUES(V) \
    V(VENDOR_NVIDIA, "nvidia", .title = "NVIDIA", .pci_id = 0x10de, .drivers = "nvidia", .outer_variable = "CUDA_VISIBLE_DEVICES") \
    V(VENDOR_AMD, "amd", .title = "AMD", .pci_id = 0x1002, .drivers = "amdgpu", .outer_variable = "ROCR_VISIBLE_DEVICES", \
      .inner_variables = "HIP_VISIBLE_DEVICES CUDA_VISIBLE_DEVICES GPU_DEVICE_ORDINAL") \
    V(VENDOR_INTEL, "intel", .title = "Intel", .pci_id = 0x8086, .drivers = "@(i915|xe)", .outer_variable = "ZE_AFFINITY_MASK", \
      .is_mask = true)
/* clang-format on */

/* By Vendor. The first is for any other. */
extern const VendorKind vendor_kinds[];
