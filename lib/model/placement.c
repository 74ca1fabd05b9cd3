/* The best places for a node's ranks. */
#include "model/layout.h"

#include "util/groups.h"

typedef struct {
    Cpus *cores;
    size_t count;
    size_t *users; /* how many seats have each core */
} Cores;

typedef struct {
    Seat *seat;
    bool *near; /* by core */
    size_t near_count;
} Claim;

/* The cores near the GPU; if the job has none, those of its package; else all. */
static Claim claim_for(const Layout *layout, const Cores *cores, Seat *seat)
{
    const Device *gpu = seat->gpus.count ? seat->gpus.at[0] : NULL;
    Cpus circles[3] = {cpus_parse(gpu ? gpu->cpus : NULL), {{{{0}}}}, cpus_parse(layout->cpus)};
    EACH (domain, layout->domains) {
        Cpus own = cpus_parse(domain->cpus);
        if (gpu && gpu->package >= 0 && domain->package == gpu->package)
            cpus_add(&circles[1], &own);
    }
    Claim claim = {.seat = seat, .near = allocate(cores->count * sizeof(bool))};
    for (size_t circle = 0; circle < COUNT_OF(circles) && !claim.near_count; circle++)
        for (size_t core = 0; core < cores->count; core++)
            claim.near_count += claim.near[core] = cpus_meet(&cores->cores[core], &circles[circle]);
    return claim;
}

static int compare_claims(const void *a, const void *b)
{
    const Claim *x = a, *y = b;
    if (x->near_count != y->near_count)
        return x->near_count < y->near_count ? -1 : 1;
    return (x->seat > y->seat) - (x->seat < y->seat);
}

static bool overlap(const Claim *a, const Claim *b, size_t cores)
{
    for (size_t core = 0; core < cores; core++)
        if (a->near[core] && b->near[core])
            return true;
    return false;
}

/* Of the cores with the fewest users, a near one if there is any. */
static size_t best_core(const Cores *cores, const Claim *claim)
{
    size_t best = 0;
    for (size_t core = 1; core < cores->count; core++)
        if (2 * cores->users[core] + !claim->near[core] <
            2 * cores->users[best] + !claim->near[best])
            best = core;
    return best;
}

/* Each seat that has no core yet gets one of the least used. It takes a far one only when no other
 * seat could have that as a near one. */
static void seat_the_rest(const Cores *cores, const Claim *claims, size_t count)
{
    for (size_t users = 0, waiting = count; waiting; users++) {
        for (int far = 0; far < 2; far++) {
            waiting = 0;
            for (const Claim *claim = claims; claim < claims + count; claim++) {
                if (claim->seat->cpus)
                    continue;
                size_t core = best_core(cores, claim);
                if (cores->users[core] > users || (!far && !claim->near[core])) {
                    waiting++;
                    continue;
                }
                cores->users[core]++;
                claim->seat->cpus = cpus_format(&cores->cores[core]);
            }
        }
    }
}

/* The seats that may have a NUMA node's spare cores: those whose GPU is in it, or if the node has
 * no GPU there, those in its package. The cores beside an unused GPU are left for whoever uses it.
 */
static bool inherits(const Layout *layout, const Seat *seat, const Domain *domain)
{
    const Device *gpu = seat->gpus.count ? seat->gpus.at[0] : NULL;
    if (!gpu || gpu->numa == domain->numa)
        return gpu;
    EACH (other, layout->devices)
        if (other->kind == DEVICE_GPU && other->numa == domain->numa)
            return false;
    return gpu->package >= 0 && gpu->package == domain->package;
}

/* Cores that no seat is near are dealt out in blocks, evenly among those that may have them. */
static void share_spare_cores(const Layout *layout, const Cores *cores, Seat *seats, size_t count)
{
    Groups spares = {0};
    EACH (domain, layout->domains) {
        Numbers heirs = {0};
        for (size_t i = 0; i < count; i++)
            if (inherits(layout, &seats[i], domain))
                numbers_add(&heirs, (long long)i);
        if (!heirs.count)
            continue;
        Group *spare = groups_get(&spares, numbers_fold(&heirs, 0));
        spare->data = memcpy(allocate(sizeof heirs), &heirs, sizeof heirs);
        Cpus own = cpus_parse(domain->cpus);
        for (size_t core = 0; core < cores->count; core++) {
            if (!cores->users[core] && cpus_meet(&cores->cores[core], &own)) {
                cores->users[core]++;
                APPEND(spare->items, &cores->cores[core]);
            }
        }
    }
    EACH (spare, spares) {
        const Numbers *heirs = spare->data;
        for (size_t nth = 0; nth < spare->items.count; nth++) {
            Seat *seat = &seats[heirs->at[nth * heirs->count / spare->items.count]];
            Cpus own = cpus_parse(seat->cpus);
            cpus_add(&own, spare->items.at[nth]);
            seat->cpus = cpus_format(&own);
        }
    }
}

