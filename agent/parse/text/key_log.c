#include "agent/parse/text/key_log.h"

#include "common/limits.h"
#include "common/regex.h"
#include "common/walltime.h"

enum { PRECEDING_BYTES = 300, HEADING_BYTES = 480, DETAIL_BYTES = 500, MESSAGE_BYTES = 240, EXCEPTION_BYTES = 300 };
// The frames of a chained exception may lie between two lines of one block.
enum { DETAIL_LINES = 7, CONTEXT_WITHIN_LINES = 24, BLOCK_WITHIN_LINES = 160 };

static bool starts_character(const char *at) {
    return (*at & 0xc0) != 0x80;
}

static void add_line(GString *log, Span text, size_t limit) {
    text = span_trim(text);
    while (text.len && !starts_character(text.at))
        text = span_skip(text, 1);
    size_t room = LIMIT_KEY_LOG_BYTES - MIN(log->len + 1, LIMIT_KEY_LOG_BYTES);
    size_t len = MIN(text.len, MIN(limit, room));
    while (len && len < text.len && !starts_character(text.at + len))
        len--;
    if (len && log->len)
        g_string_append_c(log, '\n');
    g_string_append_len(log, text.at, (gssize)len);
}

// For an exception, where it was raised; for a detail of CANN's report, the line with the code; for that line or a
// remark of the framework, the exception.
static bool is_heading(const LogEntry *candidate, const LogEntry *entry) {
    if (entry->kind == LINE_EXCEPTION)
        return candidate->kind == LINE_FRAME && span_has(candidate->text, "File \"");
    if (entry->kind == LINE_INDENTED)
        return candidate->kind == LINE_CANN_CODE || candidate->kind == LINE_EXCEPTION;
    return (entry->kind == LINE_PLAIN || entry->kind == LINE_TORCH_CODE || entry->kind == LINE_CANN_CODE) &&
           candidate->kind == LINE_EXCEPTION;
}

static void add_heading(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *first = excerpt_begin(excerpt);
    for (ptrdiff_t back = 1; back <= MIN(entry - first, CONTEXT_WITHIN_LINES); back++)
        if (entry[-back].block == entry->block && is_heading(entry - back, entry)) {
            add_line(log, entry[-back].text, HEADING_BYTES);
            return;
        }
}

static bool is_long_before(const LogEntry *earlier, const LogEntry *entry) {
    Stamp a = earlier->stamp.wall_us ? earlier->stamp : earlier->line->prefix_stamp;
    Stamp b = entry->stamp.wall_us ? entry->stamp : entry->line->prefix_stamp;
    int64_t day_us = US_PER_S * 24 * 3600; // either may lack its year
    return !a.wall_us || !b.wall_us || ABS(a.wall_us % day_us - b.wall_us % day_us) > 2 * US_PER_S;
}

// What a program logs just before it raises or gives up often says more than the exception.
static const LogEntry *preceding_error(const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *first = excerpt_begin(excerpt), *previous = NULL, *dated = entry;
    bool is_known_record = entry->kind == LINE_PLAIN && !entry->names_no_cause;
    ptrdiff_t reach = entry->kind != LINE_PLAIN && !entry->names_no_cause ? BLOCK_WITHIN_LINES
                      : is_known_record                                   ? DETAIL_LINES
                                                                          : 0;
    for (ptrdiff_t back = 1; back <= MIN(entry - first, reach); back++) {
        const LogEntry *earlier = entry - back;
        if (line_shows_progress(earlier->kind) || (earlier->below_error && is_long_before(earlier, dated)) ||
            span_has(earlier->text, "%|") || (earlier->kind == LINE_EXCEPTION && earlier->block != entry->block))
            break;
        dated = !earlier->below_error && earlier->stamp.wall_us ? earlier : dated;
        bool is_error = earlier->names_no_cause || (earlier->kind == LINE_PLOG && !earlier->below_error &&
                                                    !earlier->impact && earlier->block->has_unlisted);
        if (is_error && earlier->impact != IMPACT_FATAL && !span_has(earlier->text, "report error module_") &&
            (earlier->writer == entry->writer || earlier->writer == -1 || earlier->kind == LINE_PLOG))
            previous = earlier;
    }
    return previous;
}

