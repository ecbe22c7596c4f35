// Compares /etc/hccn.conf between servers.
#include "aggregator/diagnose/bandwidth/surveyed.h"

#include <string.h>

#include "common/each.h"
#include "common/settings.h"
#include "common/span.h"
#include "common/text.h"

// A server with 16 devices has some 300.
enum { MOST_KEYS = 2048 };

// Each port has its own value for these, so they count only as set or not set.
static const char *const own_values[] = {"address",       "gateway",  "netdetect", "IPv6address", "IPv6gateway",
                                         "IPv6netdetect", "mac_addr", "arp",       NULL};
// These have checks of their own, which go by the port's real state.
static const char *const checked_elsewhere[] = {"tls_enable",     "roce_port",          "udp_port_mode",
                                                "multi_qp_count", "multi_qp_udp_ports", NULL};

typedef struct {
    const SurveyedNode *node;
    GHashTable *conf;
} NodeConf;

static void node_conf_clear(void *file) {
    g_hash_table_unref(((NodeConf *)file)->conf);
}

static bool lacks_device(const SurveyedNode *node, int64_t device) {
    bool has_any = false;
    for (int other = 0; other < SURVEYED_DEVICES; other++)
        has_any |= node->ports[other].exists;
    return has_any && device >= 0 && device < SURVEYED_DEVICES && !node->ports[device].exists;
}

static void compare_key(const GArray *files, const char *key, Check *check) {
    const char *suffix = strrchr(key, '_');
    g_autofree char *name = suffix ? g_strndup(key, (gsize)(suffix - key)) : g_strdup(key);
    if (g_strv_contains(checked_elsewhere, name))
        return;
    bool own_value = g_strv_contains(own_values, name) || g_str_has_prefix(name, "ip_r"); // routes and rules
    int64_t device = span_int(span_skip(span_of(suffix), 1), -1);
    g_autoptr(GArray) items = g_array_new(FALSE, FALSE, sizeof(SettingValue));
    EACH_IN_ARRAY (const NodeConf, file, files) {
        const char *value = g_hash_table_lookup(file->conf, key);
        SettingValue item = {file->node, WHOLE_NODE, !value ? "not set" : own_value ? "set" : value};
        if (value || !lacks_device(file->node, device))
            g_array_append_val(items, item);
    }
    fail_odd_values(items, key, check);
}

void rule_hccn_conf(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(NodeConf));
    g_array_set_clear_func(files, node_conf_clear);
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const SurveyedNode, node, surveyed->nodes) {
        NodeConf file = {node, surveyed_hccn_conf(node)};
        if (!file.conf) {
            check_unread(check, node->name);
            continue;
        }
        g_array_append_val(files, file);
        GHashTableIter each;
        g_hash_table_iter_init(&each, file.conf);
        for (void *key; g_hash_table_iter_next(&each, &key, NULL);)
            g_hash_table_add(keys, key);
    }
    if (g_hash_table_size(keys) > MOST_KEYS) {
        check_cannot_tell(check, "The files have more than %d different keys, and were not compared.", MOST_KEYS);
        return;
    }
    g_autoptr(GList) ordered = g_list_sort(g_hash_table_get_keys(keys), (GCompareFunc)text_compare_natural);
    for (const GList *key = ordered; key; key = key->next)
        compare_key(files, key->data, check);
}
