#include "aggregator/report/progress_text.h"

#include <math.h>

#include "aggregator/report/finding_text.h"

enum { BARS_IN_REPORT = 16, MOST_RANGES = 3, RANGES_BYTES = 60 };

static double number_of(const cJSON *object, const char *key) {
    const cJSON *number = json_get(object, key);
    return cJSON_IsNumber(number) ? number->valuedouble : 0;
}

char *step_text(const cJSON *progress) {
    long long step = json_int(progress, "step", -1), total = json_int(progress, "total", -1);
    return step < 0    ? g_strdup("")
           : total > 0 ? g_strdup_printf("%lld/%lld", step, total)
                       : g_strdup_printf("%lld", step);
}

static char *seconds_text(double seconds) {
    g_autofree char *number = g_strdup_printf(seconds >= 1000 ? "%.0f" : "%.3g", seconds);
    return seconds > 0 ? g_strdup_printf(_("%s s"), number) : g_strdup("");
}

char *step_time_text(const cJSON *progress) {
    return seconds_text(number_of(progress, "step_s"));
}

// Scaled to twice the usual time, so that a steady job is flat and one checkpoint does not flatten the rest.
char *step_history_text(const cJSON *progress, int most) {
    static const char *const bars[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    const cJSON *history = json_get(progress, "history"), *point;
    int count = cJSON_GetArraySize(history), at = 0, summed = 0, last = G_N_ELEMENTS(bars) - 1;
    double usual_s = number_of(progress, "usual_step_s"), sum_s = 0;
    GString *text = g_string_new(NULL);
    cJSON_ArrayForEach (point, history) {
        sum_s += number_of(point, "step_s");
        summed++;
        at++;
        if (count < 2 || usual_s <= 0 || at * most / count == (at - 1) * most / count)
            continue;
        g_string_append(text, bars[lround(CLAMP(sum_s / summed / usual_s * 4 - 1, 0, last))]);
        sum_s = summed = 0;
    }
    return g_string_free(text, FALSE);
}

char *progress_text(const cJSON *progress) {
    g_autofree char *step = step_text(progress), *time = step_time_text(progress);
    g_autofree char *history = step_history_text(progress, BARS_IN_REPORT);
    if (!*step)
        return g_strdup("");
    return *time ? g_strchomp(g_strdup_printf(_("step %s, %s a step  %s"), step, time, history))
                 : g_strdup_printf(_("step %s"), step);
}

static char *group_text(const cJSON *group) {
    int count = json_id(group, "count");
    const cJSON *places = json_get(group, "places");
    const char *ranks = json_string(group, "rank_ranges", "");
    if (count > 2 && *ranks)
        return strlen(ranks) > RANGES_BYTES ? g_strdup_printf(_("ranks %.60s..."), ranks)
                                            : g_strdup_printf(_("ranks %s"), ranks);
    g_autofree char *listed = places_text(places, MOST_RANGES, language_get());
    int more = count - cJSON_GetArraySize(places);
    return more > 0 ? g_strdup_printf(_("%s and %u more"), listed, (unsigned)more) : g_steal_pointer(&listed);
}

// An installed package is known by its own name.
static char *frame_line(const cJSON *frame) {
    Span file = span_of(json_string(frame, "file", "")), in_package = span_after(file, "-packages/");
    Span in_library = span_after(span_after(file, "/lib/python3"), "/");
    return g_strdup_printf("%s (%s:%d)", json_string(frame, "function", ""), in_package.at ?: in_library.at ?: file.at, json_id(frame, "line"));
}

static void write_group(Sheet *sheet, const cJSON *group, int most_frames) {
    int count = json_id(group, "count");
    g_autofree char *who = group_text(group);
    const char *doing = json_string(group, "doing", "");
    g_autofree char *heading =
        count == 1 ? g_strdup_printf(_("1 rank: %s"), doing) : g_strdup_printf(_("%d ranks: %s"), count, doing);
    sheet_blank_line(sheet);
    sheet_entry(sheet,
                &(SheetEntry){.text = heading, .tone = cJSON_IsTrue(json_get(group, "odd")) ? TONE_BAD : TONE_LABEL});
    sheet_row(sheet, "", who);
    const cJSON *frames = json_get(group, "stack"), *frame;
    int left = most_frames;
    cJSON_ArrayForEach (frame, frames) {
        g_autofree char *line = left-- > 0 ? frame_line(frame) : NULL;
        sheet_entry(sheet, &(SheetEntry){"", line, .kind = ENTRY_PATH});
    }
    if (left < 0)
        sheet_rowf(sheet, "", _("and %d more"), -left);
}

void stacks_write(Sheet *sheet, const cJSON *stacks, int most_frames) {
    enum { FRAME_INDENT = 4 };
    const cJSON *groups = json_get(stacks, "groups"), *group;
    if (!groups)
        return;
    Sheet narrow = *sheet;
    narrow.value_indent = FRAME_INDENT;
    g_autofree char *taken =
        g_strdelimit(g_strndup(json_string(stacks, "taken", ""), strlen("2026-01-01T10:30:36")), "T", ' ');
    g_autofree char *opening = g_strdup_printf(_("Taken at %s UTC, the innermost frame first."), taken);
    sheet_paragraph(&narrow, opening);
    cJSON_ArrayForEach (group, groups)
        write_group(&narrow, group, most_frames);
    if (json_id(stacks, "groups_left_out") > 0) {
        g_autofree char *rest =
            g_strdup_printf(_("%d groups of middling size are left out."), json_id(stacks, "groups_left_out"));
        sheet_blank_line(&narrow);
        sheet_paragraph(&narrow, rest);
    }
}

static int percent_of(const cJSON *object, const char *key) {
    return (int)lround(100 * CLAMP(number_of(object, key), 0, 1));
}

static void write_share(Sheet *sheet, const char *label, const cJSON *rank) {
    g_autofree char *process = rank_and_pid_text(rank, language_get());
    g_autofree char *line = frame_line(json_get(rank, "frame"));
    bool has_extra = cJSON_IsObject(json_get(rank, "frame")) && cJSON_IsTrue(json_get(rank, "slow"));
    g_autofree char *extra =
        has_extra ? g_strdup_printf(_("; %d%% more in %s"), percent_of(rank, "extra_share"), line) : g_strdup("");
    sheet_rowf(sheet, label, "%d%%  %s (%s)%s", percent_of(rank, "wait_share"), json_string(rank, "name", ""), process,
               extra);
}

void samples_write(Sheet *sheet, const cJSON *samples) {
    enum { LISTED_RANKS = 8 };
    const cJSON *ranks = json_get(samples, "ranks");
    if (!ranks)
        return;
    sheet_paragraph(sheet, json_string(samples, "summary", ""));
    if (!ranks->child)
        return;
    sheet_blank_line(sheet);
    sheet_rowf(sheet, _("Sampled"), _("for %d s; the median rank waits %d%% of the time"), json_id(samples, "span_s"),
               percent_of(samples, "median_wait_share"));
    const cJSON *rank;
    int listed = 0;
    cJSON_ArrayForEach (rank, ranks)
        if (listed++ < LISTED_RANKS)
            write_share(sheet, listed == 1 ? _("Least waiting") : "", rank);
}
