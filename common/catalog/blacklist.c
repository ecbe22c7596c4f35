#include "common/catalog/blacklist.h"

#include "common/catalog/entry.h"
#include "common/catalog/home.h"
#include "common/each.h"
#include "common/error.h"

enum { MAX_WORDS = 10, MAX_WORD_CHARACTERS = 200 };

// Driver noise that healthy jobs print. The rarest word comes first.
static const char *const built_in[][7] = {
    {"Ioctl", "failed"},
    {"tgid", "Failed", "to", "get", "by", "pid"},
    {"docker", "DRV", "cannot", "find", "in"},
};

GPtrArray *blacklist_read(const cJSON *document, GError **error) {
    g_autoptr(GPtrArray) rules = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    const cJSON *list = json_get(document, BLACKLIST_KEY), *rule = NULL;
    if (document->child && (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > BLACKLIST_MAX_RULES)) {
        error_set(error, "%s: must be a list of at most %d rules", BLACKLIST_KEY, BLACKLIST_MAX_RULES);
        return NULL;
    }
    cJSON_ArrayForEach (rule, list) {
        if (!check_strings(rule, MAX_WORDS, MAX_WORD_CHARACTERS)) {
            error_set(error, "%s: rule %u must be a list of 1 to %d words, each of 1 to %d characters", BLACKLIST_KEY,
                      rules->len, MAX_WORDS, MAX_WORD_CHARACTERS);
            return NULL;
        }
        g_ptr_array_add(rules, check_copy_strings(rule));
    }
    return g_steal_pointer(&rules);
}

static bool has_all(Span line, Words words) {
    while (*words && span_has(line, *words))
        words++;
    return !*words;
}

bool blacklist_hides(const GPtrArray *rules, Span line) {
    for (size_t i = 0; i < G_N_ELEMENTS(built_in); i++)
        if (has_all(line, built_in[i]))
            return true;
    EACH (Word, rule, rules)
        if (has_all(line, rule))
            return true;
    return false;
}
