#include "common/phrase.h"

#include <printf.h>
#include <stdlib.h>
#include <string.h>

#define CHINESE_SUFFIX "_zh"

const char *phrase_chinese(const Pool *pool, const char *text) {
    for (; pool && text; pool = pool_phrases(pool)->source) {
        GHashTable *known = pool_phrases(pool)->chinese;
        const char *chinese = known ? g_hash_table_lookup(known, text) : NULL;
        if (chinese)
            return chinese;
    }
    return translate(LANGUAGE_CHINESE, text);
}

const char *phrase_pair(Pool *pool, const char *english, const char *chinese) {
    english = pool_string(pool, english);
    if (!chinese || !*chinese || !*english || g_str_equal(english, chinese))
        return english;
    PoolPhrases *phrases = pool_phrases(pool);
    phrases->chinese = phrases->chinese ?: g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(phrases->chinese, (void *)english, (void *)pool_string(pool, chinese));
    return english;
}

const char *phrase_copy(Pool *to, const Pool *from, const char *text) {
    return text ? phrase_pair(to, text, phrase_chinese(from, text)) : NULL;
}

const char *phrase_of_recorded(Pool *pool, const char *text) {
    const char *colon = strstr(text, ": ");
    g_autofree char *cause = colon ? g_strndup(text, (size_t)(colon - text)) : NULL;
    return phrase_chinese(NULL, cause) == cause ? pool_string(pool, text) : phrase(pool, "%s: %s", cause, colon + 2);
}

const char *phrase_join(Pool *pool, const GPtrArray *texts, const char *separator) {
    g_autoptr(GString) english = g_string_new(NULL), chinese = g_string_new(NULL);
    for (unsigned i = 0; i < texts->len; i++) {
        g_string_append(g_string_append(english, i ? separator : ""), texts->pdata[i]);
        g_string_append(g_string_append(chinese, i ? separator : ""), phrase_chinese(pool, texts->pdata[i]));
    }
    return phrase_pair(pool, english->str, chinese->str);
}

void phrases_inherit(Pool *pool, const Pool *source) {
    pool_phrases(pool)->source = source;
}

Pool *phrases_beside(const Pool *source) {
    Pool *pool = pool_new();
    phrases_inherit(pool, source);
    return pool;
}

