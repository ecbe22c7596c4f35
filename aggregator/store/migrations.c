#include "aggregator/store/migrations.h"

#include <glib.h>

#include "common/embed.h"

extern const EmbeddedFile embedded_aggregator_store_data[];

const char **store_migrations(void) {
    GPtrArray *scripts = g_ptr_array_new();
    for (const EmbeddedFile *file = embedded_aggregator_store_data; file->name; file++)
        g_ptr_array_add(scripts, (void *)file->content);
    g_ptr_array_add(scripts, NULL);
    return (const char **)g_ptr_array_free(scripts, FALSE);
}
