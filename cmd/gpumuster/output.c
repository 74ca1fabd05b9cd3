#include "output.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "model/status.h"
#include "report/report.h"
#include "util/bounded.h"
#include "util/file.h"

bool output_write(const char *path, Writer *writer, const void *subject)
{
    return destination_write(path, (Delivery){.patience = 30}, writer, subject);
}

Style output_style(const Options *options, FILE *out)
{
    /* Open MPI gives its ranks a terminal even when the job writes to a log. */
    bool colour = isatty(fileno(out)) && !getenv("OMPI_COMM_WORLD_SIZE") &&
                  !*either(getenv("NO_COLOR"), "") && !same(getenv("TERM"), "dumb");
    errno = 0;
    return (Style){.verbosity = options->verbose ? 1 : -options->quiet, .colour = colour};
}

typedef struct {
    Reporter *reporter;
    const Verdict *verdict;
    Options options;
} Printing;

static void print_verdict(FILE *out, const void *subject)
{
    const Printing *printing = subject;
    printing->reporter(out, printing->verdict, output_style(&printing->options, out));
}

static Reporter *reporter_for(const char *name)
{
    return same(name, "json")         ? report_json
           : same(name, "line")       ? report_line
           : same(name, "prometheus") ? report_prometheus
           : same(name, "csv")        ? report_csv
           : same(name, "html")       ? report_html
                                      : report_text;
}

int output_verdict(const Options *options, const Verdict *verdict, Delivery delivery)
{
    /* A write that hangs is left behind, and must still have these. */
    Verdict *lasting = memcpy(allocate(sizeof *verdict), verdict, sizeof *verdict);
    Printing *printing = allocate(2 * sizeof *printing), *saving = printing + 1;
    *printing = (Printing){reporter_for(options->format), lasting, *options};
    *saving = (Printing){report_json, lasting, *options};
    Delivery alone = {.patience = delivery.patience};
    bool joinable = !matches(options->format, "@(prometheus|html|csv)");
    bool printed =
        destination_write(options->output, joinable ? delivery : alone, print_verdict, printing);
    /* What was measured is not lost with the file. */
    if (!printed && !destination_is_stdout(options->output))
        output_write(NULL, print_verdict, printing);
    bool saved =
        !options->save || destination_write(options->save, delivery, print_verdict, saving);
    return verdict->status | (saved && printed ? 0 : STATUS_UNFINISHED);
}

typedef struct {
    Options options;
    const char *error;
} Survey;

static bool is_input(const Options *options, const char *path)
{
    struct stat target, input;
    if (destination_is_stdout(path) || stat(destination_path(path), &target) != 0 ||
        !S_ISREG(target.st_mode))
        return false;
    const Texts inputs[] = {options->operands,
                            options->baselines,
                            options->apps,
                            {(const char **)&options->site, options->site != NULL},
                            {(const char **)&options->gres, options->gres != NULL},
                            {(const char **)&options->xml, options->xml != NULL}};
    for (size_t i = 0; i < COUNT_OF(inputs); i++)
        EACH (name, inputs[i])
            if ((same(name, "-") ? fstat(STDIN_FILENO, &input) : stat(name, &input)) == 0 &&
                input.st_dev == target.st_dev && input.st_ino == target.st_ino)
                return true;
    return false;
}

static void *find_clash(void *argument)
{
    Survey *survey = argument;
    Options *options = &survey->options;
    if (options->command == COMMAND_REPORT) {
        /* Such a file holds the report of a check, or belongs to a series of them. */
        if (options->default_save && !destination_is_stdout(options->save) &&
            (contains(options->save, "%t") || file_exists(destination_path(options->save))))
            options->save = NULL;
        if (options->default_output && is_input(options, options->output))
            options->output = NULL;
    }
    bool save = is_input(options, options->save);
    if (save || is_input(options, options->output))
        fail(&survey->error, "--%s %s would overwrite one of this run's inputs",
             save ? "save" : "output", save ? options->save : options->output);
    return NULL;
}

static void *find_obstacle(void *argument)
{
    Survey *survey = argument;
    const char *paths[] = {survey->options.output, survey->options.save};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        const char *path = destination_is_stdout(paths[i]) ? NULL : destination_path(paths[i]);
        if (path && access(file_exists(path) ? path : dir_name(path), W_OK) != 0)
            fail(&survey->error, "cannot write %s: %s", path, strerror(errno));
    }
    return NULL;
}

/* NULL if the files hang, which the reads and writes themselves will report. */
static const Survey *survey_files(void *(*look)(void *), const Options *options, double deadline)
{
    Survey *survey = allocate(sizeof *survey);
    survey->options = *options;
    return (options->save || options->output) && bounded_call(look, survey, deadline) ? survey
                                                                                      : NULL;
}

bool output_spare_inputs(Options *options, double deadline, const char **error)
{
    const Survey *survey = survey_files(find_clash, options, deadline);
    if (survey)
        *options = survey->options;
    return !survey || !survey->error || fail(error, "%s", survey->error);
}

bool output_is_possible(const Options *options, double deadline, const char **error)
{
    const Survey *survey = survey_files(find_obstacle, options, deadline);
    return !survey || !survey->error || fail(error, "%s", survey->error);
}
