#include "agent/parse/tools/dcmi.h"

#include "agent/parse/tools/readings.h"
#include "common/settings.h"

#define TEXT_OF(array) ((Span){array, strnlen(array, sizeof(array))})
// A chip is also "not ready" for a while when it starts or is reset.
enum { UNREADY_POLLS_WHEN_LOST = 3 };

static void read_devices(const ToolReading *reading, const DcmiAnswer *answer) {
    for (int device = 0; device < NODE_DEVICES; device++) {
        DcmiChip chip = answer->devices.chips[device];
        if (chip.listed)
            reading_chip_address(reading, device, chip.card, chip.chip);
    }
    reading_set_fault(reading, -1, FAULT_DRIVER_BROKEN, false);
    reading_pushes_interrupted(reading);
}

static void read_versions(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_setting(reading, -1, SETTING_DRIVER_VERSION, TEXT_OF(answer->versions.driver));
    if (*answer->versions.firmware)
        reading_setting(reading, -1, SETTING_FIRMWARE_VERSION, TEXT_OF(answer->versions.firmware));
}

// Returns whether it is lost. Any other failure says nothing about the device: it may as well be a refusal.
static bool read_presence(const ToolReading *reading, const DcmiAnswer *answer) {
    int device = answer->question.device;
    unsigned *unready = &reading->tracker->devices[device].unready_polls;
    *unready = answer->status == DCMI_NOT_READY || answer->status == DCMI_INVALID_DEVICE ? *unready + 1 : 0;
    bool lost = answer->status == DCMI_NO_DEVICE || *unready >= UNREADY_POLLS_WHEN_LOST;
    if (lost || answer->status == DCMI_OK)
        reading_device_lost(reading, device, REPORTER_DCMI, lost);
    return lost;
}

static void read_serial(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_die_id(reading, answer->question.device, answer->die_id);
}

// The text has a line "80E01801: description" for each code that there was room for.
static void read_health(const ToolReading *reading, const DcmiAnswer *answer) {
    HealthEvent events[DCMI_MOST_CODES];
    int count = CLAMP(answer->health.count, 0, DCMI_MOST_CODES);
    for (int i = 0; i < count; i++) {
        g_autofree char *label = g_strdup_printf("%08X: ", answer->health.codes[i]);
        events[i] = (HealthEvent){answer->health.codes[i],
                                  .description = span_until(span_after(TEXT_OF(answer->text), label), "\n")};
    }
    NpuSeverity health =
        answer->health.level <= SEVERITY_CRITICAL ? (NpuSeverity)answer->health.level : SEVERITY_UNKNOWN;
    reading_health(reading, answer->question.device, health, events, count);
}

// As with npu-smi, a clock of 0 is a reading that failed.
static void read_clock(const ToolReading *reading, const DcmiAnswer *answer) {
    Fd__NpuReading npu = FD__NPU_READING__INIT;
    npu.clock_mhz = answer->clock.mhz > 0 ? answer->clock.mhz : -1;
    npu.rated_mhz = answer->clock.rated_mhz > 0 ? answer->clock.rated_mhz : -1;
    npu.load_percent = MAX(answer->clock.load_percent, -1);
    npu.temperature_c = MAX(answer->clock.temperature_c, -1);
    reading_clock(reading, answer->question.device, npu);
}

static void read_ecc(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_double_bit_errors(reading, answer->question.device, answer->double_bit_errors);
}

static void read_hbm(const ToolReading *reading, const DcmiAnswer *answer) {
    if (*answer->hbm.chip_name)
        reading_chip_name(reading, answer->question.device, TEXT_OF(answer->hbm.chip_name));
    reading_hbm_size(reading, answer->question.device, answer->hbm.size_mb);
}

static void read_board(const ToolReading *reading, const DcmiAnswer *answer) {
    g_autofree char *id = g_strdup_printf("0x%02x", answer->board.id);
    reading_board(reading, answer->question.device, span_of(id), TEXT_OF(answer->board.bus_id));
}

static void read_processes(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_pids(reading, answer->question.device, TEXT_OF(answer->text));
    reading_setting(reading, answer->question.device, SETTING_DEVICE_PIDS, TEXT_OF(answer->text));
}

// -1 if a link's count fell: it has wrapped or was cleared, and the two look the same.
static int64_t hccs_rise(const uint64_t before[HCCS_LINKS], const uint64_t after[HCCS_LINKS]) {
    uint64_t sum = 0;
    for (int link = 0; link < HCCS_LINKS; link++) {
        if (after[link] < before[link])
            return -1;
        sum += after[link] - before[link];
    }
    return (int64_t)MIN(sum, INT64_MAX);
}

// Idle links may keep counting, so an idle chip reports only errors. They are kept as evidence; no verdict uses them.
static void read_hccs(const ToolReading *reading, const DcmiAnswer *answer) {
    TrackedDevice *device = &reading->tracker->devices[answer->question.device];
    Fd__HccsTraffic rise = FD__HCCS_TRAFFIC__INIT;
    rise.tx_packets = hccs_rise(device->hccs.counts[HCCS_SENT], answer->hccs.counts[HCCS_SENT]);
    rise.rx_packets = hccs_rise(device->hccs.counts[HCCS_RECEIVED], answer->hccs.counts[HCCS_RECEIVED]);
    rise.crc_errors = hccs_rise(device->hccs.counts[HCCS_CRC_ERRORS], answer->hccs.counts[HCCS_CRC_ERRORS]);
    rise.retries = hccs_rise(device->hccs.counts[HCCS_RETRIES], answer->hccs.counts[HCCS_RETRIES]);
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = reading->answer->wall_us - device->hccs_wall_us;
    metrics.hccs = &rise;
    bool notable = !device->cores_idle || rise.crc_errors > 0 || rise.retries > 0;
    if (device->hccs_wall_us && metrics.interval_us > 0 && notable)
        emit_fact(reading->tracker->sink, reading_event(reading, answer->question.device), &metrics.base);
    device->hccs = answer->hccs;
    device->hccs_wall_us = reading->answer->wall_us;
}

