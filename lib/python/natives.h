/* The shared objects of a Python process, as its imports would load them one after another. The
 * loader is asked about each, with the earlier ones in place. */
#pragma once

#include "model/facts.h"
#include "util/groups.h"

typedef struct {
    App *app; /* gets the libraries */
    const char *loader;
    Texts roots;  /* the folders that hold installed packages */
    Texts wheels; /* the folders in those that hold libraries; listed on first use */
    Groups by_name;
} Natives;

/* What a package's Python code does about libraries, before it imports its extensions. */
typedef struct {
    bool loads_libraries;
    Texts named; /* the patterns of those that it names */
    bool known;  /* it is a framework, which takes them only from wheels */
} Preloading;

typedef struct {
    const char *module; /* whose import it is */
    bool sure;
    const Preloading *preloading;
} Loading;

/* Starts with the interpreter's own libraries, which `app` has. */
void natives_open(Natives *natives, App *app, const char *loader);
/* Loads a file under this name, with all that it needs. NULL if it cannot be loaded. */
Library *natives_load(Natives *natives, const char *name, const char *path, Loading loading);
/* Whether the file fails to load unless the package first takes libraries from the wheels. */
bool natives_need_wheels(Natives *natives, const char *path, Loading loading);
/* One that has been loaded, or NULL. */
Library *natives_find(const Natives *natives, const char *name);
/* Where a wheel has a library of this name, or NULL. */
const char *natives_in_wheels(Natives *natives, const char *name);
/* Where dlopen would find it, or NULL. */
const char *natives_on_path(const Natives *natives, const char *name);
