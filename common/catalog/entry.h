// The catalogue's entries and their patterns, as its readers build them. Private to common/catalog.
#pragma once

#include <glib.h>

#include "common/catalog/fault.h"
#include "common/pool.h"
#include "common/regex.h"

// How many lines below its first keyword a multi-line pattern looks, unless it says otherwise.
enum { PATTERN_DEFAULT_LINES = 10 };

typedef const char *const Word;
// NULL-terminated and never NULL itself.
typedef Word *Words;

// One way in which a fault shows in a log.
typedef struct {
    Words sources;
    GPtrArray *groups;        // Words: each group must match, its keywords in order and without overlap
    Regex *regex;             // searched for instead, when there are no groups
    unsigned following_lines; // how far the keywords after the first may lie below the line
    bool is_error_number;     // its one keyword is a number, which the line must give as that of an error
    bool never_blames;        // a foreign pattern for a fault that we blame by narrower keywords
    bool foreign;             // from the --catalog file
    const struct CatalogEntry *entry;
} Pattern;

// Adds new copies of keywords of which a line must hold one for the pattern to match there. A regex adds none.
void pattern_add_anchors(const Pattern *pattern, bool multi_line, GPtrArray *anchors);

// A match starts in `line`, and may go on in `following`.
bool pattern_matches(const Pattern *pattern, Span line, Span following);

// The named groups that took part in the first match, as a table of strings; NULL without a match.
GHashTable *pattern_capture(Regex *regex, Span line);

typedef struct {
    const char *effect;     // a code; that of a family stands for all its members
    const char *expression; // or NULL
} CatalogLink;

typedef struct CatalogEntry {
    CatalogFault fault;
    const char *family_prefix; // set if the entry also stands for every code that starts with this
    GArray *links;             // CatalogLink
    Words unless;              // a line with one of these does not match
    Regex *require;            // a line must match this too; may be NULL
    Regex *capture;            // its named groups become attributes; may be NULL
    GHashTable *listed;        // of the family of NPU events alone, which takes a line only if it has one: all entries
    bool has_keywords;
    bool shared; // built in, and in the --catalog file too
} CatalogEntry;

typedef struct {
    GPtrArray *entries;  // CatalogEntry, in the order read
    GPtrArray *patterns; // Pattern, in the order read
    GPtrArray *families; // the entries with a family_prefix
    GHashTable *by_code;
    GPtrArray *regexes;
    Pool *pool; // holds the entries, the patterns, and their lists and strings
} EntrySet;

EntrySet *entry_set_new(void);
void entry_set_free(EntrySet *set);

// The set owns everything that these return.
const char *entry_set_string(EntrySet *set, Span text);
// Room for `count` words, and the NULL after them.
const char **entry_set_words(EntrySet *set, size_t count);
Regex *entry_set_regex(EntrySet *set, const char *text, GError **error);
// A new entry with empty texts. It takes the code over from any earlier one.
CatalogEntry *entry_set_add(EntrySet *set, Span code, FaultOrigin origin);
// A new entry that says all that `original` does, under another code.
CatalogEntry *entry_set_add_copy(EntrySet *set, Span code, const CatalogEntry *original);
void entry_set_add_family(EntrySet *set, CatalogEntry *entry, Span prefix);
Pattern *entry_set_add_pattern(EntrySet *set, CatalogEntry *entry, Words sources);

// The entry with this code, else the narrowest family that holds it, else NULL.
const CatalogEntry *entry_set_find(const EntrySet *set, const char *code);
