#include "agent/parse/text/redraws.h"

#include "agent/parse/text/line_shape.h"

enum { MOST_BARS = 8, LAST_PARTS = 4, LONG_LINE_BYTES = 2048 };

// The words of the latest bars in a line.
typedef struct {
    uint64_t words[MOST_BARS];
    unsigned count;
} DrawnBars;

// Whether it draws a bar again with other numbers, or wipes it.
static bool is_redraw(DrawnBars *bars, Span part) {
    if (!span_has(part, "%|") && !span_has(part, "it ["))
        return bars->count && !span_trim(part).len;
    LineShape shape;
    line_shape_read(part, &shape);
    for (unsigned i = 0; i < MIN(bars->count, MOST_BARS); i++)
        if (bars->words[i] == shape.words)
            return !memchr(part.at, '\n', part.len);
    bars->words[bars->count++ % MOST_BARS] = shape.words;
    return false;
}

GString *without_redraws(Span line) {
    const char *last_parts = line.at + line.len;
    for (int i = 0; i < LAST_PARTS; i++)
        last_parts = memrchr(line.at, '\r', (size_t)(last_parts - line.at)) ?: line.at;
    GString *kept = g_string_new(NULL);
    DrawnBars bars = {0};
    for (Span part; line.at < last_parts && span_split(&line, '\r', &part);)
        if (!is_redraw(&bars, part))
            g_string_append_len(kept, part.at, (gssize)part.len + 1);
    return g_string_append_len(kept, line.at, (gssize)line.len);
}

Span find_redrawn_line(Span lines) {
    for (const char *found; (found = memchr(lines.at, '\r', lines.len));) {
        lines = span_skip(lines, span_line_start(lines, (size_t)(found - lines.at)));
        size_t len = MIN(span_until(lines, "\n").len + 1, lines.len);
        if (len >= LONG_LINE_BYTES)
            return (Span){lines.at, len};
        lines = span_skip(lines, len);
    }
    return SPAN_NONE;
}
