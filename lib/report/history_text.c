/* A history for people. It ends with what is to be acted on. */
#include "config.h"
#include "report/history.h"
#include "util/hostlist.h"

static void print_fold(FILE *out, const Fold *fold)
{
    const char *where = fold_where(fold), *text = change_sentence(fold->first);
    if (where)
        text = format("%s: %s", where, text);
    if (fold->hosts.count > 1)
        text = format("%s%s %s", hostlist_fold(fold->hosts), where ? "," : ":", text);
    report_paragraph(out, format("  %s  ", fold_days(fold)), text);
}

static int compare_times(const void *a, const void *b)
{
    const Fold *x = *(Fold *const *)a, *y = *(Fold *const *)b;
    if (x->first_time != y->first_time)
        return x->first_time < y->first_time ? -1 : 1;
    return strcmp(x->first->text, y->first->text);
}

static void print_changes(FILE *out, const History *history, Style style)
{
    FoldList folds = history_fold(history, style.verbosity <= 0), shared = {0};
    EACH (fold, folds)
        if (fold->hosts.count > 1 && style.verbosity >= 0)
            APPEND(shared, fold);
    SORT(shared, compare_times);
    fputs(shared.count ? "\nOn several nodes\n" : "", out);
    EACH (fold, shared)
        print_fold(out, fold);
    const char *host = NULL;
    EACH (fold, folds) {
        if (fold->hosts.count > 1 ||
            (style.verbosity < 0 && fold->first->severity == SEVERITY_NOTE))
            continue;
        if (host != fold->first->host)
            fprintf(out, "\n%s\n", printable(host = fold->first->host));
        print_fold(out, fold);
    }
}

static void print_drifts(FILE *out, const History *history, Style style)
{
    Groups drifting = history_drifting(history);
    EACH (group, drifting) {
        const Part *part = group->data;
        fprintf(out, "\n%s drift  %s\n", report_painted(style, SEVERITY_WARN, "warn"),
                printable(format("%s: %s", part->host, part_title(part))));
        EACH (change, group->items)
            report_paragraph(out, "     - ", ((const Change *)change)->text);
    }
    if (drifting.count)
        fprintf(out,
                "\nTest these with gpumuster --deep --exclusive when they are idle.\n"
                "Nodes to watch: %s\n",
                printable(hostlist_quote(history_watched(history))));
}

void history_text(FILE *out, const History *history, Style style)
{
    const char *word = history_word(history);
    if (style.verbosity < 0 && same(word, "pass"))
        return;
    fprintf(out, "gpumuster " PACKAGE_VERSION "   history of %s\n", history_extent(history));
    print_changes(out, history, style);
    print_drifts(out, history, style);
    fprintf(out, "%s%s: %s.\n", history_watched(history).count ? "" : "\n",
            report_painted(style, same(word, "warn") ? SEVERITY_WARN : SEVERITY_NOTE, word),
            history_tally(history));
}
