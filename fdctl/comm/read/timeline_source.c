#include "fdctl/comm/read/timeline_source.h"

#include "fdctl/comm/read/metadata.h"

Source timeline_source_open(Profile *profile, Rank *rank) {
    Source source = {profile, rank, .names = g_hash_table_new(NULL, NULL), .group_keys = g_hash_table_new(NULL, NULL)};
    if (rank->files.timeline_db)
        source.db = query_open(rank->files.timeline_db, &source.error);
    return source;
}

void timeline_source_close(Source *source) {
    if (source->error)
        rank_forget_file(source->profile, &source->rank->files.timeline_db, source->error);
    g_clear_error(&source->error);
    sqlite3_close(source->db);
    g_hash_table_unref(source->names);
    g_hash_table_unref(source->group_keys);
}
static void on_name(sqlite3_stmt *row, void *name) {
    *(const char **)name = row_name(row, 0);
}

const char *string_at(Source *source, sqlite3_stmt *row, int column) {
    int64_t id = sqlite3_column_int64(row, column);
    const char *name = g_hash_table_lookup(source->names, GSIZE_TO_POINTER(id));
    if (!name) {
        name = "";
        query_each(source->db, on_name, &name, NULL, "SELECT value FROM STRING_IDS WHERE id = %lld", (long long)id);
        g_hash_table_insert(source->names, GSIZE_TO_POINTER(id), (char *)name);
    }
    return name;
}

Task task_at(sqlite3_stmt *row, const char *name) {
    int64_t start_ns = row_time_ns(row, 1), end_ns = row_time_ns(row, 2);
    return (Task){.name = name, .start_ns = start_ns, .end_ns = MAX(start_ns, end_ns), .step = NO_STEP};
}
