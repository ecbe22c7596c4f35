#include "common/options.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/each.h"
#include "common/error.h"
#include "common/exit_status.h"
#include "common/log.h"
#include "common/text.h"

#define SECTION "settings"

static const char file_rules[] =
    "Configuration file:\n"
    "Each option except --help, --version and --config is also a line \"key = value\" in the configuration file. The "
    "key is the option's name without the leading \"--\". The command line wins over the file, and an unknown key is "
    "an error. An option without a value takes true or false. To repeat an option, repeat its key or separate the "
    "values with \";\". A \"#\" after a space or at the start of a line begins a comment.";

typedef struct {
    const GOptionEntry *entry;
    gboolean switched; // given as a flag, if it is a switch
    char **values;     // given as a flag, otherwise
    bool in_file;
} OptionState;

static void setting_clear(void *setting) {
    g_strfreev(((OptionState *)setting)->values);
}

static bool is_list(const GOptionEntry *entry) {
    return entry->arg == G_OPTION_ARG_STRING_ARRAY || entry->arg == G_OPTION_ARG_FILENAME_ARRAY;
}

static void add_entry(GOptionContext *context, GOptionEntry entry) {
    g_option_context_add_main_entries(context, (GOptionEntry[]){entry, {0}}, NULL);
}

static void add_settings(GArray *settings, const GOptionEntry *table) {
    for (; table->long_name; table++)
        if (!help_is_heading(table))
            g_array_append_vals(settings, &(OptionState){.entry = table}, 1);
}

// Parses the flags once more, into the settings themselves, to learn which of them were given.
static void note_flags(GArray *settings, char **argv) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_ignore_unknown_options(context, TRUE);
    g_option_context_set_help_enabled(context, FALSE);
    EACH_IN_ARRAY (OptionState, setting, settings) {
        GOptionEntry shadow = *setting->entry;
        bool is_switch = shadow.arg == G_OPTION_ARG_NONE;
        shadow.flags = 0;
        shadow.arg = is_switch ? G_OPTION_ARG_NONE : G_OPTION_ARG_FILENAME_ARRAY;
        shadow.arg_data = is_switch ? (void *)&setting->switched : (void *)&setting->values;
        add_entry(context, shadow);
    }
    g_auto(GStrv) arguments = g_strdupv(argv);
    g_option_context_parse_strv(context, &arguments, NULL);
}

static bool set_switch(const GOptionEntry *entry, const char *value, GError **error) {
    static const char *const on[] = {"true", "yes", "on", "1", NULL};
    static const char *const off[] = {"false", "no", "off", "0", NULL};
    g_autofree char *word = g_ascii_strdown(value, -1);
    if (!g_strv_contains(on, word) && !g_strv_contains(off, word))
        return error_set(error, "'%s' takes true or false, not '%s'", entry->long_name, value);
    *(gboolean *)entry->arg_data = g_strv_contains(on, word) != !!(entry->flags & G_OPTION_FLAG_REVERSE);
    return true;
}

static void extend_list(char ***list, const char *value) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    if (*list)
        g_strv_builder_addv(builder, (const char **)*list);
    g_auto(GStrv) items = g_strsplit(value, ";", -1);
    for (char **item = items; *item; item++)
        if (*g_strstrip(*item))
            g_strv_builder_add(builder, *item);
    g_strfreev(*list);
    *list = g_strv_builder_end(builder);
}

static bool set_as_flag(const GOptionEntry *entry, const char *value, GError **error) {
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    add_entry(context, *entry);
    g_autofree char *flag = g_strdup_printf("--%s=%s", entry->long_name, value);
    g_auto(GStrv) arguments = g_strdupv((char *[]){program_invocation_short_name, flag, NULL});
    return g_option_context_parse_strv(context, &arguments, error);
}

static bool set_from_file(OptionState *setting, const char *value, GError **error) {
    const GOptionEntry *entry = setting->entry;
    if (setting->in_file && !is_list(entry))
        return error_set(error, "'%s' is set twice; remove one", entry->long_name);
    setting->in_file = true;
    if (setting->switched || setting->values || !*value)
        return true;
    if (entry->arg == G_OPTION_ARG_NONE)
        return set_switch(entry, value, error);
    if (!is_list(entry))
        return set_as_flag(entry, value, error);
    extend_list(entry->arg_data, value);
    return true;
}

