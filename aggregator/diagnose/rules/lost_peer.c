// Ranks that failed because a peer closed its connection, or did not come, where no rank says why.
//
// A rank that destroys its process group in `finally` and lingers is stopped by torchrun before Python prints its
// exception. It is then known only by its plog's destroy line, or by being the one rank that lost no peer.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"

static bool has_failed_as_victim(const Device *device) {
    return device->run && is_victim(device) &&
           (device_has_failed_exit(device) || (device->lost_peer && device->lost_peer->fatal));
}

typedef struct {
    GPtrArray *devices; // Device
    PlacedEvent first;  // to say that it lost a peer, or to exit for it
    GPtrArray *others;  // Device: the ranks that lost no peer
} Victims;

static Victims find_victims(const Attempt *attempt, Pool *pool) {
    Victims victims = {.devices = pool_list(pool), .others = pool_list(pool)};
    EACH (Device, device, attempt->devices) {
        if (device->run && !is_victim(device))
            g_ptr_array_add(victims.others, device);
        if (!has_failed_as_victim(device))
            continue;
        PlacedEvent loss = device->lost_peer ? hit_placed(device->lost_peer) : device->exit;
        victims.first = !victims.devices->len || placed_precedes(&loss, &victims.first) ? loss : victims.first;
        g_ptr_array_add(victims.devices, device);
    }
    return victims;
}

// Those that exited with 0 before their launcher had any reason to stop them.
static GPtrArray *early_leavers(const Attempt *attempt, const Victims *victims, Pool *pool) {
    g_autoptr(GHashTable) first_failures = g_hash_table_new(NULL, NULL); // Server -> PlacedEvent
    EACH (Device, device, attempt->devices) {
        const PlacedEvent *known = g_hash_table_lookup(first_failures, device->server);
        if (device_has_failed_exit(device) && (!known || device->exit.time_us < known->time_us))
            g_hash_table_insert(first_failures, device->server, &device->exit);
    }
    GPtrArray *leavers = pool_list(pool);
    EACH (Device, device, attempt->devices) {
        const PlacedEvent *failure = g_hash_table_lookup(first_failures, device->server);
        if (device->exit.event && device->exit.event->exit->status == 0 && !device->lost_peer &&
            (!failure || device->exit.time_us < failure->time_us || victims->others->len == 1))
            g_ptr_array_add(leavers, device);
    }
    return leavers;
}

static void blame_early_exit(const Attempt *attempt, const Victims *victims, Candidates *out) {
    const GPtrArray *leavers = early_leavers(attempt, victims, out->pool);
    if (!leavers->len || attempt_was_stopping(attempt, victims->first.time_us))
        return;
    const Device *leaver = leavers->pdata[0], *victim = victims->devices->pdata[0];
    bool left_early = is_minority(attempt, leavers->len);
    Candidate candidate = {
        BASIS_EARLY_EXIT,
        "exited",
        left_early ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
        ACTION_FIX_JOB,
        .since_us = earliest(leaver->exit.time_us, victims->first.time_us),
        .advice = N_(
            "Check that every rank runs the same number of steps: look for data of uneven length, and for a `break` or "
            "`sys.exit` that only some ranks reach."),
        .held_until_us = victims->first.time_us + OTHER_EXITS_US,
        .has_no_known_cause = true,
    };
    Candidate *found = candidate_add(out, candidate, left_early ? leavers : victims->devices);
    if (left_early)
        candidate_says_of_rank(out, found, leaver->place,
                               leavers->len > 1 ? N_("exited with status 0 while the other ranks still needed them.")
                                                : N_("exited with status 0 while the other ranks still needed it."));
    else
        candidate_says_of_rank(out, found, victim->place,
                               leavers->len == 1 ? N_("still communicated after %u rank had exited with status 0.")
                                                 : N_("still communicated after %u ranks had exited with status 0."),
                               leavers->len);
    candidate_cite_exit(out, found, leaver);
    candidate_cite(found, &victims->first, NULL);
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

static void blame_nobody(Candidate candidate, const Victims *victims, Candidates *out) {
    const GPtrArray *others = victims->others;
    candidate.state = VERDICT_UNDETERMINED;
    candidate.advice = others->len
                           ? N_("Read the end of those ranks' console output, and `dmesg -T` on their nodes.")
                           : N_("Check the host network between the nodes, and that every node's console is read.");
    Candidate *found = candidate_add(out, candidate, NULL);
    const char *rest = others->len ? phrase(out->pool, "%s reported nothing", devices_text(out->pool, others))
                                   : N_("no rank stands out");
    candidate_suspects(found, others);
    candidate_says(out, found,
                   victims->devices->len == 1 ? N_("%u rank lost a peer, and %s.")
                                              : N_("%u ranks lost a peer, and %s."),
                   victims->devices->len, rest);
    candidate_cite(found, &victims->first, NULL);
}

static void blame_lost_peer(const Attempt *attempt, const Victims *victims, Candidates *out) {
    bool knows_all = attempt->rank_count >= attempt_world_size(attempt), any_doubt = !knows_all, any_runs = false;
    EACH (const Device, device, attempt->devices)
        any_doubt |= device->may_have_lost_peer;
    // Its word of a lost peer would be in a console, and the line with which it closed in its run log.
    EACH (const UnreadEvidence, unread, attempt->unread)
        EACH (const Device, device, victims->others->len == 1 ? victims->others : NULL)
            any_doubt |= unread->server == device->server;
    EACH (const Device, device, victims->others)
        knows_all &= !device->unread || device_closed_us(device);
    EACH (const Device, device, victims->others)
        any_runs |= !device->exit.event;
    int64_t lost_us = victims->first.time_us;
    Device *closer = knows_all ? first_to_close(victims->others, lost_us) : NULL;
    Device *culprit = closer ?: victims->others->len == 1 && !any_doubt ? victims->others->pdata[0] : NULL;
    Candidate candidate = {BASIS_LOST_PEER,
                           "lost-peer",
                           VERDICT_SUSPECTED,
                           closer ? ACTION_FIX_JOB : ACTION_INVESTIGATE,
                           .since_us = lost_us,
                           .advice = N_("Read the end of that rank's console output, and `dmesg -T`."),
                           .held_until_us = lost_us + (any_runs ? LATE_EXCEPTION_US : OTHER_EXITS_US)};
    if (!culprit) {
        blame_nobody(candidate, victims, out);
        return;
    }
    Candidate *found = candidate_add_one(out, candidate, culprit);
    candidate_says_of_rank(
        out, found, culprit->place, "%s",
        closer ? N_("closed its communicators in mid-run, and the other ranks then lost their connection to it.")
               : N_("is the only rank that did not report losing a peer."));
    if (!candidate_quote_caught(out, found, culprit, closer ? device_closed_us(closer) : lost_us) && closer)
        found->advice =
            N_("Python prints an exception only after `finally` has run, and the launcher may stop the rank "
               "before that: log the exception in an `except` block, and run again.");
    candidate_cite(found, &victims->first, NULL);
    candidate_cite_exit(out, found, culprit);
}

void rule_lost_peer(const Attempt *attempt, Candidates *out) {
    // After a timeout of HCCL's, the waiting graph says more.
    if (attempt->gave_up_us || attempt->cancelled_us)
        return;
    Victims victims = find_victims(attempt, out->pool);
    if (!victims.devices->len)
        return;
    blame_early_exit(attempt, &victims, out);
    blame_lost_peer(attempt, &victims, out);
}
