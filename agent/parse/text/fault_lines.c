#include "agent/parse/text/fault_lines.h"

#include "agent/parse/text/console.h"
#include "common/each.h"
#include "common/regex.h"
#include "common/source.h"

static void clear_fault_line(void *line) {
    catalog_match_free(((FaultLine *)line)->match);
}

static bool is_skipped(const TextFile *file, const LogEntry *entry) {
    static Regex script = {.source = "^(?:\\++ |# |export \\w+=|echo )"};
    if (entry->kind == LINE_BLANK || entry->kind == LINE_HINT || entry->block->at_exit)
        return true;
    if (entry->kind == LINE_FRAME)
        return span_starts(span_trim(entry->text), "raise ");
    if (entry->kind == LINE_PLOG)
        return catalog_ignores(file->catalog, entry->text);
    if (file->traits->console && regex_occurs(&script, entry->text))
        return true;
    return !catalog_config(file->catalog)->match_modelarts && span_has(entry->text, "Platform=ModelArts-Service");
}

// CANN's console reports, and the exceptions that wrap them, quote the messages of plog.
static bool quotes_plog(const LogEntry *entry) {
    if (entry->kind == LINE_PLOG)
        return !entry->below_error;
    return entry->kind == LINE_CANN_CODE || entry->kind == LINE_EXCEPTION || entry->kind == LINE_INDENTED ||
           span_has(entry->text, "[FUNC:");
}

typedef CatalogMatch *(*MatchFn)(const Catalog *catalog, const char *source, Span line, Span following);

static CatalogMatch *match_in(const Excerpt *excerpt, const LogEntry *entry, const char *source, MatchFn match) {
    const Catalog *catalog = excerpt->file->catalog;
    if (span_has(entry->text, "Deasserted")) {
        g_autoptr(GString) raised = g_string_new_len(entry->text.at, (gssize)entry->text.len);
        g_string_replace(raised, "Deasserted", "Asserted", 0);
        return match(catalog, source, span_of(raised->str), SPAN_NONE);
    }
    Span all = {excerpt->text->str, excerpt->text->len};
    Span following = span_skip(all, (size_t)(entry->text.at - all.at) + entry->text.len + 1);
    return match(catalog, source, entry->text, following);
}

// A traceback quotes each frame's statement, whose strings may speak of any error.
static bool is_source_code(const Excerpt *excerpt, const LogEntry *entry) {
    return entry->kind == LINE_FRAME && entry > excerpt_begin(excerpt) && entry[-1].writer == entry->writer &&
           span_has(entry[-1].text, "\", line ") && span_starts(entry->text, "    ") &&
           !span_has(entry->text, "[FUNC:");
}

static bool ends_main_thread(const LogEntry *entry) {
    return entry->kind == LINE_EXCEPTION && entry->block->reach != FD__CONSOLE_LINE__REACH__CAUGHT &&
           !entry->block->in_background;
}

static void add_match(GArray *matches, const Excerpt *excerpt, LogEntry *entry, const char *source, MatchFn match) {
    g_autoptr(CatalogMatch) found = match_in(excerpt, entry, source, match);
    if (!found || (is_source_code(excerpt, entry) && found->fault->role != ROLE_ECHO))
        return;
    // What a server would have answered with an error status ends a script that does not catch it.
    if (found->fault->role == ROLE_HARMLESS && ends_main_thread(entry))
        return;
    bool second_name = match == catalog_match_foreign;
    for (unsigned i = matches->len; i-- > 0 && g_array_index(matches, FaultLine, i).entry == entry;) {
        const CatalogMatch *other = g_array_index(matches, FaultLine, i).match;
        if (g_str_equal(other->code, found->code) || (other->fault->role == ROLE_HARMLESS && !second_name))
            return;
    }
    FaultLine next = {entry, g_steal_pointer(&found), source, second_name};
    g_array_append_val(matches, next);
}

// Takes over `code`.
static void add_by_code(GArray *matches, const Excerpt *excerpt, LogEntry *entry, char *code) {
    FaultLine next = {.entry = entry, .match = g_new0(CatalogMatch, 1)};
    next.match->code = code;
    next.match->fault = catalog_find(excerpt->file->catalog, code);
    g_array_append_val(matches, next);
}

