// Faults from the catalogue that point at their own device, process or server.
#include "aggregator/diagnose/rules/rules.h"
#include "common/source.h"

// More cards than this do not fail apart from each other.
enum { MOST_SEPARATE_CARDS = 16 };

static FaultRole role_of(const FaultHit *hit) {
    return hit->entry && !hit->event->fault->incidental ? hit->entry->role : ROLE_OTHER;
}

static bool is_from_plog(const FaultHit *hit) {
    return g_str_equal(hit->event->source, SOURCE_PLOG) || g_str_equal(hit->event->source, SOURCE_DEVICE_PLOG);
}

static bool joined_a_communicator_since(const Device *device, int64_t time_us) {
    EACH_IN_ARRAY (Membership, membership, device->run ? device->run->memberships : NULL)
        if (node_time(device->server->node, membership->ready_us) > time_us + SAME_MOMENT_US)
            return true;
    return false;
}

static bool is_in_time(Attempt *attempt, const FaultHit *hit, const Device *device) {
    if (hit->stale)
        return false;
    if (!hit->time_us)
        return !(device && device->wait.event) || role_of(hit) == ROLE_DEVICE;
    int64_t last_us = hit->time_us + MAX(hit->event->last_us - hit->event->time_us, 0);
    if (attempt->teardown_us && hit->time_us > attempt->teardown_us + (role_of(hit) == ROLE_DEVICE ? US_PER_S : 0))
        return false;
    if (device && is_from_plog(hit) && joined_a_communicator_since(device, last_us))
        return false;
    bool died_of_it = device && device->exit.event && device->exit.time_us - last_us < attempt->longest_timeout_us;
    // A hardware alarm stands until it is cleared.
    bool is_standing = attempt->running && role_of(hit) == ROLE_DEVICE && !hit->from_job;
    return died_of_it || is_standing || !attempt_outlived(attempt, last_us, &attempt->recheck_us);
}

static bool is_own_fault(const FaultHit *hit) {
    FaultRole role = role_of(hit);
    const FaultHit *loss = hit->device ? hit->device->lost_peer : NULL;
    if (hit->caught || (role == ROLE_PROCESS && loss && loss < hit))
        return false;
    return role == ROLE_DEVICE || role == ROLE_PROCESS || ((role == ROLE_PORT || role == ROLE_HOST) && hit->from_job);
}

// Failing hardware explains an error that was logged a moment before it.
static bool explains_more(const FaultHit *hit, const FaultHit *known) {
    if ((hit->entry->action == ACTION_DRAIN_NODE) != (known->entry->action == ACTION_DRAIN_NODE))
        return hit->entry->action == ACTION_DRAIN_NODE;
    return known->entry->generic && !hit->entry->generic;
}

static Charge charge_of(const FaultHit *hit, const char *reason, VerdictState state) {
    Blame blame = role_of(hit) == ROLE_HOST ? BLAME_NODE : BLAME_UNKNOWN;
    if (role_of(hit) == ROLE_PROCESS)
        blame = BLAME_JOB;
    return (Charge){reason,        state, hit->entry->action, .since_us = hit->time_us, .advice = hit->entry->advice[0],
                    .blame = blame};
}

static void describe(Attempt *attempt, Finding *finding, const FaultHit *hit) {
    PlacedEvent seen = hit_placed(hit);
    finding->code = report_keep(attempt->report, hit->event->fault->code);
    finding_cite(attempt, finding, &seen, NULL);
}

static void blame_group(Attempt *attempt, const GPtrArray *hits) {
    const FaultHit *first = hits->pdata[0];
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (const FaultHit, hit, hits)
        g_ptr_array_add(devices, hit->device);
    const Device *device = devices->pdata[0];
    Charge charge = charge_of(first, "own-fault", VERDICT_CONFIRMED);
    charge.tentative = role_of(first) == ROLE_PROCESS && !device->exit.event &&
                       attempt_too_early(attempt, first->time_us, NEXT_LINES_US, &attempt->recheck_us);
    bool has_raised = device->run && role_of(first) == ROLE_PROCESS && *hit_exception(first);
    charge.advice = has_raised ? exception_advice(attempt, first) : charge.advice;
    charge.state = device->exception_is_guessed && device->exception == first ? VERDICT_SUSPECTED : charge.state;
    Finding *finding = finding_add(attempt, charge, devices);
    if (has_raised)
        finding->summary = report_printf(attempt->report, "%s %s", ranks_text(attempt, device->place, devices->len),
                                         exception_text(attempt, first));
    else
        finding_says(attempt, finding, "%s: %s.", device->run ? "failed" : "has a fault", first->entry->name);
    EACH (const FaultHit, hit, hits)
        describe(attempt, finding, hit);
    if (device->exit.event)
        finding_cite(attempt, finding, &device->exit, exit_text(attempt, device->exit.event->exit));
    attempt->fatal_us = earliest(attempt->fatal_us, first->time_us);
}

