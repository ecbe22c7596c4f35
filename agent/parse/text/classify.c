// Tells what each line of a console is.
#include "agent/parse/text/console.h"

#include "agent/parse/plog/header.h"
#include "common/each.h"
#include "common/regex.h"
#include "common/walltime.h"

enum { TRACEBACK_LINES = 400 };

// In order of precedence. `keyword` is a quick test that spares most lines the regex.
static struct {
    LineKind kind;
    const char *keyword;
    Regex *regex;
} const kinds[] = {
    {LINE_TRACEBACK, "Traceback (most recent call last)", NULL},
    {LINE_CRASH,
     "Fatal Python error: ", &(Regex){.source = "error: (?:Segmentation fault|Bus error|Illegal instruction)"}},
    {LINE_TORCH_CODE, "RankID:", &(Regex){.source = "\\(PID: ?\\d+, Device:"}},
    {LINE_HINT, "Possible Cause:", &(Regex){.source = "^\\s*Possible Cause:"}},
    {LINE_HINT, "Solution:", &(Regex){.source = "^\\s*Solution:"}},
    {LINE_CANN_CODE, "E", &(Regex){.source = "^\\s*E[A-Z\\d]\\d{4}\\b|\\bE[A-Z\\d]\\d{4}(?:\\)?:|\\[PID)"}},
    {LINE_EXCEPTION, "what():", &(Regex){.source = "^ *what\\(\\): "}},
    {LINE_EXCEPTION, "E", &(Regex){.source = "^[\\w.]*(?:\\wError|Exception(?:Group)?)(?:\\([\\w.]+\\))?: "}},
};

LineKind console_line_kind(Span text) {
    if (!span_trim(text).len || span_starts(text, "--"))
        return LINE_BLANK;
    PlogHeader header;
    if (plog_header_find(text, &header))
        return LINE_PLOG;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        if (span_has(text, kinds[i].keyword) && (!kinds[i].regex || regex_occurs(kinds[i].regex, text)))
            return kinds[i].kind;
    return g_ascii_isspace(text.at[0]) ? LINE_INDENTED : LINE_PLAIN;
}

// Whether the first level that the line names is below error. A wrapper that relays an error as INFO does not count.
static bool is_below_error(Span text) {
    static Regex level = {
        .source = " - INFO - (?=.*(?:Error: |ERROR))|^\\[?(?:(?<mild>[WI])|[EF])\\d{3,8} |^\\[(?<mild>W) "
                  "|(?<mild>\\b(?:WARN(?:ING)?|INFO|DEBUG|EVENT)\\b|"
                  "Warning: )|\\b(?:ERROR|CRITICAL|FATAL)\\b|Error\\b",
    };
    g_autoptr(RegexMatch) match = regex_find(&level, (Span){text.at, MIN(text.len, 200)});
    return regex_group(match, "mild").at != NULL;
}

bool console_logs_error(const LogEntry *entry) {
    static Regex level = {
        .source = "^.{0,120}?(?:\\[(?:ERROR|error|FATAL|CRITICAL)[]|: ]|[-|] (?:ERROR|FATAL|CRITICAL) +[-|]|"
                  "\\d (?:ERROR|FATAL|CRITICAL)[ :]|\\d \\[E:\\w+:)|^(?:ERROR|ERR|FATAL|CRITICAL)[: ]|^\\[?Error\\]?: |"
                  "^\\[?[EF]\\d{3,8} \\d|^[\\w./-]+(?::\\d+)*: (?:fatal )?error: ",
    };
    static Regex joins = {.source = "^(?:During handling of|The above exception|Original Traceback)"};
    // The details of a report of CANN whose first lines are missing.
    if (entry->kind == LINE_INDENTED && !entry->block->from_cann && !entry->block->first_exception)
        return !entry->below_error && span_has(entry->text, "[FUNC:");
    return entry->kind == LINE_PLAIN && !entry->below_error &&
           (entry->line->error_level ? !regex_occurs(&joins, entry->text) : regex_occurs(&level, entry->text));
}

static bool wraps_another(Span exception) {
    static Regex wrapper = {
        .source = "RayTaskError|: Caught \\w+ in (?:DataLoader worker|pin memory|replica)|ProcessRaisedException|"
                  "RemoteTraceback|\\.CheckpointException|raised in its creation task|"
                  "CalledProcessError.*(?:python|torchrun|deepspeed|msrun|mpirun|\\.sh|\\.py)|"
                  "because of the following error|ExceptionGroup: |to find the first error",
    };
    return regex_occurs(&wrapper, exception);
}

