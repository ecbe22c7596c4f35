// JSON files of any size, read as a stream of values that know where they stand.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    int depth;            // how many objects and arrays enclose the value
    GString *const *keys; // at each depth from 0: the member's name, or empty in an array
    const guint *indexes; // at each depth from 0: how many values came before
} JsonPlace;

// Any handler may be NULL.
typedef struct {
    void (*enter)(const JsonPlace *place, void *context);                   // an object or an array begins at the place
    void (*leave)(const JsonPlace *place, void *context);                   // and ends
    void (*value)(const JsonPlace *place, const char *text, void *context); // a string or a number, as written
} JsonHandlers;

bool json_stream_file(const char *path, const JsonHandlers *handlers, void *context, GError **error);

// The name under which the value stands (up = 0), its parent stands (up = 1) and so on; empty beyond the top.
const char *json_place_key(const JsonPlace *place, int up);
// A value's number; 0 if it is none.
double json_number(const char *text);
