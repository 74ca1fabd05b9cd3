#include "gres/judge.h"

#include "gres/type.h"
#include "util/groups.h"
#include "util/hostlist.h"

typedef struct {
    const GresConf *conf;
    const GresMachine *machine;
    Texts named; /* the files so far */
    GresProblems problems;
} Review;

static void complain(Review *review, const GresLine *line, bool fails, const char *key,
                     const char *text)
{
    GresProblem *problem = allocate(sizeof *problem);
    *problem = (GresProblem){fails, line ? line->place : NULL, key, text};
    APPEND(review->problems, problem);
}

static Texts all_files(const GresMachine *machine)
{
    Texts files = {0};
    EACH (gpu, machine->gpus)
        EACH (file, gpu->files)
            APPEND(files, file);
    return files;
}

/* A cgroup hides AMD's files, and only the driver knows the other names of a render node. */
static bool knows_every_file(const GresMachine *machine)
{
    bool known = !machine->assumed;
    EACH (gpu, machine->gpus)
        known &= gpu->files.count > 0;
    return known;
}

static void judge_files(Review *review, const GresLine *line)
{
    Texts foreign = {0}, repeated = {0}, real = all_files(review->machine);
    EACH (file, line->files) {
        if (!gres_gpu_of(review->machine, file))
            APPEND(foreign, file);
        else if (!line->one_device && texts_contain(review->named, file))
            APPEND(repeated, file);
        else
            APPEND(review->named, file);
    }
    /* Beside a GPU's own file, MultipleFiles has others, such as a MIG slice's. */
    if (line->one_device ? foreign.count == line->files.count && foreign.count : foreign.count)
        complain(review, line, knows_every_file(review->machine), "File",
                 format("no GPU of this node has %s; %s", hostlist_fold(foreign),
                        real.count ? format("theirs are %s", hostlist_fold(real)) : "it has none"));
    if (repeated.count)
        complain(review, line, true, "File", format("%s is named twice", hostlist_fold(repeated)));
    long long count = line->one_device ? 1 : (long long)line->files.count;
    if (line->count && line->files.count && parse_count(line->count) != count)
        complain(review, line, true, "Count",
                 format("it is %s, and the line has %s", line->count, counted(count, "device")));
}

/* Slurm places jobs by socket, so any cores of the right one will do; and all cores are no choice.
 */
static void judge_cores(Review *review, const GresLine *line, const GresGpu *gpu, const char *files)
{
    const GresMachine *machine = review->machine;
    Cpus given = cpus_parse(line->cores), cpus = cpus_parse(gpu->device->cpus),
         whole = gres_whole_sockets(machine, &given);
    const char *right = format("write Cores=%s", cpus_format(&gpu->sockets));
    if (cpus_within(&given, &cpus) && !cpus_within(&given, &gpu->sockets))
        right = format("these look like CPU numbers, and Slurm counts cores: %s", right);
    if (!cpus_count(&given))
        complain(review, line, true, "Cores",
                 format("'%s' is no list of cores for %s; %s", line->cores, files, right));
    else if (!cpus_within(&given, &machine->cores))
        complain(review, line, true, "Cores",
                 format("%s for %s goes beyond the node's cores, %s; %s", line->cores, files,
                        cpus_format(&machine->cores), right));
    else if (!cpus_meet(&given, &gpu->sockets))
        complain(review, line, !machine->assumed, "Cores",
                 format("%s is on another socket than %s; %s", line->cores, files, right));
    else if (!cpus_within(&given, &gpu->sockets) && !cpus_within(&whole, &given))
        complain(review, line, !machine->assumed, "Cores",
                 format("%s is partly on another socket than %s; %s", line->cores, files, right));
    else if (!cpus_meet(&given, &gpu->near))
        complain(review, line, false, "Cores",
                 format("%s has none of the cores nearest to %s, %s; %s", line->cores, files,
                        cpus_format(&gpu->near), right));
}

/* What is wrong with the type for this GPU, or NULL. */
static const char *type_fault(const Review *review, const char *type, const GresGpu *gpu)
{
    const char *name = gpu->device->name, *detection = gres_detection(review->conf);
    if (gres_type_contradicts(type, name))
        return "names another model than";
    if (matches(detection, "@(nvml|nvidia)") && starts_with(name, "NVIDIA") && !gpu->mig &&
        !contains(gres_full_type(name), text_lower(type)))
        return format("is not part of %s, which AutoDetect finds for", gres_full_type(name));
    return NULL;
}

static void judge_type(Review *review, const GresLine *line, const GresGpu *gpu, const char *files)
{
    const char *fault = type_fault(review, line->type, gpu);
    if (fault)
        complain(review, line, true, "Type",
                 format("%s %s %s, %s%s", line->type, fault, files, gpu->device->name,
                        gpu->type ? format("; write Type=%s", gpu->type) : ""));
}

/* Under AutoDetect a line need not name files. It is then for any GPU that fits. */
static void judge_loose_type(Review *review, const GresLine *line)
{
    EACH (gpu, review->machine->gpus)
        if (!type_fault(review, line->type, gpu))
            return;
    if (review->machine->gpus.count)
        judge_type(review, line, review->machine->gpus.at[0], "the node's GPU");
}

/* GPUs of one model in one place are judged together. */
static void judge_line(Review *review, const GresLine *line)
{
    judge_files(review, line);
    if (line->type && !line->files.count)
        judge_loose_type(review, line);
    Groups alike = {0};
    EACH (file, line->files) {
        const GresGpu *gpu = gres_gpu_of(review->machine, file);
        if (gpu)
            groups_add(&alike, format("%s %s", cpus_format(&gpu->near), either(gpu->type, "")),
                       file);
    }
    EACH (group, alike) {
        Texts files = {(const char **)group->items.at, group->items.count};
        const GresGpu *gpu = gres_gpu_of(review->machine, files.at[0]);
        if (line->cores && review->machine->sockets.count)
            judge_cores(review, line, gpu, hostlist_fold(files));
        if (line->type)
            judge_type(review, line, gpu, hostlist_fold(files));
    }
}

/* A GPU may have been left out on purpose, until it is repaired. */
static void judge_omissions(Review *review)
{
    const GresMachine *machine = review->machine;
    Texts omitted = {0};
    EACH (gpu, machine->gpus) {
        bool by_other_name = false;
        EACH (file, review->named)
            by_other_name |= gres_gpu_of(machine, file) == gpu && !texts_contain(gpu->files, file);
        EACH (file, gpu->files)
            if (!by_other_name && !texts_contain(review->named, file))
                APPEND(omitted, file);
    }
    if (omitted.count && !review->conf->lines.count)
        complain(review, NULL, true, "NodeName",
                 format("no line with Name=gpu is for %s, which has %s; --host gives another name",
                        review->conf->node, hostlist_fold(omitted)));
    else if (omitted.count)
        complain(review, NULL, false, "File",
                 format("no line has %s, so no job can ask for it", hostlist_fold(omitted)));
}

GresProblems gres_judge(const GresConf *conf, const GresMachine *machine)
{
    Review review = {conf, machine};
    EACH (line, conf->lines)
        judge_line(&review, line);
    if (!gres_detection(conf))
        judge_omissions(&review);
    return review.problems;
}

bool gres_any_fails(GresProblems problems)
{
    bool fails = false;
    EACH (problem, problems)
        fails |= problem->fails;
    return fails;
}
