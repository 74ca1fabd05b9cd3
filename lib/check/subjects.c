/* Who is compared with whom. */
#include "check/expect.h"

const char *view_variable(const View *view, const char *name)
{
    return view ? texts_lookup(view->environment, name) : NULL;
}

bool node_is_whole(const Node *node)
{
    EACH (rank, node->ranks)
        if (rank->shared_size > (long long)node->ranks.count &&
            node->launcher.local_size > (long long)node->ranks.count)
            return false;
    return !node->ranks.count || node->ranks.at[0]->mpi_state == STATE_JOINED ||
           (long long)node->ranks.count >= node->launcher.local_size;
}

const char *view_tight_limit(const View *view, const Settings *options)
{
    if (view && view->open_files >= 0 &&
        (double)view->open_files < THRESHOLD_OF(options, OPEN_FILES))
        return format("ulimit -n %lld", view->open_files);
    return view && view->address_bytes >= 0 ? format("ulimit -v %lld", view->address_bytes >> 10)
                                            : NULL;
}

const char *cuda_version_text(long long version)
{
    return format("%lld.%lld", version / 1000, version % 1000 / 10);
}

const Node *baseline_of(const Judge *judge, const Node *node)
{
    if (node->no_baseline)
        return NULL;
    const NodeList *baselines = &judge->snapshot->baselines;
    const Node *best = NULL;
    int best_score = 0;
    EACH (baseline, *baselines) {
        /* A node that has lost every GPU can only be matched when there is no choice. */
        int score = !node->gpus.count && baselines->count == 1;
        if (node->gpus.count && baseline->gpus.count &&
            gpu_is_like(node->gpus.at[0], baseline->gpus.at[0]))
            score = 1 + 4 * (node->gpus.count == baseline->gpus.count) +
                    2 * same(baseline->gpus.at[0]->pci, node->gpus.at[0]->pci) +
                    gpu_was_measured(baseline->gpus.at[0]);
        if (score > best_score) {
            best = baseline;
            best_score = score;
        }
    }
    return best;
}

/* Only a GPU in the same place can say how wide a link should be; any of its model, how fast. */
static const Gpu *counterpart(const Node *baseline, const Gpu *gpu)
{
    const Gpu *found = NULL;
    if (baseline)
        EACH (other, baseline->gpus)
            if (gpu_is_like(gpu, other) &&
                (!found || same(other->pci, gpu->pci) ||
                 (!same(found->pci, gpu->pci) &&
                  gpu_link_limit_gbps(other) < gpu_link_limit_gbps(found))))
                found = other;
    return found;
}

/* The two back ends' figures are not alike enough to be compared. */
static bool is_through_opencl(const Node *node)
{
    return node->views.count && node->views.at[0]->backend == BACKEND_OPENCL;
}

static Group *join_group(Groups *groups, const char *key, Subject *subject)
{
    return groups_add(groups, groups_find(groups, key) ? key : text_copy(key), subject);
}

typedef struct {
    Groups models, positions, namesakes;
} Peerage;

static void join_groups(Peerage *peerage, Subject *subject)
{
    const Gpu *gpu = subject->gpu;
    subject->namesakes = groups_add(&peerage->namesakes, either(gpu->name, ""), subject);
    /* Memory is counted in GiB: drivers reserve a little more or less of it. */
    char key[512];
    /* Models of one AMD target differ in their compute units. */
    long long units = gpu->vendor == VENDOR_AMD ? gpu->multiprocessors : UNKNOWN;
    int length =
        snprintf(key, sizeof key, "%.200s %lld %d %lld %lld %lld %d%d", either(gpu->name, ""),
                 units, is_through_opencl(subject->node), (gpu->memory_bytes + (1 << 29)) >> 30,
                 gpu->memory_clock_khz, gpu->memory_bus_bits, gpu->slice, gpu->coherent);
    subject->model = join_group(&peerage->models, key, subject);
    snprintf(key + length, sizeof key - (size_t)length, " %.64s", either(gpu->pci, gpu->id));
    subject->position = join_group(&peerage->positions, key, subject);
}

static const SiteSection *statement_for(const Node *node, const Gpu *gpu)
{
    SiteSection *stated = allocate(sizeof *stated);
    *stated = site_statement(node, gpu);
    return stated;
}

/* Few GPUs have a section of their own, so the others share their node's. */
static void add_own_sections(const Judge *judge, Subject *subject)
{
    const Node *node = subject->node;
    EACH (section, node->site) {
        if (section->gpu.count && site_section_is_for(section, subject->gpu)) {
            subject->stated = statement_for(node, subject->gpu);
            subject->options = site_options(given_options(judge, node), node->site, subject->gpu);
            return;
        }
    }
}

void collect_subjects(Judge *judge)
{
    Peerage peerage = {0};
    EACH (node, judge->snapshot->nodes) {
        Subject shared = {.node = node,
                          .options = options_of(judge, node),
                          .stated = statement_for(node, NULL),
                          .baseline_node = baseline_of(judge, node)};
        peerage.namesakes = (Groups){0};
        EACH (gpu, node->gpus) {
            Subject *subject = memcpy(allocate(sizeof shared), &shared, sizeof shared);
            subject->gpu = gpu;
            subject->limits = allocate(sizeof(Limits));
            subject->limits->gpu = gpu;
            subject->baseline = counterpart(subject->baseline_node, gpu);
            add_own_sections(judge, subject);
            join_groups(&peerage, subject);
            if (!gpu->excluded)
                APPEND(judge->subjects, subject);
        }
    }
}

bool has_own_speed(const Gpu *gpu)
{
    return gpu_has_own_memory(gpu);
}

const char *excuse_for_slowness(const Subject *subject, bool repeated)
{
    if (subject->gpu->busy || subject->gpu->measured.disturbed)
        return "a reading was low while another process used the GPU";
    if (subject->node->incidents.count && !repeated)
        return "the run ended before a low reading could be repeated";
    return NULL;
}

const char *one_line(const char *printed)
{
    return join(words(printed, " \t\n"), " ");
}

bool job_spans_nodes(const Judge *judge, const Node *node)
{
    const Launcher *launcher = &node->launcher;
    if (launcher->size > 0)
        return launcher->size >
               (launcher->local_size > 0 ? launcher->local_size : (long long)node->ranks.count);
    return launcher->name && judge->snapshot->nodes.count > 1;
}

SkipKind fabric_gap(const Judge *judge, const Node *node)
{
    return options_of(judge, node)->fabric ? SKIP_COULD_NOT : SKIP_UNSEEN;
}
