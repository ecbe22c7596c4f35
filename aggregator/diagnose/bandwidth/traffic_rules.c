// Causes that show in the counters of ports.
#include "aggregator/diagnose/bandwidth/surveyed.h"

#include <stdlib.h>

#include "common/each.h"
#include "common/order.h"
#include "common/settings.h"

// A port is out of line at this many times more, or less, than the median of its server's busy ports.
#define UNEVEN_RATIO 2.0

// Returns whether the node had the traffic to be judged by.
typedef bool NodeJudge(const Surveyed *surveyed, const SurveyedNode *node, Check *check);

// An idle server is expected to have no traffic, but one that runs ranks is not.
static void judge_nodes(const Surveyed *surveyed, Check *check, NodeJudge *judge) {
    bool any = false;
    EACH (const SurveyedNode, node, surveyed->nodes) {
        bool judged = judge(surveyed, node, check);
        if (!judged && g_hash_table_size(node->processes))
            check_unread(check, node->name);
        any |= judged;
    }
    if (!any)
        check_cannot_tell(check, "The ports have carried too little traffic during a job.");
}

static bool judge_pfc(const Surveyed *surveyed, const SurveyedNode *node, Check *check) {
    bool any = false;
    for (int device = 0; device < SURVEYED_DEVICES; device++) {
        const SurveyedPort *port = &node->ports[device];
        any |= port->rx_frames > 0;
        if (port->rx_pfc_frames <= surveyed->thresholds->pfc_share * port->rx_frames)
            continue;
        const char *peer = surveyed_setting(node, device, SETTING_SWITCH);
        check_fail_device(check, node->name, device, "%.1f%% of the frames from %s are PFC pauses",
                          100 * port->rx_pfc_frames / port->rx_frames, peer ?: N_("its switch"));
    }
    return any;
}

void rule_pfc(const Surveyed *surveyed, Check *check) {
    judge_nodes(surveyed, check, judge_pfc);
}

static int by_value(const void *a, const void *b) {
    return ORDER(*(const double *)a, *(const double *)b);
}

static double packets_per_s(const SurveyedPort *port) {
    return port->tx_seconds > 0 ? port->tx_packets / port->tx_seconds : 0;
}

static bool judge_balance(G_GNUC_UNUSED const Surveyed *surveyed, const SurveyedNode *node, Check *check) {
    double rates[SURVEYED_DEVICES];
    size_t busy = 0;
    for (int device = 0; device < SURVEYED_DEVICES; device++)
        if (packets_per_s(&node->ports[device]) > 0)
            rates[busy++] = packets_per_s(&node->ports[device]);
    if (busy < 2)
        return false;
    qsort(rates, busy, sizeof *rates, by_value);
    double median = rates[busy / 2];
    for (int device = 0; device < SURVEYED_DEVICES; device++) {
        double rate = packets_per_s(&node->ports[device]);
        if (rate > 0 && (rate > median * UNEVEN_RATIO || rate < median / UNEVEN_RATIO))
            check_fail_device(check, node->name, device, "sends %.0f packets a second; the server's median is %.0f",
                              rate, median);
    }
    return true;
}

void rule_traffic_balance(const Surveyed *surveyed, Check *check) {
    judge_nodes(surveyed, check, judge_balance);
}
