/* gpumuster report */
#include <errno.h>

#include "check/check.h"
#include "commands.h"
#include "model/snapshot.h"
#include "model/status.h"
#include "output.h"
#include "util/clock.h"

static void forget(Settings *stored, Texts names)
{
    json_t *json = record_to_json(Settings_type(), stored);
    EACH (name, names)
        json_object_del(json, same(name, "threshold") ? "thresholds" : join(split(name, "-"), "_"));
    const char *error;
    *stored = *NEW(Settings);
    record_read(Settings_type(), stored, json, &error);
    json_decref(json);
}

/* The stored options are the defaults, and those given now go over them. */
static void override(Settings *stored, const Options *options)
{
    if (options->forgotten.count)
        forget(stored, options->forgotten);
    Settings before = *stored, given = options->settings;
    given.timeout_seconds = UNKNOWN; /* that one is for reading the files */
    given.expect_nodes = NULL;       /* and this one for the whole fleet */
    const char *error;
    record_merge(Settings_type(), stored, record_to_text(Settings_type(), &given), &error);
    EACH (id, before.ignore)
        texts_add_once(&stored->ignore, id);
    EACH (name, before.require)
        texts_add_once(&stored->require, name);
    stored->thresholds = before.thresholds;
    EACH (threshold, given.thresholds)
        texts_set(&stored->thresholds, threshold);
}

static void apply_to_node(Node *node, const Options *options)
{
    if (!record_is_blank(Settings_type(), &node->options))
        override(&node->options, options);
    node->no_baseline &= !options->baselines.count;
    if (texts_contain(options->forgotten, "gpus"))
        EACH (gpu, node->gpus)
            gpu->excluded = false;
    if (!options->settings.map && !options->gpus_per_rank &&
        !texts_contain(options->forgotten, "map"))
        return;
    EACH (rank, node->ranks) {
        rank->gpu = NULL;
        /* A CPU-only rank never listed its GPUs, so it cannot be given one now. */
        if (options->gpus_per_rank && !same(rank->gpus_per_rank, "0"))
            rank->gpus_per_rank = same(options->gpus_per_rank, "1") ? NULL : options->gpus_per_rank;
    }
}

static void apply_options(Snapshot *report, const Options *options, const Snapshot *known_good)
{
    override(&report->options, options);
    if (options->settings.expect_nodes)
        report->options.expect_nodes = NULL;
    if (options->baselines.count || texts_contain(options->forgotten, "baseline")) {
        report->baselines = known_good->baselines;
        report->baseline_error = known_good->baseline_error;
    }
    EACH (node, report->nodes)
        apply_to_node(node, options);
}

/* The default file is only for nodes that were checked without one. */
static void apply_site(const Snapshot *report, const Options *options, SiteFile file)
{
    EACH (node, report->nodes) {
        if (texts_contain(options->forgotten, "site")) {
            node->site = (SiteSectionList){0};
            node->site_file = node->site_error = NULL;
        }
        if (options->site || !node->site_file)
            site_file_apply(file, node);
    }
}

int command_report(Options *options)
{
    double patience =
        options->settings.timeout_seconds > 0 ? options->settings.timeout_seconds : 60;
    SnapshotList reports = {0};
    Snapshot *known_good = NEW(Snapshot);
    const char *error;
    if (!output_spare_inputs(options, now() + patience, &error))
        return refuse(STATUS_USAGE, error);
    bool without_site = !options->site && texts_contain(options->forgotten, "site");
    SiteFile site = without_site ? (SiteFile){0} : site_file_read(options, now() + patience);
    if (site.error)
        return refuse(STATUS_USAGE, site.error);
    EACH (path, options->operands) {
        if (!snapshot_load(path, now() + patience, &reports, &error))
            return refuse(errno == ETIMEDOUT ? STATUS_UNFINISHED : STATUS_USAGE, error);
    }
    if (!load_baselines(options, now() + patience, known_good, &error))
        return refuse(STATUS_USAGE, error);
    EACH (report, reports) {
        if (report->options.ps != reports.at[0]->options.ps)
            return refuse(STATUS_USAGE,
                          "reports of gpumuster ps cannot be merged with those of checks");
        apply_options(report, options, known_good);
        apply_site(report, options, site);
    }
    Snapshot *fleet = check_merge(reports);
    if (options->settings.expect_nodes) {
        fleet->options.expect_nodes = options->settings.expect_nodes;
        fleet->collected = true;
    }
    Verdict verdict = check_snapshot(fleet);
    return output_verdict(options, &verdict, (Delivery){.patience = patience});
}
