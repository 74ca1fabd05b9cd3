/* One AMD GPU's condition. Two files must never be read: a read of xgmi_error clears it, and one of
 * pcie_bw sleeps for a second. */
#include "gpu/amdgpu/amdgpu.h"
#include "gpu/amdgpu/devices.h"
#include "gpu/amdgpu/ras.h"
#include "gpu/tests/bench.h"
#include "gpu/users.h"
#include "probe/pci.h"
#include "util/file.h"
#include "util/groups.h"
#include "worker/calls.h"

static const Settings *options;

static bool is_ours(const Gpu *gpu)
{
    return gpu->vendor == VENDOR_AMD && gpu->health.read;
}

static void add_count(long long *sum, long long count)
{
    if (count >= 0)
        *sum = *sum < 0 ? count : *sum + count;
}

/* A block's counts are in BLOCK_err_count or in aca_BLOCK, by the driver's version. */
static void read_error_counts(Gpu *gpu)
{
    Texts files = file_glob(pci_folder(gpu->pci), "ras/{*_err_count,aca_*}"), blocks = {0},
          bad = {0};
    RasCounts all = {UNKNOWN, UNKNOWN, UNKNOWN};
    EACH (path, files) {
        const char *file = base_name(path),
                   *block = starts_with(file, "aca_")
                                ? file + strlen("aca_")
                                : text_slice(file, strlen(file) - strlen("_err_count"));
        if (texts_contain(blocks, block))
            continue;
        const char *text = amdgpu_attribute(gpu, format("ras/%s", file));
        RasCounts counts = ras_parse_counts(text);
        if (counts.uncorrected < 0) {
            texts_add_once(&gpu->failed_queries,
                           format("ras/%s: %.60s", file, either(text, "it cannot be read")));
            continue;
        }
        APPEND(blocks, block);
        if (counts.uncorrected)
            APPEND(bad, format("%s=%lld", block, counts.uncorrected));
        add_count(&all.uncorrected, counts.uncorrected);
        add_count(&all.corrected, counts.corrected);
        add_count(&all.deferred, counts.deferred);
    }
    /* A second reading that fails must not take back the first. */
    if (all.uncorrected < gpu->health.ecc_uncorrected)
        return;
    gpu->error_blocks = bad;
    gpu->health.ecc_uncorrected = all.uncorrected;
    gpu->health.ecc_corrected = all.corrected;
    gpu->health.ecc_deferred = all.deferred;
}

/* Line by line, since a worn GPU's list is longer than a small file may be. */
static bool count_bad_pages(FILE *list, Health *health)
{
    bool sound = true;
    health->pages_retired = health->pages_pending = health->pages_unretired = 0;
    for (char line[128]; sound && fgets(line, sizeof line, list);)
        sound = ras_count_page(line, health);
    return sound && !ferror(list);
}

static void read_bad_pages(Gpu *gpu)
{
    const char *path = format("%s/ras/gpu_vram_bad_pages", pci_folder(gpu->pci));
    if (!file_exists(path))
        return;
    FILE *list = fopen(path, "re");
    if (!list || !WATCHED("reading ras/gpu_vram_bad_pages", gpu->id, CALL_ORDINARY,
                          count_bad_pages(list, &gpu->health)))
        texts_add_once(&gpu->failed_queries, "ras/gpu_vram_bad_pages: it cannot be read");
    if (list)
        fclose(list);
}

static void read_replays(Gpu *gpu)
{
    Health *health = &gpu->health;
    long long replays = parse_count(amdgpu_attribute(gpu, "pcie_replay_count"));
    if (health->pcie_replays >= 0 && replays > health->pcie_replays)
        add_count(&health->new_pcie_replays, replays - health->pcie_replays);
    health->pcie_replays = replays;
}

static void read_links(Gpu *gpu)
{
    const Kfd *kfd = amdgpu_kfd();
    if (!amdgpu_device_of(gpu))
        return;
    gpu->health.xgmi_links =
        gpu->hive ? ras_parse_links(amdgpu_attribute(gpu, "xgmi_num_links")) : 0;
    Texts members = {0};
    EACH (device, kfd->devices)
        if (same(device->hive, gpu->hive) || same(device->pci, gpu->pci))
            texts_add_once(&members, device->pci);
    if (kfd->whole)
        gpu->health.hive_gpus = (long long)members.count;
}

