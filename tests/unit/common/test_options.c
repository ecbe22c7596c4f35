#include <criterion/criterion.h>
#include <string.h>
#include <unistd.h>

#include "common/options.h"

static char *name, **folders;
static int count;
static gboolean enabled;
static GError *error;

static void release(void) {
    g_clear_pointer(&name, g_free);
    g_clear_pointer(&folders, g_strfreev);
    g_clear_error(&error);
}

TestSuite(options, .fini = release);

static bool parse(const char *file_text, const char *flags) {
    const GOptionEntry table[] = {
        {"node-name", 0, 0, G_OPTION_ARG_FILENAME, (void *)&name, "", ""},
        {"folder", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, (void *)&folders, "", ""},
        {"count", 0, 0, G_OPTION_ARG_INT, &count, "", ""},
        {"enabled", 0, 0, G_OPTION_ARG_NONE, &enabled, "", NULL},
        {0},
    };
    g_autofree char *path = NULL;
    close(g_file_open_tmp(NULL, &path, NULL));
    cr_assert(file_text ? g_file_set_contents(path, file_text, -1, NULL) : unlink(path) == 0);
    g_autofree char *line = g_strconcat("daemon ", flags, NULL);
    g_auto(GStrv) argv = g_strsplit(g_strstrip(line), " ", -1);
    bool parsed =
        options_parse(&(OptionsSpec){{.tables = (const GOptionEntry *const[]){table, NULL}}, path}, argv, &error);
    unlink(path);
    return parsed;
}

Test(options, reads_a_file_as_editors_save_it) {
    cr_assert(parse("\uFEFF# note\r\n[agent]\r\n\r\n; note\r\n Node_Name = \"a b\" \r\nenabled=Yes\r\n"
                    "folder=/a; /b\r\nfolder=/c\r\ncount = 4",
                    ""));
    g_autofree char *joined = g_strjoinv(",", folders);
    cr_assert_str_eq(joined, "/a,/b,/c");
    cr_assert_str_eq(name, "a b");
    cr_assert(enabled && count == 4);
}

Test(options, a_comment_may_follow_a_value) {
    cr_assert(parse("node-name =\u00a0a#1  # checked\rfolder = '/b #2' # too\r", ""));
    cr_assert_str_eq(name, "a#1");
    cr_assert_str_eq(folders[0], "/b #2");
}

Test(options, flags_win) {
    cr_assert(parse("node-name=file\nfolder=/a\nenabled=false\ncount=4\n", "--node-name flag --folder=/b --enabled"));
    cr_assert_str_eq(name, "flag");
    cr_assert(g_strv_equal((const char *const *)folders, (const char *const[]){"/b", NULL}));
    cr_assert(enabled && count == 4);
}

Test(options, an_error_names_its_line) {
    const char *files[] = {"\ncuont=4", "\ncount=many", "\nenabled=perhaps", "count=1\ncount=2", "\njust words"};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        cr_assert_not(parse(files[i], ""));
        cr_assert(strstr(error->message, "line 2: "), "%s", error->message);
        g_clear_error(&error);
    }
}

Test(options, only_the_default_file_may_be_missing) {
    cr_assert(parse(NULL, ""));
    cr_assert_not(parse(NULL, "--config /nonexistent/daemon.conf"));
}
