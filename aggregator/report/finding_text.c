#include "aggregator/report/finding_text.h"

#include "common/blame.h"
#include "common/device_names.h"
#include "common/each.h"
#include "common/text.h"

enum { PLACES_IN_DETAIL = 2, SHORTEST_QUOTE = 16, LONGEST_COMPARED = 2000 };

const char *blame_text(const char *blame, Language language) {
    static const char *const texts[] = {
        [BLAME_DEVICE] = N_("the device"),
        [BLAME_NETWORK] = N_("the network"),
        [BLAME_NODE] = N_("the node"),
        [BLAME_JOB] = N_("the job, not the hardware"),
    };
    const char *text = texts[blame_from_name(blame)];
    return text ? translate(language, text) : "";
}

static char *ranges_text(const GPtrArray *names, int most, Language language) {
    g_autoptr(GArray) counts = g_array_new(FALSE, FALSE, sizeof(unsigned));
    g_autoptr(GPtrArray) groups = device_name_groups(names, counts);
    g_autoptr(GString) text = g_string_new(NULL);
    unsigned left = 0;
    for (unsigned i = 0; i < groups->len; i++) {
        if (i < (unsigned)most)
            g_string_append_printf(text, "%s%s", i ? ", " : "", (const char *)groups->pdata[i]);
        else
            left += g_array_index(counts, unsigned, i);
    }
    return left ? g_strdup_printf(translate(language, N_("%s and %u more")), text->str, left) : g_strdup(text->str);
}

char *listed_names_text(const cJSON *names, int most, Language language) {
    g_autoptr(GPtrArray) list = g_ptr_array_new();
    const cJSON *name;
    cJSON_ArrayForEach (name, names)
        if (cJSON_IsString(name))
            g_ptr_array_add(list, name->valuestring);
    return ranges_text(list, most, language);
}

char *rank_and_pid_text(const cJSON *place, Language language) {
    int rank = json_id(place, "rank"), pid = json_id(place, "pid");
    if (rank >= 0 && pid >= 0)
        return g_strdup_printf(translate(language, N_("rank %d, pid %d")), rank, pid);
    if (rank >= 0)
        return g_strdup_printf(translate(language, N_("rank %d")), rank);
    return pid >= 0 ? g_strdup_printf("pid %d", pid) : g_strdup("");
}

static char *place_text(const cJSON *place, Language language) {
    const char *name = json_string(place, "name", "");
    g_autofree char *process = rank_and_pid_text(place, language);
    return *process ? g_strdup_printf("%s (%s)", name, process) : g_strdup(name);
}

char *places_text(const cJSON *places, int most, Language language) {
    bool in_detail = cJSON_GetArraySize(places) <= PLACES_IN_DETAIL;
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    const cJSON *place;
    cJSON_ArrayForEach (place, places)
        g_ptr_array_add(names, in_detail ? place_text(place, language) : g_strdup(json_string(place, "name", "")));
    return ranges_text(names, most, language);
}

static char *duration_text(int seconds, Language language) {
    enum { MINUTE = 60, HOUR = 3600 };
    if (seconds < 2 * MINUTE)
        return g_strdup_printf(translate(language, N_("%d s")), seconds);
    int minutes = seconds / MINUTE + (seconds % MINUTE >= MINUTE / 2);
    if (seconds < 2 * HOUR)
        return g_strdup_printf(translate(language, N_("%d min")), minutes);
    return g_strdup_printf(translate(language, N_("%d h %d min")), minutes / MINUTE, minutes % MINUTE);
}

GString *next_sentence(GString *text, Language language) {
    return g_string_append(text, text->len && language == LANGUAGE_ENGLISH ? " " : "");
}

static void append_waiting(GString *text, const cJSON *impact, Language language) {
    int ranks = json_id(impact, "waiting_ranks"), seconds = json_id(impact, "waited_s");
    g_autofree char *waited = seconds > 0 ? duration_text(seconds, language) : NULL;
    if (ranks == 1 && waited)
        g_string_append_printf(text, translate(language, N_("1 rank waited %s.")), waited);
    else if (ranks == 1)
        g_string_append(text, translate(language, N_("1 rank gave up waiting.")));
    else if (ranks > 1 && waited)
        g_string_append_printf(text, translate(language, N_("%d ranks waited %s.")), ranks, waited);
    else if (ranks > 1)
        g_string_append_printf(text, translate(language, N_("%d ranks gave up waiting.")), ranks);
}

char *impact_text(const cJSON *impact, Language language) {
    GString *text = g_string_new(NULL);
    append_waiting(text, impact, language);
    int npus = json_id(impact, "idle_npus"), seconds = json_id(impact, "idle_s");
    g_autofree char *idle = seconds > 0 ? duration_text(seconds, language) : NULL;
    const char *since = json_string(impact, "idle_since", NULL);
    if (npus > 1 && idle)
        g_string_append_printf(next_sentence(text, language), translate(language, N_("%d NPUs stood idle for %s.")),
                               npus, idle);
    else if (npus > 1 && since) // only a live job still runs, and its times are in UTC
        g_string_append_printf(next_sentence(text, language),
                               translate(language, N_("%d NPUs have stood idle since %.19s UTC.")), npus, since);
    return g_string_free(text, FALSE);
}

