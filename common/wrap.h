// Where a line of text may end on a terminal. The text must be printable UTF-8.
#pragma once

#include "common/span.h"

// In columns: a wide character takes two.
int wrap_width(Span text);

// The end of the first line of `text` that fits `width`: a newline, the last place at which it may break, or else the
// middle of a word. A command in backticks stays whole if it takes at most `widest_command` columns, even past `width`.
// So does a word that holds a path, up to `widest_path`. `in_command` says whether the text starts inside a longer one.
const char *wrap_line_end(const char *text, int width, int widest_command, int widest_path, bool in_command);
