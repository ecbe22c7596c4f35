#include "aggregator/diagnose/bandwidth/surveyed.h"

#include "aggregator/diagnose/bandwidth/test_runs.h"
#include "aggregator/diagnose/slow/slow.h"
#include "common/text.h"
#include "common/walltime.h"

struct Survey {
    GHashTable *nodes; // name -> SurveyedNode
};

typedef struct {
    int64_t time_us;
    char *value;
} DatedValue;

static const struct {
    const char *id, *title;
    SurveyRule *rule;
    const char *remedy;
} causes[] = {
    {"hccl-buffsize", "HCCL_BUFFSIZE is raised", rule_buffer_size, "export HCCL_BUFFSIZE=2048"},
    {TEST_SIZE_ID, TEST_SIZE_TITLE, rule_test_size, TEST_SIZE_REMEDY},
    {"profiling", "Profiling is off", rule_profiling, "unset PROFILING_MODE, and start the job without msprof"},
    {"host-log-level", "The host logs only errors", rule_host_log_level, "export ASCEND_GLOBAL_LOG_LEVEL=3"},
    {"device-log-level", "The devices log only errors", rule_device_log_level, "msnpureport -g error -d DEVICE"},
    {"hccn-conf", "/etc/hccn.conf is alike on all servers", rule_hccn_conf,
     "compare `cat /etc/hccn.conf` with a good server's, and set what differs with hccn_tool"},
    {"addresses", "No two ports share an address", rule_addresses,
     "hccn_tool -i DEVICE -ip -s address ADDRESS netmask MASK"},
    {"link-speed", "All links have the same speed", rule_link_speed,
     "check the module with `hccn_tool -i DEVICE -optical -g`, the cable, and the speed of the switch's port"},
    {"tls", "The TLS switch is the same everywhere", rule_tls,
     "hccn_tool -i DEVICE -tls -s enable VALUE, with the value that the others have"},
    {"driver-version", "All servers have the same driver", rule_driver_version,
     "install the others' version; `npu-smi info -t board -i CARD` shows it"},
    {"udp-port", "UDP source ports are set", rule_udp_port,
     "hccn_tool -i DEVICE -udp -s port PORT, if the switches hash on the UDP port"},
    {"pfc", "The switches send few pause frames", rule_pfc,
     "watch `hccn_tool -i DEVICE -stat -g | grep rx_pfc` while you mend the switches' load balancing"},
    {"traffic-balance", "Traffic is even across a server's ports", rule_traffic_balance,
     "compare `hccn_tool -i DEVICE -bandwidth -g` between the ports, and check their routes and switch ports"},
};

static void dated_value_free(void *dated) {
    g_free(((DatedValue *)dated)->value);
    g_free(dated);
}

static void process_free(void *process) {
    g_hash_table_unref(((SurveyedProcess *)process)->values);
    g_free(process);
}

static void node_free(void *pointer) {
    SurveyedNode *node = pointer;
    g_free(node->name);
    g_hash_table_unref(node->settings);
    g_hash_table_unref(node->processes);
    g_free(node);
}

Survey *survey_new(void) {
    Survey *survey = g_new(Survey, 1);
    survey->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, node_free);
    return survey;
}

void survey_free(Survey *survey) {
    g_hash_table_unref(survey->nodes);
    g_free(survey);
}

static SurveyedNode *node_named(Survey *survey, const char *name) {
    SurveyedNode *node = g_hash_table_lookup(survey->nodes, name);
    if (!node) {
        node = g_new0(SurveyedNode, 1);
        node->name = g_strdup(name);
        node->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, dated_value_free);
        node->processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, process_free);
        g_hash_table_insert(survey->nodes, node->name, node);
    }
    return node;
}

void survey_add_node(Survey *survey, const char *name) {
    node_named(survey, name);
}

static void add_process_event(SurveyedNode *node, const Fd__Event *event) {
    SurveyedProcess *process = g_hash_table_lookup(node->processes, event->process);
    if (!process) {
        process = g_new0(SurveyedProcess, 1);
        process->values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
        g_hash_table_insert(node->processes, g_strdup(event->process), process);
    }
    process->exited |= event->fact_case == FD__EVENT__FACT_EXIT;
    if (event->fact_case == FD__EVENT__FACT_SETTING)
        g_hash_table_insert(process->values, g_strdup(event->setting->name), g_strdup(event->setting->value));
    if (event->fact_case != FD__EVENT__FACT_START)
        return;
    process->started = true;
    for (size_t i = 0; i < event->start->n_environment; i++)
        g_hash_table_insert(process->values, g_strdup(event->start->environment[i]->name),
                            g_strdup(event->start->environment[i]->value));
}

static char *setting_key(int device, const char *name) {
    return g_strdup_printf("%d %s", device, name);
}

static void add_setting(SurveyedNode *node, const Fd__Event *event) {
    g_autofree char *key = setting_key(event->device, event->setting->name);
    const DatedValue *known = g_hash_table_lookup(node->settings, key);
    if (known && known->time_us > event->time_us)
        return;
    DatedValue value = {event->time_us, g_strdup(event->setting->value)};
    g_hash_table_insert(node->settings, g_steal_pointer(&key), g_memdup2(&value, sizeof value));
}

static void add_traffic(SurveyedPort *port, const Fd__Metrics *metrics) {
    if (metrics->interval_us <= 0 || slow_pfc_share(metrics) < 0)
        return;
    port->rx_frames += metrics->traffic->rx_frames;
    port->rx_pfc_frames += metrics->traffic->rx_pfc_frames;
    if (metrics->traffic->roce_tx_packets >= 0) {
        port->tx_packets += metrics->traffic->roce_tx_packets;
        port->tx_seconds += (double)metrics->interval_us / US_PER_S;
    }
}

void survey_add(Survey *survey, const Fd__Event *event) {
    SurveyedNode *node = node_named(survey, event->node);
    if (*event->process) {
        add_process_event(node, event);
        return;
    }
    if (event->fact_case == FD__EVENT__FACT_SETTING)
        add_setting(node, event);
    if (event->device < 0 || event->device >= SURVEYED_DEVICES)
        return;
    node->ports[event->device].exists = true;
    if (event->fact_case == FD__EVENT__FACT_METRICS && event->metrics->traffic)
        add_traffic(&node->ports[event->device], event->metrics);
}

const char *surveyed_setting(const SurveyedNode *node, int device, const char *name) {
    g_autofree char *key = setting_key(device, name);
    const DatedValue *known = g_hash_table_lookup(node->settings, key);
    return known && *known->value ? known->value : NULL;
}

GPtrArray *surveyed_ranks(const SurveyedNode *node) {
    g_autoptr(GPtrArray) running = g_ptr_array_new();
    g_autoptr(GPtrArray) ended = g_ptr_array_new();
    GHashTableIter processes;
    g_hash_table_iter_init(&processes, node->processes);
    for (SurveyedProcess *process; g_hash_table_iter_next(&processes, NULL, (void **)&process);)
        g_ptr_array_add(process->exited ? ended : running, process);
    return g_ptr_array_ref(running->len ? running : ended);
}

static int by_name(const void *a, const void *b) {
    return text_compare_natural((*(SurveyedNode *const *)a)->name, (*(SurveyedNode *const *)b)->name);
}

GPtrArray *survey_check(const Survey *survey, const SlowThresholds *thresholds) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    GHashTableIter each;
    g_hash_table_iter_init(&each, survey->nodes);
    for (void *node; g_hash_table_iter_next(&each, NULL, &node);)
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
