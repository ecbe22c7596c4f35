#include "aggregator/live/node_state.h"

#include "common/each.h"
#include "common/settings.h"

enum { MOST_STANDING = 1024 };

typedef struct {
    int64_t serial, time_us;
    int64_t expiry_us; // 0 for never
    int device;
    bool is_trouble;
    GBytes *packed; // a fraction of the size of the event
} StandingEvent;

static void standing_free(StandingEvent *standing) {
    g_bytes_unref(standing->packed);
    g_free(standing);
}

static Fd__Event *unpack(const StandingEvent *standing) {
    return event_unpack(g_bytes_get_data(standing->packed, NULL), g_bytes_get_size(standing->packed));
}

static int64_t expiry_of(const Fd__Event *event, int64_t now_us) {
    int64_t stands_us = fact_policy(event)->stands_us;
    int64_t since_us = event->time_us ? MIN(MAX(event->time_us, event->last_us), now_us) : now_us;
    return stands_us == FACT_FOREVER ? 0 : since_us + stands_us;
}

static void note_expiry(FleetNode *node, int64_t expiry_us) {
    if (expiry_us && (!node->expiry_us || expiry_us < node->expiry_us))
        node->expiry_us = expiry_us;
}

// Takes over the subject, and returns the packed event.
static GBytes *keep(FleetNode *node, char *subject, StoredEvent stored, int64_t now_us) {
    const Fd__Event *event = stored.event;
    StandingEvent *standing = g_new(StandingEvent, 1);
    *standing = (StandingEvent){
        .serial = stored.serial,
        .time_us = event->time_us,
        .expiry_us = expiry_of(event, now_us),
        .device = event->device,
        .is_trouble = fact_policy(event)->is_trouble,
        .packed = event_pack(event),
    };
    g_hash_table_replace(node->state, subject, standing);
    note_expiry(node, standing->expiry_us);
    verdict_outdate(&node->verdict, now_us);
    return standing->packed;
}

typedef struct {
    FleetNode *node;
    int64_t now_us;
} StateLoad;

static void load_event(StoredEvent stored, void *user) {
    const StateLoad *load = user;
    char *subject = fact_subject(stored.event);
    if (subject)
        keep(load->node, subject, stored, load->now_us);
}

void node_state_load(Store *store, FleetNode *node, int64_t now_us) {
    node->state = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)standing_free);
    node->is_damaged = !store_list_evidence(store, node->record.key, load_event, &(StateLoad){node, now_us});
}

// A line about a process, or about a device while a job had it, is that job's affair and ends with it. What the
// driver reports stands until it is cleared.
static bool belongs_to_a_job(const FleetNode *node, const Fd__Event *event) {
    const FactPolicy *policy = fact_policy(event);
    if (!policy->is_trouble || policy->stands_us == FACT_FOREVER)
        return false;
    EACH (const JobPart, part, node->parts)
        if (!part->open && part->job->watched && event->time_us <= part->left_us)
            return true;
    return event->pid >= 0 || fleet_device_job(node, event->device);
}

// `subject` may be NULL.
static void forget(Store *store, FleetNode *node, const char *subject) {
    const StandingEvent *standing = subject ? g_hash_table_lookup(node->state, subject) : NULL;
    if (!standing)
        return;
    store_remove_event(store, node->record.key, standing->serial);
    g_hash_table_remove(node->state, subject);
}

bool node_state_is_restated(const FleetNode *node, const Fd__Event *event) {
    g_autofree char *subject = event->fact_case == FD__EVENT__FACT_SETTING ? fact_subject(event) : NULL;
    const StandingEvent *standing = subject ? g_hash_table_lookup(node->state, subject) : NULL;
    g_autoptr(Fd__Event) known = standing ? unpack(standing) : NULL;
    return known && g_str_equal(known->setting->value, event->setting->value);
}