static void read_port_counters(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_port_counters(reading, answer->question.device, answer->counters, true);
}

// In hccn_tool's words.
static const char *net_health_name(int state) {
    static const char *const names[] = {"Success", "Socket fail", "Receive timeout", "Unreachable",  "Time exceeded",
                                        "Fault",   "Init",        "Thread error",    "Detect ip set"};
    return state >= 0 && state < (int)G_N_ELEMENTS(names) ? names[state] : "Unknown";
}

static void read_net_health(const ToolReading *reading, const DcmiAnswer *answer) {
    reading_net_health(reading, answer->question.device, span_of(net_health_name(answer->net_health)));
}

static void read_address(const ToolReading *reading, const DcmiAnswer *answer) {
    bool is_ipv4 = answer->question.topic == DCMI_IPV4;
    reading_address(reading, answer->question.device, is_ipv4 ? FAMILY_IPV4 : FAMILY_IPV6, TEXT_OF(answer->ip.address),
                    is_ipv4 ? TEXT_OF(answer->ip.mask) : SPAN_NONE);
}

// A recovery carries the time of its fault, so every event takes the time of its arrival.
static void read_event(const ToolReading *reading, const DcmiAnswer *answer) {
    g_autofree char *code = npu_event_code(answer->event.code);
    HealthEvent event = {answer->event.code, answer->event.severity, .description = TEXT_OF(answer->text)};
    if (answer->event.assertion == ASSERTION_RAISED)
        reading_fault_pushed(reading, answer->question.device, &event);
    else if (answer->event.assertion == ASSERTION_RECOVERED)
        reading_set_fault(reading, answer->question.device, code, false);
    else if (answer->event.assertion == ASSERTION_ONE_OFF)
        reading_fault_one_off(reading, answer->question.device, &event);
}

// The evidence that a fault quotes.
static char *describe(const DcmiAnswer *answer) {
    Span text = TEXT_OF(answer->text);
    if (answer->status != DCMI_OK)
        return dcmi_status_text(answer->status);
    switch (answer->question.topic) {
    case DCMI_DEVICES:
        return g_strdup_printf("%d devices", answer->devices.count);
    case DCMI_HEALTH:
        return g_strdup_printf("health %u, %d codes\n%.*s", answer->health.level, answer->health.count, (int)text.len,
                               text.at);
    case DCMI_ECC:
        return g_strdup_printf("HBM double-bit errors: %" G_GINT64_FORMAT, answer->double_bit_errors);
    case DCMI_HBM:
        return g_strdup_printf("HBM size: %" G_GINT64_FORMAT " MB", answer->hbm.size_mb);
    case DCMI_NET_HEALTH:
        return g_strdup(net_health_name(answer->net_health));
    case DCMI_IPV4:
    case DCMI_IPV6:
        return *answer->ip.address ? g_strdup_printf("%.47s, mask %.47s", answer->ip.address, answer->ip.mask)
                                   : g_strdup("no address");
    case DCMI_EVENT:
        return g_strdup_printf("0x%08X %s, severity %d: %.*s", answer->event.code,
                               npu_assertion_name(answer->event.assertion) ?: "unknown", answer->event.severity,
                               (int)text.len, text.at);
    default:
        return g_strdup("");
    }
}

bool tool_tracker_add_dcmi(ToolTracker *tracker, const LogOrigin *origin, const DcmiAnswer *answer) {
    static void (*const readers[DCMI_TOPICS])(const ToolReading *, const DcmiAnswer *) = {
        [DCMI_DEVICES] = read_devices,
        [DCMI_VERSIONS] = read_versions,
        [DCMI_SERIAL] = read_serial,
        [DCMI_HEALTH] = read_health,
        [DCMI_CLOCK] = read_clock,
        [DCMI_ECC] = read_ecc,
        [DCMI_HBM] = read_hbm,
        [DCMI_BOARD] = read_board,
        [DCMI_PROCESSES] = read_processes,
        [DCMI_HCCS] = read_hccs,
        [DCMI_PORT_COUNTERS] = read_port_counters,
        [DCMI_NET_HEALTH] = read_net_health,
        [DCMI_IPV4] = read_address,
        [DCMI_IPV6] = read_address,
        [DCMI_EVENT] = read_event,
    };
    DcmiQuestion question = answer->question;
    g_autofree char *output = describe(answer);
    ToolReading reading = {
        .tracker = tracker,
        .answer =
            &(ToolAnswer){ANSWER_POLLED, origin, origin->near_wall_us, TEXT_OF(answer->function), span_of(output)},
    };
    if (question.topic == DCMI_HEALTH && read_presence(&reading, answer))
        return true;
    if (answer->status != DCMI_OK)
        return false;
    if (readers[question.topic])
        readers[question.topic](&reading, answer);
    return question.topic != DCMI_PORT_COUNTERS || !tracker->devices[question.device].library_counters_differ;
}
