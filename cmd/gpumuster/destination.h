/* Getting text into a file without losing what is there, and without waiting for ever. */
#pragma once

#include "util/text.h"

typedef void Writer(FILE *out, const void *subject);

typedef struct {
    double patience; /* seconds to wait for a file that hangs; 0 for no limit */
    /* If not 0, other nodes of this launch write to the same name, none of them longer ago than
     * this many seconds. What they wrote is kept, and this is added. */
    double shared_within;
} Delivery;

bool destination_is_stdout(const char *path);
/* With the host name in place of %h, and one time for the whole run in place of %t. */
const char *destination_path(const char *path);
/* A regular file gets all or nothing. Says so on standard error if it fails. */
bool destination_write(const char *path, Delivery delivery, Writer *writer, const void *subject);
