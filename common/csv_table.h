// Reads CSV by column name, as programs write it and as spreadsheets save it: with commas, semicolons, tabs or bars,
// any line ends, titles above the header, empty rows, and names in any case.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef struct {
    const char *name; // spaces and underscores count as the same
    bool required;
} CsvColumn;

typedef struct {
    const char *const *cells; // trimmed, one for each wanted column; "" where the file has none
    unsigned number;          // from 1, as a spreadsheet counts rows
    char separator;
} CsvRow;

// Passes on each row below the header, apart from empty ones and repeats of the header. The row is borrowed.
// Fails, naming a missing column, if no early row has all the required names. At least one must be required.
bool csv_table_read(Span text, const CsvColumn *columns, size_t count, void (*take)(const CsvRow *row, void *user),
                    void *user, GError **error);
// The same from a file, which is decoded first.
bool csv_table_read_file(const char *path, const CsvColumn *columns, size_t count,
                         void (*take)(const CsvRow *row, void *user), void *user, GError **error);

// Reads a finite number, also as 8.07E+13, 1,234.5, 1.234,5 or 0,25; "12%" is 12. Leaves `value` alone and returns
// false for anything else, such as an empty cell, or 1,234 where the separator does not tell what the comma means.
bool csv_number(const CsvRow *row, size_t column, double *value);
