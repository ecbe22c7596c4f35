#include "aggregator/diagnose/rules/fault_choice.h"

#include "aggregator/diagnose/rules/queries.h"
#include "common/source.h"

// Links can form a loop, and no real chain of wrappers is longer.
enum { MOST_WRAPPERS = 4, MOST_CODES_A_PLACE = 32 };

FaultRole hit_blaming_role(const FaultHit *hit) {
    return hit->event->fault->incidental ? ROLE_OTHER : fault_hit_role(hit);
}

static bool joined_a_communicator_since(const Device *device, int64_t time_us) {
    EACH_IN_ARRAY (const Membership, membership, device->run ? device->run->memberships : NULL)
        if (node_time(device->server->node, membership->ready_us) > time_us + SAME_MOMENT_US)
            return true;
    return false;
}

bool hit_is_in_time(const Attempt *attempt, const FaultHit *hit, const Device *device, Candidates *out) {
    bool is_of_device = hit_blaming_role(hit) == ROLE_DEVICE || hit_blaming_role(hit) == ROLE_KERNEL;
    if (hit->stale)
        return false;
    if (!hit->time_us)
        return !(device && device->wait.event) || is_of_device;
    int64_t last_us = fault_hit_last_us(hit);
    if (attempt->teardown_us && hit->time_us > attempt->teardown_us + (is_of_device ? TOO_CLOSE_US : 0))
        return false;
    if (device && source_is_plog(hit->event->source) && joined_a_communicator_since(device, last_us))
        return false;
    bool died_of_it = device && device->exit.event && device->exit.time_us - last_us < attempt->longest_timeout_us;
    return died_of_it || !attempt_outlived(attempt, last_us, &out->recheck_us);
}

static bool is_own_fault(const FaultHit *hit) {
    FaultRole role = hit_blaming_role(hit);
    const FaultHit *loss = hit->device ? hit->device->lost_peer : NULL;
    if (hit->caught || hit->is_of_waiting_kernel || (role == ROLE_PROCESS && loss && loss < hit) ||
        (role == ROLE_KERNEL && hit->of_earlier_run))
        return false;
    return role == ROLE_DEVICE || role == ROLE_KERNEL || role == ROLE_PROCESS ||
           ((role == ROLE_PORT || role == ROLE_HOST) && hit->from_job);
}

// Failing hardware explains an error that was logged a moment before it.
static bool explains_more(const FaultHit *hit, const FaultHit *known) {
    if ((hit->entry->action == ACTION_DRAIN_NODE) != (known->entry->action == ACTION_DRAIN_NODE))
        return hit->entry->action == ACTION_DRAIN_NODE;
    return known->entry->generic && !hit->entry->generic;
}

// A device's report can reach its log after the crash that it caused, and so after the job has given up.
static bool explains_crash_late(const FaultHit *hit, const OwnFault *known) {
    return known && hit_blaming_role(known->cause) == ROLE_KERNEL && hit_blaming_role(hit) == ROLE_DEVICE &&
           !hit->stale && hit->time_us && hit->time_us - known->since_us <= LATE_CAUSE_US;
}

// A framework may name the cause in a mere warning, which the failure that it leads to bears out.
static bool may_be_wrapped(const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    FaultRole role = fault_hit_role(hit);
    if (fault->incidental && (role != ROLE_PROCESS || fault->second_name || fault_hit_attribute(hit, "outlived")))
        return false;
    bool is_of_job = hit->from_job || fault->during_job;
    return hit->entry && !hit->entry->generic && is_of_job && !hit->caught && !hit->superseded &&
           !hit->of_earlier_run &&
           (role == ROLE_PROCESS || role == ROLE_KERNEL ||
            (role == ROLE_OTHER && hit->entry->action == ACTION_FIX_JOB));
}

// The first hit of each code that may be the cause of another, by Device, or by Server where it gives no device.
static KeyedLists list_causes(const Attempt *attempt, Candidates *out) {
    KeyedLists causes = keyed_lists(out->pool);
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        const void *place = hit->device ? (const void *)hit->device : hit->server;
        const GPtrArray *known = g_hash_table_lookup(causes.by_key, place);
        bool is_new = may_be_wrapped(hit) && (!known || known->len < MOST_CODES_A_PLACE);
        EACH (const FaultHit, other, known)
            is_new &= other->entry != hit->entry;
        if (is_new && hit_is_in_time(attempt, hit, hit->device, out))
            keyed_lists_add(&causes, place, hit);
    }
    return causes;
}

static const FaultHit *cause_among(const Attempt *attempt, const GPtrArray *hits, const FaultHit *effect) {
    EACH (const FaultHit, hit, hits) {
        bool is_near = !hit->time_us || !effect->time_us || ABS(hit->time_us - effect->time_us) <= LATE_CAUSE_US;
        if (is_near && hit->entry != effect->entry &&
            catalog_leads_to(attempt->catalog, (CatalogEvent){hit->event->fault->code, NULL},
                             (CatalogEvent){effect->event->fault->code, NULL}))
            return hit;
    }
    return NULL;
}

