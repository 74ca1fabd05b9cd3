/* Reads a record straight from JSON text. Building jansson's tree first takes three times as long,
 * which counts for a fleet or a year of reports. Only the plain forms that gpumuster writes are
 * read here; every other value goes to jansson. */
#include "model/record.h"

enum { MOST_FIELDS = 128, MOST_DIGITS = 15 };

typedef struct {
    const char *at, *end; /* there is a NUL at the end */
} Cursor;

typedef LIST(void) AnyList;

static bool scan_record(Cursor *cursor, const RecordType *type, char *record);

static char peek(Cursor *cursor)
{
    const char *at = cursor->at;
    while (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t')
        at++;
    cursor->at = at;
    return *at;
}

static bool take(Cursor *cursor, char wanted)
{
    return peek(cursor) == wanted && ++cursor->at;
}

/* A string of printable ASCII without escapes; otherwise NULL, and nothing is taken. */
static const char *take_plain(Cursor *cursor, size_t *length)
{
    if (peek(cursor) != '"')
        return NULL;
    const char *start = cursor->at + 1, *at = start;
    while (*at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    if (*at != '"')
        return NULL;
    *length = (size_t)(at - start);
    cursor->at = at + 1;
    return start;
}

/* DIGITS, or for a real DIGITS.DIGITS, short enough to be exact until the one division. */
static bool take_number(Cursor *cursor, bool real, double *number)
{
    const char *start = cursor->at, *at = start;
    long long digits = 0;
    double scale = 1;
    for (; *at >= '0' && *at <= '9' && at - start < MOST_DIGITS; at++)
        digits = 10 * digits + (*at - '0');
    if (at == start || (*start == '0' && at - start > 1))
        return false;
    if (real && *at == '.') {
        for (at++; *at >= '0' && *at <= '9' && at - start < MOST_DIGITS; at++) {
            digits = 10 * digits + (*at - '0');
            scale *= 10;
        }
    }
    if (at[-1] == '.' || (*at != ',' && *at != '}' && *at != '\n' && *at != '\r'))
        return false;
    *number = (double)digits / scale;
    cursor->at = at;
    return true;
}

static bool scan_items(Cursor *cursor, const RecordType *type, void *member)
{
    AnyList list = {0};
    if (!take(cursor, ']')) {
        do {
            void *item = record_new(type);
            if (!scan_record(cursor, type, item) ||
                (type->fields->kind == KIND_TEXT && !*(const char **)item))
                return false;
            APPEND(list, item);
        } while (take(cursor, ','));
        if (!take(cursor, ']'))
            return false;
    }
    memcpy(member, &list, sizeof list);
    return true;
}

static bool take_texts(Cursor *cursor, Texts *texts)
{
    Cursor ahead = *cursor;
    Texts read = {0};
    if (!take(&ahead, '['))
        return false;
    do {
        size_t length;
        const char *text = take_plain(&ahead, &length);
        if (!text)
            return false;
        APPEND(read, text_slice(text, length));
    } while (take(&ahead, ','));
    if (!take(&ahead, ']'))
        return false;
    *texts = read;
    *cursor = ahead;
    return true;
}

/* False, with nothing taken, unless the value has a plain form. */
static bool take_scalar(Cursor *cursor, const Field *field, void *member)
{
    Cursor ahead = *cursor;
    const char *text;
    size_t length;
    double number;
    if (field->kind == KIND_INT && take_number(&ahead, false, &number)) {
        *(long long *)member = (long long)number;
    } else if (field->kind == KIND_REAL && take_number(&ahead, true, &number)) {
        *(double *)member = number;
    } else if (field->kind == KIND_FLAG && starts_with(ahead.at, "true")) {
        *(bool *)member = true;
        ahead.at += strlen("true");
    } else if (field->kind == KIND_TEXT && (text = take_plain(&ahead, &length))) {
        *(const char **)member = text_slice(text, length);
    } else if (field->kind == KIND_ENUM && (text = take_plain(&ahead, &length))) {
        if (!(*(unsigned *)member = enum_value(field->names, text_slice(text, length))))
            return false;
    } else if (field->kind != KIND_TEXTS || !take_texts(&ahead, member)) {
        return false;
    }
    *cursor = ahead;
    return true;
}

/* `field` is NULL for a key that is not known. */
static bool scan_value(Cursor *cursor, const Field *field, char *record)
{
    char first = peek(cursor);
    if (field && field->kind == KIND_PART && first == '{')
        return scan_record(cursor, field->type(), record + field->offset);
    if (field && field->kind == KIND_LIST && take(cursor, '['))
        return scan_items(cursor, field->type(), record + field->offset);
    if (field && take_scalar(cursor, field, record + field->offset))
        return true;
    json_error_t problem;
    const char *error;
    json_t *json = json_loadb(cursor->at, (size_t)(cursor->end - cursor->at),
                              JSON_DECODE_ANY | JSON_DISABLE_EOF_CHECK, &problem);
    /* jansson passes over a NUL after a number, and a file that has one is damaged. */
    bool read = json && !memchr(cursor->at, 0, (size_t)problem.position) &&
                (!field || record_read_field(field, record, json, &error));
    cursor->at += read ? problem.position : 0;
    json_decref(json);
    return read;
}

/* Keys usually come in the order of the table, so the search starts after the last one. */
static const Field *field_named(const RecordType *type, size_t *next, const char *key,
                                size_t length)
{
    for (size_t tried = 0; tried < type->count; tried++) {
        *next = *next < type->count ? *next : 0;
        const Field *field = &type->fields[(*next)++];
        if (*field->name == *key && strncmp(field->name, key, length) == 0 && !field->name[length])
            return field;
    }
    return NULL;
}

static bool scan_record(Cursor *cursor, const RecordType *type, char *record)
{
    bool seen[MOST_FIELDS] = {0};
    size_t next = 0, length;
    if (type->count > MOST_FIELDS || !take(cursor, '{'))
        return false;
    if (take(cursor, '}'))
        return true;
    do {
        const char *key = take_plain(cursor, &length);
        if (!key || !take(cursor, ':'))
            return false;
        const Field *field = field_named(type, &next, key, length);
        if ((field && seen[field - type->fields]) || !scan_value(cursor, field, record))
            return false;
        if (field)
            seen[field - type->fields] = true;
    } while (take(cursor, ','));
    return take(cursor, '}');
}

void *record_scan(const RecordType *type, const char **text, const char *end)
{
    Cursor cursor = {*text, end};
    void *record = record_new(type);
    if (!scan_record(&cursor, type, record))
        return NULL;
    *text = cursor.at;
    return record;
}
