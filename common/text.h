// Turning bytes into text, and making untrusted text safe to store and to show.
#pragma once

#include <glib.h>

#include "common/span.h"

// A copy of a UTF-8 file's bytes without byte order marks. Call it where the bytes come in: parsers expect none.
GString *text_decode(Span bytes);
// A whole file, decoded.
GString *text_read_file(const char *path, GError **error);

// Passes a file's pieces on to `take` as UTF-8. They are converted if the file starts with UTF-16's byte order mark.
typedef struct {
    void (*take)(Span text, void *user);
    void *user;
    bool has_begun;
    GIConv from_utf16; // NULL for any other file
    GString *rest;     // of a character that the last piece cut
} TextDecoder;

// `decoder` is a TextDecoder.
void text_decoder_feed(Span bytes, void *decoder);
void text_decoder_clear(TextDecoder *decoder);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TextDecoder, text_decoder_clear)

// A new string of valid UTF-8 from at most `limit` bytes of `text`.
char *text_clean(Span text, size_t limit);

// A new string for a terminal or a log: valid UTF-8 in which every control and direction-changing character but
// the newline is replaced. A tab becomes a space.
char *text_printable(const char *text);

// The same, with newlines turned into spaces.
char *text_one_line(const char *text);

// Orders names so that worker-2 comes before worker-10.
int text_compare_natural(const char *a, const char *b);
// Sorts an array of strings in that order.
void text_sort_natural(GPtrArray *texts);
