#include "aggregator/live/service.h"

#include "aggregator/live/node_state.h"
#include "aggregator/live/service_rules.h"
#include "common/each.h"
#include "common/log.h"
#include "common/settings.h"
#include "common/text.h"

enum { SERIAL_BYTES = 128 };
// An agent clears the alarms of a card that has gone within two of its polls.
#define CLEARED_WITHIN_US (120 * US_PER_S)

typedef struct {
    FleetNode *node;
    int64_t now_us;
} MaintenanceLoad;

static void load_maintenance(const ServicePeriod *period, void *user) {
    const MaintenanceLoad *load = user;
    load->node->maintenance =
        (Maintenance){period->until_us > load->now_us, period->from_us, period->until_us, g_strdup(period->reason)};
}

void service_load(Store *store, FleetNode *node, int64_t now_us) {
    node->records = store_load_device_records(store, node->record.name, false);
    store_last_maintenance(store, node->record.name, load_maintenance, &(MaintenanceLoad){node, now_us});
}

const DeviceRecord *service_record(const FleetNode *node, int device) {
    EACH (const DeviceRecord, record, node->records)
        if (record->device == device)
            return record;
    return NULL;
}

static DeviceRecord *add_record(FleetNode *node, int device, int64_t since_us) {
    DeviceRecord *record = g_new(DeviceRecord, 1);
    *record = (DeviceRecord){device,
                             since_us,
                             .serial = g_strdup(""),
                             .service_since_us = since_us,
                             .reason = g_strdup(""),
                             .reason_zh = g_strdup("")};
    g_ptr_array_add(node->records, record);
    return record;
}

static DeviceRecord *record_of(FleetNode *node, int device) {
    return (DeviceRecord *)service_record(node, device) ?: add_record(node, device, 0);
}

static void set_text(char **field, const char *text) {
    g_free(*field);
    *field = g_strdup(text);
}

static void end_period(Store *store, const FleetNode *node, const DeviceRecord *record, const char *who,
                       int64_t now_us) {
    store_end_period(store, &(ServicePeriod){node->record.name, record->device, record->service, .until_us = now_us,
                                             .ended_by = who});
}

static void change_service(Store *store, const FleetNode *node, DeviceRecord *record, Service service, const char *who,
                           int64_t now_us) {
    end_period(store, node, record, who, now_us);
    record->service = service;
    record->service_since_us = now_us;
    if (service != SERVICE_IN)
        store_begin_period(store, &(ServicePeriod){node->record.name, record->device, service, now_us,
                                                   .reason = record->reason, .reason_zh = record->reason_zh});
    g_autofree char *device = record->device < 0 ? g_strdup("") : g_strdup_printf(" device-%d", record->device);
    log_info("%s%s is %s%s%s", node->record.name, device, service_name(service), *record->reason ? ": " : "",
             record->reason);
}

typedef struct {
    Pool *pool;
    GArray *failures;
} CountedFailures;

static void keep_failure(const DeviceFailure *failure, void *user) {
    const CountedFailures *counted = user;
    DeviceFailure copy = *failure;
    const char **texts[] = {&copy.node,    &copy.log_writer, &copy.reason,   &copy.code,
                            &copy.summary, &copy.summary_zh, &copy.evidence, &copy.excuse,
                            &copy.job_id,  &copy.job_name,   &copy.user,     &copy.note};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        *texts[i] = pool_string(counted->pool, *texts[i]);
    g_array_append_val(counted->failures, copy);
}

static void review(Store *store, const FleetNode *node, DeviceRecord *record, const char *who, int64_t now_us) {
    g_autoptr(Pool) pool = pool_new();
    CountedFailures counted = {pool, pool_array(pool, sizeof(DeviceFailure))};
    store_list_counted_failures(store, &(FailureQuery){node->record.name, record->device, record->since_us, INT64_MAX},
                                keep_failure, &counted);
    ServiceVerdict verdict = service_judge(counted.failures, record->released_us, now_us, pool);
    record->fault_us = verdict.cause ? verdict.cause->time_us : 0;
    record->blame = verdict.cause ? verdict.cause->blame : BLAME_UNKNOWN;
    record->evidence_us = verdict.evidence_us;
    record->recheck_us = verdict.recheck_us;
    record->is_repeat_offender = verdict.is_repeat_offender;
    set_text(&record->reason, verdict.reason);
    set_text(&record->reason_zh, phrase_chinese(pool, verdict.reason));
    if (verdict.service != record->service)
        change_service(store, node, record, verdict.service, who, now_us);
    store_save_device_record(store, node->record.name, record);
}

void service_review(Fleet *fleet, FleetNode *node, int device, int64_t now_us) {
    review(fleet->store, node, record_of(node, device), "", now_us);
    fleet->has_new_failures = true;
}

// What was logged during the work, such as the alarms of a reset, says nothing about the node after it.
static void end_maintenance(Fleet *fleet, FleetNode *node, int64_t now_us) {
    node->maintenance.is_on = false;
    node_state_drop_logged_faults(fleet->store, node, -1, now_us);
    verdict_outdate(&node->verdict, now_us);
    EACH (JobPart, part, node->parts)
        if (part->open && part->job->record.end == JOB_RUNNING)
            verdict_outdate(&part->job->verdict, now_us);
}

// Failures on other nodes can show that its own was not its fault.
static bool may_have_shared_cause(const DeviceRecord *record, int64_t now_us) {
    return (record->blame == BLAME_NETWORK || record->blame == BLAME_NODE) &&
           now_us - record->service_since_us < US_PER_HOUR;
}

