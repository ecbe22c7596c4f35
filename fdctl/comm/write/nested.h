// The nesting that both cluster JSON files have: {"(ranks)": {step: {"name@group": {member: value}}}}.
#pragma once

#include "fdctl/comm/profile.h"
#include "fdctl/comm/write/export.h"

typedef struct {
    const Group *group;
    int step;
    const char *name;
    const void *item;
    const char *ranks; // filled in by nested_write
} NestedEntry;

// Writes an array of NestedEntry, which it reorders. `put` writes one item as one or more members.
void nested_write(TableExport *export, const char *file_name, GArray *entries,
                  void (*put)(FILE *file, const void *item));

// Writes `before` as it is, and then the value as JSON.
void put_json_number(FILE *file, const char *before, double value);
void put_json_string(FILE *file, const char *before, const char *value);

// Ascending ints as a tuple: "(0,2)" in a database, and "(0, 2)" or "(2,)" if `spaced`. Interned.
const char *rank_tuple(const GArray *ranks, bool spaced);
