#include "agent/parse/tools/hccn_tool.h"

#include <math.h>

#include "agent/parse/tools/readings.h"
#include "common/facts.h"
#include "common/settings.h"
#include "common/walltime.h"

#define FAULT_NO_FEC "Comp_Network_Custom_02"
// Retransmission bridges an outage up to this long.
#define LONGEST_FLAP_US (30 * US_PER_S)
// On the first poll, changes this recent are reported too: they may have happened while the agent restarted.
#define FIRST_POLL_LOOKBACK_US (300 * US_PER_S)
// Smaller differences between the clocks come from the delay in asking: a call's, or a collection script's.
#define POLLED_SKEW_US (3 * US_PER_S)
#define SNAPSHOT_SKEW_US (600 * US_PER_S)

// The first line with text below the one that holds `heading`, trimmed.
static Span parse_below(Span output, const char *heading) {
    return span_trim(span_until(span_trim(span_after(span_after(output, heading), "\n")), "\n"));
}

static bool parse_link_history(Span output, LinkHistory *history) {
    *history = (LinkHistory){.now_us = walltime_parse_ctime(span_after(span_after(output, "current time"), ":"))};
    Span records = span_after(output, "link change records");
    for (Span rest = records, line; history->count < LINK_RECORDS && span_split(&rest, '\n', &line);) {
        LinkRecord record = {walltime_parse_ctime(span_after(line, "]")), span_has(line, "LINK UP")};
        if (record.printed_us && (record.up || span_has(line, "LINK DOWN")))
            history->records[history->count++] = record;
    }
    return history->now_us && records.at;
}

// NaN, which compares false with everything, for "NA" and the like.
static double milliwatts(Span value) {
    g_autofree char *number = g_strndup(value.at, value.len);
    return span_has(value, "mW") ? g_ascii_strtod(number, NULL) : NAN;
}

static bool flag_set(Span value) {
    return span_starts(value, "0x") && span_until(span_skip(value, 2), "123456789abcdefABCDEF").len < value.len - 2;
}

// What to add to a printed time to get the host's wall clock.
static int64_t clock_correction_us(const ToolAnswer *answer, const LinkHistory *history) {
    bool polled = answer->kind == ANSWER_POLLED;
    int64_t zone_us = polled ? answer->origin->zone_offset_us : 0;
    int64_t skew_us = answer->wall_us / US_PER_S * US_PER_S - zone_us - history->now_us;
    bool skewed = answer->wall_us && ABS(skew_us) > (polled ? POLLED_SKEW_US : SNAPSHOT_SKEW_US);
    return zone_us + (skewed ? skew_us : 0);
}

static bool continues_with(const LinkHistory *history, int from, const LinkHistory *earlier) {
    for (int i = 0; from + i < history->count; i++) {
        const LinkRecord *record = &history->records[from + i];
        if (i >= earlier->count)
            return i > 0;
        if (record->printed_us != earlier->records[i].printed_us || record->up != earlier->records[i].up)
            return false;
    }
    return true;
}

// Goes by the order of the records and not by their times, which can tie or step back.
static int count_new_records(const ToolReading *reading, const TrackedLink *link, const LinkHistory *history) {
    int count = 0;
    if (link->known) {
        while (!continues_with(history, count, &link->history))
            count++;
        return count;
    }
    if (reading->answer->kind != ANSWER_POLLED)
        return history->count;
    while (count < history->count &&
           (count == 0 || history->now_us - history->records[count].printed_us <= FIRST_POLL_LOOKBACK_US))
        count++;
    return count;
}

static void report_outage(const ToolReading *reading, TrackedLink *link) {
    if (!link->down || link->down_reported)
        return;
    link->down_reported = true;
    bool during_job = reading->answer->kind == ANSWER_AFTER && link->known;
    reading_fault_happened(reading, reading->command.id, FACT_LINK_DOWN_CODE, link->down_wall_us, during_job);
}

