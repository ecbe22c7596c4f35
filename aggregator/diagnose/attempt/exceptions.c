// Reads from the consoles how each rank ended: on an exception of its own, or because it lost a peer.
// With no plog and no launcher, a caught exception that is printed last looks like one that ended the job.
#include <signal.h>

#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/faults/hit.h"
#include "common/each.h"

enum { PYTHON_FAILURE_STATUS = 1 };

const char *hit_exception(const FaultHit *hit) {
    return hit->event->fault->console ? hit->event->fault->console->exception : "";
}

static Fd__ConsoleLine__Reach reach_of(const FaultHit *hit) {
    return *hit_exception(hit) ? hit->event->fault->console->reach : FD__CONSOLE_LINE__REACH__CAUGHT;
}

static bool is_console_error(const FaultHit *hit) {
    FaultRole role = fault_hit_role(hit);
    return hit->event->fault->console && !hit->event->fault->incidental && role != ROLE_WARNING && !hit->of_earlier_run;
}

static bool is_loss_of_peer(const FaultHit *hit) {
    return is_console_error(hit) && fault_hit_role(hit) == ROLE_WAIT;
}

static bool is_exception(const FaultHit *hit) {
    return is_console_error(hit) && *hit_exception(hit) && !is_loss_of_peer(hit);
}

bool hit_is_job_error(const FaultHit *hit) {
    if (!is_exception(hit) || !hit->entry)
        return false;
    if (fault_hit_is_traceback(hit))
        return hit->event->fault->unexplained && !event_says(hit->event, SAYS_PEER_CALL) &&
               !event_says(hit->event, SAYS_DEVICE_CALL);
    return hit->entry->role == ROLE_PROCESS ||
           (hit->entry->role == ROLE_OTHER && !hit->entry->generic && hit->entry->action == ACTION_FIX_JOB);
}

// How a process failed, by its agent or else by its launcher.
typedef struct {
    int code; // a status, or minus a signal; 0 if it is not known to have failed
    int64_t time_us;
} ProcessFailure;

static ProcessFailure failure_reported(const FaultHit *report) {
    const Fd__ConsoleLine *line = report->event->fault->console;
    return line ? (ProcessFailure){line->exit_code, report->time_us} : (ProcessFailure){0};
}

static ProcessFailure failure_of(const Device *device) {
    const Fd__ProcessExit *exit = device->exit.event ? device->exit.event->exit : NULL;
    if (exit && (exit->signal || exit->status >= 0))
        return (ProcessFailure){exit->signal ? -exit->signal : exit->status, device->exit.time_us};
    return device->launcher_report ? failure_reported(device->launcher_report)
                                   : (ProcessFailure){0, device->exit.time_us};
}

static bool led_up_to(const FaultHit *hit, ProcessFailure failure) {
    return !hit->time_us || !failure.time_us ||
           (hit->time_us <= failure.time_us + DATED_LATE_US &&
            failure.time_us - fault_hit_last_us(hit) <= EXIT_AFTER_US);
}

// A program that a rank runs inherits its number and its console, and may fail alone.
static bool is_of_a_helper(const Attempt *attempt, const FaultHit *hit) {
    const Device *device = hit->device;
    bool knows_all_ranks =
        hit->server->has_launcher || (attempt->world && attempt->rank_count >= attempt_world_size(attempt));
    bool has_other_pid = hit->event->pid >= 0 && !(device && device->run && device->run->pid == hit->event->pid);
    return (knows_all_ranks && has_other_pid) ||
           (hit->server->has_launcher && device && device->exit.event && device->exit.event->exit->status == 0);
}

// The last lines of an earlier run may have no time but that of this run's first. A rank that closes down in good order
// long after did not print them.
static bool was_uncaught(const Attempt *attempt, const FaultHit *hit) {
    bool went_on = hit->device && hit->device->run && !hit->device->run->start && hit->time_us &&
                   device_closed_us(hit->device) - hit->time_us > EXIT_AFTER_US;
    return reach_of(hit) == FD__CONSOLE_LINE__REACH__UNCAUGHT && !went_on && !is_of_a_helper(attempt, hit);
}

