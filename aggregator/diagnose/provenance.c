#include "aggregator/diagnose/provenance.h"

#include "common/each.h"
#include "common/source.h"

// A replay gives every event a job, and an agent gives none to what it reads about the node.
static bool is_drivers_word(const FaultHit *hit) {
    const Fd__Event *event = hit->event;
    return source_is_driver(event->source) && !*event->job && !*event->process && hit->place.node && hit->entry &&
           hit->entry->action == ACTION_DRAIN_NODE && hit->entry->role != ROLE_WARNING && !hit->stale &&
           !event->fault->cleared && !event->fault->incidental;
}

static void add_alarms(Report *report, const GArray *hits) {
    EACH_IN_ARRAY (const FaultHit, hit, hits) {
        if (!is_drivers_word(hit))
            continue;
        DriverAlarm alarm = {report_keep(report, hit->place.node), hit->place.device, hit->event->time_us,
                             report_keep(report, hit->event->fault->code), report_keep(report, hit->event->text)};
        g_array_append_val(report->alarms, alarm);
    }
}

// A pod chooses its own uid, but not its namespace. Elsewhere a container chooses the names of its users.
static bool goes_by_owner(const Fd__ProcessStart *start) {
    return start->in_pod || start->uid <= 0;
}

static bool is_same_user(const Fd__ProcessStart *a, const Fd__ProcessStart *b) {
    return goes_by_owner(a) ? goes_by_owner(b) && g_str_equal(a->owner, b->owner)
                            : !goes_by_owner(b) && a->uid == b->uid;
}

// Anybody can join a job by taking its id, so every process counts.
static const char *log_writer(Report *report, const Attempt *attempt) {
    const Fd__ProcessStart *first = NULL;
    EACH (const ProcessRun, run, attempt->scope->runs) {
        if (!run->start || (first && !is_same_user(first, run->start->start)))
            return NULL;
        first = run->start->start;
    }
    if (!first || (first->uid < 0 && !*first->owner))
        return NULL;
    return goes_by_owner(first) ? pool_printf(report->pool, "owner %s", first->owner)
                                : pool_printf(report->pool, "uid %lld", (long long)first->uid);
}

// Any user of a node can write to its syslog, and so into the evidence of every job there.
static bool syslog_shows_hardware_fault(const Attempt *attempt) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        if (g_str_equal(hit->event->source, SOURCE_OS) && !g_str_equal(hit->event->file, SOURCE_JOURNAL_FILE) &&
            hit->entry && hit->entry->action == ACTION_DRAIN_NODE)
            return true;
    return false;
}

void provenance_add(Report *report, const Attempt *attempt) {
    if (!report->findings->len)
        return;
    add_alarms(report, attempt->hits);
    add_alarms(report, attempt->earlier_alarms);
    report->log_writer = syslog_shows_hardware_fault(attempt) ? NULL : log_writer(report, attempt);
}
