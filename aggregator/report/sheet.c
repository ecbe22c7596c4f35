#include "aggregator/report/sheet.h"

#include <string.h>

#include "common/text.h"

enum { LABEL_INDENT = 2, VALUE_INDENT = 21 };

static int width_of(gunichar character) {
    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

// A device's name stays on one line, so that it can be searched for and copied.
static bool may_break_at(const char *at) {
    return *at == ' ' && (at[-1] == ',' || at[-1] == '>' || !g_str_has_prefix(at, " device-"));
}

// The end of the first line of `text` that fits `width`: a newline, the last space, or else mid-word.
static const char *line_end(const char *text, int width) {
    const char *last_space = NULL;
    const char *at = text;
    for (; *at && *at != '\n'; at = g_utf8_next_char(at)) {
        if (at > text && may_break_at(at))
            last_space = at;
        width -= width_of(g_utf8_get_char(at));
        if (width < 0)
            return last_space ? last_space : at;
    }
    return at;
}

// The current line is taken to be filled up to `indent` already.
static void append_wrapped(Sheet *sheet, const char *text, int indent) {
    g_autofree char *printable = g_strchomp(text_printable(text));
    for (const char *at = printable;;) {
        const char *end = line_end(at, sheet->columns - indent);
        g_string_append_len(sheet->text, at, end - at);
        g_string_append_c(sheet->text, '\n');
        if (!*end)
            return;
        at = end + (*end == ' ' || *end == '\n');
        g_string_append_printf(sheet->text, "%*s", indent, "");
    }
}

void sheet_paragraph(Sheet *sheet, const char *text) {
    append_wrapped(sheet, text, 0);
}

void sheet_blank_line(Sheet *sheet) {
    g_string_append_c(sheet->text, '\n');
}

void sheet_heading(Sheet *sheet, const char *title) {
    g_autofree char *rule = g_strnfill((gsize)MAX(sheet->columns - (int)strlen(title) - 1, 0), '-');
    g_string_append_printf(sheet->text, "\n%s %s\n", title, rule);
}

void sheet_row(Sheet *sheet, const char *label, const char *text) {
    if (!text || !*text)
        return;
    g_string_append_printf(sheet->text, "%*s%-*s", LABEL_INDENT, "", VALUE_INDENT - LABEL_INDENT, label);
    append_wrapped(sheet, text, VALUE_INDENT);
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
        g_string_append_printf(text, "%sand %d more", separator, count - limit);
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
        sheet_rowf(sheet, "", "and %d more", count - limit);
}
