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
