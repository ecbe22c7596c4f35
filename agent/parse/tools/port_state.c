// What readings of a RoCE port mean, whether hccn_tool or the library gave them.
#include "agent/parse/tools/node_state.h"

#include <arpa/inet.h>

#include "common/settings.h"

#define FAULT_NET_HEALTH "Comp_Network_Custom_03"
#define FAULT_NO_ADDRESS "Comp_Network_Custom_07"

// The library's counters are found by their place, which an older driver may have elsewhere. hccn_tool names its own,
// and a later reading of the same counters is not lower.
static bool contradicts(const PortCounters *tool, const PortCounters *library) {
    return library->rx_frames < tool->rx_frames || library->tx_frames < tool->tx_frames ||
           library->rx_pfc_frames < tool->rx_pfc_frames || library->roce_tx_packets < tool->roce_tx_packets;
}

void reading_port_counters(const Reading *reading, int number, PortCounters counters, bool from_library) {
    DeviceState *device = &reading->tracker->devices[number];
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
        // An idle port still hears from its switch, and reports that only once.
        bool active = rise.roce_tx_packets || rise.rx_pfc_frames > 0;
        if (active || !device->port_idle)
            reading_metrics(reading, number, &metrics);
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

void reading_address(const Reading *reading, int number, AddressFamily family, Span address, Span mask) {
    DeviceState *device = &reading->tracker->devices[number];
    device->ip[family] = !address.len ? IP_NONE : !mask.at || is_netmask(mask) ? IP_SET : IP_BAD_MASK;
    if (address.len && (family == FAMILY_IPV4 || device->ip[FAMILY_IPV4] != IP_SET))
        reading_setting(reading, number, SETTING_DEVICE_IP, address);
    reading_fault_stands(reading, number, FAULT_NO_ADDRESS, lacks_address(reading, device));
}

void reading_net_health(const Reading *reading, int device, Span status) {
    static const char *const failures[] = {"Socket fail", "Receive timeout", "Unreachable", "Detect ip set"};
    bool failed = false;
    for (size_t i = 0; i < G_N_ELEMENTS(failures); i++)
        failed |= span_starts(status, failures[i]);
    if (status.at)
        reading_fault_stands(reading, device, FAULT_NET_HEALTH, failed);
}
