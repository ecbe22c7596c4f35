#include "aggregator/diagnose/impact.h"

#include "common/each.h"
#include "common/text.h"

// A launcher takes about this long to stop the ranks after any failure.
#define SHORTEST_IDLE_US (10 * US_PER_S)

static GHashTable *blamed_names(const Report *report) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Finding, finding, report->findings) {
        // Both ends of a failed path also wait, and an alarm stops nobody by itself.
        if (finding->tentative || finding->blame == BLAME_NETWORK ||
            g_str_equal(finding->reason, REASON_STANDING_ALARM))
            continue;
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_hash_table_add(names, (void *)place->name);
    }
    return names;
}

// When the first blamed rank stopped working, by its own error or its exit; 0 if none did.
static int64_t culprit_stopped_us(const Attempt *attempt, GHashTable *blamed) {
    int64_t stopped_us = 0;
    EACH (const Device, device, attempt->devices) {
        if (!device->run || !g_hash_table_contains(blamed, device->place.name))
            continue;
        stopped_us = earliest(stopped_us, device->own_error.time_us);
        if (device_has_failed_exit(device))
            stopped_us = earliest(stopped_us, device->exit.time_us);
    }
    return stopped_us;
}

// A wait is as long as its logged timeout, unless something else ended it: then the job was still at work when the wait
// would have begun. 0 if it is not known.
static int64_t waited_us(const Attempt *attempt, int64_t stopped_us) {
    if (!attempt->gave_up_us || !attempt->wait_began_known)
        return 0;
    int64_t worked_us = MAX(attempt->last_step_us, stopped_us < attempt->gave_up_us ? stopped_us : 0);
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        if (failure->stands && failure->is_cqe && !failure->is_undated && failure->seen.time_us < attempt->gave_up_us) {
            worked_us = MAX(worked_us, failure->seen.time_us);
            break;
        }
    return worked_us > attempt->wait_began_us + TRAINING_STEP_US ? 0 : attempt->gave_up_us - attempt->wait_began_us;
}

// Training stops as a whole, so these are the ranks of the largest communicator. The instances of a service do not.
static unsigned idle_npus(const Attempt *attempt, unsigned waiting) {
    unsigned members = 0;
    EACH (const Device, member, attempt->world && !attempt->events->is_inference ? attempt->world->members : NULL)
        members += member->run != NULL;
    return MAX(members, waiting);
}

void impact_add(Report *report, const Attempt *attempt) {
    if (report->state < VERDICT_UNDETERMINED || attempt->ended_cleanly)
        return;
    JobImpact *impact = &report->impact;
    g_autoptr(GHashTable) blamed = blamed_names(report);
    impact->waiting = pool_list(report->pool);
    EACH (const Device, device, attempt->devices)
        if (device->run && (device->wait.event || device->lost_peer) &&
            !g_hash_table_contains(blamed, device->place.name))
            g_ptr_array_add(impact->waiting, (void *)device->place.name);
    text_sort_natural(impact->waiting);

    int64_t stopped_us = culprit_stopped_us(attempt, blamed);
    impact->waited_us = impact->waiting->len ? waited_us(attempt, stopped_us) : 0;
    int64_t since_us = impact->waited_us ? attempt->wait_began_us : stopped_us;
    unsigned npus = idle_npus(attempt, impact->waiting->len);
    if (!since_us || npus < 2 || (!attempt->running && attempt->end_us - since_us < SHORTEST_IDLE_US))
        return;
    impact->idle_npus = npus;
    impact->idle_since_us = since_us;
    impact->idle_us = attempt->running ? 0 : attempt->end_us - since_us;
}
