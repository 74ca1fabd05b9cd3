/* A history as one page: what drifts, the changes, and small plots of every part. */
#include <math.h>

#include "config.h"
#include "report/history.h"
#include "report/html.h"
#include "util/clock.h"
#include "util/hostlist.h"

enum {
    MOST_DRIFTING = 200,
    MOST_CHANGES = 10000,
    MOST_PARTS = 2000,
    PLOT_WIDTH = 100,
    PLOT_HEIGHT = 24
};

/* clang-format off */
static const char STYLE[] =
    "svg{display:block;width:100px;height:24px;overflow:visible}"
    "polyline{fill:none;stroke:#4a6b94;stroke-width:1.5;vector-effect:non-scaling-stroke}"
    ".list svg{margin-left:auto}.warn polyline{stroke:#1c2430}"
    "figure{display:inline-block;vertical-align:top;width:300px;margin:10px 28px 4px 0;font-size:13px}"
    "figure svg{width:300px;height:72px;margin-bottom:4px;background:#fff;outline:1px solid #d5dae1}"
    "figure polyline{stroke-width:2}figure small{display:flex;justify-content:space-between}";
/* clang-format on */

static void print_point(FILE *out, Point point, Point low, Point high)
{
    fprintf(out, "%.1f,%.1f ", PLOT_WIDTH * (point.time - low.time) / fmax(high.time - low.time, 1),
            PLOT_HEIGHT - 1 -
                (PLOT_HEIGHT - 2) * (point.value - low.value) / (high.value - low.value));
}

/* All plots span the same time. The least height keeps noise from looking like a trend. */
static void print_plot(FILE *out, const History *history, const Series *series, size_t figure)
{
    static const double least_height[] = {
        [NATURE_MEMORY] = 0.1, [NATURE_PRODUCT] = 0.2, [NATURE_TRANSFER] = 0.5,
        [NATURE_WEAR] = 10,    [NATURE_DAMAGE] = 4,    [NATURE_CHATTER] = 1000};
    bool rate = followed_is_rate(figure);
    Point low = {history->first_time, series->points[0].value}, high = {history->last_time, 0};
    for (size_t i = 0; i < series_points(series); i++) {
        low.value = fmin(low.value, series->points[i].value);
        high.value = fmax(high.value, series->points[i].value);
    }
    double least = least_height[followed[figure].nature];
    if (rate) {
        low.value = fmin(low.value, high.value * (1 - least) - 1e-9);
    } else {
        low.value = series->first.value;
        high.value = fmax(series->last.value, low.value + least);
    }
    fprintf(out, "<svg viewBox='0 0 %d %d'><polyline points='", PLOT_WIDTH, PLOT_HEIGHT);
    if (!rate)
        print_point(out, series->first, low, high);
    for (size_t i = 0; i < series_points(series); i++)
        print_point(out, series->points[i], low, high);
    if (!rate)
        print_point(out, series->last, low, high);
    fputs("'/></svg>", out);
}

static void print_drifting(FILE *out, const History *history)
{
    Groups drifting = history_drifting(history);
    for (size_t i = 0; i < drifting.count && i < MOST_DRIFTING; i++) {
        const Part *part = drifting.at[i]->data;
        fprintf(out, "<article class=warn><p><b>WARN drift</b> %s: %s <small>%s</small></p>",
                html_text(part->host), html_text(part_title(part)), html_text(part->known.model));
        EACH (item, drifting.at[i]->items) {
            const Change *change = item;
            fputs("<figure>", out);
            print_plot(out, history, part->series[change->figure], change->figure);
            fprintf(out, "<small><span>%.10s</span><span>%.10s</span></small>%s</figure>",
                    time_text(history->first_time), time_text(history->last_time),
                    html_text(change->text));
        }
        fputs("</article>\n", out);
    }
    if (drifting.count > MOST_DRIFTING)
        fprintf(out, "<p>And %zu more, in the JSON.</p>\n", drifting.count - MOST_DRIFTING);
}

