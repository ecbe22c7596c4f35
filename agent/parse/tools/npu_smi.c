// What the answers of npu-smi say about the chips and their driver.
#include "agent/parse/tools/node_state.h"

#include <string.h>

#include "agent/parse/collected/facts.h"
#include "common/settings.h"

#define FAULT_DRIVER_BROKEN "Comp_Network_Custom_06"
#define FAULT_HBM_SHORT "AISW_CANN_DRV_Custom_01"
#define FAULT_HBM_DOUBLE_BIT "Comp_NPU_HBM_Custom_01"
#define HEALTH_CODE_PREFIX "0x"
#define LEAST_HBM_SHARE 0.95
enum { MOST_HEALTH_CODES = 64 };

// The physical id of a chip of the card that was asked about, or -1. Without a map, every card is taken to be one chip.
static int device_at(const Reading *reading, int chip) {
    int card = reading->command.id;
    bool mapped = false;
    for (int device = 0; device < NODE_DEVICES; device++) {
        const DeviceAddress *address = &reading->tracker->devices[device].address;
        if (card >= 0 && address->card == card && address->chip == chip)
            return device;
        mapped |= address->card >= 0;
    }
    return !mapped && chip == 0 && card < NODE_DEVICES ? card : -1;
}

// Calls `read` for each chip in the answer, whether a card or one chip was asked.
static void each_chip(const Reading *reading, void (*read)(const Reading *reading, int device, Span block)) {
    Span rest = reading->answer->output, block;
    int chip = reading->command.chip;
    if (chip >= 0) {
        if (device_at(reading, chip) >= 0)
            read(reading, device_at(reading, chip), rest);
        return;
    }
    while (output_next_chip(&rest, &chip, &block))
        if (device_at(reading, chip) >= 0)
            read(reading, device_at(reading, chip), block);
}

static int rated_hbm_mb(Span chip_name) {
    static const struct {
        const char *name;
        int megabytes;
    } ratings[] = {{"910B1", 65536}, {"910B2", 65536}, {"910B3", 65536}, {"Ascend910", 65536}, {"910", 32768}};
    for (size_t i = 0; i < G_N_ELEMENTS(ratings); i++)
        if (span_has(chip_name, ratings[i].name))
            return ratings[i].megabytes;
    return 0;
}

static void read_map(const Reading *reading) {
    if (span_has(reading->answer->output, "Ascend950") || span_has(reading->answer->output, "Ascend 950")) {
        reading->tracker->unsupported = true;
        facts_emit_gap(reading->answer->origin, "the node tools of Ascend 950 are not supported",
                       reading->tracker->sink);
        return;
    }
    ChipRow rows[NODE_DEVICES];
    for (int i = output_chip_map(reading->answer->output, rows); i-- > 0;) {
        DeviceState *device = &reading->tracker->devices[rows[i].device];
        device->address.card = rows[i].card;
        device->address.chip = rows[i].chip;
        device->rated_hbm_mb = rated_hbm_mb(rows[i].name);
    }
}

static void read_table(const Reading *reading) {
    Span output = reading->answer->output;
    bool held_by_container = span_has(output, "because the device is used");
    if (!held_by_container)
        reading_fault_stands(reading, -1, FAULT_DRIVER_BROKEN, !span_has(output, "Version:"));
}

// A card is lost when it stops answering, so one that was never there for this node or job is not.
static void read_presence(const Reading *reading) {
    bool gone = span_has(reading->answer->output, "Invalid card id");
    if (reading->command.id < 0 || (!gone && !span_has(reading->answer->output, " : ")))
        return;
    for (int chip = 0, device; (device = device_at(reading, chip)) >= 0; chip++) {
        DeviceState *state = &reading->tracker->devices[device];
        state->answered_smi |= !gone;
        bool was_there = state->answered_smi || (state->address.card >= 0 && reading->answer->kind == ANSWER_POLLED);
        reading_device_lost(reading, device, WITNESS_NPU_SMI, gone && was_there);
    }
}

