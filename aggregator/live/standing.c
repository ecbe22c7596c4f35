#include "aggregator/live/standing.h"

#include "aggregator/live/internal.h"
#include "common/settings.h"
#include "common/source.h"

enum { MOST_STANDING = 1024 };
// Never sent as cleared, since it stays evidence for the job that it hit. It stands until the port is up.
#define LINK_DOWN_CODE "Comp_Network_Custom_01"
// A job that restarts must still learn that the fault of its last attempt is over.
#define CLEARED_FAULT_US (US_PER_S * 24 * 3600)

typedef struct {
    int64_t serial, time_us;
    int64_t expiry_us; // 0 for never
    int device;
    bool is_trouble;
    GBytes *packed; // a fraction of the size of the event
} Standing;

static void standing_free(Standing *standing) {
    g_bytes_unref(standing->packed);
    g_free(standing);
}

static char *fault_subject(int device, const char *code) {
    return g_strdup_printf("f%d %s", device, code);
}

static char *setting_subject(int device, const char *name) {
    return g_strdup_printf("s%d %s", device, name);
}

// What the event is the latest word on; NULL if it does not stand.
static char *subject_of(const Fd__Event *event) {
    switch (event->fact_case) {
    case FD__EVENT__FACT_SETTING:
        return setting_subject(event->device, event->setting->name);
    case FD__EVENT__FACT_PORT:
        return g_strdup_printf("p%d", event->device);
    case FD__EVENT__FACT_FAULT:
        return fault_subject(event->device, event->fault->code);
    default:
        return NULL;
    }
}

static bool is_logged_fault(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_FAULT && !event->fault->cleared &&
           !g_str_equal(event->source, SOURCE_NPU_INFO);
}

static int64_t expiry_of(const Fd__Event *event, int64_t now_us) {
    int64_t since_us = event->time_us ? MIN(MAX(event->time_us, event->last_us), now_us) : now_us;
    if (is_logged_fault(event))
        return since_us + STANDING_LOGGED_FAULT_US;
    return event->fact_case == FD__EVENT__FACT_FAULT && event->fault->cleared ? since_us + CLEARED_FAULT_US : 0;
}

static void note_expiry(FleetNode *node, int64_t expiry_us) {
    if (expiry_us && (!node->expiry_us || expiry_us < node->expiry_us))
        node->expiry_us = expiry_us;
}

static void keep(FleetNode *node, char *subject, Filed filed, int64_t now_us) {
    const Fd__Event *event = filed.event;
    Standing *standing = g_new(Standing, 1);
    *standing = (Standing){
        .serial = filed.serial,
        .time_us = event->time_us,
        .expiry_us = expiry_of(event, now_us),
        .device = event->device,
        .is_trouble = (event->fact_case == FD__EVENT__FACT_PORT && !event->port->up) ||
                      (event->fact_case == FD__EVENT__FACT_FAULT && !event->fault->cleared),
        .packed = event_pack(event),
    };
    g_hash_table_replace(node->standing, subject, standing);
    note_expiry(node, standing->expiry_us);
    assessment_outdate(&node->assessment, now_us);
}

typedef struct {
    FleetNode *node;
    int64_t now_us;
} Load;

static void load_event(Filed filed, void *user) {
    const Load *load = user;
    char *subject = subject_of(filed.event);
    if (subject)
        keep(load->node, subject, filed, load->now_us);
}

void standing_load(const Archive *archive, FleetNode *node, int64_t now_us) {
    node->standing = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)standing_free);
    archive->each_event(archive->self, node->record.key, load_event, &(Load){node, now_us});
}

// A line about a process, or about a device while a job had it, is that job's affair and ends with it.
static bool belongs_to_a_job(const FleetNode *node, const Fd__Event *event) {
    if (!is_logged_fault(event))
        return false;
    for (unsigned i = 0; i < node->presences->len; i++) {
        const Presence *presence = node->presences->pdata[i];
        if (!presence->open && presence->job->watched && event->time_us <= presence->left_us)
            return true;
    }
    return event->pid >= 0 || fleet_device_job(node, event->device);
}

