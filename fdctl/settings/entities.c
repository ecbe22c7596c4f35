#include "fdctl/settings/entities.h"

#include "common/catalog/check.h"
#include "common/catalog/expression.h"
#include "common/each.h"
#include "common/error.h"

enum { MAX_NAME = 50, MAX_LINE = 200, MAX_TEXT = 2000, MAX_ITEMS = 100 };

static const struct {
    const char *key;
    long max_characters; // MAX_TEXT also allows a list of lines
    bool optional;
    const char *translation; // may be given instead
} attributes[] = {
    {"class", MAX_NAME, false, NULL},         {"component", MAX_NAME, false, NULL},
    {"module", MAX_NAME, false, NULL},        {"cause_en", MAX_LINE, false, "cause_zh"},
    {"cause_zh", MAX_LINE, true, NULL},       {"description_en", MAX_TEXT, false, "description_zh"},
    {"description_zh", MAX_TEXT, true, NULL}, {"suggestion_en", MAX_TEXT, false, "suggestion_zh"},
    {"suggestion_zh", MAX_TEXT, true, NULL},  {"error_case", MAX_TEXT, true, NULL},
    {"fixed_case", MAX_TEXT, true, NULL},
};

static bool check_attributes(const cJSON *object, GError **error) {
    const char *keys[G_N_ELEMENTS(attributes) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        keys[i] = attributes[i].key;
        const cJSON *value = json_get(object, keys[i]);
        long limit = attributes[i].max_characters;
        if (!value && !attributes[i].optional && !json_get(object, attributes[i].translation))
            return error_set(error, "attribute.%s: is missing", keys[i]);
        if (value && !check_string(value, limit) && !(limit == MAX_TEXT && check_strings(value, MAX_ITEMS, MAX_LINE)))
            return error_set(error, "attribute.%s: must be a string of 1 to %ld characters%s", keys[i], limit,
                             limit == MAX_TEXT ? ", or a list of strings of 1 to 200" : "");
    }
    return check_keys(object, keys, error);
}

static bool check_keywords(const cJSON *regex, GError **error) {
    const cJSON *in = json_get(regex, "in"), *list = NULL;
    bool alternatives = cJSON_IsArray(in) && in->child && cJSON_GetArraySize(in) <= MAX_ITEMS;
    cJSON_ArrayForEach (list, in)
        alternatives &= check_strings(list, MAX_ITEMS, MAX_LINE);
    if (!alternatives && !check_strings(in, MAX_ITEMS, MAX_LINE))
        return error_set(error, "regex.in: must be a list of keywords of 1 to %d characters, or a list of such lists",
                         MAX_LINE);
    return check_keys(regex, (const char *const[]){"in", NULL}, error);
}

static bool check_rules(const cJSON *rules, const char *code, const cJSON *stored, const Catalog *known,
                        GError **error) {
    if (rules && !cJSON_IsArray(rules))
        return error_set(error, "rule: must be a list");
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, rules) {
        const char *effect = json_string(rule, "dst_code", ""), *expression = json_string(rule, "expression", "");
        if (g_str_equal(effect, code) || (!json_get(stored, effect) && !catalog_find(known, effect)))
            return error_set(error, "rule: dst_code '%.50s' must be the code of another, existing fault", effect);
        if (*expression && !expression_is_valid(expression))
            return error_set(error, "rule: the expression for %.50s cannot be read", effect);
    }
    return true;
}

bool entities_check(const cJSON *entity, const char *code, const cJSON *stored, const Catalog *known, GError **error) {
    static const char *const keys[] = {"attribute", "rule", "source_file", "regex", NULL};
    const CatalogFault *taken = catalog_find(known, code);
    if (!g_regex_match_simple("^[A-Za-z0-9_-]{1,50}\\z", code, 0, 0))
        return error_set(error, "a code must be 1 to %d letters, digits, '_' or '-'", MAX_NAME);
    if (taken && g_str_equal(taken->code, code))
        return error_set(error, "is a built-in code; choose another");
    if (!g_regex_match_simple("^ *[^| ][^|]{0,49}(\\| *[^| ][^|]{0,49}){0,9}\\z",
                              json_string(entity, "source_file", ""), 0, 0))
        return error_set(error, "source_file: must be 1 to 10 names joined by '|'");
    return check_keys(entity, keys, error) && check_attributes(json_get(entity, "attribute"), error) &&
           check_keywords(json_get(entity, "regex"), error) &&
           check_rules(json_get(entity, "rule"), code, stored, known, error);
}

static void put(cJSON *object, const char *key, cJSON *value) {
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
}

static void put_dotted(cJSON *entity, const cJSON *member) {
    g_auto(GStrv) path = g_strsplit(member->string, ".", 2);
    bool nested = g_strv_length(path) == 2;
    if (nested && !cJSON_IsObject(json_get(entity, path[0])))
        put(entity, path[0], cJSON_CreateObject());
    put(nested ? cJSON_GetObjectItemCaseSensitive(entity, path[0]) : entity, nested ? path[1] : member->string,
        cJSON_Duplicate(member, true));
}

bool entities_update(cJSON *stored, const cJSON *flat, const Catalog *known, GError **error) {
    if (!cJSON_IsObject(flat))
        return error_set(error, "must be an object");
    const cJSON *old = json_get(stored, flat->string), *member = NULL;
    g_autoptr(cJSON) entity = cJSON_IsObject(old) ? cJSON_Duplicate(old, true) : cJSON_CreateObject();
    cJSON_ArrayForEach (member, flat)
        put_dotted(entity, member);
    if (!entities_check(entity, flat->string, stored, known, error))
        return false;
    put(stored, flat->string, g_steal_pointer(&entity));
    return true;
}

void entities_delete(cJSON *stored, const char *code) {
    cJSON_DeleteItemFromObjectCaseSensitive(stored, code);
    const cJSON *entity = NULL;
    cJSON_ArrayForEach (entity, stored) {
        cJSON *rules = cJSON_GetObjectItemCaseSensitive(entity, "rule");
        for (int i = cJSON_GetArraySize(rules) - 1; i >= 0; i--)
            if (g_str_equal(json_string(cJSON_GetArrayItem(rules, i), "dst_code", ""), code))
                cJSON_DeleteItemFromArray(rules, i);
    }
}

cJSON *entities_describe(const Catalog *catalog, const CatalogFault *fault) {
    cJSON *entity = cJSON_CreateObject(), *attribute = cJSON_AddObjectToObject(entity, "attribute");
    cJSON_AddStringToObject(attribute, "class", fault->class_name);
    cJSON_AddStringToObject(attribute, "component", fault->component);
    cJSON_AddStringToObject(attribute, "module", fault->module);
    cJSON_AddStringToObject(attribute, "cause_en", fault->name);
    cJSON_AddStringToObject(attribute, "description_en", fault->description);
    cJSON_AddItemToObject(attribute, "suggestion_en", json_from_strv(fault->advice));
    g_autofree char *sources = g_strjoinv("|", (char **)fault->sources);
    cJSON_AddStringToObject(entity, "source_file", sources);
    cJSON_AddStringToObject(entity, "role", catalog_role_name(fault->role));
    cJSON_AddStringToObject(entity, "action", action_name(fault->action));
    cJSON_AddItemToObject(entity, "examples", json_from_strv(fault->examples));
    cJSON *rules = cJSON_AddArrayToObject(entity, "rule");
    g_autoptr(GPtrArray) effects = catalog_effects(catalog, fault);
    EACH (const char, effect, effects)
        cJSON_AddStringToObject(json_append_object(rules), "dst_code", effect);
    return entity;
}