// A launcher's rank fails by itself, with Python's status. The worker of a service logs its exception and is stopped.
static bool ended(const Attempt *attempt, const FaultHit *hit, const Device *device) {
    ProcessFailure failure = failure_of(device);
    bool has_failed = failure.code || device_has_failed_exit(device);
    bool fits = device->server->has_launcher ? failure.code == PYTHON_FAILURE_STATUS : has_failed;
    return was_uncaught(attempt, hit) || (fits && led_up_to(hit, failure));
}

// Of the lines of one traceback, the first that names a cause. Of several tracebacks, the last that rose highest.
static bool tells_more(const FaultHit *hit, const FaultHit *known) {
    if (!known)
        return true;
    if (hit_exception(hit) != hit_exception(known))
        return reach_of(hit) > reach_of(known) ||
               (reach_of(hit) == reach_of(known) && reach_of(hit) != FD__CONSOLE_LINE__REACH__UNCAUGHT);
    return hit_is_job_error(hit) &&
           (!hit_is_job_error(known) || (known->event->fault->unexplained && !hit->event->fault->unexplained));
}

// A rank that fails may lose its peers as it cleans up, and one that lost a peer may fail at cleaning up.
static void keep_first_failure(Device *device) {
    const FaultHit *exception = device->exception, *loss = device->lost_peer;
    if (!exception || !loss)
        return;
    bool survived_loss = loss->time_us && exception->time_us - fault_hit_last_us(loss) > EXIT_AFTER_US;
    if (survived_loss || (hit_is_job_error(exception) && exception < loss))
        device->lost_peer = NULL;
    else
        device->exception = NULL;
}

static void read_launchers_lines(Attempt *attempt) {
    int64_t end_us = MAX(attempt->end_us, attempt->console_end_us);
    bool has_dated_failure = false; // hits without a time come last
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        const Fd__Fault *fault = hit->event->fault;
        bool is_failure =
            g_str_equal(fault->code, CATALOG_LAUNCHER_FAILED) || g_str_equal(fault->code, CATALOG_TASK_FAILED);
        has_dated_failure |= hit->time_us && is_failure;
        if (!fault->console || hit->of_earlier_run)
            continue;
        if (fault->console->exit_code && hit->device && !hit->device->launcher_report)
            hit->device->launcher_report = hit;
        if (is_failure && !fault->incidental)
            attempt->launcher_failed |= hit->time_us ? end_us - hit->time_us <= STOP_WAVE_US : !has_dated_failure;
        // A console may hold earlier runs, so it is the first line of the last stop that counts.
        if (g_str_equal(fault->code, CATALOG_LAUNCHER_STOPPED) && hit->time_us >= attempt->start_us &&
            hit->time_us - attempt->stop_us > STOP_WAVE_US)
            attempt->stop_us = hit->time_us;
    }
}

static void read_named_lines(Attempt *attempt) {
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits) {
        Device *device = hit->device;
        hit->fatal = is_console_error(hit) && *hit_exception(hit) &&
                     (device ? ended(attempt, hit, device) : was_uncaught(attempt, hit));
        if (device && hit->fatal && is_exception(hit) && tells_more(hit, device->exception))
            device->exception = hit;
        if (device && is_loss_of_peer(hit) && !device->lost_peer &&
            (hit->fatal || !attempt_outlived(attempt, hit->time_us, &attempt->recheck_us)))
            device->lost_peer = hit;
    }
    EACH (Device, device, attempt->devices)
        keep_first_failure(device);
}

// The lines of one server that name no rank, and its ranks. Before it joins the job, and in releases before 2.3,
// PyTorch puts no rank before a traceback.
typedef struct {
    GPtrArray *hits;    // FaultHit
    GPtrArray *devices; // Device
} UnnamedLines;

