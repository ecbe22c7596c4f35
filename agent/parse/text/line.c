#include "agent/parse/text/line.h"

#include <string.h>

#include "agent/parse/text/redraws.h"
#include "common/json.h"
#include "common/limits.h"
#include "common/regex.h"
#include "common/secret/mask.h"
#include "common/text.h"

#define ISO_TIME "\\d{4}-\\d\\d-\\d\\dT\\d\\d:\\d\\d:\\d\\d(?:\\.\\d+)?(?:Z|[-+]\\d\\d:\\d\\d)"
#define TRACEBACK_LINE "Traceback \\(most|  File \"|    \\S|[\\w.]+(?:Error|Exception)(?::|$)"
#define OUTPUT_OF_A_RANK                                                                                               \
    "\\[rank\\d+\\]|" TRACEBACK_LINE "|\\[[WE][ \\d]|\\[ERROR\\] |E[A-Z\\d]\\d{4}\\b|"                                 \
    " {7,8}(?:TraceBack \\(|.{1,400}\\[FUNC:)"
#define PYTHONS_OUTPUT "\\([^()=]{1,80} pid=|\\[rank\\d+\\]|" TRACEBACK_LINE
#define REST_OF_A_TRACEBACK " (?:" TRACEBACK_LINE "|    |During handling|The above exception)|$"

// A line is searched for colour codes in pieces, so that the time stays linear however many it has.
enum { PIECE_BYTES = 512 };

// Each takes one blank at most, so that indentation survives. They nest in any order.
static Regex prefixes = {
    .source = "^(?:"
              "\\[rank(?<world>\\d+)\\]:(?<hook> (?=Traceback|  \\+ Exception Group))?+(?(<hook>)| ?)" // PyTorch
              "|\\[default(?<local>\\d+)\\]:"                                                          // torchrun --tee
              "|\\[\\d+,(?<rank>\\d+)\\]<std(?:out|err)>:" // mpirun --tag-output
              "|\\([^()=]{1,80} (?:rank=\\d+ )?pid=(?<pid>\\d+)(?:, ip=(?<host>[\\w.:-]+))?[^()]*\\) ?" // Ray, vLLM
              "|\\((?:raylet|autoscaler)[^()]*\\) ?" // Ray's own processes
              "|(?<level>DEBUG|INFO|WARNING|ERROR|CRITICAL) (?<time>\\d\\d-\\d\\d [\\d:.]{8,15}) "
              "\\[?[\\w./-]+:\\d+\\] ?" // vLLM's logger
              // PyTorch's logger repeats its prefix on each line of a traceback.
              "|(?<time>(?<level>E)\\d{4} [\\d:.]{8,15}) \\d+ [\\w./-]+\\.py:\\d+\\](?: \\[[\\d/_]+\\])?"
              "(?=" REST_OF_A_TRACEBACK ") ?"
              "|(?<time>" ISO_TIME ")(?: std(?:out|err) [FP])?(?: |$)" // kubectl --timestamps, CRI
              "|[a-z][a-z\\d._-]*[-_]\\d+ +\\| ?"                      // docker compose
              "|\\[[a-z][\\w.-]{0,40}\\] (?=" PYTHONS_OUTPUT ")"       // a supervisor's name for the process
              "|\\[pod/[^\\]]+\\] ?"                                   // kubectl --prefix
              "|[\\w./-]+\\.(?:log|txt|out|err)(?:\\.\\d+)?(?::\\d+:(?!\\d\\d:)|-\\d+-|[:-])" // grep
              "| {0,4}(?<rank>\\d{1,6}): "                                                    // srun --label
              "|(?:  )+(?:\\| |\\+ (?=Exception Group))"                 // Python's exception groups
              "|\\d{1,9}:(?=\\D)"                                        // grep -n
              "|(?<host>\\d+(?:\\.\\d+){3}|[a-z][a-z-]*\\d[a-z\\d-]*): " // pdsh, DeepSpeed
              "|(?<host>[a-z][a-z\\d._-]*): (?=" OUTPUT_OF_A_RANK ")"    // the same, where the name may be any word
              "){1,8}+(?<text>)",
};

static void clear_line(void *line) {
    g_free(((TextLine *)line)->text);
}

GArray *text_lines_new(void) {
    GArray *lines = g_array_new(false, false, sizeof(TextLine));
    g_array_set_clear_func(lines, clear_line);
    return lines;
}

static size_t colour_code_length(Span text) {
    size_t len = strlen("\033[");
    while (len < text.len && text.at[len] >= ' ' && text.at[len] < '@')
        len++;
    return len + 1;
}

// Also drops NULs, which a crash leaves in files, and makes every blank a plain one. A log is decoded line by line, so
// that the offsets of its events stay those of the file.
static char *without_colour(Span bytes) {
    g_autoptr(GString) plain = g_string_sized_new(bytes.len);
    while (bytes.len) {
        Span piece = span_until((Span){bytes.at, strnlen(bytes.at, MIN(bytes.len, PIECE_BYTES))}, "\033");
        piece.len = piece.len ?: *bytes.at && !span_starts(bytes, "\033[");
        g_string_append_len(plain, piece.at, (gssize)piece.len);
        bytes = span_skip(bytes, piece.len ?: *bytes.at ? colour_code_length(bytes) : 1);
    }
    GString *text = text_decode((Span){plain->str, plain->len});
    g_string_replace(text, NO_BREAK_SPACE, " ", 0);
    return g_string_free(text, false);
}