// A long line ends with its point, after a header and the paths of its source.
static void add_preceding_error(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const LogEntry *previous = preceding_error(excerpt, entry);
    if (previous)
        add_line(log,
                 previous->kind == LINE_PLOG && previous->text.len > PRECEDING_BYTES
                     ? span_skip(previous->text, previous->text.len - PRECEDING_BYTES)
                     : previous->text,
                 PRECEDING_BYTES);
}

// A line that only says that the program gave up may follow its reason, printed without any level.
static void add_line_before(GString *log, const Excerpt *excerpt, const LogEntry *entry) {
    const GArray *unread = excerpt->file->line_before;
    if (!entry->names_no_cause || entry->impact != IMPACT_FATAL)
        return;
    if (entry > excerpt_begin(excerpt))
        add_line(log, entry[-1].text, PRECEDING_BYTES);
    else if (unread->len)
        add_line(log, span_of(g_array_index(unread, TextLine, unread->len - 1).text), PRECEDING_BYTES);
}

static bool is_detail(const LogEntry *candidate, const LogEntry *entry) {
    static Regex filler = {
        .source = "^(?:\\s*TraceBack \\(|\\[ERROR\\] TBE|During handling of|The above exception|"
                  "\\s*Rectify the fault|Exception raised from|frame #\\d|Since the operator is called|Note: ASCEND_|"
                  "==+$|\\s*\\(Please search|- [A-Z][\\w+ ]+:)"};
    if (candidate->block != entry->block || candidate->kind == LINE_BLANK || candidate->kind == LINE_HINT ||
        candidate->kind == LINE_TORCH_CODE || candidate->kind == LINE_TRACEBACK)
        return false;
    return candidate->kind == LINE_FRAME ? entry->kind == LINE_CRASH : !regex_occurs(&filler, candidate->text);
}

char *key_log_new(const Excerpt *excerpt, const LogEntry *entry, size_t from) {
    GString *log = g_string_new(NULL);
    add_preceding_error(log, excerpt, entry);
    add_line_before(log, excerpt, entry);
    add_heading(log, excerpt, entry);
    add_line(log, span_skip(entry->text, from), KEY_LOG_LINE_BYTES);
    const LogEntry *end = entry + MIN(excerpt_end(excerpt) - entry, BLOCK_WITHIN_LINES);
    int details = 0;
    for (const LogEntry *later = entry + 1; later < end && details < DETAIL_LINES; later++)
        if (is_detail(later, entry)) {
            add_line(log, later->text, DETAIL_BYTES);
            details++;
        }
    return g_string_free(log, false);
}

// Without the error number, pid and time before it and the source line after it.
static Span bare_message(const LogEntry *entry) {
    static Regex cann_message = {
        .source = "E[A-Z\\d]\\d{4}(?:\\(E\\w{5}\\)|\\[PID: ?\\d+\\]|\\d{4}-[-\\d:.]+|[): ])*+(?<text>.*)"};
    static Regex after_header = {
        .source = "(?:NPU function error: |^\\[Error\\]: |what\\(\\): "
                  "+|^(?=[[\\dEF]).{0,120}?(?:ERROR|error|FATAL|CRITICAL|\\d\\])"
                  "(?:[]:| -]|\\[[^]]*\\]|\\w+\\(\\d[^)]*\\)|\\d{4}-[-\\d:., ]+|\\w+\\] )*+)(?<text>.*)"};
    static Regex plog_text = {.source =
                                  "\\):[-\\d:.]+ +(?:\\[[^]]*:\\d+\\])?(?: ?\\[?\\d+\\]?)? ?(?:\\w+\\] )?(?<text>.*)"};
    Regex *header = entry->kind == LINE_CANN_CODE ? &cann_message
                    : entry->kind == LINE_PLOG    ? &plog_text
                                                  : &after_header;
    g_autoptr(RegexMatch) match = regex_find(header, entry->text);
    Span text = match ? regex_group(match, "text") : entry->text;
    return span_trim(span_has(text, "[FUNC:") ? span_before(text, "[FUNC:") : text);
}

