#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <unistd.h>

#include "commands.h"
#include "config.h"
#include "model/status.h"
#include "output.h"
#include "util/bounded.h"

int refuse(int status, const char *message)
{
    fprintf(stderr, "gpumuster: %s\n", printable(message));
    return status;
}

int refuse_usage(const char *message)
{
    return refuse(STATUS_USAGE, format("%s (see gpumuster --help)", message));
}

static void print_about(FILE *out, const void *subject)
{
    const Options *options = subject;
    if (options->help)
        options_print_help(out, options);
    else
        fprintf(out, "gpumuster %s\n%s\n", PACKAGE_VERSION, BUILD_SUMMARY);
}

/* Or a descriptor opened later would take the place of one, and be written to as output. */
static void reserve_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static int run_command(int argc, char **argv)
{
    Options options = options_parse(argc, argv);
    bool as_rank = options.command & (COMMAND_CHECK | COMMAND_EXEC | COMMAND_PS);
    Place place = as_rank ? launcher_probe() : (Place){0};
    if (options.help || options.version)
        return !place_speaks_for_all(&place) || output_write(NULL, print_about, &options)
                   ? STATUS_PASSED
                   : STATUS_UNFINISHED;
    if (options.command == COMMAND_EXEC)
        return command_exec(&options, &place);
    signal(SIGCHLD, SIG_DFL); /* if it were left ignored, a worker's fate could not be learnt */
    if (options.command == COMMAND_CHECK)
        return command_check(&options, &place);
    if (options.command == COMMAND_PS)
        return command_ps(&options, &place, argv);
    if (options.command == COMMAND_NODE)
        return command_node(&options);
    if (options.error)
        return refuse_usage(options.error);
    if (options.command == COMMAND_REPORT)
        return command_report(&options);
    if (options.command == COMMAND_HISTORY)
        return command_history(&options);
    if (options.command == COMMAND_SITE)
        return command_site(&options);
    return options.command == COMMAND_TOPO ? command_topo(&options) : command_explain(&options);
}

int main(int argc, char **argv)
{
    reserve_standard_descriptors();
    setlocale(LC_CTYPE, "C.UTF-8"); /* reports are UTF-8, whatever the job's locale */
    bounded_exit(run_command(argc, argv));
}
