/* --baseline */
#include <errno.h>

#include "check/check.h"
#include "commands.h"
#include "model/snapshot.h"
#include "report/report.h"

bool is_known_good(Snapshot *report, const char **error)
{
    if (report->options.ps)
        return fail(error, "it is a report of gpumuster ps, which vouches for no node");
    Verdict verdict = check_snapshot(report);
    const Finding *gravest = NULL;
    /* A test that was left undone says nothing against the node, and vouches for nothing. */
    EACH (finding, verdict.findings)
        if (!gravest && finding->severity == SEVERITY_FAIL &&
            finding->reason != &reasons[CHECK_SKIPPED_REQUESTED])
            gravest = finding;
    if (!gravest)
        return true;
    return fail(error, "it is not a passing report (%s%s: %s)", gravest->reason->name,
                report->nodes.count > 1 ? format(" on %s", report_whereabouts(gravest, 60)) : "",
                gravest->summary);
}

bool load_baselines(const Options *options, double deadline, Snapshot *known_good,
                    const char **error)
{
    EACH (path, options->baselines) {
        SnapshotList reports = {0};
        if (!snapshot_load(path, deadline, &reports, error)) {
            bool late = errno == ETIMEDOUT;
            fail(error, "--baseline %s", *error);
            if (!late)
                return false;
            /* A hung file system is no mistake of the user's, and must not cost the verdict. */
            known_good->baseline_error = *error;
            *error = NULL;
            continue;
        }
        size_t gpus = 0;
        EACH (report, reports) {
            if (!is_known_good(report, error))
                return fail(error, "--baseline %s: %s", path, *error);
            snapshot_add_baselines(known_good, report);
            EACH (node, report->nodes)
                gpus += node->gpus.count;
        }
        if (!gpus)
            return fail(error, "--baseline %s: it has no GPU to compare with", path);
    }
    return true;
}