static void unwrap(const Attempt *attempt, const KeyedLists *causes, OwnFault *fault) {
    FaultRole role = hit_blaming_role(fault->cause);
    const GPtrArray *on_device = g_hash_table_lookup(causes->by_key, fault->device);
    const GPtrArray *on_server = g_hash_table_lookup(causes->by_key, fault->cause->server);
    for (int depth = 0; depth < MOST_WRAPPERS && (role == ROLE_PROCESS || role == ROLE_KERNEL); depth++) {
        const FaultHit *cause =
            cause_among(attempt, on_device, fault->cause) ?: cause_among(attempt, on_server, fault->cause);
        if (!cause)
            return;
        fault->cause = cause;
    }
}

static OwnFault *own_fault_new(Pool *pool, const FaultHit *hit) {
    return pool_copy(pool, &(OwnFault){hit->device, hit, hit->time_us}, sizeof(OwnFault));
}

// The most relevant fault of each device, and last the first that gives no device.
static GPtrArray *pick_faults(const Attempt *attempt, Candidates *out) {
    GPtrArray *picked = pool_list(out->pool);
    g_autoptr(GHashTable) by_device = g_hash_table_new(NULL, NULL);
    OwnFault *unplaced = NULL;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        OwnFault *known = g_hash_table_lookup(by_device, hit->device);
        if (!is_own_fault(hit) || !(explains_crash_late(hit, known) || hit_is_in_time(attempt, hit, hit->device, out)))
            continue;
        if (!hit->device) {
            unplaced = unplaced ?: own_fault_new(out->pool, hit);
        } else if (!known) {
            g_ptr_array_add(picked, known = own_fault_new(out->pool, hit));
            g_hash_table_insert(by_device, hit->device, known);
        } else if (explains_more(hit, known->cause)) {
            known->cause = hit;
            known->since_us = hit_blaming_role(hit) == ROLE_DEVICE ? known->since_us ?: hit->time_us : hit->time_us;
        }
    }
    if (unplaced)
        g_ptr_array_add(picked, unplaced);
    return picked;
}

static int64_t first_death_us(const Attempt *attempt) {
    const PlacedEvent *first_exit = attempt_first_failed_exit(attempt);
    int64_t death_us = first_exit ? first_exit->time_us : 0;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        death_us = hit->fatal && hit_is_job_error(hit) ? earliest(death_us, hit->time_us) : death_us;
    return death_us;
}

OwnFaults own_faults_choose(const Attempt *attempt, Candidates *out) {
    OwnFaults faults = {.placed = pool_list(out->pool)};
    const GPtrArray *picked = pick_faults(attempt, out);
    if (!picked->len)
        return faults;
    KeyedLists causes = list_causes(attempt, out);
    g_autoptr(GHashTable) entries = g_hash_table_new(NULL, NULL);
    int64_t death_us = first_death_us(attempt);
    EACH (OwnFault, fault, picked) {
        unwrap(attempt, &causes, fault);
        bool is_echo = attempt->rank_count && hit_blaming_role(fault->cause) != ROLE_DEVICE && death_us &&
                       fault->since_us > death_us + SAME_MOMENT_US &&
                       !g_hash_table_contains(entries, fault->cause->entry);
        if (!fault->device) {
            faults.unplaced = fault;
        } else if (!is_echo) {
            g_ptr_array_add(faults.placed, fault);
            g_hash_table_add(entries, (void *)fault->cause->entry);
            death_us = earliest(death_us, fault->since_us);
        }
    }
    return faults;
}

const char *hardware_fault_name(Pool *pool, const FaultHit *hit) {
    const char *message = hit->entry->generic ? fault_hit_attribute(hit, "message") : NULL;
    return message ? phrase(pool, "%s (%s)", hit->entry->name, message) : hit->entry->name;
}

Candidate candidate_of_hit(const FaultHit *hit, Basis basis, const char *reason, VerdictState state) {
    return (Candidate){basis,
                       reason,
                       state,
                       hit->entry->action,
                       .since_us = hit->time_us,
                       .advice = hit->entry->advice[0],
                       .code = hit->event->fault->code,
                       .blame = catalog_blame(hit->entry)};
}

Candidate *candidate_add_faults(Candidates *out, Basis basis, const GPtrArray *faults) {
    const OwnFault *first = faults->pdata[0];
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const OwnFault, fault, faults)
        g_ptr_array_add(devices, fault->device);
    bool is_guessed = first->device->exception_is_guessed && first->device->exception == first->cause;
    Candidate *found = candidate_add(
        out, candidate_of_hit(first->cause, basis, "own-fault", is_guessed ? VERDICT_SUSPECTED : VERDICT_CONFIRMED),
        devices);
    found->since_us = found->death_us = first->since_us;
    found->line = first->cause;
    const FaultHit *cited = NULL;
    EACH (const OwnFault, fault, faults)
        if (fault->cause != cited)
            candidate_cite_hit(found, cited = fault->cause);
    candidate_cite_exit(out, found, first->device);
    return found;
}

Candidate *candidate_add_unplaced(Candidates *out, Basis basis, const OwnFault *fault) {
    const FaultHit *hit = fault->cause;
    Candidate *found = candidate_add(out, candidate_of_hit(hit, basis, "own-fault", VERDICT_SUSPECTED), NULL);
    found->line = hit;
    found->rank = fault_hit_rank(hit);
    candidate_cite_hit(found, hit);
    return found;
}
