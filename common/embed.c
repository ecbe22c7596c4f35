#include "common/embed.h"

#include <glib.h>
#include <string.h>

const EmbeddedFile *embedded_find(const EmbeddedFile *table, const char *name) {
    for (; table->name; table++)
        if (strcmp(table->name, name) == 0)
            return table;
    return NULL;
}

const char **embedded_contents(const EmbeddedFile *files) {
    GPtrArray *contents = g_ptr_array_new();
    for (; files->name; files++)
        g_ptr_array_add(contents, (void *)files->content);
    g_ptr_array_add(contents, NULL);
    return (const char **)g_ptr_array_free(contents, FALSE);
}
