#include "probe/identity.h"

#include <errno.h>
#include <grp.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "config.h"
#include "model/net_settings.h"
#include "probe/network.h"
#include "probe/sysroot.h"
#include "util/file.h"
#include "util/ranges.h"

/* The only variables that a report holds. */
static const char *const recorded_variables[] = {
    "CUDA_VISIBLE_DEVICES",
    "CUDA_DEVICE_ORDER",
    "CUDA_MPS_PIPE_DIRECTORY",
    "NVIDIA_VISIBLE_DEVICES",
    "ROCR_VISIBLE_DEVICES",
    "HIP_VISIBLE_DEVICES",
    "GPU_DEVICE_ORDINAL",
    "HSA_OVERRIDE_GFX_VERSION",
    "ZE_AFFINITY_MASK",
    "ZE_FLAT_DEVICE_HIERARCHY",
    "LD_LIBRARY_PATH",
    "LD_PRELOAD",
    "HOSTNAME",
    "SLURMD_NODENAME",
    "SLURM_JOB_ID",
    "SLURM_STEP_GPUS",
    "SLURM_GPUS_ON_NODE",
    "SLURM_NTASKS_PER_GPU",
    "SLURM_GRES_FLAGS",
    "UCX_NET_DEVICES",
    "NCCL_IB_HCA",
    "MPIR_CVAR_NOLOCAL",
    "MPIR_CVAR_NUM_CLIQUES",
    "MPICH_GPU_SUPPORT_ENABLED",
    "I_MPI_PMI_LIBRARY",
    "HWLOC_COMPONENTS",
    "HWLOC_PLUGINS_BLACKLIST",
    "HWLOC_XMLFILE",
    "HWLOC_SYNTHETIC",
};

const char *utc_now(void)
{
    struct timespec time;
    struct tm parts;
    char text[32];
    clock_gettime(CLOCK_REALTIME, &time);
    strftime(text, sizeof text, "%FT%T", gmtime_r(&time.tv_sec, &parts));
    return format("%s.%03ldZ", text, time.tv_nsec / 1000000);
}

const char *identity_host_name(void)
{
    char host[HOST_NAME_BYTES] = "";
    gethostname(host, sizeof host - 1);
    return text_copy(host);
}

/* In a pod the host name is the pod's, and it is the node that has to be drained. */
static const char *node_name(void)
{
    const char *given = either(getenv("GPUMUSTER_NODE_NAME"),
                               getenv("KUBERNETES_SERVICE_HOST") ? getenv("NODE_NAME") : NULL);
    return given && *given ? given : identity_host_name();
}

Node *identity_node(const Place *place)
{
    Node *node = NEW(Node);
    node->hostname = node_name();
    node->boot_id = file_text("/proc/sys/kernel/random/boot_id");
    node->time = utc_now();
    node->launcher = place->facts;
    node->scheduler_name = place->node_name;
    node->switches = place->switches;
    return node;
}

static uintmax_t namespace_of(const char *kind)
{
    struct stat status;
    return stat(format("/proc/self/ns/%s", kind), &status) == 0 ? status.st_ino : 0;
}

#define UNLIMITED ((rlim_t)1 << 50)

static long long limit_under(int resource, rlim_t bound)
{
    struct rlimit limit;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur < bound ? (long long)limit.rlim_cur
                                                                      : UNKNOWN;
}

static Rank *identity_rank(void)
{
    Rank *rank = NEW(Rank);
    Cpus cpus = cpus_allowed();
    rank->cpus = cpus_format(&cpus);
    rank->threads = parse_count(getenv("OMP_NUM_THREADS"));
    rank->threads = rank->threads > INT_MAX ? UNKNOWN : rank->threads;
    rank->namespaces = format("user:%ju ipc:%ju pid:%ju", namespace_of("user"), namespace_of("ipc"),
                              namespace_of("pid"));
    rank->memlock_bytes = limit_under(RLIMIT_MEMLOCK, UNLIMITED);
    return rank;
}

static const char *container_sign(void)
{
    static const char *const files[] = {"/.singularity.d", "/.dockerenv", "/run/.containerenv",
                                        "/ch/environment"};
    static const char *const variables[] = {"APPTAINER_CONTAINER",     "SINGULARITY_CONTAINER",
                                            "SHIFTER_RUNTIME",         "ENROOT_PID",
                                            "KUBERNETES_SERVICE_HOST", "container"};
    for (size_t i = 0; i < COUNT_OF(files); i++)
        if (file_exists(system_path(files[i])))
            return files[i];
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (getenv(variables[i]))
            return format("$%s", variables[i]);
    return NULL;
}

bool identity_has_mps(void)
{
    return file_exists(format(
        "%s/control", either(getenv("CUDA_MPS_PIPE_DIRECTORY"), system_path("/tmp/nvidia-mps"))));
}

/* Only the node's own list is read: a name service may hang, and this is no worker. */
static const char *group_name(gid_t id)
{
    FILE *file = fopen(system_path("/etc/group"), "re");
    const char *name = format("%u", id);
    for (const struct group *group; file && (group = fgetgrent(file));)
        if (group->gr_gid == id)
            name = text_copy(group->gr_name);
    if (file)
        fclose(file);
    return name;
}

