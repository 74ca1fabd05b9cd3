/* For a build without nvml.h: the health checks are listed as skipped. */
#include "gpu/nvml/source.h"

static void list_processes(Node *node, View *view)
{
    (void)node;
    view->unsupported = "this gpumuster was built without NVML";
}

const HealthSource nvml_source = {.list_processes = list_processes};
