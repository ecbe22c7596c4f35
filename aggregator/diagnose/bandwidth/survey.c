#include "aggregator/diagnose/bandwidth/survey.h"

#include "aggregator/diagnose/bandwidth/surveyed.h"
#include "aggregator/diagnose/bandwidth/test_runs.h"
#include "common/each.h"
#include "common/text.h"

struct Survey {
    GHashTable *nodes; // name -> SurveyedNode
};

// The syntax of the `hccn_tool -s` remedies is unconfirmed on real servers.
static const struct {
    const char *id, *title;
    SurveyRule *rule;
    const char *remedy;
} causes[] = {
    {"hccl-buffsize", N_("HCCL_BUFFSIZE is large enough"), rule_buffer_size, "export HCCL_BUFFSIZE=2048"},
    {TEST_SIZE_ID, TEST_SIZE_TITLE, rule_test_size, TEST_SIZE_REMEDY},
    {"profiling", N_("Profiling is off"), rule_profiling, N_("unset PROFILING_MODE, and start the job without msprof")},
    {"host-log-level", N_("The host logs only errors"), rule_host_log_level, "export ASCEND_GLOBAL_LOG_LEVEL=3"},
    {"device-log-level", N_("The devices log only errors"), rule_device_log_level, "msnpureport -g error -d DEVICE"},
    {"hccn-conf", N_("/etc/hccn.conf is alike on all servers"), rule_hccn_conf,
     N_("compare `cat /etc/hccn.conf` with a good server's, and set what differs with hccn_tool")},
    {"addresses", N_("No two ports share an address"), rule_addresses,
     "hccn_tool -i DEVICE -ip -s address ADDRESS netmask MASK"},
    {"link-speed", N_("All links have the same speed"), rule_link_speed,
     N_("check the module with `hccn_tool -i DEVICE -optical -g`, the cable, and the speed of the switch's port")},
    {"tls", N_("The TLS switch is the same everywhere"), rule_tls,
     N_("hccn_tool -i DEVICE -tls -s enable VALUE, with the value that the others have")},
    {"driver-version", N_("All servers have the same driver"), rule_driver_version,
     N_("install the others' version; `npu-smi info -t board -i CARD` shows it")},
    {"udp-port", N_("UDP source ports are set"), rule_udp_port,
     N_("hccn_tool -i DEVICE -udp -s port PORT, if the switches hash on the UDP port")},
    {"pfc", N_("The switches send few pause frames"), rule_pfc,
     N_("watch `hccn_tool -i DEVICE -stat -g | grep rx_pfc` while you mend the switches' load balancing")},
    {"traffic-balance", N_("Traffic is even across a server's ports"), rule_traffic_balance,
     N_("compare `hccn_tool -i DEVICE -bandwidth -g` between the ports, and check their routes and switch ports")},
};

Survey *survey_new(void) {
    Survey *survey = g_new(Survey, 1);
    survey->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)surveyed_node_free);
    return survey;
}

void survey_free(Survey *survey) {
    g_hash_table_unref(survey->nodes);
    g_free(survey);
}

static SurveyedNode *node_named(Survey *survey, const char *name) {
    SurveyedNode *node = g_hash_table_lookup(survey->nodes, name);
    if (!node) {
        node = surveyed_node_new(name);
        g_hash_table_insert(survey->nodes, node->name, node);
    }
    return node;
}

void survey_add_node(Survey *survey, const char *name) {
    node_named(survey, name);
}

void survey_add(Survey *survey, const Fd__Event *event) {
    surveyed_node_add(node_named(survey, event->node), event);
}

static int by_name(const void *a, const void *b) {
    return text_compare_natural((*(SurveyedNode *const *)a)->name, (*(SurveyedNode *const *)b)->name);
}

GPtrArray *survey_check(const Survey *survey, const SlowThresholds *thresholds) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    EACH_VALUE (SurveyedNode, node, survey->nodes)
        g_ptr_array_add(nodes, node);
    g_ptr_array_sort(nodes, by_name);

    GPtrArray *checks = check_array_new();
    for (size_t i = 0; i < G_N_ELEMENTS(causes); i++) {
        Check *check = check_new(causes[i].id, causes[i].title, causes[i].remedy);
        if (nodes->len)
            causes[i].rule(&(Surveyed){nodes, thresholds}, check);
        else
            check_cannot_tell(check, "No agent has reported.");
        g_ptr_array_add(checks, check);
    }
    return checks;
}
