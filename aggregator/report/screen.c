#include "aggregator/report/screen.h"

#include "aggregator/report/finding_text.h"
#include "aggregator/report/progress_text.h"
#include "aggregator/report/render.h"
#include "aggregator/report/table_rows.h"

enum {
    VALUE_INDENT = 14,
    MOST_RANGES = 4,
    MOST_FURTHER_FINDINGS = 3,
    MOST_SLOW_KINDS = 3,
    FURTHER_ROWS = 2,
    FURTHER_ACTION_ROWS = 5
};

// Longer lists of names give way to a count.
enum { WIDEST_NODES = 40, WIDEST_WAITERS = 110 };

// In the order in which they are printed.
typedef enum {
    ROW_OPENING,
    ROW_WHERE,
    ROW_AT_FAULT,
    ROW_ACTION,
    ROW_EVIDENCE,
    ROW_ORIGIN,
    ROW_FILE,
    ROW_IMPACT,
    ROW_WAITING,
    ROW_HISTORY,
    ROW_SEEN,
    // Further findings come here.
    ROW_SPEED,
    ROW_PROGRESS,
    ROW_INSTANCES,
    ROW_EARLIER,
    ROW_UNREAD,
    ROW_NOTES,
    ROW_JOB,
    ROW_READ,
    ROW_FOOTER,
    ROW_COUNT,
} Row;

// The rows of the screen are handed out in this order, until none is left. Each step lets an entry grow to so many.
static const struct {
    Row row;
    int rows;
} SHARES[] = {
    {ROW_OPENING, 3}, {ROW_WHERE, 3},   {ROW_AT_FAULT, 1}, {ROW_ACTION, 3},    {ROW_EVIDENCE, 2}, {ROW_FILE, 3},
    {ROW_IMPACT, 2},  {ROW_HISTORY, 1}, {ROW_UNREAD, 1},   {ROW_INSTANCES, 2}, {ROW_EARLIER, 1},  {ROW_READ, 1},
    {ROW_SPEED, 2},   {ROW_SEEN, 3},    {ROW_ACTION, 6},   {ROW_OPENING, 5},   {ROW_PROGRESS, 1}, {ROW_ORIGIN, 2},
    {ROW_WAITING, 2}, {ROW_JOB, 1},     {ROW_NOTES, 1},    {ROW_FOOTER, 1},    {ROW_EVIDENCE, 4}, {ROW_ACTION, 9},
    {ROW_OPENING, 7}, {ROW_UNREAD, 2},  {ROW_READ, 2},     {ROW_HISTORY, 2},   {ROW_NOTES, 4},    {ROW_SPEED, 3},
    {ROW_JOB, 2},
};

typedef struct {
    SheetEntry entries[ROW_COUNT]; // `most_rows` is 0 for one that is left out
    GPtrArray *texts;              // owns theirs
} Screen;

// Takes the text over.
static SheetEntry *put(Screen *screen, Row row, const char *label, char *text) {
    g_ptr_array_add(screen->texts, text);
    screen->entries[row] = (SheetEntry){label, .text = text};
    return &screen->entries[row];
}

static GString *next_item(GString *text, const char *separator) {
    return g_string_append(text, text->len ? separator : "");
}

static char *at_fault_text(const cJSON *finding) {
    const char *blame = blame_text(json_string(finding, "blame", ""), language_get());
    const char *code = json_string(finding, "code", NULL);
    // A report of the first release does not say.
    if (!*blame && json_get(finding, "blame"))
        blame = _("not known");
    return code && *blame ? g_strdup_printf(_("%s (fault %s)"), blame, code) : g_strdup(blame);
}

// A console may tell the rank or the pid where no device is blamed, or where the device's own are not known.
static char *where_text(const cJSON *finding) {
    const cJSON *devices = json_get(finding, "devices"),
                *evidence = cJSON_GetArrayItem(json_get(finding, "evidence"), 0);
    g_autofree char *process = rank_and_pid_text(finding, language_get());
    const char *seen_on = json_string(evidence, "device", "");
    if (!*process && !cJSON_GetArraySize(devices) && strstr(json_string(finding, "summary", ""), seen_on))
        return g_strdup(seen_on);
    if (!*process || cJSON_GetArraySize(devices) > 1)
        return row_culprits(finding, MOST_RANGES);
    const char *name = cJSON_GetStringValue(cJSON_GetArrayItem(devices, 0)) ?: json_string(evidence, "device", NULL);
    return name ? g_strdup_printf("%s (%s)", name, process) : g_steal_pointer(&process);
}

