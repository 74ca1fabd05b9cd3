#include "model/ranks.h"

static int compare_ranks(const void *a, const void *b)
{
    const Rank *x = *(Rank *const *)a, *y = *(Rank *const *)b;
    long long order =
        x->local_rank != y->local_rank ? x->local_rank - y->local_rank : x->rank - y->rank;
    return (order > 0) - (order < 0);
}

void ranks_sort(Node *node)
{
    SORT(node->ranks, compare_ranks);
}

bool node_has_job(const Node *node)
{
    return node->launcher.name || node->ranks.count > 1 || node->processes.count;
}

bool rank_uses_gpus(const Rank *rank)
{
    return !same(rank->gpus_per_rank, "0");
}

Texts rank_visible_gpus(const Node *node, const Rank *rank)
{
    const View *view = FIND(node->views, rank->view);
    Texts all = {0};
    /* A report that holds only the contract's keys has no views. */
    if (!node->views.count)
        EACH (gpu, node->gpus)
            APPEND(all, gpu->id);
    return view ? view->gpus : all;
}

size_t rank_wanted_gpus(const Rank *rank, size_t visible)
{
    long long count = parse_count(rank->gpus_per_rank);
    return same(rank->gpus_per_rank, "all") ? visible : count > 0 ? (size_t)count : 1;
}

const char *ranks_map(const Node *node, const Settings *options)
{
    if (options->map || options->ranks_per_gpu > 0 ||
        !launcher_kinds[node->launcher.name].by_local_rank)
        return either(options->map, "local");
    /* Where a wrapper has given the ranks GPUs of their own, their program must know of it. */
    const char *shared = NULL;
    EACH (rank, node->ranks) {
        const char *visible = join(rank_visible_gpus(node, rank), " ");
        if (rank_uses_gpus(rank) && shared && !same(visible, shared))
            return "local";
        shared = rank_uses_gpus(rank) ? visible : shared;
    }
    /* One rank alone may be all that is known of a node, and may have had such a wrapper. */
    return node->ranks.count > 1 ? MAP_BY_LOCAL_RANK : "local";
}

typedef struct {
    const char *map;
    Texts list;
    size_t gpu_ranks;
    size_t slot; /* the GPUs wanted by the node's earlier ranks */
} Chooser;

static size_t choose(const Chooser *chooser, const Rank *rank, size_t nth, size_t visible)
{
    size_t wanted = rank_wanted_gpus(rank, visible), slot = chooser->slot;
    const Texts *list = &chooser->list;
    if (list->count && wanted <= visible && !same(rank->gpus_per_rank, "all"))
        return (size_t)parse_count(list->at[(slot + nth) % list->count]);
    if (same(chooser->map, MAP_BY_LOCAL_RANK) && wanted == 1 && !rank->gpus_per_rank)
        return rank->local_rank > 0 ? (size_t)rank->local_rank : 0;
    if (wanted >= visible || same(chooser->map, "first"))
        return nth;
    if (same(chooser->map, "global"))
        return ((size_t)(rank->rank >= 0 ? rank->rank : rank->local_rank) % visible * wanted +
                nth) %
               visible;
    if (same(chooser->map, "block") && wanted == 1 && chooser->gpu_ranks > visible)
        return slot * visible / chooser->gpu_ranks % visible;
    return (slot + nth) % visible;
}

Numbers *ranks_choose(const Node *node, const char *map)
{
    Numbers *choices = allocate(node->ranks.count * sizeof *choices);
    Chooser chooser = {.map = map, .list = matches(map, "[0-9]*") ? words(map, ",") : (Texts){0}};
    EACH (rank, node->ranks)
        chooser.gpu_ranks += rank_uses_gpus(rank);
    for (size_t i = 0; i < node->ranks.count; i++) {
        const Rank *rank = node->ranks.at[i];
        if (!rank_uses_gpus(rank))
            continue;
        size_t visible = rank_visible_gpus(node, rank).count,
               wanted = rank_wanted_gpus(rank, visible), position = 0;
        for (size_t nth = 0; nth < wanted && position < visible; nth++) {
            position = choose(&chooser, rank, nth, visible);
            numbers_add(&choices[i], (long long)position);
        }
        chooser.slot += wanted;
    }
    return choices;
}

void ranks_assume_gpus(const Node *node, const char *map)
{
    const Numbers *choices = ranks_choose(node, map);
    for (size_t i = 0; i < node->ranks.count; i++) {
        Rank *rank = node->ranks.at[i];
        Texts visible = rank_visible_gpus(node, rank);
        if (!rank->gpu && choices[i].count && (size_t)choices[i].at[0] < visible.count)
            rank->gpu = visible.at[choices[i].at[0]];
    }
}

bool node_was_paused(const Node *node)
{
    EACH (rank, node->ranks)
        if (rank->paused_seconds > 0)
            return true;
    return false;
}
