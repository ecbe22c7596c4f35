#include "common/catalog/matcher.h"

#include "common/catalog/npu_event.h"
#include "common/catalog/spelling.h"
#include "common/each.h"
#include "common/keywords.h"
#include "common/source.h"

enum { WORD_BITS = 64 };

// The patterns of one source.
typedef struct {
    GPtrArray *patterns; // Pattern, in the order in which they are tried
    bool multi_line, has_foreign;
    gsize compiled;
    Keywords *anchors;
    GArray *anchor_owners; // guint: the place in `patterns` of each anchor's pattern
    GArray *unanchored;    // guint: the places of the patterns that must be tried on every line
} SourceIndex;

struct Matcher {
    GHashTable *indexes; // source -> SourceIndex
};

static SourceIndex *index_new(const char *source) {
    SourceIndex *index = g_new(SourceIndex, 1);
    *index = (SourceIndex){
        .patterns = g_ptr_array_new(),
        .multi_line = g_str_equal(source, SOURCE_CONSOLE) || g_str_equal(source, SOURCE_VLLM),
        .anchor_owners = g_array_new(FALSE, FALSE, sizeof(guint)),
        .unanchored = g_array_new(FALSE, FALSE, sizeof(guint)),
    };
    return index;
}

static void index_free(void *data) {
    SourceIndex *index = data;
    g_ptr_array_unref(index->patterns);
    keywords_free(index->anchors);
    g_array_unref(index->anchor_owners);
    g_array_unref(index->unanchored);
    g_free(index);
}

static void index_compile(SourceIndex *index) {
    g_autoptr(GPtrArray) anchors = g_ptr_array_new_with_free_func(g_free);
    for (guint place = 0; place < index->patterns->len; place++) {
        pattern_add_anchors(index->patterns->pdata[place], index->multi_line, anchors);
        if (anchors->len == index->anchor_owners->len)
            g_array_append_val(index->unanchored, place);
        while (index->anchor_owners->len < anchors->len)
            g_array_append_val(index->anchor_owners, place);
    }
    g_autoptr(GError) error = NULL;
    index->anchors = keywords_new((const char *const *)anchors->pdata, anchors->len, KEYWORDS_ANY_CASE, &error);
    if (!index->anchors) // the readers bound the keywords' length and number, so memory has run out
        g_error("%s", error->message);
}

static const SourceIndex *compiled_index(const Matcher *matcher, const char *source) {
    SourceIndex *index = g_hash_table_lookup(matcher->indexes, source);
    if (index && g_once_init_enter(&index->compiled)) {
        index_compile(index);
        g_once_init_leave(&index->compiled, 1);
    }
    return index;
}

static FaultOrigin origin_of(const Pattern *pattern) {
    return pattern->foreign ? FAULT_FOREIGN : pattern->entry->fault.origin;
}

static void add_pattern(Matcher *matcher, Pattern *pattern) {
    for (Words source = pattern->sources; *source; source++) {
        if (!g_hash_table_contains(matcher->indexes, *source))
            g_hash_table_insert(matcher->indexes, (void *)*source, index_new(*source));
        SourceIndex *index = g_hash_table_lookup(matcher->indexes, *source);
        index->has_foreign |= pattern->foreign;
        g_ptr_array_add(index->patterns, pattern);
    }
}

Matcher *matcher_new(const GPtrArray *patterns) {
    Matcher *matcher = g_new(Matcher, 1);
    matcher->indexes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, index_free);
    for (FaultOrigin origin = FAULT_CUSTOM; origin <= FAULT_FOREIGN; origin++)
        EACH (Pattern, pattern, patterns)
            if (origin_of(pattern) == origin)
                add_pattern(matcher, pattern);
    return matcher;
}

void matcher_free(Matcher *matcher) {
    if (!matcher)
        return;
    g_hash_table_unref(matcher->indexes);
    g_free(matcher);
}

// The patterns to check on one line, one bit each.
typedef struct {
    const SourceIndex *index;
    guint64 *bits;
} PatternSet;

static void shortlist_add(const PatternSet *shortlist, guint place) {
    shortlist->bits[place / WORD_BITS] |= UINT64_C(1) << (place % WORD_BITS);
}

static void on_anchor(unsigned anchor, G_GNUC_UNUSED size_t end, void *user) {
    const PatternSet *shortlist = user;
    shortlist_add(shortlist, g_array_index(shortlist->index->anchor_owners, guint, anchor));
}

static bool has_event(const CatalogEntry *family, Span line) {
    NpuEvent event;
    if (!npu_event_read(line, SPAN_NONE, &event))
        return false;
    g_autofree char *code = npu_event_code(event.id);
    const CatalogEntry *listed = g_hash_table_lookup(family->listed, code);
    return !event.under_error_key || (listed && g_str_equal(listed->fault.component, "NPU"));
}

static bool entry_accepts(const CatalogEntry *entry, Span line) {
    for (Words word = entry->unless; *word; word++)
        if (spelling_after(line, *word).at)
            return false;
    return (!entry->require || regex_occurs(entry->require, line)) && (!entry->listed || has_event(entry, line));
}