static void print_changes(FILE *out, const History *history)
{
    FoldList folds = history_fold(history, true);
    if (!folds.count)
        return;
    fputs("<h2>Changes</h2>", out);
    html_list_begin(out, split("node,first seen,part,kind,change", ","));
    for (size_t i = 0; i < folds.count && i < MOST_CHANGES; i++) {
        const Fold *fold = folds.at[i];
        fprintf(out, "<tr class=%s>", severity_name(fold->first->severity));
        html_cell(out, "w", hostlist_fold(fold->hosts), NULL);
        html_cell(out, NULL, fold_days(fold), NULL);
        html_cell(out, NULL, fold_where(fold), NULL);
        html_cell(out, NULL, change_kind_name(fold->first->kind), NULL);
        html_cell(out, "w", change_sentence(fold->first), NULL);
        fputc('\n', out);
    }
    html_list_end(out);
    if (folds.count > MOST_CHANGES)
        fprintf(out, "<p>And %zu more, in the JSON.</p>\n", folds.count - MOST_CHANGES);
}

/* A count that no part has gained would be a column of flat lines. */
static bool is_plotted(const History *history, size_t figure)
{
    EACH (part, history->parts) {
        const Series *series = part->series[figure];
        if (series && series->count > 1 && (followed_is_rate(figure) || series->rises > 0))
            return true;
    }
    return false;
}

static void print_figure(FILE *out, const History *history, const Part *part, size_t figure)
{
    const Series *series = part->series[figure];
    if (!series || series->count < 2) {
        fputs("<td>", out);
        return;
    }
    Ends ends = series_ends(series);
    double percent = ends.before > 0 ? 100 * (ends.after / ends.before - 1) : 0;
    if (followed_is_rate(figure))
        fprintf(out, "<td class=n data-k=%.2f>%s (%+.1f%%)", percent, report_rate(ends.after),
                percent);
    else
        fprintf(out, "<td class=n data-k=%.0f>%.0f (+%.0f)", series->rises, series->last.value,
                series->rises);
    print_plot(out, history, series, figure);
}

static void print_parts(FILE *out, const History *history)
{
    Texts headings = split("node,part\nserial", ",");
    bool plotted[FOLLOWED_COUNT], all = history->parts.count <= MOST_PARTS;
    for (size_t i = 0; i < FOLLOWED_COUNT; i++)
        if ((plotted[i] = is_plotted(history, i)))
            APPEND(headings,
                   format(">%s\n%s", followed_reading(i)->title, followed_reading(i)->unit));
    if (headings.count == 2)
        return;
    fprintf(out,
            "<h2>Parts</h2><p><small>The latest value, and its change since the first reports, "
            "by which a column sorts.%s</small></p>",
            all ? "" : " Of so many parts only those that drift are listed; the JSON has all.");
    html_list_begin(out, headings);
    EACH (part, history->parts) {
        if (!all && !part->drifting)
            continue;
        fputs(part->drifting ? "<tr class=warn>" : "<tr>", out);
        html_cell(out, NULL, part->host, part->installed ? NULL : "no longer there");
        html_cell(out, NULL, part_label(part), part->known.serial);
        for (size_t i = 0; i < FOLLOWED_COUNT; i++)
            if (plotted[i])
                print_figure(out, history, part, i);
        fputc('\n', out);
    }
    html_list_end(out);
}

void history_html(FILE *out, const History *history, Style style)
{
    (void)style;
    const char *word = history_word(history);
    Texts watched = history_watched(history);
    html_begin(out, format("gpumuster history: %s", report_shouted(word)), STYLE);
    fprintf(out,
            "<header class=%s><h1>%s: %s</h1><p>History of %s. <small>gpumuster " PACKAGE_VERSION
            "</small></p>",
            word, report_shouted(word), history_tally(history), history_extent(history));
    if (watched.count)
        fprintf(out, "<p>Nodes to watch: <code>%s</code></p>", html_text(hostlist_quote(watched)));
    fputs("</header>\n", out);
    print_drifting(out, history);
    print_changes(out, history);
    fputs(history->unread.count ? "<h2>Not read</h2><ul>" : "", out);
    EACH (unread, history->unread)
        fprintf(out, "<li>%s: %s</li>", html_text(unread->file), html_text(unread->error));
    fputs(history->unread.count ? "</ul>\n" : "", out);
    print_parts(out, history);
    fputs("</html>\n", out);
}
