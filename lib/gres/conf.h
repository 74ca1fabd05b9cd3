/* Reads Slurm's gres.conf, for one node. */
#pragma once

#include "util/text.h"

/* A line with Name=gpu. What it does not say is NULL or empty. */
typedef struct {
    const char *place; /* FILE:LINE */
    const char *type, *cores, *count;
    Texts files;     /* with their ranges written out */
    bool one_device; /* they are MultipleFiles */
} GresLine;

typedef struct {
    const char *node;
    /* Gives the text of a file, or NULL. */
    const char *(*read)(const char *path, void *context, const char **error);
    void *context;

    LIST(GresLine) lines;             /* those that apply to the node */
    const char *detect, *detect_here; /* AutoDetect for every node, and for this one */
} GresConf;

/* Adds the file, and those that it includes, to a `conf` whose first three members are set. */
bool gres_read(GresConf *conf, const char *path, const char **error);
/* How Slurm finds the node's GPUs by itself, in lower case; NULL if it does not. */
const char *gres_detection(const GresConf *conf);
