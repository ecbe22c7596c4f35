#include "agent/parse/tools/output.h"

#include <glib.h>
#include <string.h>

static void read_arguments(Span tool, Span rest, ToolCommand *command) {
    g_snprintf(command->topic, sizeof command->topic, "%.*s", (int)tool.len, tool.at);
    for (Span word; (word = span_word(&rest)).len;) {
        if (span_is(word, "-i") || span_is(word, "-d")) {
            command->id = span_id(rest);
        } else if (span_is(word, "-c")) {
            command->chip = span_id(rest);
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
    Span rest = line = span_trim(line), program = span_word(&rest);
    Span tool = span_basename(program);
    bool has_query = span_starts(span_trim(rest), "-") || span_starts(span_trim(rest), "info");
    if (has_query && (span_is(tool, "hccn_tool") || span_is(tool, "npu-smi") || span_is(tool, "msnpureport"))) {
        read_arguments(tool, span_until(rest, "|"), command);
        return true;
    }
    g_snprintf(command->topic, sizeof command->topic, "%.*s", (int)line.len, line.at);
    return span_is(tool, "cat") || span_is(tool, "lspci") || span_starts(line, "pip list") ||
           span_starts(line, "pip3 list") || span_starts(program, "/usr/local");
}

bool output_split_field(Span line, Span *label, Span *value) {
    Span front = span_until(line, ":=");
    *label = span_trim(front);
    *value = span_trim(span_skip(line, front.len + 1));
    return front.len < line.len;
}

Span output_field(Span output, const char *label) {
    for (Span line, name, value; span_split(&output, '\n', &line);)
        if (output_split_field(line, &name, &value) && span_is(name, label))
            return value;
    return SPAN_NONE;
}

bool output_is_not_offered(Span output) {
    return span_has(output, "not support") || span_has(output, "Get invalid major cmd") ||
           span_has(output, "Get invalid device id");
}

Span output_refusal(Span output) {
    // Older drivers answer -8005, and not -8020, when a container holds the device; so no code here means a fault.
    static const char *const refusals[] = {
        "dcmi module initialize failed",
        "because the device is used",
        "ret is -80",
        "Operation not permitted, only root",
        "permission denied: pls check",
        "error while loading shared libraries",
        "symbol lookup error",
    };
    for (Span line; span_split(&output, '\n', &line);)
        for (size_t i = 0; i < G_N_ELEMENTS(refusals); i++)
            if (span_has(line, refusals[i]))
                return span_trim(line);
    return SPAN_NONE;
}

static bool fell(int64_t before, int64_t after) {
    return after >= 0 && after < before;
}

static int64_t rise_of(int64_t before, int64_t after) {
    const int64_t wrap = INT64_C(1) << 32;
    if (before < 0 || after < 0)
        return -1;
    if (after >= before)
        return after - before;
    return before < wrap ? after + wrap - before : -1;
}

bool port_counters_rise(const PortCounters *before, const PortCounters *after, Fd__PortTraffic *rise) {
    fd__port_traffic__init(rise);
    if (fell(before->rx_frames, after->rx_frames) || fell(before->tx_frames, after->tx_frames) ||
        fell(before->rx_pfc_frames, after->rx_pfc_frames))
        return false;
    rise->rx_frames = rise_of(before->rx_frames, after->rx_frames);
    rise->rx_pfc_frames = rise_of(before->rx_pfc_frames, after->rx_pfc_frames);
    rise->roce_tx_packets = rise_of(before->roce_tx_packets, after->roce_tx_packets);
    return true;
}

int output_chip_map(Span output, ChipRow rows[NODE_DEVICES]) {
    bool has_physical_ids = span_has(output, "Phy-ID");
    int count = 0;
    for (Span rest = span_after(output, "Chip Name"), line; count < NODE_DEVICES && span_split(&rest, '\n', &line);) {
        int card = span_id(span_word(&line));
        int chip = span_id(span_word(&line));
        int logical = span_id(span_word(&line));
        int device = has_physical_ids ? span_id(span_word(&line)) : card;
        if (card >= 0 && chip >= 0 && logical >= 0 && device >= 0 && device < NODE_DEVICES)
            rows[count++] = (ChipRow){device, card, chip, span_trim(line)};
    }
    return count;
}
