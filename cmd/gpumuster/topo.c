/* gpumuster topo */
#include "report/topo.h"

#include <errno.h>

#include "bind/inventory.h"
#include "commands.h"
#include "model/status.h"
#include "output.h"
#include "probe/topology.h"
#include "util/clock.h"
#include "util/file.h"

typedef struct {
    const Options *options;
    const Layout *layout;
} Picture;

static void print_picture(FILE *out, const void *subject)
{
    const Picture *picture = subject;
    const Options *options = picture->options;
    DeviceList gpus = layout_slice(layout_gpus_in_order(picture->layout));
    size_t ranks = (size_t)options->ranks;
    size_t each = same(options->gpus_per_rank, "all")
                      ? gpus.count
                      : (size_t)parse_count(either(options->gpus_per_rank, "1"));
    const Seat *seats = layout_place(picture->layout, gpus, ranks, each);
    (same(options->format, "json") ? report_topo_json : report_topo_text)(out, picture->layout,
                                                                          seats, ranks);
}

int command_topo(Options *options)
{
    double deadline =
        now() + (options->settings.timeout_seconds > 0 ? options->settings.timeout_seconds : 30);
    const char *error;
    if (!output_spare_inputs(options, deadline, &error))
        return refuse(STATUS_USAGE, error);
    /* The file is read here, since standard input and <(...) do not reach a worker. */
    Inventory what = {.backend = options->xml ? BACKEND_NONE : BACKEND_CUDA,
                      .action = TASK_IDENTIFY,
                      .links = true};
    if (options->xml) {
        size_t length;
        char *text = file_document(options->xml, TOPOLOGY_FILE_LIMIT, deadline, &length, &error);
        int status = errno == ETIMEDOUT ? STATUS_UNFINISHED : STATUS_USAGE;
        if (!text)
            return refuse(status, format("%s: %s", options->xml, error));
        what.xml = text_copy(text);
        free(text);
    }
    const Node *node = inventory_take(what, &options->settings);
    if (node->layout.error)
        return options->xml
                   ? refuse(STATUS_USAGE, format("%s: %s", options->xml, node->layout.error))
                   : refuse(STATUS_UNFINISHED, node->layout.error);
    if (node->incidents.count)
        refuse(0, "the GPU driver did not answer, so models and NVLinks are missing");
    bool written = output_write(options->output, print_picture, &(Picture){options, &node->layout});
    return written && !node->incidents.count ? STATUS_PASSED : STATUS_UNFINISHED;
}
