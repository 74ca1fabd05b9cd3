/* Which Python runs a script, and where that one looks for modules. */
#pragma once

#include "util/text.h"

typedef struct {
    const char *executable, *version;
    Texts path;     /* sys.path, without the script's folder */
    Texts suffixes; /* of extension modules */
    Texts built_in; /* modules that need no file */
    Texts prefixes; /* those of its environment, where programs and libraries are installed */
    Texts editable; /* NAME=PATH for packages that setuptools installed in place */
    Texts hooks;    /* other finders of modules, of which nothing is known */
} Interpreter;

/* Whether a program has the name of a Python interpreter. */
bool interpreter_is_named(const char *program);
/* Starts it, with none of the user's code. `command` is its path and options. */
bool interpreter_ask(Texts command, Interpreter *interpreter, const char **error);
