#include "model/gpu.h"

#include <math.h>
#include <strings.h>

#include "model/policy.h"

double link_limit_gbps(long long generation, long long width)
{
    static const double lane_gbps[] = {0.25, 0.5, 0.985, 1.969, 3.938, 7.877, 15.754};
    if (generation < 1 || generation > (long long)COUNT_OF(lane_gbps) || width < 1)
        return UNKNOWN;
    return lane_gbps[generation - 1] * (double)width;
}

HopList gpu_outer_links(Vendor vendor, HopList links)
{
    if (vendor == VENDOR_INTEL && links.count && links.at[0]->max_generation == 1 &&
        links.at[0]->max_width == 1)
        return (HopList){links.at + 1, links.count - 1};
    return links;
}

HopList gpu_links(const Gpu *gpu)
{
    return gpu_outer_links(gpu->vendor, gpu->measured.links);
}

const Hop *gpu_narrowest_link(const Gpu *gpu)
{
    const Hop *narrowest = NULL;
    HopList links = gpu_links(gpu);
    EACH (hop, links) {
        double limit = link_limit_gbps(hop->generation, hop->width);
        if (limit > 0 &&
            (!narrowest || limit < link_limit_gbps(narrowest->generation, narrowest->width)))
            narrowest = hop;
    }
    return narrowest;
}

double gpu_link_limit_gbps(const Gpu *gpu)
{
    const Hop *hop = gpu->coherent || gpu->cpu ? NULL : gpu_narrowest_link(gpu);
    double limit = hop ? link_limit_gbps(hop->generation, hop->width) : UNKNOWN;
    /* A transfer faster than its link shows that the link was read before it had woken up. */
    return fmax(gpu->measured.h2d_gbps, gpu->measured.d2h_gbps) > limit ? UNKNOWN : limit;
}

double gpu_memory_limit_gbps(const Gpu *gpu)
{
    return gpu->slice || gpu->cpu || gpu->peak_gbps <= 0 ? UNKNOWN : gpu->peak_gbps;
}

void gpu_set_memory_bus(Gpu *gpu, long long clock_khz, long long bits)
{
    gpu->memory_clock_khz = clock_khz;
    gpu->memory_bus_bits = bits;
    /* An integrated GPU shares the CPU's memory, and its clock and bus do not give a limit. */
    if (clock_khz > 0 && bits > 0 && !gpu->integrated)
        gpu->peak_gbps = 2 * (double)clock_khz * (double)bits / 8 * 1e-6;
}

bool gpu_was_measured(const Gpu *gpu)
{
    const Measured *measured = &gpu->measured;
    return measured->h2d_gbps >= 0 || measured->d2h_gbps >= 0 || measured->read_gbps >= 0 ||
           measured->copy_gbps >= 0;
}

bool gpu_is_named(const Gpu *gpu, const char *entry)
{
    if (parse_count(entry) >= 0)
        return parse_count(entry) == gpu->index;
    /* nvidia-smi writes eight digits for the domain, and lspci may write none. */
    size_t colons = split(entry, ":").count;
    const char *address = colons == 2                    ? format("0000:%s", entry)
                          : matches(entry, "0000????:*") ? entry + 4
                                                         : entry;
    return (gpu->pci && strcasecmp(gpu->pci, address) == 0) || same(gpu->id, entry) ||
           (matches(entry, "@(GPU|MIG)-?*") && starts_with(gpu->id, entry));
}

const Gpu *gpu_find_named(GpuList gpus, const char *entry)
{
    EACH (gpu, gpus)
        if (gpu_is_named(gpu, entry))
            return gpu;
    return NULL;
}

bool gpu_is_like(const Gpu *gpu, const Gpu *earlier)
{
    return same(gpu->name, earlier->name) ||
           (gpu->target && starts_with(earlier->name, gpu->target));
}

bool gpu_has_own_memory(const Gpu *gpu)
{
    return !gpu->cpu && (!gpu->slice || gpu->vendor == VENDOR_INTEL);
}