static SheetEntry where_entry(const cJSON *finding, GPtrArray *texts) {
    const cJSON *candidates = json_get(finding, "candidates");
    bool is_open = cJSON_GetArraySize(candidates) && !cJSON_GetArraySize(json_get(finding, "devices"));
    char *text = is_open ? places_text(candidates, MOST_RANGES, language_get()) : where_text(finding);
    g_ptr_array_add(texts, text);
    return (SheetEntry){is_open ? _("Candidates") : _("Where"), .text = text};
}

static void put_opening(Screen *screen, const cJSON *verdict, bool is_slow) {
    g_autofree char *opening = row_opening(verdict);
    char *text = is_slow ? g_strdup_printf(_("%s But something slows the job."), opening) : g_strdup(opening);
    put(screen, ROW_OPENING, NULL, text)->tone = is_slow ? TONE_WARNING : row_opening_tone(verdict);
}

static void put_finding(Screen *screen, const cJSON *finding) {
    const cJSON *evidence = cJSON_GetArrayItem(json_get(finding, "evidence"), 0);
    screen->entries[ROW_WHERE] = where_entry(finding, screen->texts);
    put(screen, ROW_AT_FAULT, _("At fault"), at_fault_text(finding));
    put(screen, ROW_ACTION, _("Action"), row_action(finding))->kind = ENTRY_ADVICE;
    put(screen, ROW_EVIDENCE, _("Evidence"),
        decisive_line(json_string(evidence, "text", ""), json_string(finding, "summary", "")));
    put(screen, ROW_ORIGIN, _("From"), row_origin(evidence));
    put(screen, ROW_FILE, _("File"), g_strdup(json_string(evidence, "file", "")))->kind = ENTRY_PATH;
    put(screen, ROW_HISTORY, _("History"), history_text(json_get(finding, "history"), language_get()));
}

// The faults in the logs of a job for which no finding accounts.
static char *seen_text(const cJSON *report) {
    GString *text = g_string_new(NULL);
    const cJSON *faults = json_get(json_get(report, "Knowledge_Graph"), "fault"), *fault;
    cJSON_ArrayForEach (fault, faults)
        if (cJSON_GetArraySize(json_get(fault, "fault_source")))
            g_string_append(next_item(text, _("; ")), json_string(fault, "cause_en", json_string(fault, "code", "")));
    if (text->len)
        g_string_prepend(text, _("Not shown to have ended the job: "));
    return g_string_free(text, FALSE);
}

static char *earlier_text(const cJSON *verdict) {
    const cJSON *attempts = json_get(verdict, "attempts"), *attempt, *latest = NULL;
    int own = json_id(verdict, "attempt"), failed = 0;
    cJSON_ArrayForEach (attempt, attempts) {
        const char *state = json_string(attempt, "state", "");
        if (json_id(attempt, "attempt") < own && !g_str_equal(state, "healthy") && !g_str_equal(state, "cancelled")) {
            latest = attempt;
            failed++;
        }
    }
    if (!latest)
        return g_strdup("");
    int number = json_id(latest, "attempt");
    g_autofree char *devices = listed_names_text(json_get(latest, "devices"), 1, language_get());
    g_autofree char *which =
        *devices ? g_strdup_printf("--attempt %d (%s)", number, devices) : g_strdup_printf("--attempt %d", number);
    return failed == 1 ? g_strdup_printf(_("1 attempt failed: see %s"), which)
                       : g_strdup_printf(_("%d attempts failed: see %s"), failed, which);
}

static char *unread_text(const cJSON *verdict) {
    GString *text = g_string_new(NULL);
    const cJSON *gaps = json_get(verdict, "gaps");
    g_autofree char *unheard = listed_names_text(json_get(verdict, "unheard_nodes"), 2, language_get());
    if (*unheard)
        g_string_append_printf(text, _("nothing from %s"), unheard);
    int count = cJSON_GetArraySize(gaps);
    const cJSON *gap = cJSON_GetArrayItem(gaps, 0);
    // A whole path would leave no room for the reason.
    Span name = span_basename(span_of(json_string(gap, "file", "")));
    g_autofree char *first = row_gap(gap, name.at);
    if (count == 1)
        g_string_append(next_item(text, _("; ")), first);
    else if (count)
        g_string_append_printf(next_item(text, _("; ")), _("%d gaps, such as %s"), count, first);
    return g_string_free(text, FALSE);
}

