#include "gres.h"

#include <errno.h>

#include "commands.h"
#include "gres/print.h"
#include "model/status.h"
#include "output.h"
#include "slurm.h"
#include "util/file.h"

enum { MOST_BYTES = 16 << 20 };

typedef struct {
    GresMachine machine;
    const char *node;
    GresProblems problems;
    bool json;
} Subject;

static void print_conf(FILE *out, const void *argument)
{
    const Subject *subject = argument;
    gres_print_conf(out, &subject->machine, subject->node);
}

int gres_write(const Options *options, const Node *node)
{
    Subject subject = {gres_machine(node),
                       options->host || options->xml ? options->host : slurm_node_name()};
    return output_write(options->output, print_conf, &subject) ? STATUS_PASSED : STATUS_UNFINISHED;
}

typedef struct {
    double deadline;
    bool late;
} Reading;

static const char *read_text(const char *path, void *context, const char **error)
{
    Reading *reading = context;
    size_t length;
    char *bytes = file_document(path, MOST_BYTES, reading->deadline, &length, error);
    reading->late = !bytes && errno == ETIMEDOUT;
    const char *text = text_copy(bytes);
    free(bytes);
    if (text && strlen(text) != length) {
        fail(error, "it is not plain text; save it as UTF-8");
        return NULL;
    }
    return text;
}

static void print_problems(FILE *out, const void *argument)
{
    const Subject *subject = argument;
    (subject->json ? gres_print_json : gres_print_text)(out, &subject->machine, subject->node,
                                                        subject->problems);
}

int gres_check(const Options *options, const Node *node, double deadline)
{
    Reading reading = {deadline};
    GresConf conf = {options->host ? options->host : slurm_node_name(), read_text, &reading};
    const char *error;
    if (!gres_read(&conf, options->gres, &error))
        return refuse(reading.late ? STATUS_UNFINISHED : STATUS_USAGE, error);
    Subject subject = {gres_machine(node), conf.node, .json = same(options->format, "json")};
    subject.problems = gres_judge(&conf, &subject.machine);
    return (gres_any_fails(subject.problems) ? STATUS_NODE_FAULT : STATUS_PASSED) |
           (output_write(options->output, print_problems, &subject) ? 0 : STATUS_UNFINISHED);
}
