#include "options.h"

#include <getopt.h>
#include <math.h>
#include <wordexp.h>

#include "model/policy.h"
#include "report/report.h"
#include "util/hostlist.h"

enum { MOST = 8192, MOST_SECONDS = 7 * 86400 };

typedef struct Option Option;
/* Stores `value` in `member`, or returns what is wrong with it. */
typedef const char *Parser(const Option *option, const char *value, void *member);

struct Option {
    const char *name;
    char letter;
    const char *argument; /* for a choice, its words between bars */
    unsigned commands;
    Parser *parse;
    size_t offset;
    const char *help;
};

static const char *set_flag(const Option *option, const char *value, void *member)
{
    (void)option, (void)value;
    *(bool *)member = true;
    return NULL;
}

static const char *keep_if(bool valid, const char *value, void *member, const char *complaint)
{
    if (valid)
        *(const char **)member = value;
    return valid ? NULL : complaint;
}

static const char *set_file(const Option *option, const char *value, void *member)
{
    (void)option;
    return keep_if(*value, value, member, "it is empty");
}

static const char *add_file(const Option *option, const char *value, void *member)
{
    (void)option;
    texts_add_once(member, *value ? value : NULL);
    return *value ? NULL : "it is empty";
}

static const char *set_choice(const Option *option, const char *value, void *member)
{
    Texts choices = split(option->argument, "|");
    return keep_if(texts_contain(choices, value), value, member,
                   format("choose one of %s", join(choices, ", ")));
}

static const char *set_backend(const Option *option, const char *value, void *member)
{
    const char *ignored;
    *(Backend *)member = VALUE_OF(Backend, value);
    return set_choice(option, value, (void *)&ignored);
}

static const char *set_count(const Option *option, const char *value, void *member)
{
    long long count = parse_count(value), least = same(option->name, "gpus-per-node") ? 0 : 1;
    if (count < least || count > MOST)
        return format("it must be a whole number from %lld to %d", least, MOST);
    *(long long *)member = count;
    return NULL;
}

static const char *set_duration(const Option *option, const char *value, void *member)
{
    (void)option;
    char *unit;
    double seconds = strtod(value, &unit);
    seconds *= same(unit, "h") ? 3600 : same(unit, "m") ? 60 : !*unit || same(unit, "s") ? 1 : NAN;
    if (!(seconds > 0 && seconds <= MOST_SECONDS))
        return "it must be a time such as 30, 2.5, 90s, 10m or 1h, of at most a week";
    *(double *)member = seconds;
    return NULL;
}

static const char *set_map(const Option *option, const char *value, void *member)
{
    (void)option;
    Texts entries = split(value, ",");
    bool list = entries.count > 0;
    EACH (entry, entries)
        list &= parse_count(entry) >= 0 && parse_count(entry) < MOST;
    return keep_if(
        list || matches(value, "@(local|block|global|first)"), value, member,
        "choose local, block, global, first, or a list of device indexes such as 3,2,1,0");
}

static const char *set_gpus_per_rank(const Option *option, const char *value, void *member)
{
    (void)option;
    long long count = parse_count(value);
    return keep_if(same(value, "all") || (count >= 0 && count <= MOST),
                   count >= 0 ? format("%lld", count) : value, member,
                   "it must be a number or 'all'");
}

static const char *set_gpus(const Option *option, const char *value, void *member)
{
    (void)option;
    /* The second is Slurm's word for a job without GPUs. */
    if (matches(value, "@(none|NoDevFiles)"))
        return keep_if(true, "", member, NULL);
    Texts entries = words(value, ", ");
    if (!entries.count)
        return "it is empty; for no GPU, say none";
    EACH (entry, entries)
        if (parse_count(entry) < 0 && !matches(entry, "@(GPU-?*|MIG-?*|*?:?*)"))
            return format("'%s' is no index, UUID or PCI address", entry);
    return keep_if(true, value, member, NULL);
}

static const char *set_hosts(const Option *option, const char *value, void *member)
{
    (void)option;
    Texts hosts = {0};
    const char *error = "it is empty";
    bool valid = hostlist_expand(value, &hosts, &error) && hosts.count;
    return keep_if(valid, value, member, error);
}

