/* Shared libraries that are loaded at run time. */
#pragma once

#include <dlfcn.h>

#include "util/text.h"

/* The path under which the loader found it, links unresolved. */
const char *library_path(void *handle);
/* Asks for huge pages for its zeroed data, which it should not have touched yet. */
void library_use_huge_pages(void *handle);
/* The folders of LD_LIBRARY_PATH, and then those installed with `program`, which may be NULL. */
Texts library_folders(const char *program);
