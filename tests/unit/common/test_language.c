#include <criterion/criterion.h>

#include "common/language.h"

Test(language, a_name_is_a_language_or_a_locale) {
    Language language = LANGUAGE_ENGLISH;
    for (const char *const *name = (const char *const[]){"zh", "zh_CN.UTF-8", "zh-Hans", NULL}; *name; name++) {
        language = LANGUAGE_ENGLISH;
        cr_assert(language_from_name(*name, &language) && language == LANGUAGE_CHINESE, "%s", *name);
    }
    cr_assert(language_from_name("en_GB", &language) && language == LANGUAGE_ENGLISH);
    for (const char *const *name = (const char *const[]){"", "z", "C", "zhx", "english", "fr", NULL}; *name; name++)
        cr_assert_not(language_from_name(*name, &language), "%s", *name);
}

Test(language, each_variable_overrides_those_after_it) {
    static const char *const variables[] = {"LANG", "LC_MESSAGES", "LC_ALL", "LANGUAGE"};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++)
        g_unsetenv(variables[i]);
    cr_assert_eq(language_of_environment(), LANGUAGE_ENGLISH);
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        g_setenv(variables[i], i % 2 ? "en_US.UTF-8" : "zh_CN.UTF-8", TRUE);
        cr_assert_eq(language_of_environment(), i % 2 ? LANGUAGE_ENGLISH : LANGUAGE_CHINESE, "%s", variables[i]);
    }
}

Test(language, the_first_known_one_of_a_list_counts) {
    g_setenv("LANGUAGE", "fr:zh_CN:en", TRUE);
    cr_assert_eq(language_of_environment(), LANGUAGE_CHINESE);
    g_setenv("LANGUAGE", "fr:en:zh_CN", TRUE);
    cr_assert_eq(language_of_environment(), LANGUAGE_ENGLISH);
}

Test(language, a_process_speaks_english_until_told) {
    cr_assert_str_eq(_("no command given"), "no command given");
    language_set(LANGUAGE_CHINESE);
    cr_assert_str_eq(_("no command given"), "未指定命令");
}

// The empty message is the key of the file's header, and the others sort before and after every message.
Test(language, other_text_is_returned_itself) {
    for (const char *const *text = (const char *const[]){"", "\x01", "no command", "\xff", NULL}; *text; text++)
        cr_assert_eq(translate(LANGUAGE_CHINESE, *text), *text);
    cr_assert_null(translate(LANGUAGE_CHINESE, NULL));
}
