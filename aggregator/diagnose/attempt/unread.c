// Finds the evidence of an attempt that was not read, and the ranks whose silence therefore means nothing.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/phrase.h"
#include "common/plog_path.h"
#include "common/source.h"

// What a gap may hide.
typedef enum {
    HIDES_NOTHING,      // of this attempt
    HIDES_OTHER_LOG,    // a console, a log of the host, or how ranks ended
    HIDES_PROCESS_LOG,  // lines of the process that it names, and of that one's forks
    HIDES_ANY_RANK_LOG, // on its node
} GapReach;

// The agent sends the events of such a rank under no job.
static bool has_rank_without_job_id(const Server *server) {
    EACH (const Device, device, server->ranked)
        if (device->run->start && *device->run->start->start->launch)
            return true;
    return false;
}

static bool was_sent_again(const Fd__Event *event) {
    return event->fact_case == FD__EVENT__FACT_GAP && event->gap->store_loss && event->gap->store_loss->sent_again;
}

static bool tells_of_no_failure(const Server *server, const Fd__Event *gap) {
    return g_str_equal(gap->source, SOURCE_METRICS) || g_str_equal(gap->source, SOURCE_RANK_TABLE) ||
           event_says(gap, SAYS_NOTHING_LOST) || was_sent_again(gap) ||
           (event_says(gap, SAYS_SPOOL_FULL) && !*gap->job && !has_rank_without_job_id(server));
}

// An agent tells every job on its node what it cannot read there: the driver, the host's logs, old files of unknown
// writers. Those are no logs of the job.
static GapReach reach_of(Attempt *attempt, const Server *server, const Fd__Event *gap) {
    bool is_watched = attempt->is_watched;
    int64_t time_us = is_watched ? node_time(server->node, MAX(gap->time_us, gap->last_us)) : 0;
    if ((time_us && time_us < attempt->start_us) || tells_of_no_failure(server, gap))
        return HIDES_NOTHING;
    if (source_is_plog(gap->source) || (!*gap->source && *gap->file && *gap->process))
        return HIDES_PROCESS_LOG;
    if (is_watched && !*gap->job && !*gap->process && (*gap->file || *gap->source))
        return plog_path_pid(gap->file) >= 0 ? HIDES_PROCESS_LOG : HIDES_NOTHING;
    if (*gap->source || event_says(gap, SAYS_EXITS_LOST))
        return HIDES_OTHER_LOG;
    // Events were lost up to then, and none of them ended a job that went on.
    return attempt_outlived(attempt, time_us, &attempt->recheck_us) ? HIDES_NOTHING : HIDES_ANY_RANK_LOG;
}

static void add_owner(GHashTable *owners, Pool *pool, const char *key, Device *device) {
    GPtrArray *devices = g_hash_table_lookup(owners, key);
    if (!devices)
        g_hash_table_insert(owners, (void *)pool_string(pool, key), devices = pool_list(pool));
    if (!devices->len || devices->pdata[devices->len - 1] != device)
        g_ptr_array_add(devices, device);
}

// The key of a process, or of a set of files -> the devices (Device) whose lines are there. A fork's lines are in its
// parent's files.
static GHashTable *owners_of_logs(Attempt *attempt, const Server *server) {
    GHashTable *owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) files = g_hash_table_new(NULL, NULL);
    EACH (Device, device, server->ranked) {
        add_owner(owners, attempt->pool, device->run->process->key, device);
        g_hash_table_remove_all(files);
        EACH (const Fd__Event, event, device->run->process->filed.events) {
            int pid =
                source_is_plog(event->source) && g_hash_table_add(files, event->file) ? plog_path_pid(event->file) : -1;
            g_autofree char *key = pid >= 0 ? plog_path_process_key(event->file, pid) : NULL;
            if (key)
                add_owner(owners, attempt->pool, key, device);
        }
    }
    return owners;
}

// Timeouts are error lines. A hole in the run log hides none of them, but a rank that has no error lines either may
// have lost that file too.
static void mark_unread(Device *device, const UnreadEvidence *unread) {
    bool is_run_log = plog_path_is_run_log(unread->file);
    if (!device->unread || (!is_run_log && plog_path_is_run_log(device->unread->file)))
        device->unread = unread;
    device->observed &= is_run_log && device->first_error.event;
}