void service_tick(Fleet *fleet, int64_t now_us) {
    EACH (FleetNode, node, fleet->nodes) {
        if (node->maintenance.is_on && now_us >= node->maintenance.until_us)
            end_maintenance(fleet, node, now_us);
        EACH (DeviceRecord, record, node->records)
            if ((record->recheck_us && record->recheck_us <= now_us) ||
                (fleet->has_new_failures && may_have_shared_cause(record, now_us)))
                review(fleet->store, node, record, "", now_us);
    }
    fleet->has_new_failures = false;
}

// An alarm that still stands is older than the release. It takes the node out again only if a job fails of it, or the
// agent reports it anew.
void service_release(Fleet *fleet, FleetNode *node, const char *who, int64_t now_us) {
    if (node->maintenance.is_on) {
        store_end_period(fleet->store, &(ServicePeriod){node->record.name, -1, SERVICE_MAINTENANCE, .until_us = now_us,
                                                        .ended_by = who});
        node->maintenance.until_us = now_us;
    }
    end_maintenance(fleet, node, now_us);
    EACH (DeviceRecord, record, node->records) {
        record->released_us = now_us;
        review(fleet->store, node, record, who, now_us);
    }
}

void service_maintain(Fleet *fleet, FleetNode *node, int64_t until_us, const char *note, int64_t now_us) {
    Maintenance *maintenance = &node->maintenance;
    bool is_on = maintenance->is_on;
    char *kept_note = g_strdup(is_on && !*note ? maintenance->note : note);
    g_free(maintenance->note);
    *maintenance = (Maintenance){true, is_on ? maintenance->from_us : now_us, until_us, kept_note};
    (is_on ? store_move_maintenance : store_begin_period)(
        fleet->store, &(ServicePeriod){node->record.name, -1, SERVICE_MAINTENANCE, maintenance->from_us, until_us,
                                       kept_note, kept_note, ""});
}

// `at_us` parts the old card's failures from the new one's. A record belongs to its slot, so a card that comes from
// another slot brings none along.
static DeviceRecord *replace(Fleet *fleet, FleetNode *node, DeviceRecord *old, const char *who, int64_t at_us,
                             int64_t now_us) {
    int device = old->device;
    end_period(fleet->store, node, old, who, now_us);
    at_us = old->retired_us = MAX(at_us, old->since_us + 1);
    store_save_device_record(fleet->store, node->record.name, old);
    g_ptr_array_remove(node->records, old);
    node_state_drop_logged_faults(fleet->store, node, device, now_us);
    log_info("%s device-%d has a new record: %s", node->record.name, device, who);
    return add_record(node, device, at_us);
}

void service_replace(Fleet *fleet, FleetNode *node, int device, const char *who, int64_t now_us) {
    DeviceRecord *record = replace(fleet, node, record_of(node, device), who, now_us, now_us);
    store_save_device_record(fleet->store, node->record.name, record);
}

void service_note_serial(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us) {
    if (event->fact_case != FD__EVENT__FACT_SETTING || !g_str_equal(event->setting->name, SETTING_DEVICE_SERIAL) ||
        event->device < 0 || event->device >= MOST_NODE_DEVICES || !*event->setting->value)
        return;
    g_autofree char *serial = text_clean(span_of(event->setting->value), SERIAL_BYTES);
    DeviceRecord *record = record_of(node, event->device);
    if (g_str_equal(record->serial, serial))
        return;
    if (*record->serial)
        record = replace(fleet, node, record, "a new serial number", MIN(event->time_us ?: now_us, now_us), now_us);
    set_text(&record->serial, serial);
    review(fleet->store, node, record, "", now_us);
}

int64_t service_outlasted_us(const FleetNode *node, int device, int64_t alarm_us, int64_t now_us) {
    const Maintenance *maintenance = &node->maintenance;
    const DeviceRecord *record = service_record(node, device) ?: service_record(node, -1);
    if (!record || record->service == SERVICE_OUT || record->released_us >= alarm_us || maintenance->is_on)
        return 0;
    if (alarm_us >= record->since_us)
        return alarm_us >= maintenance->from_us && alarm_us < maintenance->until_us ? maintenance->until_us : 0;
    bool is_heard = node->heard && !node->record.silent;
    int64_t due_us = record->since_us + CLEARED_WITHIN_US;
    if (!is_heard || now_us < MAX(due_us, node->heard_since_us + CLEARED_WITHIN_US))
        return 0;
    return due_us >= maintenance->from_us ? MAX(due_us, maintenance->until_us) : due_us;
}

static void take_worse(ServiceState *state, const DeviceRecord *record) {
    if (record->service > state->service ||
        (record->service && record->service == state->service && record->service_since_us < state->since_us))
        *state = (ServiceState){record->service, record->service_since_us, record};
    else if (!state->service)
        state->since_us = MAX(state->since_us, record->service_since_us);
}

// `device` is NULL for all.
static ServiceState worst_of(const FleetNode *node, const int *device) {
    if (node->maintenance.is_on)
        return (ServiceState){SERVICE_MAINTENANCE, node->maintenance.from_us, NULL};
    ServiceState state = {SERVICE_IN, node->maintenance.until_us, NULL};
    EACH (const DeviceRecord, record, node->records)
        if (!device || record->device == *device || record->device < 0)
            take_worse(&state, record);
    return state;
}

ServiceState service_of_device(const FleetNode *node, int device) {
    return worst_of(node, &device);
}

ServiceState service_of_node(const FleetNode *node) {
    return worst_of(node, NULL);
}
