/* The frameworks. Each has thousands of modules and finds its native parts in ways of its own, so
 * those are taken from a table, and its sources are not followed. */
#pragma once

#include "python/finder.h"
#include "python/natives.h"

/* Those of all frameworks, as modules. */
Texts framework_names(void);
/* Loads its native parts and records it. `location` is that of its top-level package. */
void framework_load(Natives *natives, Finder *finder, const char *name, const Location *location,
                    bool sure);
/* Loads what frameworks fetch only when it is used. Call it after all imports. */
void frameworks_finish(Natives *natives, const Interpreter *interpreter);

/* mpi4py.c: loads mpi4py.MPI from the package in `folder`, and records it. */
void mpi4py_load(Natives *natives, Finder *finder, const char *folder, bool sure);
/* The record of a framework, which is made on first use. */
Framework *framework_record(App *app, const char *name, const char *folder, bool sure);