// torch_npu spells out the number in its exception a few lines further down.
static const LogEntry *in_words(const LogEntry *entry, const LogEntry *end) {
    for (const LogEntry *line = entry; entry->kind == LINE_EXCEPTION && line < end; line++)
        if (line->block == entry->block && span_starts(line->text, "[Error]: "))
            return line;
    return entry;
}

char *key_log_message(const Excerpt *excerpt, const LogEntry *entry) {
    static Regex announces = {.source = "^Inner Error|^The argument is invalid\\.$|:$|^\\W{8}|validation errors? for "
                                        "\\w+$|execute tiling function\\.$"};
    const LogEntry *end = entry + MIN(excerpt_end(excerpt) - entry, CONTEXT_WITHIN_LINES);
    for (const LogEntry *line = in_words(entry, end); line < end; line++) {
        Span message = line == entry || is_detail(line, entry) ? bare_message(line) : SPAN_NONE;
        if (message.len && !regex_occurs(&announces, message)) {
            GString *text = g_string_new(NULL);
            add_line(text, message, MESSAGE_BYTES);
            return g_string_free(g_string_append(text, text->len < message.len ? "..." : ""), false);
        }
    }
    return NULL;
}

char *key_log_report(const Excerpt *excerpt, const LogEntry *exception) {
    static Regex opens_report = {
        .source = "^- (?:Ascend Error Message|Framework (?:Error Message|Unexpected Exception Raised)):"};
    const LogEntry *end = exception + MIN(excerpt_end(excerpt) - exception, CONTEXT_WITHIN_LINES);
    for (const LogEntry *line = exception + 1; line < end; line++)
        if (line->block == exception->block &&
            (line->kind == LINE_CANN_CODE || regex_occurs(&opens_report, line->text)))
            return key_log_message(excerpt, line);
    const LogEntry *before = preceding_error(excerpt, exception);
    return before && before->kind == LINE_PLOG ? key_log_message(excerpt, before) : NULL;
}

// An exception without a message is known by where it was raised: " at model.py:88 (assert heads % 8 == 0)".
static void add_origin(GString *text, const Excerpt *excerpt, const LogEntry *entry) {
    static Regex frame = {.source = "File \"(?:[^\"]*/)?(?<file>[^\"/]{1,80})\", line (?<line>\\d{1,7})"};
    const LogEntry *statement = NULL;
    for (const LogEntry *line = entry; line > excerpt_begin(excerpt) && entry - line < CONTEXT_WITHIN_LINES;) {
        if ((--line)->block != entry->block || line->kind != LINE_FRAME)
            continue;
        g_autoptr(RegexMatch) match = regex_find(&frame, line->text);
        if (!match) {
            statement = line;
            continue;
        }
        Span file = regex_group(match, "file");
        g_string_append_printf(text, " at %.*s:%d", (int)file.len, file.at, regex_id(match, "line"));
        g_autoptr(GString) code = g_string_new(NULL);
        add_line(code, statement ? statement->text : SPAN_NONE, MESSAGE_BYTES);
        if (code->len)
            g_string_append_printf(text, " (%s)", code->str);
        return;
    }
}

static void add_exception(GString *text, const Excerpt *excerpt, const LogEntry *entry) {
    Span line = span_trim(span_has(entry->text, "what():") ? span_after(entry->text, "what():") : entry->text);
    g_autoptr(GString) cut = g_string_new(NULL);
    add_line(cut, line, EXCEPTION_BYTES);
    g_autofree char *below = g_str_has_suffix(cut->str, ":") ? key_log_message(excerpt, entry) : NULL;
    g_string_append_printf(text, "%s%s%s%s", cut->str, cut->len < line.len ? "..." : "", below ? " " : "", below ?: "");
    if (!strpbrk(cut->str, ": "))
        add_origin(text, excerpt, entry);
}

char *key_log_exception(const Excerpt *excerpt, const ErrorBlock *block) {
    const LogEntry *first = block->first_exception, *last = block->last_exception;
    if (!first || first->ends_crash)
        return g_strdup("");
    GString *text = g_string_new(NULL);
    add_exception(text, excerpt, first);
    if (!g_str_equal(first->line->text, last->line->text)) {
        add_exception(g_string_append(text, " (then "), excerpt, last);
        g_string_append_c(text, ')');
    }
    return g_string_free(text, false);
}
