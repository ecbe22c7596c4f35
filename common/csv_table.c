#include "common/csv_table.h"

#include <csv.h>
#include <math.h>
#include <string.h>

#include "common/error.h"
#include "common/text.h"

enum { HEADER_SEARCH_BYTES = 64 * 1024, NUMBER_BYTES = 64 };

typedef struct {
    const CsvColumn *columns;
    size_t count;
    void (*take)(const CsvRow *row, void *user); // NULL while only looking for the header
    void *user;

    CsvRow row;
    GString *text;  // the cells of the row in hand, each ended by a NUL
    GArray *starts; // size_t, where each begins
    int *places;    // of the wanted columns in the file; -1 if absent
    const char **cells;
    bool has_header, after_carriage_return;
    // From the row that came nearest to being the header.
    size_t most_names;
    const char *missing;
} CsvReader;

static char folded(char c) {
    return c == ' ' ? '_' : g_ascii_tolower(c);
}

static bool same_name(const char *a, const char *b) {
    for (; *a && folded(*a) == folded(*b); a++)
        b++;
    return !*a && !*b;
}

static const char *cell_at(const CsvReader *reader, int place) {
    bool exists = place >= 0 && (unsigned)place < reader->starts->len;
    return exists ? reader->text->str + g_array_index(reader->starts, size_t, place) : "";
}

static void try_as_header(CsvReader *reader) {
    size_t names = 0;
    const char *missing = NULL;
    for (size_t i = 0; i < reader->count; i++) {
        int place = (int)reader->starts->len - 1;
        while (place >= 0 && !same_name(cell_at(reader, place), reader->columns[i].name))
            place--;
        reader->places[i] = place;
        names += place >= 0;
        if (place < 0 && reader->columns[i].required && !missing)
            missing = reader->columns[i].name;
    }
    reader->has_header = !missing;
    if (names > reader->most_names) {
        reader->most_names = names;
        reader->missing = missing;
    }
}

static void pass_row(CsvReader *reader) {
    bool has_data = false;
    for (size_t i = 0; i < reader->count; i++) {
        reader->cells[i] = cell_at(reader, reader->places[i]);
        has_data = has_data || (*reader->cells[i] && !same_name(reader->cells[i], reader->columns[i].name));
    }
    if (has_data)
        reader->take(&reader->row, reader->user);
}

static void on_cell(void *bytes, size_t size, void *user) {
    CsvReader *reader = user;
    Span cell = span_trim((Span){bytes ? bytes : "", size});
    size_t start = reader->text->len;
    g_array_append_val(reader->starts, start);
    g_string_append_len(reader->text, cell.at, (gssize)cell.len);
    g_string_append_c(reader->text, '\0');
}

static void on_row(int ending, void *user) {
    CsvReader *reader = user;
    reader->row.number += !(reader->after_carriage_return && ending == '\n' && !reader->starts->len);
    reader->after_carriage_return = ending == '\r';
    if (!reader->has_header)
        try_as_header(reader);
    else if (reader->take)
        pass_row(reader);
    g_string_truncate(reader->text, 0);
    g_array_set_size(reader->starts, 0);
}

static void parse(CsvReader *reader, Span text, char separator) {
    reader->row = (CsvRow){.cells = reader->cells, .separator = separator};
    reader->has_header = false;
    struct csv_parser parser;
    csv_init(&parser, CSV_REPALL_NL);
    csv_set_delim(&parser, (unsigned char)separator);
    csv_set_blk_size(&parser, HEADER_SEARCH_BYTES);
    csv_parse(&parser, text.at, text.len, on_cell, on_row, reader);
    csv_fini(&parser, on_cell, on_row, reader);
    csv_free(&parser);
}

bool csv_table_read(Span text, const CsvColumn *columns, size_t count, void (*take)(const CsvRow *row, void *user),
                    void *user, GError **error) {
    g_autoptr(GString) row_text = g_string_new(NULL);
    g_autoptr(GArray) starts = g_array_new(FALSE, FALSE, sizeof(size_t));
    g_autofree int *places = g_new(int, count);
    g_autofree const char **cells = g_new(const char *, count);
    CsvReader reader = {columns,          count,         .user = user, .text = row_text, .starts = starts,
                        .places = places, .cells = cells};
    for (const char *separator = ",;\t|"; *separator; separator++) {
        parse(&reader, (Span){text.at, MIN(text.len, HEADER_SEARCH_BYTES)}, *separator);
        if (reader.has_header) {
            reader.take = take;
            parse(&reader, text, *separator);
            return true;
        }
    }
    if (reader.missing)
        return error_set(error, "the header has no column \"%s\"", reader.missing);
    return error_set(error, "no header with a column \"%s\" was found; save the file as CSV in UTF-8", columns[0].name);
}

bool csv_table_read_file(const char *path, const CsvColumn *columns, size_t count,
                         void (*take)(const CsvRow *row, void *user), void *user, GError **error) {
    g_autoptr(GString) text = text_read_file(path, error);
    return text && csv_table_read((Span){text->str, text->len}, columns, count, take, user, error);
}

// The character that marks the fraction in `cell`, or NUL if that cannot be told.
static char decimal_mark(const char *cell, char separator) {
    const char *comma = strrchr(cell, ','), *point = strrchr(cell, '.');
    if (comma && point)
        return comma > point ? ',' : '.';
    if (!comma)
        return point != strchr(cell, '.') ? ',' : '.';
    if (comma != strchr(cell, ','))
        return '.';
    bool may_group = comma - cell <= 3 && cell[0] != '0' && strspn(comma + 1, "0123456789") == 3;
    if (!may_group || separator == ';')
        return ',';
    return separator == ',' ? '.' : '\0';
}

bool csv_number(const CsvRow *row, size_t column, double *value) {
    const char *cell = row->cells[column];
    char mark = decimal_mark(cell, row->separator), plain[NUMBER_BYTES];
    if (!mark || strlen(cell) >= sizeof plain)
        return false;
    size_t len = 0;
    for (; *cell; cell++) {
        if (*cell == mark)
            plain[len++] = '.';
        else if (!strchr(",.' \xC2\xA0\xE2\x80\xAF", *cell)) // what groups digits, no-break spaces included
            plain[len++] = *cell;
    }
    plain[len] = '\0';
    char *end;
    double number = g_ascii_strtod(plain, &end);
    if (end == plain || (*end && strcmp(end, "%") != 0) || !isfinite(number))
        return false;
    *value = number;
    return true;
}
