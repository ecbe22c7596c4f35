#include "common/json.h"

#include <math.h>

#include "common/each.h"
#include "common/error.h"
#include "common/limits.h"

static bool nests_too_deep(Span text) {
    int depth = 0;
    bool quoted = false;
    for (size_t i = 0; i < text.len && depth <= LIMIT_JSON_DEPTH; i++) {
        char c = text.at[i];
        if (quoted && c == '\\')
            i++;
        else if (c == '"')
            quoted = !quoted;
        else if (!quoted)
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
    }
    return depth > LIMIT_JSON_DEPTH;
}

cJSON *json_parse(Span text, GError **error) {
    if (nests_too_deep(text)) {
        error_set(error, "JSON is nested more than %d deep", LIMIT_JSON_DEPTH);
        return NULL;
    }
    const char *stop = text.at;
    g_autoptr(cJSON) json = cJSON_ParseWithLengthOpts(text.at, text.len, &stop, false);
    if (json && !span_trim(span_skip(text, (size_t)(stop - text.at))).len)
        return g_steal_pointer(&json);
    int line = 1;
    for (const char *at = text.at; at < stop; at++)
        line += *at == '\n';
    error_set(error, "line %d: not valid JSON in UTF-8", line);
    return NULL;
}

const cJSON *json_get(const cJSON *object, const char *key) {
    return cJSON_IsObject(object) ? cJSON_GetObjectItemCaseSensitive(object, key) : NULL;
}

const char *json_string(const cJSON *object, const char *key, const char *fallback) {
    const char *value = cJSON_GetStringValue(json_get(object, key));
    return value ? value : fallback;
}

int64_t json_int(const cJSON *object, const char *key, int64_t fallback) {
    const cJSON *value = json_get(object, key);
    if (cJSON_IsNumber(value))
        return fabs(value->valuedouble) < 9e18 ? (int64_t)value->valuedouble : fallback;
    return span_int(span_of(cJSON_GetStringValue(value)), fallback);
}

int json_id(const cJSON *object, const char *key) {
    int64_t number = json_int(object, key, -1);
    return number >= 0 && number <= G_MAXINT ? (int)number : -1;
}

void json_add_nullable(cJSON *object, const char *key, const char *text) {
    cJSON_AddItemToObject(object, key, text ? cJSON_CreateString(text) : cJSON_CreateNull());
}

void json_add_text(cJSON *object, const char *key, const char *text) {
    json_add_nullable(object, key, text && *text ? text : NULL);
}

void json_add_id(cJSON *object, const char *key, int64_t id) {
    cJSON_AddItemToObject(object, key, id < 0 ? cJSON_CreateNull() : cJSON_CreateNumber((double)id));
}

cJSON *json_add_strings(cJSON *object, const char *key, const GPtrArray *strings) {
    cJSON *array = cJSON_AddArrayToObject(object, key);
    EACH (const char, string, strings)
        cJSON_AddItemToArray(array, cJSON_CreateString(string));
    return array;
}

cJSON *json_from_strv(const char *const *strings) {
    return cJSON_CreateStringArray(strings, (int)g_strv_length((char **)strings));
}

cJSON *json_append_object(cJSON *array) {
    cJSON *object = cJSON_CreateObject();
    cJSON_AddItemToArray(array, object);
    return object;
}