static const char *set_variable(const Option *option, const char *value, void *member)
{
    (void)option;
    return keep_if(matches(value, "[A-Za-z_]*([A-Za-z0-9_])"), value, member,
                   "it is not the name of a variable");
}

static const char *add_names(const Option *option, const char *value, void *member)
{
    bool checks = same(option->name, "require");
    Texts names = words(value, ", ");
    EACH (name, names) {
        bool known = strchr(name, '.') ? reason_named(name) != NULL
                     : checks          ? check_kind_named(name) != NULL
                                       : finding_kind_named(name) != NULL;
        if (!known)
            return format("there is no %s '%s'; gpumuster explain lists them",
                          checks              ? "check"
                          : strchr(name, '.') ? "reason"
                                              : "finding",
                          name);
        texts_add_once(member, checks ? check_kind_named(name)->name : name);
    }
    return NULL;
}

static const char *add_threshold(const Option *option, const char *value, void *member)
{
    (void)option;
    Texts parts = split(value, "=");
    if (parts.count != 2)
        return "it must be NAME=NUMBER";
    if (!threshold_named(parts.at[0]))
        return format("there is no threshold '%s'; gpumuster-findings(7) lists them", parts.at[0]);
    char *end;
    double number = strtod(parts.at[1], &end);
    if (*end || end == parts.at[1] || !(number >= 0 && number < 1e12))
        return "its value must be a number, and not negative";
    texts_set(member, value);
    return NULL;
}

static const char *add_forgotten(const Option *option, const char *value, void *member)
{
    (void)option;
    Texts known = words("baseline exclusive expect-nodes gpus gpus-per-node ignore map "
                        "ranks-per-gpu require site strict threshold",
                        " ");
    Texts names = same(value, "all") ? known : words(value, ", ");
    EACH (name, names) {
        if (!texts_contain(known, name))
            return format("choose all, or from %s", join(known, ", "));
        texts_add_once(member, name);
    }
    return names.count ? NULL : "it is empty";
}

enum {
    CHECK = COMMAND_CHECK | COMMAND_NODE,
    JUDGE = CHECK | COMMAND_REPORT,
    TOPO = COMMAND_TOPO,
    EXEC = COMMAND_EXEC,
    SITE = COMMAND_SITE,
    PS = COMMAND_PS,
    HISTORY = COMMAND_HISTORY,
    ANY = INT32_MAX
};
#define AT(member) offsetof(Options, member)