static void end_link_fault(const Archive *archive, FleetNode *node, const Fd__Event *port_up) {
    g_autofree char *subject = fault_subject(port_up->device, LINK_DOWN_CODE);
    const Standing *fault = g_hash_table_lookup(node->standing, subject);
    if (!fault)
        return;
    archive->unfile(archive->self, node->record.key, fault->serial);
    g_hash_table_remove(node->standing, subject);
}

void standing_note(const Archive *archive, FleetNode *node, Filed filed, int64_t now_us) {
    g_autofree char *subject = subject_of(filed.event);
    if (!subject || belongs_to_a_job(node, filed.event))
        return;
    const Standing *old = g_hash_table_lookup(node->standing, subject);
    int64_t time_us = filed.event->time_us;
    // An old time from the future is a clock that has been stepped back since.
    bool superseded = old && time_us && time_us < old->time_us && old->time_us <= now_us;
    if (superseded || (!old && g_hash_table_size(node->standing) >= MOST_STANDING))
        return;
    if (old)
        archive->unfile(archive->self, node->record.key, old->serial);
    archive->file(archive->self, node->record.key, filed);
    keep(node, g_steal_pointer(&subject), filed, now_us);
    if (filed.event->fact_case == FD__EVENT__FACT_PORT && filed.event->port->up)
        end_link_fault(archive, node, filed.event);
}

void standing_expire(const Archive *archive, FleetNode *node, int64_t now_us) {
    if (!node->expiry_us || now_us < node->expiry_us)
        return;
    node->expiry_us = 0;
    GHashTableIter all;
    g_hash_table_iter_init(&all, node->standing);
    for (Standing *standing; g_hash_table_iter_next(&all, NULL, (void **)&standing);) {
        if (!standing->expiry_us || now_us < standing->expiry_us) {
            note_expiry(node, standing->expiry_us);
            continue;
        }
        archive->unfile(archive->self, node->record.key, standing->serial);
        g_hash_table_iter_remove(&all);
        assessment_outdate(&node->assessment, now_us);
    }
}

static Fd__Event *unpack(const Standing *standing) {
    return event_unpack(g_bytes_get_data(standing->packed, NULL), g_bytes_get_size(standing->packed));
}

// It has no time, since a gap from before a job's start is not the job's.
static void visit_driver_gap(Filed setting, FiledFn visit, void *user) {
    Fd__Gap gap = FD__GAP__INIT;
    gap.reason = setting.event->setting->value;
    Fd__Event event = *setting.event;
    event.time_us = event.wall_us = 0;
    event.fact_case = FD__EVENT__FACT_GAP;
    event.gap = &gap;
    if (*gap.reason)
        visit((Filed){setting.serial, &event}, user);
}

void standing_each(const FleetNode *node, FiledFn visit, void *user) {
    GHashTableIter all;
    g_hash_table_iter_init(&all, node->standing);
    for (Standing *standing; g_hash_table_iter_next(&all, NULL, (void **)&standing);) {
        g_autoptr(Fd__Event) event = unpack(standing);
        if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, SETTING_DRIVER_GAP))
            visit_driver_gap((Filed){standing->serial, event}, visit, user);
        else
            visit((Filed){standing->serial, event}, user);
    }
}

char *standing_driver_gap(const FleetNode *node) {
    g_autofree char *subject = setting_subject(-1, SETTING_DRIVER_GAP);
    const Standing *standing = g_hash_table_lookup(node->standing, subject);
    g_autoptr(Fd__Event) event = standing ? unpack(standing) : NULL;
    return event && *event->setting->value ? g_strdup(event->setting->value) : NULL;
}

static gboolean is_idle_trouble(G_GNUC_UNUSED void *subject, void *value, void *node) {
    const Standing *standing = value;
    return standing->is_trouble && !fleet_device_job(node, standing->device);
}

typedef struct {
    const FleetNode *node;
    Job *engine;
} Idle;

static void add_if_idle(Filed filed, void *user) {
    const Idle *idle = user;
    if (!fleet_device_job(idle->node, filed.event->device))
        job_add(idle->engine, filed.event);
}

Job *fleet_idle_engine(const FleetNode *node) {
    if (!g_hash_table_find(node->standing, is_idle_trouble, (void *)node))
        return NULL;
    Idle idle = {node, job_new(node->record.name)};
    standing_each(node, add_if_idle, &idle);
    return idle.engine;
}
