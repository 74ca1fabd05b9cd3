/* Finds modules as Python's own path finder does, listing each folder once. */
#pragma once

#include "python/interpreter.h"
#include "util/groups.h"

typedef struct {
    const Interpreter *interpreter;
    Texts path;       /* the script's folder, the interpreter's path and what scripts add */
    const char *home; /* the script's folder, or NULL */
    Groups listings;  /* by folder */
} Finder;

typedef struct {
    const char *file; /* NULL for a namespace package, or one that has only bytecode */
    bool native;      /* the file is an extension module */
    Texts folders;    /* of a package: where its modules are */
    const char *root; /* the folder in which it was found */
} Location;

/* Looks for one part of a dotted name in these folders. */
bool finder_locate(Finder *finder, Texts folders, const char *name, Location *location);
/* The same for a top-level module, along the whole path. */
bool finder_locate_top(Finder *finder, const char *name, Location *location);
/* Whether the folder holds installed packages or the standard library. */
bool finder_is_installed(Finder *finder, const char *folder);