static void add_traceback(GArray *matches, const Excerpt *excerpt, LogEntry *entry) {
    static Regex exception = {.source = "(?<![\\w.])(?<name>[\\w.]{0,100}(?:Error|Exception))\\b"};
    g_autoptr(RegexMatch) named = entry->kind == LINE_EXCEPTION ? regex_find(&exception, entry->text) : NULL;
    if (entry->ends_crash && !named)
        return;
    Span name = named ? regex_group(named, "name") : span_of("UnknownError");
    bool crashed = entry->ends_crash || entry->kind == LINE_CRASH;
    add_by_code(matches, excerpt, entry,
                g_strdup_printf("AISW_%s_%.*s", crashed ? "SEG" : "TRACEBACK", (int)name.len, name.at));
}

// The writer says that it carries on, whatever the level.
static bool is_handled(Span text) {
    static Regex carries_on = {
        .source = "(?i)\\b(?:retrying|will retry|trying again|fall(?:ing|s)?[ -]?back (?:to|on)|skipping|"
                  "(?:can|may) (?:be )?(?:safely )?ignored?|ignor(?:e|ing) (?:import|this|the)|will be disabled|"
                  "continuing with|using \\w+ (?:attention|implementation)|(?:using|will use) .{1,40} instead)\\b|: "
                  "ignored\\.$|重试|忽略|跳过|改用|回退到|不影响",
    };
    return regex_occurs(&carries_on, text);
}

static void find_in_line(GArray *matches, const Excerpt *excerpt, LogEntry *entry) {
    const TextFile *file = excerpt->file;
    unsigned before = matches->len;
    add_match(matches, excerpt, entry, file->origin->source, catalog_match);
    for (const char *const *source = file->traits->also; *source; source++)
        add_match(matches, excerpt, entry, *source, catalog_match);
    if (file->traits->console && quotes_plog(entry))
        add_match(matches, excerpt, entry, SOURCE_PLOG, catalog_match);
    if (entry->kind == LINE_CRASH || (entry->kind == LINE_EXCEPTION && matches->len == before))
        add_traceback(matches, excerpt, entry);
    if (entry->kind == LINE_PLOG && !entry->below_error && entry->opens_block && matches->len == before)
        add_by_code(matches, excerpt, entry, g_strdup(CATALOG_UNLISTED_ERROR));
    if (file->traits->console && matches->len == before && console_logs_error(entry))
        add_by_code(matches, excerpt, entry, g_strdup(CATALOG_LOGGED_ERROR));
    add_match(matches, excerpt, entry, file->origin->source, catalog_match_foreign);
    entry->below_error |=
        file->traits->console && entry->kind == LINE_PLAIN && matches->len > before && is_handled(entry->text);
}

bool fault_line_is_unlisted(const FaultLine *line) {
    return g_str_equal(line->match->code, CATALOG_UNLISTED_ERROR);
}

bool fault_line_is_logged_error(const FaultLine *line) {
    return g_str_equal(line->match->code, CATALOG_LOGGED_ERROR);
}

Relevance fault_line_relevance(const FaultLine *line) {
    const CatalogFault *fault = line->match->fault;
    if (line->second_name || line->entry->kind == LINE_TORCH_CODE || fault->role == ROLE_WARNING ||
        fault->role == ROLE_HARMLESS)
        return RELEVANCE_NONE;
    if (fault->role != ROLE_ECHO)
        return RELEVANCE_FAULT;
    if (fault_line_is_logged_error(line))
        return RELEVANCE_LOGGED_ERROR;
    if (line->entry->wraps)
        return RELEVANCE_WRAPPER;
    if (!line->source)
        return RELEVANCE_EXCEPTION;
    if (line->entry->kind == LINE_FRAME)
        return RELEVANCE_NONE;
    return fault->generic || line->entry->kind == LINE_CANN_CODE ? RELEVANCE_CANN_MESSAGE : RELEVANCE_CONSEQUENCE;
}

