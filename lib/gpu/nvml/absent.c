/* For a build without nvml.h: nothing is recorded, so the health checks are listed as skipped. */
#include "gpu/nvml/source.h"

const HealthSource nvml_source = {0};