static void apply_record(const ToolReading *reading, TrackedLink *link, const LinkRecord *record,
                         int64_t correction_us) {
    if (record->printed_us - link->down_printed_us > LONGEST_FLAP_US)
        report_outage(reading, link);
    link->down = !record->up;
    link->down_reported = false;
    link->down_printed_us = record->printed_us;
    link->down_wall_us = record->printed_us + correction_us;

    g_autofree char *text =
        g_strdup_printf("%s LINK %s", walltime_format_seconds(link->down_wall_us).text, record->up ? "UP" : "DOWN");
    Fd__Port port = FD__PORT__INIT;
    port.up = record->up;
    Fd__Event event = reading_event(reading, reading->command.id);
    event.wall_us = link->down_wall_us;
    event.time_us = event.wall_us - reading->answer->origin->zone_offset_us;
    event.offset = link->changes++;
    event.text = text;
    emit_fact(reading->tracker->sink, event, &port.base);
}

// Turns successive link histories of a port into Port events, and a long outage into the link-down fault.
// A history holds ten changes, so of more than five flaps between two polls the earliest are lost.
static void read_link_history(const ToolReading *reading) {
    LinkHistory history;
    if (!parse_link_history(reading->answer->output, &history))
        return;
    TrackedDevice *device = &reading->tracker->devices[reading->command.id];
    TrackedLink *link = &device->link;
    device->address.has_port = true;
    if (reading->answer->kind != ANSWER_BEFORE) {
        int64_t correction_us = clock_correction_us(reading->answer, &history);
        for (int i = count_new_records(reading, link, &history); i-- > 0;)
            apply_record(reading, link, &history.records[i], correction_us);
        // A port that a job left down gets no later chance to be reported.
        if (reading->answer->kind == ANSWER_AFTER || history.now_us - link->down_printed_us > LONGEST_FLAP_US)
            report_outage(reading, link);
    }
    link->history = history;
    link->known = true;
    if (history.count)
        look_notes_read(&reading->tracker->look, reading->command.id, LOOK_LINKS);
}

static Span field(const ToolReading *reading, const char *label) {
    return output_field(reading->answer->output, label);
}

static void read_link(const ToolReading *reading) {
    Span status = field(reading, "link status");
    if (!span_is(status, "UP") && !span_is(status, "DOWN"))
        return;
    reading->tracker->devices[reading->command.id].link.said_down = span_is(status, "DOWN");
    look_notes_read(&reading->tracker->look, reading->command.id, LOOK_LINKS);
}

static int64_t counter(const ToolReading *reading, const char *name) {
    return MAX(span_int(field(reading, name), -1), -1);
}

static void read_counters(const ToolReading *reading) {
    PortCounters counters = {
        .rx_frames = counter(reading, "mac_rx_total_pkt_num"),
        .rx_pfc_frames = counter(reading, "mac_rx_pfc_pkt_num"),
        .tx_frames = counter(reading, "mac_tx_total_pkt_num"),
        .roce_tx_packets = counter(reading, "roce_tx_all_pkt_num"),
    };
    if (reading->answer->kind == ANSWER_POLLED && counters.rx_frames >= 0)
        reading_port_counters(reading, reading->command.id, counters, false);
}

static void note_address(const ToolReading *reading, AddressFamily family, Span address, Span mask) {
    Span output = span_trim(reading->answer->output);
    if (address.len || !output.len || span_has(output, "no ip was preset"))
        reading_address(reading, reading->command.id, family, address, mask);
}

static void read_ipv4(const ToolReading *reading) {
    note_address(reading, FAMILY_IPV4, field(reading, "ipaddr"), field(reading, "netmask"));
}

static void read_ipv6(const ToolReading *reading) {
    note_address(reading, FAMILY_IPV6, field(reading, "ipv6_address"), SPAN_NONE);
}

static void read_net_health(const ToolReading *reading) {
    reading_net_health(reading, reading->command.id, field(reading, "net health status"));
}

