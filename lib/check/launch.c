/* Whether MPI started, and if not, why. */
#include "check/judge.h"
#include "model/mpi.h"

typedef struct {
    const Node *node;
    const Rank *rank;
    const Mpi *mpi;
} Start;

/* What the other ranks' starts say about each one's. */
typedef struct {
    bool awaited;  /* a rank that needs MPI waited for the rest, so none can do without it */
    Groups quoted; /* under each library, the kinds of error that are in the evidence already */
} Company;

enum { QUOTED_ERRORS = 3 };

static const char *library_text(const Mpi *mpi)
{
    return mpi ? format("%s (%s)", either(mpi->version, "an MPI"), either(mpi->path, ""))
               : "an unknown MPI";
}

static const char *launcher_text(const Launcher *launcher)
{
    static const char *const offers[] = {[PROTOCOL_NONE] = " with no PMI",
                                         [PROTOCOL_PMI] = " with pmi2",
                                         [PROTOCOL_PMIX] = " with pmix"};
    const char *path = either(launcher->command, launcher->path);
    return format("%s%s%s%s%s", launcher_kinds[launcher->name].title, launcher->version ? " " : "",
                  either(launcher->version, ""), path ? format(" (%s)", path) : "",
                  launcher->name == LAUNCHER_SRUN ? offers[launcher->protocol] : "");
}

static bool needs_pmix(const Mpi *mpi)
{
    return mpi && (mpi->family == FAMILY_OPENMPI || mpi->pmix);
}

static bool is_known_to_clash(const Launcher *launcher, const Start *start)
{
    const Mpi *mpi = start->mpi;
    /* Open MPI 4 can be built for Slurm's PMI-2, and says so when it is not. */
    if (launcher->name == LAUNCHER_SRUN && launcher->protocol == PROTOCOL_PMI && mpi &&
        starts_with(mpi->version, "Open MPI 4"))
        return contains(start->rank->mpi_error, "PMI");
    if (launcher->name == LAUNCHER_OPENMPI)
        return mpi && mpi->family == FAMILY_MPICH;
    if (launcher->name == LAUNCHER_HYDRA)
        return needs_pmix(mpi);
    return launcher->name == LAUNCHER_SRUN && !mpi_is_cray(mpi) &&
           launcher->protocol != (needs_pmix(mpi) ? PROTOCOL_PMIX : PROTOCOL_PMI);
}

static const char *working_launch(const Launcher *launcher, const Mpi *mpi)
{
    if (launcher->broken)
        return "Have the wrapper or container pass the launcher's variables and descriptors on to "
               "the program.";
    const char *own = mpi && mpi->launcher ? shell_quote(mpi->launcher) : NULL;
    if (launcher->name == LAUNCHER_SRUN)
        return format("Start it with srun --mpi=%s%s.",
                      mpi_is_cray(mpi)  ? "cray_shasta"
                      : needs_pmix(mpi) ? "pmix"
                                        : "pmi2",
                      own ? format(", or with %s", own) : "");
    if (mpi && mpi->pmix && mpi->family == FAMILY_MPICH && launcher->name == LAUNCHER_HYDRA)
        return "This MPICH speaks PMIx and Hydra does not. Start it with srun --mpi=pmix, or use "
               "an MPICH built without PMIx.";
    return own ? format("Start it with %s, which belongs to this library.", own)
               : finding_kinds[FINDING_LAUNCHER_MISMATCH].fix;
}

/* One rank's failure can make its neighbours fail in another way, and any of them may come first.
 * Errors that differ only in their numbers are the same. */
static bool is_new_error(Company *company, const Start *start)
{
    Group *library = groups_get(&company->quoted, library_text(start->mpi));
    Texts kinds = {(const char **)library->items.at, library->items.count};
    if (kinds.count >= QUOTED_ERRORS)
        return false;
    char *kind = join(words(start->rank->mpi_error, "0123456789"), "");
    if (texts_contain(kinds, kind))
        return false;
    APPEND(library->items, kind);
    return true;
}

static void quote_library(Observation *finding, const Start *start, Company *company)
{
    const char *error = start->rank->mpi_error;
    if (error && is_new_error(company, start))
        add_evidence(finding, start->node, "%s", one_line(error));
    const char *pinned =
        view_variable(FIND(start->node->views, start->rank->view), "I_MPI_PMI_LIBRARY");
    if (pinned)
        add_evidence(finding, start->node, "I_MPI_PMI_LIBRARY=%s", pinned);
}

static LauncherId family_of_wrapper(const char *mpicc)
{
    return contains(mpicc, "opal_wrapper") || contains(mpicc, "openmpi") ? LAUNCHER_OPENMPI
                                                                         : LAUNCHER_HYDRA;
}

static bool mpicc_is_foreign(const Launcher *launcher)
{
    return launcher->mpicc && launcher->path && launcher_kinds[launcher->name].mpiexec &&
           (family_of_wrapper(launcher->mpicc) != launcher->name ||
            !same(dir_name(launcher->mpicc), dir_name(launcher->path)));
}

