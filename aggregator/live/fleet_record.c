#include "aggregator/live/fleet_record.h"

#include "aggregator/live/node_state.h"
#include "aggregator/live/service.h"
#include "aggregator/store/failures.h"
#include "aggregator/store/reports.h"
#include "common/each.h"
#include "common/text.h"

enum { TEXT_BYTES = 600 };

static uint64_t mixed(uint64_t digest, uint64_t part) {
    return digest * 1000003 + part;
}

static uint64_t digest_of_findings(const Report *report) {
    uint64_t digest = mixed(report->crashes->len, g_str_hash(report->log_writer ?: ""));
    EACH_IN_ARRAY (const DriverAlarm, alarm, report->alarms)
        digest = mixed(digest, (uint64_t)alarm->time_us + 1);
    EACH (const Finding, finding, report->findings) {
        const uint64_t parts[] = {finding->state,
                                  finding->blame,
                                  finding->tentative,
                                  g_str_hash(finding->reason),
                                  g_str_hash(finding->code ?: ""),
                                  (uint64_t)finding->since_us};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            digest = mixed(digest, parts[i]);
        EACH_IN_ARRAY (const Place, place, finding->places)
            digest = mixed(digest, g_str_hash(place->name));
    }
    return digest;
}

// node -> its DriverAlarm
// Only an alarm that a verdict has seen goes on record: not one that came and went while the aggregator was down.
static GHashTable *alarms_by_node(const Report *report, Pool *pool) {
    GHashTable *lists = pool_table(pool);
    EACH_IN_ARRAY (const DriverAlarm, alarm, report->alarms) {
        const char *node = pool_string(pool, alarm->node);
        if (!g_hash_table_contains(lists, node))
            g_hash_table_insert(lists, (void *)node, pool_list(pool));
        g_ptr_array_add(g_hash_table_lookup(lists, node), (void *)alarm);
    }
    return lists;
}

static const DriverAlarm *latest_alarm(const GPtrArray *alarms, int device) {
    const DriverAlarm *latest = NULL;
    EACH (const DriverAlarm, alarm, alarms)
        if ((device < 0 || alarm->device == device) && (!latest || alarm->time_us > latest->time_us))
            latest = alarm;
    return latest;
}

static bool is_lone_crash(const Report *report, const Place *place) {
    EACH_IN_ARRAY (const KernelCrash, crash, report->crashes)
        if (!crash->is_widespread && crash->device == place->device && g_str_equal(crash->node, place->node))
            return true;
    return false;
}

// A kill or a hang that showed on one device may be the card's if it keeps happening there, and so may a crashed
// kernel. Any other error of a job says nothing about where it ran.
static bool bears_on_device(const Report *report, const Finding *finding, const Place *place) {
    if (!place->node || place->device >= MOST_NODE_DEVICES || finding->tentative || finding->state < VERDICT_SUSPECTED)
        return false;
    return blame_is_hardware(finding->blame) || (finding->places->len == 1 && place->device >= 0 &&
                                                 (finding->blame == BLAME_UNKNOWN || is_lone_crash(report, place)));
}

static const char *kept(Pool *pool, const char *text) {
    g_autofree char *clean = text_clean(span_of(text), TEXT_BYTES);
    return pool_string(pool, clean);
}

static const char *evidence_at(const Finding *finding, const Place *place) {
    EACH_IN_ARRAY (const Evidence, evidence, finding->evidence)
        if (g_strcmp0(evidence->where, place->name) == 0)
            return evidence->text;
    return finding->evidence->len ? g_array_index(finding->evidence, Evidence, 0).text : "";
}

static bool has_failed_of(const Report *report, const Finding *finding) {
    return !report->ended_cleanly && !g_str_equal(finding->reason, REASON_STANDING_ALARM);
}

