#include "agent/parse/text/faults.h"

#include "agent/parse/text/console.h"
#include "agent/parse/text/found.h"
#include "agent/parse/text/key_log.h"
#include "agent/parse/text/regex.h"
#include "common/each.h"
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

// Where to start quoting a long line so that the keywords are inside the quotation.
static size_t quote_from(const Passage *passage, const Found *found) {
    Span text = found->entry->text;
    for (size_t from = 0; found->source && text.len > KEY_LOG_LINE_BYTES && from < text.len;
         from += KEY_LOG_LINE_BYTES / 4) {
        Span part = {text.at + from, MIN(text.len - from, KEY_LOG_LINE_BYTES)};
        if (catalog_match_line(passage->file->catalog, found->source, part) == found->match->fault)
            return from;
    }
    return 0;
}

static void add_attribute(GArray *attributes, const char *name, const char *value) {
    Fd__Variable attribute = FD__VARIABLE__INIT;
    attribute.name = EVENT_STRING(name);
    attribute.value = EVENT_STRING(value);
    g_array_append_val(attributes, attribute);
}

static void add_captures(GArray *attributes, GHashTable *captured) {
    g_autoptr(GList) names = captured ? g_list_sort(g_hash_table_get_keys(captured), (GCompareFunc)g_strcmp0) : NULL;
    for (const GList *name = names; name; name = name->next)
        add_attribute(attributes, name->data, g_hash_table_lookup(captured, name->data));
}

// The program that a kernel line says was killed, or NULL. Its pid becomes the event's.
static char *take_victim(Fd__Event *event, Span text) {
    static Regex victim = {
        .source = "Kill(?:ed)? process (?<pid>\\d+) \\((?<program>[^)]*)|task=(?<program>[^,]*),pid=(?<pid>\\d+)|"
                  " (?<program>[^ \\[]{1,16})(?:\\[(?<pid>\\d+)\\]: segfault| invoked oom-killer)",
    };
    g_autoptr(GMatchInfo) match = regex_find(&victim, text);
    Span program = regex_group(match, "program");
    event->pid = regex_id(match, "pid");
    return g_strndup(program.at, program.len);
}

static int captured_device(GHashTable *captured, int fallback) {
    int64_t device = span_int(span_of(captured ? g_hash_table_lookup(captured, "source_device") : NULL), -1);
    return device >= 0 && device <= G_MAXINT ? (int)device : fallback;
}

static void emit_fault(const Passage *passage, Fd__Event *event, Fd__Fault *fault, GArray *attributes) {
    g_autoptr(GPtrArray) pointers = g_ptr_array_new();
    EACH_IN_ARRAY (Fd__Variable, attribute, attributes)
        g_ptr_array_add(pointers, attribute);
    fault->attributes = (Fd__Variable **)pointers->pdata;
    fault->n_attributes = pointers->len;
    fault->during_job = passage->file->dialect->of_job;
    event->fact_case = FD__EVENT__FACT_FAULT;
    event->fault = fault;
    event_emit(passage->file->sink, event);
}

// A pod relays its engine's output at level INFO, and the --catalog file's keywords for pods are meant for such lines.
static bool is_incidental(const Passage *passage, const Found *found) {
    const TextFile *file = passage->file;
    if (found->entry->outlived || (found_is_record(found) && !console_ends_with(passage, found->entry)))
        return true;
    bool any_level = found->match->fault->origin == FAULT_FOREIGN && g_str_equal(file->origin->source, SOURCE_VLLM);
    return found->second_name || (found->entry->mild && !any_level);
}

