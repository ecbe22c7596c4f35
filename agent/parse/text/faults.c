#include "agent/parse/text/faults.h"

#include "agent/parse/regex.h"
#include "agent/parse/text/console.h"
#include "agent/parse/text/fault_lines.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"

#define MINDIO_REPAIRED "Mindio do repair operation ok"
#define TRAINING_FINISHED                                                                                              \
    "[after training is done]", "***** train metrics *****", "{'train_runtime':", "Training completed. Do not forget"
#define WORK_DONE                                                                                                      \
    "raining complete", "raining finished", "Training Over", "Final validation", "Processed prompts",                  \
        "Shutting down FastAPI"
#define ERROR_LEVELS "[error]", "error: ", "ERR: ", "FATAL", "CRITICAL"

// The last is how grep colours a match, which may split a keyword.
const char *const console_fault_words[] = {
    "Error",         "ERROR",           "Exception", "Traceback (most", "Fatal Python error", "[FUNC:",      "what():",
    MINDIO_REPAIRED, TRAINING_FINISHED, WORK_DONE,   ERROR_LEVELS,      "(local_rank: ",      "\033[01;31m", NULL};
const char *const any_fault_words[] = {"Deasserted", NO_BREAK_SPACE, NULL};

// The most of the decisive line that is quoted.
enum { KEY_LOG_LINE_BYTES = 1100 };

enum { PRECEDING_BYTES = 300, HEADING_BYTES = 480, DETAIL_BYTES = 500, MESSAGE_BYTES = 120, EXCEPTION_BYTES = 300 };
// The frames of a chained exception may lie between two lines of one block.
enum { DETAIL_LINES = 7, CONTEXT_WITHIN_LINES = 24, BLOCK_WITHIN_LINES = 160 };

static bool starts_character(const char *at) {
    return (*at & 0xc0) != 0x80;
}

static void add_line(GString *log, Span text, size_t limit) {
    text = span_trim(text);
    while (text.len && !starts_character(text.at))
        text = span_skip(text, 1);
    size_t room = LIMIT_KEY_LOG_BYTES - MIN(log->len + 1, LIMIT_KEY_LOG_BYTES);
    size_t len = MIN(text.len, MIN(limit, room));
    while (len && len < text.len && !starts_character(text.at + len))
        len--;
    if (len && log->len)
        g_string_append_c(log, '\n');
    g_string_append_len(log, text.at, (gssize)len);
}

// For an exception, where it was raised; for a detail of CANN's report, the line with the code; for that line or a
// remark of the framework, the exception.
static bool is_heading(const LogEntry *candidate, const LogEntry *entry) {
    if (entry->kind == LINE_EXCEPTION)
        return candidate->kind == LINE_FRAME && span_has(candidate->text, "File \"");
    if (entry->kind == LINE_INDENTED)
        return candidate->kind == LINE_CANN_CODE || candidate->kind == LINE_EXCEPTION;
    return (entry->kind == LINE_PLAIN || entry->kind == LINE_TORCH_CODE || entry->kind == LINE_CANN_CODE) &&
           candidate->kind == LINE_EXCEPTION;
}

static void add_heading(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *first = excerpt_begin(excerpt);
    for (ptrdiff_t back = 1; back <= MIN(entry - first, CONTEXT_WITHIN_LINES); back++)
        if (entry[-back].block == entry->block && is_heading(entry - back, entry)) {
            add_line(log, entry[-back].text, HEADING_BYTES);
            return;
        }
}

// What a program logs just before it raises or gives up often says more than the exception.
static void add_preceding_error(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *first = excerpt_begin(excerpt), *previous = NULL;
    bool is_known_record = entry->kind == LINE_PLAIN && !entry->names_no_cause;
    ptrdiff_t reach = entry->kind == LINE_EXCEPTION ? BLOCK_WITHIN_LINES : is_known_record ? DETAIL_LINES : 0;
    for (ptrdiff_t back = 1; back <= MIN(entry - first, reach); back++) {
        const LogEntry *earlier = entry - back;
        if (line_shows_progress(earlier->kind) || earlier->below_error || span_has(earlier->text, "%|") ||
            (earlier->kind == LINE_EXCEPTION && earlier->block != entry->block))
            break;
        if (earlier->names_no_cause && earlier->impact != IMPACT_FATAL &&
            (earlier->writer == entry->writer || earlier->writer == -1 || earlier->kind == LINE_PLOG))
            previous = earlier;
    }
    if (previous)
        add_line(log, previous->text, PRECEDING_BYTES);
}

