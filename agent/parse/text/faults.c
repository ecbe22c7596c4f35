#include "agent/parse/text/faults.h"

#include "agent/parse/text/fault_lines.h"
#include "agent/parse/text/key_log.h"
#include "agent/parse/text/runs.h"
#include "agent/parse/text/stall.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"
#include "common/regex.h"
#include "common/source.h"

#define MINDIO_REPAIRED "Mindio do repair operation ok"
#define TRAINING_FINISHED                                                                                              \
    "[after training is done]", "***** train metrics *****", "{'train_runtime':", "Training completed. Do not forget"
#define WORK_DONE                                                                                                      \
    "raining complete", "raining finished", "Training Over", "Final validation", "Processed prompts",                  \
        "Shutting down FastAPI", "Training Progress: 100%", "训练完成", "训练结束", "推理完成", "推理结束",            \
        "finished successfully", "completed successfully"
#define ERROR_LEVELS "[error]", "error: ", "ERR: ", "FATAL", "CRITICAL", " [E:"
#define ERROR_REPORTS                                                                                                  \
    "Error", "ERROR", "Exception", "Traceback (most", "Fatal Python error",                                            \
        "[FUNC:", "what():", "(local_rank: ", "KeyboardInterrupt"
// How grep colours a match, which may split a keyword.
#define GREP_COLOUR "\033[01;31m"

const char *const console_fault_words[] = {ERROR_REPORTS,     ERROR_LEVELS, MINDIO_REPAIRED,
                                           TRAINING_FINISHED, WORK_DONE,    STALL_WORDS,
                                           RUN_START_WORDS,   GREP_COLOUR,  NULL};
const char *const any_fault_words[] = {"Deasserted", NO_BREAK_SPACE, NULL};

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
    g_autoptr(RegexMatch) match = regex_find(&killed, text);
    Span program = regex_group(match, "program");
    event->pid = regex_id(match, "pid");
    return g_strndup(program.at, program.len);
}

static int captured_device(GHashTable *captured, int fallback) {
    int device = span_id(span_of(captured ? g_hash_table_lookup(captured, "source_device") : NULL));
    return device >= 0 ? device : fallback;
}

static bool is_recovery(GHashTable *captured) {
    return captured &&
           !g_strcmp0(g_hash_table_lookup(captured, NPU_EVENT_ASSERTION), npu_assertion_name(ASSERTION_RECOVERED));
}

// A pod relays its engine's output at level INFO, and the --catalog file's keywords for pods are meant for such lines.
static bool is_incidental(const Excerpt *excerpt, const FaultLine *line) {
    const TextFile *file = excerpt->file;
    if (line->entry->outlived || (fault_line_is_logged_error(line) && !line->entry->ends_file))
        return true;
    bool any_level = line->match->fault->origin == FAULT_FOREIGN && g_str_equal(file->origin->source, SOURCE_VLLM);
    return line->second_name || (line->entry->below_error && !any_level);
}

// See ConsoleLine's `message`. May be NULL.
static char *own_words(const Excerpt *excerpt, const FaultLine *line) {
    const LogEntry *entry = line->entry;
    const char *captured = line->match->attributes ? g_hash_table_lookup(line->match->attributes, "message") : NULL;
    if (entry->kind == LINE_EXCEPTION)
        return key_log_report(excerpt, entry);
    if (entry->kind == LINE_FRAME || entry->kind == LINE_TRACEBACK || entry->line->exit_code)
        return NULL;
    return captured ? g_strdup(captured) : key_log_message(excerpt, entry);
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
    fault.cleared = !traits->console && (regex_occurs(&ended, entry->text) || is_recovery(line->match->attributes) ||
                                         g_str_equal(fault.code, CATALOG_RESET));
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
    g_autofree char *words = traits->console ? own_words(excerpt, line) : NULL;
    console.message = words ?: console.message;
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

// A launcher's or a server's notice that it gives up, next to an exception, says less than the exception.
static bool only_announces(const FaultLine *line) {
    return fault_line_relevance(line) == RELEVANCE_CONSEQUENCE && line->entry->block->first_exception &&
           (line->entry->kind == LINE_PLAIN || line->entry->kind == LINE_TRACEBACK);
}

void excerpt_emit_faults(Excerpt *excerpt) {
    g_autoptr(GArray) matches = excerpt_find_faults(excerpt);

    g_autoptr(GHashTable) highest_relevance = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const FaultLine, line, matches)
        if (!line->entry->outlived && !only_announces(line) &&
            fault_line_relevance(line) > GPOINTER_TO_UINT(g_hash_table_lookup(highest_relevance, line->entry->block)))
            g_hash_table_insert(highest_relevance, line->entry->block, GUINT_TO_POINTER(fault_line_relevance(line)));

    unsigned first_of_last_records = matches->len;
    while (first_of_last_records && g_array_index(matches, FaultLine, first_of_last_records - 1).entry->names_no_cause)
        first_of_last_records--;

    unsigned next = 0;
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries) {
        if (excerpt->file->traits->console)
            excerpt_emit_new_run(excerpt, entry);
        for (; next < matches->len && g_array_index(matches, FaultLine, next).entry == entry; next++) {
            const FaultLine *line = &g_array_index(matches, FaultLine, next);
            Relevance relevance = fault_line_relevance(line);
            bool best = relevance == GPOINTER_TO_UINT(g_hash_table_lookup(highest_relevance, entry->block));
            bool is_only_error =
                fault_line_is_unlisted(line) && !entry->outlived && next >= first_of_last_records && entry->ends_file;
            is_only_error |= fault_line_is_unlisted(line) && !entry->outlived && next == 0 && is_pasted_plog(excerpt);
            bool is_best_message = best && !entry->outlived &&
                                   (relevance == RELEVANCE_EXCEPTION || relevance == RELEVANCE_CANN_MESSAGE ||
                                    (relevance == RELEVANCE_CONSEQUENCE && entry->kind == LINE_EXCEPTION &&
                                     line->match->fault->action == ACTION_FIX_JOB));
            if (line->match->fault->role != ROLE_HARMLESS &&
                (relevance != RELEVANCE_LOGGED_ERROR || (best && !entry->outlived)))
                emit_fault_line(excerpt, line, is_only_error || is_best_message);
        }
        if (is_repair(entry))
            emit_repair(excerpt, entry);
    }
}
