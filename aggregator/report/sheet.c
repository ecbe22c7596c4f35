#include "aggregator/report/sheet.h"

#include <string.h>

#include "common/language.h"
#include "common/text.h"
#include "common/wrap.h"

#define CUT_MARK "..."

enum { LABEL_INDENT = 2, VALUE_INDENT = 21, ROWS_OF_A_WHOLE = 2 };

static void append_toned(Sheet *sheet, Span text, Tone tone) {
    static const char *const codes[] = {
        [TONE_GOOD] = "1;32", [TONE_WARNING] = "1;33", [TONE_BAD] = "1;31", [TONE_LABEL] = "36"};
    if (sheet->has_colour && tone != TONE_PLAIN && text.len)
        g_string_append_printf(sheet->text, "\033[%sm%.*s\033[0m", codes[tone], (int)text.len, text.at);
    else
        g_string_append_len(sheet->text, text.at, (gssize)text.len);
}

// Commands are bold.
static void append_line(Sheet *sheet, Span line, const SheetEntry *entry, bool is_first) {
    if (is_first && entry->tone != TONE_PLAIN) {
        Span lead = span_until(line, ":"), wide_lead = span_before(line, "：");
        lead = wide_lead.at && wide_lead.len < lead.len ? wide_lead : lead;
        append_toned(sheet, lead, entry->tone);
        line = span_skip(line, lead.len);
    }
    for (Span command;
         sheet->has_colour && entry->kind == ENTRY_ADVICE && (command = span_before(span_after(line, "`"), "`")).at;) {
        g_string_append_printf(sheet->text, "%.*s\033[1m%.*s\033[0m`", (int)(command.at - line.at), line.at,
                               (int)command.len, command.at);
        line = span_skip(line, (size_t)(command.at - line.at) + command.len + 1);
    }
    append_toned(sheet, line, TONE_PLAIN);
}

// A line that is too wide for its column moves left, and the terminal folds what is still too wide. `used` is the width
// of the label before it. Returns the rows that it took.
static int place_line(Sheet *sheet, int width, int indent, int used) {
    bool leaves_label = used && indent + width > sheet->columns;
    if (leaves_label)
        g_string_append_c(sheet->text, '\n');
    int spaces = used && !leaves_label ? indent - used : CLAMP(sheet->columns - width, 0, indent);
    g_string_append_printf(sheet->text, "%*s", width ? spaces : 0, "");
    return leaves_label + MAX(1, (width + sheet->columns - 1) / sheet->columns);
}

// Returns its width.
static int append_label(Sheet *sheet, const char *label) {
    if (!label || !*label)
        return 0;
    g_autofree char *printable = text_one_line(label);
    g_string_append_printf(sheet->text, "%*s", LABEL_INDENT, "");
    append_toned(sheet, span_of(printable), TONE_LABEL);
    return LABEL_INDENT + wrap_width(span_of(printable));
}

static int append_path(Sheet *sheet, const SheetEntry *entry, int indent, int used) {
    g_autofree char *path = text_one_line(entry->text);
    Span shown = span_of(path);
    int excess = entry->most_rows ? wrap_width(shown) - ROWS_OF_A_WHOLE * sheet->columns : 0;
    const char *mark = excess > 0 ? CUT_MARK : "";
    for (excess += (int)strlen(mark); excess > 0;) {
        size_t length = (size_t)(g_utf8_next_char(shown.at) - shown.at);
        excess -= wrap_width((Span){shown.at, length});
        shown = span_skip(shown, length);
    }
    int rows = place_line(sheet, (int)strlen(mark) + wrap_width(shown), indent, used);
    g_string_append_printf(sheet->text, "%s%s\n", mark, shown.at);
    return rows;
}

static const char *after_break(const char *end) {
    return end + (*end == ' ' || *end == '\n');
}

static bool has_odd_backticks(Span line) {
    bool is_odd = false;
    for (size_t i = 0; i < line.len; i++)
        is_odd ^= line.at[i] == '`';
    return is_odd;
}

