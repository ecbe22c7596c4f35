// What the answers of hccn_tool say about a port.
#include "agent/parse/tools/node_state.h"

#include <arpa/inet.h>

#include "common/settings.h"

#define FAULT_NO_FEC "Comp_Network_Custom_02"
#define FAULT_NET_HEALTH "Comp_Network_Custom_03"
#define FAULT_NO_ADDRESS "Comp_Network_Custom_07"

const char *const optical_fault_codes[] = {"Comp_Network_Custom_05", "Comp_Network_Custom_08", "Comp_Network_Custom_09",
                                           "Comp_Network_Custom_10", NULL};

static DeviceState *device_of(const Reading *reading) {
    return &reading->tracker->devices[reading->command.id];
}

static Span field(const Reading *reading, const char *label) {
    return output_field(reading->answer->output, label);
}

static void read_counters(const Reading *reading) {
    DeviceState *device = device_of(reading);
    PortCounters counters = output_port_counters(reading->answer->output);
    if (reading->answer->kind != ANSWER_POLLED || counters.rx_frames < 0)
        return;
    Fd__PortTraffic rise;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = reading->answer->wall_us - device->counted_wall_us;
    metrics.traffic = &rise;
    if (device->counted_wall_us && metrics.interval_us > 0 && port_counters_rise(&device->counters, &counters, &rise)) {
        // An idle port still hears from its switch, and reports that only once.
        bool active = rise.roce_tx_packets || rise.rx_pfc_frames > 0;
        if (active || !device->port_idle)
            reading_metrics(reading, reading->command.id, &metrics);
        device->port_idle = !active;
    }
    device->counters = counters;
    device->counted_wall_us = reading->answer->wall_us;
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
static bool lacks_address(const Reading *reading, const DeviceState *device) {
    bool has_one = false;
    for (AddressFamily family = 0; family < FAMILY_COUNT; family++) {
        IpState state = device->ip[family];
        if (state == IP_BAD_MASK || (state == IP_NONE && any_port_has(reading->tracker, family)))
            return true;
        has_one |= state == IP_SET;
    }
    return !has_one && reading->answer->kind != ANSWER_POLLED;
}

static void note_address(const Reading *reading, AddressFamily family, Span address, bool mask_good) {
    Span output = span_trim(reading->answer->output);
    if (!address.len && output.len && !span_has(output, "no ip was preset"))
        return;
    DeviceState *device = device_of(reading);
    device->ip[family] = !address.len ? IP_NONE : mask_good ? IP_SET : IP_BAD_MASK;
    if (address.len && (family == FAMILY_IPV4 || device->ip[FAMILY_IPV4] != IP_SET))
        reading_setting(reading, reading->command.id, SETTING_DEVICE_IP, address);
    reading_fault_stands(reading, reading->command.id, FAULT_NO_ADDRESS, lacks_address(reading, device));
}

static void read_ipv4(const Reading *reading) {
    Span mask = field(reading, "netmask");
    note_address(reading, FAMILY_IPV4, field(reading, "ipaddr"), !mask.at || is_netmask(mask));
}

static void read_ipv6(const Reading *reading) {
    note_address(reading, FAMILY_IPV6, field(reading, "ipv6_address"), true);
}

static void read_net_health(const Reading *reading) {
    static const char *const failures[] = {"Socket fail", "Receive timeout", "Unreachable", "Detect ip set"};
    Span status = field(reading, "net health status");
    bool failed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        failed |= span_starts(status, failures[i]);
    if (status.at)
        reading_fault_stands(reading, reading->command.id, FAULT_NET_HEALTH, failed);
}

static void read_fec(const Reading *reading) {
    Span mode = field(reading, "fec mode");
    if (mode.at)
        reading_fault_stands(reading, reading->command.id, FAULT_NO_FEC, span_starts(mode, "no FEC"));
}

static void read_optical(const Reading *reading) {
    OpticalState state;
    if (reading->tracker->pod_board || !output_optical(reading->answer->output, &state))
        return;
    const bool stands[] = {state.absent, state.power_out_of_range, state.signal_lost, state.lock_lost};
    for (size_t i = 0; i < G_N_ELEMENTS(stands); i++)
        reading_fault_stands(reading, reading->command.id, optical_fault_codes[i], stands[i]);
}

static void read_tls(const Reading *reading) {
    Span state = span_before(span_after(reading->answer->output, "tls switch["), "]");
    reading_setting(reading, reading->command.id, SETTING_TLS, state);
}

static void read_speed(const Reading *reading) {
    Span speed = span_until(field(reading, "Speed"), " ");
    reading_setting(reading, reading->command.id, SETTING_LINK_SPEED,
                    span_starts(speed, "Unknown") ? span_of("") : speed);
}

static void read_udp(const Reading *reading) {
    Span mode = span_has(reading->answer->output, "Unknown udp port") ? span_of("unset") : field(reading, "status");
    reading_setting(reading, reading->command.id, SETTING_UDP_PORT_MODE, mode);
}

static void read_lldp(const Reading *reading) {
    Span interface = field(reading, "Ifname");
    if (!interface.len)
        return;
    reading_setting(reading, reading->command.id, SETTING_SWITCH,
                    output_below(reading->answer->output, "System Name TLV"));
    reading_setting(reading, reading->command.id, SETTING_SWITCH_PORT, interface);
}

static void read_presence(const Reading *reading) {
    Span output = reading->answer->output;
    bool gone = span_has(output, "The device is not exist") ||
                (device_of(reading)->address.has_port && span_has(output, "Get invalid device id"));
    if (gone || span_has(output, "link change records"))
        reading_device_lost(reading, reading->command.id, WITNESS_HCCN_TOOL, gone);
}

const TopicReader hccn_tool_readers[] = {
    {"hccn_tool link_stat", read_presence, NULL},
    {"hccn_tool link_stat", link_state_read, NULL},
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
