#include "agent/parse/plog/header.h"

#include <glib.h>
#include <string.h>

#include "common/walltime.h"

enum { LONGEST_HEAD = 160 };

static bool is_number(Span text) {
    for (size_t i = 0; i < text.len; i++)
        if (!g_ascii_isdigit(text.at[i]))
            return false;
    return text.len > 0;
}

// HCCL writes "[file:line] [thread]", and in its oldest logs "[status:init] [file:line][comm id][rank]" or
// "[file:line][pid][thread]".
static void read_message(Span rest, PlogHeader *header) {
    header->thread = -1;
    for (rest = span_trim(rest); span_starts(rest, "["); rest = span_trim(rest)) {
        Span inside = span_until(span_skip(rest, 1), "]");
        if (is_number(inside))
            header->thread = (int)MIN(span_int(inside, -1), INT32_MAX);
        else if (header->thread >= 0 || !(memchr(inside.at, ':', inside.len) || span_starts(inside, "hccl-")))
            break;
        rest = span_skip(rest, inside.len + 2);
    }
    header->message = rest;
}

// `head` runs from an opening bracket to the "):" before the time.
static bool read_head(Span head, PlogHeader *header) {
    header->start = head.at;
    header->level = span_until(span_skip(head, 1), "]");
    Span rest = span_skip(head, header->level.len + 2);
    // A colour code may close the level.
    if (span_starts(rest, "\033["))
        rest = span_after(rest, "m");
    header->module = span_trim(span_until(rest, "("));
    int64_t pid = span_int(span_after(rest, "("), INT64_MIN);
    header->pid = (int)CLAMP(pid, -1, INT32_MAX);
    for (size_t i = 0; i < header->module.len; i++)
        if (!g_ascii_isalnum(header->module.at[i]) && header->module.at[i] != '_')
            return false;
    return pid != INT64_MIN && header->level.len && header->module.len;
}

bool plog_header_find(Span line, PlogHeader *header) {
    for (Span after = span_after(line, "):"); after.at; after = span_after(after, "):")) {
        Span rest;
        header->wall_us = walltime_parse(span_skip(after, span_starts(after, " ")), &rest);
        if (!header->wall_us)
            continue;
        const char *end = after.at - 2;
        const char *earliest = end - MIN(end - line.at, LONGEST_HEAD);
        for (const char *open = end; (open = memrchr(earliest, '[', (size_t)(open - earliest)));) {
            if (read_head((Span){open, (size_t)(end - open)}, header)) {
                read_message(rest, header);
                return true;
            }
        }
    }
    return false;
}

// Every line passes here, so one that has "(pid," at its first parenthesis is not taken apart.
size_t plog_header_find_other(Span lines, int pid, PlogHeader *header) {
    char same[sizeof "(-2147483648,"];
    size_t same_len = (size_t)g_snprintf(same, sizeof same, "(%d,", pid);
    const char *end = lines.at + lines.len;
    for (const char *at = lines.at, *open; (open = memchr(at, '(', (size_t)(end - at))); at = open + 1) {
        if ((size_t)(end - open) >= same_len && memcmp(open, same, same_len) == 0)
            continue;
        const char *newline = memrchr(at, '\n', (size_t)(open - at));
        if (!newline && at > lines.at)
            continue;
        size_t start = newline ? (size_t)(newline + 1 - lines.at) : 0;
        if (plog_header_find(span_until(span_skip(lines, start), "\n"), header) && header->pid > 0 &&
            header->pid != pid)
            return start;
    }
    return lines.len;
}
