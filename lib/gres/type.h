/* Type= in gres.conf, against the name of a GPU. A name may be NULL. */
#pragma once

#include "util/text.h"

/* As Slurm's AutoDetect writes it: nvidia_h100_80gb_hbm3. */
const char *gres_full_type(const char *name);
/* The part of that which is the model: h100. NULL if it has none. */
const char *gres_short_type(const char *name);
/* Any word may be a type, so this is true only if it names another model or size of memory. */
bool gres_type_contradicts(const char *type, const char *name);