// Without its quotes, the blanks around it and a comment after it.
static char *bare_value(const char *written) {
    g_autoptr(GRegex) form = g_regex_new("^\\h*(?|\"(.*?)\"|'(.*?)'|(.*?))\\h*(?:(?<!\\S)#.*)?$", 0, 0, NULL);
    return g_regex_replace(form, written, -1, 0, "\\1", 0, NULL);
}

// GKeyFile reads one line at a time here, because it neither counts lines nor keeps a repeated key.
static bool read_line(GArray *settings, const char *line, GError **error) {
    g_autofree char *text = g_strconcat("[" SECTION "]\n", line, NULL);
    g_autoptr(GKeyFile) file = g_key_file_new();
    if (!g_key_file_load_from_data(file, text, (gsize)-1, G_KEY_FILE_KEEP_TRANSLATIONS, NULL))
        return error_set(error, "expected 'key = value', a [section] or a # comment");
    g_auto(GStrv) keys = g_key_file_get_keys(file, SECTION, NULL, NULL);
    if (!keys[0])
        return true;
    g_autofree char *written = g_key_file_get_value(file, SECTION, keys[0], NULL);
    g_autofree char *value = bare_value(written);
    g_autofree char *name = g_strdelimit(g_ascii_strdown(keys[0], -1), "_", '-');
    EACH_IN_ARRAY (OptionState, setting, settings) {
        if (g_str_equal(setting->entry->long_name, name))
            return set_from_file(setting, value, error);
    }
    return error_set(error, "unknown key '%s'; the keys are the flags that --help lists", keys[0]);
}

static bool read_file(GArray *settings, const char *path, GError **error) {
    g_autoptr(GString) text = text_read_file(path, error);
    if (!text)
        return false;
    if (!g_utf8_validate_len(text->str, text->len, NULL))
        return error_set(error, "%s is not UTF-8 text; save it as UTF-8", path);
    g_auto(GStrv) lines = g_regex_split_simple("\\R", text->str, 0, 0);
    for (unsigned i = 0; lines[i]; i++) {
        if (*g_strstrip(lines[i]) != ';' && !read_line(settings, lines[i], error)) {
            g_prefix_error(error, "%s, line %u: ", path, i + 1);
            return false;
        }
    }
    return true;
}

bool options_parse(const OptionsSpec *spec, char **argv, GError **error) {
    g_autofree char *config = NULL;
    gboolean version = FALSE;
    gboolean verbose = FALSE;
    g_autofree char *config_help =
        g_strdup_printf("Read settings from this file (default: %s, if it exists)", spec->default_config);
    const GOptionEntry flags_only[] = {
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version", NULL},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, (void *)&config, config_help, "FILE"},
        {0},
    };
    const GOptionEntry common[] = {{"verbose", 0, 0, G_OPTION_ARG_NONE, &verbose, "Also log debug messages", NULL},
                                   {0}};
    g_autoptr(GArray) settings = g_array_new(FALSE, FALSE, sizeof(OptionState));
    g_array_set_clear_func(settings, setting_clear);
    add_settings(settings, common);
    g_autoptr(GArray) tables = g_array_new(TRUE, TRUE, sizeof(GOptionEntry *));
    g_array_append_vals(tables, (const GOptionEntry *[]){flags_only, common}, 2);
    for (const GOptionEntry *const *table = spec->help.tables; *table; table++) {
        add_settings(settings, *table);
        g_array_append_vals(tables, table, 1);
    }

    g_autofree char *notes = g_strjoin("\n\n", file_rules, spec->help.notes, NULL);
    Help help = spec->help;
    help.tables = &g_array_index(tables, const GOptionEntry *, 0);
    help.notes = notes;
    g_autoptr(GOptionContext) context = help_context_new(&help);
    g_auto(GStrv) arguments = g_strdupv(argv);
    if (!g_option_context_parse_strv(context, &arguments, error))
        return false;
    if (arguments[1])
        return error_set(error, "unexpected argument '%s'; see --help", arguments[1]);
    if (version) {
        printf("%s v" FAULTD_VERSION "\n", program_invocation_short_name);
        exit(EXIT_DONE);
    }
    note_flags(settings, argv);
    // A file that is merely out of reach must not pass for none.
    bool has_file = config || access(spec->default_config, F_OK) == 0 || errno != ENOENT;
    if (has_file && !read_file(settings, config ? config : spec->default_config, error))
        return false;
    log_set_verbose(verbose);
    return true;
}
