#include "probe/turn.h"

#include <errno.h>
#include <fcntl.h>

#include "probe/sysroot.h"
#include "util/text.h"

static Texts held;

static int lock(int command, struct flock *range)
{
    static int fd = -1;
    if (fd < 0)
        fd = open(system_path("/dev/null"), O_RDWR | O_CLOEXEC);
    return fcntl(fd, command, range);
}

static struct flock range_of(const char *gpu)
{
    return (struct flock){.l_type = F_WRLCK, .l_start = (off_t)(text_hash(gpu) >> 2), .l_len = 1};
}

bool turn_take(const char *gpu)
{
    struct flock range = range_of(gpu);
    bool taken = lock(F_OFD_SETLK, &range) == 0;
    if (taken)
        texts_add_once(&held, gpu);
    return taken || (errno != EAGAIN && errno != EACCES);
}

bool turn_share(const char *gpu)
{
    struct flock range = range_of(gpu);
    range.l_type = F_RDLCK;
    return lock(F_OFD_SETLKW, &range) == 0;
}

void turn_share_all(void)
{
    EACH (gpu, held)
        turn_share(gpu);
}

void turn_give_back_all(void)
{
    held = (Texts){0};
    lock(F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK});
}

bool turn_is_taken(const char *gpu)
{
    struct flock range = range_of(gpu);
    return lock(F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}
