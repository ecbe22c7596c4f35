// The structure of console output, in which many processes print at once.
#pragma once

#include "agent/parse/text/excerpt.h"

// Sets each entry's kind, level and writer.
void console_classify(Excerpt *excerpt);

// Groups the classified entries into blocks, and works out whose they are.
void console_attribute(Excerpt *excerpt);

// Sets `outlived` from each entry's `impact` and `names_no_cause`, and from the progress around it.
void console_mark_outlived(Excerpt *excerpt);

// Sets `ends_file`, from the same.
void console_mark_last_errors(Excerpt *excerpt);

// The kind of progress that a line shows, or LINE_PLAIN.
LineKind console_progress_kind(Span text);

// Whether a line is a program's own record of an error, as opposed to an exception or a report of CANN.
bool console_logs_error(const LogEntry *entry);

// Undoes the wrapping of a terminal or a mail program, where the lines (TextLine) show its width.
void console_unwrap(GArray *lines);

// Mends the lines (TextLine) on which several ranks printed an exception at once.
void console_untangle(GArray *lines);

// Notes in the lines (TextLine) of a launcher's report which rank each is about.
void console_read_launchers(GArray *lines);

// The kind of a line that stands alone.
LineKind console_line_kind(Span text);
