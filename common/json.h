// cJSON with the project's limits, cleanup attribute and forgiving accessors.
#pragma once

#include <cJSON.h>
#include <glib.h>

#include "common/span.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(cJSON, cJSON_Delete)

// Refuses nesting past LIMIT_JSON_DEPTH. The error gives the line at which the text stops being JSON.
cJSON *json_parse(Span text, GError **error);

// Members of an object. Each accepts NULL and any other type in place of the object or the member.
const cJSON *json_get(const cJSON *object, const char *key);
const char *json_string(const cJSON *object, const char *key, const char *fallback);
// Also reads an integer written as a string.
int64_t json_int(const cJSON *object, const char *key, int64_t fallback);
// The same as a pid, rank or device number: -1 unless it is from 0 up and fits an int.
int json_id(const cJSON *object, const char *key);

// Adds a string, or null for NULL.
void json_add_nullable(cJSON *object, const char *key, const char *text);
// Adds a string, or null for NULL and for an empty one.
void json_add_text(cJSON *object, const char *key, const char *text);
// Adds a number such as a pid, or null for a negative one.
void json_add_id(cJSON *object, const char *key, int64_t id);
// Adds an array of strings; `strings` may be NULL.
cJSON *json_add_strings(cJSON *object, const char *key, const GPtrArray *strings);
// A new array of the strings before the NULL.
cJSON *json_from_strv(const char *const *strings);
// Appends a new object to an array and returns it.
cJSON *json_append_object(cJSON *array);