static bool failed_first(const UnnamedLines *unnamed, const Device *device) {
    EACH (const Device, other, unnamed->devices) {
        int64_t closed_us = device_closed_us(other);
        if ((failure_of(other).code && failure_of(other).time_us < failure_of(device).time_us) ||
            (closed_us && earliest(closed_us, device_closed_us(device)) != device_closed_us(device)))
            return false;
    }
    return true;
}

// What was printed on the way to a failure. Either may be NULL.
typedef struct {
    const FaultHit *exception, *loss;
} LastLines;

// Python may abort on its way out, in the destructor of a process group.
static bool may_end_in(const FaultHit *exception, ProcessFailure failure) {
    return failure.code == PYTHON_FAILURE_STATUS || reach_of(exception) != FD__CONSOLE_LINE__REACH__CAUGHT;
}

static LastLines find_last_lines(const UnnamedLines *unnamed, ProcessFailure failure) {
    LastLines last = {0};
    EACH (const FaultHit, hit, unnamed->hits) {
        if (!led_up_to(hit, failure))
            continue;
        if (is_loss_of_peer(hit))
            last.loss = last.loss ? last.loss : hit;
        else if (may_end_in(hit, failure) && tells_more(hit, last.exception))
            last.exception = hit;
    }
    if (last.exception && last.loss &&
        (reach_of(last.exception) < reach_of(last.loss) ||
         (hit_exception(last.exception) == hit_exception(last.loss) && last.loss < last.exception)))
        last.exception = NULL;
    return last;
}

// Marks every line of the exception as fatal, and gives those without a device to the one that is known, if any.
static void mark_fatal(const UnnamedLines *unnamed, const FaultHit *exception, Device *device, int rank) {
    EACH (FaultHit, hit, exception ? unnamed->hits : NULL) {
        if (hit_exception(hit) != hit_exception(exception) || hit->device)
            continue;
        hit->fatal = true;
        hit->device = device;
        hit->place = device ? device->place : hit->place;
        hit->place.rank = rank;
    }
}

static void explain_failure(const UnnamedLines *unnamed, Device *device) {
    ProcessFailure failure = failure_of(device);
    if (device->exception || device->lost_peer || (failure.code != PYTHON_FAILURE_STATUS && failure.code != -SIGABRT))
        return;
    LastLines last = find_last_lines(unnamed, failure);
    if (last.exception && (!last.loss || (last.exception < last.loss && failed_first(unnamed, device)))) {
        mark_fatal(unnamed, last.exception, device, device->place.rank);
        device->exception = last.exception;
        device->exception_is_guessed = last.loss != NULL;
    } else {
        mark_fatal(unnamed, last.exception, NULL, -1);
        device->may_have_lost_peer = last.loss != NULL;
    }
}

// With no plog, the launcher's report is all that is known of the rank.
static void explain_report(const UnnamedLines *unnamed, const FaultHit *report) {
    if (!unnamed || report->device || report->of_earlier_run || failure_reported(report).code != PYTHON_FAILURE_STATUS)
        return;
    LastLines last = find_last_lines(unnamed, failure_reported(report));
    if (last.exception && reach_of(last.exception) != FD__CONSOLE_LINE__REACH__CAUGHT)
        mark_fatal(unnamed, last.exception, NULL, last.loss ? -1 : report->event->fault->console->rank);
}

