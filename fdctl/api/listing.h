// Prints the API's answers: a paged listing as a table or as a JSON array, and others in words or as JSON. Cells
// and words get the answer in the language of this process; JSON is printed as it came.
#pragma once

#include "fdctl/api/client.h"
#include "fdctl/words.h"

typedef struct {
    const char *heading; // shown through word_shown
    // Returns a new string. `key` is the column's own.
    char *(*cell)(const cJSON *item, const char *key);
    const char *key;
} ListingColumn;

typedef struct {
    const char *key;              // of the array in each page
    const ListingColumn *columns; // ends with {0}
    const char *when_empty;       // for standard error; marked with N_()
} Listing;

// `most` is the value of --limit, or 0 for all. Returns the exit status.
int listing_print(const Listing *listing, const char *path, int most, bool json);

// An array that is at hand, as a table below an empty line. Prints nothing for an empty one.
void listing_print_items(const ListingColumn *columns, const cJSON *items);

// Makes one request, and prints the answer as JSON or in the words of `print`. Returns the exit status.
int listing_print_answer(const char *method, const char *path, bool json, void (*print)(const cJSON *answer));

// Indented, with a final newline.
void listing_print_json(const cJSON *json);

// Cells. "-" stands for nothing.
char *cell_text(const cJSON *item, const char *key);
// A fixed word, such as a state, in the language of this process.
char *cell_word(const cJSON *item, const char *key);
char *cell_number(const cJSON *item, const char *key);
// An RFC 3339 time in the local zone, to the second.
char *cell_time(const cJSON *item, const char *key);
// The first few strings of an array, and how many more there are.
char *cell_list(const cJSON *item, const char *key);
