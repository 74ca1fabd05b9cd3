/* A history for programs: JSON, and CSV with a row for each change. */
#include "config.h"
#include "report/csv.h"
#include "report/history.h"
#include "util/clock.h"

enum { HISTORY_SCHEMA = 1 };

static const char *const COLUMNS[] = {"node",   "gpu",   "place", "serial",   "uuid",
                                      "since",  "time",  "kind",  "severity", "what",
                                      "before", "after", "text",  "omitted"};

static const char *unless_empty(const char *text)
{
    return text && *text ? text : NULL;
}

static Texts cells_of(const Change *change)
{
    const Sample *known = change->part ? &change->part->known : NULL;
    const char *cells[COUNT_OF(COLUMNS)] = {change->host,
                                            csv_number(change->index),
                                            change->place,
                                            known ? known->serial : NULL,
                                            known ? known->uuid : NULL,
                                            time_text(change->since),
                                            time_text(change->time),
                                            change_kind_name(change->kind),
                                            severity_name(change->severity),
                                            change->what,
                                            change->before,
                                            change->after,
                                            change->text,
                                            change->omitted ? format("%lld", change->omitted)
                                                            : NULL};
    Texts row = {0};
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        APPEND(row, unless_empty(cells[i]));
    return row;
}

void history_csv(FILE *out, const History *history, Style style)
{
    (void)style;
    csv_row(out, (Texts){(const char **)COLUMNS, COUNT_OF(COLUMNS)});
    EACH (change, history->changes)
        csv_row(out, cells_of(change));
}

static void set_text(json_t *object, const char *key, const char *text)
{
    if (unless_empty(text))
        json_object_set_new(object, key, json_text(text));
}

static json_t *change_object(const Change *change)
{
    json_t *object = checked(json_object());
    Texts cells = cells_of(change);
    for (size_t i = 0; i < cells.count; i++) {
        bool numeric = matches(COLUMNS[i], "@(gpu|omitted)") ||
                       (change->kind == CHANGE_DRIFT && matches(COLUMNS[i], "@(before|after)"));
        if (numeric && cells.at[i])
            json_object_set_new(object, COLUMNS[i], json_loads(cells.at[i], JSON_DECODE_ANY, NULL));
        else
            set_text(object, COLUMNS[i], cells.at[i]);
    }
    return object;
}

static json_t *series_object(const Series *series, size_t figure)
{
    if (!followed_is_rate(figure))
        return json_pack("{sI sI sI}", "readings", series->count, "before",
                         (json_int_t)series->first.value, "after",
                         (json_int_t)(series->last.value < 9e18 ? series->last.value : 9e18));
    Ends ends = series_ends(series);
    return json_pack("{sI sf sf sf}", "readings", series->count, "before", ends.before, "after",
                     ends.after, "noise", ends.noise);
}

static json_t *part_object(const Part *part)
{
    const Sample *known = &part->known;
    json_t *object = checked(json_object()), *figures = checked(json_object());
    set_text(object, "node", part->host);
    set_text(object, "kind", known->kind == PART_PORT ? "port" : "gpu");
    if (known->index >= 0)
        json_object_set_new(object, "gpu", json_integer(known->index));
    set_text(object, "place", known->place);
    set_text(object, "serial", known->serial);
    set_text(object, "uuid", known->uuid);
    set_text(object, "model", known->model);
    set_text(object, "firmware", known->firmware);
    set_text(object, "first_time", time_text(part->first_time));
    set_text(object, "last_time", time_text(part->last_time));
    json_object_set_new(object, "installed", json_boolean(part->installed));
    json_object_set_new(object, "drifting", json_boolean(part->drifting));
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        if (part->series[i] && part->series[i]->count)
            json_object_set_new(figures, followed_reading(i)->key,
                                series_object(part->series[i], i));
    json_object_set_new(object, "figures", figures);
    return object;
}

/* An item takes one line, and is freed at once. */
static void print_item(FILE *out, size_t position, json_t *item)
{
    fputs(position ? ",\n    " : "\n    ", out);
    json_dumpf(item, out, JSON_ENCODE_ANY | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6));
    json_decref(item);
}

void history_json(FILE *out, const History *history, Style style)
{
    (void)style;
    /* Not "schema", or it could be taken for a report. */
    fprintf(out,
            "{\n  \"history_schema\": %d,\n  \"version\": \"" PACKAGE_VERSION "\",\n"
            "  \"status\": \"%s\",\n  \"reports\": %lld,\n  \"first_time\": \"%s\",\n"
            "  \"last_time\": \"%s\",\n  \"drifting_nodes\": [",
            HISTORY_SCHEMA, history_word(history), history->reports, time_text(history->first_time),
            time_text(history->last_time));
    Texts watched = history_watched(history);
    for (size_t i = 0; i < watched.count; i++)
        print_item(out, i, json_text(watched.at[i]));
    fputs("],\n  \"unread\": [", out);
    for (size_t i = 0; i < history->unread.count; i++)
        print_item(out, i,
                   json_pack("{so so}", "file", json_text(history->unread.at[i]->file), "error",
                             json_text(history->unread.at[i]->error)));
    fputs("],\n  \"changes\": [", out);
    for (size_t i = 0; i < history->changes.count; i++)
        print_item(out, i, change_object(history->changes.at[i]));
    fputs("],\n  \"parts\": [", out);
    for (size_t i = 0; i < history->parts.count; i++)
        print_item(out, i, part_object(history->parts.at[i]));
    fputs("]\n}\n", out);
}