static void read_unnamed_lines(Attempt *attempt) {
    GHashTable *by_server = pool_table(attempt->pool);
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits) {
        bool names_another = hit->event->fault->console && hit->event->fault->console->rank >= 0;
        if (hit->device || names_another || is_of_a_helper(attempt, hit) ||
            !(hit_is_job_error(hit) || is_loss_of_peer(hit)))
            continue;
        UnnamedLines *unnamed = g_hash_table_lookup(by_server, hit->server);
        if (!unnamed) {
            g_hash_table_insert(by_server, hit->server, unnamed = POOL_NEW(attempt->pool, UnnamedLines));
            *unnamed = (UnnamedLines){pool_list(attempt->pool), pool_list(attempt->pool)};
        }
        g_ptr_array_add(unnamed->hits, hit);
    }
    EACH (Device, device, attempt->devices) {
        const UnnamedLines *unnamed = g_hash_table_lookup(by_server, device->server);
        if (unnamed && device->run)
            g_ptr_array_add(unnamed->devices, device);
    }
    EACH (const Server, server, attempt->servers) {
        const UnnamedLines *unnamed = g_hash_table_lookup(by_server, server);
        EACH (Device, device, unnamed ? unnamed->devices : NULL)
            explain_failure(unnamed, device);
    }
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits)
        explain_report(g_hash_table_lookup(by_server, hit->server), hit);
}

// Under a launcher, an exception that is not caught ends its rank. A failure of the process that reached the top may
// still be on its way there.
static bool was_caught(const FaultHit *hit) {
    FaultRole role = fault_hit_role(hit);
    if (!*hit_exception(hit) || hit->fatal || !hit->server->has_launcher)
        return false;
    return role == ROLE_PROCESS ? reach_of(hit) == FD__CONSOLE_LINE__REACH__CAUGHT : hit_is_job_error(hit);
}

// It ended its process, and is no report of what went wrong earlier or elsewhere.
static bool is_final_error(const FaultHit *hit) {
    bool is_own = hit_is_job_error(hit) && !(fault_hit_is_traceback(hit) && event_says(hit->event, SAYS_CHILD_FAILED));
    return is_own && (hit->fatal || reach_of(hit) != FD__CONSOLE_LINE__REACH__CAUGHT);
}

static bool may_have_one_writer(const FaultHit *a, const FaultHit *b) {
    int a_rank = a->event->fault->console->rank, b_rank = b->event->fault->console->rank;
    return (a->event->pid < 0 || a->event->pid == b->event->pid) && (a_rank < 0 || a_rank == b_rank);
}

static bool leads_to(const Attempt *attempt, const FaultHit *cause, const FaultHit *effect) {
    return !fault_hit_is_traceback(effect) &&
           catalog_leads_to(attempt->catalog, (CatalogEvent){cause->event->fault->code, NULL},
                            (CatalogEvent){effect->event->fault->code, NULL});
}

// A process that runs out of memory often fails in some other way next.
static bool was_handled_before(const Attempt *attempt, const FaultHit *hit, const FaultHit *final) {
    FaultRole role = fault_hit_role(hit);
    bool is_survivable = role == ROLE_OTHER || fault_hit_is_traceback(hit) ||
                         (role == ROLE_PROCESS && !event_says(hit->event, SAYS_ALLOCATION));
    return is_survivable && *hit_exception(hit) && hit_exception(hit) != hit_exception(final) && !hit->fatal &&
           hit->event->offset < final->event->offset && may_have_one_writer(hit, final) &&
           (reach_of(hit) < reach_of(final) || final->fatal) && !leads_to(attempt, hit, final);
}

static void mark_superseded(Attempt *attempt) {
    g_autoptr(GHashTable) finals = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits)
        if (is_final_error(hit))
            g_hash_table_insert(finals, fault_hit_file_key(hit), hit);
    if (!g_hash_table_size(finals))
        return;
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits) {
        g_autofree char *key = fault_hit_file_key(hit);
        const FaultHit *final = g_hash_table_lookup(finals, key);
        hit->superseded = final && was_handled_before(attempt, hit, final);
    }
}

void attempt_gather_exceptions(Attempt *attempt) {
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits)
        hit->of_earlier_run =
            hit->event->fault->console && hit->time_us && hit->time_us < attempt->start_us - START_UP_US;
    read_launchers_lines(attempt);
    read_named_lines(attempt);
    read_unnamed_lines(attempt);
    mark_superseded(attempt);
    EACH_IN_ARRAY (FaultHit, hit, attempt->hits)
        hit->caught = hit->superseded || was_caught(hit);
}
