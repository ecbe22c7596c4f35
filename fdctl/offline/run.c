#include "fdctl/offline/run.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/file_write.h"
#include "common/text.h"
#include "fdctl/command.h"

OfflineRun run_start(const char *command, bool is_quiet) {
    OfflineRun run = {.command = command, .is_quiet = is_quiet};
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    g_autofree char *stamp = g_date_time_format(now, "%Y%m%d%H%M%S%f");
    g_autofree char *uuid = g_uuid_string_random();
    g_snprintf(run.id, sizeof run.id, "%s_%s", stamp, uuid);
    if (!is_quiet) {
        printf("The %s job starts. Please wait. Job id: [%s], run log file is [stderr].\n", command, run.id);
        fflush(stdout);
    }
    return run;
}

// ascend-fd's class and number.
static const char *error_class(const GError *error) {
    return g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_NOENT) ? "FileNotExistError(502)" : "InnerError(506)";
}

int run_finish(const OfflineRun *run, const GError *error) {
    // Someone at a terminal sees warnings and errors once, on standard error.
    bool is_scripted = !run->is_quiet && !isatty(STDOUT_FILENO);
    if (error) {
        g_autofree char *message = text_one_line(error->message);
        if (is_scripted)
            printf("Error: Execute cmd [fdctl %s] failed. The error is: [%s: %s]\n", run->command, error_class(error),
                   message);
        return command_failed(error);
    }
    // ascend-fd's status lines stay in English, since scripts read them.
    if (run->gaps && is_scripted)
        puts("Warn: Some evidence could not be read. Standard error names the files.");
    if (!run->is_quiet)
        printf("The %s job is complete.\n", run->command);
    return EXIT_DONE;
}

Catalog *run_load_catalog(const char *extra_file, GError **error) {
    g_autofree char *home = catalog_default_home();
    return catalog_load(&(CatalogPaths){.extra_file = extra_file, .home = home}, error);
}

bool run_make_folder(const char *folder, GError **error) {
    return g_mkdir_with_parents(folder, 0750) == 0 ||
           error_set(error, "cannot create the folder %s: %s; choose another with -o", folder, g_strerror(errno));
}

bool run_write(const char *folder, const char *name, const GString *content, GError **error) {
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return file_write(path, (Span){content->str, content->len}, G_FILE_SET_CONTENTS_ONLY_EXISTING, 0640, error);
}

// cJSON lays text out with tabs, and escapes those inside strings.
GString *run_format_json(const cJSON *json) {
    g_autofree char *tabbed = cJSON_Print(json);
    GString *text = g_string_sized_new(strlen(tabbed));
    for (const char *at = tabbed; *at; at++) {
        if (*at == '\t')
            g_string_append(text, at[-1] == ':' ? " " : "    ");
        else
            g_string_append_c(text, *at);
    }
    return g_string_append_c(text, '\n');
}

bool run_write_json(const char *folder, const char *name, const cJSON *json, GError **error) {
    g_autoptr(GString) text = run_format_json(json);
    return run_write(folder, name, text, error);
}