static DeviceFailure failure_at(const Report *report, const Finding *finding, const Place *place,
                                const DriverAlarm *alarm, Pool *pool) {
    return (DeviceFailure){
        .node = place->node,
        .device = finding->blame == BLAME_NODE ? -1 : MAX(place->device, -1),
        .time_us = finding->since_us,
        .alarm_us = alarm ? MAX(alarm->time_us, 1) : 0,
        .log_writer = report->log_writer ?: "",
        .has_failed = has_failed_of(report, finding),
        .is_kernel_crash = is_lone_crash(report, place),
        .state = finding->state,
        .blame = finding->blame,
        .reason = finding->reason,
        .code = finding->code ?: "",
        .summary = kept(pool, finding->summary),
        .summary_zh = kept(pool, phrase_chinese(finding->phrases, finding->summary)),
        .evidence = kept(pool, alarm && *alarm->text ? alarm->text : evidence_at(finding, place)),
    };
}

static int weight_of(const DeviceFailure *failure) {
    int blame = failure->blame == BLAME_NETWORK ? 1 : 2 * blame_is_hardware(failure->blame);
    return blame * (VERDICT_CONFIRMED + 1) + (int)failure->state;
}

static int compare_weights(const void *a, const void *b) {
    return weight_of(a) - weight_of(b);
}

// DeviceFailure, without their job and with their times as the report gives them. Of two on one device, the one that
// says more against it comes last, and so is saved over the other.
static GArray *failures_of(const Report *report, Pool *pool) {
    GArray *failures = pool_array(pool, sizeof(DeviceFailure));
    GHashTable *alarms = alarms_by_node(report, pool);
    EACH (const Finding, finding, report->findings) {
        bool may_have_alarm = finding->blame == BLAME_DEVICE || finding->blame == BLAME_NODE;
        EACH_IN_ARRAY (const Place, place, finding->places) {
            if (!bears_on_device(report, finding, place))
                continue;
            const GPtrArray *of_node =
                may_have_alarm ? g_hash_table_lookup(alarms, pool_string(pool, place->node)) : NULL;
            DeviceFailure failure = failure_at(report, finding, place, latest_alarm(of_node, place->device), pool);
            g_array_append_val(failures, failure);
        }
    }
    g_array_sort(failures, compare_weights);
    return failures;
}

typedef struct {
    FleetNode *node;
    int device;
} NamedDevice;

typedef struct {
    const Fleet *fleet;
    GArray *devices; // NamedDevice
} NamedDevices;

static void note_device(const DeviceFailure *failure, void *user) {
    const NamedDevices *named = user;
    NamedDevice device = {fleet_find_node(named->fleet, failure->node), failure->device};
    if (device.node)
        g_array_append_val(named->devices, device);
}

static GArray *devices_named_by(const Fleet *fleet, int64_t job, int attempt) {
    NamedDevices named = {fleet, g_array_new(FALSE, FALSE, sizeof(NamedDevice))};
    store_list_failures_of_attempt(fleet->store, job, attempt, note_device, &named);
    return named.devices;
}

static void review_devices(Fleet *fleet, const GArray *devices, int64_t now_us) {
    EACH_IN_ARRAY (const NamedDevice, each, devices)
        service_review(fleet, each->node, each->device, now_us);
}

static void review_attempt(Fleet *fleet, int64_t job, int attempt, int64_t now_us) {
    g_autoptr(GArray) devices = devices_named_by(fleet, job, attempt);
    review_devices(fleet, devices, now_us);
}

void fleet_record_note_marks(Fleet *fleet, int64_t key, int attempt, int64_t now_us) {
    FleetJob *job = fleet_peek_job(fleet, key);
    if (job)
        job->wrong_attempt = store_last_wrong_attempt(fleet->store, key);
    review_attempt(fleet, key, attempt, now_us);
}

