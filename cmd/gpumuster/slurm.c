#include "slurm.h"

#include "destination.h"
#include "util/file.h"
#include "util/process.h"

/* scontrol gives up by itself, after Slurm's MessageTimeout. */
static bool scontrol(const char *const *operands, const char **printed)
{
    Texts arguments = {0};
    APPEND(arguments, file_in_path("scontrol"));
    if (!arguments.at[0])
        return fail(printed, "scontrol is not on PATH");
    for (; *operands; operands++)
        APPEND(arguments, *operands);
    int status;
    *printed = text_trim(process_output(arguments, (Texts){0}, &status));
    return status == 0;
}

const char *slurm_node_name(void)
{
    if (getenv("SLURMD_NODENAME"))
        return getenv("SLURMD_NODENAME");
    const char *aliases, *host = destination_path("%h");
    if (scontrol((const char *[]){"show", "aliases", NULL}, &aliases) && *aliases)
        return words(aliases, " \n").at[0];
    return text_slice(host, strcspn(host, "."));
}

SlurmNode slurm_look(void)
{
    SlurmNode node = {.name = slurm_node_name()};
    const char *printed, *state = NULL;
    bool answered = scontrol((const char *[]){"--all", "show", "node", node.name, NULL}, &printed);
    Texts lines = words(answered ? printed : NULL, "\n");
    EACH (line, lines) {
        const char *text = text_trim(line);
        if (starts_with(text, "State=") && !state)
            state = words(text, " ").at[0];
        else if (starts_with(text, "Reason=") && !node.reason)
            node.reason = text + strlen("Reason=");
    }
    node.known = state;
    node.drained = matches(state, "State=@(DOWN*|*DRAIN*|*FAIL*)");
    node.ours = matches(node.reason, "?(NHC: )gpumuster FAIL*");
    node.reason = node.known ? either(node.reason, "no reason is given") : printed;
    return node;
}

static bool update(const SlurmNode *node, const char *state, const char *reason, const char **error)
{
    return scontrol(
        (const char *[]){"update", format("NodeName=%s", node->name), state, reason, NULL}, error);
}

bool slurm_drain(const SlurmNode *node, const char *reason, const char **error)
{
    return update(node, "State=DRAIN", format("Reason=%s", reason), error);
}

bool slurm_resume(const SlurmNode *node, const char **error)
{
    return update(node, "State=RESUME", NULL, error);
}