// The most telling fault of each device, in the order of the devices' first.
static GPtrArray *pick_faults(Attempt *attempt) {
    GPtrArray *picked = pool_list(attempt->pool);
    GHashTable *places = pool_table(attempt->pool);
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits) {
        Device *device = is_own_fault(hit) ? hit->device : NULL;
        if (!device || !is_in_time(attempt, hit, device))
            continue;
        unsigned place = GPOINTER_TO_UINT(g_hash_table_lookup(places, device));
        if (!place) {
            g_ptr_array_add(picked, hit);
            g_hash_table_insert(places, device, GUINT_TO_POINTER(picked->len));
        } else if (explains_more(hit, picked->pdata[place - 1])) {
            picked->pdata[place - 1] = hit;
        }
    }
    return picked;
}

// One software fault on many ranks is one finding; each failing card is its own.
void rule_own_fault(Attempt *attempt) {
    const PlacedEvent *first_exit = attempt_first_failed_exit(attempt);
    int64_t first_death_us = first_exit ? first_exit->time_us : 0;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        first_death_us = hit->fatal && hit_is_job_error(hit) ? earliest(first_death_us, hit->time_us) : first_death_us;
    GHashTable *by_code = pool_table(attempt->pool);
    GPtrArray *groups = pool_list(attempt->pool), *picked = pick_faults(attempt);
    EACH (FaultHit, hit, picked) {
        bool is_hardware = hit->entry->action == ACTION_DRAIN_NODE && role_of(hit) == ROLE_DEVICE;
        GPtrArray *group =
            is_hardware && picked->len <= MOST_SEPARATE_CARDS ? NULL : g_hash_table_lookup(by_code, hit->entry);
        bool is_echo = attempt->rank_count && role_of(hit) != ROLE_DEVICE && first_death_us &&
                       hit->time_us > first_death_us + SAME_MOMENT_US;
        if (!group && is_echo)
            continue;
        if (!group) {
            g_ptr_array_add(groups, group = pool_list(attempt->pool));
            g_hash_table_insert(by_code, (void *)hit->entry, group);
        }
        g_ptr_array_add(group, hit);
        first_death_us = earliest(first_death_us, hit->time_us);
    }
    EACH (const GPtrArray, group, groups)
        blame_group(attempt, group);
}

// Node name -> the first finding of a death on it that no fault explains.
static GHashTable *unexplained_deaths(Attempt *attempt) {
    GHashTable *deaths = pool_table(attempt->pool);
    EACH (Finding, finding, attempt->report->findings) {
        bool is_death = g_str_equal(finding->reason, "exited") || g_str_equal(finding->reason, "heartbeat-lost") ||
                        g_str_equal(finding->reason, "no-answer");
        const char *node = finding->places->len ? g_array_index(finding->places, Place, 0).node : NULL;
        if (is_death && !finding->code && !g_hash_table_contains(deaths, node))
            g_hash_table_insert(deaths, (void *)node, finding);
    }
    return deaths;
}

// A fault of the server explains a death on it. By itself it is blamed only when nothing else is.
void rule_host_fault(Attempt *attempt) {
    GHashTable *deaths = unexplained_deaths(attempt);
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        PlacedEvent seen = hit_placed(hit);
        bool is_of_server = role_of(hit) == ROLE_HOST || (role_of(hit) == ROLE_DEVICE && !seen.device);
        if (!is_of_server || !is_in_time(attempt, hit, NULL))
            continue;
        Finding *finding = g_hash_table_lookup(deaths, seen.server->place.node);
        if (finding) {
            g_hash_table_remove(deaths, seen.server->place.node);
            finding->summary =
                report_printf(attempt->report, "%s Its server logged: %s.", finding->summary, hit->entry->name);
            finding->action = hit->entry->action;
            finding->advice = report_keep(attempt->report, hit->entry->advice[0]);
        } else if (!attempt->report->findings->len) {
            finding = finding_add_server(attempt, charge_of(hit, "host-fault", VERDICT_SUSPECTED), seen.server);
            finding_says(attempt, finding, "has a fault: %s.", hit->entry->name);
        }
        if (finding)
            describe(attempt, finding, hit);
    }
}

// A console or a plog without identity lines shows what went wrong, but not on which device.
void rule_unplaced_fault(Attempt *attempt) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        if (!is_own_fault(hit) || hit->device || !is_in_time(attempt, hit, NULL))
            continue;
        Finding *finding = finding_add(attempt, charge_of(hit, "own-fault", VERDICT_SUSPECTED), NULL);
        finding_says(attempt, finding, "A process on %s failed: %s. The logs do not say which device it used.",
                     hit->place.node, hit->entry->name);
        describe(attempt, finding, hit);
        return;
    }
}