// Notes in `line` what the prefixes say, and returns the rest.
static Span take_prefixes(TextLine *line, Span text) {
    g_autoptr(RegexMatch) match = regex_find(&prefixes, text);
    if (!match)
        return text;
    Span level = regex_group(match, "level"), time = regex_group(match, "time"), host = regex_group(match, "host");
    line->prefixed = true;
    line->pid = MAX(line->pid, regex_id(match, "pid"));
    line->world_rank = MAX(line->world_rank, regex_id(match, "world"));
    line->rank = line->world_rank >= 0 ? line->world_rank : MAX(line->rank, regex_id(match, "rank"));
    line->local_rank = MAX(line->local_rank, regex_id(match, "local"));
    line->is_uncaught |= regex_group(match, "hook").at != NULL;
    if (host.at)
        g_snprintf(line->host, sizeof line->host, "%.*s", (int)host.len, host.at);
    line->error_level |= span_starts(level, "E") || span_is(level, "CRITICAL");
    line->below_error |= level.at && !line->error_level;
    if (time.at)
        line->prefix_stamp = stamp_find(time);
    return span_skip(text, (size_t)(regex_group(match, "text").at - text.at));
}

static const char *first_member(const cJSON *record, const char *const *keys) {
    const char *value = NULL;
    for (; *keys && !value; keys++)
        value = json_string(record, *keys, NULL);
    return value;
}

// The message of a record from Docker or a structured logger, or NULL.
static char *json_message(TextLine *line, Span text) {
    static const char *const message_keys[] = {"log", "message", "msg", "MESSAGE", NULL};
    static const char *const time_keys[] = {"time", "timestamp", "@timestamp", NULL};
    g_autoptr(cJSON) record = span_starts(text, "{\"") ? json_parse(text, NULL) : NULL;
    const char *message = first_member(record, message_keys), *time = first_member(record, time_keys);
    if (message && time)
        line->prefix_stamp = stamp_find(span_of(time));
    return g_strdup(message);
}

// A traceback shows source lines, indented, and a message may show a value that ends in a newline. Neither is a quote.
static bool quotes_lines(Span text) {
    static Regex has_words = {.source = "^(?:\\\\[nrt]|[[:punct:] ])*+."};
    static Regex json_member = {.source = "^[ {[]+[\"'][\\w.-]+[\"']: "};
    Span rest = span_after(text, "\\n");
    return rest.at && regex_occurs(&has_words, rest) &&
           (!span_starts(text, "    ") || span_has(text, "Traceback (most") || regex_occurs(&json_member, text));
}

// The text of a line that quotes several in a JSON or Python string, or NULL.
static char *unescaped(Span text) {
    if (!quotes_lines(text))
        return NULL;
    g_autoptr(GString) escaped = g_string_new_len(text.at, (gssize)text.len);
    g_string_replace(escaped, "\\u001b", "\033", 0);
    // The blank keeps a last backslash from escaping the terminator.
    return g_strcompress(g_string_append_c(escaped, ' ')->str);
}

static void append_whole(GArray *lines, TextLine line, Span text) {
    Span unfolded = span_has(text, "x across cluster]") ? span_before(text, " [repeated ") : SPAN_NONE;
    line.many_writers = unfolded.at != NULL;
    // Before any quote of the line can part a secret from its name.
    g_autofree char *masked = secret_mask(unfolded.at ? unfolded : text);
    line.text = g_strchomp(text_clean(masked ? span_of(masked) : unfolded.at ? unfolded : text, LIMIT_LINE_BYTES));
    g_array_append_val(lines, line);
}

// A progress bar leaves its line open, and the next traceback goes on there.
static void append(GArray *lines, TextLine line, Span text) {
    static Regex glued = {.source = "(?<rest>\\[rank\\d+\\]: Traceback \\(most.*)"};
    g_autoptr(RegexMatch) match = span_has(text, "]: Traceback (most") ? regex_find(&glued, text) : NULL;
    if (match) {
        Span rest = regex_group(match, "rest");
        append_whole(lines, line, (Span){text.at, (size_t)(rest.at - text.at)});
        line.offset += (uint64_t)(rest.at - text.at);
        text = take_prefixes(&line, rest);
    }
    append_whole(lines, line, text);
}

// Each part inherits what the prefixes before the first one say.
static void add_parts(GArray *lines, TextLine outer, const char *message) {
    g_autoptr(GString) kept = without_redraws(span_of(message));
    g_autofree char *plain = without_colour((Span){kept->str, kept->len});
    Span rest = span_of(g_strdelimit(g_strchomp(plain), "\r", '\n')), part;
    while (span_split(&rest, '\n', &part)) {
        TextLine line = outer;
        line.width = 0;
        line.offset += (uint64_t)(part.at - plain);
        part = take_prefixes(&line, part);
        append(lines, line, part);
    }
}

void text_lines_add(GArray *lines, Span raw, uint64_t offset) {
    g_autofree char *plain = g_strchomp(without_colour(raw));
    TextLine line = {
        .offset = offset, .width = strlen(plain), .pid = -1, .rank = -1, .world_rank = -1, .local_rank = -1};
    Span text = take_prefixes(&line, span_of(plain));
    g_autofree char *message = json_message(&line, text) ?: unescaped(text);
    if (message || span_has(text, "\r"))
        add_parts(lines, line, message ?: text.at);
    else
        append(lines, line, text);
}