static Impact impact_of(const FaultLine *line) {
    const LogEntry *entry = line->entry;
    FaultRole role = line->match->fault->role;
    if (entry->kind == LINE_CRASH || (entry->kind == LINE_TORCH_CODE && span_has(entry->text, "ERR99999")))
        return IMPACT_FATAL;
    if (role == ROLE_HARMLESS || role == ROLE_WARNING || line->second_name)
        return IMPACT_NONE;
    if (entry->below_error)
        return role == ROLE_DEVICE || role == ROLE_KERNEL ? IMPACT_NONE : IMPACT_SURVIVABLE;
    if (role == ROLE_PROCESS)
        return IMPACT_SERIOUS;
    return (role == ROLE_OTHER || role == ROLE_ECHO) && fault_line_relevance(line) != RELEVANCE_CONSEQUENCE
               ? IMPACT_SURVIVABLE
               : IMPACT_FATAL;
}

static void mark_impacts(Excerpt *excerpt, const GArray *matches) {
    EACH_IN_ARRAY (const FaultLine, line, matches) {
        LogEntry *entry = line->entry;
        entry->impact = MAX(entry->impact, impact_of(line));
        entry->block->has_unlisted |= fault_line_is_unlisted(line);
        entry->block->has_known_cause |= fault_line_relevance(line) == RELEVANCE_FAULT && !line->match->fault->generic;
        entry->is_stop |= g_str_equal(line->match->code, CATALOG_LAUNCHER_STOPPED);
        entry->is_wait |= line->match->fault->role == ROLE_WAIT || line->match->fault->role == ROLE_NETWORK;
        entry->is_of_device |=
            line->match->fault->action == ACTION_DRAIN_NODE || line->match->fault->role == ROLE_KERNEL;
        entry->explains |=
            !entry->below_error && (entry->kind == LINE_CRASH || (fault_line_relevance(line) > RELEVANCE_WRAPPER &&
                                                                  fault_line_relevance(line) != RELEVANCE_CONSEQUENCE));
        entry->names_no_cause |= fault_line_is_logged_error(line) || fault_line_is_unlisted(line) ||
                                 (entry->kind == LINE_PLAIN && fault_line_relevance(line) == RELEVANCE_CONSEQUENCE);
    }
    console_mark_outlived(excerpt);
    console_mark_last_errors(excerpt);
    EACH_IN_ARRAY (const FaultLine, line, matches) {
        LogEntry *entry = line->entry;
        bool is_raised_to_top = entry->kind == LINE_EXCEPTION && entry->block->reach != FD__CONSOLE_LINE__REACH__CAUGHT;
        entry->ends_run |=
            !entry->outlived && !entry->below_error && (entry->impact == IMPACT_FATAL || is_raised_to_top);
    }
}

// An error report whose own message is known to be harmless has no other, so its error numbers mean nothing either.
static void drop_numbers_of_harmless_reports(GArray *matches) {
    g_autoptr(GHashTable) harmless = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const FaultLine, line, matches)
        if (line->match->fault->role == ROLE_HARMLESS && line->entry->block->from_cann &&
            line->entry->kind != LINE_PLOG && (line->entry->kind != LINE_PLAIN || line->entry->block->in_background))
            g_hash_table_add(harmless, line->entry->block);
    for (unsigned i = g_hash_table_size(harmless) ? matches->len : 0; i-- > 0;) {
        const FaultLine *line = &g_array_index(matches, FaultLine, i);
        if (line->entry->kind == LINE_CANN_CODE && line->match->fault->role == ROLE_ECHO &&
            g_hash_table_contains(harmless, line->entry->block))
            g_array_remove_index(matches, i);
    }
}

GArray *excerpt_find_faults(Excerpt *excerpt) {
    GArray *matches = g_array_new(false, false, sizeof(FaultLine));
    g_array_set_clear_func(matches, clear_fault_line);
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries)
        if (entry->kind == LINE_EXCEPTION && span_is(entry->text, "KeyboardInterrupt") && !entry->block->in_background)
            add_by_code(matches, excerpt, entry, g_strdup(CATALOG_LAUNCHER_STOPPED));
        else if (!is_skipped(excerpt->file, entry))
            find_in_line(matches, excerpt, entry);
    if (excerpt->file->traits->console) {
        drop_numbers_of_harmless_reports(matches);
        mark_impacts(excerpt, matches);
    }
    return matches;
}
