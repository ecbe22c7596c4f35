#include "agent/parse/collected/cleaned.h"

#include "agent/parse/collected/hardware.h"
#include "agent/parse/collected/layout.h"
#include "common/event_json.h"
#include "common/limits.h"
#include "common/text.h"

static void emit_fault(const char *code, const cJSON *record, const LogOrigin *file, EventSink sink) {
    static const char *const captured[] = {"error_code", "module"};
    Fd__Variable variables[G_N_ELEMENTS(captured)], *attributes[G_N_ELEMENTS(captured)];
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(json_string(record, "event_code", code));
    // ascend-fd has already dropped what lay outside the job's time.
    fault.during_job = true;
    fault.attributes = attributes;
    for (size_t i = 0; i < G_N_ELEMENTS(captured); i++) {
        fd__variable__init(&variables[i]);
        variables[i].name = EVENT_STRING(captured[i]);
        variables[i].value = EVENT_STRING(json_string(record, captured[i], NULL));
        if (variables[i].value)
            attributes[fault.n_attributes++] = &variables[i];
    }

    LogOrigin origin = *file;
    origin.source = json_string(record, "type", "");
    origin.file = json_string(record, "source_file", file->file);
    origin.device = json_id(record, "source_device");
    g_autofree char *key_log = text_clean(span_of(json_string(record, "key_info", "")), LIMIT_KEY_LOG_BYTES);
    // ascend-fd dates a line that has no year in 1900. That says nothing about its order, and reads as no time.
    Fd__Event event = log_origin_event(&origin, json_utc(record, "occur_time"));
    event.text = key_log;
    if (fault.code)
        emit_fact(sink, event, &fault.base);
}

static void emit_faults(const char *code, const cJSON *records, const LogOrigin *origin, EventSink sink) {
    const cJSON *record;
    cJSON_ArrayForEach (record, records) {
        if (cJSON_IsObject(record))
            emit_fault(code, record, origin, sink);
    }
}

static void emit_versions(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    const cJSON *member;
    cJSON_ArrayForEach (member, json) {
        if (g_str_has_suffix(member->string, "_version") && !g_str_equal(member->string, "parse_version"))
            log_origin_emit_setting(origin, member->string, cJSON_GetStringValue(member), sink);
    }
}

void cleaned_read_faults(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    emit_versions(json, origin, sink);
    const cJSON *records;
    cJSON_ArrayForEach (records, json)
        emit_faults(records->string, records, origin, sink);
}

void cleaned_read_causes(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    emit_versions(json, origin, sink);
    const cJSON *device, *cause;
    cJSON_ArrayForEach (device, json_get(json, "response")) {
        cJSON_ArrayForEach (cause, json_get(device, "root_causes"))
            emit_faults(cause->string, json_get(cause, "events_attribute"), origin, sink);
    }
}

void cleaned_read_addresses(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(json, "device_ip")) {
        LogOrigin device = *origin;
        device.device = span_id(span_of(entry->string));
        if (device.device >= 0)
            log_origin_emit_setting(&device, "device_ip", cJSON_GetStringValue(entry), sink);
    }
    cJSON_ArrayForEach (entry, json_get(json, "device_tls")) {
        g_autoptr(LogOrigin) process = layout_process_origin(origin, span_id(span_of(entry->string)));
        if (process->pid >= 0)
            log_origin_emit_setting(process, "tls", cJSON_GetStringValue(entry), sink);
    }
}

static void emit_process_device(const cJSON *info, const LogOrigin *origin, EventSink sink) {
    g_autoptr(LogOrigin) process = layout_process_origin(origin, span_id(span_of(info->string)));
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.logical_device = json_id(info, "logic_device_id");
    identity.address = EVENT_STRING(json_string(info, "device_ip", ""));
    Fd__Event event = log_origin_event(process, 0);
    event.device = json_id(info, "phy_device_id");
    if (event.device < 0)
        event.device = json_id(info, "device_id");
    if (process->pid >= 0)
        emit_fact(sink, event, &identity.base);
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
            emit_fact(sink, event, &link.base);
        }
    }
}

void cleaned_read_server(const cJSON *json, const LogOrigin *origin, EventSink sink) {
    log_origin_emit_setting(origin, "container_ip", json_string(json, "container_ip", NULL), sink);
    for (const HardwareKey *key = hardware_keys; key->label; key++)
        log_origin_emit_setting(origin, key->setting, json_string(json, key->label, NULL), sink);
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
        emit_fact(sink, log_origin_event(origin, 0), &instance.base);
    }
}
