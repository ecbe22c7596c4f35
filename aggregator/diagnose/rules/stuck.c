// Ranks that stand still outside any collective while the others wait.
#include "aggregator/diagnose/rules/rules.h"

// A rank that was inside a wait when it was reported is no more stuck than its peers.
static bool stands(Attempt *attempt, const Device *device, int64_t time_us, int64_t other_cause_us) {
    if (!device || device->blamed ||
        (device->exit.event && !attempt->cancelled_us && !attempt->gave_up_us && !attempt->running))
        return false;
    if (!time_us)
        return !device->wait.event;
    if (other_cause_us < time_us)
        return false;
    bool was_waiting = device->wait.event && device->wait_began_us < time_us;
    return !was_waiting && !attempt_outlived(attempt, time_us, &attempt->recheck_us) &&
           !(attempt->gave_up_us && time_us > attempt->gave_up_us + STILL_WAITING_US);
}

// Whether hosts have kept saying that they wait for longer than any pause lasts.
static bool has_hung_for_long(Attempt *attempt, int64_t idle_us) {
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        if (event_is_mark(mark->event, FD__MARK__KIND__HOST_WAITING) && mark->time_us > idle_us + LONGEST_PAUSE_US)
            return true;
    return false;
}

void rule_stuck(Attempt *attempt) {
    GHashTable *seen = pool_table(attempt->pool);
    GPtrArray *devices = pool_list(attempt->pool), *reports = pool_list(attempt->pool);
    int64_t other_cause_us = INT64_MAX;
    EACH (const Finding, finding, attempt->report->findings)
        other_cause_us = MIN(other_cause_us, finding->since_us);
    GArray *lists[] = {attempt->heartbeats, attempt->marks};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (unsigned j = 0; j < lists[i]->len; j++) {
            PlacedEvent *report = (void *)(lists[i]->data + (size_t)j * g_array_get_element_size(lists[i]));
            const Fd__Event *event = report->event;
            Device *device = event_is_mark(event, FD__MARK__KIND__IDLE) ? report->device : NULL;
            if (event->fact_case == FD__EVENT__FACT_HEARTBEAT &&
                event->heartbeat->status == FD__HEARTBEAT__STATUS__STUCK)
                device = attempt_resolve(attempt, report->server, event->heartbeat->subject, false);
            if (stands(attempt, device, report->time_us, other_cause_us) && g_hash_table_add(seen, device)) {
                g_ptr_array_add(devices, device);
                g_ptr_array_add(reports, report);
            }
        }
    }
    // A job with nothing to do is idle on most of its ranks. So is an inference instance between requests.
    if (!devices->len || !is_minority(attempt, devices->len) || (attempt->events->is_inference && !attempt->gave_up_us))
        return;
    const PlacedEvent *first = reports->pdata[0];
    bool came_late = ((const Device *)devices->pdata[0])->wait.event != NULL;
    bool made_others_wait = attempt->gave_up_us ||
                            (first->event->fact_case == FD__EVENT__FACT_HEARTBEAT && first->event->heartbeat->summary);
    Charge charge = {"stuck",
                     made_others_wait ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                     ACTION_INVESTIGATE,
                     came_late ? SYMPTOM_WAIT_LATE : SYMPTOM_HEARTBEAT,
                     earliest(attempt->wait_began_us, first->time_us),
                     attempt->running && !made_others_wait && !has_hung_for_long(attempt, first->time_us),
                     STUCK_ADVICE,
                     .by_server = true};
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "stood still outside any collective%s.",
                 came_late          ? " and reached it only after the others had given up"
                 : made_others_wait ? " while the other ranks waited for it"
                                    : "; unless the job was pausing, the other ranks were waiting for it");
    EACH (const PlacedEvent, report, reports)
        finding_cite(attempt, finding, report, NULL);
}

// Before any timeout, the hosts of waiting ranks say that their devices are busy. The one that does not is idle.
void rule_host_waiting(Attempt *attempt) {
    GHashTable *waiting = pool_table(attempt->pool);
    const PlacedEvent *first = NULL, *latest = NULL;
    for (unsigned i = attempt->marks->len; i-- > 0;) {
        const PlacedEvent *mark = &g_array_index(attempt->marks, PlacedEvent, i);
        if (!event_is_mark(mark->event, FD__MARK__KIND__HOST_WAITING) ||
            (first && first->time_us - mark->time_us > STILL_WAITING_US))
            continue;
        latest = latest ? latest : mark;
        first = mark;
        if (latest->time_us - mark->time_us <= STILL_WAITING_US)
            g_hash_table_add(waiting, mark->device);
    }
    if (!latest ||
        (attempt->running ? !attempt_too_early(attempt, latest->time_us, STILL_WAITING_US, &attempt->recheck_us)
                          : attempt->end_us > latest->time_us + STILL_WAITING_US))
        return;
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (Device, device, attempt->devices)
        if (device->observed && device->run->memberships && !g_hash_table_contains(waiting, device))
            g_ptr_array_add(devices, device);
    if (!devices->len || devices->len > g_hash_table_size(waiting))
        return;
    Charge charge = {"stuck",
                     VERDICT_SUSPECTED,
                     ACTION_INVESTIGATE,
                     SYMPTOM_HOST_WAITING,
                     first->time_us,
                     attempt->running && !has_hung_for_long(attempt, first->time_us),
                     STUCK_ADVICE,
                     .by_server = true};
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "seems to stand still: every other rank's host keeps waiting for its device.");
    finding_cite(attempt, finding, latest, NULL);
}
