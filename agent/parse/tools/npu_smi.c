#include "agent/parse/tools/npu_smi.h"

#include <string.h>

#include "agent/parse/tools/readings.h"
#include "common/settings.h"

enum { MOST_HEALTH_CODES = 64 };

static Span next_paragraph(Span *rest) {
    Span paragraph = span_trim(*rest), line;
    *rest = paragraph;
    while (span_split(rest, '\n', &line) && span_trim(line).len)
        continue;
    paragraph.len -= rest->len;
    return paragraph;
}

// Cuts the next chip's block off a report on a card, whether its "Chip ID" line opens or closes it.
static bool parse_next_chip(Span *rest, int *chip, Span *block) {
    while (rest->len) {
        *block = next_paragraph(rest);
        *chip = span_id(output_field(*block, "Chip ID"));
        if (*chip >= 0)
            return true;
    }
    return false;
}

// A block of npu-smi info -t common. A failed reading prints a clock of 0, which becomes "not known".
static Fd__NpuReading parse_npu_reading(Span block) {
    Fd__NpuReading reading = FD__NPU_READING__INIT;
    reading.clock_mhz = span_id(output_field(block, "Aicore curFreq(MHZ)")) ?: -1;
    reading.rated_mhz = span_id(output_field(block, "Aicore Freq(MHZ)")) ?: -1;
    reading.load_percent = span_id(output_field(block, "Aicore Usage Rate(%)"));
    reading.temperature_c = span_id(output_field(block, "Temperature(C)"));
    return reading;
}

// The physical id of a chip, or -1. Without a map, every card is taken to be one chip.
static int device_of_chip(const ToolReading *reading, int card, int chip) {
    bool mapped = false;
    for (int device = 0; device < NODE_DEVICES; device++) {
        const DeviceAddress *address = &reading->tracker->devices[device].address;
        if (card >= 0 && address->card == card && address->chip == chip)
            return device;
        mapped |= address->card >= 0;
    }
    return !mapped && chip == 0 && card < NODE_DEVICES ? card : -1;
}

// The same for the card that was asked about.
static int device_at(const ToolReading *reading, int chip) {
    return device_of_chip(reading, reading->command.id, chip);
}

static void read_map(const ToolReading *reading) {
    if (span_has(reading->answer->output, "Ascend950") || span_has(reading->answer->output, "Ascend 950")) {
        reading->tracker->unsupported = true;
        log_origin_emit_gap(reading->answer->origin, "the node tools of Ascend 950 are not supported",
                            reading->tracker->sink);
        return;
    }
    ChipRow rows[NODE_DEVICES];
    for (int i = output_chip_map(reading->answer->output, rows); i-- > 0;) {
        reading_chip_address(reading, rows[i].device, rows[i].card, rows[i].chip);
        reading_chip_name(reading, rows[i].device, rows[i].name);
    }
}

static void read_table(const ToolReading *reading) {
    reading_set_fault(reading, -1, FAULT_DRIVER_BROKEN, !span_has(reading->answer->output, "Version:"));
}

// Rows are "| 0   1   | 161201 | python3 | 34463 |", with the card and the chip first. Old drivers have no such table.
// It shows at most eight processes of a chip.
static void read_processes(const ToolReading *reading) {
    Span table = span_after(reading->answer->output, "Process id");
    for (int device = 0; table.at && device < NODE_DEVICES; device++) {
        g_autoptr(GString) pids = g_string_new(NULL);
        for (Span rest = table, line; span_split(&rest, '\n', &line);) {
            Span cells = span_after(line, "|");
            int pid = span_id(span_after(cells, "|")), card = span_id(span_word(&cells));
            if (pid > 0 && card >= 0 && device_of_chip(reading, card, span_id(cells)) == device)
                g_string_append_printf(pids, "%s%d", pids->len ? " " : "", pid);
        }
        reading_pids(reading, device, span_of(pids->str));
    }
}

// A card counts as lost only if it answered or was listed before.
static void read_presence(const ToolReading *reading) {
    bool gone = span_has(reading->answer->output, "Invalid card id");
    if (reading->command.id < 0 || (!gone && !span_has(reading->answer->output, " : ")))
        return;
    for (int chip = 0, device; (device = device_at(reading, chip)) >= 0; chip++) {
        TrackedDevice *state = &reading->tracker->devices[device];
        state->answered_smi |= !gone;
        bool was_there = state->answered_smi || (state->address.card >= 0 && reading->answer->kind == ANSWER_POLLED);
        reading_device_lost(reading, device, REPORTER_DCMI, gone && was_there);
    }
}