static char *notes_text(const cJSON *verdict) {
    GString *text = g_string_new(NULL);
    const cJSON *notes = json_get(verdict, "notes"), *note;
    cJSON_ArrayForEach (note, notes)
        if (cJSON_IsString(note))
            g_string_append(next_sentence(text, language_get()), note->valuestring);
    return g_string_free(text, FALSE);
}

static char *job_text(const cJSON *verdict) {
    GString *text = g_string_new(json_string(verdict, "job", NULL));
    const char *name = json_string(verdict, "job_name", NULL), *owner = json_string(verdict, "owner", NULL);
    const char *instance = json_string(verdict, "instance", NULL), *comma = _(", ");
    int ranks = json_id(verdict, "ranks"), attempts = cJSON_GetArraySize(json_get(verdict, "attempts"));
    g_autofree char *nodes = listed_names_text(json_get(verdict, "nodes"), 2, language_get());
    int node_count = cJSON_GetArraySize(json_get(verdict, "nodes"));
    if (node_count > 1 && strlen(nodes) > WIDEST_NODES) {
        g_free(nodes);
        nodes = g_strdup_printf(_("%d servers"), node_count);
    }
    if (name)
        g_string_append(next_item(text, comma), name);
    if (owner)
        g_string_append_printf(next_item(text, comma), _("owner %s"), owner);
    if (instance)
        g_string_append_printf(next_item(text, comma), _("instance %s"), instance);
    if (attempts > 1)
        g_string_append_printf(next_item(text, comma), _("attempt %d of %d"), json_id(verdict, "attempt"), attempts);
    if (ranks == 1)
        g_string_append_printf(next_item(text, comma), _("1 rank on %s"), nodes);
    else if (ranks > 1)
        g_string_append_printf(next_item(text, comma), _("%d ranks on %s"), ranks, nodes);
    return g_string_free(text, FALSE);
}

static char *instances_text(const cJSON *reports) {
    g_autoptr(cJSON) failed = cJSON_CreateArray();
    int count = 0;
    const cJSON *report;
    cJSON_ArrayForEach (report, reports) {
        const char *name = json_string(json_get(report, "Verdict"), "instance", NULL);
        count += name != NULL;
        if (name && report_shows_fault(report))
            cJSON_AddItemToArray(failed, cJSON_CreateString(name));
    }
    if (count < 2)
        return g_strdup("");
    g_autofree char *names = listed_names_text(failed, MOST_RANGES, language_get());
    return failed->child ? g_strdup_printf(_("%d of %d failed: %s"), cJSON_GetArraySize(failed), count, names)
                         : g_strdup_printf(_("none of %d failed"), count);
}

static char *input_text(const cJSON *input) {
    g_autofree char *read = row_read(input);
    const cJSON *first = cJSON_GetArrayItem(json_get(input, "left_out"), 0);
    if (!first)
        return g_steal_pointer(&read);
    int count = json_id(input, "left_out_count");
    g_autofree char *example = g_strdup_printf(_("%s: %s"), span_basename(span_of(json_string(first, "file", ""))).at,
                                               json_string(first, "reason", ""));
    return count > 1 ? g_strdup_printf(_("%s; left out %d, such as %s"), read, count, example)
                     : g_strdup_printf(_("%s; left out %s"), read, example);
}

static const char *const SLOW_SECTIONS[] = {"Node_Anomaly", "Net_Congestion"};

// The faults that have details, of both sections.
static GPtrArray *slow_faults(const cJSON *report) {
    GPtrArray *found = g_ptr_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(SLOW_SECTIONS); i++) {
        const cJSON *faults = json_get(json_get(report, SLOW_SECTIONS[i]), "fault"), *fault;
        cJSON_ArrayForEach (fault, faults)
            if (cJSON_GetArraySize(json_get(fault, "fault_details")))
                g_ptr_array_add(found, (void *)fault);
    }
    return found;
}

