// Loops over GLib arrays. The array may be NULL, and `break` works as usual.
#pragma once

#include <glib.h>

// EACH(Rank, rank, ranks) visits the pointers in a GPtrArray.
#define EACH(type, item, array)                                                                                        \
    for (type *item = NULL, **item##_at = (array) ? (type **)(array)->pdata : NULL;                                    \
         item##_at && item##_at < (type **)(array)->pdata + (array)->len && ((item = *item##_at), TRUE); item##_at++)

// EACH_IN_ARRAY(Edge, edge, edges) visits pointers to the elements of a GArray.
#define EACH_IN_ARRAY(type, item, array)                                                                               \
    for (type *item = (array) ? (type *)(void *)(array)->data : NULL;                                                  \
         item && item < (type *)(void *)(array)->data + (array)->len; item++)

// EACH_KEY(char, name, table) and EACH_VALUE(Tail, tail, table) visit a GHashTable, which must not be NULL or gain or
// lose entries meanwhile.
#define EACH_KEY(type, item, table) EACH_IN_TABLE(type, item, table, (void **)&item, NULL)
#define EACH_VALUE(type, item, table) EACH_IN_TABLE(type, item, table, NULL, (void **)&item)
#define EACH_IN_TABLE(type, item, table, key, value)                                                                   \
    for (type *item = NULL, *item##_at = (type *)(void *)each_in_table(&(GHashTableIter){0}, table);                   \
         g_hash_table_iter_next((GHashTableIter *)(void *)item##_at, key, value);)

static inline GHashTableIter *each_in_table(GHashTableIter *iterator, GHashTable *table) {
    g_hash_table_iter_init(iterator, table);
    return iterator;
}
