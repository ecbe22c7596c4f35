#include "aggregator/diagnose/bandwidth/surveyed.h"

#include "aggregator/diagnose/slow/slow.h"
#include "common/each.h"
#include "common/settings.h"
#include "common/walltime.h"

typedef struct {
    int64_t time_us;
    char *value;
} DatedValue;

static void dated_value_free(void *dated) {
    g_free(((DatedValue *)dated)->value);
    g_free(dated);
}

static void process_free(void *process) {
    g_hash_table_unref(((SurveyedProcess *)process)->values);
    g_free(process);
}

SurveyedNode *surveyed_node_new(const char *name) {
    SurveyedNode *node = g_new0(SurveyedNode, 1);
    node->name = g_strdup(name);
    node->settings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, dated_value_free);
    node->processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, process_free);
    return node;
}

void surveyed_node_free(SurveyedNode *node) {
    g_free(node->name);
    g_hash_table_unref(node->settings);
    g_hash_table_unref(node->processes);
    g_free(node);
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

void surveyed_node_add(SurveyedNode *node, const Fd__Event *event) {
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
    EACH_VALUE (SurveyedProcess, process, node->processes)
        g_ptr_array_add(process->exited ? ended : running, process);
    return g_ptr_array_ref(running->len ? running : ended);
}

GHashTable *surveyed_hccn_conf(const SurveyedNode *node) {
    Span rest = span_of(surveyed_setting(node, WHOLE_NODE, SETTING_HCCN_CONF));
    if (!rest.at)
        return NULL;
    GHashTable *conf = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (Span line; span_split(&rest, '\n', &line);) {
        Span key = span_trim(span_before(line, "=")), value = span_trim(span_after(line, "="));
        if (key.len && key.at[0] != '#')
            g_hash_table_insert(conf, g_strndup(key.at, key.len), g_strndup(value.at, value.len));
    }
    return conf;
}

// NULL if there is a tie.
static const char *commonest(const GArray *items) {
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *usual = NULL;
    unsigned most = 0;
    EACH_IN_ARRAY (const SettingValue, item, items) {
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, item->value)) + 1;
        g_hash_table_insert(counts, (void *)item->value, GUINT_TO_POINTER(count));
        if (count >= most)
            usual = count > most ? item->value : NULL;
        most = MAX(most, count);
    }
    return usual;
}

void fail_odd_values(const GArray *items, const char *subject, Check *check) {
    const char *usual = commonest(items);
    EACH_IN_ARRAY (const SettingValue, item, items) {
        if (g_strcmp0(item->value, usual) == 0)
            continue;
        check_fail_device(check, item->node->name, item->device, "%s is %s; %s", subject, item->value,
                          usual ? phrase(check->pool, "on most it is %s", usual)
                                : N_("others differ, and no value is the commonest"));
    }
}