/* A device cgroup refuses with EPERM, and a file's mode with EACCES. */
static void note_denial(View *view, const char *file, const char *below_dev, int refusal)
{
    struct stat status;
    APPEND(view->denied, format("/dev%s", below_dev));
    if (refusal == EACCES && stat(file, &status) == 0)
        APPEND(view->denied_by_mode, format("/dev%s=%s %04o", below_dev, group_name(status.st_gid),
                                            status.st_mode & ACCESSPERMS));
}

static View *identity_view(void)
{
    View *view = NEW(View);
    for (size_t i = 0; i < COUNT_OF(recorded_variables); i++)
        if (getenv(recorded_variables[i]))
            APPEND(view->environment,
                   format("%s=%s", recorded_variables[i], getenv(recorded_variables[i])));
    view->container = container_sign();
    view->open_files = limit_under(RLIMIT_NOFILE, 1024);
    view->address_bytes = limit_under(RLIMIT_AS, UNLIMITED);
    view->mps = identity_has_mps();
    view->device_files = 0;
    /* access(2) consults the device cgroup and, unlike open(2), does not wake the GPU. */
    const char *dev = system_path("/dev");
    Texts files = file_glob(dev, "{nvidia[0-9]*,nvidiactl,nvidia-uvm,kfd,dri/renderD*}");
    EACH (file, files) {
        if (access(file, R_OK | W_OK) != 0)
            note_denial(view, file, file + strlen(dev), errno);
        else if (matches(base_name(file), "nvidia[0-9]*"))
            view->device_files++;
    }
    return view;
}

/* The loader's inputs: ranks that agree on them find the same libraries. */
static const char *loader_state(void)
{
    return format("%ju\n%u\n%s\n%s", namespace_of("mnt"), getuid(),
                  either(getenv("LD_LIBRARY_PATH"), ""), either(getenv("LD_PRELOAD"), ""));
}

/* The same for Python's search for modules. */
static const char *python_state(void)
{
    Texts settings = {0};
    for (char **setting = environ; *setting; setting++)
        if (matches(*setting, "@(PYTHON*|*PYTHONPATH|EBPYTHON*|PYENV_*|MPI4PY_*|HOME)=*"))
            APPEND(settings, *setting);
    SORT(settings, texts_compare);
    return join(settings, "\n");
}

static const char *identity_terms(const Settings *settings)
{
    const char *manner = settings->passive ? " --passive" : "";
    return format("gpumuster %s%s%s%s%s", PACKAGE_VERSION, settings->ps ? " ps" : manner,
                  fabric_is_wanted(settings) && !settings->deep ? " --fabric" : "",
                  settings->deep ? " --deep" : "",
                  settings->burn_seconds > 0 ? format(" --burn %g", settings->burn_seconds) : "");
}

static RankKeys identity_keys(const Node *node, const View *view, const Settings *settings,
                              Texts apps)
{
    Texts inputs = {0};
    for (char **setting = environ; *setting; setting++)
        if (matches(*setting,
                    "@(CUDA|NVIDIA|ROCR|HIP|HSA|ZE|OCL|POCL|GPU_DEVICE|UCX_NET|NCCL_IB)_*"))
            APPEND(inputs, *setting);
    SORT(inputs, texts_compare);
    Texts slices = file_glob(system_path("/dev"), "nvidia-caps/*");
    EACH (slice, slices)
        if (access(slice, R_OK) == 0)
            APPEND(inputs, slice);
    const char *loader = loader_state();
    return (RankKeys){
        .node = text_hash(format("%s\n%s", identity_host_name(), either(node->boot_id, ""))),
        .view = text_hash(format(
            "%s\n%s\n%s\n%s\n%s", loader, join(inputs, "\n"), join(view->denied, "\n"),
            either(NAME_OF(Backend, settings->backend), ""), either(settings->device_type, ""))),
        .terms = text_hash(format("%s " PROTOCOL_VERSION, identity_terms(settings))) >> 44,
        .app = !apps.count ? 0
                           : text_hash(format("%s\n%s\n%s\n%s\n%s", loader, python_state(),
                                              join(apps, "\n"), either(getenv("PATH"), ""),
                                              either(file_real_path("."), ""))) >>
                                 20,
    };
}

const char *key_text(uint64_t key)
{
    return format("%016" PRIx64, key);
}

OwnFacts *identity_take(const Place *place, const Settings *settings, Texts apps)
{
    OwnFacts *own = allocate(sizeof *own);
    View *view = identity_view();
    own->node = identity_node(place);
    own->keys = identity_keys(own->node, view, settings, apps);
    own->terms = identity_terms(settings);
    own->rank = identity_rank();
    own->rank->rank = place->rank;
    own->rank->local_rank = place->local_rank_known ? place->local_rank : UNKNOWN;
    own->rank->view = view->id = key_text(own->keys.view);
    APPEND(own->node->views, view);
    APPEND(own->node->networks, network_of_process());
    own->rank->network = own->node->networks.at[0]->id;
    own->rank->nccl_host = getenv("NCCL_HOSTID");
    return own;
}
