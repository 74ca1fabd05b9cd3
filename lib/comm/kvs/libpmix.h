/* libpmix, opened at run time, so that one build serves wherever a launcher keeps its copy. */
#pragma once

#include <pmix.h>

/* clang-format off */
#define LIBPMIX_CALLS(C) \
    C(PMIx_Init) C(PMIx_Finalize) C(PMIx_Publish) C(PMIx_Lookup) C(PMIx_Put) C(PMIx_Commit) \
    C(PMIx_Get_nb)
/* clang-format on */

typedef struct {
#define DECLARE_CALL(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */
    LIBPMIX_CALLS(DECLARE_CALL)
} Libpmix;

extern Libpmix libpmix;

/* Fills in `libpmix`, or ends the worker. `launcher` is the path of that program, or NULL. */
void libpmix_load(const char *launcher);
