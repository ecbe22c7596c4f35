#include "fdctl/api/listing.h"

#include <libsmartcols.h>

#include "common/log.h"
#include "common/phrase.h"
#include "common/text.h"
#include "fdctl/offline/run.h"

enum { LISTED_IN_A_CELL = 2 };

typedef struct {
    const ListingColumn *columns;
    struct libscols_table *table;
} ListingTable;

static void add_row(const cJSON *item, void *user) {
    const ListingTable *output = user;
    g_autoptr(cJSON) shown = cJSON_Duplicate(item, true);
    json_localize(shown, language_get());
    struct libscols_line *line = scols_table_new_line(output->table, NULL);
    for (const ListingColumn *column = output->columns; column->heading; column++) {
        g_autofree char *cell = column->cell(shown, column->key);
        g_autofree char *printable = text_one_line(cell);
        scols_line_set_data(line, column - output->columns, printable);
    }
}

static ListingTable table_new(const ListingColumn *columns) {
    ListingTable output = {columns, scols_new_table()};
    scols_table_set_column_separator(output.table, "  ");
    // Wrapping is left to the terminal: an id that is cut short is of no use.
    scols_table_set_termforce(output.table, SCOLS_TERMFORCE_NEVER);
    for (const ListingColumn *column = columns; column->heading; column++)
        scols_table_new_column(output.table, word_shown(column->heading), 0, 0);
    return output;
}

void listing_print_items(const ListingColumn *columns, const cJSON *items) {
    if (!cJSON_GetArraySize(items))
        return;
    ListingTable output = table_new(columns);
    const cJSON *item;
    cJSON_ArrayForEach (item, items)
        add_row(item, &output);
    putchar('\n');
    scols_print_table(output.table);
    scols_unref_table(output.table);
}

static bool print_table(const Listing *listing, const char *path, int most, GError **error) {
    ListingTable output = table_new(listing->columns);
    bool done = client_each(path, listing->key, most, add_row, &output, error);
    if (done && scols_table_get_nlines(output.table))
        scols_print_table(output.table);
    else if (done)
        log_info("%s", _(listing->when_empty));
    scols_unref_table(output.table);
    return done;
}

// An item a line, as they arrive: a job can have millions of events.
static void print_item(const cJSON *item, void *user) {
    size_t *count = user;
    g_autofree char *text = cJSON_PrintUnformatted(item);
    printf("%s\n  %s", (*count)++ ? "," : "[", text);
}

static bool print_array(const Listing *listing, const char *path, int most, GError **error) {
    size_t count = 0;
    if (!client_each(path, listing->key, most, print_item, &count, error))
        return false;
    puts(count ? "\n]" : "[]");
    return true;
}

int listing_print(const Listing *listing, const char *path, int most, bool json) {
    if (most < 0)
        return command_usage_error("--limit takes a positive number");
    g_autoptr(GError) error = NULL;
    return (json ? print_array : print_table)(listing, path, most, &error) ? EXIT_DONE : command_failed(error);
}

int listing_print_answer(const char *method, const char *path, bool json, void (*print)(const cJSON *answer)) {
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) answer = client_call(method, path, &error);
    if (!answer)
        return command_failed(error);
    if (!json)
        json_localize(answer, language_get());
    (json ? listing_print_json : print)(answer);
    return EXIT_DONE;
}

void listing_print_json(const cJSON *json) {
    g_autoptr(GString) text = run_format_json(json);
    fputs(text->str, stdout);
}

char *cell_text(const cJSON *item, const char *key) {
    const char *text = json_string(item, key, "");
    return g_strdup(*text ? text : "-");
}

char *cell_word(const cJSON *item, const char *key) {
    g_autofree char *word = cell_text(item, key);
    return g_strdup(word_shown(word));
}

char *cell_number(const cJSON *item, const char *key) {
    int64_t number = json_int(item, key, -1);
    return number < 0 ? g_strdup("-") : g_strdup_printf("%" G_GINT64_FORMAT, number);
}

char *cell_time(const cJSON *item, const char *key) {
    g_autoptr(GDateTime) time = g_date_time_new_from_iso8601(json_string(item, key, ""), NULL);
    g_autoptr(GDateTime) local = time ? g_date_time_to_local(time) : NULL;
    return local ? g_date_time_format(local, "%F %T") : g_strdup("-");
}

char *cell_list(const cJSON *item, const char *key) {
    const cJSON *strings = json_get(item, key);
    int count = cJSON_GetArraySize(strings);
    GString *text = g_string_new(count ? "" : "-");
    for (int i = 0; i < MIN(count, LISTED_IN_A_CELL); i++) {
        const char *string = cJSON_GetStringValue(cJSON_GetArrayItem(strings, i));
        g_string_append_printf(text, "%s%s", i ? ", " : "", string ? string : "?");
    }
    if (count > LISTED_IN_A_CELL)
        g_string_append_printf(text, _(" and %d more"), count - LISTED_IN_A_CELL);
    return g_string_free(text, FALSE);
}
