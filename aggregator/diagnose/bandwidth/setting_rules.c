// Causes that lie in the settings of devices and servers.
#include "aggregator/diagnose/bandwidth/surveyed.h"

#include <string.h>

#include "common/each.h"
#include "common/settings.h"
#include "common/text.h"

static void add_item(GArray *items, SettingValue item, Check *check) {
    if (item.value)
        g_array_append_val(items, item);
    else
        check_unread(check, item.node->name);
}

// A setting of every port (SettingValue). Nodes that lack it on any are noted as unread.
static GArray *port_settings(const Surveyed *surveyed, const char *setting, Check *check) {
    GArray *items = g_array_new(FALSE, FALSE, sizeof(SettingValue));
    EACH (const SurveyedNode, node, surveyed->nodes) {
        unsigned before = items->len;
        for (int device = 0; device < SURVEYED_DEVICES; device++)
            if (node->ports[device].exists)
                add_item(items, (SettingValue){node, device, surveyed_setting(node, device, setting)}, check);
        if (items->len == before)
            check_unread(check, node->name);
    }
    return items;
}

void rule_link_speed(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) speeds = port_settings(surveyed, SETTING_LINK_SPEED, check);
    fail_odd_values(speeds, N_("the speed in Mb/s"), check);
}

void rule_tls(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) switches = port_settings(surveyed, SETTING_TLS, check);
    fail_odd_values(switches, N_("the TLS switch"), check);
}

void rule_driver_version(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) versions = g_array_new(FALSE, FALSE, sizeof(SettingValue));
    EACH (const SurveyedNode, node, surveyed->nodes)
        add_item(versions, (SettingValue){node, WHOLE_NODE, surveyed_setting(node, WHOLE_NODE, SETTING_DRIVER_VERSION)},
                 check);
    fail_odd_values(versions, N_("the driver"), check);
}

void rule_device_log_level(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) levels = port_settings(surveyed, SETTING_DEVICE_LOG_LEVEL, check);
    EACH_IN_ARRAY (const SettingValue, level, levels)
        if (strcmp(level->value, "error") != 0 && strcmp(level->value, "null") != 0)
            check_fail_device(check, level->node->name, level->device, "the log level is %s", level->value);
}

// Leaving the port to the driver is a choice only if the whole cluster makes it.
void rule_udp_port(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) modes = port_settings(surveyed, SETTING_UDP_PORT_MODE, check);
    bool any_fixed = false;
    EACH_IN_ARRAY (const SettingValue, mode, modes)
        any_fixed |= strcmp(mode->value, "unset") != 0 && strcmp(mode->value, "auto") != 0;
    EACH_IN_ARRAY (const SettingValue, mode, modes) {
        bool unset = strcmp(mode->value, "unset") == 0;
        if (unset || (any_fixed && strcmp(mode->value, "auto") == 0))
            check_fail_device(check, mode->node->name, mode->device,
                              unset ? N_("the UDP port is not set")
                                    : N_("the UDP port is automatic, while others have a fixed one"));
    }
}

// `owners` finds the GArray of ports (SettingValue) that have an address; `order` owns those arrays.
static void add_port_address(GHashTable *owners, GPtrArray *order, SettingValue port) {
    GArray *ports = g_hash_table_lookup(owners, port.value);
    if (!ports) {
        ports = g_array_new(FALSE, FALSE, sizeof(SettingValue));
        g_hash_table_insert(owners, (void *)port.value, ports);
        g_ptr_array_add(order, ports);
    }
    g_array_append_val(ports, port);
}

// The file counts as well as the port, because it is what the port will get at the next boot.
void rule_addresses(const Surveyed *surveyed, Check *check) {
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) by_address = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    EACH (const SurveyedNode, node, surveyed->nodes) {
        g_autoptr(GHashTable) conf = surveyed_hccn_conf(node);
        bool any = false;
        for (int device = 0; device < SURVEYED_DEVICES; device++) {
            g_autofree char *key = g_strdup_printf("address_%d", device);
            const char *live = surveyed_setting(node, device, SETTING_DEVICE_IP);
            const char *filed = conf ? g_hash_table_lookup(conf, key) : NULL;
            if (live)
                add_port_address(owners, by_address, (SettingValue){node, device, live});
            if (filed && g_strcmp0(filed, live) != 0)
                add_port_address(owners, by_address,
                                 (SettingValue){node, device, g_string_chunk_insert(strings, filed)});
            if (node->ports[device].exists && !live && !filed)
                check_unread(check, node->name);
            any |= live || filed;
        }
        if (!any)
            check_unread(check, node->name);
    }
    EACH (const GArray, ports, by_address)
        EACH_IN_ARRAY (const SettingValue, port, ports->len > 1 ? ports : NULL)
            check_fail_device(check, port->node->name, port->device, "%s is given to %u ports", port->value,
                              ports->len);
}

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
        SettingValue item = {file->node, WHOLE_NODE, !value ? N_("not set") : own_value ? N_("set") : value};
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
        EACH_KEY (char, key, file.conf)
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
