/* libFuzzer's entry: $FUZZ_TARGET chooses the parser. */
#include "../tools/simulate.h"
#include "targets.h"

int LLVMFuzzerTestOneInput(const char *bytes, size_t length);

int LLVMFuzzerTestOneInput(const char *bytes, size_t length)
{
    if (!fuzz_target(getenv("FUZZ_TARGET"), bytes, length))
        abort();
    release_all();
    return 0;
}

static json_t *any_value(const Field *field)
{
    static const char *const texts[] = {
        "",       "0",       "a",       "v",          "node1",        "0000:10:00.0",
        "0-8191", "joined",  "alone",   "failed",     "missing",      "srun",
        "hydra",  "openmpi", "all",     "9999999999", "gpu",          "nic",
        "mpi",    "stalled", "crashed", "9.0",        "libmpi.so.12", "libcuda.so.1",
        "sm_90",  "cuda",    "global",  "block",      "0,9",          "x=y"};
    static const double numbers[] = {0, 1, 2, 3, 35, 100, 101, 802, 803, 8191, 4e9, 8e15};
    json_t *value = field->type                ? json_pack("{}")
                    : field->kind == KIND_FLAG ? json_true()
                    : field->kind == KIND_INT || field->kind == KIND_REAL
                        ? json_real(numbers[simulate_below(COUNT_OF(numbers))])
                        : json_string(texts[simulate_below(COUNT_OF(texts))]);
    if (field->type && field->kind == KIND_LIST)
        json_object_set_new(value, field->type()->fields->name, any_value(field->type()->fields));
    return field->kind == KIND_LIST || field->kind == KIND_TEXTS ? json_pack("[o]", value) : value;
}

static void change_one_fact(const RecordType *type, json_t *record)
{
    const Field *field =
        &type->fields[type == Snapshot_type() && simulate_below(3) ? type->count - 1
                                                                   : simulate_below(type->count)];
    json_t *value = json_object_get(record, field->name);
    json_t *inner = json_array_size(value)
                        ? json_array_get(value, simulate_below(json_array_size(value)))
                        : value;
    size_t choice = simulate_below(12);
    if (choice == 0)
        json_object_del(record, field->name);
    else if (choice == 1 && json_array_size(value))
        json_array_append_new(value, json_deep_copy(inner));
    else if (field->type && json_is_object(inner))
        change_one_fact(field->type(), inner);
    else
        json_object_set_new(record, field->name, any_value(field));
}

size_t LLVMFuzzerMutate(char *bytes, size_t length, size_t room);
size_t LLVMFuzzerCustomMutator(char *bytes, size_t length, size_t room, unsigned seed);

/* Returns the length that it needs, which may be more than the room. */
static size_t change_facts(json_t *json, char *bytes, size_t room)
{
    for (size_t changes = 1 + simulate_below(6); json_is_object(json) && changes; changes--)
        change_one_fact(Snapshot_type(), json);
    size_t written = json_dumpb(json, bytes, room, JSON_COMPACT | JSON_REAL_PRECISION(6));
    json_decref(json);
    return written;
}

/* Adds a changed copy of one line, as of some other day. */
static size_t add_report(char *bytes, size_t length, size_t room)
{
    const char *before = memrchr(bytes, '\n', simulate_below(length + 1)),
               *line = before ? before + 1 : bytes;
    json_t *json = length < room ? json_loadb(line, length - (size_t)(line - bytes),
                                              JSON_DISABLE_EOF_CHECK, NULL)
                                 : NULL;
    if (!json)
        return LLVMFuzzerMutate(bytes, length, room);
    char day[32];
    snprintf(day, sizeof day, "2027-%zu-%zu", 1 + simulate_below(12), 1 + simulate_below(28));
    json_object_set_new(json_array_get(json_object_get(json, "nodes"), 0), "time",
                        json_string(day));
    bytes[length++] = '\n';
    size_t added = change_facts(json, bytes + length, room - length);
    return added <= room - length ? length + added : length;
}

/* Changed bytes seldom get past the JSON parser to the rules, so most changes to a report are to
 * its facts. */
size_t LLVMFuzzerCustomMutator(char *bytes, size_t length, size_t room, unsigned seed)
{
    simulate_seed(seed);
    if (same(getenv("FUZZ_TARGET"), "history") && simulate_below(2))
        return add_report(bytes, length, room);
    json_t *json = same(getenv("FUZZ_TARGET"), "report") && simulate_below(4)
                       ? json_loadb(bytes, length, 0, NULL)
                       : NULL;
    size_t written = json ? change_facts(json, bytes, room) : LLVMFuzzerMutate(bytes, length, room);
    return written < room ? written : room;
}
