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

static const char overview[] = N_(
    "Fault diagnosis for Ascend NPU clusters.\n\n"
    "fdctl asks fd-aggregator about jobs and nodes, and diagnoses collected logs and profiles with no daemon. Results "
    "go to standard output, and everything else to standard error. 'fdctl COMMAND --help' describes one command.\n\n"
    "An aggregator without tokens goes by the local user: what needs the admin token needs root there, and other users "
    "see only their own jobs.");

static const char notes[] = N_(
    "Files:\n"
    "~/.ascend_faultdiag\tWhat 'entity', 'blacklist' and 'config' keep\n\n"
    "Environment:\n"
    "FD_SERVER\tThe default of --server\n"
    "FD_TOKEN_FILE\tThe default of --token-file\n"
    "FD_TOKEN\tThe token itself, if no token file is given\n"
    "FD_CA_FILE\tThe default of --ca-file\n"
    "ASCEND_FD_HOME_PATH\tThe folder to use in place of ~/.ascend_faultdiag. The packaged daemons read /etc/faultd.\n"
    "LANGUAGE, LC_ALL, LC_MESSAGES, LANG\tThe first that is set chooses the language: Chinese for a name such as "
    "zh_CN.UTF-8, otherwise English. The locale need not be installed. JSON is the same in both languages.\n"
    "NO_COLOR, TERM\tA report on a terminal has no colour if NO_COLOR is set and not empty, or if TERM is dumb.\n\n"
    "Exit status:\n"
    "0\tDone, whatever was found\n"
    "1\tFailed\n"
    "2\tWrong usage\n"
    "3\tA fault was found; only from 'node check' or with --fail-on-fault");

static const char examples[] = "fdctl jobs --running\n"
                               "fdctl report train-17\n"
                               "fdctl diag -i logs -o result";

static GList *commands;
static const Command *running;
static char *server;

static const GOptionEntry server_option[] = {
    {"server", 0, 0, G_OPTION_ARG_FILENAME, &server,
     N_("The aggregator's API (default: $FD_SERVER, or http://127.0.0.1:7441)"), "URL"},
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

static bool parse_options(GOptionContext *context, int *argc, char ***argv) {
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
    const GOptionEntry *tables[] = {options, running->group == COMMAND_LIVE ? server_option : NULL, NULL};
    const Help help = {name, operands, _(description), tables, .examples = running->examples};
    g_autoptr(GOptionContext) context = help_context_new(&help);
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
    GString *text = g_string_new(_(overview));
    for (size_t group = 0; group < G_N_ELEMENTS(headings); group++) {
        g_string_append_printf(text, "\n\n%s", _(headings[group]));
        for (const GList *link = commands; link; link = link->next) {
            const Command *command = link->data;
            if (command->group == group)
                g_string_append_printf(text, "\n%s\t%s", command->name, _(command->summary));
        }
    }
    return g_string_free(text, FALSE);
}

static int dispatch(int argc, char **argv) {
    gboolean version = FALSE;
    const GOptionEntry options[] = {{"version", 0, 0, G_OPTION_ARG_NONE, &version, N_("Print the version"), NULL}, {0}};
    g_autofree char *description = describe_commands();
    const GOptionEntry *tables[] = {options, server_option, NULL};
    const Help help = {"fdctl", "COMMAND [ARGUMENT...]", description, tables, _(notes), examples};
    g_autoptr(GOptionContext) context = help_context_new(&help);
    g_option_context_set_strict_posix(context, TRUE);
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