static void read_fec(const ToolReading *reading) {
    Span mode = field(reading, "fec mode");
    if (mode.at)
        reading_set_fault(reading, reading->command.id, FAULT_NO_FEC, span_starts(mode, "no FEC"));
}

static bool power_is_out_of_range(Span output) {
    bool out_of_range = false;
    static const struct {
        const char *lane, *low, *high;
    } directions[] = {
        {"Tx Power", "TxPower Low Thres", "TxPower High Thres"},
        {"Rx Power", "RxPower Low Thres", "RxPower High Thres"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(directions); i++) {
        double low = milliwatts(output_field(output, directions[i].low));
        double high = milliwatts(output_field(output, directions[i].high));
        for (Span rest = output, line, label, value; span_split(&rest, '\n', &line);)
            if (output_split_field(line, &label, &value) && span_starts(label, directions[i].lane))
                out_of_range |= milliwatts(value) < low || milliwatts(value) > high;
    }
    return out_of_range;
}

static void read_optical(const ToolReading *reading) {
    Span presence = field(reading, "present");
    if (reading->tracker->pod_board || !presence.at)
        return;
    look_notes_read(&reading->tracker->look, reading->command.id, LOOK_OPTICS);
    // In the order of optical_fault_codes.
    const bool active[] = {
        span_is(presence, "not present"),
        power_is_out_of_range(reading->answer->output),
        flag_set(field(reading, "Tx Los Flag")) || flag_set(field(reading, "Rx Los Flag")),
        flag_set(field(reading, "Tx LoL Flag")) || flag_set(field(reading, "Rx LoL Flag")),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(active); i++)
        reading_set_fault(reading, reading->command.id, optical_fault_codes[i], active[i]);
}

static void read_tls(const ToolReading *reading) {
    Span state = span_before(span_after(reading->answer->output, "tls switch["), "]");
    reading_setting(reading, reading->command.id, SETTING_TLS, state);
}

static void read_speed(const ToolReading *reading) {
    Span speed = span_until(field(reading, "Speed"), " ");
    reading_setting(reading, reading->command.id, SETTING_LINK_SPEED,
                    span_starts(speed, "Unknown") ? span_of("") : speed);
}

static void read_udp(const ToolReading *reading) {
    Span mode = span_has(reading->answer->output, "Unknown udp port") ? span_of("unset") : field(reading, "status");
    reading_setting(reading, reading->command.id, SETTING_UDP_PORT_MODE, mode);
}

static void read_lldp(const ToolReading *reading) {
    Span interface = field(reading, "Ifname");
    if (!interface.len)
        return;
    reading_setting(reading, reading->command.id, SETTING_SWITCH,
                    parse_below(reading->answer->output, "System Name TLV"));
    reading_setting(reading, reading->command.id, SETTING_SWITCH_PORT, interface);
}

static void read_presence(const ToolReading *reading) {
    Span output = reading->answer->output;
    bool gone =
        span_has(output, "The device is not exist") ||
        (reading->tracker->devices[reading->command.id].address.has_port && span_has(output, "Get invalid device id"));
    if (gone || span_has(output, "link change records"))
        reading_device_lost(reading, reading->command.id, REPORTER_HCCN_TOOL, gone);
}

const TopicReader hccn_tool_readers[] = {
    {"hccn_tool link_stat", read_presence, NULL},
    {"hccn_tool link_stat", read_link_history, NULL},
    {"hccn_tool link", read_link, NULL},
    {"hccn_tool stat", read_counters, NULL},
    {"hccn_tool ip", read_ipv4, NULL},
    {"hccn_tool ip inet6", read_ipv6, NULL},
    {"hccn_tool net_health", read_net_health, NULL},
    {"hccn_tool fec", read_fec, NULL},
    {"hccn_tool optical", read_optical, NULL},
    {"hccn_tool tls", read_tls, NULL},
    {"hccn_tool speed", read_speed, NULL},
    {"hccn_tool udp", read_udp, NULL},
    {"hccn_tool lldp", read_lldp, NULL},
    {0},
};
