#include "common/catalog/entry.h"

#include <string.h>

#include "common/catalog/spelling.h"
#include "common/each.h"
#include "common/secret/mask.h"
#include "common/text.h"

enum { MAX_CAPTURE_BYTES = 300 };

// Users' keywords, and those of the --catalog file, mean what they do to ascend-fd.
static bool is_spelt_exactly(const Pattern *pattern) {
    return pattern->foreign || pattern->entry->fault.origin != FAULT_BUILT_IN;
}

static const char *longest(Words words) {
    const char *best = *words;
    for (; *words; words++)
        if (strlen(*words) > strlen(best))
            best = *words;
    return best;
}

void pattern_add_anchors(const Pattern *pattern, bool multi_line, GPtrArray *anchors) {
    EACH (Word, group, pattern->groups) {
        const char *keyword = multi_line && pattern->following_lines ? group[0] : longest(group);
        if (is_spelt_exactly(pattern))
            g_ptr_array_add(anchors, g_strdup(keyword));
        else
            spelling_add_anchors(keyword, anchors);
    }
}

static Span first_lines(Span text, unsigned count) {
    Span rest = text, line;
    while (count && span_split(&rest, '\n', &line))
        count--;
    return rest.at ? (Span){text.at, text.len - rest.len} : text;
}

// Moves `text` past as many of the words as it holds in order, and returns the others.
static Words consume(const Pattern *pattern, Words words, Span *text) {
    for (; *words; words++) {
        Span rest = is_spelt_exactly(pattern) ? span_after(*text, *words) : spelling_after(*text, *words);
        if (!rest.at)
            break;
        *text = rest;
    }
    return words;
}

bool pattern_matches(const Pattern *pattern, Span line, Span following) {
    if (pattern->regex)
        return regex_occurs(pattern->regex, line);
    if (pattern->is_error_number)
        return spelling_has_error_number(line, *(Words)pattern->groups->pdata[0]);

    Span window = first_lines(following, pattern->following_lines);
    bool starts_here = false;
    EACH (Word, group, pattern->groups) {
        Span here = line, below = window;
        Words left = consume(pattern, group, &here);
        starts_here |= left != group;
        if (*consume(pattern, left, &below))
            return false;
    }
    return starts_here;
}

GHashTable *pattern_capture(Regex *regex, Span line) {
    g_autoptr(RegexMatch) found = regex_find(regex, line);
    if (!found)
        return NULL;
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    g_autofree char *masked = secret_mask(line);
    for (const RegexGroup *group = found->groups; group < found->groups + found->group_count; group++) {
        // A group may take a secret without the words that show it to be one.
        Span shown = masked && !span_find(span_of(masked), group->text) ? span_of(SECRET_MASK) : group->text;
        if (shown.len)
            g_hash_table_insert(values, g_strdup(group->name), text_clean(shown, MAX_CAPTURE_BYTES));
    }
    return values;
}

const char *catalog_role_name(FaultRole role) {
    static const char *const names[] = {
        [ROLE_OTHER] = "other", [ROLE_DEVICE] = "device",   [ROLE_KERNEL] = "kernel",     [ROLE_PROCESS] = "process",
        [ROLE_PORT] = "port",   [ROLE_HOST] = "host",       [ROLE_NETWORK] = "network",   [ROLE_WAIT] = "wait",
        [ROLE_ECHO] = "echo",   [ROLE_WARNING] = "warning", [ROLE_HARMLESS] = "harmless",
    };
    return names[role];
}

static bool is_of_one_npu(const CatalogFault *fault) {
    return fault->role == ROLE_WARNING
               ? g_str_equal(fault->component, "NPU")
               : fault->role != ROLE_HOST && fault->role != ROLE_OTHER && fault->role != ROLE_NETWORK;
}

