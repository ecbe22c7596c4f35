#include "agent/parse/collected/snapshot.h"

#include "agent/parse/tools/tool_answer.h"
#include "common/language.h"
#include "common/walltime.h"

static int64_t taken_wall_us(NpuInfoFile snapshot) {
    return walltime_parse(span_trim(span_after(snapshot.text, "Datetime:")), NULL);
}

// A command's output is all that lies between its line and the next command's.
static void read_snapshot(ToolTracker *tracker, NpuInfoFile snapshot, AnswerKind kind, LogOrigin origin,
                          EventSink sink) {
    origin.file = snapshot.file;
    ToolAnswer answer = {.kind = kind, .origin = &origin, .wall_us = taken_wall_us(snapshot)};
    for (Span rest = snapshot.text, line; span_split(&rest, '\n', &line);) {
        ToolCommand command;
        if (!tool_command_parse(line, &command))
            continue;
        if (answer.command.at) {
            answer.output.len = (size_t)(line.at - answer.output.at);
            tool_tracker_add(tracker, &answer);
        }
        answer.command = line;
        answer.output = rest;
    }
    if (snapshot.text.at && !answer.command.at)
        log_origin_emit_gap(&origin, N_("has no line with a command of the node tools"), sink);
    // A last command with nothing at all after it was cut off, which is not the same as having printed nothing.
    if (answer.output.len)
        tool_tracker_add(tracker, &answer);
}

void snapshots_read(NpuInfoFile before, NpuInfoFile after, const LogOrigin *origin, EventSink sink) {
    g_autoptr(ToolTracker) tracker = tool_tracker_new(sink);
    read_snapshot(tracker, before, ANSWER_BEFORE, *origin, sink);
    read_snapshot(tracker, after, ANSWER_AFTER, *origin, sink);
    tool_tracker_finish(tracker, origin, taken_wall_us(after));
}