static void emit_found(const Passage *passage, const Found *found, bool unexplained) {
    static Regex ended = {.source = "[Aa]ssertion ?[:=] ?(?:0x)?0\\b|Deasserted|_clear\\(\\w\\)"};
    const Entry *entry = found->entry;
    const Dialect *dialect = passage->file->dialect;
    Fd__Event event = passage_event(passage, entry);
    g_autofree char *key_log = event.text = key_log_new(passage, entry, quote_from(passage, found));
    g_autofree char *program = dialect->kernel ? take_victim(&event, entry->text) : NULL;
    if (!dialect->console)
        event.device = captured_device(found->match->attributes, event.device);

    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = found->match->code;
    fault.cleared = !dialect->console && regex_occurs(&ended, entry->text);
    fault.logical_device = entry->account->devices.logical;
    fault.year_guessed = event.wall_us && !passage_stamp(passage, entry).has_year;
    fault.has_second_name = fault.second_name = found->second_name;
    fault.incidental = is_incidental(passage, found);
    fault.unexplained = unexplained;

    const Account *account = entry->account;
    Fd__ConsoleLine console = FD__CONSOLE_LINE__INIT;
    g_autofree char *host = console.host = g_strndup(account->host.at ?: "", account->host.len);
    // The exception with which a launcher reports a rank's end is not the rank's.
    g_autofree char *exception = console.exception =
        entry->line->exit_code ? g_strdup("") : key_log_exception(passage, account);
    console.rank = account->world_rank;
    console.local_rank = account->local_rank;
    console.reach = account->reach;
    console.exit_code = entry->line->exit_code;
    fault.console = dialect->console ? &console : NULL;

    g_autoptr(GArray) attributes = g_array_new(false, false, sizeof(Fd__Variable));
    g_autofree char *rank = account->rank >= 0 ? g_strdup_printf("%d", account->rank) : NULL;
    bool is_vague =
        unexplained || found_is_record(found) ||
        (entry->kind == LINE_CANN_CODE && found->match->fault->generic && found->match->fault->role == ROLE_OTHER);
    g_autofree char *message = is_vague && entry->kind != LINE_PLOG ? key_log_message(passage, entry) : NULL;
    add_captures(attributes, found->match->attributes);
    if (program)
        add_attribute(attributes, "program", program);
    if (message)
        add_attribute(attributes, "message", message);
    if (entry->outlived)
        add_attribute(attributes, "outlived", "true");
    if (rank)
        add_attribute(attributes, "rank", rank);
    emit_fault(passage, &event, &fault, attributes);
}

// The job got over whatever it printed before.
static bool is_repair(const Entry *entry) {
    static const char *const finished[] = {TRAINING_FINISHED};
    for (size_t i = 0; i < G_N_ELEMENTS(finished); i++)
        if (span_has(entry->text, finished[i]))
            return true;
    return span_has(entry->text, MINDIO_REPAIRED) &&
           (span_has(entry->text, "recover") || span_has(entry->text, "retry"));
}

static void emit_repair(const Passage *passage, const Entry *entry) {
    Fd__Event event = passage_event(passage, entry);
    g_autofree char *key_log = event.text = key_log_new(passage, entry, 0);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.cleared = true;
    emit_fault(passage, &event, &fault, NULL);
}

// Someone saved a failure's plog lines in place of the console.
static bool is_pasted_plog(const Passage *passage) {
    EACH_IN_ARRAY (const Entry, entry, passage->entries)
        if (entry->kind != LINE_PLOG && entry->kind != LINE_BLANK)
            return false;
    return passage->entries->len && g_array_index(passage->entries, Entry, 0).line->offset == 0;
}

void passage_emit_faults(Passage *passage) {
    g_autoptr(GArray) found = passage_find_faults(passage);

    g_autoptr(GHashTable) most_told = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const Found, one, found)
        if (!one->entry->outlived &&
            found_telling(one) > GPOINTER_TO_UINT(g_hash_table_lookup(most_told, one->entry->account)))
            g_hash_table_insert(most_told, one->entry->account, GUINT_TO_POINTER(found_telling(one)));

    unsigned next = 0;
    EACH_IN_ARRAY (const Entry, entry, passage->entries) {
        for (; next < found->len && g_array_index(found, Found, next).entry == entry; next++) {
            const Found *one = &g_array_index(found, Found, next);
            Telling told = found_telling(one);
            bool best = told == GPOINTER_TO_UINT(g_hash_table_lookup(most_told, entry->account));
            bool only_lead = found_is_unlisted(one) && !entry->outlived && next + 1 == found->len &&
                             console_ends_with(passage, entry);
            only_lead |= found_is_unlisted(one) && !entry->outlived && next == 0 && is_pasted_plog(passage);
            bool is_lead = best && !entry->outlived && (told == TELLS_EXCEPTION || told == TELLS_CANN_MESSAGE);
            if (one->match->fault->role != ROLE_HARMLESS && (told != TELLS_RECORD || (best && !entry->outlived)))
                emit_found(passage, one, only_lead || is_lead);
        }
        if (is_repair(entry))
            emit_repair(passage, entry);
    }
}
