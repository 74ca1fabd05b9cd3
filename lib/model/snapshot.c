#include "model/snapshot.h"

#include <ctype.h>
#include <errno.h>

#include "model/gpu.h"
#include "util/file.h"
#include "util/groups.h"

/* A fleet's report is read one node at a time: as one JSON tree it would take five times its size.
 */
typedef struct {
    const char *text, *at, *end;
    const char **error;
    const char *misfit; /* the first value of the wrong type, which a newer schema would explain */
    long long first_line;
} Reader;

static char next_character(Reader *reader)
{
    while (reader->at < reader->end && isspace((unsigned char)*reader->at))
        reader->at++;
    return *reader->at;
}

static bool take(Reader *reader, char wanted)
{
    return next_character(reader) == wanted && ++reader->at;
}

static long long line_number(const Reader *reader)
{
    long long line = reader->first_line;
    for (const char *c = reader->text; c < reader->at; c++)
        line += *c == '\n';
    return line;
}

static bool syntax_error(Reader *reader, const char *what)
{
    long long line = line_number(reader);
    if (!next_character(reader) && !contains(what, "near '}'"))
        return fail(reader->error, "it is cut short at line %lld", line);
    return fail(reader->error, "line %lld is not valid JSON: %s", line, what);
}

static json_t *take_value(Reader *reader)
{
    json_error_t problem;
    json_t *value = json_loadb(reader->at, (size_t)(reader->end - reader->at),
                               JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &problem);
    reader->at += problem.position;
    if (!value)
        syntax_error(reader, problem.text);
    return value;
}

/* NULL after a syntax error. */
static Node *take_node(Reader *reader, size_t position)
{
    const char *misfit = ".hostname is missing";
    Node *node = record_scan(Node_type(), &reader->at, reader->end);
    bool fits = node;
    if (!node) {
        json_t *json = take_value(reader);
        if (!json)
            return NULL;
        fits = record_read(Node_type(), node = NEW(Node), json, &misfit);
        json_decref(json);
    }
    if ((!fits || !node->hostname) && !reader->misfit)
        reader->misfit = format(".nodes[%zu]%s", position, misfit);
    return node;
}

static bool take_nodes(Reader *reader, NodeList *nodes)
{
    if (take(reader, ']'))
        return true;
    do {
        Node *node = take_node(reader, nodes->count);
        if (!node)
            return false;
        APPEND(*nodes, node);
    } while (take(reader, ','));
    return take(reader, ']') || syntax_error(reader, "',' or ']' expected");
}

/* The nodes go into the snapshot, and every other member into `rest`. */
static bool take_members(Reader *reader, Snapshot *snapshot, json_t *rest)
{
    if (take(reader, '}'))
        return true;
    do {
        json_t *json = take_value(reader);
        const char *key = text_copy(json_string_value(json));
        json_decref(json);
        if (!key || !take(reader, ':'))
            return json && syntax_error(reader, "a key and ':' expected");
        if (same(key, "nodes") && take(reader, '[')
                ? !take_nodes(reader, &snapshot->nodes)
                : json_object_set_new(rest, key, take_value(reader)) != 0)
            return false;
    } while (take(reader, ','));
    return take(reader, '}') || syntax_error(reader, "',' or '}' expected");
}

/* The first release has these two facts only in words. */
static void migrate_incident(Incident *incident)
{
    if (incident->worker == WORKER_MPI && !incident->mpi_stage)
        incident->mpi_stage = same(incident->stage, "loading the MPI library") ? STAGE_LOADING
                              : same(incident->stage, "gathering the facts")   ? STAGE_ROUTING
                                                                               : STAGE_NONE;
    /* The lines before the last are the library's own words. */
    const char *detail = either(incident->detail, "");
    const char *fate = strstr(either(strrchr(detail, '\n'), detail), "by signal ");
    if (fate && incident->signal < 0)
        incident->signal = (int)strtol(fate + strlen("by signal "), NULL, 10);
}

static bool complete(const Reader *reader, Snapshot *snapshot, json_t *rest)
{
    json_t *schema = json_object_get(rest, "schema");
    if (!json_is_number(schema) || json_number_value(schema) < 1)
        return fail(reader->error,
                    "it is JSON, but not a gpumuster report: it has no \"schema\" number");
    if (json_number_value(schema) != SCHEMA_VERSION)
        return fail(reader->error,
                    "it has schema %g, and this gpumuster reads up to %d: use a newer one",
                    json_number_value(schema), SCHEMA_VERSION);
    if (reader->misfit)
        return fail(reader->error, "%s", reader->misfit);
    if (!record_read(Snapshot_type(), snapshot, rest, reader->error))
        return false;
    EACH (node, snapshot->nodes) {
        node->time = either(node->time, snapshot->time);
        EACH (app, node->apps)
            app->name = either(app->name, app->id);
        EACH (incident, node->incidents)
            migrate_incident(incident);
    }
    return snapshot->nodes.count || fail(reader->error, "it has no \"nodes\"");
}

static bool refuse_other_text(const Reader *reader)
{
    const char *start = split(format("%.60s", reader->at), "\r\n").at[0];
    bool wrapped = contains(reader->text, "{");
    return fail(reader->error, "line %lld is not part of a report (\"%s\"): %s",
                line_number(reader), printable(start),
                wrapped ? "a launcher may have added a banner or rank labels, which --save avoids"
                        : "only --save and --format json write reports that can be read");
}

bool snapshot_parse(const char *text, size_t length, SnapshotList *snapshots, const char **error)
{
    return snapshot_parse_from(1, text, length, snapshots, error);
}

