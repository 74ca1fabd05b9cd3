/* The targets in the .hip_fatbin section that clang makes: offload bundles, compressed or not. */
#pragma once

#include "model/facts.h"

/* NULL if it holds no code. */
Code *hip_fatbin_read(const char *bytes, size_t size);
