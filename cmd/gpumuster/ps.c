/* gpumuster ps: a check whose GPU workers only list processes. */
#include <sys/wait.h>
#include <unistd.h>

#include "commands.h"
#include "model/status.h"
#include "run/run.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

static const char RELAUNCHED[] = "GPUMUSTER_PS_STEP";

/* Without a PMI, the tasks of a step have no way to each other. */
static bool needs_step_of_its_own(const Options *options, const Place *place)
{
    return place->facts.name == LAUNCHER_SRUN && !place->store && !options->settings.meet &&
           parse_count(getenv("SLURM_STEP_NUM_NODES")) > 1 && getenv("SLURM_STEP_NODELIST") &&
           getenv("SLURM_JOB_ID") && !getenv(RELAUNCHED) && !options->error && file_in_path("srun");
}

static _Noreturn void become_srun(char **arguments)
{
    const char *nodes = getenv("SLURM_STEP_NUM_NODES");
    Texts command =
              words(format("srun --overlap --mpi=pmi2 --export=ALL --input=none --immediate=10 "
                           "--job-name=gpumuster --ntasks-per-node=1 --jobid=%s --nodelist=%s "
                           "--nodes=%s --ntasks=%s",
                           getenv("SLURM_JOB_ID"), getenv("SLURM_STEP_NODELIST"), nodes, nodes),
                    " "),
          inherited = {0};
    APPEND(command, file_real_path("/proc/self/exe"));
    while (*++arguments)
        APPEND(command, *arguments);
    APPEND(command, NULL);
    /* srun would take what describes this step as its options. */
    for (char **setting = environ; *setting; setting++)
        if (matches(*setting, "@(SLURM|SRUN)_*") &&
            !matches(*setting, "SLURM_@(CONF*|CLUSTERS|JWT)=*"))
            APPEND(inherited, text_slice(*setting, strcspn(*setting, "=")));
    EACH (name, inherited)
        unsetenv(name);
    setenv(RELAUNCHED, "1", 1);
    execvp(command.at[0], (char *const *)command.at);
    _exit(refuse(STATUS_UNFINISHED, "cannot run srun"));
}

static int run_in_own_step(const Options *options, const Place *place, char **arguments)
{
    pid_t srun = process_fork();
    if (!srun)
        become_srun(arguments);
    int status;
    if (srun < 0 ||
        !process_reap(srun, now() + run_timeout(&options->settings, place) + 3, &status))
        return refuse(STATUS_UNFINISHED, "the step that joins the job's nodes did not end in time; "
                                         "try srun --mpi=pmi2, or --meet");
    return WIFEXITED(status) ? WEXITSTATUS(status) : STATUS_UNFINISHED;
}

int command_ps(Options *options, const Place *place, char **arguments)
{
    options->settings.ps = options->settings.passive = true;
    if (place->facts.name == LAUNCHER_SRUN)
        options->settings.job = either(options->settings.job, getenv("SLURM_JOB_ID"));
    if (!needs_step_of_its_own(options, place))
        return command_check(options, place);
    return place->rank == 0 ? run_in_own_step(options, place, arguments) : STATUS_PASSED;
}
