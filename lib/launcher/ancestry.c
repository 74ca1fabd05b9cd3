/* This process's variables and ancestors. */
#include <limits.h>
#include <unistd.h>

#include "launcher/refine.h"
#include "util/file.h"

int variable(const char *names)
{
    Texts candidates = words(names, " ");
    EACH (name, candidates) {
        long long count = parse_count(getenv(name));
        if (count >= 0 && count <= INT_MAX)
            return (int)count;
    }
    return UNKNOWN;
}

const char *name_of(long long pid, long long *parent)
{
    const char *stat = file_text(format("/proc/%lld/stat", pid));
    const char *open = stat ? strchr(stat, '(') : NULL, *close = stat ? strrchr(stat, ')') : NULL;
    if (!open || !close || strlen(close) < 5)
        return NULL;
    *parent = strtoll(close + 4, NULL, 10);
    return text_slice(open + 1, (size_t)(close - open - 1));
}

Texts children_of(long long pid)
{
    return words(file_text(format("/proc/%lld/task/%lld/children", pid, pid)), " ");
}

Texts process_list(long long pid, const char *file)
{
    Texts entries = {0};
    FILE *stream = fopen(format("/proc/%lld/%s", pid, file), "re");
    char *entry = NULL;
    for (size_t room = 0; stream && getdelim(&entry, &room, 0, stream) > 0;)
        APPEND(entries, text_copy(entry));
    free(entry);
    if (stream)
        fclose(stream);
    return entries;
}

Daemon nearest_daemon(void)
{
    return daemon_above(getpid());
}

Daemon daemon_above(long long child)
{
    long long pid = child == getpid() ? getppid() : 0;
    if (!pid)
        name_of(child, &pid);
    while (pid > 1) {
        long long parent = 0;
        const char *name = name_of(pid, &parent);
        for (LauncherId id = 1; id < LauncherId_names.count; id++)
            if (launcher_kinds[id].daemon && matches(name, launcher_kinds[id].daemon))
                return (Daemon){id, pid, child};
        child = pid;
        pid = parent;
    }
    return (Daemon){0};
}
