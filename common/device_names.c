#include "common/device_names.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { FEWEST_IN_A_RANGE = 3, MOST_DIGITS = 9 };

// A name around one of its numbers. `number` is empty if it has none there.
typedef struct {
    Span before, number, after;
} NumberedName;

typedef struct {
    GPtrArray *names;
    GArray *counts;
} NameGroups;

static NumberedName split_name(const char *name, bool at_node) {
    const char *end = at_node ? g_strrstr(name, " device-") : NULL;
    end = end ?: name + (at_node ? 0 : strlen(name));
    const char *start = end;
    while (start > name && end - start < MOST_DIGITS && g_ascii_isdigit(start[-1]))
        start--;
    return (NumberedName){{name, (size_t)(start - name)}, {start, (size_t)(end - start)}, span_of(end)};
}

static bool is_same_text(Span a, Span b) {
    return a.len == b.len && memcmp(a.at, b.at, a.len) == 0;
}

static bool differ_in_number_only(NumberedName a, NumberedName b) {
    return a.number.len && b.number.len && is_same_text(a.before, b.before) && is_same_text(a.after, b.after);
}

static bool is_next(Span number, Span later) {
    return span_int(later, 0) == span_int(number, 0) + 1;
}

static char *range_of(const NumberedName *names, unsigned count) {
    GString *text = g_string_new_len(names->before.at, (gssize)names->before.len);
    for (unsigned i = 0; i < count; i++) {
        bool follows = i && is_next(names[i - 1].number, names[i].number);
        if (follows && i + 1 < count && is_next(names[i].number, names[i + 1].number))
            continue;
        g_string_append_c(text, follows ? '-' : i ? ',' : '[');
        g_string_append_len(text, names[i].number.at, (gssize)names[i].number.len);
    }
    return g_string_free(g_string_append(g_string_append_c(text, ']'), names->after.at), FALSE);
}

// Frees what it is given.
static NameGroups fold(NameGroups given, bool at_node) {
    unsigned total = given.names->len;
    g_autofree NumberedName *names = g_new(NumberedName, total + 1);
    for (unsigned i = 0; i < total; i++)
        names[i] = split_name(given.names->pdata[i], at_node);
    NameGroups folded = {g_ptr_array_new_with_free_func(g_free), g_array_new(FALSE, FALSE, sizeof(unsigned))};
    for (unsigned first = 0, length; first < total; first += length) {
        for (length = 1; first + length < total && differ_in_number_only(names[first], names[first + length]);)
            length++;
        length = length < FEWEST_IN_A_RANGE ? 1 : length;
        g_ptr_array_add(folded.names, length > 1 ? range_of(names + first, length) : g_strdup(names[first].before.at));
        unsigned count = length * g_array_index(given.counts, unsigned, first);
        g_array_append_val(folded.counts, count);
    }
    g_ptr_array_unref(given.names);
    g_array_unref(given.counts);
    return folded;
}

GPtrArray *device_name_groups(const GPtrArray *names, GArray *counts) {
    NameGroups groups = {g_ptr_array_new(), g_array_new(FALSE, FALSE, sizeof(unsigned))};
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (char, name, names) {
        if (g_hash_table_add(listed, name)) {
            g_ptr_array_add(groups.names, name);
            g_array_append_vals(groups.counts, &(unsigned){1}, 1);
        }
    }
    text_sort_natural(groups.names);
    groups = fold(fold(groups, false), true);
    if (counts)
        g_array_append_vals(counts, groups.counts->data, groups.counts->len);
    g_array_unref(groups.counts);
    return groups.names;
}

char *device_ranges(const GPtrArray *names) {
    g_autoptr(GPtrArray) groups = device_name_groups(names, NULL);
    g_ptr_array_add(groups, NULL);
    return g_strjoinv(", ", (char **)groups->pdata);
}
