// What ascend-fd's cleaned files say about a server, its devices and its inference instances.
#include "agent/parse/collected/cleaned.h"
#include "agent/parse/collected/facts.h"
#include "agent/parse/collected/hardware.h"

void cleaned_read_addresses(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(json, "device_ip")) {
        LogOrigin device = *origin;
        device.device = facts_id_of(entry->string);
        if (device.device >= 0)
            facts_emit_setting(&device, "device_ip", cJSON_GetStringValue(entry), sink);
    }
    cJSON_ArrayForEach (entry, json_get(json, "device_tls")) {
        g_autoptr(LogOrigin) process = facts_process_origin(origin, facts_id_of(entry->string));
        if (process->pid >= 0)
            facts_emit_setting(process, "tls", cJSON_GetStringValue(entry), sink);
    }
}

static void emit_process_device(const cJSON *info, const LogOrigin *origin, EventSink sink) {
    g_autoptr(LogOrigin) process = facts_process_origin(origin, facts_id_of(info->string));
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.logical_device = facts_id(info, "logic_device_id");
    identity.address = EVENT_STRING(json_string(info, "device_ip", ""));
    Fd__Event event = log_origin_event(process, 0);
    event.device = facts_id(info, "phy_device_id");
    if (event.device < 0)
        event.device = facts_id(info, "device_id");
    event.fact_case = FD__EVENT__FACT_IDENTITY;
    event.identity = &identity;
    if (process->pid >= 0)
        event_emit(sink, &event);
}

// `links` is {local address: [remote addresses]}.
static void emit_kv_links(const cJSON *links, bool pull, const LogOrigin *origin, EventSink sink) {
    const cJSON *local, *remote;
    cJSON_ArrayForEach (local, links) {
        cJSON_ArrayForEach (remote, local) {
            Fd__KvLink link = FD__KV_LINK__INIT;
            link.local_address = local->string;
            link.remote_address = cJSON_GetStringValue(remote);
            link.pull = pull;
            if (!link.local_address || !link.remote_address)
                continue;
            g_autofree char *text = g_strdup_printf("%s from %s to %s failed", pull ? "KV cache pull" : "Link",
                                                    link.local_address, link.remote_address);
            Fd__Event event = log_origin_event(origin, 0);
            event.text = text;
            event.fact_case = FD__EVENT__FACT_KV_LINK;
            event.kv_link = &link;
            event_emit(sink, &event);
        }
    }
}

void cleaned_read_server(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    facts_emit_setting(origin, "container_ip", json_string(json, "container_ip", NULL), sink);
    for (const HardwareKey *key = hardware_keys; key->label; key++)
        facts_emit_setting(origin, key->setting, json_string(json, key->label, NULL), sink);
    const cJSON *info;
    cJSON_ArrayForEach (info, json_get(json, "device_info"))
        emit_process_device(info, origin, sink);
    emit_kv_links(json_get(json, "link_error_info"), false, origin, sink);
    emit_kv_links(json_get(json, "pull_kv_error_info"), true, origin, sink);
}

void cleaned_read_instances(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    const cJSON *members, *address;
    cJSON_ArrayForEach (members, json) {
        g_autoptr(GPtrArray) addresses = g_ptr_array_new();
        cJSON_ArrayForEach (address, members) {
            if (cJSON_IsString(address))
                g_ptr_array_add(addresses, address->valuestring);
        }
        Fd__Instance instance = FD__INSTANCE__INIT;
        instance.name = members->string;
        instance.container_ips = (char **)addresses->pdata;
        instance.n_container_ips = addresses->len;
        Fd__Event event = log_origin_event(origin, 0);
        event.fact_case = FD__EVENT__FACT_INSTANCE;
        event.instance = &instance;
        event_emit(sink, &event);
    }
}
