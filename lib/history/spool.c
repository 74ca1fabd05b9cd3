#include "history/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/folder.h"

/* Stands before each visit, and links those of one day. */
typedef struct {
    off_t own, previous; /* where its visit starts, and that of the day's previous one, or 0 */
    size_t bytes;
    double time, report_time;
    uint64_t host, samples; /* digests */
} Entry;

struct Spool {
    FILE *file;
    off_t size;
    off_t last_of_day[LAST_DAY + 1];
};

static bool complain(const char **error)
{
    return fail(error, "cannot keep a scratch file in %s: %s; TMPDIR can name another folder",
                folder_of_node(), strerror(errno));
}

Spool *spool_open(const char **error)
{
    char *path = format("%s/gpumuster-history-XXXXXX", folder_of_node());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        complain(error);
        return NULL;
    }
    unlink(path);
    Spool *spool = checked(calloc(1, sizeof *spool));
    spool->file = checked(fdopen(fd, "w+"));
    return spool;
}

static uint64_t digest_of(const Visit *visit)
{
    uint64_t digest = text_hash(visit->driver), word;
    const char *bytes = (const char *)visit->samples;
    for (size_t i = 0; i < visit->sample_count * sizeof(Sample); i += sizeof word) {
        /* Which checks count as made depends on the company in which the node is judged. */
        if (i % sizeof(Sample) == offsetof(Sample, checks))
            continue;
        memcpy(&word, bytes + i, sizeof word);
        digest = (digest ^ word) * 0x9e3779b97f4a7c15U;
        digest ^= digest >> 32;
    }
    return digest;
}

bool spool_add(Spool *spool, const Visit *visit, const char **error)
{
    off_t *last = &spool->last_of_day[(size_t)(visit->time / DAY_SECONDS)];
    Entry entry = {.own = spool->size + (off_t)sizeof entry,
                   .previous = *last,
                   .bytes = visit_bytes(visit),
                   .time = visit->time,
                   .report_time = visit->report_time,
                   .host = text_hash(visit->host),
                   .samples = digest_of(visit)};
    *last = entry.own;
    spool->size = entry.own + (off_t)entry.bytes;
    return (fwrite(&entry, sizeof entry, 1, spool->file) == 1 &&
            fwrite(visit, entry.bytes, 1, spool->file) == 1) ||
           complain(error);
}

#define ORDER(x, y) (((x) > (y)) - ((x) < (y)))

/* The order of the files must not show. Of two copies, the one with more symptoms comes first. */
static int compare_entries(const void *a, const void *b)
{
    const Entry *x = a, *y = b;
    const int orders[] = {ORDER(x->time, y->time), ORDER(x->host, y->host),
                          ORDER(x->report_time, y->report_time), ORDER(x->samples, y->samples),
                          ORDER(y->bytes, x->bytes)};
    for (size_t i = 0; i < COUNT_OF(orders); i++)
        if (orders[i])
            return orders[i];
    return 0;
}

static bool read_at(const Spool *spool, void *into, size_t bytes, off_t offset)
{
    errno = EIO;
    return pread(fileno(spool->file), into, bytes, offset) == (ssize_t)bytes;
}

static bool replay_day(const Spool *spool, off_t last, VisitTaker *take, void *context)
{
    Entry *entries = NULL;
    size_t count = 0, largest = sizeof(Visit);
    bool read = true;
    for (off_t at = last; at && read; at = entries[count++].previous) {
        if (!(count & (count - 1)))
            entries = checked(realloc(entries, (2 * count + 1) * sizeof *entries));
        entries[count] = (Entry){0};
        read = read_at(spool, &entries[count], sizeof(Entry), at - (off_t)sizeof(Entry));
        largest = entries[count].bytes > largest ? entries[count].bytes : largest;
    }
    qsort(entries, count, sizeof *entries, compare_entries);
    Visit *visit = checked(malloc(largest));
    for (const Entry *entry = entries; read && entry < entries + count; entry++) {
        bool again = entry > entries && entry->time == entry[-1].time &&
                     entry->host == entry[-1].host && entry->samples == entry[-1].samples;
        if (!again && (read = read_at(spool, visit, entry->bytes, entry->own)))
            take(context, visit);
    }
    free(visit);
    free(entries);
    return read;
}

bool spool_replay(Spool *spool, VisitTaker *take, void *context, const char **error)
{
    if (fflush(spool->file) != 0)
        return complain(error);
    for (size_t day = 0; day <= LAST_DAY; day++)
        if (spool->last_of_day[day] && !replay_day(spool, spool->last_of_day[day], take, context))
            return complain(error);
    return true;
}

void spool_close(Spool *spool)
{
    fclose(spool->file);
    free(spool);
}
