#include "launcher/launcher.h"

#include <sys/stat.h>
#include <unistd.h>
#include <wordexp.h>

#include "launcher/refine.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/process.h"

#define REFINE_ROW(constant, name, refine, ...) [constant] = refine,
static Refine *const refiners[] = {LAUNCHER_VALUES(REFINE_ROW)};

/* The values of those that are set; NULL if none is. */
static const char *values_of(const char *names)
{
    Texts all = words(names, " "), values = {0};
    EACH (name, all)
        if (getenv(name))
            APPEND(values, getenv(name));
    return values.count ? join(values, " ") : NULL;
}

static void find_connection(Place *place)
{
    int fd = place->facts.protocol == PROTOCOL_PMI ? variable("PMI_FD") : UNKNOWN;
    struct stat status;
    if (fd > STDERR_FILENO && fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode))
        place->pmi_fd = fd;
    else if (fd > STDERR_FILENO)
        place->facts.broken = "the descriptor in PMI_FD was closed on the way to the rank";
    if (place->store == CHANNEL_PMI && !place->pmi_fd)
        place->store = CHANNEL_NONE;
}

static bool read_variables(Place *result, LauncherId id, const Daemon *daemon)
{
    const LauncherKind *kind = &launcher_kinds[id];
    if (!values_of(kind->marker))
        return false;
    Place place = {.facts = *NEW(Launcher), .job = values_of(kind->job)};
    place.rank = variable(kind->rank) > 0 ? variable(kind->rank) : 0;
    place.local_rank_known = variable(kind->local_rank) >= 0;
    place.local_rank = place.local_rank_known ? variable(kind->local_rank) : 0;
    place.facts.name = id;
    place.facts.size = variable(kind->size);
    place.facts.local_size = variable(kind->local_size);
    if (!kind->never_mpi && getenv("PMIX_RANK"))
        place.facts.protocol = PROTOCOL_PMIX;
    else if (!kind->never_mpi && (variable("PMI_FD") >= 0 || getenv("PMI_PORT")))
        place.facts.protocol = PROTOCOL_PMI;
    if (refiners[id] && !refiners[id](&place, daemon))
        return false;
    find_connection(&place);
    *result = place;
    return true;
}

/* mpiexec starts the ranks of a job of one node itself, or through its only child. */
static bool serves_one_of_several_nodes(const Daemon *daemon)
{
    long long starter = 0, ignored;
    if (!matches(name_of(daemon->pid, &starter), "@(hydra_pmi_proxy|pmi_proxy|orted|prted)"))
        return false;
    return !matches(name_of(starter, &ignored), "@(mpiexec*|mpirun*)") ||
           children_of(starter).count > 1;
}

static long long granted_hosts(void)
{
    /* LSF's list is "HOST SLOTS ...", and may begin with a launch node that has a single slot. */
    Texts lsf = words(getenv("LSB_MCPU_HOSTS"), " ");
    if (lsf.count)
        return (long long)lsf.count / 2 -
               (lsf.count > 3 && same(lsf.at[1], "1") && !same(lsf.at[3], "1"));
    Texts slots = words(getenv("PBS_NODEFILE") ? file_text(getenv("PBS_NODEFILE")) : NULL, " \r\n"),
          hosts = {0};
    EACH (host, slots)
        texts_add_once(&hosts, host);
    return hosts.count ? (long long)hosts.count : variable("SLURM_JOB_NUM_NODES");
}

