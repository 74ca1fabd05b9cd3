#include "model/record.h"

#include <math.h>

typedef LIST(void) AnyList;

/* Above this a double no longer holds every whole number; no fact comes near it. */
static const double LARGEST_NUMBER = 9e15;

static void record_clear(const RecordType *type, char *record)
{
    for (const Field *field = type->fields; field < type->fields + type->count; field++) {
        void *member = record + field->offset;
        if (field->kind == KIND_INT)
            *(long long *)member = UNKNOWN;
        else if (field->kind == KIND_REAL)
            *(double *)member = UNKNOWN;
        else if (field->kind == KIND_PART)
            record_clear(field->type(), member);
    }
}

void *record_new(const RecordType *type)
{
    void *record = allocate(type->size);
    record_clear(type, record);
    return record;
}

static bool field_is_blank(const Field *field, const void *member)
{
    switch (field->kind) {
    case KIND_TEXT:
        return !*(const char *const *)member;
    case KIND_INT:
        return *(const long long *)member < 0;
    case KIND_REAL:
        return !(*(const double *)member >= 0);
    case KIND_FLAG:
        return !*(const bool *)member;
    case KIND_ENUM:
        return !*(const unsigned *)member;
    case KIND_PART:
        return record_is_blank(field->type(), member);
    default: {
        AnyList list;
        memcpy(&list, member, sizeof list);
        return !list.count;
    }
    }
}

bool record_is_blank(const RecordType *type, const void *record)
{
    for (const Field *field = type->fields; field < type->fields + type->count; field++)
        if (!field_is_blank(field, (const char *)record + field->offset))
            return false;
    return true;
}

unsigned enum_value(const Texts *names, const char *name)
{
    for (unsigned value = 1; value < names->count; value++)
        if (same(names->at[value], name))
            return value;
    return 0;
}

json_t *json_text(const char *text)
{
    json_t *string = json_string(text);
    return string ? string : json_string(printable(text));
}

static json_t *list_to_json(const Field *field, const void *member)
{
    AnyList list;
    memcpy(&list, member, sizeof list);
    json_t *array = json_array();
    EACH (item, list)
        json_array_append_new(array,
                              field->type ? record_to_json(field->type(), item) : json_text(item));
    return array;
}

static json_t *field_to_json(const Field *field, const void *member)
{
    switch (field->kind) {
    case KIND_TEXT:
        return json_text(*(const char *const *)member);
    case KIND_INT:
        return json_integer(*(const long long *)member);
    case KIND_REAL:
        return json_real(*(const double *)member);
    case KIND_FLAG:
        return json_true();
    case KIND_ENUM:
        return json_string_nocheck(field->names->at[*(const unsigned *)member]);
    case KIND_PART:
        return record_to_json(field->type(), member);
    default:
        return list_to_json(field, member);
    }
}

json_t *record_to_json(const RecordType *type, const void *record)
{
    json_t *object = checked(json_object());
    for (const Field *field = type->fields; field < type->fields + type->count; field++) {
        const void *member = (const char *)record + field->offset;
        if (!field_is_blank(field, member))
            json_object_set_new_nocheck(object, field->name, field_to_json(field, member));
    }
    return object;
}

const char *record_to_text(const RecordType *type, const void *record)
{
    json_t *json = record_to_json(type, record);
    char *dumped =
        checked(json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(6)));
    const char *text = text_copy(dumped);
    free(dumped);
    json_decref(json);
    return text;
}

static bool read_record(const RecordType *type, char *record, json_t *json, bool merge,
                        const char **error);

static void *find_item(const RecordType *type, AnyList list, json_t *json)
{
    json_t *key = json_object_get(json, type->fields[0].name);
    EACH (item, list)
        if (key &&
            (type->fields[0].kind == KIND_TEXT ? same(*(const char **)item, json_string_value(key))
                                               : *(long long *)item == json_integer_value(key)))
            return item;
    return NULL;
}

static bool read_list(const Field *field, void *member, json_t *array, bool merge,
                      const char **error)
{
    if (!json_is_array(array))
        return fail(error, " must be an array");
    AnyList list = {0};
    if (field->type)
        memcpy(&list, member, sizeof list);
    size_t index;
    json_t *json;
    json_array_foreach (array, index, json) {
        if (!field->type) {
            if (!json_is_string(json))
                return fail(error, "[%zu] must be a string", index);
            APPEND(list, text_copy(json_string_value(json)));
            continue;
        }
        void *known = merge ? find_item(field->type(), list, json) : NULL;
        void *item = known ? known : record_new(field->type());
        if (!read_record(field->type(), item, json, merge, error))
            return fail(error, "[%zu]%s", index, *error);
        const Field *key = field->type()->fields;
        if (key->kind == KIND_TEXT && !*(const char **)item)
            return fail(error, "[%zu].%s is missing", index, key->name);
        if (!known)
            APPEND(list, item);
    }
    memcpy(member, &list, sizeof list);
    return true;
}

static bool read_field(const Field *field, void *member, json_t *json, bool merge,
                       const char **error)
{
    double number = json_is_number(json) ? json_number_value(json) : UNKNOWN;
    bool in_range = number >= 0 && number < LARGEST_NUMBER;
    switch (field->kind) {
    case KIND_TEXT:
        *(const char **)member = text_copy(json_string_value(json));
        return json_is_string(json) || fail(error, " must be a string");
    case KIND_INT:
        if (!in_range || number != floor(number))
            return fail(error, " must be a whole number from 0 to %g", LARGEST_NUMBER);
        *(long long *)member = (long long)number;
        return true;
    case KIND_REAL:
        *(double *)member = number;
        return in_range || fail(error, " must be a number from 0 to %g", LARGEST_NUMBER);
    case KIND_FLAG:
        *(bool *)member = json_is_true(json);
        return json_is_boolean(json) || fail(error, " must be true or false");
    case KIND_ENUM:
        *(unsigned *)member = enum_value(field->names, json_string_value(json));
        return *(unsigned *)member ||
               fail(error, " must be one of %s",
                    join((Texts){field->names->at + 1, field->names->count - 1}, ", "));
    case KIND_PART:
        return read_record(field->type(), member, json, merge, error);
    default:
        return read_list(field, member, json, merge, error);
    }
}

static bool read_record(const RecordType *type, char *record, json_t *json, bool merge,
                        const char **error)
{
    if (!json_is_object(json))
        return fail(error, " must be an object");
    size_t unread = json_object_size(json);
    for (const Field *field = type->fields; unread && field < type->fields + type->count; field++) {
        json_t *value = json_object_get(json, field->name);
        unread -= value != NULL;
        if (value && !json_is_null(value) &&
            !read_field(field, record + field->offset, value, merge, error))
            return fail(error, ".%s%s", field->name, *error);
    }
    return true;
}

bool record_read(const RecordType *type, void *record, json_t *json, const char **error)
{
    return read_record(type, record, json, false, error);
}

bool record_read_field(const Field *field, void *record, json_t *json, const char **error)
{
    return json_is_null(json) ||
           read_field(field, (char *)record + field->offset, json, false, error);
}

bool record_merge(const RecordType *type, void *record, const char *text, const char **error)
{
    json_error_t problem;
    json_t *json = json_loads(text, 0, &problem);
    bool merged =
        json ? read_record(type, record, json, true, error) : fail(error, "%s", problem.text);
    json_decref(json);
    return merged;
}
