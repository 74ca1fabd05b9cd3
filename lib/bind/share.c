#include "bind/share.h"

/* The ranks that choose from the same GPUs as this one. */
typedef struct {
    size_t ranks, position; /* those that want a GPU; this one's place among them */
    size_t slots, first;    /* the GPUs that they want; those that the earlier ones want */
    bool alike;             /* every rank of the node wants as many */
} Company;

static size_t wanted(const char *gpus_per_rank, size_t available)
{
    return same(gpus_per_rank, "all") ? available : (size_t)parse_count(either(gpus_per_rank, "1"));
}

static Company find_company(Share *share, const Place *place, const GpuClaim *claims,
                            size_t available)
{
    const GpuClaim *own = &claims[place->local_rank];
    Company company = {.alike = true};
    share->speaks = true;
    for (const GpuClaim *claim = claims;
         claim < claims + (place->facts.name ? place->facts.local_size : 1); claim++) {
        company.alike &= same(claim->gpus_per_rank, own->gpus_per_rank);
        if (same(claim->gpus_per_rank, "0") && !same(own->gpus_per_rank, "0"))
            continue;
        share->own_view |= !same(claim->view, own->view);
        if (!same(claim->view, own->view))
            continue;
        share->speaks &= claim >= own || claim->assumed;
        company.position += claim < own;
        company.first += claim < own ? wanted(claim->gpus_per_rank, available) : 0;
        company.slots += wanted(claim->gpus_per_rank, available);
        company.ranks++;
    }
    return company;
}

/* Without a count of the node's ranks there are taken to be as many as fit, and they go round the
 * GPUs in turn, which is even however many there really are. */
static Company assume_company(Share *share, const Place *place, size_t available, size_t each,
                              size_t sharing)
{
    size_t rank = (size_t)place->local_rank,
           per_round = each && available >= each ? available / each : 1;
    Company company = {
        .ranks = each ? per_round * sharing : rank + 1, .position = rank, .alike = true};
    if (each && rank < company.ranks)
        company.position = rank % per_round * sharing + rank / per_round;
    share->speaks = rank == company.ranks || (!rank && available < each);
    company.ranks = rank < company.ranks ? company.ranks : rank + 1;
    company.slots = company.ranks * each;
    return company;
}

/* Each GPU that is wanted gets a seat of its own, and a rank takes as many in a row as it wants. */
static Seat seat_among_unlike(const Layout *layout, DeviceList gpus, const Company *company,
                              size_t each)
{
    Seat seat = {0};
    Cpus cpus = {0};
    const Seat *seats = each ? layout_place(layout, gpus, company->slots, 1) : NULL;
    for (size_t slot = company->first; slot < company->first + each; slot++) {
        Cpus more = cpus_parse(seats[slot].cpus);
        cpus_add(&cpus, &more);
        APPEND(seat.gpus, seats[slot].gpus.at[0]);
    }
    seat.cpus = cpus_format(&cpus);
    return seat;
}

bool share_choose(Share *share, const Place *place, const GpuClaim *claims, const Node *node,
                  const Offer *offered, const char *gpus_per_rank, size_t ranks_per_gpu,
                  const char **error)
{
    size_t available = offered->devices.count, each = wanted(gpus_per_rank, available);
    /* Flux says neither how many ranks there are, nor that it has given each a GPU of its own. */
    bool looks_bound = !claims && each && offered->listed == each && offered->narrowed;
    *share = (Share){.keep = place->facts.gpu_binding || looks_bound, .speaks = true};
    share->own_view = share->keep;
    Company company = {.ranks = 1, .slots = each, .alike = true};
    if (!share->keep)
        company = claims ? find_company(share, place, claims, available)
                         : assume_company(share, place, available, each, ranks_per_gpu);
    if (!available && !same(gpus_per_rank, "0"))
        return fail(error, "no GPU %s; run gpumuster to see why",
                    offered->listed ? "accepts work" : "is visible");
    if (each > available || (each && company.slots > available * ranks_per_gpu) ||
        company.ranks > MAX_CPUS)
        return fail(
            error,
            "%s with %s would oversubscribe %s; start fewer, or allow it with --ranks-per-gpu",
            counted((long long)company.ranks, "rank"),
            company.slots == company.ranks * each
                ? format("%s each", counted((long long)each, "GPU"))
                : format("%zu GPUs in all", company.slots),
            counted((long long)available, "GPU"));
    if (share->keep)
        share->seat = *layout_place(&node->layout, offered->devices, 1, each ? available : 0);
    else if (company.alike)
        share->seat =
            layout_place(&node->layout, offered->devices, company.ranks, each)[company.position];
    else if (each < 2 || company.slots <= available)
        share->seat = seat_among_unlike(&node->layout, offered->devices, &company, each);
    else
        return fail(error, "ranks that differ in --gpus-per-rank cannot share GPUs");
    return true;
}