// The descriptions come in the order of the codes, each after a colon, with blank lines between them.
static Span next_description(Span *rest) {
    for (Span line; span_split(rest, '\n', &line);)
        if (span_trim(line).len)
            return span_starts(span_trim(line), ":") ? span_after(line, ":") : SPAN_NONE;
    return SPAN_NONE;
}

static void read_chip_health(const ToolReading *reading, int device, Span block) {
    Span listed = output_field(block, "Error Code"), descriptions = span_after(block, "Error Information");
    if (!listed.at)
        return;
    HealthEvent events[MOST_HEALTH_CODES];
    int count = 0;
    for (Span word; count < MOST_HEALTH_CODES && (word = span_word(&listed)).len;) {
        g_autofree char *digits = g_strndup(word.at, word.len);
        guint64 id;
        if (g_ascii_string_to_unsigned(digits, 16, 1, UINT32_MAX, &id, NULL))
            events[count++] = (HealthEvent){(uint32_t)id, .description = next_description(&descriptions)};
    }
    reading_health(reading, device, npu_severity_from_text(output_field(block, "Health Status")), events, count);
}

static void read_die_id(const ToolReading *reading, int device, Span block) {
    Span rest = output_field(block, "VDie ID");
    uint32_t words[DIE_ID_WORDS];
    for (int i = 0; i < DIE_ID_WORDS; i++) {
        Span word = span_word(&rest);
        g_autofree char *digits = g_strndup(word.at, word.len);
        guint64 value;
        if (word.len != 2 * sizeof *words || !g_ascii_string_to_unsigned(digits, 16, 0, UINT32_MAX, &value, NULL))
            return;
        words[i] = (uint32_t)value;
    }
    reading_die_id(reading, device, words);
}

static void read_chip(const ToolReading *reading, int chip, Span block) {
    int device = device_at(reading, chip);
    const char *topic = reading->command.topic;
    if (device < 0)
        return;
    if (g_str_equal(topic, "npu-smi health"))
        read_chip_health(reading, device, block);
    else if (g_str_equal(topic, "npu-smi ecc"))
        reading_double_bit_errors(reading, device, span_int(output_field(block, "HBM Double Bit Error Count"), -1));
    else if (g_str_equal(topic, "npu-smi usages"))
        reading_hbm_size(reading, device, span_int(output_field(block, "HBM Capacity(MB)"), 0));
    else if (g_str_equal(topic, "npu-smi board"))
        read_die_id(reading, device, block);
    else if (g_str_equal(topic, "npu-smi common"))
        reading_clock(reading, device, parse_npu_reading(block));
}

// Either one chip was asked about, or a whole card.
static void read_chips(const ToolReading *reading) {
    Span rest = reading->answer->output, block;
    if (reading->command.chip >= 0)
        read_chip(reading, reading->command.chip, rest);
    for (int chip; reading->command.chip < 0 && parse_next_chip(&rest, &chip, &block);)
        read_chip(reading, chip, block);
}

static void read_board(const ToolReading *reading) {
    Span output = reading->answer->output;
    reading_board(reading, device_at(reading, MAX(reading->command.chip, 0)), output_field(output, "Board ID"),
                  span_after(output_field(output, "PCIe Bus Info"), ":"));

    // A collection script prints the packages' own version files, which say more.
    if (reading->answer->kind == ANSWER_POLLED && reading->command.chip < 0) {
        reading_setting(reading, -1, SETTING_DRIVER_VERSION, output_field(output, "Software Version"));
        reading_setting(reading, -1, SETTING_FIRMWARE_VERSION, output_field(output, "Firmware Version"));
    }
}

const TopicReader npu_smi_readers[] = {
    {"npu-smi", read_table, NULL},
    {"npu-smi", read_processes, NULL},
    {"npu-smi m", read_map, NULL},
    {"npu-smi *", read_presence, NULL},
    {"npu-smi *", read_chips, NULL},
    {"npu-smi board", read_board, NULL},
    {0},
};