// A built-in match that says nothing about blame gives way to a specific code from the --catalog file.
static bool gives_way(const CatalogEntry *entry) {
    FaultRole role = entry->fault.role;
    bool neutral = role == ROLE_OTHER || role == ROLE_ECHO || role == ROLE_WARNING;
    return entry->fault.origin == FAULT_BUILT_IN && (entry->fault.generic || (neutral && !entry->shared));
}

// The patterns (Pattern) whose anchors are in the line, in the order in which they are tried; NULL for none.
static GPtrArray *patterns_to_try(const SourceIndex *index, Span line) {
    size_t word_count = index->patterns->len / WORD_BITS + 1;
    g_autofree guint64 *bits = g_new0(guint64, word_count);
    PatternSet shortlist = {index, bits};
    keywords_scan(index->anchors, line, on_anchor, &shortlist);
    EACH_IN_ARRAY (guint, place, index->unanchored)
        shortlist_add(&shortlist, *place);

    GPtrArray *patterns = NULL;
    for (size_t word = 0; word < word_count; word++)
        for (guint64 left = bits[word]; left; left &= left - 1) {
            patterns = patterns ?: g_ptr_array_new();
            g_ptr_array_add(patterns, index->patterns->pdata[word * WORD_BITS + (size_t)__builtin_ctzll(left)]);
        }
    return patterns;
}

static const CatalogEntry *choose(const GPtrArray *patterns, Span line, Span following) {
    const CatalogEntry *found = NULL;
    EACH (const Pattern, pattern, patterns) {
        if (pattern->never_blames || (found && (!pattern->foreign || pattern->entry->fault.generic)) ||
            !pattern_matches(pattern, line, following) || !entry_accepts(pattern->entry, line))
            continue;
        found = pattern->entry;
        if (pattern->foreign || !gives_way(found))
            break;
    }
    return found;
}

const CatalogEntry *matcher_match(const Matcher *matcher, const char *source, Span line, Span following) {
    const SourceIndex *index = compiled_index(matcher, source);
    g_autoptr(GPtrArray) patterns = index ? patterns_to_try(index, line) : NULL;
    return patterns ? choose(patterns, line, index->multi_line ? following : SPAN_NONE) : NULL;
}

static const Pattern *first_match(const GPtrArray *patterns, bool (*is_wanted)(const Pattern *), Span line,
                                  Span following) {
    EACH (const Pattern, pattern, patterns)
        if (is_wanted(pattern) && pattern_matches(pattern, line, following) &&
            (pattern->never_blames || entry_accepts(pattern->entry, line)))
            return pattern;
    return NULL;
}

static bool is_foreign(const Pattern *pattern) {
    return pattern->foreign;
}

static bool is_of_shared_family(const Pattern *pattern) {
    return pattern->entry->shared && pattern->entry->family_prefix;
}

const CatalogEntry *matcher_match_foreign(const Matcher *matcher, const char *source, Span line, Span following) {
    const SourceIndex *index = compiled_index(matcher, source);
    g_autoptr(GPtrArray) patterns = index && index->has_foreign ? patterns_to_try(index, line) : NULL;
    if (!patterns)
        return NULL;
    following = index->multi_line ? following : SPAN_NONE;
    const CatalogEntry *chosen = choose(patterns, line, following);
    const Pattern *other = first_match(patterns, is_foreign, line, following);
    if (!other || (chosen && other->entry == chosen))
        other = first_match(patterns, is_of_shared_family, line, SPAN_NONE);
    return other && other->entry != chosen ? other->entry : NULL;
}

typedef struct {
    const SourceIndex *index;
    Span buffer;
    size_t done; // the offset past the last line yielded
    CatalogCandidateFn candidate;
    void *user;
} LineScan;

static void on_anchor_in_buffer(unsigned anchor, size_t end, void *user) {
    LineScan *scan = user;
    if (end <= scan->done)
        return;
    // A job prints numbers such as 100000 all the time.
    const Pattern *pattern = scan->index->patterns->pdata[g_array_index(scan->index->anchor_owners, guint, anchor)];
    size_t digits = pattern->is_error_number ? strlen(*(Words)pattern->groups->pdata[0]) : 0;
    if (digits && !spelling_may_be_error_number(scan->buffer, (Span){scan->buffer.at + end - digits, digits}))
        return;
    size_t start = span_line_start(scan->buffer, end);
    Span line = span_until(span_skip(scan->buffer, start), "\n");
    scan->done = start + line.len + 1;
    scan->candidate(line, scan->user);
}

void matcher_scan(const Matcher *matcher, const char *source, Span buffer, CatalogCandidateFn candidate, void *user) {
    const SourceIndex *index = compiled_index(matcher, source);
    if (!index)
        return;
    if (!index->unanchored->len) {
        keywords_scan(index->anchors, buffer, on_anchor_in_buffer, &(LineScan){index, buffer, 0, candidate, user});
        return;
    }
    for (Span line; span_split(&buffer, '\n', &line);)
        if (line.len)
            candidate(line, user);
}

bool matcher_covers(const Matcher *matcher, const char *source, const char *other) {
    const SourceIndex *index = g_hash_table_lookup(matcher->indexes, other);
    const GPtrArray *patterns = index ? index->patterns : NULL;
    EACH (const Pattern, pattern, patterns)
        if (!g_strv_contains(pattern->sources, source))
            return false;
    return true;
}
