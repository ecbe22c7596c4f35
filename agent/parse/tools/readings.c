#include "agent/parse/tools/readings.h"

#include <arpa/inet.h>

#include "common/settings.h"

#define FAULT_HBM_SHORT "AISW_CANN_DRV_Custom_01"
#define FAULT_HBM_DOUBLE_BIT "Comp_NPU_HBM_Custom_01"
#define LEAST_HBM_SHARE 0.95

const char *const optical_fault_codes[] = {"Comp_Network_Custom_05", "Comp_Network_Custom_08", "Comp_Network_Custom_09",
                                           "Comp_Network_Custom_10", NULL};

void reading_chip_address(const ToolReading *reading, int device, int card, int chip) {
    reading->tracker->devices[device].address.card = card;
    reading->tracker->devices[device].address.chip = chip;
    g_autofree char *ids = g_strdup_printf("%d %d", card, chip);
    reading_setting(reading, device, SETTING_CARD_AND_CHIP, span_of(ids));
}

void reading_chip_name(const ToolReading *reading, int device, Span name) {
    static const struct {
        const char *name;
        int megabytes;
    } ratings[] = {{"910B1", 65536}, {"910B2", 65536}, {"910B3", 65536}, {"Ascend910", 65536}, {"910", 32768}, {"", 0}};
    size_t i = 0;
    while (*ratings[i].name && !span_has(name, ratings[i].name))
        i++;
    reading->tracker->devices[device].rated_hbm_mb = ratings[i].megabytes;
}

// Collected files give no serial, since what they say of a card may be of any age.
// The die's id is the serial because the two chips of an A3 card share the number on its label. The text is that of
// npu-smi's "VDie ID", so it does not change with the source.
void reading_die_id(const ToolReading *reading, int device, const uint32_t words[DIE_ID_WORDS]) {
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_blank = true;
    for (int i = 0; i < DIE_ID_WORDS; i++) {
        g_string_append_printf(text, "%s%08X", i ? " " : "", words[i]);
        is_blank &= words[i] == 0 || words[i] == UINT32_MAX;
    }
    if (!is_blank && reading->answer->kind == ANSWER_POLLED)
        reading_setting(reading, device, SETTING_DEVICE_SERIAL, span_of(text->str));
}

void reading_pids(const ToolReading *reading, int device, Span pids) {
    g_free(reading->tracker->devices[device].pids);
    reading->tracker->devices[device].pids = g_strndup(pids.at, pids.len);
    look_notes_read(&reading->tracker->look, device, LOOK_PROCESSES);
}

static GStrv codes_of(const HealthEvent *events, int count) {
    GStrv codes = g_new0(char *, count + 1);
    for (int i = 0; i < count; i++)
        codes[i] = npu_event_code(events[i].id);
    return codes;
}

// Among several events, the chip's health is put down to those that came as it got worse.
void reading_health(const ToolReading *reading, int device, NpuSeverity health, const HealthEvent *events, int count) {
    TrackedDevice *chip = &reading->tracker->devices[device];
    bool got_worse = health > chip->health;
    chip->health = health;
    if (health != SEVERITY_UNKNOWN)
        look_notes_read(&reading->tracker->look, device, LOOK_HEALTH);
    g_auto(GStrv) codes = codes_of(events, count);
    if (reading->answer->kind == ANSWER_BEFORE) {
        g_strfreev(chip->old_health_codes);
        chip->old_health_codes = g_steal_pointer(&codes);
        return;
    }
    reading_clear_faults_except(reading, device, NPU_EVENT_PREFIX, (const char *const *)codes);
    for (int i = 0; i < count; i++) {
        HealthEvent event = events[i];
        event.predates_job =
            chip->old_health_codes && g_strv_contains((const char *const *)chip->old_health_codes, codes[i]);
        bool is_new = !event.predates_job && !tool_tracker_has_fault(reading->tracker, device, codes[i]);
        bool set_the_health = got_worse ? is_new : event.predates_job;
        event.severity = count == 1 || set_the_health ? health : SEVERITY_UNKNOWN;
        reading_set_event(reading, device, &event);
    }
}

// The fault is active until a reset of the chip zeroes the count.
void reading_double_bit_errors(const ToolReading *reading, int device, int64_t errors) {
    int64_t *known = &reading->tracker->devices[device].double_bit_errors;
    if (*known >= 0 && errors > *known)
        reading_fault_recurs(reading, device, FAULT_HBM_DOUBLE_BIT);
    else if (errors == 0)
        reading_set_fault(reading, device, FAULT_HBM_DOUBLE_BIT, false);
    if (errors < 0)
        return;
    *known = errors;
    look_notes_read(&reading->tracker->look, device, LOOK_ECC);
}

void reading_hbm_size(const ToolReading *reading, int device, int64_t size_mb) {
    int rated_mb = reading->tracker->devices[device].rated_hbm_mb;
    if (size_mb > 0)
        reading_set_fault(reading, device, FAULT_HBM_SHORT, size_mb < LEAST_HBM_SHARE * rated_mb);
}

