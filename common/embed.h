// Files built into the programs.
//
// Every source folder named data/ or assets/ becomes a table in name order that ends with a NULL name. The table of
// a/b/assets is `extern const EmbeddedFile embedded_a_b_assets[]`.
#pragma once

#include <stddef.h>

typedef struct {
    const char *name;
    const char *content; // followed by a NUL that `size` does not count
    size_t size;
} EmbeddedFile;

// The day on which the programs were built, as YYYY-MM-DD. The Makefile defines it.
extern const char build_date[];

// The file of that name in a table, or NULL.
const EmbeddedFile *embedded_find(const EmbeddedFile *table, const char *name);
// Their contents in order, and then NULL. Free the list with g_free.
const char **embedded_contents(const EmbeddedFile *files);
