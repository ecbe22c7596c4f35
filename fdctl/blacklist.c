// fdctl blacklist
#include "common/catalog/blacklist.h"

#include <stdio.h>

#include "common/catalog/catalog.h"
#include "common/catalog/home.h"
#include "common/error.h"
#include "common/log.h"
#include "fdctl/command.h"

// The file at `path`, or else the stored one with its list present, once it has passed the checks.
static cJSON *read_checked(const char *home, const char *path, GError **error) {
    g_autoptr(cJSON) document = path ? home_read_file(path, error) : home_read(home, HOME_BLACKLIST, error);
    if (!document)
        return NULL;
    g_autoptr(GPtrArray) rules = blacklist_read(document, error);
    if (!rules) {
        g_prefix_error(error, "%s%s: ", path ? path : home, path ? "" : "/" HOME_BLACKLIST);
        return NULL;
    }
    if (!path && !document->child)
        cJSON_AddArrayToObject(document, BLACKLIST_KEY);
    return g_steal_pointer(&document);
}

static void show_rules(const cJSON *document) {
    g_autoptr(GPtrArray) rules = blacklist_read(document, NULL);
    puts("[BLACKLIST]");
    for (guint i = 0; i < rules->len; i++) {
        g_autofree char *words = g_strjoinv(", ", rules->pdata[i]);
        command_print_line("%u. %s", i, words);
    }
}

static bool add_rule(cJSON *document, char **words, GError **error) {
    cJSON *list = cJSON_GetObjectItemCaseSensitive(document, BLACKLIST_KEY);
    bool full = cJSON_GetArraySize(list) == BLACKLIST_MAX_RULES;
    if (full)
        cJSON_DeleteItemFromArray(list, 0);
    cJSON_AddItemToArray(list, json_from_strv((const char *const *)words));
    g_autoptr(GPtrArray) rules = blacklist_read(document, error);
    if (rules && full)
        log_warning(_("the blacklist holds %d rules at most; the oldest is dropped"), BLACKLIST_MAX_RULES);
    return rules != NULL;
}

static bool delete_rules(cJSON *document, char **numbers, bool force, GError **error) {
    cJSON *list = cJSON_GetObjectItemCaseSensitive(document, BLACKLIST_KEY);
    bool chosen[BLACKLIST_MAX_RULES] = {false};
    for (; *numbers; numbers++) {
        guint64 index = 0;
        if (!g_ascii_string_to_unsigned(*numbers, 10, 0, G_MAXINT, &index, NULL) ||
            (int)index >= cJSON_GetArraySize(list))
            return error_set(error, "there is no rule %s; see fdctl blacklist --show", *numbers);
        chosen[index] = true;
    }
    for (int i = BLACKLIST_MAX_RULES - 1; i >= 0; i--)
        if (chosen[i])
            cJSON_DeleteItemFromArray(list, i);
    return command_confirm(_("Delete these rules?"), force, error);
}

static int run_blacklist(int argc, char **argv) {
    gboolean add = FALSE, delete = FALSE, show = FALSE, force = FALSE;
    g_autofree char *file = NULL;
    const GOptionEntry options[] = {
        {"add", 'a', 0, G_OPTION_ARG_NONE, &add,
         N_("Add a rule made of the WORDs, at most 10. Beyond 50 rules, the oldest is dropped"), NULL},
        {"delete", 'd', 0, G_OPTION_ARG_NONE, &delete, N_("Delete the rules with the NUMBERs that --show prints"),
         NULL},
        {"show", 's', 0, G_OPTION_ARG_NONE, &show, N_("Print the rules"), NULL},
        {"file", 'f', 0, G_OPTION_ARG_FILENAME, &file, N_("Replace the rules with those in FILE"), "FILE"},
        {"force", 0, 0, G_OPTION_ARG_NONE, &force, N_("Delete or replace without asking"), NULL},
        {0},
    };
    if (!command_parse(&argc, &argv, "[WORD...|NUMBER...]",
                       N_("Ignore the CANN log lines that contain every word of a rule. Give one of --add, --delete, "
                          "--show and --file. The files are in $ASCEND_FD_HOME_PATH (default: ~/.ascend_faultdiag)."),
                       options))
        return EXIT_USAGE;
    if (add + delete + show + !!file != 1)
        return command_usage_error("give exactly one of --add, --delete, --show and --file");
    if (force && !delete &&!file)
        return command_usage_error("--force goes with --delete or --file");
    if ((argc > 1) != (add || delete))
        return command_usage_error("--add needs words and --delete numbers; the others take none");

    g_autofree char *home = catalog_default_home();
    g_autoptr(GError) error = NULL;
    if (!show && !home_lock(home, &error))
        return command_failed(error);
    g_autoptr(cJSON) document = read_checked(home, file, &error);
    if (!document)
        return command_failed(error);
    if (show) {
        show_rules(document);
        return EXIT_DONE;
    }
    bool accepted = file  ? command_confirm(_("Replace the whole blacklist?"), force, &error)
                    : add ? add_rule(document, argv + 1, &error)
                          : delete_rules(document, argv + 1, force, &error);
    return accepted && home_write(home, HOME_BLACKLIST, document, &error) ? EXIT_DONE : command_failed(error);
}

FDCTL_COMMAND("blacklist", COMMAND_SETUP, N_("Choose CANN log lines to ignore"), run_blacklist,
              "fdctl blacklist --add ERROR my_probe\n"
              "fdctl blacklist --delete 0 --force")
