// Ranks that failed because a peer closed its connection, or did not come, where no rank says why.
#include "aggregator/diagnose/rules/rules.h"

static bool has_failed_as_victim(const Device *device) {
    return device->run && is_victim(device) &&
           (device_has_failed_exit(device) || (device->lost_peer && device->lost_peer->fatal));
}

static PlacedEvent complaint_of(const Device *victim) {
    return victim->lost_peer ? hit_placed(victim->lost_peer) : victim->exit;
}

typedef struct {
    GPtrArray *devices; // Device
    PlacedEvent first;
} Victims;

// After a timeout of HCCL's, the waiting graph says more.
static Victims find_victims(Attempt *attempt) {
    Victims victims = {.devices = pool_list(attempt->pool)};
    EACH (Device, device, attempt->gave_up_us || attempt->cancelled_us ? NULL : attempt->devices) {
        if (!has_failed_as_victim(device))
            continue;
        PlacedEvent complaint = complaint_of(device);
        victims.first =
            !victims.devices->len || placed_precedes(&complaint, &victims.first) ? complaint : victims.first;
        g_ptr_array_add(victims.devices, device);
    }
    return victims;
}

// Those that exited with 0 before their launcher had any reason to stop them.
static GPtrArray *early_leavers(Attempt *attempt) {
    GHashTable *first_failures = pool_table(attempt->pool); // Server -> PlacedEvent
    unsigned silent = 0;
    EACH (Device, device, attempt->devices) {
        const PlacedEvent *known = g_hash_table_lookup(first_failures, device->server);
        if (device_has_failed_exit(device) && (!known || device->exit.time_us < known->time_us))
            g_hash_table_insert(first_failures, device->server, &device->exit);
        silent += device->run && !is_victim(device);
    }
    GPtrArray *leavers = pool_list(attempt->pool);
    EACH (Device, device, attempt->devices) {
        const PlacedEvent *failure = g_hash_table_lookup(first_failures, device->server);
        if (device->exit.event && device->exit.event->exit->status == 0 && !device->lost_peer &&
            (!failure || device->exit.time_us < failure->time_us || silent == 1))
            g_ptr_array_add(leavers, device);
    }
    return leavers;
}

void rule_early_exit(Attempt *attempt) {
    Victims victims = find_victims(attempt);
    const GPtrArray *leavers = victims.devices->len ? early_leavers(attempt) : NULL;
    if (!leavers || !leavers->len || attempt_was_stopping(attempt, victims.first.time_us))
        return;
    const Device *leaver = leavers->pdata[0], *victim = victims.devices->pdata[0];
    bool left_early = is_minority(attempt, leavers->len);
    Charge charge = {"exited",
                     left_early ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                     ACTION_FIX_JOB,
                     .since_us = earliest(leaver->exit.time_us, victims.first.time_us),
                     .tentative = attempt_too_early(attempt, victims.first.time_us, EXIT_NEWS_US, &attempt->recheck_us),
                     .advice = "Check that every rank runs the same number of steps: look for data of uneven length, "
                               "and for a `break` or `sys.exit` that only some ranks reach."};
    Finding *finding = finding_add(attempt, charge, left_early ? leavers : victims.devices);
    if (left_early)
        finding->summary =
            report_printf(attempt->report, "%s exited with status 0 while the other ranks still needed %s.",
                          ranks_text(attempt, leaver->place, leavers->len), leavers->len > 1 ? "them" : "it");
    else
        finding->summary =
            report_printf(attempt->report, "%s still communicated after %u ranks had exited with status 0.",
                          ranks_text(attempt, victim->place, victims.devices->len), leavers->len);
    finding_cite(attempt, finding, &leaver->exit, exit_text(attempt, leaver->exit.event->exit));
    finding_cite(attempt, finding, &victims.first, NULL);
}

// A victim may close its communicators too, and be stopped before it has said anything; but it does so later.
static Device *first_to_close(const GPtrArray *devices, int64_t by_us) {
    Device *first = NULL;
    EACH (Device, device, devices)
        if (device_closed_us(device) && (!first || device_closed_us(device) < device_closed_us(first)))
            first = device;
    if (!first || (by_us && device_closed_us(first) > by_us + CLOCK_ERROR_US))
        return NULL;
    EACH (const Device, device, devices)
        if (device->server != first->server && device_closed_us(device) &&
            device_closed_us(device) - device_closed_us(first) < CLOCK_ERROR_US)
            return NULL;
    return first;
}

static void blame_nobody(Attempt *attempt, Charge charge, const Victims *victims, const GPtrArray *silent) {
    charge.state = VERDICT_UNDETERMINED;
    charge.advice = silent->len ? "Read the end of those ranks' console output, and `dmesg -T` on their nodes."
                                : "Check the host network between the nodes, and that every node's console is read.";
    Finding *finding = finding_add(attempt, charge, NULL);
    const char *rest = silent->len ? pool_printf(attempt->pool, "%s reported nothing", devices_text(attempt, silent))
                                   : "no rank stands out";
    finding_says(attempt, finding, "%u rank%s lost a peer, and %s.", victims->devices->len,
                 victims->devices->len == 1 ? "" : "s", rest);
    finding_cite(attempt, finding, &victims->first, NULL);
}

void rule_lost_peer(Attempt *attempt) {
    Victims victims = find_victims(attempt);
    if (!victims.devices->len)
        return;
    GPtrArray *silent = pool_list(attempt->pool);
    bool any_runs = false, any_doubt = attempt->rank_count < attempt_world_size(attempt);
    EACH (Device, device, attempt->devices) {
        any_doubt |= device->may_have_lost_peer;
        if (device->run && !is_victim(device)) {
            g_ptr_array_add(silent, device);
            any_runs |= !device->exit.event;
        }
    }
    Charge charge = {"lost-peer",
                     VERDICT_SUSPECTED,
                     ACTION_INVESTIGATE,
                     .since_us = victims.first.time_us,
                     .tentative = attempt_too_early(attempt, victims.first.time_us,
                                                    any_runs ? LAST_WORDS_US : EXIT_NEWS_US, &attempt->recheck_us),
                     .advice = "Read the end of that rank's console output, and `dmesg -T` on its node."};
    Device *closer =
        attempt->rank_count < attempt_world_size(attempt) ? NULL : first_to_close(silent, victims.first.time_us);
    Device *culprit = closer ?: silent->len == 1 && !any_doubt ? silent->pdata[0] : NULL;
    if (!culprit) {
        blame_nobody(attempt, charge, &victims, silent);
        return;
    }
    charge.action = closer ? ACTION_FIX_JOB : charge.action;
    Finding *finding = finding_add_one(attempt, charge, culprit);
    finding->summary = report_printf(attempt->report, "%s %s", ranks_text(attempt, culprit->place, 1),
                                     closer ? "closed its communicators in mid-run, and the other "
                                              "ranks then lost their connection to it."
                                            : "is the only rank that did not report losing a peer.");
    int64_t left_us = closer ? device_closed_us(closer) : victims.first.time_us;
    if (!finding_add_logged_exception(attempt, finding, culprit, left_us) && closer)
        finding->advice = "Python prints an exception only after `finally` has run, and the launcher may stop the rank "
                          "before that: log the exception in an `except` block, and run again.";
    finding_cite(attempt, finding, &victims.first, NULL);
    if (culprit->exit.event)
        finding_cite(attempt, finding, &culprit->exit, exit_text(attempt, culprit->exit.event->exit));
}