bool snapshot_parse_from(long long line, const char *text, size_t length, SnapshotList *snapshots,
                         const char **error)
{
    Reader reader = {text, text, text + length, error, NULL, line};
    if (!next_character(&reader))
        return fail(error, "it is empty");
    while (next_character(&reader)) {
        if (!take(&reader, '{'))
            return refuse_other_text(&reader);
        Snapshot *snapshot = NEW(Snapshot);
        json_t *rest = checked(json_object());
        bool read = take_members(&reader, snapshot, rest) && complete(&reader, snapshot, rest);
        json_decref(rest);
        if (!read)
            return false;
        APPEND(*snapshots, snapshot);
    }
    return true;
}

bool snapshot_load(const char *path, double deadline, SnapshotList *snapshots, const char **error)
{
    size_t length;
    char *text = file_document(path, REPORT_FILE_LIMIT, deadline, &length, error);
    int cause = errno;
    bool loaded = text && snapshot_parse(text, length, snapshots, error);
    free(text);
    if (!loaded)
        fail(error, "%s: %s", same(path, "-") ? "standard input" : path, *error);
    errno = cause;
    return loaded;
}

static void keep_shared_options(Settings *options, SnapshotList snapshots)
{
    json_t *shared = record_to_json(Settings_type(), &snapshots.at[0]->options);
    EACH (snapshot, snapshots) {
        json_t *own = record_to_json(Settings_type(), &snapshot->options);
        for (const Field *field = Settings_type()->fields;
             field < Settings_type()->fields + Settings_type()->count; field++)
            if (!json_equal(json_object_get(shared, field->name),
                            json_object_get(own, field->name)))
                json_object_del(shared, field->name);
        json_decref(own);
    }
    const char *error;
    record_read(Settings_type(), options, shared, &error);
    json_decref(shared);
}

typedef struct {
    const Snapshot *source;
    const char *time;
    bool pinned; /* some report held the host against a baseline */
} Newest;

Snapshot *snapshot_merge(SnapshotList snapshots)
{
    if (snapshots.count == 1)
        return snapshots.at[0];
    Snapshot *fleet = NEW(Snapshot);
    Groups hosts = {0};
    EACH (snapshot, snapshots) {
        if (strcmp(either(snapshot->time, ""), either(fleet->time, "")) > 0)
            fleet->time = snapshot->time;
        snapshot_add_baselines(fleet, &(Snapshot){.nodes = snapshot->baselines});
        EACH (node, snapshot->nodes) {
            Group *host = groups_get(&hosts, node->hostname);
            Newest *newest = host->data = host->data ? host->data : allocate(sizeof *newest);
            if (newest->source && newest->source != snapshot)
                APPEND(fleet->superseded, node->hostname);
            newest->pinned |= snapshot->baselines.count && !node->no_baseline;
            if (!newest->source || strcmp(either(node->time, ""), newest->time) >= 0)
                *newest = (Newest){snapshot, either(node->time, ""), newest->pinned};
        }
    }
    keep_shared_options(&fleet->options, snapshots);
    const char *shared = record_to_text(Settings_type(), &fleet->options);
    EACH (snapshot, snapshots) {
        bool special = !same(record_to_text(Settings_type(), &snapshot->options), shared);
        EACH (node, snapshot->nodes) {
            const Newest *newest = groups_find(&hosts, node->hostname)->data;
            if (newest->source != snapshot)
                continue;
            if (special && record_is_blank(Settings_type(), &node->options))
                node->options = snapshot->options;
            node->no_baseline = fleet->baselines.count && !newest->pinned;
            APPEND(fleet->nodes, node);
        }
        EACH (trial, snapshot->trials) {
            const Group *host =
                trial->members.count ? groups_find(&hosts, trial->members.at[0]->host) : NULL;
            if (!host || ((const Newest *)host->data)->source == snapshot)
                APPEND(fleet->trials, trial);
        }
        /* A rank that was silent is forgiven only by a later report from its host. */
        EACH (incident, snapshot->incidents) {
            const Group *host = groups_find(&hosts, incident->host);
            if (!host ||
                strcmp(((const Newest *)host->data)->time, either(snapshot->time, "")) <= 0)
                APPEND(fleet->incidents, incident);
        }
    }
    fleet->collected = fleet->options.expect_nodes;
    return fleet;
}

static const char *type_of(const Node *node)
{
    Texts parts = {0};
    EACH (gpu, node->gpus)
        APPEND(parts, format("%s %s", either(gpu->name, ""), either(gpu->pci, "")));
    SORT(parts, texts_compare);
    /* A passive report must not take the place of one that has rates. */
    APPEND(parts, node->gpus.count && gpu_was_measured(node->gpus.at[0]) ? "measured" : "passive");
    return join(parts, "\n");
}

void snapshot_add_baselines(Snapshot *snapshot, const Snapshot *known_good)
{
    Groups types = {0};
    EACH (baseline, snapshot->baselines)
        groups_get(&types, type_of(baseline));
    EACH (node, known_good->nodes) {
        const char *type = type_of(node);
        if (!node->gpus.count || groups_find(&types, type))
            continue;
        groups_get(&types, type);
        Node *baseline = NEW(Node);
        baseline->hostname = node->hostname;
        baseline->time = node->time;
        baseline->driver = node->driver;
        baseline->gpus = node->gpus;
        baseline->launcher.name = node->launcher.name;
        baseline->mpis = node->mpis;
        baseline->ports = node->ports;
        APPEND(snapshot->baselines, baseline);
    }
}