// Of a conversion such as "%2$.1f" or "%%".
static size_t conversion_length(const char *percent) {
    return 1 + strspn(percent + 1, "0123456789$.+-# hjltz") + 1;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral" // a part of a format that the compiler has checked
static char *next_argument(const Pool *pool, const char *conversion, va_list *arguments) {
    int type = PA_INT;
    parse_printf_format(conversion, 1, &type);
    if (type == PA_STRING) {
        // A precision counts bytes, and would cut a translation inside a character.
        const char *text = va_arg(*arguments, const char *);
        return g_strdup_printf(conversion, strchr(conversion, '.') ? text : phrase_chinese(pool, text));
    }
    if (type == PA_DOUBLE)
        return g_strdup_printf(conversion, va_arg(*arguments, double));
    if (type & (PA_FLAG_LONG | PA_FLAG_LONG_LONG))
        return g_strdup_printf(conversion, va_arg(*arguments, long long));
    return g_strdup_printf(conversion, va_arg(*arguments, int));
}
#pragma GCC diagnostic pop

static GPtrArray *chinese_arguments(const Pool *pool, const char *format, va_list *arguments) {
    GPtrArray *texts = g_ptr_array_new_with_free_func(g_free);
    for (const char *at = format; (at = strchr(at, '%')); at += conversion_length(at)) {
        g_autofree char *conversion = g_strndup(at, conversion_length(at));
        if (at[1] != '%')
            g_ptr_array_add(texts, next_argument(pool, conversion, arguments));
    }
    return texts;
}

// English puts a space between the parts of a sentence, and Chinese only beside Latin letters and digits.
static bool is_needless_space(const GString *text, const char *next) {
    if (text->len < 2 || text->str[text->len - 1] != ' ')
        return false;
    gunichar before = g_utf8_get_char_validated(g_utf8_find_prev_char(text->str, text->str + text->len - 1) ?: "", -1);
    return g_unichar_iswide(before) &&
           (g_unichar_ispunct(before) || g_unichar_iswide(g_utf8_get_char_validated(next, -1)));
}

// A translation may take its arguments in another order, as in "%2$s". msgfmt has checked that they exist.
static char *with_arguments(const char *format, const GPtrArray *texts) {
    GString *text = g_string_new(NULL);
    unsigned next = 0;
    for (const char *at; (at = strchr(format, '%')); format = at + conversion_length(at)) {
        g_string_append_len(text, format, at - format);
        char *end;
        unsigned long position = strtoul(at + 1, &end, 10);
        const char *argument = at[1] == '%' ? "%" : texts->pdata[*end == '$' ? position - 1 : next++];
        g_string_truncate(text, text->len - (at > format && is_needless_space(text, argument)));
        g_string_append(text, argument);
    }
    return g_string_free(g_string_append(text, format), FALSE);
}

const char *phrase_v(Pool *pool, const char *format, va_list arguments) {
    va_list again;
    va_copy(again, arguments);
    g_autoptr(GPtrArray) texts = chinese_arguments(pool, format, &again);
    va_end(again);
    g_autofree char *english = g_strdup_vprintf(format, arguments);
    g_autofree char *chinese = with_arguments(translate(LANGUAGE_CHINESE, format), texts);
    return phrase_pair(pool, english, chinese);
}

const char *phrase(Pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = phrase_v(pool, format, arguments);
    va_end(arguments);
    return text;
}

// ascend-fd's "cause_en" has "cause_zh" beside it.
static char *chinese_key(const char *key) {
    size_t length = strlen(key) - (g_str_has_suffix(key, "_en") ? strlen("_en") : 0);
    return g_strdup_printf("%.*s" CHINESE_SUFFIX, (int)length, key);
}

void json_add_phrase(cJSON *object, const char *key, const Pool *pool, const char *text) {
    json_add_nullable(object, key, text);
    const char *chinese = phrase_chinese(pool, text);
    if (chinese == text && !g_str_has_suffix(key, "_en"))
        return;
    g_autofree char *twin = chinese_key(key);
    json_add_nullable(object, twin, chinese);
}

void json_add_phrases(cJSON *object, const char *key, const Pool *pool, const char *const *texts) {
    cJSON_AddItemToObject(object, key, json_from_strv(texts));
    g_autofree char *twin = chinese_key(key);
    cJSON *chinese = cJSON_AddArrayToObject(object, twin);
    for (; *texts; texts++)
        cJSON_AddItemToArray(chinese, cJSON_CreateString(phrase_chinese(pool, *texts)));
}

void json_add_phrase_list(cJSON *object, const char *key, const Pool *pool, const GPtrArray *texts) {
    g_autoptr(GPtrArray) terminated = g_ptr_array_new();
    g_ptr_array_extend(terminated, (GPtrArray *)texts, NULL, NULL);
    g_ptr_array_add(terminated, NULL);
    json_add_phrases(object, key, pool, (const char *const *)terminated->pdata);
}

// Keys may also be names of nodes, so one that has no English beside it stays.
static const char *english_key(const cJSON *object, const char *twin) {
    if (!twin || !g_str_has_suffix(twin, CHINESE_SUFFIX))
        return NULL;
    g_autofree char *stem = g_strndup(twin, strlen(twin) - strlen(CHINESE_SUFFIX));
    g_autofree char *of_ascend_fd = g_strconcat(stem, "_en", NULL);
    const cJSON *english = json_get(object, stem) ?: json_get(object, of_ascend_fd);
    return english ? english->string : NULL;
}

// A report from before the translation has ascend-fd's Chinese keys, but empty.
static bool says_nothing(const cJSON *twin) {
    return cJSON_IsString(twin) ? !*twin->valuestring : !twin->child;
}

void json_localize(cJSON *json, Language language) {
    for (cJSON *member = json ? json->child : NULL, *next; member; member = next) {
        const char *key = english_key(json, member->string);
        if (key && language == LANGUAGE_CHINESE && !says_nothing(member))
            cJSON_ReplaceItemInObjectCaseSensitive(json, key, cJSON_Duplicate(member, true));
        next = member->next;
        if (key)
            cJSON_Delete(cJSON_DetachItemViaPointer(json, member));
        else
            json_localize(member, language);
    }
}
