// What a program or a command prints for --help. The man pages are made from that text by deploy/man/page.sh.
#pragma once

#include <glib.h>
#include <stdbool.h>

// In a table of options, starts a group. Those before the first heading are listed under "Options:".
#define HELP_HEADING(text)                                                                                             \
    { "-", .description = (text) }

// In `description` and `notes`, an empty line ends a block, and a block whose first line ends in a colon has that as
// its heading. Each further line is a paragraph, or a row: an ASCII term, a tab and its meaning. Both are wrapped.
typedef struct {
    const char *name, *operands;
    const char *description;           // before the options
    const GOptionEntry *const *tables; // ends in NULL; their descriptions are translated
    const char *notes;                 // after the options; may be NULL
    const char *examples;              // a command on each line; may be NULL
} Help;

bool help_is_heading(const GOptionEntry *entry);

// A parser for the options of the tables, and for --help, which prints and exits. It borrows `help`.
GOptionContext *help_context_new(const Help *help);
