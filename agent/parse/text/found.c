#include "agent/parse/text/found.h"

#include "agent/parse/text/console.h"
#include "agent/parse/text/regex.h"
#include "common/each.h"
#include "common/source.h"

static void clear_found(void *found) {
    catalog_match_free(((Found *)found)->match);
}

static bool is_skipped(const TextFile *file, const Entry *entry) {
    static Regex script = {.source = "^(?:\\++ |# |export \\w+=|echo )"};
    if (entry->kind == LINE_BLANK || entry->kind == LINE_HINT || entry->account->at_exit)
        return true;
    if (entry->kind == LINE_FRAME)
        return span_starts(span_trim(entry->text), "raise ");
    if (entry->kind == LINE_PLOG)
        return catalog_ignores(file->catalog, entry->text);
    if (file->dialect->console && regex_occurs(&script, entry->text))
        return true;
    return !catalog_config(file->catalog)->match_modelarts && span_has(entry->text, "Platform=ModelArts-Service");
}

// CANN's console reports, and the exceptions that wrap them, quote the messages of plog.
static bool quotes_plog(const Entry *entry) {
    if (entry->kind == LINE_PLOG)
        return !entry->mild;
    return entry->kind == LINE_CANN_CODE || entry->kind == LINE_EXCEPTION || entry->kind == LINE_INDENTED ||
           span_has(entry->text, "[FUNC:");
}

typedef CatalogMatch *(*MatchFn)(const Catalog *catalog, const char *source, Span line, Span following);

static CatalogMatch *match_in(const Passage *passage, const Entry *entry, const char *source, MatchFn match) {
    const Catalog *catalog = passage->file->catalog;
    if (span_has(entry->text, "Deasserted")) {
        g_autoptr(GString) raised = g_string_new_len(entry->text.at, (gssize)entry->text.len);
        g_string_replace(raised, "Deasserted", "Asserted", 0);
        return match(catalog, source, span_of(raised->str), SPAN_NONE);
    }
    Span all = {passage->text->str, passage->text->len};
    Span following = span_skip(all, (size_t)(entry->text.at - all.at) + entry->text.len + 1);
    bool spans_lines = passage->file->dialect->console && dialect_of(source)->console;
    return match(catalog, source, entry->text, spans_lines ? following : SPAN_NONE);
}

// A traceback quotes each frame's statement, whose strings may speak of any error.
static bool is_source_code(const Passage *passage, const Entry *entry) {
    return entry->kind == LINE_FRAME && entry > (const Entry *)(void *)passage->entries->data &&
           entry[-1].speaker == entry->speaker && span_has(entry[-1].text, "\", line ") &&
           span_starts(entry->text, "    ") && !span_has(entry->text, "[FUNC:");
}

static void add_match(GArray *found, const Passage *passage, Entry *entry, const char *source, MatchFn match) {
    Found next = {entry, match_in(passage, entry, source, match), source, match == catalog_match_foreign};
    if (!next.match)
        return;
    if (is_source_code(passage, entry) && next.match->fault->role != ROLE_ECHO) {
        clear_found(&next);
        return;
    }
    for (unsigned i = found->len; i-- > 0 && g_array_index(found, Found, i).entry == entry;) {
        const Found *other = &g_array_index(found, Found, i);
        if (g_str_equal(other->match->code, next.match->code) ||
            (other->match->fault->role == ROLE_HARMLESS && !next.second_name)) {
            clear_found(&next);
            return;
        }
    }
    g_array_append_val(found, next);
}

// Takes over `code`.
static void add_by_code(GArray *found, const Passage *passage, Entry *entry, char *code) {
    Found next = {.entry = entry, .match = g_new0(CatalogMatch, 1)};
    next.match->code = code;
    next.match->fault = catalog_find(passage->file->catalog, code);
    g_array_append_val(found, next);
}

static void add_traceback(GArray *found, const Passage *passage, Entry *entry) {
    static Regex exception = {.source = "(?<![\\w.])(?<name>[\\w.]{0,100}(?:Error|Exception))\\b"};
    g_autoptr(GMatchInfo) named = entry->kind == LINE_EXCEPTION ? regex_find(&exception, entry->text) : NULL;
    if (entry->ends_crash && !named)
        return;
    Span name = named ? regex_group(named, "name") : span_of("UnknownError");
    bool crashed = entry->ends_crash || entry->kind == LINE_CRASH;
    add_by_code(found, passage, entry,
                g_strdup_printf("AISW_%s_%.*s", crashed ? "SEG" : "TRACEBACK", (int)name.len, name.at));
}

