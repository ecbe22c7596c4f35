#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <string.h>

#include "common/catalog/catalog.h"
#include "common/catalog/expression.h"
#include "common/catalog/home.h"
#include "common/source.h"

#define ENTITY(code, source, rest) "`" code "`:{`attribute`:{`cause_en`:`theirs`},`source_file`:`" source "`," rest "}"

// Loads entities, written with backticks for quotes, as the --catalog file or as the custom ones.
static Catalog *load(const char *entities, FaultOrigin origin, GError **error) {
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(folder, HOME_ENTITIES, NULL);
    g_autofree char *text = g_strdup_printf("{`knowledge-repository`:{%s}}", entities);
    cr_assert(g_file_set_contents(path, g_strdelimit(text, "`", '"'), -1, NULL));
    CatalogPaths paths = origin == FAULT_CUSTOM ? (CatalogPaths){.home = folder} : (CatalogPaths){.extra_file = path};
    Catalog *catalog = catalog_load(&paths, error);
    g_remove(path);
    g_rmdir(folder);
    return catalog;
}

static bool matches(const Catalog *catalog, const char *line, const char *following, const char *code) {
    g_autoptr(CatalogMatch) match = catalog_match(catalog, SOURCE_CONSOLE, span_of(line), span_of(following));
    return g_strcmp0(match ? match->code : NULL, code) == 0;
}

Test(knowledge, keywords_match_in_order_from_the_first_line_on) {
    g_autoptr(Catalog) catalog =
        load(ENTITY("A", "OS | TrainLog", "`regex`:{`in`:[[`oak`,`elm`],[`yew`]]}"), FAULT_FOREIGN, NULL);
    cr_expect(matches(catalog, "oak and elm", NULL, "A"));
    cr_expect(matches(catalog, "yew", NULL, "A"));
    cr_expect(matches(catalog, "oak", "ash\nelm", "A"));
    cr_expect(matches(catalog, "elm and oak", NULL, NULL));
    cr_expect(matches(catalog, "ash", "oak elm", NULL));
}

Test(knowledge, all_needs_every_list_within_max_lines) {
    g_autoptr(Catalog) catalog =
        load(ENTITY("A", "TrainLog", "`regex`:{`opt`:[{`all`:[[`oak`],[`elm`]],`max_lines`:2}]}"), FAULT_FOREIGN, NULL);
    cr_expect(matches(catalog, "elm", "ash\noak", "A"));
    cr_expect(matches(catalog, "elm", "ash\nash\noak", NULL));
}

Test(knowledge, a_captured_number_extends_the_code_and_selects_rules) {
    g_autoptr(Catalog) catalog = load(ENTITY("A", "TrainLog",
                                             "`regex`:{`regex`:`Q[0-9]`},`attr_regex`:`(?P<error_code>Q[0-9])`,"
                                             "`rule`:[{`dst_code`:`B`,`expression`:`src.event_code == 'A_Q1'`}]"),
                                      FAULT_FOREIGN, NULL);
    cr_expect(matches(catalog, "got Q1", NULL, "A_Q1"));
    cr_expect(catalog_leads_to(catalog, (CatalogEvent){"A_Q1", NULL}, (CatalogEvent){"B", NULL}));
    cr_expect_not(catalog_leads_to(catalog, (CatalogEvent){"A_Q2", NULL}, (CatalogEvent){"B", NULL}));
}

Test(knowledge, a_shared_code_that_blames_keeps_our_role_and_keywords) {
    g_autoptr(Catalog) catalog =
        load(ENTITY("AISW_Framework_Custom_01", "TrainLog", "`regex`:{`in`:[`memory`]}"), FAULT_FOREIGN, NULL);
    cr_expect_eq(catalog_find(catalog, "AISW_Framework_Custom_01")->role, ROLE_PROCESS);
    cr_expect(matches(catalog, "plenty of memory", NULL, NULL));
}

Test(knowledge, only_a_custom_entity_takes_a_line_from_a_decisive_fault) {
    const char *entity = ENTITY("A", "TrainLog", "`regex`:{`in`:[`oak`]}");
    g_autoptr(Catalog) foreign = load(entity, FAULT_FOREIGN, NULL);
    g_autoptr(Catalog) custom = load(entity, FAULT_CUSTOM, NULL);
    cr_expect(matches(foreign, "oak: NPU out of memory", NULL, "AISW_Framework_Custom_01"));
    cr_expect(matches(foreign, "EZ9999: oak", NULL, "A"));
    cr_expect(matches(custom, "oak: NPU out of memory", NULL, "A"));
}

Test(knowledge, a_bad_file_is_refused_with_its_line_or_key) {
    static const char *const cases[][2] = {
        {"\n\n,", "line 3"},
        {ENTITY("A", "OS", "`regex`:{`in`:[``]}"), "A: regex"},
        {ENTITY("A", "OS", "`regex`:{`regex`:`(`}"), "A: regex"},
        {ENTITY("A", "OS", "`regex`:{`all`:[[`x`]],`max_lines`:999}"), "max_lines"},
        {ENTITY("A", "OS", "`regex`:{},`rule`:[{`dst_code`:`B`,`expression`:`1 ==`}]"), "A: rule"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(load(cases[i][0], FAULT_FOREIGN, &error));
        cr_expect_not_null(strstr(error->message, cases[i][1]), "%s", error->message);
    }
}

Test(knowledge, expressions_apply_from_left_to_right) {
    CatalogEvent cause = {"DISK_1", NULL}, effect = {"JOB_2", NULL};
    cr_expect(expression_holds("9 < 10 && src.event_code startwith DISK", cause, effect));
    cr_expect(expression_holds("!(dest.event_code contains 'X') and JOB in dest.event_code", cause, effect));
    cr_expect(expression_holds("1 == 1 || (1 == 2 && 1 == 2)", cause, effect));
    cr_expect_not(expression_holds("1 == 1 || 1 == 2 && 1 == 2", cause, effect));
    cr_expect_not(expression_holds("src.missing != 1", cause, effect));
    cr_expect_not(expression_is_valid("(1 == 1"));
    cr_expect_not(expression_is_valid("1 == 'open"));
}

Test(knowledge, the_built_in_blacklist_takes_words_in_any_order) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    cr_expect(catalog_ignores(catalog, span_of("call failed in Ioctl")));
    cr_expect_not(catalog_ignores(catalog, span_of("call failed")));
}
