#include "model/products.h"

/* AMD's speeds are the least that its acceptance guide allows for BabelStream's Dot and Copy; the
 * MI355X's are from the manual of the ROCm Validation Suite. The Max 1550's is the triad of
 * Argonne's guide to Aurora. */
static const Product products[] = {
    {"1002:738[ce]", "AMD Instinct MI100", "gfx908", 950, 940},
    {"1002:740f", "AMD Instinct MI210", "gfx90a", 1170, 1230},
    {"1002:7408", "AMD Instinct MI250X", "gfx90a", 1200, 1200},
    {"1002:740c", "AMD Instinct MI250X/MI250", "gfx90a", 1200, 1200},
    {"1002:74a0", "AMD Instinct MI300A", "gfx942", 2200, 2900, .integrated = true, .meshed = true},
    {"1002:74@(a1|a9|b5|bd)", "AMD Instinct MI300X", "gfx942", 3660, 4177, .meshed = true},
    {"1002:74@(a2|a8|b6)", "AMD Instinct MI308X", "gfx942", .meshed = true},
    /* It is an MI300X with faster memory. */
    {"1002:74a5", "AMD Instinct MI325X", "gfx942", 3660, 4177, .meshed = true},
    {"1002:75a0", "AMD Instinct MI350X", "gfx950", .meshed = true},
    {"1002:75a3", "AMD Instinct MI355X", "gfx950", 7090, 6224, .meshed = true},
    {"8086:0bd[456]", "Intel(R) Data Center GPU Max 1550", NULL, 1000, 1000, .tiles = 2},
    {"8086:0b69", "Intel(R) Data Center GPU Max 1450", .tiles = 2},
    {"8086:0bd[78]", "Intel(R) Data Center GPU Max 1350", .tiles = 2},
    {"8086:0b@(d9|da|db|6e)", "Intel(R) Data Center GPU Max 1100"},
};

const Product *product_of_model(const char *model)
{
    for (const Product *product = products; product < products + COUNT_OF(products); product++)
        if (matches(model, product->models))
            return product;
    return NULL;
}

const Product *product_for_speed(const Gpu *gpu)
{
    if (gpu->model || !gpu->vendor || gpu->vendor == VENDOR_NVIDIA)
        return product_of_model(gpu->model);
    const Product *slowest = NULL;
    for (const Product *product = products; product < products + COUNT_OF(products); product++) {
        bool fits = same(gpu->name, product->name) ||
                    (product->target && starts_with(gpu->name, product->target));
        if (fits && product->copy_gbps > 0 && (!slowest || product->copy_gbps < slowest->copy_gbps))
            slowest = product;
    }
    return slowest;
}