// Returns whether it is the log of any rank.
static bool mark_owners(GHashTable *owners, const Fd__Event *gap, const UnreadEvidence *unread) {
    int pid = plog_path_pid(gap->file);
    bool is_of_one_writer = pid < 0 || (*gap->process && gap->pid >= 0 && gap->pid != pid);
    g_autofree char *files_key = is_of_one_writer ? NULL : plog_path_process_key(gap->file, pid);
    const GPtrArray *lists[] = {g_hash_table_lookup(owners, gap->process),
                                files_key ? g_hash_table_lookup(owners, files_key) : NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        EACH (Device, device, lists[i])
            mark_unread(device, unread);
    return lists[0] || lists[1];
}

static UnreadEvidence *unread_new(Attempt *attempt, const Server *server, const char *file, const char *reason) {
    UnreadEvidence *unread = POOL_NEW(attempt->pool, UnreadEvidence);
    *unread = (UnreadEvidence){server, file, reason};
    return unread;
}

static bool has_reached_cap(const JobProcess *process) {
    for (FactKind kind = 0; kind < FACT_KINDS; kind++)
        if (process->filed.cap.admitted[kind] >= LIMIT_PROCESS_EVENTS)
            return true;
    return false;
}

static void read_dropped(Attempt *attempt, const Server *server) {
    UnreadEvidence *unread = unread_new(attempt, server, "", DROPPED_EVENTS_REASON);
    g_ptr_array_add(attempt->unread, unread);
    EACH (Device, device, server->ranked)
        if (has_reached_cap(device->run->process))
            mark_unread(device, unread);
}

static bool shows_console(const Fd__Event *event) {
    return g_str_equal(event->source, SOURCE_CONSOLE) && event->fact_case != FD__EVENT__FACT_GAP;
}

// Whether the agent has since sent again all that the aggregator lacked.
static bool is_made_up_for(const Server *server, const Fd__StoreLoss *loss) {
    EACH (const Fd__Event, event, loss && loss->found_us ? server->events : NULL)
        if (was_sent_again(event) && event->gap->store_loss->found_us > loss->found_us)
            return true;
    return false;
}

// Nodes whose agents have not been heard since are then missing altogether.
static void note_store_loss(Attempt *attempt, const Server *server, const Fd__Event *gap) {
    if (attempt->has_store_loss || !gap->gap->store_loss)
        return;
    attempt->has_store_loss = true;
    unsigned size = attempt_world_size(attempt);
    const char *reason = size ? N_("the aggregator lost events, and some ranks are unknown since")
                              : N_("the aggregator lost events, and the job does not say how many ranks it has");
    if (!size || attempt->rank_count < size)
        g_ptr_array_add(attempt->unread, unread_new(attempt, server, "", reason));
}

static void read_gaps(Attempt *attempt, const Server *server) {
    g_autoptr(GHashTable) owners = NULL;
    const UnreadEvidence *of_any_rank = NULL;
    EACH (const Fd__Event, event, server->events) {
        attempt->has_console |= shows_console(event);
        if (event->fact_case != FD__EVENT__FACT_GAP)
            continue;
        GapReach reach = reach_of(attempt, server, event);
        note_store_loss(attempt, server, event);
        if (reach == HIDES_NOTHING || is_made_up_for(server, event->gap->store_loss))
            continue;
        UnreadEvidence *unread = unread_new(attempt, server, event->file, event->gap->reason);
        if (reach == HIDES_PROCESS_LOG) {
            owners = owners ?: owners_of_logs(attempt, server);
            if (!mark_owners(owners, event, unread) && attempt->is_watched && !*event->job && !*event->process)
                continue;
        }
        of_any_rank = of_any_rank || reach != HIDES_ANY_RANK_LOG ? of_any_rank : unread;
        g_ptr_array_add(attempt->unread, unread);
    }
    EACH (Device, device, of_any_rank ? server->ranked : NULL) {
        device->unread = device->unread ?: of_any_rank;
        device->observed = false;
    }
}

static void excuse_presumed_exits(const Attempt *attempt) {
    bool any_has_finished = false;
    EACH (const Device, device, attempt->devices)
        any_has_finished |= device_closed_us(device) || (device->exit.event && device->exit.event->exit->status == 0);
    EACH (Device, device, attempt->devices)
        device->may_have_finished = any_has_finished && device->exit.event && device->exit.event->exit->presumed;
}

void attempt_find_unread(Attempt *attempt) {
    excuse_presumed_exits(attempt);
    attempt->unread = pool_list(attempt->pool);
    attempt->has_store_loss = false;
    EACH (Server, server, attempt->servers)
        server->ranked = pool_list(attempt->pool);
    EACH (Device, device, attempt->devices)
        if (device->run)
            g_ptr_array_add(device->server->ranked, device);
    EACH (const Server, server, attempt->servers) {
        if (server->node)
            read_gaps(attempt, server);
        if (server->node && server->node->dropped)
            read_dropped(attempt, server);
    }
}

const char *unread_text(Pool *pool, const UnreadEvidence *unread) {
    const char *node = unread->server->place.name, *reason = phrase_of_recorded(pool, unread->reason);
    return *unread->file ? phrase(pool, "%s on %s %s", unread->file, node, reason)
                         : phrase(pool, "%s: %s", node, reason);
}
