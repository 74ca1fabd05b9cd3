/* mpiexec gives every node the first one's environment, with the GPUs that were granted there. */
#include "check/judge.h"

static const char VISIBLE[] = "CUDA_VISIBLE_DEVICES";

static const char *short_name(const char *host)
{
    return text_slice(host, strcspn(host, "."));
}

static bool has_same_value(const Node *node, const char *value)
{
    EACH (view, node->views)
        if (same(view_variable(view, VISIBLE), value))
            return true;
    return false;
}

/* The variable that names another node of the job, which has the same GPUs named; or NULL. */
static const char *sign_of_copy(const Groups *hosts, const Node *node, const View *view)
{
    static const char *const variables[] = {"HOSTNAME", "SLURMD_NODENAME"};
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *name = view_variable(view, variables[i]);
        const Group *host = name ? groups_find(hosts, short_name(name)) : NULL;
        if (host && host->items.count == 1 && host->items.at[0] != node &&
            has_same_value(host->items.at[0], view_variable(view, VISIBLE)))
            return format("%s=%s", variables[i], name);
    }
    return NULL;
}

static void check_view(Judge *judge, const Groups *hosts, const Node *node, const View *view)
{
    const char *value = view_variable(view, VISIBLE);
    const char *sign = value && view->listed ? sign_of_copy(hosts, node, view) : NULL;
    /* It is harmless where it leaves no GPU out, and no fault of the copy where it names none. */
    if (!sign || view->gpus.count >= view->answering.count ||
        !matches(value, "@([0-9]|GPU-|MIG-)*"))
        return;
    bool taken = words(value, ",").count > view->gpus.count;
    EACH (gpu, node->gpus)
        taken |= gpu->busy && !gpu->excluded && texts_contain(view->gpus, gpu->id);
    ReasonId reason = taken ? ENVIRONMENT_COPIED_TAKEN : ENVIRONMENT_COPIED_PART;
    Observation *finding =
        observe(judge, view->gpus.count ? reason : ENVIRONMENT_COPIED_HIDES, node);
    add_ranks_of_view(finding, node, view);
    add_evidence(finding, node, "%s=%s came with %s", VISIBLE, value, sign);
}

void check_environment(Judge *judge)
{
    Groups hosts = {0};
    EACH (node, judge->snapshot->nodes)
        groups_add(&hosts, short_name(node->hostname), node);
    EACH (node, judge->snapshot->nodes)
        if (launcher_kinds[node->launcher.name].only_mpi)
            EACH (view, node->views)
                check_view(judge, &hosts, node, view);
}