// The writer says that it carries on, whatever the level.
static bool is_handled(Span text) {
    static Regex carries_on = {
        .source = "(?i)\\b(?:retrying|will retry|trying again|fall(?:ing|s)?[ -]?back (?:to|on)|skipping|"
                  "(?:can|may) (?:be )?(?:safely )?ignored?|ignor(?:e|ing) (?:import|this|the)|will be disabled|"
                  "continuing with|using \\w+ (?:attention|implementation)|(?:using|will use) .{1,40} instead)\\b|: "
                  "ignored\\.$",
    };
    return regex_occurs(&carries_on, text);
}

static void find_in_line(GArray *found, const Passage *passage, Entry *entry) {
    const TextFile *file = passage->file;
    unsigned before = found->len;
    add_match(found, passage, entry, file->origin->source, catalog_match);
    for (const char *const *source = file->dialect->also; *source; source++)
        add_match(found, passage, entry, *source, catalog_match);
    if (file->dialect->console && quotes_plog(entry))
        add_match(found, passage, entry, SOURCE_PLOG, catalog_match);
    if (entry->kind == LINE_CRASH || (entry->kind == LINE_EXCEPTION && found->len == before))
        add_traceback(found, passage, entry);
    if (entry->kind == LINE_PLOG && !entry->mild && entry->opens_account && found->len == before)
        add_by_code(found, passage, entry, g_strdup(CATALOG_UNLISTED_ERROR));
    if (file->dialect->console && found->len == before && console_logs_error(entry))
        add_by_code(found, passage, entry, g_strdup(CATALOG_LOGGED_ERROR));
    add_match(found, passage, entry, file->origin->source, catalog_match_foreign);
    entry->mild |=
        file->dialect->console && entry->kind == LINE_PLAIN && found->len > before && is_handled(entry->text);
}

bool found_is_unlisted(const Found *found) {
    return g_str_equal(found->match->code, CATALOG_UNLISTED_ERROR);
}

bool found_is_record(const Found *found) {
    return g_str_equal(found->match->code, CATALOG_LOGGED_ERROR);
}

Telling found_telling(const Found *found) {
    const CatalogFault *fault = found->match->fault;
    if (found->second_name || found->entry->kind == LINE_TORCH_CODE || fault->role == ROLE_WARNING ||
        fault->role == ROLE_HARMLESS)
        return TELLS_NOTHING;
    if (fault->role != ROLE_ECHO)
        return TELLS_FAULT;
    if (found_is_record(found))
        return TELLS_RECORD;
    if (found->entry->wraps)
        return TELLS_WRAPPER;
    if (!found->source)
        return TELLS_EXCEPTION;
    if (found->entry->kind == LINE_FRAME)
        return TELLS_NOTHING;
    return fault->generic || found->entry->kind == LINE_CANN_CODE ? TELLS_CANN_MESSAGE : TELLS_AFTERMATH;
}

static Bearing bearing_of(const Found *found) {
    const Entry *entry = found->entry;
    FaultRole role = found->match->fault->role;
    if (entry->kind == LINE_CRASH || (entry->kind == LINE_TORCH_CODE && span_has(entry->text, "ERR99999")))
        return BEARING_FATAL;
    if (role == ROLE_HARMLESS || role == ROLE_WARNING || found->second_name)
        return BEARING_NONE;
    if (entry->mild)
        return role == ROLE_DEVICE ? BEARING_NONE : BEARING_SURVIVABLE;
    if (role == ROLE_PROCESS)
        return BEARING_GRAVE;
    return (role == ROLE_OTHER || role == ROLE_ECHO) && found_telling(found) != TELLS_AFTERMATH ? BEARING_SURVIVABLE
                                                                                                : BEARING_FATAL;
}

static void weigh_outcome(Passage *passage, const GArray *found) {
    EACH_IN_ARRAY (const Found, one, found) {
        Entry *entry = one->entry;
        entry->bearing = MAX(entry->bearing, bearing_of(one));
        entry->explains |= !entry->mild && (entry->kind == LINE_CRASH || (found_telling(one) > TELLS_WRAPPER &&
                                                                          found_telling(one) != TELLS_AFTERMATH));
        entry->only_complains |= found_is_record(one) || found_is_unlisted(one) ||
                                 (entry->kind == LINE_PLAIN && found_telling(one) == TELLS_AFTERMATH);
    }
    console_mark_outlived(passage);
}

GArray *passage_find_faults(Passage *passage) {
    GArray *found = g_array_new(false, false, sizeof(Found));
    g_array_set_clear_func(found, clear_found);
    EACH_IN_ARRAY (Entry, entry, passage->entries)
        if (!is_skipped(passage->file, entry))
            find_in_line(found, passage, entry);
    if (passage->file->dialect->console)
        weigh_outcome(passage, found);
    return found;
}