void node_state_note(Store *store, FleetNode *node, StoredEvent stored, int64_t now_us) {
    g_autofree char *subject = fact_subject(stored.event);
    if (!subject || belongs_to_a_job(node, stored.event))
        return;
    const StandingEvent *old = g_hash_table_lookup(node->state, subject);
    int64_t time_us = stored.event->time_us;
    // An old time from the future is a clock that has been stepped back since.
    bool superseded = old && time_us && time_us < old->time_us && old->time_us <= now_us;
    if (superseded || (!old && g_hash_table_size(node->state) >= MOST_STANDING))
        return;
    g_autofree char *ended = fact_ended_subject(stored.event);
    forget(store, node, ended);
    forget(store, node, subject);
    store_add_event(store, node->record.key, stored, keep(node, g_steal_pointer(&subject), stored, now_us));
}

void node_state_expire(Store *store, FleetNode *node, int64_t now_us) {
    if (!node->expiry_us || now_us < node->expiry_us)
        return;
    node->expiry_us = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, node->state);
    for (StandingEvent *standing; g_hash_table_iter_next(&all, NULL, (void **)&standing);) {
        if (!standing->expiry_us || now_us < standing->expiry_us) {
            note_expiry(node, standing->expiry_us);
            continue;
        }
        store_remove_event(store, node->record.key, standing->serial);
        g_hash_table_iter_remove(&all);
        verdict_outdate(&node->verdict, now_us);
    }
}

void node_state_drop_logged_faults(Store *store, FleetNode *node, int device, int64_t now_us) {
    EACH_VALUE (StandingEvent, standing, node->state)
        if (standing->is_trouble && standing->expiry_us && (device < 0 || standing->device == device))
            node->expiry_us = standing->expiry_us = now_us;
    node_state_expire(store, node, now_us);
}

// It has no time, since a gap from before a job's start is not the job's.
static void visit_driver_gap(StoredEvent setting, StoredEventFn visit, void *user) {
    Fd__Event event = event_with_gap(*setting.event, EVENT_GAP(setting.event->setting->value));
    event.time_us = event.wall_us = 0;
    if (*event.gap->reason)
        visit((StoredEvent){setting.serial, &event}, user);
}

void node_state_each(const FleetNode *node, StoredEventFn visit, void *user) {
    EACH_VALUE (const StandingEvent, standing, node->state) {
        g_autoptr(Fd__Event) event = unpack(standing);
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, SETTING_DRIVER_GAP))
            visit_driver_gap((StoredEvent){standing->serial, event}, visit, user);
        else
            visit((StoredEvent){standing->serial, event}, user);
    }
}

// The event that stands on the subject of `wanted`, or NULL.
static Fd__Event *find_standing(const FleetNode *node, const Fd__Event *wanted) {
    g_autofree char *subject = fact_subject(wanted);
    const StandingEvent *standing = g_hash_table_lookup(node->state, subject);
    return standing ? unpack(standing) : NULL;
}

bool node_state_has_driver_fault(const FleetNode *node, int device, const char *code) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(code);
    Fd__Event wanted = FD__EVENT__INIT;
    wanted.device = device;
    wanted.fact_case = FD__EVENT__FACT_FAULT;
    wanted.fault = &fault;
    g_autoptr(Fd__Event) event = find_standing(node, &wanted);
    return event && fact_kind(event) == FACT_DRIVER_FAULT;
}

char *node_state_driver_gap(const FleetNode *node) {
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(SETTING_DRIVER_GAP);
    Fd__Event wanted = FD__EVENT__INIT;
    wanted.fact_case = FD__EVENT__FACT_SETTING;
    wanted.setting = &setting;
    g_autoptr(Fd__Event) event = find_standing(node, &wanted);
    return event && *event->setting->value ? g_strdup(event->setting->value) : NULL;
}

uint64_t node_state_devices(const FleetNode *node) {
    uint64_t devices = 0;
    EACH_VALUE (const StandingEvent, standing, node->state)
        devices |= device_bit(standing->device);
    return devices;
}

bool node_state_has_idle_trouble(const FleetNode *node) {
    EACH_VALUE (const StandingEvent, standing, node->state)
        if (standing->is_trouble && !fleet_device_job(node, standing->device))
            return true;
    return false;
}