/* clang-format off */
static const Option table[] = {
    {"passive", 0, NULL, CHECK, set_flag, AT(settings.passive), "make no GPU context and put no load on any GPU"},
    {"deep", 0, NULL, CHECK, set_flag, AT(settings.deep), "add the memory, compute, peer and two-way tests"},
    {"fabric", 0, NULL, CHECK, set_flag, AT(settings.fabric), "add NCCL collectives, and RDMA writes on every rail"},
    {"burn", 0, "DURATION", CHECK, set_duration, AT(settings.burn_seconds), "--deep, and repeat the matrix product for this long"},
    {"app", 0, "FILE", CHECK, add_file, AT(apps), "inspect the job's program, and use its MPI; repeatable"},
    {"mpi", 0, "auto|mpich|openmpi|none", CHECK, set_choice, AT(settings.mpi), "the MPI to use; with none, report node by node"},
    {"meet", 0, "DIR", CHECK | PS, set_file, AT(settings.meet), "without MPI, ranks meet in this shared folder, for one report"},
    {"backend", 0, "auto|cuda|opencl", CHECK | EXEC, set_backend, AT(settings.backend), "how to reach the GPUs"},
    {"device-type", 0, "gpu|all", CHECK | EXEC, set_choice, AT(settings.device_type), "with all, OpenCL's CPU devices count too"},
    {"timeout", 0, "SECONDS", JUDGE | HISTORY | TOPO | EXEC | SITE | PS, set_duration, AT(settings.timeout_seconds), "end by then, whatever hangs (30, and more for a slow start or a very large job)"},
    {"map", 0, "RULE", JUDGE, set_map, AT(settings.map), "how the program chooses its GPU: local, block, global, first or a list"},
    {"gpus-per-rank", 0, "N|all", JUDGE | TOPO | EXEC, set_gpus_per_rank, AT(gpus_per_rank), "the GPUs that each rank drives; 0 for a CPU-only rank"},
    {"ranks-per-gpu", 0, "N", JUDGE | EXEC | PS, set_count, AT(settings.ranks_per_gpu), "up to N ranks share a GPU on purpose"},
    {"gpus-per-node", 0, "N", JUDGE, set_count, AT(settings.gpus_per_node), "the GPUs that each node should have"},
    {"gpus", 0, "LIST", JUDGE | PS, set_gpus, AT(settings.gpus), "load and judge only these: indexes, UUIDs or PCI addresses"},
    {"exclusive", 0, NULL, JUDGE, set_flag, AT(settings.exclusive), "the nodes are ours alone: a busy GPU or slow link is their fault"},
    {"site", 0, "FILE", JUDGE | COMMAND_EXPLAIN | PS, set_file, AT(site), "expectations and policy, in place of /etc/gpumuster.conf"},
    {"host", 0, "NAME", COMMAND_EXPLAIN | TOPO, set_file, AT(host), "take the site file or gres.conf as it is for that node, and not for this one"},
    {"baseline", 0, "FILE", JUDGE, add_file, AT(baselines), "compare with the report of a known-good node; repeatable"},
    {"expect-nodes", 0, "HOSTLIST", JUDGE, set_hosts, AT(settings.expect_nodes), "fail a node of this list that is absent"},
    {"strict", 0, NULL, JUDGE | HISTORY | PS, set_flag, AT(settings.strict), "warnings fail"},
    {"ignore", 0, "ID[,ID]", JUDGE | PS, add_names, AT(settings.ignore), "leave these findings, or reasons, out of the verdict"},
    {"threshold", 0, "NAME=NUMBER", JUDGE | HISTORY | PS, add_threshold, AT(settings.thresholds), "change a threshold of gpumuster-findings(7); repeatable"},
    {"forget", 0, "OPTION[,OPTION]", COMMAND_REPORT, add_forgotten, AT(forgotten), "drop these stored options first, such as strict or ignore; or all"},
    {"require", 0, "CHECK[,CHECK]", JUDGE | PS, add_names, AT(settings.require), "fail if one of these checks is skipped"},
    {"format", 0, "text|json|line|prometheus|html|csv|gres", JUDGE | HISTORY | TOPO | PS, set_choice, AT(format), "the format of the report; history lacks line and prometheus; topo has text, json and, for Slurm's gres.conf, gres"},
    {"output", 0, "FILE", JUDGE | HISTORY | TOPO | SITE | PS, set_file, AT(output), "write the report there; %h stands for the host name, and %t for the time"},
    {"save", 0, "FILE", JUDGE | PS, set_file, AT(save), "also write the JSON report there"},
    {"job", 0, "ID", PS, set_file, AT(settings.job), "judge only this job of the scheduler; under srun, that step's job"},
    {"xml", 0, "FILE", TOPO, set_file, AT(xml), "show this hwloc export in place of this node"},
    {"ranks", 0, "N", TOPO, set_count, AT(ranks), "add the best placement of N ranks"},
    {"gres", 0, "FILE", TOPO, set_file, AT(gres), "judge this gres.conf against the node"},
    {"env", 0, "NAME", EXEC, set_variable, AT(variable), "put the device index in NAME, and hide no device"},
    {"dry-run", 0, NULL, EXEC, set_flag, AT(dry_run), "print the binding and run nothing"},
    {"quiet", 'q', NULL, JUDGE | HISTORY | PS, set_flag, AT(quiet), "print only warnings and failures"},
    {"verbose", 'v', NULL, JUDGE | HISTORY | PS, set_flag, AT(verbose), "list every rank, all evidence and what was skipped"},
    {"help", 'h', NULL, ANY, set_flag, AT(help), "print this help"},
    {"version", 0, NULL, ANY, set_flag, AT(version), "print the version and what this build supports"},
};

