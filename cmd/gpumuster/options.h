/* The command line and GPUMUSTER_OPTIONS. */
#pragma once

#include "model/facts.h"

typedef enum {
    COMMAND_CHECK = 1,
    COMMAND_REPORT = 2,
    COMMAND_TOPO = 4,
    COMMAND_EXEC = 8,
    COMMAND_EXPLAIN = 16,
    COMMAND_SITE = 32,
    COMMAND_NODE = 64,
    COMMAND_HISTORY = 128,
    COMMAND_PS = 256
} Command;

typedef struct {
    Command command;
    Settings settings; /* what a report stores */
    const char *format, *output, *save, *gpus_per_rank, *xml, *variable, *site, *host;
    const char *gres;
    Texts apps, baselines, operands;
    Texts forgotten;                                 /* stored options that report is to drop */
    bool default_output, default_save, default_site; /* they come from GPUMUSTER_OPTIONS */
    long long ranks;
    bool quiet, verbose, dry_run, help, version;
    const char *error; /* the first; the other options still count */
} Options;

Options options_parse(int argc, char **argv);
void options_print_help(FILE *out, const Options *options);
