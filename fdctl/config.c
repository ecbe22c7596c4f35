// fdctl config
#include <stdio.h>

#include "common/catalog/catalog.h"
#include "common/catalog/home.h"
#include "fdctl/command.h"

// The file at `path`, or else the stored one, once it has passed the checks.
static cJSON *read_checked(const char *home, const char *path, GError **error) {
    g_autoptr(cJSON) document = path ? home_read_file(path, error) : home_read(home, HOME_CONFIG, error);
    if (!document)
        return NULL;
    g_autoptr(CatalogConfig) config = catalog_config_new(document, error);
    if (!config)
        g_prefix_error(error, "%s: ", path ? path : HOME_CONFIG);
    return config ? g_steal_pointer(&document) : NULL;
}

static int run_config(int argc, char **argv) {
    gboolean check = FALSE, show = FALSE;
    g_autofree char *update = NULL;
    const GOptionEntry options[] = {
        {"update", 'u', 0, G_OPTION_ARG_FILENAME, &update, N_("Replace the settings with those in FILE"), "FILE"},
        {"check", 'c', 0, G_OPTION_ARG_NONE, &check, N_("Check the stored settings"), NULL},
        {"show", 's', 0, G_OPTION_ARG_NONE, &show, N_("Print the stored settings"), NULL},
        {0},
    };
    if (!command_parse(
            &argc, &argv, "",
            N_("Keep the settings for reading logs, such as the files of --custom_log. Give one of --update, --check "
               "and --show. The files are in $ASCEND_FD_HOME_PATH (default: ~/.ascend_faultdiag)."),
            options))
        return EXIT_USAGE;
    if (!!update + check + show != 1 || argc > 1)
        return command_usage_error("give exactly one of --update FILE, --check and --show");

    g_autofree char *home = catalog_default_home();
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) document = read_checked(home, update, &error);
    if (!document || (update && (!home_lock(home, &error) || !home_write(home, HOME_CONFIG, document, &error))))
        return command_failed(error);
    if (show)
        command_print_settings(document);
    else
        puts(update ? _("The settings are saved.") : _("The settings are valid."));
    return EXIT_DONE;
}

FDCTL_COMMAND("config", COMMAND_SETUP, N_("Set how logs are read"), run_config,
              "fdctl config --update custom-fd-config.json")