static const struct {
    const char *name, *usage, *help;
    Command command;
} commands[] = {
    {"check", "[check] [OPTION...]", "inspect, measure and judge; start it as you start the job", COMMAND_CHECK},
    {"report", "report [OPTION...] FILE...", "judge saved reports; several merge into one fleet", COMMAND_REPORT},
    {"history", "history [OPTION...] REPORT...", "say what changed between saved reports, and what drifts; takes folders too", COMMAND_HISTORY},
    {"site", "site REPORT...", "print a site file that describes these healthy nodes", COMMAND_SITE},
    {"node", "node STEP [OPTION...]", "in Slurm: prolog, epilog, health (for NHC), or resume after a repair", COMMAND_NODE},
    {"ps", "ps [OPTION...]", "list and judge the processes on each GPU of this node, or of a job", COMMAND_PS},
    {"topo", "topo [OPTION...]", "show the GPU, NIC and NUMA layout", COMMAND_TOPO},
    {"exec", "exec [OPTION...] -- PROGRAM...", "bind this rank to its GPU and cores, then run PROGRAM", COMMAND_EXEC},
    {"explain", "explain [ID|site]", "list the findings, or explain one, or what the site file says here", COMMAND_EXPLAIN},
};
/* clang-format on */

enum { FIRST_LONG = 256 };

static void complain(Options *options, bool from_environment, const char *message)
{
    options->error = either(
        options->error, format("%s%s", from_environment ? "in GPUMUSTER_OPTIONS: " : "", message));
}

static const char *command_name(Command command)
{
    size_t i = 0;
    while (commands[i].command != command)
        i++;
    return commands[i].name;
}

static void apply(Options *options, const Option *option, const char *value, bool from_environment)
{
    /* A site's defaults are for the check, and must not get in the way of the other commands. */
    bool applies = option->commands & options->command;
    if (from_environment && options->command & (COMMAND_TOPO | COMMAND_SITE) &&
        matches(option->name, "@(format|output)"))
        applies = false;
    /* Its report would take the place of a check's, and it makes few of the checks. */
    if (from_environment && options->command == COMMAND_PS &&
        matches(option->name, "@(format|output|save|require|quiet)"))
        applies = false;
    if (from_environment && options->command == COMMAND_HISTORY && !same(option->name, "threshold"))
        applies = false;
    /* The time that a check is given may be too short to read a fleet. */
    if (from_environment && options->command & (COMMAND_REPORT | COMMAND_SITE) &&
        same(option->name, "timeout"))
        applies = false;
    if (!applies) {
        if (!from_environment)
            complain(options, false,
                     format("--%s is not an option of %s", option->name,
                            command_name(options->command)));
        return;
    }
    if (option->offset == AT(save))
        options->default_save = from_environment;
    if (option->offset == AT(site))
        options->default_site = from_environment;
    if (option->offset == AT(output))
        options->default_output = from_environment;
    const char *complaint = option->parse(option, value, (char *)options + option->offset);
    if (complaint)
        complain(options, from_environment,
                 format("--%s '%s': %s", option->name, value, complaint));
}

static void parse_words(Options *options, int count, char **arguments, bool from_environment)
{
    struct option known[COUNT_OF(table) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(table); i++)
        known[i] =
            (struct option){table[i].name, table[i].argument ? required_argument : no_argument,
                            NULL, FIRST_LONG + (int)i};
    optind = opterr = 0;
    /* What follows exec's program is that program's own. */
    for (int code;
         (code = getopt_long(count, arguments, options->command == COMMAND_EXEC ? "+:qvh" : ":qvh",
                             known, NULL)) != -1;) {
        for (size_t i = 0; i < COUNT_OF(table); i++)
            if (code == FIRST_LONG + (int)i || code == table[i].letter)
                apply(options, &table[i], text_copy(optarg), from_environment);
        if (code == ':')
            complain(options, from_environment, format("%s needs a value", arguments[optind - 1]));
        else if (code == '?' && optopt >= FIRST_LONG)
            complain(options, from_environment,
                     format("--%s takes no value", table[optopt - FIRST_LONG].name));
        else if (code == '?')
            complain(options, from_environment,
                     format("unknown option '%s'",
                            optopt ? format("-%c", optopt) : arguments[optind - 1]));
    }
    for (; optind < count; optind++) {
        if (from_environment || options->command & (COMMAND_CHECK | COMMAND_TOPO | COMMAND_PS))
            complain(options, from_environment,
                     format("unexpected argument '%s'%s", arguments[optind],
                            options->command == COMMAND_CHECK && !from_environment
                                ? ": a command comes first, and a program goes with --app"
                                : ""));
        else
            APPEND(options->operands, arguments[optind]);
    }
}