void gpu_mark_tiles(GpuList gpus)
{
    EACH (gpu, gpus)
        if (gpu->vendor == VENDOR_INTEL && gpu->pci)
            EACH (other, gpus)
                gpu->slice |= other != gpu && same(other->pci, gpu->pci);
}

bool gpu_is_among(const Gpu *gpu, Texts entries)
{
    EACH (entry, entries)
        if (same(gpu->serial, entry) || gpu_is_named(gpu, entry))
            return true;
    return false;
}

bool gpu_is_selected(const Gpu *gpu, const Settings *settings)
{
    if (!settings->gpus)
        return !gpu->excluded;
    Texts entries = words(settings->gpus, ", ");
    EACH (entry, entries)
        if (gpu_is_named(gpu, entry))
            return true;
    return false;
}

const char *gpu_label(const Gpu *gpu)
{
    const char *where =
                   gpu->slice && gpu->vendor != VENDOR_INTEL ? gpu->id : either(gpu->pci, gpu->id),
               *kind = gpu->cpu ? "CPU device" : "GPU";
    return gpu->index >= 0 ? format("%s %lld (%s)", kind, gpu->index, where)
                           : format("%s %s", kind, where);
}

const char *pci_address(unsigned domain, unsigned bus, unsigned device, unsigned function)
{
    return format("%04x:%02x:%02x.%x", domain, bus, device, function);
}

const char *uuid_text(const char *prefix, const void *bytes)
{
    const char *hex = text_hex(bytes, 16);
    return format("%s%.8s-%.4s-%.4s-%.4s-%s", prefix, hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

bool gpu_transfers_read_low(const Gpu *gpu, const Settings *options)
{
    const Measured *measured = &gpu->measured;
    if (gpu->cpu || measured->h2d_gbps < 0)
        return false;
    if (measured->h2d_gbps < THRESHOLD_OF(options, MIN_H2D_GBPS) ||
        measured->d2h_gbps < THRESHOLD_OF(options, MIN_D2H_GBPS))
        return true;
    /* Where the link is not known, one direction far under the other is the only sign. */
    double transfer = fmin(measured->h2d_gbps, measured->d2h_gbps), link = gpu_link_limit_gbps(gpu);
    if (link < 0 && !gpu->coherent)
        link = fmax(measured->h2d_gbps, measured->d2h_gbps);
    return transfer < THRESHOLD_OF(options, RETRY_TRANSFER_OF_LINK) * link;
}

bool gpu_memory_reads_low(const Gpu *gpu, const Settings *options)
{
    const Measured *measured = &gpu->measured;
    double limit = gpu_memory_limit_gbps(gpu);
    /* Without a limit, only identical GPUs can say that it is low, and they are not known yet. */
    if (limit < 0)
        return gpu_has_own_memory(gpu) && measured->read_gbps >= 0;
    double read = fmax(THRESHOLD_OF(options, RETRY_READ_OF_PEAK) * limit,
                       THRESHOLD_OF(options, MIN_READ_GBPS)),
           copy = fmax(THRESHOLD_OF(options, RETRY_COPY_OF_PEAK) * limit,
                       THRESHOLD_OF(options, MIN_COPY_GBPS));
    return (measured->read_gbps >= 0 && measured->read_gbps < read) ||
           (measured->copy_gbps >= 0 && measured->copy_gbps < copy);
}

bool gpu_needs_repeat(const Gpu *gpu, const Settings *options)
{
    /* Where no link is known, nothing says that a transfer beside the others was at full speed. */
    bool unproven = !gpu->cpu && gpu->measured.h2d_gbps >= 0 && gpu_link_limit_gbps(gpu) < 0;
    return unproven || gpu_transfers_read_low(gpu, options) || gpu_memory_reads_low(gpu, options);
}

bool gpu_is_sound(const Gpu *gpu)
{
    return gpu && gpu_was_measured(gpu) && !gpu->error && !gpu->measured.corrupt.count &&
           !gpu->measured.disturbed;
}
