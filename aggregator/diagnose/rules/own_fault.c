// Faults from the catalogue that point at their own device, process or server.
#include "aggregator/diagnose/rules/fault_choice.h"
#include "aggregator/diagnose/rules/queries.h"

// More cards than this do not fail apart from each other.
enum { MOST_SEPARATE_CARDS = 16 };

static bool is_host_fault(const Attempt *attempt, const FaultHit *hit, Candidates *out) {
    FaultRole role = hit_blaming_role(hit);
    return (role == ROLE_HOST || (role == ROLE_DEVICE && !hit->device)) && hit_is_in_time(attempt, hit, NULL, out);
}

// Only a fault that the job has to mend is surely its own: another program may have taken the server's memory, and a
// bad card can give a NaN.
static const char *whose_it_is(const FaultHit *hit) {
    if (blame_is_hardware(catalog_blame(hit->entry)))
        return "";
    return hit->entry->action == ACTION_FIX_JOB && fault_hit_role(hit) != ROLE_HOST
               ? NOT_HARDWARE
               : N_(" Nothing shows the hardware to be at fault.");
}

// The allocator takes a failure back in its next line. Here that may be lost, and nothing else says that the job
// failed.
static bool may_have_recovered_unread(const Attempt *attempt, const GPtrArray *faults) {
    const OwnFault *first = faults->pdata[0];
    return faults->len == 1 && attempt->rank_count > 1 && first->device->unread && !first->device->observed &&
           !first->cause->event->fault->console && event_says(first->cause->event, SAYS_ALLOCATION) &&
           !attempt->has_console && !attempt->waiter_count && !attempt_first_failed_exit(attempt);
}

static void suspect_allocation(const OwnFault *fault, Candidates *out) {
    const Device *device = fault->device;
    Candidate candidate = candidate_of_hit(fault->cause, BASIS_OWN_FAULT, "own-fault", VERDICT_UNDETERMINED);
    candidate.held_until_us = INT64_MAX;
    Candidate *found = candidate_add(out, candidate, NULL);
    g_array_append_vals(found->suspects, &device->place, 1);
    candidate_says(out, found,
                   "An allocation failed on %s, and only the rest of its log would say if that ended the job: %s.",
                   device->place.name, unread_text(out->pool, device->unread));
    candidate_cite_hit(found, fault->cause);
}

static void blame_group(const GPtrArray *faults, Candidates *out) {
    const OwnFault *first = faults->pdata[0];
    const FaultHit *hit = first->cause;
    const Device *device = first->device;
    FaultRole role = hit_blaming_role(hit);
    Candidate *found = candidate_add_faults(out, role == ROLE_DEVICE ? BASIS_DEVICE_FAULT : BASIS_OWN_FAULT, faults);
    if (role == ROLE_DEVICE || blame_is_hardware(found->blame)) {
        candidate_says(out, found,
                       device->run                      ? N_("failed: %s.")
                       : candidate_names_several(found) ? N_("have a fault: %s.")
                                                        : N_("has a fault: %s."),
                       hardware_fault_name(out->pool, hit));
        return;
    }
    if (role != ROLE_HOST && !device->exit.event)
        found->held_until_us = first->since_us + NEXT_LINES_US;
    if (device->run && *hit_exception(hit))
        found->advice = exception_advice(out->pool, hit);
    candidate_says_of_rank(out, found, device->place, "%s%s", fault_text(out->pool, hit), whose_it_is(hit));
}

// One software fault on many ranks is one finding; each failing card is its own.
static void blame_devices(const GPtrArray *faults, Candidates *out) {
    KeyedLists groups = keyed_lists(out->pool);
    EACH (const OwnFault, fault, faults) {
        const FaultHit *hit = fault->cause;
        bool is_apart = hit_blaming_role(hit) == ROLE_DEVICE && hit->entry->action == ACTION_DRAIN_NODE &&
                        faults->len <= MOST_SEPARATE_CARDS;
        if (hit_blaming_role(hit) != ROLE_KERNEL)
            keyed_lists_add(&groups, is_apart ? (const void *)hit : hit->entry, fault);
    }
    EACH (const GPtrArray, group, groups.lists) {
        if (may_have_recovered_unread(out->attempt, group))
            suspect_allocation(group->pdata[0], out);
        else
            blame_group(group, out);
    }
}

static bool blame_server(const Attempt *attempt, Candidates *out) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        if (!is_host_fault(attempt, hit, out))
            continue;
        Candidate *found = candidate_add_server(
            out, candidate_of_hit(hit, BASIS_FAULT_WITHOUT_DEVICE, "host-fault", VERDICT_SUSPECTED), hit->server);
        if (blame_is_hardware(found->blame))
            candidate_says(out, found, "has a fault: %s.", hit->entry->name);
        else
            found->summary = phrase(out->pool, "A process on %s failed: %s.%s", hit->server->place.name,
                                    hit->entry->name, whose_it_is(hit));
        candidate_cite_hit(found, hit);
        return true;
    }
    return false;
}

void rule_own_fault(const Attempt *attempt, Candidates *out) {
    OwnFaults faults = own_faults_choose(attempt, out);
    blame_devices(faults.placed, out);
    const FaultHit *unplaced = faults.unplaced ? faults.unplaced->cause : NULL;
    if (blame_server(attempt, out) || !unplaced || hit_blaming_role(unplaced) == ROLE_KERNEL)
        return;
    Candidate *found = candidate_add_unplaced(out, BASIS_FAULT_WITHOUT_DEVICE, faults.unplaced);
    candidate_says_of_rank(out, found, unplaced->place, "%s%s", fault_text(out->pool, unplaced), whose_it_is(unplaced));
}

void explain_by_host_faults(const Attempt *attempt, const GPtrArray *findings, Candidates *out) {
    g_autoptr(GHashTable) deaths = g_hash_table_new(NULL, NULL); // node name -> Candidate
    EACH (Candidate, finding, findings) {
        const char *node = finding->places->len ? g_array_index(finding->places, Place, 0).node : NULL;
        if (finding->has_no_known_cause && !g_hash_table_contains(deaths, node))
            g_hash_table_insert(deaths, (void *)node, finding);
    }
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        Candidate *death = g_hash_table_lookup(deaths, hit->server->place.node);
        if (!death || !is_host_fault(attempt, hit, out))
            continue;
        g_hash_table_remove(deaths, hit->server->place.node);
        death->summary = phrase(out->pool, "%s Its server logged: %s.", death->summary, hit->entry->name);
        death->action = hit->entry->action;
        death->blame = catalog_blame(hit->entry);
        death->advice = hit->entry->advice[0];
        death->code = hit->event->fault->code;
        death->has_no_known_cause = false;
        candidate_cite_hit(death, hit);
    }
}