static void parse_environment(Options *options)
{
    const char *defaults = getenv("GPUMUSTER_OPTIONS");
    wordexp_t expanded;
    if (!defaults)
        return;
    if (wordexp(format("gpumuster %s", join(split(defaults, "\r\n"), " ")), &expanded,
                WRDE_NOCMD) != 0) {
        complain(options, true,
                 "a quote is not closed, or one of | & ; < > ( ) { } ` is not quoted");
        return;
    }
    parse_words(options, (int)expanded.we_wordc, expanded.we_wordv, true);
    wordfree(&expanded);
}

Options options_parse(int argc, char **argv)
{
    Options options = {.command = COMMAND_CHECK, .settings = *NEW(Settings)};
    for (size_t i = 0; argc > 1 && i < COUNT_OF(commands); i++) {
        if (same(argv[1], commands[i].name)) {
            options.command = commands[i].command;
            argc--, argv++;
            break;
        }
    }
    parse_environment(&options);
    parse_words(&options, argc, argv, false);
    options.settings.deep |= options.settings.burn_seconds > 0;
    if ((options.settings.deep || options.settings.fabric) && options.settings.passive)
        complain(
            &options, false,
            "--passive puts no load on a GPU, so it cannot go with --deep, --burn or --fabric");
    if (options.command & (COMMAND_REPORT | COMMAND_SITE | HISTORY) && !options.operands.count)
        complain(&options, false,
                 format("%s needs a file, or - for standard input", command_name(options.command)));
    if (options.command == COMMAND_EXEC && !options.operands.count && !options.dry_run)
        complain(&options, false, "exec needs a program");
    if (options.command == COMMAND_TOPO &&
        !matches(either(options.format, "text"),
                 options.gres ? "@(text|json)" : "@(text|json|gres)"))
        complain(&options, false,
                 "topo has the formats text and json, and without --gres also gres");
    if (options.command != COMMAND_TOPO && same(options.format, "gres"))
        complain(&options, false, "only topo has the format gres");
    if (options.command == COMMAND_HISTORY && matches(options.format, "@(line|prometheus)"))
        complain(&options, false, "history has the formats text, json, csv and html");
    return options;
}

void options_print_help(FILE *out, const Options *options)
{
    enum { SPELLING_COLUMNS = 42 };
    fputs("Check that the GPUs, ranks and software of a job or a node are fit to run.\n\nUsage:\n",
          out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        report_paragraph(out, format("  gpumuster %-32s", commands[i].usage), commands[i].help);
    fprintf(out, "\nOptions of %s (gpumuster COMMAND --help for another's):\n",
            command_name(options->command));
    for (const Option *option = table; option < table + COUNT_OF(table); option++) {
        const char *spelling =
            format("%s--%s %s", option->letter ? format("-%c, ", option->letter) : "", option->name,
                   either(option->argument, ""));
        if (!(option->commands & options->command))
            continue;
        bool fits = strlen(spelling) < SPELLING_COLUMNS;
        if (!fits)
            fprintf(out, "  %s\n", spelling);
        report_paragraph(out, format("  %-*s", SPELLING_COLUMNS, fits ? spelling : ""),
                         option->help);
    }
    fputs("\nExit status: 0 passed, 64 usage error; else the sum of 1 (the job is at fault), 2 (a "
          "node is)\n"
          "and 4 (the check could not finish, or nobody can be blamed). GPUMUSTER_OPTIONS holds "
          "defaults.\nSee gpumuster(1).\n",
          out);
}