/* Only the root asks its launcher for a version. */
static const Launcher *described_launcher(const Judge *judge, const Node *node)
{
    EACH (other, judge->snapshot->nodes)
        if (other->launcher.command && other->launcher.name == node->launcher.name)
            return &other->launcher;
    return &node->launcher;
}

static void report_mismatch(Judge *judge, const Start *start, const Launcher *launcher,
                            Company *company)
{
    const char *broken = start->node->launcher.broken;
    const char *size = launcher->size > 0 ? format(" %lld process%s", launcher->size,
                                                   launcher->size == 1 ? "" : "es")
                                          : " the ranks";
    Observation *finding =
        observe_as(judge, broken ? LAUNCHER_MISMATCH_CUT_OFF : LAUNCHER_MISMATCH_LIBRARY,
                   start->node, "%s started%s, and %s %s.", launcher_text(launcher), size,
                   broken ? "MPI cannot reach it:" : library_text(start->mpi),
                   broken                                  ? broken
                   : start->rank->mpi_state == STATE_ALONE ? "makes each a job of its own"
                                                           : "fails in MPI_Init under it");
    add_rank(finding, start->rank);
    quote_library(finding, start, company);
    if (mpicc_is_foreign(&start->node->launcher))
        add_evidence(finding, start->node, "mpicc is %s, from another install than the launcher",
                     start->node->launcher.mpicc);
    finding->fix = working_launch(&start->node->launcher, start->mpi);
}

static void report_missing(Judge *judge, const Start *start, ReasonId reason)
{
    Observation *finding = observe(judge, reason, start->node);
    finding->check = CHECK_MPI;
    add_rank(finding, start->rank);
    add_evidence(finding, start->node, "%s", either(start->rank->mpi_error, "no reason was given"));
    finding->fix = either(
        container_glibc_fix(FIND(start->node->views, start->rank->view), start->rank->mpi_error),
        forwarding_fix(&start->node->launcher, NULL));
}

static void report_failed_init(Judge *judge, const Start *start, ReasonId reason, Company *company)
{
    Observation *finding =
        observe_as(judge, reason, start->node, "MPI_Init failed in %s.", library_text(start->mpi));
    add_rank(finding, start->rank);
    quote_library(finding, start, company);
}

static bool may_import_mpi4py(const Start *start)
{
    EACH (app, start->node->apps)
        if (texts_contain(start->rank->apps, app->id) && FIND(app->frameworks, "mpi4py"))
            return true;
    return false;
}

/* A rank that nothing shows to need MPI. */
static void check_optional_start(Judge *judge, const Start *start, Company *company)
{
    const Rank *rank = start->rank;
    const char *reason = "the application uses no MPI, and none started under this launcher";
    if ((rank->mpi_state == STATE_MISSING || rank->mpi_state == STATE_UNSERVED))
        reason = either(rank->mpi_error, "there is no MPI library");
    skip(judge, CHECK_MPI, ON_RANK(start->node, rank), SKIP_NOT_APPLICABLE, reason);
    if (may_import_mpi4py(start) && start->node->launcher.name &&
        (rank->mpi_state == STATE_ALONE || rank->mpi_state == STATE_FAILED)) {
        Observation *finding = observe(judge, LAUNCHER_MISMATCH_OPTIONAL, start->node);
        add_rank(finding, rank);
        add_evidence(finding, start->node, "it loads %s", library_text(start->mpi));
        quote_library(finding, start, company);
        finding->fix = working_launch(&start->node->launcher, start->mpi);
    }
    /* Without --app, the job may yet want the library that was found broken. */
    if (rank->mpi_broken && !start->node->apps.count)
        report_missing(judge, start, LIBRARY_MISSING_OPTIONAL_MPI);
    if (rank->mpi_state == STATE_FAILED && !start->node->launcher.name)
        report_failed_init(judge, start, MPI_INIT_FAILED_OPTIONAL, company);
}

static void check_start(Judge *judge, const Start *start, const Launcher *launcher,
                        Company *company)
{
    const Rank *rank = start->rank;
    MpiState state = rank->mpi_state;
    Where where = ON_RANK(start->node, rank);
    if (!state || state == STATE_UNUSED) {
        skip(judge, CHECK_MPI, where, SKIP_NOT_ASKED, state ? "the launch uses no MPI" : NULL);
    } else if (state == STATE_WAITING) {
        skip(judge, CHECK_MPI, where, SKIP_COULD_NOT, "MPI did not finish starting");
    } else if (state != STATE_JOINED && rank->mpi_optional && !company->awaited) {
        check_optional_start(judge, start, company);
    } else if (state == STATE_UNSERVED) {
        skip(judge, CHECK_MPI, where, SKIP_COULD_NOT, either(rank->mpi_error, "it has no worker"));
    } else {
        cover(judge, CHECK_MPI, where);
        if (state == STATE_MISSING)
            report_missing(judge, start, LIBRARY_MISSING_MPI);
        else if (state == STATE_ALONE ||
                 (state == STATE_FAILED && is_known_to_clash(launcher, start)))
            report_mismatch(judge, start, launcher, company);
        else if (state == STATE_FAILED)
            report_failed_init(judge, start, MPI_INIT_FAILED_NEEDED, company);
    }
}

