// Ranks that stand still outside any collective while the others wait.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"
#include "aggregator/diagnose/rules/silence.h"

// A line that says that a device stands still.
typedef struct {
    const PlacedEvent *line;
    Device *device;
} IdleReport;

// When a host last said, by this mark or a repeat of it, that it waits for its device; 0 for any other mark.
static int64_t waiting_until(const PlacedEvent *mark) {
    const Fd__Event *event = mark->event;
    return event_is_mark(event, FD__MARK__KIND__HOST_WAITING) ? mark->time_us + MAX(event->last_us - event->time_us, 0)
                                                              : 0;
}

// It may be a pause, until hosts have kept saying that they wait for longer than any pause lasts.
static int64_t held_while_pause(const Attempt *attempt, int64_t idle_us) {
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        if (waiting_until(mark) > idle_us + LONGEST_PAUSE_US)
            return 0;
    return INT64_MAX;
}

static void blame_idle(const Attempt *attempt, const GPtrArray *reports, Candidates *out) {
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new(), lines = g_ptr_array_new();
    EACH (const IdleReport, report, reports) {
        if (g_hash_table_add(listed, report->device)) {
            g_ptr_array_add(devices, report->device);
            g_ptr_array_add(lines, (void *)report->line);
        }
    }
    // A job with nothing to do is idle on most of its ranks. So is an inference instance between requests.
    if (!is_minority(attempt, devices->len) || (attempt->events->is_inference && !attempt->gave_up_us))
        return;
    const PlacedEvent *first = lines->pdata[0];
    bool came_late = ((const Device *)devices->pdata[0])->wait.event != NULL;
    bool made_others_wait = attempt->gave_up_us ||
                            (first->event->fact_case == FD__EVENT__FACT_HEARTBEAT && first->event->heartbeat->summary);
    Candidate candidate = {BASIS_REPORTED_STUCK,
                           "stuck",
                           made_others_wait ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = earliest(attempt->wait_began_us, first->time_us),
                           .advice = STUCK_ADVICE,
                           .by_server = true,
                           .held_until_us = made_others_wait ? 0 : held_while_pause(attempt, first->time_us)};
    Candidate *found = candidate_add(out, candidate, devices);
    candidate_says(
        out, found,
        came_late ? N_("stood still outside any collective and reached the next only after the others had given up.")
        : made_others_wait
            ? N_("stood still outside any collective while the other ranks waited.")
            : N_("stood still outside any collective; unless the job was pausing, the other ranks were waiting."));
    EACH (const PlacedEvent, line, lines)
        candidate_cite(found, line, NULL);
}

// Skips ranks that were already waiting in a collective when they were reported: they are victims.
static bool was_stuck(const Attempt *attempt, const Device *device, int64_t time_us, Candidates *out) {
    if (device->exit.event && !attempt->cancelled_us && !attempt->gave_up_us && !attempt->running)
        return false;
    if (!time_us)
        return !device->wait.event;
    if (!attempt->gave_up_us && attempt->last_step_us > time_us + WENT_ON_US)
        return false;
    bool was_waiting = device->wait.event && device->wait_began_us < time_us;
    return !was_waiting && !attempt_outlived(attempt, time_us, &out->recheck_us) &&
           !(attempt->gave_up_us && time_us > attempt->gave_up_us + STILL_WAITING_US);
}

static void add_report(const Attempt *attempt, const PlacedEvent *line, Device *device, Candidates *out) {
    if (!device || !was_stuck(attempt, device, line->time_us, out))
        return;
    IdleReport *report = POOL_NEW(out->pool, IdleReport);
    *report = (IdleReport){line, device};
    clue_add(out, BASIS_REPORTED_STUCK, blame_idle,
             (Clue){report, {.to_blame_of = {device}, .to_fault_before_us = line->time_us}});
}

// Before any timeout, the hosts of waiting ranks say that their devices are busy. The one that does not is idle.
static void blame_host_not_waiting(const Attempt *attempt, Candidates *out) {
    const PlacedEvent *latest = NULL;
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        latest = waiting_until(mark) && (!latest || waiting_until(mark) >= waiting_until(latest)) ? mark : latest;
    if (!latest)
        return;
    int64_t since_us = latest->time_us, until_us = waiting_until(latest);
    if (attempt->running ? !attempt_too_early(attempt, until_us, STILL_WAITING_US, &out->recheck_us)
                         : attempt->end_us > until_us + STILL_WAITING_US)
        return;
    g_autoptr(GHashTable) waiting = g_hash_table_new(NULL, NULL);
    for (unsigned i = attempt->marks->len; i-- > 0;) {
        const PlacedEvent *mark = &g_array_index(attempt->marks, PlacedEvent, i);
        if (since_us - waiting_until(mark) <= STILL_WAITING_US)
            since_us = MIN(since_us, mark->time_us);
        if (until_us - waiting_until(mark) <= STILL_WAITING_US)
            g_hash_table_add(waiting, mark->device);
    }
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    bool any_unread = false;
    EACH (Device, device, attempt->devices) {
        if ((device->observed || device->unread) && device->run->memberships &&
            !g_hash_table_contains(waiting, device)) {
            g_ptr_array_add(devices, device);
            any_unread |= device->unread != NULL;
        }
    }
    if (!devices->len || devices->len > g_hash_table_size(waiting))
        return;
    Candidate candidate = {BASIS_HOSTS_WAITING,  "stuck",
                           VERDICT_SUSPECTED,    ACTION_INVESTIGATE,
                           .since_us = since_us, .advice = STUCK_ADVICE,
                           .by_server = true,    .held_until_us = held_while_pause(attempt, since_us)};
    Candidate *found = candidate_add(out, candidate, any_unread ? NULL : devices);
    if (any_unread) {
        found->state = VERDICT_UNDETERMINED;
        found->advice = advice_on_unread(attempt, devices, out->pool);
        candidate_suspects(found, devices);
        candidate_says(out, found,
                       "The other ranks' hosts keep waiting for their devices. %s did not log that, but not all of the "
                       "logs were read.",
                       devices_text(out->pool, devices));
    } else {
        candidate_says(out, found,
                       candidate_names_several(found)
                           ? N_("seem to stand still: every other rank's host keeps waiting for its device.")
                           : N_("seems to stand still: every other rank's host keeps waiting for its device."));
    }
    candidate_cite(found, latest, NULL);
}

void rule_stuck(const Attempt *attempt, Candidates *out) {
    EACH_IN_ARRAY (const HeartbeatLine, report, attempt->heartbeats)
        if (report->line.event->heartbeat->status == FD__HEARTBEAT__STATUS__STUCK)
            add_report(attempt, &report->line, report->subject, out);
    EACH_IN_ARRAY (const PlacedEvent, mark, attempt->marks)
        if (event_is_mark(mark->event, FD__MARK__KIND__IDLE))
            add_report(attempt, mark, mark->device, out);
    blame_host_not_waiting(attempt, out);
}
