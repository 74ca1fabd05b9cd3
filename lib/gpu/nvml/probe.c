#include "gpu/nvml/probe.h"

#include <pthread.h>

#include "gpu/nvml/library.h"
#include "gpu/tests/bench.h"
#include "gpu/users.h"
#include "model/gpu.h"
#include "model/processes.h"
#include "util/clock.h"

typedef struct {
    const char *pci;
    unsigned index;
    nvmlReturn_t status;
    nvmlDevice_t handle;
    pthread_mutex_t reading;
    Gpu *gpu; /* keeps the first reading of each counter */
    double read_at;
    long long first_replays; /* of a burn */
    Node *census;            /* its own, since all boards take theirs at once */
} Board;

/* NVML has one state for the process, and so has this. */
static struct {
    nvmlReturn_t status;
    const char *path, *imex;
    LIST(Board) boards;
    Texts lost, failed_queries;
    const Settings *settings;
    bool confined;
} nvml;

static void *identify_board(void *argument)
{
    Board *board = argument;
    nvmlPciInfo_t pci;
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    nvmlReturn_t result =
        NVML(NULL, CALL_STARTING, nvmlDeviceGetHandleByIndex_v2, board->index, &board->handle);
    if (result == NVML_SUCCESS)
        result = NVML(NULL, CALL_ORDINARY, nvmlDeviceGetPciInfo_v3, board->handle, &pci);
    if (result == NVML_SUCCESS)
        result = NVML(NULL, CALL_ORDINARY, nvmlDeviceGetUUID, board->handle, uuid, sizeof uuid);
    board->status = result;
    if (result != NVML_SUCCESS)
        return NULL;
    board->gpu = NEW(Gpu);
    board->gpu->id = text_copy(uuid);
    board->gpu->index = board->index;
    board->gpu->pci = board->pci = pci_address(pci.domain, pci.bus, pci.device, 0);
    return NULL;
}

/* One GPU is not worth a thread. */
static void for_each(void *const *items, size_t count, void *(*work)(void *))
{
    if (count == 1)
        work(items[0]);
    else
        in_parallel(items, count, work);
}

static void list_boards(void)
{
    unsigned count = 0;
    nvml.status = nvml_open(&nvml.path);
    if (nvml.status == NVML_SUCCESS)
        nvml.status = NVML(NULL, CALL_STARTING, nvmlDeviceGetCount_v2, &count);
    LIST(Board) counted_boards = {0};
    for (unsigned index = 0; nvml.status == NVML_SUCCESS && index < count; index++) {
        Board *board = allocate(sizeof *board);
        *board =
            (Board){.index = index, .reading = PTHREAD_MUTEX_INITIALIZER, .first_replays = UNKNOWN};
        APPEND(counted_boards, board);
    }
    for_each((void *const *)counted_boards.at, counted_boards.count, identify_board);
    EACH (board, counted_boards) {
        nvmlReturn_t result = board->status;
        if (result == NVML_SUCCESS)
            APPEND(nvml.boards, board);
        else if (result == NVML_ERROR_NO_PERMISSION || result == NVML_ERROR_OPERATING_SYSTEM)
            nvml.confined = true;
        else if (nvml_is_lost(result) || result == NVML_ERROR_UNKNOWN)
            APPEND(nvml.lost, format("%u=%s", board->index, nvml_error(result)));
        else
            APPEND(nvml.failed_queries,
                   format("NVML's GPU %u: %s", board->index, nvml_error(result)));
    }
}

static bool is_thorough(void)
{
    return nvml.settings->passive || nvml.settings->deep;
}

/* Returns once the board has been read, by this thread or by another. */
static void *read_board(void *argument)
{
    Board *board = argument;
    pthread_mutex_lock(&board->reading);
    if (!board->gpu->health.read) {
        nvml_read_health(board->handle, board->gpu, is_thorough());
        board->read_at = now();
    }
    pthread_mutex_unlock(&board->reading);
    return NULL;
}