/* With the variables gone, the daemon's children are all that says how many ranks there are. */
static void count_siblings(Place *place, const Daemon *daemon)
{
    bool step = daemon->launcher == LAUNCHER_SRUN &&
                matches(file_text(format("/proc/%lld/cmdline", daemon->pid)), "*.+([0-9])]*");
    if (!step && !launcher_kinds[daemon->launcher].mpiexec)
        return;
    pause_for(0.1); /* for the daemon to start the last of them */
    Texts children = children_of(daemon->pid);
    if (children.count < 2 && !serves_one_of_several_nodes(daemon)) {
        /* Only srun's other nodes cannot be told from here. Deeper down, this may be sudo in a
         * shell. */
        place->facts.cleared = step && daemon->child == getpid();
        return;
    }
    for (size_t i = 0; i < children.count; i++)
        if (parse_count(children.at[i]) == daemon->child)
            place->rank = place->local_rank = (int)i;
    place->facts.name = daemon->launcher;
    place->facts.local_size = (long long)children.count;
    place->facts.broken = "the launcher's variables were removed on the way to the rank";
}

Place launcher_probe(void)
{
    Place place = {.facts = *NEW(Launcher), .local_rank_known = true};
    Daemon daemon = nearest_daemon();
    /* Slurm's daemon is also the nearest to an mpiexec whose own cannot be seen. */
    bool found = read_variables(&place, LAUNCHER_TORCHRUN, &daemon) ||
                 (daemon.launcher && daemon.launcher != LAUNCHER_SRUN &&
                  read_variables(&place, daemon.launcher, &daemon));
    for (LauncherId id = 1; !found && id < LauncherId_names.count; id++)
        found = read_variables(&place, id, &daemon);
    if (!found)
        count_siblings(&place, &daemon);
    if (daemon.launcher && place.facts.name == daemon.launcher)
        place.facts.path = file_real_path(format("/proc/%lld/exe", daemon.pid));
    /* Under mpiexec the variable may have been copied from the first node of the allocation. */
    if (!place.facts.name)
        place.node_name = getenv("SLURMD_NODENAME");
    place.switches = slurm_switches(place.node_name);
    long long granted = place.rank == 0 && place.facts.name && !place_kind(&place)->never_mpi
                            ? granted_hosts()
                            : UNKNOWN;
    place.facts.granted_hosts = granted > 1 ? granted : UNKNOWN;
    return place;
}

const LauncherKind *place_kind(const Place *place)
{
    return &launcher_kinds[place->facts.name];
}

bool place_speaks_for_all(const Place *place)
{
    /* A pod's RANK is also set in the shell that someone opens there. */
    return place->rank == 0 || place->facts.name == LAUNCHER_RANK_VARIABLES;
}

int place_least_size(const Place *place)
{
    long long least = place->rank + 1LL;
    least = place->facts.size > least ? place->facts.size : least;
    return (int)(place->facts.local_size > least ? place->facts.local_size : least);
}

bool place_is_first_on_node(const Place *place)
{
    return place->local_rank_known ? place->local_rank == 0 : place->rank == 0;
}

Texts launcher_cancel_command(const Place *place)
{
    Texts command = {0};
    wordexp_t expanded;
    if (!place_kind(place)->cancel ||
        wordexp(place_kind(place)->cancel, &expanded, WRDE_NOCMD | WRDE_UNDEF) != 0)
        return command;
    for (size_t i = 0; i < expanded.we_wordc; i++)
        APPEND(command, i ? text_copy(expanded.we_wordv[i]) : file_in_path(expanded.we_wordv[i]));
    wordfree(&expanded);
    return command.count && command.at[0] ? command : (Texts){0};
}

void launcher_describe(Launcher *launcher, LauncherId name, const char *path)
{
    const char *pattern = launcher_kinds[name].mpiexec;
    Texts programs = path && pattern ? file_glob(dir_name(path), pattern) : (Texts){0};
    launcher->command = name == LAUNCHER_SRUN ? file_in_path("srun")
                        : programs.count      ? programs.at[0]
                                              : NULL;
    if (!launcher->command)
        return;
    Texts command = {0};
    APPEND(command, launcher->command);
    APPEND(command, "--version");
    int status;
    Texts printed = words(process_output(command, (Texts){0}, &status), " \t\n");
    EACH (word, printed)
        if (!launcher->version && matches(word, "+([0-9]).[0-9]*"))
            launcher->version = word;
}