char *history_text(const cJSON *history, Language language) {
    GString *text = g_string_new(NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const cJSON *place;
    cJSON_ArrayForEach (place, history) {
        const char *name = json_string(place, "name", ""), *latest = json_string(place, "latest_job", "");
        int jobs = json_id(place, "earlier_jobs");
        g_ptr_array_add(names, (void *)name);
        if (jobs > 0 && !*latest)
            g_string_append_printf(next_sentence(text, language),
                                   translate(language, N_("Earlier jobs that blamed %s: %d.")), name, jobs);
        else if (jobs == 1)
            g_string_append_printf(next_sentence(text, language),
                                   translate(language, N_("%s was blamed by 1 earlier job, %s.")), name, latest);
        else if (jobs > 1)
            g_string_append_printf(next_sentence(text, language),
                                   translate(language, N_("%s was blamed by %d earlier jobs, last by %s.")), name, jobs,
                                   latest);
    }
    if (names->len && !text->len) {
        g_autofree char *ranges = device_ranges(names);
        g_string_append_printf(text, translate(language, N_("No earlier job on record blamed %s.")), ranges);
    }
    return g_string_free(text, FALSE);
}

// "[ERROR] HCCL(2100,python3):2026-03-09-09:40:57.537.509 [task.cc:903] [2103]message", or "[task.cc:903]2103 message".
static Span without_cann_header(Span line) {
    Span module = span_after(span_until(line, "("), "] "), stamp = span_after(line, "):");
    if (!span_starts(line, "[") || !module.len || span_has(module, " ") || span_int(stamp, 0) <= 0)
        return line;
    Span rest = stamp;
    span_word(&rest);
    rest = span_trim(rest);
    if (!span_starts(rest, "[") || !span_has(span_until(rest, "]"), ":"))
        return line;
    rest = span_trim(span_after(rest, "]"));
    Span thread = span_skip(rest, span_starts(rest, "["));
    size_t digits = thread.len ? strspn(thread.at, "0123456789") : 0;
    if (digits && digits < thread.len && thread.at[digits] == (thread.at == rest.at ? ' ' : ']'))
        rest = span_trim(span_skip(thread, digits + 1));
    return rest.len ? rest : line;
}

// At how many places a run of its bytes is also in the summary.
static unsigned overlap(Span line, Span summary) {
    unsigned count = 0;
    for (size_t i = 0; i + SHORTEST_QUOTE <= MIN(line.len, LONGEST_COMPARED); i++)
        count += span_find(summary, (Span){line.at + i, SHORTEST_QUOTE}) != NULL;
    return count;
}

static void append_words(GString *text, Span line) {
    const char *separator = text->len ? " | " : "";
    for (Span word; (word = span_word(&line)).len; separator = " ")
        g_string_append_len(g_string_append(text, separator), word.at, (gssize)word.len);
}

static bool starts_with_tool(Span evidence) {
    Span command = span_basename(span_word(&evidence));
    return span_is(command, "hccn_tool") || span_is(command, "npu-smi");
}

static bool tells_of_trouble(Span line) {
    return span_has(line, "DOWN") || span_has(line, "Error Code") || span_has(line, "Fault");
}

char *decisive_line(const char *evidence, const char *summary) {
    g_autoptr(GString) all = g_string_new(NULL);
    Span rest = span_of(evidence), line, exception = SPAN_NONE, quoted = SPAN_NONE;
    Span quoting = {summary, MIN(strlen(summary), LONGEST_COMPARED)};
    unsigned longest = 0;
    // What a tool printed starts with the command, and its heading says little.
    bool is_heading = starts_with_tool(rest);
    for (bool after_frame = false; span_split(&rest, '\n', &line);) {
        bool is_indented = span_starts(line, " ");
        line = without_cann_header(span_trim(line));
        if (span_has(line, "Fatal Python error: "))
            return g_strndup(line.at, line.len);
        if (span_starts(line, "File \"")) {
            after_frame = true;
        } else if (after_frame && line.len && !is_indented) {
            exception = line;
            after_frame = false;
        }
        unsigned shared = overlap(line, quoting);
        quoted = shared > longest ? line : quoted;
        longest = MAX(longest, shared);
        if (is_heading && all->len && line.len && tells_of_trouble(line)) {
            g_string_truncate(all, 0);
            is_heading = false;
        }
        append_words(all, line);
    }
    Span best = exception.len ? exception : quoted;
    return best.len ? g_strndup(best.at, best.len) : g_strdup(all->str);
}
