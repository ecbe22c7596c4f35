#include <criterion/criterion.h>

#include "common/phrase.h"

#define UNREADABLE "cannot read %s: %s"

static Pool *pool;

static void set_up(void) {
    pool = pool_new();
}

static void tear_down(void) {
    pool_free(pool);
}

TestSuite(phrase, .init = set_up, .fini = tear_down);

static void expect(const char *text, const char *english, const char *chinese) {
    cr_assert_str_eq(text, english);
    cr_assert_str_eq(phrase_chinese(pool, text), chinese);
}

static void expect_json(const cJSON *json, const char *expected) {
    g_autofree char *text = cJSON_PrintUnformatted(json);
    cr_assert_str_eq(text, expected);
}

static void expect_localized(const char *text, Language language, const char *expected) {
    g_autoptr(cJSON) json = cJSON_Parse(text);
    json_localize(json, language);
    expect_json(json, expected);
}

Test(phrase, phrases_and_messages_nest) {
    const char *inner = phrase(pool, UNREADABLE, "b", "Permission denied");
    expect(phrase(pool, UNREADABLE, "a", inner), "cannot read a: cannot read b: Permission denied",
           "无法读取 a：无法读取 b：权限不足");
}

Test(phrase, a_translation_may_reorder_its_arguments) {
    expect(phrase(pool, "Saved %d of %d entities.", 2, 3), "Saved 2 of 3 entities.", "共 3 个故障实体，已保存 2 个。");
}

Test(phrase, numbers_of_each_type_leave_the_next_argument_in_place) {
    expect(phrase(pool, "%d %u %hd %ld %lld %zu %ju %#x %c %+.1f %05d|%-3s|%s", -1, 4000000000U, (short)-2,
                  -5000000000L, (long long)INT64_MIN, (size_t)6000000000, (uintmax_t)7000000000, 255U, 'c', 2.5, 42,
                  "a", "Permission denied"),
           "-1 4000000000 -2 -5000000000 -9223372036854775808 6000000000 7000000000 0xff c +2.5 00042|a  |Permission "
           "denied",
           "-1 4000000000 -2 -5000000000 -9223372036854775808 6000000000 7000000000 0xff c +2.5 00042|a  |权限不足");
}

Test(phrase, a_percent_sign_takes_no_argument) {
    expect(phrase(pool, "%d%% %%s %s%%", 5, "Permission denied"), "5% %s Permission denied%", "5% %s 权限不足%");
}

Test(phrase, an_argument_is_never_a_format) {
    const char *inner = phrase(pool, UNREADABLE, "%s%n%9$s", "100%");
    expect(phrase(pool, UNREADABLE, "%", inner), "cannot read %: cannot read %s%n%9$s: 100%",
           "无法读取 %：无法读取 %s%n%9$s：100%");
}

Test(phrase, text_that_is_cut_stays_as_it_was_written) {
    expect(phrase(pool, "%.4s", "Permission denied"), "Perm", "Perm");
}

Test(phrase, a_name_that_is_also_a_state_stays) {
    expect(phrase(pool, "unknown command '%s'", "running"), "unknown command 'running'", "未知命令 'running'");
}

Test(phrase, a_copy_outlasts_its_pool) {
    Pool *other = pool_new();
    const char *copy = phrase_copy(pool, other, phrase_pair(other, "own text", "自定义"));
    cr_assert_null(phrase_copy(pool, other, NULL));
    pool_free(other);
    expect(copy, "own text", "自定义");
}

Test(phrase, a_pool_knows_what_it_inherits) {
    const char *text = phrase_pair(pool, "own text", "自定义");
    g_autoptr(Pool) heir = pool_new();
    cr_assert_str_eq(phrase_chinese(heir, text), "own text");
    phrases_inherit(heir, pool);
    cr_assert_str_eq(phrase_chinese(heir, text), "自定义");
}

Test(phrase, json_has_both_languages_whatever_the_process_speaks) {
    language_set(LANGUAGE_CHINESE);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_phrase(json, "a", pool, phrase_pair(pool, "one", "一"));
    json_add_phrase(json, "b", pool, "x1");
    json_add_phrase(json, "c", pool, NULL);
    json_add_phrase(json, "d_en", NULL, "x1");
    json_add_phrases(json, "e", pool, (const char *const[]){"one", "x1", NULL});
    expect_json(json, "{\"a\":\"one\",\"a_zh\":\"一\",\"b\":\"x1\",\"c\":null,\"d_en\":\"x1\",\"d_zh\":\"x1\","
                      "\"e\":[\"one\",\"x1\"],\"e_zh\":[\"一\",\"x1\"]}");
}

Test(phrase, localizing_leaves_one_language_at_every_depth) {
    const char *both = "{\"a\":\"one\",\"a_zh\":\"一\",\"in\":[{\"b_zh\":[\"二\"],\"b_en\":[\"two\"]}],\"node_zh\":1}";
    expect_localized(both, LANGUAGE_ENGLISH, "{\"a\":\"one\",\"in\":[{\"b_en\":[\"two\"]}],\"node_zh\":1}");
    expect_localized(both, LANGUAGE_CHINESE, "{\"a\":\"一\",\"in\":[{\"b_en\":[\"二\"]}],\"node_zh\":1}");
    json_localize(NULL, LANGUAGE_CHINESE);
}

Test(phrase, an_empty_twin_does_not_replace_the_english) {
    expect_localized("{\"a_en\":\"one\",\"a_zh\":\"\",\"b\":[\"two\"],\"b_zh\":[],\"c\":\"three\",\"c_zh\":null}",
                     LANGUAGE_CHINESE, "{\"a_en\":\"one\",\"b\":[\"two\"],\"c\":\"three\"}");
}