Blame catalog_blame(const CatalogFault *fault) {
    switch (fault->action) {
    case ACTION_DRAIN_NODE:
        return is_of_one_npu(fault) ? BLAME_DEVICE : BLAME_NODE;
    case ACTION_CHECK_NETWORK:
        return BLAME_NETWORK;
    case ACTION_FIX_JOB:
        return BLAME_JOB;
    default:
        return fault->role == ROLE_PROCESS || fault->role == ROLE_KERNEL ? BLAME_JOB : BLAME_UNKNOWN;
    }
}

EntrySet *entry_set_new(void) {
    Pool *pool = pool_new();
    EntrySet *set = POOL_NEW(pool, EntrySet);
    *set = (EntrySet){
        .entries = pool_list(pool),
        .patterns = pool_list(pool),
        .families = pool_list(pool),
        .by_code = g_hash_table_new(g_str_hash, g_str_equal),
        .regexes = g_ptr_array_new_with_free_func((GDestroyNotify)regex_free),
        .pool = pool,
    };
    return set;
}

void entry_set_free(EntrySet *set) {
    g_hash_table_unref(set->by_code);
    g_ptr_array_unref(set->regexes);
    pool_free(set->pool);
}

const char *entry_set_string(EntrySet *set, Span text) {
    return text.len ? pool_copy_text(set->pool, text.at, text.len) : "";
}

const char **entry_set_words(EntrySet *set, size_t count) {
    return (const char **)pool_alloc(set->pool, (count + 1) * sizeof(const char *));
}

Regex *entry_set_regex(EntrySet *set, const char *text, GError **error) {
    Regex *regex = regex_new(entry_set_string(set, span_of(text)), error);
    if (regex)
        g_ptr_array_add(set->regexes, regex);
    return regex;
}

CatalogEntry *entry_set_add(EntrySet *set, Span code, FaultOrigin origin) {
    static const char *const none[] = {NULL};
    CatalogEntry *entry = POOL_NEW(set->pool, CatalogEntry);
    entry->fault = (CatalogFault){
        .code = entry_set_string(set, code),
        .class_name = "",
        .component = "",
        .module = "",
        .name = "",
        .description = "",
        .advice = none,
        .origin = origin,
        .error_case = none,
        .fixed_case = none,
        .sources = none,
        .examples = none,
    };
    entry->links = pool_array(set->pool, sizeof(CatalogLink));
    entry->unless = none;
    g_ptr_array_add(set->entries, entry);
    g_hash_table_insert(set->by_code, (void *)entry->fault.code, entry);
    return entry;
}

CatalogEntry *entry_set_add_copy(EntrySet *set, Span code, const CatalogEntry *original) {
    CatalogEntry *entry = entry_set_add(set, code, original->fault.origin);
    const char *own_code = entry->fault.code;
    entry->fault = original->fault;
    entry->fault.code = own_code;
    g_array_append_vals(entry->links, original->links->data, original->links->len);
    return entry;
}

void entry_set_add_family(EntrySet *set, CatalogEntry *entry, Span prefix) {
    entry->family_prefix = entry_set_string(set, prefix);
    entry->fault.generic = true;
    g_ptr_array_add(set->families, entry);
}

Pattern *entry_set_add_pattern(EntrySet *set, CatalogEntry *entry, Words sources) {
    Pattern *pattern = POOL_NEW(set->pool, Pattern);
    *pattern = (Pattern){.sources = sources, .groups = pool_list(set->pool), .entry = entry};
    g_ptr_array_add(set->patterns, pattern);
    return pattern;
}

const CatalogEntry *entry_set_find(const EntrySet *set, const char *code) {
    const CatalogEntry *found = g_hash_table_lookup(set->by_code, code);
    if (found)
        return found;
    EACH (const CatalogEntry, family, set->families)
        if (g_str_has_prefix(code, family->family_prefix) &&
            (!found || strlen(family->family_prefix) > strlen(found->family_prefix)))
            found = family;
    return found;
}
