/* What the dynamic loader would do with a file, asked of the loader itself. It runs none of it. */
#pragma once

#include "model/facts.h"
#include "util/process.h"

typedef struct {
    const char *loader;
    Texts preloads;
    Capture capture;
} Trace;

/* The files in `preloads` are loaded too, in that order, as by dlopen with RTLD_GLOBAL. */
Trace loader_start(const App *app, const char *loader, Texts preloads, bool bind);
/* Fills in the libraries and, with `bind`, what stays unresolved. */
void loader_finish(App *app, Trace trace);
/* The part of that which reads the loader's output. */
void loader_parse(App *app, const char *output);
