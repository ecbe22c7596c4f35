// Rules that hide CANN log lines, in the format of ascend-fd's custom-blacklist.json.
#pragma once

#include "common/json.h"

#define BLACKLIST_KEY "blacklist"
enum { BLACKLIST_MAX_RULES = 50 };

// The user's rules (GStrv each). An empty document has none; a bad one is refused with the rule's number.
GPtrArray *blacklist_read(const cJSON *document, GError **error);

// Whether the line holds every word of one of the user's rules or of a built-in one.
bool blacklist_hides(const GPtrArray *rules, Span line);
