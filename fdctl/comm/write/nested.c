#include "fdctl/comm/write/nested.h"

#include <string.h>

#include "common/each.h"
#include "common/json.h"
#include "common/order.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/progress.h"

void put_json_number(FILE *file, const char *before, double value) {
    fputs_unlocked(before, file);
    fputs_unlocked(format_number(value).text, file);
}

void put_json_string(FILE *file, const char *before, const char *value) {
    g_autoptr(cJSON) string = cJSON_CreateStringReference(value);
    g_autofree char *quoted = cJSON_PrintUnformatted(string);
    fputs_unlocked(before, file);
    fputs_unlocked(quoted, file);
}

const char *rank_tuple(const GArray *ranks, bool spaced) {
    g_autoptr(GString) text = g_string_new("(");
    for (guint i = 0; i < ranks->len; i++)
        g_string_append_printf(text, "%s%d", !i ? "" : spaced ? ", " : ",", g_array_index(ranks, int, i));
    return g_intern_string(g_string_append(text, spaced && ranks->len == 1 ? ",)" : ")")->str);
}

static int compare_entries(const void *a, const void *b) {
    const NestedEntry *x = a, *y = b;
    if (x->ranks != y->ranks)
        return strcmp(x->ranks, y->ranks);
    return ORDER(x->step, y->step) ?: strcmp(x->group->key, y->group->key) ?: strverscmp(x->name, y->name);
}

static void sort_entries(GArray *entries) {
    g_autoptr(GHashTable) tuples = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (NestedEntry, entry, entries) {
        if (!(entry->ranks = g_hash_table_lookup(tuples, entry->group)))
            g_hash_table_insert(tuples, (Group *)entry->group,
                                (char *)(entry->ranks = rank_tuple(entry->group->captured, true)));
    }
    g_array_sort(entries, compare_entries);
}

// Closes the objects that the entry does not share with the one before, and opens its own.
static void move_to(FILE *file, const NestedEntry *previous, const NestedEntry *entry) {
    enum { LEVELS = 3 };
    int shared = !previous || previous->ranks != entry->ranks ? 0
                 : previous->step != entry->step              ? 1
                 : compare_entries(previous, entry)           ? 2
                                                              : LEVELS;
    if (previous)
        fprintf(file, "%.*s,", LEVELS - shared, "}}}");
    g_autofree char *name = g_strconcat(entry->name, "@", entry->group->key, NULL);
    const char *keys[LEVELS] = {entry->ranks, step_name(entry->step), name};
    for (int level = shared; level < LEVELS; level++) {
        put_json_string(file, "\n", keys[level]);
        fputs(":{", file);
    }
}

void nested_write(TableExport *export, const char *file_name, GArray *entries,
                  void (*put)(FILE *file, const void *item)) {
    FILE *file = export_begin_file(export, file_name);
    if (!file)
        return;
    sort_entries(entries);
    fputc('{', file);
    for (guint i = 0; i < entries->len; i++) {
        const NestedEntry *entry = &g_array_index(entries, NestedEntry, i);
        progress_show(file_name, i, entries->len);
        move_to(file, i ? entry - 1 : NULL, entry);
        put(file, entry->item);
    }
    fputs(entries->len ? "}}}}\n" : "}\n", file);
}