/* The first of hwmon's files that fits, divided by its unit; or UNKNOWN. */
static long long read_sensor(const Gpu *gpu, const char *pattern, long long unit)
{
    Texts files = file_glob(pci_folder(gpu->pci), format("hwmon/*/%s", pattern));
    const char *name = files.count ? files.at[0] + strlen(pci_folder(gpu->pci)) + 1 : NULL;
    long long value = name ? parse_count(amdgpu_attribute(gpu, name)) : UNKNOWN;
    return value > 0 ? value / unit : UNKNOWN;
}

/* That of the hottest point, else of the edge. */
static long long read_celsius(const Gpu *gpu)
{
    return read_sensor(gpu, "{temp2_input,temp1_input}", 1000);
}

static void read_board(Gpu *gpu)
{
    const char *compute = amdgpu_attribute(gpu, "current_compute_partition"),
               *memory = amdgpu_attribute(gpu, "current_memory_partition");
    gpu->health.read = true;
    if (matches(compute, "?PX"))
        gpu->partition_mode = matches(memory, "NPS*") ? format("%s/%s", compute, memory) : compute;
    gpu->serial = amdgpu_attribute(gpu, "serial_number");
    gpu->vbios = amdgpu_attribute(gpu, "vbios_version");
    gpu->health.celsius = read_celsius(gpu);
    read_error_counts(gpu);
    read_bad_pages(gpu);
    read_replays(gpu);
    read_links(gpu);
}

/* The partitions of a GPU share its files, which are read once. */
static void *read_slices(void *argument)
{
    const Group *slices = argument;
    Gpu *first = slices->items.at[0];
    read_board(first);
    EACH (item, slices->items) {
        Gpu *gpu = item;
        gpu->partition_mode = first->partition_mode;
        gpu->serial = first->serial;
        gpu->vbios = first->vbios;
        gpu->error_blocks = first->error_blocks;
        gpu->health = first->health;
        EACH (query, first->failed_queries)
            texts_add_once(&gpu->failed_queries, query);
        users_survey(amdgpu_read_use, NULL, gpu, options);
    }
    return NULL;
}

static void start(const Settings *settings)
{
    options = settings;
}

static void complete(View *view, GpuList *gpus)
{
    (void)view;
    Groups boards = {0};
    EACH (gpu, *gpus)
        if (gpu->vendor == VENDOR_AMD && gpu->pci && same(pci_driver(gpu->pci), "amdgpu"))
            groups_add(&boards, gpu->pci, gpu);
    if (!boards.count)
        return;
    amdgpu_kfd();
    in_parallel((void *const *)boards.at, boards.count, read_slices);
}

static void list_processes(Node *node, View *view)
{
    (void)view;
    GpuList gpus = amdgpu_list();
    EACH (gpu, gpus) {
        gpu->health.read = true;
        gpu->health.celsius = read_celsius(gpu);
        gpu->clock_mhz = read_sensor(gpu, "freq1_input", 1000000);
        amdgpu_add_processes(node, gpu);
        APPEND(node->gpus, gpu);
    }
}

static void observe(Gpu *gpu)
{
    if (!is_ours(gpu))
        return;
    read_replays(gpu);
    gpu->measured.disturbed |= amdgpu_has_company(gpu, options);
}

static void read_use(Gpu *gpu)
{
    if (is_ours(gpu))
        users_read(amdgpu_read_use, NULL, gpu, options);
}

static void keep_highest(long long *highest, long long reading)
{
    *highest = reading > *highest ? reading : *highest;
}

/* The error counts wait for the end, since each read of them queries the hardware. */
static void watch(Gpu *gpu)
{
    if (!is_ours(gpu))
        return;
    keep_highest(&gpu->deep.burn.highest_celsius, read_celsius(gpu));
    keep_highest(&gpu->deep.burn.highest_watts,
                 read_sensor(gpu, "power1_{average,input}", 1000000));
    observe(gpu);
}

static void check_memory(Gpu *gpu)
{
    if (!is_ours(gpu))
        return;
    read_error_counts(gpu);
    read_bad_pages(gpu);
    observe(gpu);
}

const HealthSource amdgpu_source = {.start = start,
                                    .complete = complete,
                                    .list_processes = list_processes,
                                    .observe = observe,
                                    .read_use = read_use,
                                    .watch = watch,
                                    .check_memory = check_memory};
