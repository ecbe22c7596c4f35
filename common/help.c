#include "common/help.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/exit_status.h"
#include "common/language.h"
#include "common/wrap.h"

enum { COLUMNS = 80, MARGIN = 2, WIDEST_TERM = 27 };

bool help_is_heading(const GOptionEntry *entry) {
    return g_str_equal(entry->long_name, "-");
}

// The first line goes on from `column`, and the others start there.
static void print_wrapped(const char *text, int column) {
    for (int indent = 0; *text; indent = column) {
        const char *end = wrap_line_end(text, COLUMNS - column, 0, COLUMNS, false);
        printf("%*s%.*s\n", indent, "", (int)(end - text), text);
        text = end + (*end == ' ');
    }
}

static void print_row(const char *row, int term_width) {
    int length = (int)strcspn(row, "\t"), column = MARGIN + term_width + MARGIN;
    printf("%*s%.*s", MARGIN, "", length, row);
    if (length > term_width)
        printf("\n%*s", column, "");
    else
        printf("%*s", column - MARGIN - length, "");
    print_wrapped(row + length + 1, column);
}

static void print_blocks(const char *text) {
    g_auto(GStrv) blocks = g_strsplit(text, "\n\n", -1);
    for (char **block = blocks; *block; block++) {
        g_auto(GStrv) lines = g_strsplit(*block, "\n", -1);
        int term_width = 0;
        for (char **line = lines; *line; line++)
            if (strchr(*line, '\t'))
                term_width = MAX(term_width, MIN((int)strcspn(*line, "\t"), WIDEST_TERM));
        putchar('\n');
        for (char **line = lines; *line; line++)
            strchr(*line, '\t') ? print_row(*line, term_width) : print_wrapped(*line, 0);
    }
}

static void append_option(GString *text, const GOptionEntry *entry) {
    g_string_append_c(text, '\n');
    if (entry->short_name)
        g_string_append_printf(text, "-%c, ", entry->short_name);
    g_string_append_printf(text, "--%s%s%s\t%s", entry->long_name, entry->arg_description ? "=" : "",
                           entry->arg_description ?: "", _(entry->description));
}

static void print_options(const GOptionEntry *const *tables) {
    g_autoptr(GString) text = g_string_new(_("Options:"));
    g_string_append_printf(text, "\n-h, --help\t%s", _("Print this help"));
    for (; *tables; tables++) {
        for (const GOptionEntry *entry = *tables; entry->long_name; entry++) {
            if (help_is_heading(entry))
                g_string_append_printf(text, "\n\n%s", _(entry->description));
            else if (entry->description)
                append_option(text, entry);
        }
    }
    print_blocks(text->str);
}

static gboolean print_help(G_GNUC_UNUSED const char *flag, G_GNUC_UNUSED const char *value, void *user,
                           G_GNUC_UNUSED GError **error) {
    const Help *help = user;
    printf("%s\n  %s %s%s%s\n", _("Usage:"), help->name, _("[OPTION...]"), *help->operands ? " " : "", help->operands);
    print_blocks(help->description);
    print_options(help->tables);
    print_blocks(help->notes ?: "");
    if (help->examples) {
        g_autoptr(GString) examples = g_string_new(help->examples);
        g_string_replace(examples, "\n", "\n  ", 0);
        printf("\n%s\n  %s\n", _("Examples:"), examples->str);
    }
    exit(fflush(stdout) == 0 ? EXIT_DONE : EXIT_FAILED);
}

// GLib's own --help neither wraps a description nor shows more than one group.
GOptionContext *help_context_new(const Help *help) {
    static const GOptionEntry own[] = {
        {"help", 'h', G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, (void *)print_help, NULL, NULL},
        {"help-all", '?', G_OPTION_FLAG_NO_ARG, G_OPTION_ARG_CALLBACK, (void *)print_help, NULL, NULL},
        {0},
    };
    GOptionGroup *group = g_option_group_new("", "", "", (void *)help, NULL);
    g_option_group_add_entries(group, own);
    for (const GOptionEntry *const *table = help->tables; *table; table++)
        for (const GOptionEntry *entry = *table; entry->long_name; entry++)
            if (!help_is_heading(entry))
                g_option_group_add_entries(group, (GOptionEntry[]){*entry, {0}});
    GOptionContext *context = g_option_context_new(NULL);
    g_option_context_set_help_enabled(context, FALSE);
    g_option_context_set_main_group(context, group);
    return context;
}
