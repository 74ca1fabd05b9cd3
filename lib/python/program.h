/* Inspecting a Python program without running it. */
#pragma once

#include "model/facts.h"

/* As app_link; NULL if `name` is neither a Python script nor an interpreter. `all` are the names
 * given to --app: an interpreter among them is that of the scripts. */
App *python_link(const char *name, Texts all);