// A line that only says that the program gave up may follow its reason, printed without any level.
static void add_line_before(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const GArray *unread = excerpt->file->line_before;
    if (!entry->names_no_cause || entry->impact != IMPACT_FATAL)
        return;
    if (entry > excerpt_begin(excerpt))
        add_line(log, entry[-1].text, PRECEDING_BYTES);
    else if (unread->len)
        add_line(log, span_of(g_array_index(unread, TextLine, unread->len - 1).text), PRECEDING_BYTES);
}

static bool is_detail(const LogEntry *candidate, const LogEntry *entry) {
    static Regex filler = {
        .source = "^(?:\\s*TraceBack \\(|\\[ERROR\\] TBE|During handling of|The above exception|"
                  "\\s*Rectify the fault|Exception raised from|frame #\\d|Since the operator is called|Note: ASCEND_|"
                  "==+$|\\s*\\(Please search|- [A-Z][\\w+ ]+:)"};
    if (candidate->block != entry->block || candidate->kind == LINE_BLANK || candidate->kind == LINE_HINT ||
        candidate->kind == LINE_TORCH_CODE || candidate->kind == LINE_TRACEBACK)
        return false;
    return candidate->kind == LINE_FRAME ? entry->kind == LINE_CRASH : !regex_occurs(&filler, candidate->text);
}

// The entry's line from byte `from` on, under the heading that it belongs to and above the first details that follow
// it. Stays within LIMIT_KEY_LOG_BYTES.
static char *key_log_new(const Excerpt *excerpt, const LogEntry *entry, size_t from) {
    GString *log = g_string_new(NULL);
    add_preceding_error(log, excerpt, entry);
    add_line_before(log, excerpt, entry);
    add_heading(log, excerpt, entry);
    add_line(log, span_skip(entry->text, from), KEY_LOG_LINE_BYTES);
    const LogEntry *end = entry + MIN(excerpt_end(excerpt) - entry, BLOCK_WITHIN_LINES);
    int details = 0;
    for (const LogEntry *later = entry + 1; later < end && details < DETAIL_LINES; later++)
        if (is_detail(later, entry)) {
            add_line(log, later->text, DETAIL_BYTES);
            details++;
        }
    return g_string_free(log, false);
}

// Without the error number, pid and time before it and the source line after it.
static Span bare_message(const LogEntry *entry) {
    static Regex cann_message = {
        .source = "E[A-Z\\d]\\d{4}(?:\\(E\\w{5}\\)|\\[PID: ?\\d+\\]|\\d{4}-[-\\d:.]+|[): ])*+(?<text>.*)"};
    static Regex after_header = {
        .source = "(?:NPU function error: |^\\[Error\\]: |what\\(\\): "
                  "+|^(?=[[\\dEF]).{0,120}?(?:ERROR|error|FATAL|CRITICAL|\\d\\])"
                  "(?:[]:| -]|\\[[^]]*\\]|\\w+\\(\\d[^)]*\\)|\\d{4}-[-\\d:., ]+|\\w+\\] )*+)(?<text>.*)"};
    g_autoptr(GMatchInfo) match =
        regex_find(entry->kind == LINE_CANN_CODE ? &cann_message : &after_header, entry->text);
    Span text = match ? regex_group(match, "text") : entry->text;
    return span_trim(span_has(text, "[FUNC:") ? span_before(text, "[FUNC:") : text);
}

// torch_npu spells out the number in its exception a few lines further down.
static const LogEntry *in_words(const LogEntry *entry, const LogEntry *end) {
    for (const LogEntry *line = entry; entry->kind == LINE_EXCEPTION && line < end; line++)
        if (line->block == entry->block && span_starts(line->text, "[Error]: "))
            return line;
    return entry;
}

// The first words at or below `entry` that say what went wrong, short enough for a fault's name; or NULL.
static char *key_log_message(const Excerpt *excerpt, const LogEntry *entry) {
    static Regex announces = {.source = "^Inner Error|:$|validation errors? for \\w+$|execute tiling function\\.$"};
    const LogEntry *end = entry + MIN(excerpt_end(excerpt) - entry, CONTEXT_WITHIN_LINES);
    for (const LogEntry *line = in_words(entry, end); line < end; line++) {
        Span message = line == entry || is_detail(line, entry) ? bare_message(line) : SPAN_NONE;
        if (message.len && !regex_occurs(&announces, message)) {
            GString *text = g_string_new(NULL);
            add_line(text, message, MESSAGE_BYTES);
            return g_string_free(text, false);
        }
    }
    return NULL;
}

