// Causes that lie in the settings of devices and servers.
#include "aggregator/diagnose/bandwidth/surveyed.h"

#include <string.h>

#include "common/each.h"
#include "common/settings.h"

static char *place_of(const Opinion *opinion) {
    return opinion->device == WHOLE_NODE ? g_strdup(opinion->node->name)
                                         : g_strdup_printf("%s device-%d", opinion->node->name, opinion->device);
}

// NULL if there is a tie.
static const char *commonest(const GArray *opinions) {
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    const char *leader = NULL;
    unsigned most = 0;
    EACH_IN_ARRAY (const Opinion, opinion, opinions) {
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, opinion->value)) + 1;
        g_hash_table_insert(counts, (void *)opinion->value, GUINT_TO_POINTER(count));
        if (count >= most)
            leader = count > most ? opinion->value : NULL;
        most = MAX(most, count);
    }
    return leader;
}

void fail_dissenters(const GArray *opinions, const char *subject, Check *check) {
    const char *usual = commonest(opinions);
    EACH_IN_ARRAY (const Opinion, opinion, opinions) {
        if (g_strcmp0(opinion->value, usual) == 0)
            continue;
        g_autofree char *place = place_of(opinion);
        check_fail(check, opinion->node->name, "%s: %s is %s; %s%s", place, subject, opinion->value,
                   usual ? "on most it is " : "others differ, and no value is the commonest", usual ?: "");
    }
}

static void add_opinion(GArray *opinions, Opinion opinion, Check *check) {
    if (opinion.value)
        g_array_append_val(opinions, opinion);
    else
        check_unread(check, opinion.node->name);
}

// A setting of every port (Opinion). Nodes that lack it on any are noted as unread.
static GArray *port_opinions(const Surveyed *surveyed, const char *setting, Check *check) {
    GArray *opinions = g_array_new(FALSE, FALSE, sizeof(Opinion));
    EACH (const SurveyedNode, node, surveyed->nodes) {
        unsigned before = opinions->len;
        for (int device = 0; device < SURVEYED_DEVICES; device++)
            if (node->ports[device].exists)
                add_opinion(opinions, (Opinion){node, device, surveyed_setting(node, device, setting)}, check);
        if (opinions->len == before)
            check_unread(check, node->name);
    }
    return opinions;
}

void rule_link_speed(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) speeds = port_opinions(surveyed, SETTING_LINK_SPEED, check);
    fail_dissenters(speeds, "the speed in Mb/s", check);
}

void rule_tls(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) switches = port_opinions(surveyed, SETTING_TLS, check);
    fail_dissenters(switches, "the TLS switch", check);
}

void rule_driver_version(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) versions = g_array_new(FALSE, FALSE, sizeof(Opinion));
    EACH (const SurveyedNode, node, surveyed->nodes)
        add_opinion(versions, (Opinion){node, WHOLE_NODE, surveyed_setting(node, WHOLE_NODE, SETTING_DRIVER_VERSION)},
                    check);
    fail_dissenters(versions, "the driver", check);
}

void rule_device_log_level(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) levels = port_opinions(surveyed, SETTING_DEVICE_LOG_LEVEL, check);
    EACH_IN_ARRAY (const Opinion, level, levels)
        if (strcmp(level->value, "error") != 0 && strcmp(level->value, "null") != 0)
            check_fail(check, level->node->name, "%s device-%d: the log level is %s", level->node->name, level->device,
                       level->value);
}

// Leaving the port to the driver is a choice only if the whole cluster makes it.
void rule_udp_port(const Surveyed *surveyed, Check *check) {
    g_autoptr(GArray) modes = port_opinions(surveyed, SETTING_UDP_PORT_MODE, check);
    bool any_fixed = false;
    EACH_IN_ARRAY (const Opinion, mode, modes)
        any_fixed |= strcmp(mode->value, "unset") != 0 && strcmp(mode->value, "auto") != 0;
    EACH_IN_ARRAY (const Opinion, mode, modes) {
        bool unset = strcmp(mode->value, "unset") == 0;
        if (unset || (any_fixed && strcmp(mode->value, "auto") == 0))
            check_fail(check, mode->node->name, "%s device-%d: the UDP port is %s", mode->node->name, mode->device,
                       unset ? "not set" : "automatic, while others have a fixed one");
    }
}

// `owners` finds the GArray of ports (Opinion) that have an address; `order` owns those arrays.
static void claim_address(GHashTable *owners, GPtrArray *order, Opinion port) {
    GArray *ports = g_hash_table_lookup(owners, port.value);
    if (!ports) {
        ports = g_array_new(FALSE, FALSE, sizeof(Opinion));
        g_hash_table_insert(owners, (void *)port.value, ports);
        g_ptr_array_add(order, ports);
    }
    g_array_append_val(ports, port);
}

// The file counts as well as the port, because it is what the port will get at the next boot.
void rule_addresses(const Surveyed *surveyed, Check *check) {
    g_autoptr(GHashTable) owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) claims = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(4096);
    EACH (const SurveyedNode, node, surveyed->nodes) {
        g_autoptr(GHashTable) conf = surveyed_hccn_conf(node);
        bool any = false;
        for (int device = 0; device < SURVEYED_DEVICES; device++) {
            g_autofree char *key = g_strdup_printf("address_%d", device);
            const char *live = surveyed_setting(node, device, SETTING_DEVICE_IP);
            const char *filed = conf ? g_hash_table_lookup(conf, key) : NULL;
            if (live)
                claim_address(owners, claims, (Opinion){node, device, live});
            if (filed && g_strcmp0(filed, live) != 0)
                claim_address(owners, claims, (Opinion){node, device, g_string_chunk_insert(strings, filed)});
            if (node->ports[device].exists && !live && !filed)
                check_unread(check, node->name);
            any |= live || filed;
        }
        if (!any)
            check_unread(check, node->name);
    }
    EACH (const GArray, ports, claims)
        EACH_IN_ARRAY (const Opinion, port, ports->len > 1 ? ports : NULL)
            check_fail(check, port->node->name, "%s device-%d: %s is given to %u ports", port->node->name, port->device,
                       port->value, ports->len);
}
