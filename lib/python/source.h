/* What a Python file imports, and how surely, read from its text. */
#pragma once

#include "util/text.h"

/* When a statement runs, given that its file does. */
typedef enum { WHEN_NEVER, WHEN_CALLED, WHEN_PERHAPS, WHEN_ALWAYS } When;

typedef enum {
    ROLE_SCRIPT,
    ROLE_OWN,      /* a module of the program's own */
    ROLE_INSTALLED /* a module of an installed package, or of the standard library */
} SourceRole;

typedef struct {
    const char *module; /* with its leading dots */
    Texts names;        /* those after "from MODULE import" */
    When when;
    struct Block *block;
} Import;

typedef struct {
    LIST(Import) imports;
    Texts libraries;      /* strings that name shared libraries, perhaps as patterns */
    Texts folders;        /* strings in the statements that change sys.path */
    bool loads_libraries; /* as through ctypes */
    bool changes_path;
    bool computes_imports;
} Source;

Source source_scan(const char *text, SourceRole role);
