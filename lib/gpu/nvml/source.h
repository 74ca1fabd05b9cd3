#pragma once

#include "gpu/health.h"

extern const HealthSource nvml_source;
