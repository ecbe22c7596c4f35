// Sections of labelled rows for a terminal. Any text may be passed: it comes out printable and within the width.
#pragma once

#include "common/json.h"

typedef struct {
    GString *text;
    int columns;
} Sheet;

// Lists in the table are cut to this many items. The JSON has them all.
enum { SHEET_LIST_ITEMS = 16 };

void sheet_paragraph(Sheet *sheet, const char *text);
void sheet_heading(Sheet *sheet, const char *title);
void sheet_blank_line(Sheet *sheet);

// A row with nothing to say (NULL or empty) is left out.
void sheet_row(Sheet *sheet, const char *label, const char *text);
void sheet_rowf(Sheet *sheet, const char *label, const char *format, ...) G_GNUC_PRINTF(3, 4);
// The first `limit` strings of an array, and the number of the others. Also takes one string in place of the array.
void sheet_list(Sheet *sheet, const char *label, const cJSON *strings, const char *separator, int limit);

// Writes one item of a list. `label` is empty for all but the first.
typedef void (*SheetItemFn)(Sheet *sheet, const char *label, const cJSON *item);
// The first `limit` items of an array, and the number of the others.
void sheet_items(Sheet *sheet, const char *label, const cJSON *items, int limit, SheetItemFn write);
