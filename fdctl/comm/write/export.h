// msprof-analyze's output folder: tables of cluster_analysis.db, or CSV and JSON files.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef enum {
    EXPORT_DB,
    EXPORT_CSV,
    EXPORT_JSON, // what text input gives: JSON for the times and the matrix, CSV for the rest
} ExportFormat;

typedef struct TableExport TableExport;

// Writes to parent/cluster_analysis_output. Only the tables and files that are written are replaced.
TableExport *export_new(const char *parent, ExportFormat format);
ExportFormat export_format(const TableExport *export);
// Frees the export and adds the paths that were written to `paths`. The first failure of any call shows here.
bool export_finish(TableExport *export, GPtrArray *paths, GError **error);

// Starts a file, ending the file or table before it. NULL after a failure.
FILE *export_begin_file(TableExport *export, const char *relative_path);

typedef struct {
    const char *name, *type;
    const char *heading; // in a CSV file, if it is not the name
} Column;

#define COLUMN(name, type)                                                                                             \
    { name, #type, NULL }

// Starts a table, or the CSV file that stands for it. `columns` ends with {0}.
void export_begin_table(TableExport *export, const char *name, const char *csv_path, const Column *columns);

typedef struct {
    enum { VALUE_NONE, VALUE_TEXT, VALUE_INTEGER, VALUE_REAL } kind;
    union {
        const char *text;
        int64_t integer;
        double real;
    };
} Value;

#define NONE ((Value){VALUE_NONE, {0}})
#define TEXT(value) ((Value){VALUE_TEXT, {.text = (value)}})
#define INTEGER(value) ((Value){VALUE_INTEGER, {.integer = (value)}})
#define REAL(value) ((Value){VALUE_REAL, {.real = (value)}})

// Adds a row, with a value for each column.
void export_row(TableExport *export, const Value *values);
