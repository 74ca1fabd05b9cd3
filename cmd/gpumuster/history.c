/* gpumuster history */
#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#include "commands.h"
#include "model/status.h"
#include "output.h"
#include "report/history.h"
#include "util/clock.h"
#include "util/file.h"

enum { MOST_TOLD = 10 };

/* One thread watches all the files: one for each, as elsewhere, would cost more than reading it. */
static struct {
    pthread_mutex_t lock;
    double deadline;
    char path[PATH_MAX];
} watch = {PTHREAD_MUTEX_INITIALIZER, INFINITY};

static void *end_if_hung(void *unused)
{
    for (;; pause_for(0.1)) {
        pthread_mutex_lock(&watch.lock);
        if (now() > watch.deadline)
            _exit(refuse(
                STATUS_UNFINISHED,
                format("%s: it could not be read in time: its file system may hang", watch.path)));
        pthread_mutex_unlock(&watch.lock);
    }
    return unused;
}

static void expect_progress(const char *path, double seconds)
{
    pthread_mutex_lock(&watch.lock);
    SET_TEXT(watch.path, path);
    watch.deadline = now() + seconds;
    pthread_mutex_unlock(&watch.lock);
}

typedef struct {
    History history;
    double patience;
    struct stat output; /* st_ino is 0 if there is no such file yet */
    const char *error;  /* ends the reading */
    int status;
} Intake;

static void read_file(Intake *intake, const char *path)
{
    const char *name = same(path, "-") ? "standard input" : path;
    FILE *file = same(path, "-") ? stdin : fopen(path, "re");
    if (!file) {
        history_add_unread(&intake->history, name, strerror(errno));
        return;
    }
    ReportStream stream = {file};
    ReadResult result;
    do {
        expect_progress(path, file_is_piped(path) ? INFINITY : intake->patience);
        result = history_read(&intake->history, &stream, name, &intake->error);
    } while (result == READ_ON);
    stream_free(&stream);
    if (file != stdin)
        fclose(file);
}

static void read_path(Intake *intake, const char *path, int depth);

/* Entry by entry, since a list of its names would grow with the reports. */
static void read_folder(Intake *intake, const char *path, int depth)
{
    DIR *folder = opendir(path);
    if (!folder) {
        history_add_unread(&intake->history, path, strerror(errno));
        return;
    }
    for (const struct dirent *entry; !intake->error && (entry = readdir(folder));) {
        char inner[PATH_MAX];
        if (*entry->d_name != '.' &&
            snprintf(inner, sizeof inner, "%s/%s", path, entry->d_name) < (int)sizeof inner)
            read_path(intake, inner, depth + 1);
    }
    closedir(folder);
}

static void read_path(Intake *intake, const char *path, int depth)
{
    struct stat status = {0};
    expect_progress(path, intake->patience);
    /* A link to a folder is followed only where it is named, so there is no loop. */
    bool folder = !same(path, "-") && (depth ? lstat(path, &status) : stat(path, &status)) == 0 &&
                  S_ISDIR(status.st_mode);
    if (folder)
        read_folder(intake, path, depth);
    if (folder || (depth && fnmatch("*.json", path, FNM_CASEFOLD) != 0))
        return;
    long long before = intake->history.reports;
    bool is_output = intake->output.st_ino && stat(path, &status) == 0 &&
                     status.st_ino == intake->output.st_ino &&
                     status.st_dev == intake->output.st_dev;
    size_t unread = intake->history.unread.count;
    read_file(intake, path);
    /* The last history may lie among its reports, but no report is to be lost for the next. */
    if (is_output && intake->history.reports > before) {
        fail(&intake->error, "--output %s would overwrite one of this run's inputs", path);
        intake->status = STATUS_USAGE;
    } else if (is_output) {
        intake->history.unread.count = unread;
    }
}

static void tell_unread(const History *history)
{
    for (size_t i = 0; i < history->unread.count && i < MOST_TOLD; i++)
        refuse(0, format("%s: %s", history->unread.at[i]->file, history->unread.at[i]->error));
    if (history->unread.count > MOST_TOLD)
        refuse(0, format("and %zu more files; --format json lists them",
                         history->unread.count - MOST_TOLD));
}

typedef struct {
    const Options *options;
    const History *history;
} Printing;

static void print_history(FILE *out, const void *subject)
{
    const Printing *printing = subject;
    const char *name = printing->options->format;
    HistoryReporter *reporter = same(name, "json")   ? history_json
                                : same(name, "csv")  ? history_csv
                                : same(name, "html") ? history_html
                                                     : history_text;
    reporter(out, printing->history, output_style(printing->options, out));
}

static int deliver(const Options *options, const History *history)
{
    /* A write that hangs is left behind, and must still have this. */
    Printing *printing = allocate(sizeof *printing);
    *printing = (Printing){memcpy(allocate(sizeof *options), options, sizeof *options), history};
    bool written = output_write(options->output, print_history, printing);
    if (!written && !destination_is_stdout(options->output))
        output_write(NULL, print_history, printing);
    if (history->unread.count)
        return STATUS_USAGE;
    bool drifts = options->settings.strict && history_watched(history).count;
    return (drifts ? STATUS_NODE_FAULT : 0) | (written ? 0 : STATUS_UNFINISHED);
}

int command_history(Options *options)
{
    Intake *intake = allocate(sizeof *intake);
    History *history = &intake->history;
    intake->patience =
        options->settings.timeout_seconds > 0 ? options->settings.timeout_seconds : 60;
    intake->status = STATUS_UNFINISHED;
    const char *error;
    if (!output_spare_inputs(options, now() + intake->patience, &error))
        return refuse(STATUS_USAGE, error);
    if (!history_open(history, &options->settings, &error))
        return refuse(STATUS_UNFINISHED, error);
    signal(SIGXFSZ, SIG_IGN);
    pthread_t watcher;
    if (pthread_create(&watcher, NULL, end_if_hung, NULL) == 0)
        pthread_detach(watcher);
    if (!destination_is_stdout(options->output)) {
        expect_progress(options->output, intake->patience);
        stat(destination_path(options->output), &intake->output);
    }
    EACH (path, options->operands)
        if (!intake->error)
            read_path(intake, path, 0);
    expect_progress("", INFINITY);
    if (!history_finish(history, &error) || intake->error)
        return refuse(intake->status, either(intake->error, error));
    tell_unread(history);
    if (history->reports)
        return deliver(options, history);
    return history->unread.count ? STATUS_USAGE
                                 : refuse(STATUS_USAGE, "there is no file *.json in that folder");
}
