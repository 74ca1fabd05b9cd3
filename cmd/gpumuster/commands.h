/* The subcommands. Each returns the exit status. */
#pragma once

#include "launcher/launcher.h"
#include "options.h"
#include "site/site.h"

int command_check(Options *options, const Place *place);
int command_report(Options *options);
int command_history(Options *options);
int command_site(Options *options);
int command_node(Options *options);
/* `arguments` are those of main. */
int command_ps(Options *options, const Place *place, char **arguments);
int command_topo(Options *options);
int command_exec(const Options *options, const Place *place);
int command_explain(const Options *options);

/* Prints "gpumuster: MESSAGE" on standard error and returns `status`. */
int refuse(int status, const char *message);
int refuse_usage(const char *message);
/* Reads --baseline into the snapshot, in place of those that it has. */
bool load_baselines(const Options *options, double deadline, Snapshot *known_good,
                    const char **error);
/* Whether a report passes; if not, the error names its gravest finding. */
bool is_known_good(Snapshot *report, const char **error);

#define SITE_FILE "/etc/gpumuster.conf"
/* At most one is set; none where there is no --site and no default file. */
typedef struct {
    Site *site;
    const char *error; /* a usage error */
    const char *late;  /* it could not be read in time */
} SiteFile;
SiteFile site_file_read(const Options *options, double deadline);
void site_file_apply(SiteFile file, Node *node);
