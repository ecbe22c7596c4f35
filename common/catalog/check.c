#include "common/catalog/check.h"

#include "common/error.h"

bool check_string(const cJSON *value, long max_characters) {
    const char *text = cJSON_GetStringValue(value);
    return text && *text && g_utf8_validate(text, -1, NULL) && g_utf8_strlen(text, -1) <= max_characters;
}

bool check_strings(const cJSON *value, int max_count, long max_characters) {
    if (!cJSON_IsArray(value) || !value->child || cJSON_GetArraySize(value) > max_count)
        return false;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, value)
        if (!check_string(item, max_characters))
            return false;
    return true;
}

GStrv check_copy_strings(const cJSON *list) {
    GStrv strings = g_new0(char *, (size_t)cJSON_GetArraySize(list) + 1);
    size_t count = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        strings[count++] = g_strdup(item->valuestring);
    return strings;
}

bool check_keys(const cJSON *object, const char *const *keys, GError **error) {
    if (object && !cJSON_IsObject(object))
        return error_set(error, "%s: must be an object", object->string ? object->string : "each item");
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, object) {
        if (!g_strv_contains(keys, member->string)) {
            g_autofree char *known = g_strjoinv(", ", (char **)keys);
            return error_set(error, "%.50s: unknown key; expected one of %s", member->string, known);
        }
    }
    return true;
}