static void share_cores(const Layout *layout, Seat *seats, size_t count)
{
    Cores cores = {allocate(layout->cores.count * sizeof(Cpus)), layout->cores.count,
                   allocate(layout->cores.count * sizeof(size_t))};
    if (!cores.count)
        return;
    for (size_t core = 0; core < cores.count; core++)
        cores.cores[core] = cpus_parse(layout->cores.at[core]);
    Claim *claims = allocate(count * sizeof *claims);
    for (size_t i = 0; i < count; i++)
        claims[i] = claim_for(layout, &cores, &seats[i]);
    /* Those with the least choice go first. A seat left without a near core waits till the end. */
    qsort(claims, count, sizeof *claims, compare_claims);
    for (size_t i = 0; i < count; i++) {
        size_t free_cores = 0, rivals = 0;
        for (size_t core = 0; core < cores.count; core++)
            free_cores += claims[i].near[core] && !cores.users[core];
        for (size_t j = i; j < count; j++)
            rivals += overlap(&claims[i], &claims[j], cores.count);
        size_t unseated = 0, all_free = 0;
        for (size_t j = 0; j < count; j++)
            unseated += j != i && !claims[j].seat->cpus;
        for (size_t core = 0; core < cores.count; core++)
            all_free += !cores.users[core];
        size_t share = rivals ? free_cores / rivals : 0,
               spare = all_free > unseated ? all_free - unseated : 0;
        share = share < spare ? share : spare;
        Cpus own = {0};
        for (size_t taken = 0; free_cores && taken < (share ? share : 1); taken++) {
            size_t core = best_core(&cores, &claims[i]);
            cores.users[core]++;
            cpus_add(&own, &cores.cores[core]);
        }
        claims[i].seat->cpus = free_cores ? cpus_format(&own) : NULL;
    }
    seat_the_rest(&cores, claims, count);
    share_spare_cores(layout, &cores, seats, count);
}

/* The GPUs from each package in turn, within that from each NUMA node, then from each set of near
 * cores, and last the slices of one GPU. */
static DeviceList interleave(DeviceList gpus, size_t level)
{
    Groups parts = {0};
    EACH (gpu, gpus) {
        const char *keys[] = {format("%lld", gpu->package), format("%lld", gpu->numa), gpu->cpus,
                              gpu->pci};
        if (level == COUNT_OF(keys))
            return gpus;
        groups_add(&parts, either(keys[level], ""), gpu);
    }
    DeviceList *orders = allocate(parts.count * sizeof *orders), order = {0};
    for (size_t i = 0; i < parts.count; i++) {
        EACH (gpu, parts.at[i]->items)
            APPEND(orders[i], gpu);
        orders[i] = interleave(orders[i], level + 1);
    }
    for (size_t round = 0; order.count < gpus.count; round++)
        for (size_t i = 0; i < parts.count; i++)
            if (round < orders[i].count)
                APPEND(order, orders[i].at[round]);
    return order;
}

/* With GPUs to spare, those are used that lie furthest apart, to use every socket. */
static DeviceList spread_over(DeviceList gpus, size_t wanted)
{
    DeviceList order = interleave(gpus, 0), chosen = {0};
    EACH (gpu, gpus)
        for (size_t nth = 0; nth < wanted && nth < order.count; nth++)
            if (order.at[nth] == gpu)
                APPEND(chosen, gpu);
    return chosen;
}

Seat *layout_place(const Layout *layout, DeviceList gpus, size_t ranks, size_t gpus_per_rank)
{
    Seat *seats = allocate(ranks * sizeof *seats);
    size_t slots = ranks * gpus_per_rank;
    DeviceList used = spread_over(gpus, slots);
    for (size_t rank = 0; rank < ranks && used.count; rank++) {
        /* Neighbouring ranks, which usually talk the most, share a GPU before distant ones do. */
        size_t first = rank * gpus_per_rank * used.count / slots;
        for (size_t nth = 0; nth < gpus_per_rank && nth < used.count; nth++)
            APPEND(seats[rank].gpus, used.at[(first + nth) % used.count]);
        seats[rank].nics = layout_nics_for(layout, seats[rank].gpus);
    }
    share_cores(layout, seats, ranks);
    return seats;
}