void nvml_read_ahead(const Settings *settings)
{
    nvml.settings = settings;
    /* Before NVML has threads, since this starts a program. */
    if (is_thorough())
        nvml.imex = nvml_imex_state();
    list_boards();
    /* Nothing waits for these threads, so a GPU that is not the job's holds nobody up. */
    EACH (board, nvml.boards) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, read_board, board) == 0)
            pthread_detach(thread);
    }
}

static long long increase(long long first, long long last)
{
    return first >= 0 && last > first ? last - first : UNKNOWN;
}

static void recount(const Board *board, Gpu *gpu, bool with_links)
{
    const Health first = board->gpu->health;
    Health *health = &gpu->health;
    if (first.pcie_replays >= 0) {
        health->pcie_replays = nvml_number(board->handle, gpu, "nvmlDeviceGetPcieReplayCounter");
        health->new_pcie_replays = increase(first.pcie_replays, health->pcie_replays);
    }
    if (!with_links)
        return;
    nvml_read_link_errors(board->handle, gpu);
    health->new_nvlink_errors = increase(first.nvlink_errors, health->nvlink_errors);
    health->new_nvlink_recoveries = increase(first.nvlink_recoveries, health->nvlink_recoveries);
}

/* A passive check is over at once, so links that have had errors are watched a little longer. */
static void recount_passively(const Board *board, Gpu *gpu)
{
    static const double WATCH_SECONDS = 0.2;
    bool suspect = gpu->health.nvlink_errors > 0 || gpu->health.nvlink_recoveries > 0;
    if (suspect && now() < board->read_at + WATCH_SECONDS)
        pause_for(board->read_at + WATCH_SECONDS - now());
    recount(board, gpu, suspect);
}

static bool handle_of(Gpu *gpu, nvmlDevice_t *handle)
{
    const Board *board = FIND(nvml.boards, gpu->pci);
    if (board)
        *handle = board->handle;
    return board &&
           (same(board->gpu->id, gpu->id) || ASK(gpu, nvmlDeviceGetHandleByUUID, gpu->id, handle));
}

static const char *name_of(const Board *board)
{
    char name[NVML_DEVICE_NAME_V2_BUFFER_SIZE];
    return ASK(board->gpu, nvmlDeviceGetName, board->handle, name, sizeof name) ? text_copy(name)
                                                                                : NULL;
}

/* Several slices may share a board. */
static void copy_from_board(Gpu *gpu, Board *board)
{
    Gpu *whole = board->gpu;
    read_board(board);
    pthread_mutex_lock(&board->reading);
    /* The runtime's start waits for the fabric, so what was read meanwhile may be out of date. */
    if (nvml_fabric_is_pending(whole)) {
        nvml_read_fabric(board->handle, whole);
        nvml_read_links(board->handle, whole);
    }
    gpu->index = whole->index;
    /* OpenCL does not tell these. */
    unsigned megahertz, bits;
    if (gpu->peak_gbps < 0 && !gpu->integrated &&
        ASK(whole, nvmlDeviceGetMaxClockInfo, board->handle, NVML_CLOCK_MEM, &megahertz) &&
        ASK(whole, nvmlDeviceGetMemoryBusWidth, board->handle, &bits))
        gpu_set_memory_bus(gpu, megahertz * 1000LL, bits);
    gpu->slice |= whole->slice;
    gpu->mig_empty = whole->mig_empty;
    gpu->serial = whole->serial;
    gpu->module_id = whole->module_id;
    gpu->vbios = whole->vbios;
    gpu->fabric_clique = whole->fabric_clique;
    gpu->health = whole->health;
    EACH (query, whole->failed_queries)
        texts_add_once(&gpu->failed_queries, query);
    pthread_mutex_unlock(&board->reading);
}

