#include "gpu/users.h"

#include <sys/stat.h>

#include "probe/processes.h"
#include "probe/turn.h"
#include "util/clock.h"
#include "util/file.h"

enum { LEAVING_SECONDS = 5 };

const char *user_name(long long pid)
{
    return file_text(format("/proc/%lld/comm", pid));
}

const char *user_label(long long pid, const char *name)
{
    return format("%lld (%s)", pid, either(name, "not visible from here"));
}

bool user_is_check(const char *name)
{
    return matches(name, "gpumuster-@(cuda|openc*)");
}

/* Other jobs may share the GPU. A process that has left every job is known by its user. */
static Texts list_leftovers(Texts processes, const Settings *settings)
{
    Texts leftovers = {0};
    EACH (process, processes) {
        long long pid = strtoll(process, NULL, 10), job = slurm_job_of(pid);
        struct stat folder;
        if (job == settings->ended_job ||
            (job < 0 && stat(format("/proc/%lld", pid), &folder) == 0 &&
             folder.st_uid == settings->ended_job_uid))
            APPEND(leftovers, process);
    }
    return leftovers;
}

bool users_read(ReadUse *read, void *device, Gpu *gpu, const Settings *settings)
{
    bool named = read(device, gpu, settings);
    if (settings->ended_job < 0 || !named)
        return named;
    /* A process that has just been killed holds its context for a moment. */
    for (double limit = now() + LEAVING_SECONDS;
         (gpu->leftovers = list_leftovers(gpu->processes, settings)).count && now() < limit;) {
        pause_for(0.1);
        named = read(device, gpu, settings);
    }
    return named;
}

void users_survey(ReadUse *read, void *device, Gpu *gpu, const Settings *settings)
{
    /* Whatever is on it during a check's turn may be that check, under a name that cannot be seen.
     */
    bool contested = turn_is_taken(gpu->id);
    if (!users_read(read, device, gpu, settings) && gpu->busy &&
        (contested || turn_is_taken(gpu->id))) {
        gpu->contested = true;
        gpu->busy = false;
        gpu->processes = (Texts){0};
    }
}
