/* What makes the page an acceptance record: when, how and against what the nodes were checked. */
#include "report/html.h"
#include "util/hostlist.h"

enum { MOST_ENTRIES = 20, MOST_SKIPS = 200 };

static const char *setting_text(const Field *field, const json_t *value)
{
    if (json_is_true(value))
        return field->name;
    char *dumped = checked(json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(6)));
    const char *text = format("%s %s", field->name, dumped);
    free(dumped);
    return text;
}

static const char *settings_text(const Settings *settings)
{
    const RecordType *type = Settings_type();
    json_t *json = record_to_json(type, settings);
    Texts parts = {0};
    for (const Field *field = type->fields; field < type->fields + type->count; field++)
        if (json_object_get(json, field->name))
            APPEND(parts, setting_text(field, json_object_get(json, field->name)));
    json_decref(json);
    return parts.count ? join(parts, ", ") : "the defaults";
}

/* Each value with its nodes, unless all have it. */
static void print_values(FILE *out, const char *title, Groups values, size_t nodes)
{
    fprintf(out, "<tr><th>%s<td>%s", title, values.count ? "" : "none");
    for (size_t i = 0; i < values.count && i < MOST_ENTRIES; i++) {
        const Group *value = values.at[i];
        Finding where = {.nodes = {(const char **)value->items.at, value->items.count}};
        fprintf(out, "<p>%s <small>%s</small></p>", html_text(value->key),
                where.nodes.count == nodes ? "" : html_text(report_whereabouts(&where, 100)));
    }
    if (values.count > MOST_ENTRIES)
        fprintf(out, "<p>and %zu more, in the JSON report</p>", values.count - MOST_ENTRIES);
}

static void print_conditions(FILE *out, const Snapshot *snapshot)
{
    Groups days = {0}, options = {0}, sites = {0}, baselines = {0};
    const char *shared = settings_text(&snapshot->options);
    EACH (node, snapshot->nodes) {
        bool special = !record_is_blank(Settings_type(), &node->options);
        groups_add(&days, format("%.10s", either(node->time, "not known")), node->hostname);
        groups_add(&options, special ? settings_text(&node->options) : shared, node->hostname);
        if (node->site_file)
            groups_add(&sites, node->site_file, node->hostname);
    }
    EACH (node, snapshot->baselines)
        groups_get(&baselines,
                   format("%s, of %.10s", node->hostname, either(node->time, "no date")));
    print_values(out, "Checked on (UTC)", days, snapshot->nodes.count);
    print_values(out, "Options", options, snapshot->nodes.count);
    print_values(out, "Site file", sites, snapshot->nodes.count);
    print_values(out, "Baseline", baselines, 0);
}

static void print_checks(FILE *out, const Verdict *verdict)
{
    Texts passed = {0}, found = {0};
    for (CheckId check = 0; check < CHECK_COUNT; check++) {
        bool skipped = false;
        EACH (entry, verdict->skipped)
            skipped |= entry->check == &check_kinds[check];
        if (verdict->outcomes[check][OUTCOME_FOUND])
            APPEND(found, check_kinds[check].name);
        else if (!skipped)
            APPEND(passed, check_kinds[check].name);
    }
    fprintf(out, "<tr><th>Passed<td>%s<tr><th>With findings<td>%s<tr><th>Not checked<td><ul>",
            passed.count ? join(passed, ", ") : "none", found.count ? join(found, ", ") : "none");
    for (size_t i = 0; i < verdict->skipped.count && i < MOST_SKIPS; i++)
        fprintf(out, "<li>%s: %s</li>", verdict->skipped.at[i]->check->name,
                html_text(verdict->skipped.at[i]->reason));
    fputs("</ul>", out);
}

void html_record(FILE *out, const Verdict *verdict)
{
    fputs("<h2>Record</h2><table class=record>", out);
    print_conditions(out, verdict->snapshot);
    print_checks(out, verdict);
    fputs("</table>\n<div class=paper><h2>Acceptance</h2><table class='record sign'>"
          "<tr><th><th>Name<th>Date<th>Signature<tr><th>For the site<td><td><td>"
          "<tr><th>For the supplier<td><td><td></table></div>\n",
          out);
}