static int append_wrapped(Sheet *sheet, const SheetEntry *entry, int indent, int used) {
    g_autofree char *printable = g_strchomp(text_printable(entry->text));
    int room = sheet->columns - indent, rows = 0;
    int widest_command = entry->kind == ENTRY_ADVICE ? ROWS_OF_A_WHOLE * sheet->columns : room;
    bool in_command = false;
    for (const char *at = printable;; used = 0) {
        const char *end = wrap_line_end(at, room, widest_command, sheet->columns, in_command);
        int width = wrap_width((Span){at, (size_t)(end - at)});
        int left = entry->most_rows ? entry->most_rows - rows : G_MAXINT;
        int needed = MAX(1, (width + sheet->columns - 1) / sheet->columns) + (used && width > room);
        if (needed > left && rows) {
            place_line(sheet, (int)strlen(CUT_MARK), indent, 0);
            g_string_append(sheet->text, CUT_MARK "\n");
            return rows + 1;
        }
        bool is_cut = *end && needed >= left;
        if (is_cut && width <= room)
            end = wrap_line_end(at, room - (int)strlen(CUT_MARK), widest_command, 0, in_command);
        Span line = {at, (size_t)(end - at)};
        rows += place_line(sheet, wrap_width(line) + (is_cut ? (int)strlen(CUT_MARK) : 0), indent, used);
        append_line(sheet, line, entry, at == printable);
        g_string_append(sheet->text, is_cut ? CUT_MARK "\n" : "\n");
        if (!*end || is_cut)
            return rows;
        in_command = *end != '\n' && in_command != has_odd_backticks(line);
        at = after_break(end);
    }
}

int sheet_entry(Sheet *sheet, const SheetEntry *entry) {
    if (!entry->text || !*entry->text)
        return 0;
    int indent = entry->label ? sheet->value_indent ?: VALUE_INDENT : 0;
    int used = append_label(sheet, entry->label), rows = 0;
    if (used && used >= indent) {
        g_string_append_c(sheet->text, '\n');
        used = 0;
        rows++;
    }
    return rows + (entry->kind == ENTRY_PATH ? append_path : append_wrapped)(sheet, entry, indent, used);
}

void sheet_paragraph(Sheet *sheet, const char *text) {
    sheet_entry(sheet, &(SheetEntry){.text = text});
}

void sheet_blank_line(Sheet *sheet) {
    g_string_append_c(sheet->text, '\n');
}

void sheet_heading(Sheet *sheet, const char *title) {
    g_autofree char *rule = g_strnfill((gsize)MAX(sheet->columns - wrap_width(span_of(title)) - 1, 0), '-');
    sheet_blank_line(sheet);
    append_toned(sheet, span_of(title), TONE_LABEL);
    g_string_append_printf(sheet->text, " %s\n", rule);
}

void sheet_row(Sheet *sheet, const char *label, const char *text) {
    sheet_entry(sheet, &(SheetEntry){label, .text = text});
}

void sheet_rowf(Sheet *sheet, const char *label, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    sheet_row(sheet, label, text);
}

void sheet_list(Sheet *sheet, const char *label, const cJSON *strings, const char *separator, int limit) {
    g_autoptr(GString) text = g_string_new(cJSON_GetStringValue(strings));
    int count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, strings) {
        if (cJSON_IsString(item) && count++ < limit)
            g_string_append_printf(text, "%s%s", count > 1 ? separator : "", item->valuestring);
    }
    if (count > limit)
        g_string_append_printf(g_string_append(text, separator), _("and %d more"), count - limit);
    sheet_row(sheet, label, text->str);
}

void sheet_items(Sheet *sheet, const char *label, const cJSON *items, int limit, SheetItemFn write) {
    int count = 0;
    const cJSON *item;
    cJSON_ArrayForEach (item, items) {
        if (count++ < limit)
            write(sheet, count == 1 ? label : "", item);
    }
    if (count > limit)
        sheet_rowf(sheet, "", _("and %d more"), count - limit);
}