static void add_exception(GString *text, const Excerpt *excerpt, const LogEntry *entry) {
    Span line = span_trim(span_has(entry->text, "what():") ? span_after(entry->text, "what():") : entry->text);
    g_autoptr(GString) cut = g_string_new(NULL);
    add_line(cut, line, EXCEPTION_BYTES);
    g_autofree char *below = g_str_has_suffix(cut->str, ":") ? key_log_message(excerpt, entry) : NULL;
    g_string_append_printf(text, "%s%s%s%s", cut->str, cut->len < line.len ? "..." : "", below ? " " : "", below ?: "");
}

// "ValueError: too long", or of a chain "KeyError: 'a' (then ValueError: no such model)". Empty if there is none.
static char *key_log_exception(const Excerpt *excerpt, const ErrorBlock *block) {
    const LogEntry *first = block->first_exception, *last = block->last_exception;
    if (!first || first->ends_crash)
        return g_strdup("");
    GString *text = g_string_new(NULL);
    add_exception(text, excerpt, first);
    if (!g_str_equal(first->line->text, last->line->text)) {
        add_exception(g_string_append(text, " (then "), excerpt, last);
        g_string_append_c(text, ')');
    }
    return g_string_free(text, false);
}

// Where to start quoting a long line so that the keywords are inside the quotation.
static size_t quote_from(const Excerpt *excerpt, const FaultLine *line) {
    Span text = line->entry->text;
    for (size_t from = 0; line->source && text.len > KEY_LOG_LINE_BYTES && from < text.len;
         from += KEY_LOG_LINE_BYTES / 4) {
        Span part = {text.at + from, MIN(text.len - from, KEY_LOG_LINE_BYTES)};
        if (catalog_match_line(excerpt->file->catalog, line->source, part) == line->match->fault)
            return from;
    }
    return 0;
}

static void add_attribute(GPtrArray *attributes, const char *name, const char *value) {
    Fd__Variable attribute = FD__VARIABLE__INIT;
    attribute.name = EVENT_STRING(name);
    attribute.value = EVENT_STRING(value);
    g_ptr_array_add(attributes, g_memdup2(&attribute, sizeof attribute));
}

static void add_captures(GPtrArray *attributes, GHashTable *captured) {
    g_autoptr(GList) names = captured ? g_list_sort(g_hash_table_get_keys(captured), (GCompareFunc)g_strcmp0) : NULL;
    for (const GList *name = names; name; name = name->next)
        add_attribute(attributes, name->data, g_hash_table_lookup(captured, name->data));
}

// The program that a kernel line says was killed, or NULL. Its pid becomes the event's.
static char *take_killed_program(Fd__Event *event, Span text) {
    static Regex killed = {
        .source = "Kill(?:ed)? process (?<pid>\\d+) \\((?<program>[^)]*)|task=(?<program>[^,]*),pid=(?<pid>\\d+)|"
                  " (?<program>[^ \\[]{1,16})(?:\\[(?<pid>\\d+)\\]: segfault| invoked oom-killer)",
    };
    g_autoptr(GMatchInfo) match = regex_find(&killed, text);
    Span program = regex_group(match, "program");
    event->pid = regex_id(match, "pid");
    return g_strndup(program.at, program.len);
}

static int captured_device(GHashTable *captured, int fallback) {
    int device = span_id(span_of(captured ? g_hash_table_lookup(captured, "source_device") : NULL));
    return device >= 0 ? device : fallback;
}

// A pod relays its engine's output at level INFO, and the --catalog file's keywords for pods are meant for such lines.
static bool is_incidental(const Excerpt *excerpt, const FaultLine *line) {
    const TextFile *file = excerpt->file;
    if (line->entry->outlived || (fault_line_is_logged_error(line) && !console_ends_with(excerpt, line->entry)))
        return true;
    bool any_level = line->match->fault->origin == FAULT_FOREIGN && g_str_equal(file->origin->source, SOURCE_VLLM);
    return line->second_name || (line->entry->below_error && !any_level);
}