bool screen_has_slowness(const cJSON *report) {
    g_autoptr(GPtrArray) slow = slow_faults(report);
    return slow->len;
}

// Also gives the number of places: a detail has a line for each port of its node.
static char *first_slow_place(const cJSON *fault) {
    const cJSON *details = json_get(fault, "fault_details"), *detail;
    int count = 0;
    cJSON_ArrayForEach (detail, details)
        count += MAX(cJSON_GetArraySize(json_get(detail, "ports")), 1);
    Span line = span_until(span_of(json_string(details->child, "summary", "")), "\n");
    g_autofree char *first = g_strndup(line.at, line.len);
    return count > 1 ? g_strdup_printf(_("In %d places, such as: %s"), count, first) : g_steal_pointer(&first);
}

// What was not checked, or which switches are congested. Beside a fault, slowness gets no more than this row.
static char *speed_text(const cJSON *report, const GPtrArray *slow, bool has_fault) {
    GString *text = g_string_new(NULL);
    for (unsigned i = 0; has_fault && i < slow->len; i++) {
        g_autofree char *place = first_slow_place(slow->pdata[i]);
        g_string_append(next_sentence(text, language_get()), place);
    }
    bool was_checked = false;
    for (size_t i = 0; i < G_N_ELEMENTS(SLOW_SECTIONS); i++) {
        const cJSON *section = json_get(report, SLOW_SECTIONS[i]);
        const char *note = json_string(section, "err_msgs", json_string(section, "note", NULL));
        was_checked |= section && !note;
        if (note)
            g_string_append(next_sentence(text, language_get()), note);
    }
    if (was_checked && !slow->len)
        g_string_append(next_sentence(text, language_get()), _("No check found anything that slows the job."));
    return g_string_free(text, FALSE);
}

static char *waiters_text(const cJSON *devices) {
    for (int most = MOST_RANGES;; most--) {
        g_autofree char *text = listed_names_text(devices, most, language_get());
        if (most == 1 || strlen(text) <= WIDEST_WAITERS)
            return g_steal_pointer(&text);
    }
}

static void put_context(Screen *screen, const cJSON *verdict) {
    const cJSON *impact = json_get(verdict, "impact");
    put(screen, ROW_IMPACT, _("Impact"), impact_text(impact, language_get()));
    put(screen, ROW_WAITING, _("Who waited"), waiters_text(json_get(impact, "waiting_devices")));
    put(screen, ROW_PROGRESS, _("Progress"), progress_text(json_get(verdict, "progress")));
    put(screen, ROW_EARLIER, _("Earlier"), earlier_text(verdict));
    put(screen, ROW_UNREAD, _("Not read"), unread_text(verdict));
    put(screen, ROW_NOTES, _("Note"), notes_text(verdict));
    put(screen, ROW_JOB, _("Job"), job_text(verdict));
    put(screen, ROW_READ, _("Read"), input_text(json_get(verdict, "input")));
}

static int rows_of(const Sheet *sheet, const SheetEntry *entry) {
    g_autoptr(GString) scratch = g_string_new(NULL);
    Sheet trial = *sheet;
    trial.text = scratch;
    return sheet_entry(&trial, entry);
}

static void share_rows(Screen *screen, const Sheet *sheet, int left) {
    int taken[ROW_COUNT] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(SHARES); i++) {
        Row row = SHARES[i].row;
        SheetEntry grown = screen->entries[row];
        for (grown.most_rows = MIN(SHARES[i].rows, taken[row] + left); grown.most_rows > taken[row];
             grown.most_rows--) {
            int rows = rows_of(sheet, &grown);
            if (rows - taken[row] > left)
                continue;
            left -= rows - taken[row];
            taken[row] = rows;
            screen->entries[row] = grown;
            break;
        }
    }
}

static void write_rows(Sheet *sheet, const Screen *screen, Row first, Row end) {
    for (Row row = first; row < end; row++)
        if (screen->entries[row].most_rows)
            sheet_entry(sheet, &screen->entries[row]);
}

