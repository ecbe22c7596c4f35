#include "agent/parse/stacks/source_line.h"

#include "common/regex.h"

enum { LONGEST_LINE = 1000 };

// Python's own Event.wait and Thread.join have frames, so a line that is innermost with .wait( waits for a collective.
static const struct {
    Fd__Stack__Call call;
    Regex *regex;
} calls[] = {
    {FD__STACK__CALL__SLEEP, &(Regex){.source = "\\bsleep\\("}},
    {FD__STACK__CALL__LOCK,
     &(Regex){.source = "\\.acquire\\(|\\b(?:flock|lockf)\\(|^\\s*with (?:[\\w.]+:|(?i).*(?:(?<![bc])lock|mutex))"}},
    {FD__STACK__CALL__WAIT, &(Regex){.source = "\\.(?:item|tolist|cpu|numpy|asnumpy|wait)\\(|synchronize\\("}},
};

Fd__Stack__Call source_line_call(Span source, int number) {
    Span line = SPAN_NONE;
    for (int i = 0; i < number; i++)
        if (!span_split(&source, '\n', &line))
            return FD__STACK__CALL__UNREAD;
    line = span_until((Span){line.at, MIN(line.len, LONGEST_LINE)}, "#");
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        if (regex_occurs(calls[i].regex, line))
            return calls[i].call;
    return line.at ? FD__STACK__CALL__OTHER : FD__STACK__CALL__UNREAD;
}
