#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <string.h>

#include "aggregator/report/html_shell.h"
#include "fdctl/comm/analyse/bottleneck.h"
#include "fdctl/comm/read/json_stream.h"
#include "fdctl/comm/write/export.h"

static char *folder, *path;

static void make_folder(void) {
    folder = g_dir_make_tmp("faultd-comm-XXXXXX", NULL);
}

static void remove_folder(void) {
    g_remove(path);
    g_autofree char *parent = g_path_get_dirname(path);
    g_remove(parent);
    g_remove(folder);
}

TestSuite(files, .init = make_folder, .fini = remove_folder);

static const char *file_with(const char *text) {
    path = path ?: g_build_filename(folder, "input.json", NULL);
    cr_assert(g_file_set_contents(path, text, -1, NULL));
    return path;
}

static void note_value(const JsonPlace *place, const char *text, void *seen) {
    g_string_append_printf(seen, "%s/%s[%u]=%s ", json_place_key(place, 1), json_place_key(place, 0),
                           place->indexes[place->depth - 1], text);
}

Test(files, streamed_values_know_their_place) {
    g_autoptr(GString) seen = g_string_new(NULL);
    const char *text = "\xef\xbb\xbf{\"a\": [null, 8e-06],\r\n \"b\": {\"c\": \"x\"}}";
    cr_assert(json_stream_file(file_with(text), &(JsonHandlers){.value = note_value}, seen, NULL));
    cr_assert_str_eq(seen->str, "a/[1]=8e-06 b/c[0]=x ");
}

Test(files, damaged_json_says_how) {
    g_autofree char *deep = g_strnfill(100, '[');
    const char *cases[][2] = {
        {"{\"a\": [1,", "cut short"}, {"{\"a\" 1}", "not valid JSON"}, {deep, "nested"}, {"", "cut short"}};
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_not(json_stream_file(file_with(cases[i][0]), &(JsonHandlers){0}, NULL, &error));
        cr_assert(strstr(error->message, cases[i][1]), "%s", error->message);
    }
}

Test(files, thresholds_that_are_not_named_keep_their_defaults) {
    Thresholds thresholds = DEFAULT_THRESHOLDS;
    cr_assert(thresholds_read(&thresholds, file_with("{\"threshold\": {\"start_ns_shifted\": 5}}"), NULL));
    cr_assert(thresholds.start_ns_shifted == 5 && thresholds.slow_npu_happen == 0.05);
    cr_assert_not(thresholds_read(&thresholds, file_with("{\"threshold\": {\"slow_npu_happen\": 5}}"), NULL));
    cr_assert_not(thresholds_read(&thresholds, file_with("{\"threshold\": {\"slow_npu\": 0.1}}"), NULL));
    cr_assert_not(thresholds_read(&thresholds, file_with("{\"slow_npu_happen\": 0.1}"), NULL));
}

Test(files, csv_text_stays_text) {
    TableExport *export = export_new(folder, EXPORT_CSV);
    export_begin_table(export, "T", "t.csv", (Column[]){{"a", "TEXT", "A"}, COLUMN("b", REAL), COLUMN("c", TEXT), {0}});
    export_row(export, (Value[]){TEXT("=SUM(1,\"2\")"), REAL(-1.5), NONE});
    g_autoptr(GPtrArray) written = g_ptr_array_new();
    cr_assert(export_finish(export, written, NULL));
    g_autofree char *text = NULL;
    cr_assert(g_file_get_contents(path = written->pdata[0], &text, NULL, NULL));
    cr_assert_str_eq(text, "A,b,c\n\"'=SUM(1,\"\"2\"\")\",-1.5,\n");
}

Test(html_shell, title_and_data_cannot_become_markup) {
    const EmbeddedFile assets[] = {{"a.js", "run();", 6}, {0}};
    HtmlPage page = {"<b>", assets, (const char *[]){"a.js", NULL}, .data_json = "[\"</script>\"]"};
    g_autofree char *html = html_shell_render(&page), *closed = html_shell_policy(&page);
    cr_assert(strstr(html, "<title>&lt;b&gt;</title>") && strstr(html, "[\"\\u003c/script>\"]"));
    cr_assert(strstr(html, "run();</script>") && strstr(html, closed) && !strstr(closed, "connect-src"));
    page.fetches = true;
    g_autofree char *open = html_shell_policy(&page);
    cr_assert(strstr(open, "connect-src 'self'"));
}
