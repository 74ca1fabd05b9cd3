/* What to make of the processes that any driver lists on a GPU. */
#pragma once

#include "model/facts.h"

/* NULL if the process cannot be seen from here, as from a container. */
const char *user_name(long long pid);
/* "PID (NAME)". */
const char *user_label(long long pid, const char *name);
/* The GPU worker of a gpumuster. */
bool user_is_check(const char *name);

/* Fills in the GPU's use, and says whether some other process on it is known by name. */
typedef bool ReadUse(void *device, Gpu *gpu, const Settings *settings);
/* Calls it, and in an epilog gives what the job has left a moment to go. */
bool users_read(ReadUse *read, void *device, Gpu *gpu, const Settings *settings);
/* The same before this check has taken its turn. */
void users_survey(ReadUse *read, void *device, Gpu *gpu, const Settings *settings);
