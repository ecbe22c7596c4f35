// What the answers of hccn_tool say about a port.
#include "agent/parse/tools/node_state.h"

#include "common/settings.h"

#define FAULT_NO_FEC "Comp_Network_Custom_02"

const char *const optical_fault_codes[] = {"Comp_Network_Custom_05", "Comp_Network_Custom_08", "Comp_Network_Custom_09",
                                           "Comp_Network_Custom_10", NULL};

static DeviceState *device_of(const Reading *reading) {
    return &reading->tracker->devices[reading->command.id];
}

static Span field(const Reading *reading, const char *label) {
    return output_field(reading->answer->output, label);
}

static void read_counters(const Reading *reading) {
    PortCounters counters = output_port_counters(reading->answer->output);
    if (reading->answer->kind == ANSWER_POLLED && counters.rx_frames >= 0)
        reading_port_counters(reading, reading->command.id, counters, false);
}

static void note_address(const Reading *reading, AddressFamily family, Span address, Span mask) {
    Span output = span_trim(reading->answer->output);
    if (address.len || !output.len || span_has(output, "no ip was preset"))
        reading_address(reading, reading->command.id, family, address, mask);
}

static void read_ipv4(const Reading *reading) {
    note_address(reading, FAMILY_IPV4, field(reading, "ipaddr"), field(reading, "netmask"));
}

static void read_ipv6(const Reading *reading) {
    note_address(reading, FAMILY_IPV6, field(reading, "ipv6_address"), SPAN_NONE);
}

static void read_net_health(const Reading *reading) {
    reading_net_health(reading, reading->command.id, field(reading, "net health status"));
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
