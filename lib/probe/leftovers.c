/* Processes that have outlived their launcher or their job. */
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launcher/refine.h"
#include "probe/processes.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

static const double SLURM_SECONDS = 2;

static bool is_held_by_slurm(long long pid)
{
    for (long long parent = 0; pid > 1; pid = parent, parent = 0)
        if (same(name_of(pid, &parent), "slurmstepd"))
            return true;
    return false;
}

/* Under PrivateData, Slurm denies that another user's job exists. */
static bool may_ask_about(long long pid)
{
    struct stat folder;
    return !getuid() ||
           (stat(format("/proc/%lld", pid), &folder) == 0 && folder.st_uid == getuid());
}

/* "ended", "running" or "unknown". A controller that is down keeps squeue waiting for long. */
static const char *ask_slurm(const char *job, long long pid)
{
    Texts command = {0};
    APPEND(command, file_in_path("squeue"));
    if (!command.at[0])
        return "unknown";
    Texts options = words(format("--noheader --all --states=all --format=%%T --jobs=%s", job), " ");
    EACH (option, options)
        APPEND(command, option);
    Capture capture =
        process_capture(command, words("SQUEUE_USERS SQUEUE_PARTITION SQUEUE_ACCOUNT", " "));
    if (capture.pid > 0 &&
        !poll_until(&(struct pollfd){.fd = capture.output}, 1, now() + SLURM_SECONDS))
        kill(-capture.pid, SIGKILL);
    int status;
    const char *answer = text_trim(process_collect(capture, &status));
    if (matches(
            answer,
            "@(COMPLETED|CANCELLED|FAILED|TIMEOUT|NODE_FAIL|OUT_OF_MEMORY|PREEMPTED|DEADLINE)") ||
        (contains(answer, "Invalid job id") && may_ask_about(pid)))
        return "ended";
    return !status && *answer ? "running" : "unknown";
}

/* In a container the launcher itself may be the first process. */
static bool has_lost_its_launcher(const Process *process)
{
    long long parent = 0, ignored;
    LauncherId launcher = process->launcher;
    if (!name_of(process->pid, &parent) ||
        (launcher != LAUNCHER_TORCHRUN && !launcher_kinds[launcher].mpiexec))
        return false;
    const char *name = name_of(parent, &ignored);
    return name && (parent == 1 || same(name, "systemd")) &&
           !matches(name,
                    either(launcher_kinds[launcher].daemon, "@(python*|torchrun|pt_*|accelerate)"));
}

void leftovers_examine(Process *process, Texts *states)
{
    if (process->service)
        return;
    process->orphaned = has_lost_its_launcher(process);
    /* Ranks that were started over ssh are in no step either, so only Slurm can tell. */
    if (slurm_job_of(process->pid) < 0 || is_held_by_slurm(process->pid))
        return;
    const char *state = texts_lookup(*states, process->job);
    if (!state) {
        /* One that could not answer is not asked again. */
        state = states->count && contains(states->at[states->count - 1], "=unknown")
                    ? "unknown"
                    : ask_slurm(process->job, process->pid);
        APPEND(*states, format("%s=%s", process->job, state));
    }
    process->job_state = same(state, "running") ? NULL : state;
}