static void *complete(void *argument)
{
    Gpu *gpu = argument;
    Board *board = FIND(nvml.boards, gpu->pci);
    if (!board)
        return NULL;
    copy_from_board(gpu, board);
    if (gpu->fabric_clique)
        gpu->imex = nvml.imex;
    if (nvml.settings->passive)
        recount_passively(board, gpu);
    nvmlDevice_t handle;
    if (handle_of(gpu, &handle))
        users_survey(nvml_read_use, handle, gpu, nvml.settings);
    return NULL;
}

void nvml_look_again(Gpu *gpu)
{
    nvmlDevice_t handle;
    if (handle_of(gpu, &handle))
        users_read(nvml_read_use, handle, gpu, nvml.settings);
}

/* A process that has a slice sees nothing else, and a client of MPS only the server's GPUs. */
static bool cuda_should_list(const Board *board, const View *view, GpuList listed)
{
    EACH (gpu, listed)
        if (gpu->mps || gpu->slice || same(gpu->pci, board->pci))
            return false;
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    Texts entries = words(visible, ", ");
    bool named = false, all = true;
    for (size_t index = 0; index < nvml.boards.count; index++)
        all &= index < entries.count && parse_count(entries.at[index]) == (long long)index;
    EACH (entry, entries)
        named |= matches(entry, "GPU-?*") && same(board->gpu->id, entry) &&
                 entries.count == listed.count + 1;
    return (!visible || all || named) && view->backend == BACKEND_CUDA;
}

static void describe_view(View *view)
{
    EACH (query, nvml.failed_queries)
        APPEND(view->failed_queries, query);
    view->nvml_status = nvml.status;
    view->nvml_library = nvml.path;
    view->lost = nvml.lost;
    view->confined |= nvml.confined;
    EACH (board, nvml.boards) {
        APPEND(view->answering, board->pci);
        APPEND(view->answering_ids, board->gpu->id);
    }
}

static void *take_census(void *argument)
{
    Board *board = argument;
    nvml_take_census(board->census = NEW(Node), board->handle, board->gpu);
    return NULL;
}

void nvml_list_processes(Node *node, View *view)
{
    list_boards();
    describe_view(view);
    for_each((void *const *)nvml.boards.at, nvml.boards.count, take_census);
    EACH (board, nvml.boards) {
        EACH (gpu, board->census->gpus)
            APPEND(node->gpus, gpu);
        EACH (process, board->census->processes)
            EACH (use, process->uses)
                *processes_add_use(node, process->pid, use->gpu) = *use;
    }
}

void nvml_complete(View *view, GpuList *gpus)
{
    GpuList listed = *gpus;
    describe_view(view);
    EACH (board, nvml.boards) {
        if (cuda_should_list(board, view, listed)) {
            read_board(board);
            board->gpu->unlisted = true;
            board->gpu->vendor = VENDOR_NVIDIA;
            board->gpu->name = name_of(board);
            APPEND(*gpus, board->gpu);
        }
    }
    for_each((void *const *)gpus->at, gpus->count, complete);
}

static long long number(nvmlDevice_t device, Gpu *gpu, const char *call)
{
    long long value = nvml_number(device, gpu, call);
    return value ? value : UNKNOWN;
}

/* In a virtual machine sysfs shows a made-up link, while the GPU knows its real one. */
static void observe_link(nvmlDevice_t device, Gpu *gpu)
{
    long long generation = number(device, gpu, "nvmlDeviceGetCurrPcieLinkGeneration");
    long long width = number(device, gpu, "nvmlDeviceGetCurrPcieLinkWidth");
    Hop *own = FIND(gpu->measured.links, gpu->pci);
    if (generation < 0 || width < 0 ||
        (own && own->port && own->generation == generation && own->width == width))
        return;
    own = NEW(Hop);
    own->pci = gpu->pci;
    own->generation = generation;
    own->width = width;
    own->max_generation = number(device, gpu, "nvmlDeviceGetMaxPcieLinkGeneration");
    own->max_width = number(device, gpu, "nvmlDeviceGetMaxPcieLinkWidth");
    gpu->measured.links = (HopList){0};
    APPEND(gpu->measured.links, own);
}