static void write_further_finding(Sheet *sheet, const cJSON *finding, GPtrArray *texts) {
    g_autofree char *opening = row_opening(finding), *action = row_action(finding);
    SheetEntry where = where_entry(finding, texts);
    where.most_rows = 1;
    sheet_blank_line(sheet);
    sheet_entry(sheet, &(SheetEntry){_("Also"), opening, .tone = row_opening_tone(finding), .most_rows = FURTHER_ROWS});
    sheet_entry(sheet, &where);
    sheet_entry(sheet, &(SheetEntry){_("Action"), action, ENTRY_ADVICE, .most_rows = FURTHER_ACTION_ROWS});
}

static void write_slow_fault(Sheet *sheet, const cJSON *fault) {
    const char *advice = cJSON_GetStringValue(cJSON_GetArrayItem(json_get(fault, "suggestion_en"), 0));
    g_autofree char *text = first_slow_place(fault);
    sheet_blank_line(sheet);
    sheet_entry(sheet, &(SheetEntry){_("Slow"), text, .most_rows = FURTHER_ROWS + 1});
    sheet_entry(sheet, &(SheetEntry){_("Action"), advice, ENTRY_ADVICE, .most_rows = FURTHER_ACTION_ROWS});
}

// Beside a fault they would only distract.
static void write_warnings(Sheet *sheet, const cJSON *warnings) {
    enum { WARNING_ROWS = 6 };
    const cJSON *warning;
    cJSON_ArrayForEach (warning, warnings) {
        if (cJSON_IsTrue(json_get(warning, "tentative")))
            continue;
        g_autofree char *action = row_action(warning);
        sheet_blank_line(sheet);
        sheet_entry(sheet, &(SheetEntry){_("Warning"), json_string(warning, "summary", ""), .most_rows = WARNING_ROWS});
        sheet_entry(sheet, &(SheetEntry){_("Action"), action, ENTRY_ADVICE, .most_rows = FURTHER_ACTION_ROWS});
    }
}

static void write_further(Sheet *sheet, const cJSON *findings, const GPtrArray *slow, GPtrArray *texts) {
    int further = MAX(cJSON_GetArraySize(findings) - 1, 0);
    for (int i = 1; i <= MIN(further, MOST_FURTHER_FINDINGS); i++)
        write_further_finding(sheet, cJSON_GetArrayItem(findings, i), texts);
    for (unsigned i = 0; i < MIN(slow->len, MOST_SLOW_KINDS); i++)
        write_slow_fault(sheet, slow->pdata[i]);
    int left = MAX(further - MOST_FURTHER_FINDINGS, 0) + MAX((int)slow->len - MOST_SLOW_KINDS, 0);
    if (left)
        sheet_rowf(sheet, _("Also"), _("%d more: see --full"), left);
    if (further || slow->len)
        sheet_blank_line(sheet);
}

void screen_write(Sheet *sheet, const cJSON *report, const cJSON *instances) {
    const cJSON *verdict = json_get(report, "Verdict"), *findings = json_get(verdict, "findings");
    const cJSON *first = cJSON_GetArrayItem(findings, 0);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free), slow = slow_faults(report);
    Screen screen = {.texts = texts};
    sheet->value_indent = VALUE_INDENT;
    put_opening(&screen, verdict, !first && slow->len);
    if (first)
        put_finding(&screen, first);
    if (first || *put(&screen, ROW_SEEN, _("Logged"), seen_text(report))->text)
        put(&screen, ROW_FOOTER, NULL,
            g_strdup(cJSON_IsObject(json_get(verdict, "stacks"))
                         ? _("--full shows all evidence, every rank's stack and the timeline.")
                         : _("--full shows all evidence, every fault and the timeline.")));
    put(&screen, ROW_SPEED, _("Speed"), speed_text(report, slow, first));
    if (first)
        g_ptr_array_set_size(slow, 0);
    put(&screen, ROW_INSTANCES, _("Instances"), instances_text(instances));
    put_context(&screen, verdict);
    share_rows(&screen, sheet, SCREEN_ROWS - (first != NULL));

    write_rows(sheet, &screen, ROW_OPENING, ROW_WHERE);
    if (first)
        sheet_blank_line(sheet);
    write_rows(sheet, &screen, ROW_WHERE, ROW_SPEED);
    if (!first)
        write_warnings(sheet, json_get(verdict, "warnings"));
    write_further(sheet, findings, slow, texts);
    write_rows(sheet, &screen, ROW_SPEED, ROW_COUNT);
}
