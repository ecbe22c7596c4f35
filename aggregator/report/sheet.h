// Sections of labelled rows for a terminal. Any text may be passed: it comes out printable and wrapped.
#pragma once

#include "common/json.h"

typedef struct {
    GString *text;
    int columns;
    int value_indent; // the column at which a row's text starts; 0 for the usual one
    bool has_colour;
} Sheet;

typedef enum { TONE_PLAIN, TONE_GOOD, TONE_WARNING, TONE_BAD, TONE_LABEL } Tone;

typedef enum {
    ENTRY_PROSE,
    ENTRY_ADVICE, // its commands, which are in backticks, stay whole even if they are wider than the sheet
    ENTRY_PATH,   // stays whole likewise
} EntryKind;

typedef struct {
    const char *label; // NULL for a paragraph
    const char *text;
    EntryKind kind;
    Tone tone;     // of the first line, up to its first colon
    int most_rows; // of a terminal as wide as the sheet; 0 for any number. What is cut ends in "..."
} SheetEntry;

// Returns the rows that it took, which is none if it has no text. Only a whole command or path can take more than it
// may.
int sheet_entry(Sheet *sheet, const SheetEntry *entry);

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
