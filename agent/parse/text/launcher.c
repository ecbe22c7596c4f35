// What torchrun and torch.multiprocessing print about their ranks: each such line is given to the rank that it is
// about.
#include <signal.h>
#include <string.h>

#include "agent/parse/text/console.h"
#include "common/each.h"
#include "common/regex.h"

#define TABLE_TRACEBACK "traceback : Traceback (most"

static TextLine *lines_end(GArray *lines) {
    return &g_array_index(lines, TextLine, lines->len);
}

// `keyword` spares most lines the regex.
static RegexMatch *find(const TextLine *line, const char *keyword, Regex *regex) {
    return strstr(line->text, keyword) ? regex_find(regex, span_of(line->text)) : NULL;
}

static void drop_start(TextLine *line, size_t len) {
    memmove(line->text, line->text + len, strlen(line->text + len) + 1);
}

// With @record, a row of the table ends with the rank's traceback, indented.
static TextLine *take_recorded_traceback(TextLine *line, const TextLine *end, int rank, int pid) {
    const char *label = strstr(line->text, TABLE_TRACEBACK);
    size_t indent = (size_t)(label - line->text);
    drop_start(line, indent + strlen("traceback : "));
    for (const TextLine *first = line; line < end; line++) {
        if (line > first && *line->text && (!indent || strspn(line->text, " ") < indent))
            break;
        if (line > first && *line->text)
            drop_start(line, indent);
        line->pid = pid;
        line->rank = line->world_rank = rank;
        line->is_uncaught = true;
    }
    return line;
}

static void read_torchrun(GArray *lines) {
    static Regex failed = {
        .source = "failed \\(exitcode: (?<code>-?\\d{1,3})\\) local_rank: (?<local>\\d+) \\(pid: (?<pid>\\d+)\\)"};
    static Regex rank_row = {.source = "^ *rank +: (?<rank>\\d+) \\(local_rank: "};
    static Regex exit_row = {.source = "^ *exitcode +: -?\\d+ \\(pid: (?<pid>\\d+)\\)"};
    TextLine *failure = NULL;
    int rank = -1, pid = -1;
    for (TextLine *line = (TextLine *)(void *)lines->data; line < lines_end(lines); line++) {
        g_autoptr(RegexMatch) match = NULL;
        if ((match = find(line, "(exitcode: ", &failed))) {
            failure = line;
            line->pid = regex_id(match, "pid");
            line->local_rank = regex_id(match, "local");
            line->exit_code = (int)span_int(regex_group(match, "code"), 0);
        } else if ((match = find(line, "(local_rank: ", &rank_row))) {
            rank = regex_id(match, "rank");
        } else if ((match = find(line, "(pid: ", &exit_row))) {
            line->pid = pid = regex_id(match, "pid");
            line->rank = line->world_rank = rank;
            if (failure && failure->pid == pid)
                failure->rank = failure->world_rank = rank;
        } else if (pid >= 0 && strstr(line->text, TABLE_TRACEBACK)) {
            line = take_recorded_traceback(line, lines_end(lines), rank, pid) - 1;
        }
    }
}

// Frames, the exception under them, and what joins the tracebacks of a chain.
static bool is_traceback_line(const TextLine *line) {
    static Regex part = {.source =
                             "^(?:$| |Traceback \\(most|Original Traceback|During handling of|The above exception)"};
    return regex_occurs(&part, span_of(line->text)) || line[-1].text[0] == ' ';
}

// As torchrun prints it: a status, or minus a signal.
static int spawn_exit_code(const RegexMatch *ended) {
    static const struct {
        const char *name;
        int number;
    } signals[] = {{"KILL", SIGKILL}, {"SEGV", SIGSEGV}, {"BUS", SIGBUS},   {"ILL", SIGILL},
                   {"TRAP", SIGTRAP}, {"FPE", SIGFPE},   {"ABRT", SIGABRT}, {"TERM", SIGTERM}};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        if (span_is(regex_group(ended, "signal"), signals[i].name))
            return -signals[i].number;
    return MAX(regex_id(ended, "status"), 0);
}

// The parent says how the first child to fail ended, under the child's index.
static void read_spawn(GArray *lines) {
    static Regex ended = {.source =
                              "[Pp]rocess (?<local>\\d+) terminated with "
                              "(?:(?<raised>the following error)|signal SIG(?<signal>\\w+)|exit code (?<status>\\d+))"};
    int relayed = -1;
    EACH_IN_ARRAY (TextLine, line, lines) {
        g_autoptr(RegexMatch) match = find(line, " terminated with ", &ended);
        if (match) {
            line->local_rank = regex_id(match, "local");
            line->exit_code = spawn_exit_code(match);
            relayed = regex_group(match, "raised").at ? line->local_rank : -1;
        } else if (relayed >= 0 && is_traceback_line(line)) {
            line->local_rank = relayed;
            line->is_uncaught = true;
        } else {
            relayed = -1;
        }
    }
}

void console_read_launchers(GArray *lines) {
    read_torchrun(lines);
    read_spawn(lines);
}