static int writer_of(const LogEntry *entry) {
    PlogHeader header;
    int pid = entry->kind == LINE_PLOG && plog_header_find(entry->text, &header) ? header.pid : entry->line->pid;
    const TextLine *line = entry->line;
    if (pid >= 0 || line->rank >= 0 || (line->local_rank < 0 && !*line->host))
        return pid >= 0 ? pid : -2 - MIN(line->rank, G_MAXINT - 2);
    return G_MININT + (int)((g_str_hash(line->host) * 31 + (unsigned)line->local_rank) % (G_MAXINT / 2));
}

static bool continues_stack(const LogEntry *entry) {
    static Regex heading = {.source = "^(?:Stack \\(|(?:Current t|T)hread 0x|Extension modules|File \"|│|╰)"};
    return entry->kind == LINE_INDENTED || entry->kind == LINE_BLANK || entry->kind == LINE_FRAME ||
           regex_occurs(&heading, entry->text);
}

static bool opens_stack(const LogEntry *entry) {
    return entry->kind == LINE_TRACEBACK || entry->kind == LINE_CRASH;
}

// The first line after a stack's frames, among its writer's lines or among everyone's.
static LogEntry *find_stack_end(LogEntry *start, const LogEntry *end, bool any_writer) {
    for (LogEntry *entry = start + 1; entry < end; entry++)
        if ((any_writer || entry->writer == start->writer) && !continues_stack(entry))
            return entry;
    return NULL;
}

static void mark_stack(LogEntry *start, const LogEntry *end) {
    end = start + MIN(end - start, TRACEBACK_LINES);
    LogEntry *own_end = find_stack_end(start, end, false);
    for (LogEntry *entry = start + 1; entry < (own_end ?: end); entry++)
        if (entry->writer == start->writer && entry->kind != LINE_BLANK)
            entry->kind = LINE_FRAME;
    LogEntry *last = own_end && !opens_stack(own_end) ? own_end : find_stack_end(start, end, true);
    if (last && (last->kind == LINE_PLAIN || last->kind == LINE_EXCEPTION) && !last->stamp.wall_us &&
        !span_has(last->text, "  File \"")) {
        last->kind = LINE_EXCEPTION;
        last->writer = start->writer;
        last->ends_crash = start->kind == LINE_CRASH;
    }
}

// Ray prints the remote frames straight under its own exception.
static bool heads_frames(const LogEntry *entry, const LogEntry *end) {
    return entry->wraps && entry + 1 < end && entry[1].kind == LINE_INDENTED && span_has(entry[1].text, "File \"");
}

// A logger puts its prefix on the first line of CANN's report alone.
static bool continues_report(const LogEntry *before, const LogEntry *entry) {
    return !entry->line->prefixed && entry->line->pid < 0 &&
           (entry->kind == LINE_INDENTED || entry->kind == LINE_HINT) && !span_has(entry->text, "File \"") &&
           (before->kind == LINE_CANN_CODE ||
            (!before->line->prefixed && (before->kind == LINE_HINT || before->kind == LINE_INDENTED)));
}

// torch_npu prints whole seconds, which would put its line before those just above it.
static void keep_in_order(Excerpt *excerpt) {
    Stamp latest = {0};
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        if (entry->kind == LINE_TORCH_CODE && entry->stamp.wall_us / US_PER_S == latest.wall_us / US_PER_S)
            entry->stamp.wall_us = latest.wall_us;
        latest = entry->stamp.wall_us ? entry->stamp : latest;
    }
}

void console_classify(Excerpt *excerpt) {
    const LogEntry *before = NULL;
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        entry->kind = console_line_kind(entry->text);
        if (entry->kind == LINE_PLAIN || (entry->kind == LINE_INDENTED && !span_starts(entry->text, "  "))) {
            LineKind progress = console_progress_kind(entry->text);
            entry->kind = progress == LINE_PLAIN ? entry->kind : progress;
        }
        entry->writer = before && continues_report(before, entry) ? before->writer : writer_of(entry);
        before = entry;
        // A time inside a report's details is that of something else.
        if (entry->kind == LINE_INDENTED)
            entry->stamp = (Stamp){0};
        entry->below_error = entry->line->below_error ||
                             ((entry->kind == LINE_PLAIN || entry->kind == LINE_PLOG) && is_below_error(entry->text));
    }
    EACH_IN_ARRAY (LogEntry, entry, excerpt->entries) {
        entry->wraps = entry->kind == LINE_EXCEPTION && wraps_another(entry->text);
        if (opens_stack(entry) || heads_frames(entry, excerpt_end(excerpt)))
            mark_stack(entry, excerpt_end(excerpt));
    }
    keep_in_order(excerpt);
}
