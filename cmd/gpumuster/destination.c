#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "commands.h"
#include "model/snapshot.h"
#include "probe/identity.h"
#include "util/bounded.h"
#include "util/clock.h"
#include "util/file.h"

typedef struct {
    const char *path;
    Delivery delivery;
    Writer *writer;
    const void *subject;
    int error;
} Writing;

bool destination_is_stdout(const char *path)
{
    return !path || same(path, "-") || same(path, "/dev/stdout");
}

static char run_time[32];

/* The UTC time of a report, without the signs that scp and Windows take amiss. */
static void note_run_time(void)
{
    char *end = run_time;
    for (const char *c = utc_now(); *c; c++)
        if (*c != '-' && *c != ':')
            *end++ = *c;
}

const char *destination_path(const char *path)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    const char *mark = strchr(path, '%');
    while (mark && mark[1] != 'h' && mark[1] != 't')
        mark = strchr(mark + 1, '%');
    if (!mark)
        return path;
    pthread_once(&once, note_run_time);
    return format("%.*s%s%s", (int)(mark - path), path,
                  mark[1] == 't' ? run_time : join(split(identity_host_name(), "/"), "_"),
                  destination_path(mark + 2));
}

static bool write_stream(FILE *out, Writer *writer, const void *subject)
{
    if (!out)
        return false;
    errno = 0;
    writer(out, subject);
    bool written = fflush(out) == 0 && !ferror(out);
    return (out == stdout || fclose(out) == 0) && written;
}

static bool replace_file(const char *path, const struct stat *old, Writer *writer,
                         const void *subject)
{
    /* A name that a collector watching for *.prom will not pick up. Where the file system allows,
     * the draft gets it only once it is whole, so that a killed run leaves nothing. */
    const char *draft = format("%s/.gpumuster-%d-%.9f", dir_name(path), getpid(), now());
    int unnamed = open(dir_name(path), O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    int fd =
        unnamed >= 0 ? dup(unnamed) : open(draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    if (old)
        fchmod(fd, old->st_mode & 0777);
    bool replaced = write_stream(fdopen(fd, "w"), writer, subject) &&
                    (unnamed < 0 || linkat(AT_FDCWD, format("/proc/self/fd/%d", unnamed), AT_FDCWD,
                                           draft, AT_SYMLINK_FOLLOW) == 0) &&
                    rename(draft, path) == 0;
    int cause = errno;
    if (!replaced)
        unlink(draft);
    close(unnamed);
    errno = cause;
    return replaced;
}

/* A path of this node's own holds only its last report, which a new one replaces. */
static bool holds_only_own_report(const char *path, off_t bytes)
{
    SnapshotList reports = {0};
    const char *error;
    return bytes < 1 << 20 && snapshot_load(path, INFINITY, &reports, &error) &&
           reports.count == 1 && reports.at[0]->nodes.count == 1 &&
           same(reports.at[0]->nodes.at[0]->hostname, identity_host_name());
}

static bool add_to_file(const Writing *writing)
{
    int fd = open(writing->path, O_CREAT | O_WRONLY | O_APPEND | O_CLOEXEC, 0666);
    struct stat old;
    if (fd < 0 || flock(fd, LOCK_EX) != 0 || fstat(fd, &old) != 0)
        return false;
    bool earlier = difftime(time(NULL), old.st_mtime) > writing->delivery.shared_within ||
                   holds_only_own_report(writing->path, old.st_size);
    bool added = (!earlier || ftruncate(fd, 0) == 0) &&
                 write_stream(fdopen(dup(fd), "a"), writing->writer, writing->subject);
    int cause = errno;
    if (!added && ftruncate(fd, earlier ? 0 : old.st_size) != 0)
        cause = errno;
    close(fd);
    errno = cause;
    return added;
}

static bool write_file(const Writing *writing)
{
    const char *path = writing->path;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && (!S_ISREG(old.st_mode) || matches(path, "/@(dev/stderr|dev/fd/*|proc/*)")))
        return write_stream(fopen(path, "ae"), writing->writer, writing->subject);
    if (writing->delivery.shared_within > 0)
        return add_to_file(writing);
    if (!exists)
        return replace_file(path, NULL, writing->writer, writing->subject);
    return access(path, W_OK) == 0 && replace_file(either(file_real_path(path), path), &old,
                                                   writing->writer, writing->subject);
}

static void *perform(void *argument)
{
    Writing *writing = argument;
    bool written = writing->path ? write_file(writing)
                                 : write_stream(stdout, writing->writer, writing->subject);
    writing->error = written ? 0 : errno ? errno : EIO;
    return NULL;
}

bool destination_write(const char *path, Delivery delivery, Writer *writer, const void *subject)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    if (contains(path, "%h"))
        delivery.shared_within = 0;
    Writing *writing = allocate(sizeof *writing);
    *writing = (Writing){destination_is_stdout(path) ? NULL : destination_path(path), delivery,
                         writer, subject};
    /* A pager may take as long as it likes. */
    double deadline = writing->path && delivery.patience > 0 ? now() + delivery.patience : INFINITY;
    bool ended = bounded_call(perform, writing, deadline);
    if (ended && !writing->error)
        return true;
    refuse(0, format("cannot write %s: %s", either(writing->path, "standard output"),
                     ended ? strerror(writing->error) : "it did not take the report in time"));
    return false;
}