// An old alarm dates from when it was raised, but a job that fails of it fails now.
static void save_failures(Fleet *fleet, const FleetJob *job, const Report *report, const AttemptFigures *attempt,
                          int64_t now_us) {
    g_autoptr(GArray) earlier = devices_named_by(fleet, attempt->job, attempt->attempt);
    if (earlier->len)
        store_withdraw_failures(fleet->store, attempt->job, attempt->attempt);
    g_autoptr(Pool) pool = pool_new();
    const GArray *failures = failures_of(report, pool);
    EACH_IN_ARRAY (DeviceFailure, failure, failures) {
        failure->job = attempt->job;
        failure->attempt = attempt->attempt;
        failure->is_replayed = job->replayed;
        failure->recorded_us = now_us;
        if (!failure->time_us || (failure->has_failed && failure->time_us < attempt->start_us))
            failure->time_us = attempt->fault_us ?: attempt->start_us;
        failure->time_us = MIN(failure->time_us, now_us);
        store_save_failure(fleet->store, failure);
    }
    if (failures->len)
        review_attempt(fleet, attempt->job, attempt->attempt, now_us);
    review_devices(fleet, earlier, now_us);
}

// NULL unless the attempt failed.
static const Finding *cause_of_failure(const Report *report) {
    const Finding *first = report->findings->len ? report->findings->pdata[0] : NULL;
    return first && !first->tentative && has_failed_of(report, first) ? first : NULL;
}

static AttemptFigures figures_of(const FleetJob *job, const Report *report, const AttemptSummary *summary, Pool *pool,
                                 int64_t now_us) {
    const JobRecord *record = &job->record;
    const Finding *cause = cause_of_failure(report);
    AttemptFigures figures = {
        .job = record->key,
        .attempt = summary->number,
        .job_id = pool_printf(pool, "%s%s", record->id, record->run == 1 ? RUN_MARK "1" : ""),
        .job_name = record->name,
        .user = *record->owner || record->uid < 0 ? record->owner : pool_printf(pool, "%lld", (long long)record->uid),
        .start_us = MIN(summary->start_us ?: record->started_us, now_us),
        .nodes = report->nodes->len,
        .npus = summary->ranks,
        .blame = cause ? cause->blame : BLAME_UNKNOWN,
        .cause = cause ? cause->code ?: cause->reason : "",
    };
    int64_t last_us = report->provisional ? now_us : CLAMP(summary->end_us, figures.start_us, now_us);
    figures.end_us = report->provisional ? 0 : last_us;
    if (cause) {
        // An alarm from before the attempt does not say when it failed.
        int64_t since_us = cause->since_us >= figures.start_us ? MIN(cause->since_us, last_us) : last_us;
        figures.fault_us = CLAMP(report->impact.idle_since_us ?: since_us, figures.start_us, since_us);
        figures.detected_us = job->replayed ? 0 : now_us;
    }
    return figures;
}

static void record_attempt(Fleet *fleet, const FleetJob *job, const Report *report, const AttemptSummary *summary,
                           int64_t now_us) {
    const uint64_t parts[] = {report->provisional ? 0 : (uint64_t)summary->end_us,
                              (uint64_t)summary->start_us,
                              report->nodes->len,
                              summary->ranks,
                              report->ended_cleanly,
                              (uint64_t)report->impact.idle_since_us,
                              g_str_hash(job->record.owner),
                              1};
    uint64_t digest = digest_of_findings(report);
    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
        digest = mixed(digest, parts[i]);
    uint64_t *recorded = &g_array_index(job->recorded_attempts, uint64_t, summary->number - 1);
    if (*recorded == digest)
        return;
    *recorded = digest;
    g_autoptr(Pool) pool = pool_new();
    AttemptFigures figures = figures_of(job, report, summary, pool, now_us);
    store_save_attempt(fleet->store, &figures, report->nodes);
    save_failures(fleet, job, report, &figures, now_us);
}

