#include "fdctl/comm/write/export.h"

#include <errno.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <string.h>

#include "common/csv_cell.h"
#include "common/error.h"
#include "fdctl/comm/format.h"

#define DATABASE_NAME "cluster_analysis.db"

struct TableExport {
    char *folder;
    ExportFormat format;
    GPtrArray *paths; // the last is the one being written
    GError *error;
    FILE *file;
    sqlite3 *db;
    sqlite3_stmt *insert;
    int columns;
};

TableExport *export_new(const char *parent, ExportFormat format) {
    TableExport *export = g_new(TableExport, 1);
    *export = (TableExport){.folder = g_build_filename(parent, "cluster_analysis_output", NULL),
                            .format = format,
                            .paths = g_ptr_array_new_with_free_func(g_free)};
    return export;
}

ExportFormat export_format(const TableExport *export) {
    return export->format;
}

static void fail(TableExport *export, const char *cause) {
    if (!export->error)
        error_set(&export->error, "cannot write %s: %s; choose another folder with -o",
                  (char *)export->paths->pdata[export->paths->len - 1], cause);
}

static void expect(TableExport *export, int status, int expected) {
    if (status != expected)
        fail(export, sqlite3_errmsg(export->db));
}

static const char *begin_path(TableExport *export, const char *relative_path) {
    char *path = g_build_filename(export->folder, relative_path, NULL);
    g_ptr_array_add(export->paths, path);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_mkdir_with_parents(folder, 0777) != 0)
        fail(export, g_strerror(errno));
    return path;
}

static void end_part(TableExport *export) {
    if (export->file && (ferror(export->file) | fclose(export->file)))
        fail(export, g_strerror(errno));
    export->file = NULL;
    g_clear_pointer(&export->insert, sqlite3_finalize);
}

bool export_finish(TableExport *export, GPtrArray *paths, GError **error) {
    end_part(export);
    if (export->db && !export->error)
        expect(export, sqlite3_exec(export->db, "COMMIT", NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(export->db);
    bool written = !export->error;
    if (!written)
        g_propagate_error(error, export->error);
    g_ptr_array_extend_and_steal(paths, export->paths);
    g_free(export->folder);
    g_free(export);
    return written;
}

FILE *export_begin_file(TableExport *export, const char *relative_path) {
    end_part(export);
    const char *path = begin_path(export, relative_path);
    if (!export->error && !(export->file = fopen(path, "we")))
        fail(export, g_strerror(errno));
    return export->file;
}

static void put_row(FILE *file, const Value *values, int count) {
    for (const Value *value = values; value < values + count; value++) {
        if (value->kind == VALUE_TEXT)
            csv_cell_write(file, value->text);
        else if (value->kind == VALUE_INTEGER)
            fprintf(file, "%" PRId64, value->integer);
        else if (value->kind == VALUE_REAL)
            fputs_unlocked(format_number(value->real).text, file);
        fputc_unlocked(value + 1 < values + count ? ',' : '\n', file);
    }
}

static void begin_csv(TableExport *export, const char *path, const Column *columns) {
    g_autofree Value *headings = g_new0(Value, export->columns);
    for (int i = 0; i < export->columns; i++)
        headings[i] = TEXT(columns[i].heading ?: columns[i].name);
    if (export_begin_file(export, path))
        put_row(export->file, headings, export->columns);
}

static void open_database(TableExport *export) {
    const char *path = begin_path(export, DATABASE_NAME);
    expect(export,
           sqlite3_open_v2(path, &export->db, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE | SQLITE_OPEN_NOMUTEX, NULL),
           SQLITE_OK);
    expect(export,
           sqlite3_exec(export->db, "PRAGMA page_size = 16384; PRAGMA secure_delete = 0; BEGIN", NULL, NULL, NULL),
           SQLITE_OK);
}

static void begin_db_table(TableExport *export, const char *name, const Column *columns) {
    end_part(export);
    if (!export->db)
        open_database(export);
    g_autoptr(GString) create = g_string_new(NULL);
    g_autoptr(GString) insert = g_string_new(NULL);
    g_string_printf(create, "DROP TABLE IF EXISTS %s; CREATE TABLE %s (", name, name);
    g_string_printf(insert, "INSERT INTO %s VALUES (", name);
    for (const Column *column = columns; column->name; column++) {
        g_string_append_printf(create, "\"%s\" %s%s", column->name, column->type, column[1].name ? ", " : ")");
        g_string_append(insert, column[1].name ? "?, " : "?)");
    }
    expect(export, sqlite3_exec(export->db, create->str, NULL, NULL, NULL), SQLITE_OK);
    expect(export, sqlite3_prepare_v2(export->db, insert->str, -1, &export->insert, NULL), SQLITE_OK);
}

void export_begin_table(TableExport *export, const char *name, const char *csv_path, const Column *columns) {
    for (export->columns = 0; columns[export->columns].name;)
        export->columns++;
    if (export->format == EXPORT_DB)
        begin_db_table(export, name, columns);
    else
        begin_csv(export, csv_path, columns);
}

static void insert_row(TableExport *export, const Value *values) {
    for (int i = 0; i < export->columns; i++) {
        if (values[i].kind == VALUE_TEXT)
            sqlite3_bind_text(export->insert, i + 1, values[i].text, -1, SQLITE_STATIC);
        else if (values[i].kind == VALUE_INTEGER)
            sqlite3_bind_int64(export->insert, i + 1, values[i].integer);
        else if (values[i].kind == VALUE_REAL)
            sqlite3_bind_double(export->insert, i + 1, values[i].real);
        else
            sqlite3_bind_null(export->insert, i + 1);
    }
    expect(export, sqlite3_step(export->insert), SQLITE_DONE);
    sqlite3_reset(export->insert);
}

void export_row(TableExport *export, const Value *values) {
    if (export->error)
        return;
    if (export->file)
        put_row(export->file, values, export->columns);
    else
        insert_row(export, values);
}
