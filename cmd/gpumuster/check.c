/* gpumuster check */
#include <math.h>
#include <unistd.h>

#include "check/check.h"
#include "commands.h"
#include "model/site_policy.h"
#include "model/status.h"
#include "output.h"
#include "probe/identity.h"
#include "report/report.h"
#include "run/run.h"
#include "util/clock.h"

/* Any rank's, since the parts of a launch may have different command lines. */
static const char *usage_error_in(const Snapshot *snapshot)
{
    EACH (node, snapshot->nodes)
        EACH (rank, node->ranks)
            if (rank->usage_error)
                return rank->usage_error;
    return NULL;
}

static void show_on_terminal(const char *text)
{
    fprintf(stderr, "\r\033[K%s%s", text, *text ? "..." : "");
}

static void show_in_log(const char *text)
{
    fprintf(stderr, "gpumuster: %s\n", text);
}

static Progress choose_progress(const Options *options, const Place *place)
{
    if (place->rank != 0 || options->quiet)
        return (Progress){0};
    /* Open MPI gives its ranks a terminal even when the job writes to a log. */
    if (options->settings.deep && isatty(STDERR_FILENO) && !getenv("OMPI_COMM_WORLD_SIZE"))
        return (Progress){show_on_terminal, show_on_terminal, show_on_terminal, .burn_every = 1};
    return (Progress){.burn = show_in_log,
                      .long_round = show_in_log,
                      .burn_every = fmin(fmax(options->settings.burn_seconds / 10, 1), 60)};
}

/* A PyTorch job of several ranks lives by NCCL. */
static bool implies_fabric(const Options *options, const Place *place)
{
    return options->settings.deep || (options->apps.count && place_kind(place)->never_mpi &&
                                      place_least_size(place) > 1 && !options->settings.passive);
}

static int judge(const Options *options, const Outcome *outcome)
{
    const char *mistake = usage_error_in(outcome->snapshot);
    if (mistake)
        return outcome->reports ? refuse_usage(mistake) : STATUS_USAGE;
    Verdict verdict = check_snapshot(outcome->snapshot);
    run_keep_status(verdict.status);
    if (outcome->reports)
        return output_verdict(options, &verdict,
                              (Delivery){outcome->seconds_for_files, outcome->shared_within});
    if (verdict.status)
        report_line(stderr, &verdict, (Style){0});
    return verdict.status;
}

static bool examine_files(Options *options, double deadline, Snapshot *known_good,
                          const char **error)
{
    bool has_inputs = options->baselines.count || options->apps.count || options->site;
    return (!has_inputs || output_spare_inputs(options, deadline, error)) &&
           (options->settings.burn_seconds <= 0 || output_is_possible(options, deadline, error)) &&
           load_baselines(options, deadline, known_good, error);
}

/* A node's first rank reads the site file, so that the workers know its thresholds. A file that was
 * named may be on the first node alone, whose copy then holds for all. */
static SiteFile read_site(Options *options, const Place *place, bool judges, double deadline)
{
    bool first = judges || !place->local_rank_known || place->local_rank == 0;
    SiteFile file = first && !options->error ? site_file_read(options, deadline) : (SiteFile){0};
    if (judges || !options->site)
        options->error = either(options->error, file.error);
    return file;
}

static const Node *site_facts(SiteFile file, const Place *place)
{
    const Node *named = identity_node(place);
    Node *facts = NEW(Node);
    facts->hostname = named->hostname;
    facts->scheduler_name = named->scheduler_name;
    site_file_apply(file, facts);
    facts->hostname = facts->scheduler_name = NULL; /* the run finds these for itself */
    return facts;
}

int command_check(Options *options, const Place *place)
{
    double start = now(), patience = run_timeout(&options->settings, place) / 3;
    Snapshot *known_good = NEW(Snapshot);
    options->settings.fabric_implied = implies_fabric(options, place);
    /* Only a rank that judges needs the files, which may be on the first node alone. */
    bool examined = place->rank == 0 || same(options->settings.mpi, "none");
    if (examined && !options->error)
        examine_files(options, start + patience, known_good, &options->error);
    SiteFile site = read_site(options, place, examined, now() + patience);
    if (options->error && !place->facts.name)
        return refuse_usage(options->error);
    const Node *facts = site_facts(site, place);
    Request request = {.start = start,
                       .settings = *site_options(&options->settings, facts->site, NULL),
                       .facts = facts,
                       .apps = options->apps,
                       .usage_error = options->error,
                       .progress = choose_progress(options, place),
                       .gpus_per_rank =
                           same(options->gpus_per_rank, "1") ? NULL : options->gpus_per_rank};
    Outcome outcome = run_check(&request, place);
    if (request.progress.stage)
        request.progress.stage("");
    if (!outcome.snapshot)
        return run_finish(outcome.job, STATUS_UNFINISHED);
    const char *error;
    /* Ranks find out only now that they report node by node. */
    if (!examined && !options->error &&
        !load_baselines(options, now() + outcome.seconds_for_files, known_good, &error))
        return run_finish(outcome.job, refuse(STATUS_USAGE, error));
    if (site.error && !options->error)
        return run_finish(outcome.job, refuse(STATUS_USAGE, site.error));
    outcome.snapshot->options.thresholds = options->settings.thresholds;
    if (options->site)
        EACH (node, outcome.snapshot->nodes)
            site_file_apply(site, node);
    outcome.snapshot->baselines = known_good->baselines;
    outcome.snapshot->baseline_error = known_good->baseline_error;
    return run_finish(outcome.job, judge(options, &outcome));
}