// Late evidence can join two attempts.
static void set_attempt_count(Fleet *fleet, FleetJob *job, unsigned count, int64_t now_us) {
    if (!job->recorded_attempts || job->recorded_attempts->len > count) {
        g_autoptr(GArray) named = devices_named_by(fleet, job->record.key, (int)count + 1);
        store_delete_attempts_after(fleet->store, job->record.key, (int)count);
        review_devices(fleet, named, now_us);
    }
    job->recorded_attempts = job->recorded_attempts ?: g_array_new(FALSE, TRUE, sizeof(uint64_t));
    g_array_set_size(job->recorded_attempts, count);
}

// A launcher may restart the job before any verdict has seen the failure.
void fleet_record_job(Fleet *fleet, FleetJob *job, const Verdict *verdict, int64_t now_us) {
    const GArray *attempts = verdict->report->attempts;
    set_attempt_count(fleet, job, attempts->len, now_us);
    for (unsigned i = 0; i < attempts->len; i++) {
        const Report *report = i < verdict->replaced->len ? verdict->replaced->pdata[i] : verdict->report;
        if (report)
            record_attempt(fleet, job, report, &g_array_index(attempts, AttemptSummary, i), now_us);
    }
}

void fleet_record_evicted(Fleet *fleet, FleetJob *job, const Verdict *verdict, const Report *evicted, int64_t now_us) {
    const GArray *attempts = verdict->report->attempts;
    set_attempt_count(fleet, job, attempts->len, now_us);
    record_attempt(fleet, job, evicted, &g_array_index(attempts, AttemptSummary, evicted->attempt - 1), now_us);
}

static void save_outside_jobs(Fleet *fleet, FleetNode *node, DeviceFailure *failure, int64_t now_us) {
    failure->attempt = failure->time_us;
    failure->time_us = MIN(failure->time_us ?: now_us, now_us);
    failure->recorded_us = now_us;
    failure->has_failed = false;
    store_save_failure(fleet->store, failure);
    service_review(fleet, node, failure->device, now_us);
}

// 0 unless the alarm has outlasted work on its node, and does not count yet.
static int64_t counts_anew_us(const Fleet *fleet, const DriverAlarm *alarm, int64_t now_us) {
    const FleetNode *node = fleet_find_node(fleet, alarm->node);
    int64_t from_us = node ? service_outlasted_us(node, alarm->device, alarm->time_us, now_us) : 0;
    return from_us && node_state_has_driver_fault(node, alarm->device, alarm->code) ? from_us : 0;
}

void fleet_record_lasting_alarms(Fleet *fleet, const Report *report, int64_t now_us) {
    g_autoptr(Pool) pool = NULL;
    const GArray *failures = NULL;
    EACH_IN_ARRAY (const DriverAlarm, alarm, report->alarms) {
        int64_t from_us = counts_anew_us(fleet, alarm, now_us);
        if (!from_us)
            continue;
        failures = failures ?: failures_of(report, pool = pool_new());
        EACH_IN_ARRAY (const DeviceFailure, failure, failures) {
            if (!failure->alarm_us || (failure->device >= 0 && failure->device != alarm->device) ||
                !g_str_equal(failure->node, alarm->node))
                continue;
            DeviceFailure anew = *failure;
            anew.time_us = from_us;
            save_outside_jobs(fleet, fleet_find_node(fleet, alarm->node), &anew, now_us);
        }
    }
}

void fleet_record_idle_node(Fleet *fleet, FleetNode *node, const Report *report, int64_t now_us) {
    uint64_t digest = digest_of_findings(report);
    if (digest == node->recorded_findings)
        return;
    node->recorded_findings = digest;
    g_autoptr(Pool) pool = pool_new();
    const GArray *failures = failures_of(report, pool);
    EACH_IN_ARRAY (DeviceFailure, failure, failures)
        if (blame_is_hardware(failure->blame) && !(failure->alarm_us && store_has_alarm(fleet->store, failure)))
            save_outside_jobs(fleet, node, failure, now_us);
}