static void read_chip_health(const Reading *reading, int device, Span block) {
    Span listed = output_field(block, "Error Code");
    if (!listed.at)
        return;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    Span word;
    for (int count = 0; count < MOST_HEALTH_CODES && span_split(&listed, ' ', &word); count++) {
        g_autofree char *digits = g_ascii_strup(word.at, (gssize)word.len);
        g_autofree char *code = g_strconcat(HEALTH_CODE_PREFIX, digits, NULL);
        if (word.len && strspn(digits, "0123456789ABCDEF") == word.len)
            g_strv_builder_add(builder, code);
    }
    g_auto(GStrv) codes = g_strv_builder_end(builder);
    char ***old_codes = &reading->tracker->devices[device].old_health_codes;
    if (reading->answer->kind == ANSWER_BEFORE) {
        g_strfreev(*old_codes);
        *old_codes = g_steal_pointer(&codes);
        return;
    }
    reading_faults_end(reading, device, HEALTH_CODE_PREFIX, (const char *const *)codes);
    for (char **code = codes; *code; code++)
        if (!*old_codes || !g_strv_contains((const char *const *)*old_codes, *code))
            reading_fault_stands(reading, device, *code, true);
}

// The fault stands until a reset of the chip zeroes the count.
static void read_chip_ecc(const Reading *reading, int device, Span block) {
    int64_t errors = span_int(output_field(block, "HBM Double Bit Error Count"), -1);
    int64_t *known = &reading->tracker->devices[device].double_bit_errors;
    if (*known >= 0 && errors > *known)
        reading_fault_recurs(reading, device, FAULT_HBM_DOUBLE_BIT);
    else if (errors == 0)
        reading_fault_stands(reading, device, FAULT_HBM_DOUBLE_BIT, false);
    if (errors >= 0)
        *known = errors;
}

static void read_chip_usages(const Reading *reading, int device, Span block) {
    int64_t capacity_mb = span_int(output_field(block, "HBM Capacity(MB)"), 0);
    int rated_mb = reading->tracker->devices[device].rated_hbm_mb;
    if (capacity_mb > 0)
        reading_fault_stands(reading, device, FAULT_HBM_SHORT, capacity_mb < LEAST_HBM_SHARE * rated_mb);
}

// An idle chip is reported only once, so that an idle node sends nothing.
static void read_chip_clock(const Reading *reading, int device, Span block) {
    Fd__NpuReading npu = output_npu_reading(block);
    bool *idle = &reading->tracker->devices[device].cores_idle;
    if (npu.clock_mhz < 0 || (*idle && npu.load_percent == 0))
        return;
    *idle = npu.load_percent == 0;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.npu = &npu;
    reading_metrics(reading, device, &metrics);
}

static void read_health(const Reading *reading) {
    each_chip(reading, read_chip_health);
}

static void read_ecc(const Reading *reading) {
    each_chip(reading, read_chip_ecc);
}

static void read_usages(const Reading *reading) {
    each_chip(reading, read_chip_usages);
}

static void read_common(const Reading *reading) {
    each_chip(reading, read_chip_clock);
}

static void read_board(const Reading *reading) {
    static const char *const pod_boards[] = {"0x30", "0x31", "0x32", "0x34"};
    Span output = reading->answer->output;
    for (size_t i = 0; i < G_N_ELEMENTS(pod_boards); i++)
        reading->tracker->pod_board |= span_is(output_field(output, "Board ID"), pod_boards[i]);
    for (const char *const *code = optical_fault_codes; reading->tracker->pod_board && *code; code++)
        reading_faults_withdraw(reading, *code);

    int device = device_at(reading, MAX(reading->command.chip, 0));
    Span bus = span_after(output_field(output, "PCIe Bus Info"), ":");
    if (device >= 0 && bus.len)
        g_snprintf(reading->tracker->devices[device].bus_id, sizeof reading->tracker->devices->bus_id, "%.*s",
                   (int)bus.len, bus.at);

    // A collection script prints the packages' own version files, which say more.
    if (reading->answer->kind == ANSWER_POLLED && reading->command.chip < 0) {
        reading_setting(reading, -1, SETTING_DRIVER_VERSION, output_field(output, "Software Version"));
        reading_setting(reading, -1, SETTING_FIRMWARE_VERSION, output_field(output, "Firmware Version"));
    }
}

const TopicReader npu_smi_readers[] = {
    {"npu-smi", read_table, NULL},         {"npu-smi m", read_map, NULL},       {"npu-smi *", read_presence, NULL},
    {"npu-smi health", read_health, NULL}, {"npu-smi ecc", read_ecc, NULL},     {"npu-smi usages", read_usages, NULL},
    {"npu-smi common", read_common, NULL}, {"npu-smi board", read_board, NULL}, {0},
};