static void report_minority(Judge *judge, const Groups *groups, ReasonId reason)
{
    const Group *majority = groups_largest(groups);
    EACH (group, *groups) {
        if (group == majority)
            continue;
        EACH (item, group->items) {
            const Start *start = item;
            Observation *finding = observe(judge, reason, start->node);
            add_rank(finding, start->rank);
            add_evidence(finding, start->node, "%s", library_text(start->mpi));
            add_evidence(finding, NULL, "the other %s: %s",
                         counted((long long)majority->items.count, "rank"),
                         library_text(((const Start *)majority->items.at[0])->mpi));
        }
    }
}

static void check_gpu_awareness(Judge *judge, const Start *start)
{
    const char *result = start->rank->device_buffer,
               *claim = start->mpi ? start->mpi->gpu_aware : NULL;
    const char *said = !claim               ? "the library does not say whether it is GPU-aware"
                       : same(claim, "yes") ? "the library says that it is GPU-aware"
                                            : "the library says that it is not GPU-aware";
    if (!result) {
        bool asked = texts_contain(options_of(judge, start->node)->require, "gpu-aware-mpi");
        if (start->rank->rank == 0 && start->rank->mpi_state == STATE_JOINED)
            skip(judge, CHECK_GPU_AWARE_MPI, EVERYWHERE, asked ? SKIP_COULD_NOT : SKIP_NOT_ASKED,
                 format("no device buffer was sent; %s", said));
        return;
    }
    cover(judge, CHECK_GPU_AWARE_MPI, EVERYWHERE);
    if (same(result, "ok"))
        return;
    Observation *finding = observe_as(judge, MPI_NOT_GPU_AWARE_EXCHANGE, start->node,
                                      "%s cannot send a device buffer.", library_text(start->mpi));
    add_rank(finding, start->rank);
    add_evidence(finding, NULL, "%s", said);
    if (mpi_is_cray(start->mpi))
        finding->fix =
            "Set MPICH_GPU_SUPPORT_ENABLED=1, and link with the craype-accel module loaded.";
    else if (start->mpi && start->mpi->cuda_switched_off)
        finding->fix = "Its CUDA support is switched off: set OMPI_MCA_opal_cuda_support=1.";
    Texts lines = words(result, "\n");
    /* How the worker ended comes last, after whatever backtrace there is. */
    for (size_t i = 0; i < lines.count; i++)
        if (i == 0 || i + 1 == lines.count)
            add_evidence(finding, start->node, "%s", lines.at[i]);
}

void check_launch(Judge *judge)
{
    LIST(Start) starts = {0};
    Groups builds = {0}, paths = {0};
    bool all_joined = true, all_optional = true;
    Company company = {0};
    skip(judge, CHECK_GPU_AWARE_MPI, EVERYWHERE, SKIP_NOT_ASKED, NULL);
    EACH (node, judge->snapshot->nodes) {
        EACH (rank, node->ranks) {
            Start *start = allocate(sizeof *start);
            *start = (Start){node, rank, FIND(node->mpis, rank->mpi)};
            APPEND(starts, start);
            if (!start->mpi)
                continue;
            groups_add(&builds, either(start->mpi->build, ""), start);
            groups_add(&paths, either(start->mpi->path, ""), start);
            all_joined &= rank->mpi_state == STATE_JOINED;
            all_optional &= rank->mpi_optional;
            company.awaited |= !rank->mpi_optional && rank->mpi_state == STATE_WAITING;
        }
    }
    bool clash = builds.count > 1 && !all_joined && !all_optional;
    if (builds.count > 1)
        report_minority(judge, &builds, clash ? MPI_MISMATCH_CLASH : MPI_MISMATCH_BUILDS);
    else
        report_minority(judge, &paths, MPI_MISMATCH_PATHS);

    const Launcher *described = NULL;
    EACH (start, starts) {
        const Launcher *own = &start->node->launcher;
        if (!all_joined && (!described || described->name != own->name))
            described = described_launcher(judge, start->node);
        check_start(judge, start, described ? described : own, &company);
        check_gpu_awareness(judge, start);
    }
    EACH (node, judge->snapshot->nodes) {
        if (all_joined && mpicc_is_foreign(&node->launcher) && node->mpis.count &&
            !node->apps.count)
            add_evidence(observe(judge, MPI_MISMATCH_MPICC, node), node,
                         "mpicc is %s, the launcher %s", node->launcher.mpicc, node->launcher.path);
        if (node->launcher.cleared && !same(options_of(judge, node)->mpi, "none"))
            observe(judge, LAUNCHER_MISMATCH_CLEARED, node);
    }
}