static void emit_fault_line(const Excerpt *excerpt, const FaultLine *line, bool unexplained) {
    static Regex ended = {.source = "[Aa]ssertion ?[:=] ?(?:0x)?0\\b|Deasserted|_clear\\(\\w\\)"};
    const LogEntry *entry = line->entry;
    const SourceTraits *traits = excerpt->file->traits;
    Fd__Event event = excerpt_event(excerpt, entry);
    g_autofree char *key_log = event.text = key_log_new(excerpt, entry, quote_from(excerpt, line));
    g_autofree char *program = traits->kernel ? take_killed_program(&event, entry->text) : NULL;
    if (!traits->console)
        event.device = captured_device(line->match->attributes, event.device);

    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = line->match->code;
    fault.cleared = !traits->console && regex_occurs(&ended, entry->text);
    fault.logical_device = entry->block->devices.logical;
    fault.year_guessed = event.wall_us && !excerpt_stamp(excerpt, entry).has_year;
    fault.has_second_name = fault.second_name = line->second_name;
    fault.incidental = is_incidental(excerpt, line);
    fault.unexplained = unexplained;
    fault.during_job = traits->of_job;

    const ErrorBlock *block = entry->block;
    Fd__ConsoleLine console = FD__CONSOLE_LINE__INIT;
    g_autofree char *host = console.host = g_strndup(block->host.at ?: "", block->host.len);
    // The exception with which a launcher reports a rank's end is not the rank's.
    g_autofree char *exception = console.exception =
        entry->line->exit_code ? g_strdup("") : key_log_exception(excerpt, block);
    console.rank = block->world_rank;
    console.local_rank = block->local_rank;
    console.reach = block->reach;
    console.exit_code = entry->line->exit_code;
    fault.console = traits->console ? &console : NULL;

    g_autoptr(GPtrArray) attributes = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *rank = block->rank >= 0 ? g_strdup_printf("%d", block->rank) : NULL;
    bool is_vague =
        unexplained || fault_line_is_logged_error(line) ||
        (entry->kind == LINE_CANN_CODE && line->match->fault->generic && line->match->fault->role == ROLE_OTHER);
    g_autofree char *message = is_vague && entry->kind != LINE_PLOG ? key_log_message(excerpt, entry) : NULL;
    add_captures(attributes, line->match->attributes);
    if (program)
        add_attribute(attributes, "program", program);
    if (message)
        add_attribute(attributes, "message", message);
    if (entry->outlived)
        add_attribute(attributes, "outlived", "true");
    if (rank)
        add_attribute(attributes, "rank", rank);
    fault.attributes = (Fd__Variable **)attributes->pdata;
    fault.n_attributes = attributes->len;
    emit_fact(excerpt->file->sink, event, &fault.base);
}

// Whether the line says that the job recovered or finished, which clears its earlier errors.
static bool is_repair(const LogEntry *entry) {
    static const char *const finished[] = {TRAINING_FINISHED};
    for (size_t i = 0; i < G_N_ELEMENTS(finished); i++)
        if (span_has(entry->text, finished[i]))
            return true;
    return span_has(entry->text, MINDIO_REPAIRED) &&
           (span_has(entry->text, "recover") || span_has(entry->text, "retry"));
}

static void emit_repair(const Excerpt *excerpt, const LogEntry *entry) {
    Fd__Event event = excerpt_event(excerpt, entry);
    g_autofree char *key_log = event.text = key_log_new(excerpt, entry, 0);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.cleared = true;
    fault.during_job = excerpt->file->traits->of_job;
    emit_fact(excerpt->file->sink, event, &fault.base);
}

// Someone saved a failure's plog lines in place of the console.
static bool is_pasted_plog(const Excerpt *excerpt) {
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries)
        if (entry->kind != LINE_PLOG && entry->kind != LINE_BLANK)
            return false;
    return excerpt->entries->len && g_array_index(excerpt->entries, LogEntry, 0).line->offset == 0;
}

void excerpt_emit_faults(Excerpt *excerpt) {
    g_autoptr(GArray) matches = excerpt_find_faults(excerpt);

    g_autoptr(GHashTable) highest_relevance = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const FaultLine, line, matches)
        if (!line->entry->outlived &&
            fault_line_relevance(line) > GPOINTER_TO_UINT(g_hash_table_lookup(highest_relevance, line->entry->block)))
            g_hash_table_insert(highest_relevance, line->entry->block, GUINT_TO_POINTER(fault_line_relevance(line)));

    unsigned next = 0;
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries) {
        for (; next < matches->len && g_array_index(matches, FaultLine, next).entry == entry; next++) {
            const FaultLine *line = &g_array_index(matches, FaultLine, next);
            Relevance relevance = fault_line_relevance(line);
            bool best = relevance == GPOINTER_TO_UINT(g_hash_table_lookup(highest_relevance, entry->block));
            bool is_only_error = fault_line_is_unlisted(line) && !entry->outlived && next + 1 == matches->len &&
                                 console_ends_with(excerpt, entry);
            is_only_error |= fault_line_is_unlisted(line) && !entry->outlived && next == 0 && is_pasted_plog(excerpt);
            bool is_best_message =
                best && !entry->outlived && (relevance == RELEVANCE_EXCEPTION || relevance == RELEVANCE_CANN_MESSAGE);
            if (line->match->fault->role != ROLE_HARMLESS &&
                (relevance != RELEVANCE_LOGGED_ERROR || (best && !entry->outlived)))
                emit_fault_line(excerpt, line, is_only_error || is_best_message);
        }
        if (is_repair(entry))
            emit_repair(excerpt, entry);
    }
}
