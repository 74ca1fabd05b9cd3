#include "gres/print.h"

#include "util/groups.h"
#include "util/hostlist.h"

static const char ASSUMED[] =
    "No driver told which GPU has which file, so the usual order is assumed.";

static const char *settings_of(const GresMachine *machine, const GresGpu *gpu)
{
    /* Newer versions of Slurm refuse part of a socket, and all cores only slow its scheduler. */
    bool anywhere = cpus_within(&machine->cores, &gpu->sockets);
    /* Without a flag Slurm sets every vendor's variable, and HIP counts CUDA's within ROCm's. */
    Vendor vendor = gpu->device->vendor ? gpu->device->vendor : VENDOR_NVIDIA;
    return format("%s Flags=%s_gpu_env",
                  anywhere ? "" : format(" Cores=%s", cpus_format(&gpu->sockets)),
                  NAME_OF(Vendor, vendor));
}

static Texts files_of(const Group *gpus)
{
    Texts files = {0};
    EACH (item, gpus->items)
        EACH (file, ((const GresGpu *)item)->files)
            APPEND(files, file);
    return files;
}

static void print_gres_option(FILE *out, Groups types)
{
    Texts parts = {0};
    EACH (type, types)
        APPEND(parts,
               format("gpu%s%s:%zu", *type->key ? ":" : "", type->key, files_of(type).count));
    if (parts.count)
        fprintf(out, "# In slurm.conf: GresTypes=gpu, and for the node Gres=%s\n",
                join(parts, ","));
}

static int compare_files(const void *a, const void *b)
{
    const GresGpu *x = *(GresGpu *const *)a, *y = *(GresGpu *const *)b;
    return texts_compare(x->files.at, y->files.at);
}

void gres_print_conf(FILE *out, const GresMachine *machine, const char *node)
{
    if (!machine->gpus.count)
        fputs("# The node has no GPU.\n", out);
    if (machine->assumed)
        fprintf(out, "# %s\n", ASSUMED);
    LIST(GresGpu) whole = {0};
    bool typed = true;
    EACH (gpu, machine->gpus) {
        if (gpu->mig || !gpu->files.count) {
            fprintf(out, "# %s is left out: %s.\n", gpu->device->pci,
                    gpu->mig ? "its MIG slices need AutoDetect=nvml" : "it has no device file");
            continue;
        }
        APPEND(whole, gpu);
        typed &= gpu->type != NULL; /* Slurm wants a type for all or for none */
    }
    /* Slurm numbers the GPUs as it meets their files, so a line has only neighbours. */
    SORT(whole, compare_files);
    Groups lines = {0}, types = {0};
    const char *previous = NULL;
    EACH (gpu, whole) {
        const char *type = typed ? gpu->type : "",
                   *kind = format("%s%s", type, settings_of(machine, gpu));
        groups_add(&types, type, gpu);
        groups_add(&lines, format("%zu", lines.count - same(kind, previous)), gpu);
        previous = kind;
    }
    print_gres_option(out, types);
    EACH (line, lines) {
        const GresGpu *first = line->items.at[0];
        fprintf(out, "%sName=gpu%s File=%s%s\n", node ? format("NodeName=%s ", node) : "",
                typed ? format(" Type=%s", printable(first->type)) : "",
                hostlist_fold(files_of(line)), settings_of(machine, first));
    }
}

static const char *verdict_of(GresProblems problems)
{
    if (gres_any_fails(problems))
        return "FAIL";
    return problems.count ? "WARN" : "PASS";
}

void gres_print_text(FILE *out, const GresMachine *machine, const char *node, GresProblems problems)
{
    EACH (problem, problems)
        fprintf(out, "%s %s\n", problem->fails ? "FAIL" : "WARN",
                printable(format("%s%s=: %s", problem->place ? format("%s: ", problem->place) : "",
                                 problem->key, problem->text)));
    if (machine->assumed)
        fprintf(out, "%s\n", ASSUMED);
    fprintf(out, "%s: %s in gres.conf for the %s of %s.%s\n", verdict_of(problems),
            problems.count ? counted((long long)problems.count, "problem") : "no problem",
            counted((long long)machine->gpus.count, "GPU"), printable(node),
            problems.count ? " topo --format gres writes the right lines." : "");
}

void gres_print_json(FILE *out, const GresMachine *machine, const char *node, GresProblems problems)
{
    json_t *list = json_array();
    EACH (problem, problems) {
        json_t *object = json_pack("{ss ss so}", "severity", problem->fails ? "fail" : "warn",
                                   "key", problem->key, "text", json_text(problem->text));
        if (problem->place)
            json_object_set_new(object, "place", json_text(problem->place));
        json_array_append_new(list, object);
    }
    json_t *document = json_pack("{so ss sb so}", "node", json_text(node), "verdict",
                                 text_lower(verdict_of(problems)), "files_assumed",
                                 machine->assumed, "problems", list);
    json_dumpf(document, out, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    fputc('\n', out);
    json_decref(document);
}
