// Finds a built-in keyword however a release spells it. Letter case never matters, nor do the blanks on either side of
// a `=` or `:`, so "event_id=0x8a" is also found in "Event_ID = 0x8A".
#pragma once

#include <glib.h>

#include "common/span.h"

// What follows the first occurrence of the keyword, or SPAN_NONE.
Span spelling_after(Span text, const char *keyword);
// Adds new strings of which a line with the keyword holds one, in some letter case. Where the keyword's parts are too
// short to be rare, these are its spellings with at most one blank on either side of each separator.
void spelling_add_anchors(const char *keyword, GPtrArray *anchors);

// Whether the line gives this number as an error's, as in "error code is 507018", "ErrCode=507018" or "failed: 507018".
// A vague key such as the last counts only in a line that speaks of the NPU's software.
bool spelling_has_error_number(Span line, const char *number);
// A quick test of one occurrence of such a number, a part of `text`, by the bytes next to it alone.
bool spelling_may_be_error_number(Span text, Span number);
