// The shapes of value that the user's settings files share.
#pragma once

#include "common/json.h"

// Whether it is a UTF-8 string of 1 to `max_characters`.
bool check_string(const cJSON *value, long max_characters);
// Whether it is a list of 1 to `max_count` such strings.
bool check_strings(const cJSON *value, int max_count, long max_characters);
// A copy of a list that passed check_strings.
GStrv check_copy_strings(const cJSON *list);
// Refuses, by name, a member of `object` that is not among the NULL-terminated `keys`.
bool check_keys(const cJSON *object, const char *const *keys, GError **error);