// An idle chip is reported only once, so that an idle node sends nothing.
void reading_clock(const ToolReading *reading, int device, Fd__NpuReading npu) {
    bool *idle = &reading->tracker->devices[device].cores_idle;
    if (npu.clock_mhz < 0 || (*idle && npu.load_percent == 0))
        return;
    *idle = npu.load_percent == 0;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.npu = &npu;
    emit_fact(reading->tracker->sink, reading_event(reading, device), &metrics.base);
}

void reading_board(const ToolReading *reading, int device, Span board_id, Span bus_id) {
    static const char *const pod_boards[] = {"0x30", "0x31", "0x32", "0x34"};
    reading->tracker->board_known |= board_id.len > 0;
    for (size_t i = 0; i < G_N_ELEMENTS(pod_boards); i++)
        reading->tracker->pod_board |= span_is(board_id, pod_boards[i]);
    for (const char *const *code = optical_fault_codes; reading->tracker->pod_board && *code; code++)
        for (int each = 0; each < NODE_DEVICES; each++)
            reading_set_fault(reading, each, *code, false);
    if (device >= 0 && bus_id.len)
        g_snprintf(reading->tracker->devices[device].bus_id, sizeof reading->tracker->devices->bus_id, "%.*s",
                   (int)bus_id.len, bus_id.at);
}

#define FAULT_NET_HEALTH "Comp_Network_Custom_03"
#define FAULT_NO_ADDRESS "Comp_Network_Custom_07"

// The library's counters are found by their place, which an older driver may have elsewhere. hccn_tool names its own,
// and a later reading of the same counters is not lower.
static bool contradicts(const PortCounters *tool, const PortCounters *library) {
    return library->rx_frames < tool->rx_frames || library->tx_frames < tool->tx_frames ||
           library->rx_pfc_frames < tool->rx_pfc_frames || library->roce_tx_packets < tool->roce_tx_packets;
}

void reading_port_counters(const ToolReading *reading, int number, PortCounters counters, bool from_library) {
    TrackedDevice *device = &reading->tracker->devices[number];
    bool same_source = device->counted_by_library == from_library;
    if (from_library && device->counted_wall_us && !same_source && !device->counters_compared) {
        device->counters_compared = true;
        device->library_counters_differ = contradicts(&device->counters, &counters);
    }
    if (from_library && device->library_counters_differ)
        return;
    Fd__PortTraffic rise;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = reading->answer->wall_us - device->counted_wall_us;
    metrics.traffic = &rise;
    if (device->counted_wall_us && same_source && metrics.interval_us > 0 &&
        port_counters_rise(&device->counters, &counters, &rise)) {
        // An idle port still receives frames from its switch. That is reported only once.
        bool active = rise.roce_tx_packets || rise.rx_pfc_frames > 0;
        if (active || !device->port_idle)
            emit_fact(reading->tracker->sink, reading_event(reading, number), &metrics.base);
        device->port_idle = !active;
    }
    device->counters = counters;
    device->counted_wall_us = reading->answer->wall_us;
    device->counted_by_library = from_library;
}

static bool is_netmask(Span text) {
    g_autofree char *dotted = g_strndup(text.at, text.len);
    struct in_addr mask;
    if (inet_pton(AF_INET, dotted, &mask) != 1)
        return false;
    uint32_t host_bits = ~ntohl(mask.s_addr);
    return mask.s_addr && (host_bits & (host_bits + 1)) == 0;
}

static bool any_port_has(const ToolTracker *tracker, AddressFamily family) {
    for (int device = 0; device < NODE_DEVICES; device++)
        if (tracker->devices[device].ip[family] == IP_SET)
            return true;
    return false;
}

// A polled server on which no port has an address is one that works alone, and is not faulty.
static bool lacks_address(const ToolReading *reading, const TrackedDevice *device) {
    bool has_one = false;
    for (AddressFamily family = 0; family < FAMILY_COUNT; family++) {
        IpState state = device->ip[family];
        if (state == IP_BAD_MASK || (state == IP_NONE && any_port_has(reading->tracker, family)))
            return true;
        has_one |= state == IP_SET;
    }
    return !has_one && reading->answer->kind != ANSWER_POLLED;
}

void reading_address(const ToolReading *reading, int number, AddressFamily family, Span address, Span mask) {
    TrackedDevice *device = &reading->tracker->devices[number];
    device->ip[family] = !address.len ? IP_NONE : !mask.at || is_netmask(mask) ? IP_SET : IP_BAD_MASK;
    if (family == FAMILY_IPV4 || address.len)
        look_notes_read(&reading->tracker->look, number, LOOK_SETTINGS);
    if (address.len && (family == FAMILY_IPV4 || device->ip[FAMILY_IPV4] != IP_SET))
        reading_setting(reading, number, SETTING_DEVICE_IP, address);
    reading_set_fault(reading, number, FAULT_NO_ADDRESS, lacks_address(reading, device));
}

void reading_net_health(const ToolReading *reading, int device, Span status) {
    static const char *const failures[] = {"Socket fail", "Receive timeout", "Unreachable", "Detect ip set"};
    bool failed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        failed |= span_starts(status, failures[i]);
    if (status.at)
        reading_set_fault(reading, device, FAULT_NET_HEALTH, failed);
}
