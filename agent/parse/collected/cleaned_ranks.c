// Who each process of rc-parser.json is, and the moments in its life.
#include "agent/parse/collected/cleaned.h"
#include "agent/parse/collected/cleaned_record.h"
#include "agent/parse/collected/facts.h"
#include "agent/parse/plog/hccl.h"
#include "common/walltime.h"

int64_t cleaned_time(const cJSON *object, const char *key) {
    Span text = span_of(json_string(object, key, ""));
    return span_starts(text, "9999") ? 0 : MAX(walltime_parse(text, NULL), 0);
}

Fd__Event cleaned_record_event(CleanedRecord *record, int64_t wall_us) {
    Fd__Event event = log_origin_event(record->origin, wall_us);
    event.offset = record->offset++;
    event.thread = record->thread;
    return event;
}

static void emit_identity(CleanedRecord *record, Fd__Identity *identity, int64_t wall_us) {
    record->thread++;
    Fd__Event event = cleaned_record_event(record, wall_us);
    event.device = facts_id(json_get(record->json, "base"), "phy_device_id");
    event.fact_case = FD__EVENT__FACT_IDENTITY;
    event.identity = identity;
    event_emit(record->sink, &event);
}

static Fd__Identity membership(Fd__Identity__Step step, const char *name) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = step;
    if (name && !g_str_equal(name, CLEANED_UNNAMED))
        identity.comm = EVENT_STRING(name);
    if (hccl_is_generated_id(span_of(identity.comm)))
        identity.generated_id = identity.comm;
    return identity;
}

static void emit_membership(CleanedRecord *record, const cJSON *entry, int64_t wall_us) {
    // Not READY: the record does not say when the members met, and that moment is what clocks are compared by.
    Fd__Identity identity = membership(FD__IDENTITY__STEP__JOINING, entry->string);
    identity.rank = facts_id(entry, "rank_id");
    identity.size = facts_id(entry, "rank_num") ?: -1;
    if (identity.rank >= 0)
        emit_identity(record, &identity, wall_us);
    const cJSON *plane;
    cJSON_ArrayForEach (plane, json_get(entry, "eid_plane_list")) {
        Fd__Identity port = FD__IDENTITY__INIT;
        port.address = EVENT_STRING(json_string(plane, "eid", ""));
        emit_identity(record, &port, wall_us);
    }
}

static bool has_identity(const cJSON *base) {
    return facts_id(base, "phy_device_id") >= 0 || facts_id(base, "logic_device_id") >= 0 ||
           cJSON_GetArraySize(json_get(base, "rank_map")) > 0;
}

static void emit_identities(CleanedRecord *record, const cJSON *base, int64_t wall_us) {
    g_autofree char *server = g_strdup(json_string(base, "server_id", ""));
    Fd__Identity device = FD__IDENTITY__INIT;
    device.server = g_strdelimit(server, "%", '\0');
    device.logical_device = facts_id(base, "logic_device_id");
    device.address = EVENT_STRING(json_string(base, "device_ip", ""));
    device.vnic_address = EVENT_STRING(json_string(base, "vNic_ip", ""));
    if (has_identity(base) || *device.server || *device.address)
        emit_identity(record, &device, wall_us);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(base, "root_list")) {
        Fd__Identity root = membership(FD__IDENTITY__STEP__ROOT, cJSON_GetStringValue(entry));
        emit_identity(record, &root, wall_us);
    }
    cJSON_ArrayForEach (entry, json_get(base, "rank_map"))
        emit_membership(record, entry, wall_us);
}

static void emit_settings(const CleanedRecord *record, const cJSON *base) {
    facts_emit_setting(record->origin, "tls", json_string(record->json, "tls_status", NULL), record->sink);
    const cJSON *limits = json_get(base, "timeout_param"), *limit;
    cJSON_ArrayForEach (limit, limits) {
        int number = limit->string ? facts_id(limits, limit->string) : -1;
        if (number < 0)
            continue;
        g_autofree char *name = g_strconcat("HCCL_", limit->string, NULL);
        g_autofree char *value = g_strdup_printf("%d", number);
        facts_emit_setting(record->origin, name, value, record->sink);
    }
}

static void emit_mark(CleanedRecord *record, Fd__Mark__Kind kind, const char *time_key) {
    Fd__Mark mark = FD__MARK__INIT;
    mark.kind = kind;
    Fd__Event event = cleaned_record_event(record, cleaned_time(record->json, time_key));
    event.fact_case = FD__EVENT__FACT_MARK;
    event.mark = &mark;
    if (event.wall_us)
        event_emit(record->sink, &event);
}

static void emit_marks(CleanedRecord *record, const cJSON *base) {
    static const char resumed[] = "start_resumable_training_time";
    emit_mark(record, FD__MARK__KIND__ACTIVE, "start_train_time");
    emit_mark(record, FD__MARK__KIND__ACTIVE, "end_train_time");
    emit_mark(record, FD__MARK__KIND__RESUME, "recovery_success_time");
    emit_mark(record, FD__MARK__KIND__HOST_WAITING, "lagging_time");
    if (has_identity(base)) {
        emit_mark(record, FD__MARK__KIND__RESUME, resumed);
    } else if (cleaned_time(record->json, resumed)) {
        // It started a second time and never said who it is.
        emit_mark(record, FD__MARK__KIND__START, "start_train_time");
        emit_mark(record, FD__MARK__KIND__START, resumed);
    }
}

void cleaned_read_ranks(const cJSON *json, Catalog *catalog, const LogOrigin *origin, EventSink sink) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json) {
        g_autoptr(LogOrigin) process = facts_process_origin(origin, facts_id_of(entry->string));
        if (process->pid < 0 || !cJSON_IsObject(entry))
            continue;
        CleanedRecord record = {.json = entry, .origin = process, .sink = sink};
        const cJSON *base = json_get(entry, "base");
        emit_identities(&record, base, cleaned_time(entry, "start_train_time"));
        emit_settings(&record, base);
        emit_marks(&record, base);
        cleaned_record_read_errors(&record, catalog);
    }
}
