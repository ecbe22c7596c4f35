#include "agent/parse/tools/tool_answer.h"

#include <fnmatch.h>

#include "agent/parse/tools/hccn_tool.h"
#include "agent/parse/tools/npu_smi.h"
#include "common/limits.h"
#include "common/settings.h"

#define FAULT_CARD_GONE "Comp_NPU_DRV_Custom_01"

// The physical id of the device at a bus address such as 0000:61:00.0 or 61:00.0, or -1.
static int device_on_bus(const ToolTracker *tracker, Span bus) {
    size_t len = sizeof tracker->devices->bus_id - 1;
    for (int device = 0; device < NODE_DEVICES && bus.len >= len; device++)
        if (g_ascii_strncasecmp(tracker->devices[device].bus_id, bus.at + bus.len - len, len) == 0)
            return device;
    return -1;
}

static void read_pci(const ToolReading *reading) {
    ToolTracker *tracker = reading->tracker;
    Span output = reading->answer->output;
    // Nothing at all may as well be a missing lspci.
    if (!span_has(output, "accelerators"))
        return;
    if (!tracker->pci_devices)
        tracker->pci_devices = g_strndup(output.at, MIN(output.len, LIMIT_LINE_BYTES));
    bool gone[NODE_DEVICES + 1] = {false}; // by device, after one for "which is not known"
    for (Span rest = span_of(tracker->pci_devices), line; span_split(&rest, '\n', &line);) {
        Span bus = span_until(span_trim(line), " ");
        g_autofree char *address = g_strndup(bus.at, bus.len);
        if (span_has(line, "accelerators") && !span_has(output, address))
            gone[device_on_bus(tracker, bus) + 1] = true;
    }
    for (int device = -1; device < NODE_DEVICES; device++)
        reading_set_fault(reading, device, FAULT_CARD_GONE, gone[device + 1]);
}

// How msnpureport lays the levels out is not known, so this takes the first one after the heading.
static void read_log_level(const ToolReading *reading) {
    static const char *const levels[] = {"debug", "info", "warning", "error", "null"};
    Span global = span_after(reading->answer->output, "[global]");
    g_autofree char *lower = g_ascii_strdown(global.at ?: "", (gssize)global.len);
    Span before = span_of(lower);
    const char *first = "";
    if (span_has(before, "[msnpureport][error]"))
        before.len = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(levels); i++) {
        if (span_has(before, levels[i])) {
            before = span_before(before, levels[i]);
            first = levels[i];
        }
    }
    reading_setting(reading, reading->command.id, SETTING_DEVICE_LOG_LEVEL, span_of(first));
}

static void read_file(const ToolReading *reading) {
    reading_setting(reading, -1, reading->argument, reading->answer->output);
}

static void read_version_file(const ToolReading *reading) {
    Span version = output_field(reading->answer->output, "Version");
    reading_setting(reading, -1, reading->argument,
                    version.at ? version : output_field(reading->answer->output, "version"));
}

static void read_packages(const ToolReading *reading) {
    static const struct {
        const char *package, *setting;
    } packages[] = {
        {"torch", "pytorch_version"},
        {"torch-npu", "torch_npu_version"},
        {"torch_npu", "torch_npu_version"},
        {"mindspore", "mindspore_version"},
    };
    for (Span rest = reading->answer->output, line; span_split(&rest, '\n', &line);) {
        Span package = span_word(&line), version = span_word(&line);
        for (size_t i = 0; i < G_N_ELEMENTS(packages); i++)
            if (version.len && span_is(package, packages[i].package))
                reading_setting(reading, -1, packages[i].setting, version);
    }
}

static const TopicReader host_readers[] = {
    {"*lspci*", read_pci, NULL},
    {"msnpureport r*", read_log_level, NULL},
    {"cat *hccn.conf", read_file, SETTING_HCCN_CONF},
    {"cat */driver/version.info", read_version_file, SETTING_DRIVER_VERSION},
    {"cat */firmware/version.info", read_version_file, SETTING_FIRMWARE_VERSION},
    {"cat */ascend_toolkit_install.info", read_version_file, "cann_version"},
    {"cat */ascend_nnae_install.info", read_version_file, "nnae_version"},
    {"pip* list*", read_packages, NULL},
    {0},
};

// A tool that cannot get at the driver says nothing about any device.
static bool is_refused(const ToolReading *reading) {
    Span tool = span_until(span_of(reading->command.topic), " ");
    if (!span_is(tool, "npu-smi") && !span_is(tool, "hccn_tool") && !span_is(tool, "msnpureport"))
        return false;
    Span refusal = output_refusal(reading->answer->output);
    g_autofree char *command = g_strndup(reading->answer->command.at, reading->answer->command.len);
    g_autofree char *reason = refusal.at ? g_strdup_printf("%.*s cannot use the driver: %.*s", (int)tool.len, tool.at,
                                                           (int)refusal.len, refusal.at)
                                         : NULL;
    reading_gap(reading, command, -1, reason);
    // A refusal shows that the driver is there.
    if (reason && span_is(tool, "npu-smi") && reading->answer->kind == ANSWER_POLLED)
        reading_set_fault(reading, -1, FAULT_DRIVER_BROKEN, false);
    return reason != NULL;
}

void tool_tracker_add(ToolTracker *tracker, const ToolAnswer *answer) {
    ToolReading reading = {.tracker = tracker, .answer = answer};
    if (tracker->unsupported || !tool_command_parse(answer->command, &reading.command) || is_refused(&reading))
        return;
    const TopicReader *reader = g_str_has_prefix(reading.command.topic, "npu-smi") ? npu_smi_readers : host_readers;
    if (g_str_has_prefix(reading.command.topic, "hccn_tool")) {
        if (reading.command.id < 0 || reading.command.id >= NODE_DEVICES)
            return;
        reader = hccn_tool_readers;
    }
    for (; reader->topic; reader++) {
        reading.argument = reader->argument;
        if (fnmatch(reader->topic, reading.command.topic, 0) == 0)
            reader->read(&reading);
    }
}
