// Finds the command named on the command line and runs it.
#include <locale.h>
#include <stdio.h>
#include <string.h>

#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "fdctl/command.h"
#include "fdctl/words.h"

#define DEFAULT_SERVER "http://127.0.0.1:7441"

static GList *commands;
static const Command *running;
static char *server;

static const GOptionEntry server_option[] = {
    {"server", 0, 0, G_OPTION_ARG_FILENAME, &server,
     N_("The aggregator (default: $FD_SERVER or http://127.0.0.1:7441)"), "URL"},
    {0},
};

static int compare_names(const void *a, const void *b) {
    return strcmp(((const Command *)a)->name, ((const Command *)b)->name);
}

void command_register(const Command *command) {
    commands = g_list_insert_sorted(commands, (void *)command, compare_names);
}

const char *command_server(void) {
    const char *from_environment = g_getenv("FD_SERVER");
    return server ? server : from_environment && *from_environment ? from_environment : DEFAULT_SERVER;
}

int command_usage_error(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(_(format), arguments);
    va_end(arguments);
    log_error(_("%s; see 'fdctl %s%s--help'"), message, running ? running->name : "", running ? " " : "");
    return EXIT_USAGE;
}

int command_failed(const GError *error) {
    g_autofree char *message = words_of_library_error(error->message);
    log_error("%s", message);
    return EXIT_FAILED;
}

bool command_confirm(const char *question, bool force, GError **error) {
    if (force)
        return true;
    fprintf(stderr, "%s [y/N] ", question);
    char answer[8] = "";
    if (fgets(answer, sizeof answer, stdin) &&
        (g_ascii_strcasecmp(g_strstrip(answer), "y") == 0 || g_ascii_strcasecmp(answer, "yes") == 0))
        return true;
    return error_set(error, "nothing was changed; answer y, or pass --force");
}

void command_print_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *line = text_one_line(text);
    puts(line);
}

void command_print_settings(const cJSON *document) {
    g_autofree char *text = cJSON_Print(document);
    g_autofree char *printable = text_printable(text);
    puts(printable);
}

// A placeholder such as JOB stays, because descriptions refer to it.
static const char *translate_option(const char *text, G_GNUC_UNUSED void *user) {
    return text && strpbrk(text, G_CSET_a_2_z) ? _(text) : text;
}

static void print_help(const char *help) {
    g_autofree char *text = words_of_library_help(help);
    fputs(text, stdout);
}

static bool parse_options(GOptionContext *context, int *argc, char ***argv) {
    GOptionGroup *options = g_option_context_get_main_group(context);
    if (options)
        g_option_group_set_translate_func(options, translate_option, NULL, NULL);
    // Nothing but GLib's answer to --help goes through g_print.
    g_set_print_handler(print_help);
    g_autoptr(GError) error = NULL;
    if (g_option_context_parse(context, argc, argv, &error))
        return true;
    g_autofree char *message = words_of_library_error(error->message);
    command_usage_error("%s", message);
    return false;
}

bool command_parse(int *argc, char ***argv, const char *operands, const char *description,
                   const GOptionEntry *options) {
    g_autofree char *name = g_strconcat("fdctl ", running->name, NULL);
    g_set_prgname(name);
    g_autoptr(GOptionContext) context = g_option_context_new(operands);
    g_option_context_set_summary(context, _(description));
    if (options)
        g_option_context_add_main_entries(context, options, NULL);
    if (running->group == COMMAND_LIVE)
        g_option_context_add_main_entries(context, server_option, NULL);
    if (!parse_options(context, argc, argv))
        return false;
    // GLib leaves "--" in place when an operand after it starts with a dash.
    for (int i = 1; i < *argc; i++) {
        if (strcmp((*argv)[i], "--") == 0) {
            memmove(*argv + i, *argv + i + 1, (size_t)(*argc - i) * sizeof **argv);
            --*argc;
            break;
        }
    }
    return true;
}

static char *describe_commands(void) {
    static const char *const headings[] = {
        [COMMAND_LIVE] = N_("Ask the aggregator:"),
        [COMMAND_OFFLINE] = N_("Diagnose collected logs and profiles, with no daemon:"),
        [COMMAND_SETUP] = N_("Set up:"),
    };
    GString *text = g_string_new(_("Fault diagnosis for Ascend NPU clusters."));
    for (size_t group = 0; group < G_N_ELEMENTS(headings); group++) {
        g_string_append_printf(text, "\n\n%s", _(headings[group]));
        for (const GList *link = commands; link; link = link->next) {
            const Command *command = link->data;
            if (command->group == group)
                g_string_append_printf(text, "\n  %-13s%s", command->name, _(command->summary));
        }
    }
    return g_string_free(text, FALSE);
}

static int dispatch(int argc, char **argv) {
    gboolean version = FALSE;
    const GOptionEntry options[] = {{"version", 0, 0, G_OPTION_ARG_NONE, &version, N_("Print the version"), NULL}, {0}};
    g_autoptr(GOptionContext) context = g_option_context_new("COMMAND [ARGUMENT...]");
    g_autofree char *summary = describe_commands();
    g_option_context_set_summary(context, summary);
    g_option_context_set_description(context, _("'fdctl COMMAND --help' describes one command.\n"
                                                "Exit status: 0 done, 1 failed, 2 wrong usage, 3 a fault was found\n"
                                                "by 'node check' or with --fail-on-fault."));
    g_option_context_set_strict_posix(context, TRUE);
    g_option_context_add_main_entries(context, server_option, NULL);
    g_option_context_add_main_entries(context, options, NULL);
    if (!parse_options(context, &argc, &argv))
        return EXIT_USAGE;
    if (argc < 2 && !version)
        return command_usage_error("no command given");

    const GList *found = g_list_find_custom(commands, &(Command){.name = version ? "version" : argv[1]}, compare_names);
    if (!found)
        return command_usage_error("unknown command '%s'", argv[1]);
    running = found->data;
    return version ? running->run(1, argv) : running->run(argc - 1, argv + 1);
}

int main(int argc, char **argv) {
    // Arguments, files and output are UTF-8 whatever the caller's locale is.
    setlocale(LC_CTYPE, "C.UTF-8");
    language_set(language_of_environment());
    int status = dispatch(argc, argv);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        log_error("%s", _("cannot write to standard output"));
        return EXIT_FAILED;
    }
    return status;
}