static void observe_clocks(nvmlDevice_t device, Gpu *gpu)
{
    long long reasons = nvml_clock_reasons(device, gpu), *seen = &gpu->measured.clock_reasons;
    if (reasons >= 0)
        *seen = *seen > 0 ? *seen | reasons : reasons;
}

static void observe_company(Gpu *gpu)
{
    nvmlDevice_t handle;
    if (handle_of(gpu, &handle) && nvml_has_company(handle, gpu))
        gpu->measured.disturbed = true;
}

void nvml_observe(Gpu *gpu)
{
    const Board *board = FIND(nvml.boards, gpu->pci);
    if (!board)
        return;
    observe_link(board->handle, gpu);
    observe_clocks(board->handle, gpu);
    recount(board, gpu, false);
    observe_company(gpu);
}

void nvml_watch(Gpu *gpu)
{
    Board *board = FIND(nvml.boards, gpu->pci);
    if (!board)
        return;
    Burn *burn = &gpu->deep.burn;
    unsigned value;
    if (ASK(gpu, nvmlDeviceGetClockInfo, board->handle, NVML_CLOCK_SM, &value) &&
        (burn->lowest_clock_mhz < 0 || value < burn->lowest_clock_mhz))
        burn->lowest_clock_mhz = value;
    if (burn->max_clock_mhz < 0 &&
        ASK(gpu, nvmlDeviceGetMaxClockInfo, board->handle, NVML_CLOCK_SM, &value))
        burn->max_clock_mhz = value;
    long long celsius = nvml_celsius(board->handle, gpu);
    if (celsius > burn->highest_celsius)
        burn->highest_celsius = celsius;
    if (ASK(gpu, nvmlDeviceGetPowerUsage, board->handle, &value) &&
        value / 1000 > burn->highest_watts)
        burn->highest_watts = value / 1000;
    if (ASK(gpu, nvmlDeviceGetPcieReplayCounter, board->handle, &value)) {
        board->first_replays = board->first_replays < 0 ? value : board->first_replays;
        burn->pcie_replays = value - board->first_replays;
    }
    observe_clocks(board->handle, gpu);
    nvml_read_memory_health(board->handle, gpu);
    observe_company(gpu);
}

void nvml_check_memory(Gpu *gpu)
{
    const Board *board = FIND(nvml.boards, gpu->pci);
    if (board) {
        nvml_read_memory_health(board->handle, gpu);
        recount(board, gpu, true);
    }
    observe_company(gpu);
}

static void name_slices(const Board *board)
{
    SliceList slices = {0};
    nvml_list_slices(board->handle, board->gpu, &slices);
    char uuid[NVML_DEVICE_UUID_V2_BUFFER_SIZE];
    EACH (slice, slices)
        if (ASK(board->gpu, nvmlDeviceGetUUID, slice, uuid, sizeof uuid))
            APPEND(board->gpu->slices, text_copy(uuid));
}

void nvml_identify(Node *node, bool with_links)
{
    list_boards();
    EACH (board, nvml.boards) {
        APPEND(node->gpus, board->gpu);
        Device *device = NEW(Device);
        device->pci = board->pci;
        device->name = board->gpu->name = name_of(board);
        nvmlComputeMode_t mode;
        if (ASK(board->gpu, nvmlDeviceGetComputeMode, board->handle, &mode) &&
            mode == NVML_COMPUTEMODE_PROHIBITED)
            board->gpu->compute_mode = MODE_PROHIBITED;
        name_slices(board);
        if (with_links)
            device->nvlinks = nvml_link_peers(board->handle);
        APPEND(node->layout.devices, device);
    }
}
