/* The readers behind gpumuster history. */
#include "report/history.h"
#include "targets.h"

void fuzz_history(const char *text, size_t length)
{
    History history;
    const char *error;
    ReportStream stream = {length ? fmemopen((char *)text, length, "r") : NULL};
    if (!stream.file || !history_open(&history, NEW(Settings), &error))
        return;
    while (history_read(&history, &stream, "input", &error) == READ_ON)
        continue;
    stream_free(&stream);
    fclose(stream.file);
    if (!history_finish(&history, &error) || !history.reports)
        return;
    static HistoryReporter *const reporters[] = {history_text, history_json, history_csv,
                                                 history_html};
    Builder sink;
    builder_open(&sink);
    for (size_t i = 0; i < COUNT_OF(reporters); i++)
        reporters[i](sink.stream, &history, (Style){0});
    builder_close(&sink);
}

/* What the quick reader takes, jansson must take too, and with the same result. */
void fuzz_record(const char *text, size_t length)
{
    const char *end = text, *error;
    const Node *quick = record_scan(Node_type(), &end, text + length);
    if (!quick)
        return;
    json_t *json = json_loadb(text, (size_t)(end - text), 0, &(json_error_t){0});
    Node *slow = NEW(Node);
    /* The two count the levels of an unknown value from different places. */
    bool deep = !json && length > 2000 && contains(text, "[[[[[[[[[[[[[[[[");
    if (!deep && (!json || !record_read(Node_type(), slow, json, &error)))
        abort();
    json_t *a = record_to_json(Node_type(), quick), *b = record_to_json(Node_type(), slow);
    if (!deep && !json_equal(a, b))
        abort();
    json_decref(a);
    json_decref(b);
    json_decref(json);
}
