// fdctl's commands. Each lives in one file and registers itself with FDCTL_COMMAND.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/exit_status.h"
#include "common/help.h"
#include "common/json.h"
#include "common/language.h"

typedef enum { COMMAND_LIVE, COMMAND_OFFLINE, COMMAND_SETUP } CommandGroup;

typedef struct {
    const char *name;
    CommandGroup group;
    const char *summary; // marked with N_()
    // argv[0] is the command's name. Returns the exit status.
    int (*run)(int argc, char **argv);
    const char *examples; // for --help, one on each line; may be NULL
} Command;

void command_register(const Command *command);

#define FDCTL_COMMAND(name, group, summary, run, examples)                                                             \
    __attribute__((constructor)) static void register_##run(void) {                                                    \
        static const Command command = {name, group, summary, run, examples};                                          \
        command_register(&command);                                                                                    \
    }

// Takes the options out of argv, leaving the command's name and its operands, and answers --help with `operands`
// and `description`, in the form that common/help.h gives. It translates that and the options' descriptions, so mark
// them with N_(). After wrong usage it prints one line and returns false: return EXIT_USAGE then.
bool command_parse(int *argc, char ***argv, const char *operands, const char *description, const GOptionEntry *options);

// Prints a line about wrong usage that points to --help, and returns EXIT_USAGE. The format is translated.
int command_usage_error(const char *format, ...) G_GNUC_PRINTF(1, 2);
// Prints the error as one line and returns EXIT_FAILED.
int command_failed(const GError *error);

// Asks on standard error and reads "y" from standard input, unless forced.
bool command_confirm(const char *question, bool force, GError **error);
// Prints one line, which may quote untrusted text, safely for a terminal.
void command_print_line(const char *format, ...) G_GNUC_PRINTF(1, 2);
// Prints a file of the home folder, or a part of one, safely for a terminal.
void command_print_settings(const cJSON *document);

// The aggregator's URL: --server before or after the command's name, else FD_SERVER, else the loopback default.
const char *command_server(void);
