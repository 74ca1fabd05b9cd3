/* srun */
#include "launcher/refine.h"

/* SLURM_STEP_TASKS_PER_NODE looks like "2(x3),1". */
static long long slurm_local_size(void)
{
    long long node = variable("SLURM_NODEID");
    Texts runs = split(getenv("SLURM_STEP_TASKS_PER_NODE"), ",");
    EACH (run, runs) {
        const char *repeat = strstr(run, "(x");
        node -= repeat ? strtoll(repeat + 2, NULL, 10) : 1;
        if (node < 0)
            return getenv("SLURM_HET_SIZE") ? UNKNOWN
                                            : parse_count(text_slice(run, strcspn(run, "(")));
    }
    return UNKNOWN;
}

/* From "gres/gpu:verbose,single:2+gres/nic:none". The daemon's variable is for this step, while
 * SLURM_TRES_BIND may be left from an enclosing job. */
static const char *slurm_gpu_binding(void)
{
    const char *binding = strstr(either(getenv("SLURMD_TRES_BIND"), ""), "gpu:");
    if (!binding)
        return NULL;
    binding += strlen(starts_with(binding, "gpu:verbose,") ? "gpu:verbose," : "gpu:");
    return matches(binding, "@(per_task|single|map|mask|closest)*")
               ? text_slice(binding, strcspn(binding, "+;"))
               : NULL;
}

const char *slurm_switches(const char *node_name)
{
    /* The address ends with the node, whose own name may have dots. */
    Texts levels = split(getenv("SLURM_TOPOLOGY_ADDR"), "."),
          kinds = split(getenv("SLURM_TOPOLOGY_ADDR_PATTERN"), ".");
    if (!node_name || kinds.count < 2 || levels.count < kinds.count)
        return NULL;
    levels.count = kinds.count - 1;
    return join(levels, ".");
}

bool slurm_refine(Place *place, const Daemon *daemon)
{
    (void)daemon;
    place->facts.local_size = slurm_local_size();
    place->facts.gpu_binding = slurm_gpu_binding();
    place->node_name = getenv("SLURMD_NODENAME");
    place->keys_per_rank = place->facts.protocol == PROTOCOL_PMIX;
    if (place->facts.protocol)
        place->store = place->keys_per_rank ? CHANNEL_PMIX : CHANNEL_PMI;
    /* The shell that salloc opens is a step with a reserved id, and is no rank. */
    return variable("SLURM_STEP_ID") >= 0;
}
