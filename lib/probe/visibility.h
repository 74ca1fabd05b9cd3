/* The variables by which each vendor's runtime is shown only some of the GPUs. vendors.h says how
 * each is read. */
#pragma once

#include "model/enums.h"
#include "util/ranges.h"

/* Those of every vendor. */
Texts visibility_variables(void);
/* The outermost: the one that counts in the node's own numbers. */
const char *visibility_variable(Vendor vendor);
/* Those that count within what it leaves. */
Texts visibility_inner_variables(Vendor vendor);
/* The one of those that counts; NULL if none is set. */
const char *visibility_inner_in_force(Vendor vendor);

typedef struct {
    Numbers positions;
    const char *void_entry; /* NAME=ENTRY, if the list ended at one that names no GPU */
} Choice;

/* What one of AMD's variables leaves of some GPUs. `uuids` has a text for each of them. With a
 * `variable` that is NULL or not set, that is all of them. */
Choice visibility_choose(const char *variable, Texts uuids);
/* The same for the outer variable and then the inner one. */
Choice visibility_choose_for_hip(Texts uuids);
/* What names a device in the outermost variable, from its position in the application's list. */
const char *visibility_entry(Vendor vendor, size_t position);
