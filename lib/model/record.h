/* Records: C structs whose one declaration also drives their JSON form and its schema. */
#pragma once

#include <jansson.h>

#include "util/text.h"

/* No fact is negative, so this marks a number that is not known. Unknown text is NULL. */
enum { UNKNOWN = -1 };

typedef enum {
    KIND_TEXT,
    KIND_INT,
    KIND_REAL,
    KIND_FLAG,
    KIND_ENUM,
    KIND_TEXTS,
    KIND_PART,
    KIND_LIST
} FieldKind;

typedef struct RecordType RecordType;
typedef struct {
    const char *name, *meaning;
    FieldKind kind;
    size_t offset;
    const RecordType *(*type)(void); /* of a part, or of a list's items */
    const Texts *names; /* of an enum's values; the first, 0, is for unknown and is NULL */
} Field;

struct RecordType {
    const char *name;
    size_t size, count;
    const Field *fields; /* the first identifies a record within a list */
};

/* A table's rows are F(kind, name, meaning) and, for enums and other records, R(kind, Type, name,
 * meaning).
 */
#define MEMBER_TEXT const char *
#define MEMBER_INT long long
#define MEMBER_REAL double
#define MEMBER_FLAG bool
#define MEMBER_TEXTS Texts
#define MEMBER_ENUM(Type) Type
#define MEMBER_PART(Type) Type
#define MEMBER_LIST(Type) Type##List
#define SCALAR_MEMBER(kind, name, meaning) MEMBER_##kind name;
#define RECORD_MEMBER(kind, Type, name, meaning) MEMBER_##kind(Type) name;
#define DECLARE_RECORD(Type, FIELDS) \
    typedef struct Type { \
        FIELDS(SCALAR_MEMBER, RECORD_MEMBER) \
    } Type; \
    typedef LIST(Type) Type##List; \
    const RecordType *Type##_type(void);

/* A closed set. Its rows are V(CONSTANT, name), and `none` is for a value that is not known. */
#define ENUM_CONSTANT(constant, ...) constant,
#define DECLARE_ENUM(Type, none, VALUES) \
    typedef enum { none, VALUES(ENUM_CONSTANT) } Type; \
    extern const Texts Type##_names;
/* NULL for `none`. */
#define NAME_OF(Type, value) (Type##_names.at[value])
/* `none` if no value has that name. */
#define VALUE_OF(Type, name) ((Type)enum_value(&Type##_names, name))
unsigned enum_value(const Texts *names, const char *name);

/* A record in which nothing is known. */
#define NEW(Type) ((Type *)record_new(Type##_type()))
void *record_new(const RecordType *type) __attribute__((returns_nonnull));

/* Whether nothing in it is known. */
bool record_is_blank(const RecordType *type, const void *record);

/* What is unknown, false or empty is left out. The caller owns the result. */
json_t *record_to_json(const RecordType *type, const void *record);
const char *record_to_text(const RecordType *type, const void *record);

/* Overwrites the fields that `json` has and appends to lists. Unknown keys are ignored. */
bool record_read(const RecordType *type, void *record, json_t *json, const char **error);
/* The same from JSON text, but a list item whose first field is already there is updated. */
bool record_merge(const RecordType *type, void *record, const char *text, const char **error);

/* Reads one member of the record; null leaves it as it is. */
bool record_read_field(const Field *field, void *record, json_t *json, const char **error);
/* A new record from the object at `*text`, which then points past it; `end` points to a NUL. It is
 * quick, and gives what `record_read` would, or else NULL: that can then tell whether, and why, the
 * text is wrong. */
void *record_scan(const RecordType *type, const char **text, const char *end);

/* A JSON string even if `text` is not UTF-8. */
json_t *json_text(const char *text);
