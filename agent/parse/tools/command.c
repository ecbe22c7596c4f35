#include "agent/parse/tools/command.h"

#include <glib.h>
#include <string.h>

static Span base_name(Span path) {
    Span name = path;
    while (span_split(&path, '/', &name))
        continue;
    return name;
}

static bool next_word(Span *rest, Span *word) {
    *rest = span_trim(*rest);
    return rest->len && span_split(rest, ' ', word);
}

static void read_arguments(Span tool, Span rest, ToolCommand *command) {
    g_snprintf(command->topic, sizeof command->topic, "%.*s", (int)tool.len, tool.at);
    for (Span word; next_word(&rest, &word);) {
        if (span_is(word, "-i") || span_is(word, "-d")) {
            command->id = (int)CLAMP(span_int(rest, -1), -1, G_MAXINT);
        } else if (span_is(word, "-c")) {
            command->chip = (int)CLAMP(span_int(rest, -1), -1, G_MAXINT);
        } else if (!g_ascii_isdigit(word.at[0]) && !span_is(word, "info") && !span_is(word, "-t") &&
                   !span_is(word, "-g")) {
            word = span_skip(word, word.at[0] == '-');
            size_t len = strlen(command->topic);
            g_snprintf(command->topic + len, sizeof command->topic - len, " %.*s", (int)word.len, word.at);
        }
    }
}

bool tool_command_parse(Span line, ToolCommand *command) {
    *command = (ToolCommand){.id = -1, .chip = -1};
    Span rest = line = span_trim(line), program;
    if (!next_word(&rest, &program))
        return false;
    Span tool = base_name(program);
    bool has_query = span_starts(span_trim(rest), "-") || span_starts(span_trim(rest), "info");
    if (has_query && (span_is(tool, "hccn_tool") || span_is(tool, "npu-smi") || span_is(tool, "msnpureport"))) {
        read_arguments(tool, span_until(rest, "|"), command);
        return true;
    }
    g_snprintf(command->topic, sizeof command->topic, "%.*s", (int)line.len, line.at);
    return span_is(tool, "cat") || span_is(tool, "lspci") || span_starts(line, "pip list") ||
           span_starts(line, "pip3 list") || span_starts(program, "/usr/local");
}
