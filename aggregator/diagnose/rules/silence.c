#include "aggregator/diagnose/rules/silence.h"

#include "aggregator/diagnose/rules/queries.h"
#include "common/limits.h"
#include "common/plog_path.h"

enum { MOST_FILES_NAMED = 3 };

bool any_may_have_timed_out_unread(const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (may_have_timed_out_unread(device))
            return true;
    return false;
}

static bool waits_in(const Device *device, const Comm *comm) {
    for (size_t stage = 0; stage < G_N_ELEMENTS(comm->wait_groups); stage++)
        if (comm->wait_groups[stage] && g_hash_table_contains(comm->wait_groups[stage]->present, device))
            return true;
    return false;
}

// Follows the waits of the members that stayed away from `comm`. Had `silent` waited there, the waits inside `comm`
// would not be for it, so they are left out; and any other wait for it would close a circle. A wait for one
// that does wait in `comm` shows such a circle to be there already.
static bool is_held_up_by_another(const Attempt *attempt, const Comm *comm, const Device *silent, GHashTable *rivals) {
    const WaitGraph *graph = attempt->graph;
    g_autofree bool *reached = g_new0(bool, graph->vertex_count);
    g_autoptr(GArray) open = g_array_new(false, false, sizeof(unsigned));
    EACH (const Device, member, comm->members)
        if (member != silent && !waits_in(member, comm) && (reached[member->index] = true))
            g_array_append_val(open, member->index);
    bool has_rival = lacks_some_ranks(attempt) && (int)comm->members->len < comm->size, has_end = false,
         leads_to_silent = false;
    for (unsigned next = 0; next < open->len; next++) {
        unsigned vertex = g_array_index(open, unsigned, next);
        const Device *device = waitgraph_device(attempt, vertex);
        leads_to_silent |= device == silent;
        has_rival |= device && g_hash_table_contains(rivals, device);
        has_end |= graph->first_edge[vertex] == graph->first_edge[vertex + 1];
        EACH_EDGE (edge, graph, vertex) {
            bool is_inside = edge->comm == comm && (!device || waits_in(device, comm));
            const Device *absentee = device || is_inside ? NULL : waitgraph_device(attempt, edge->to);
            if (absentee && waits_in(absentee, comm))
                return true;
            if (!is_inside && !reached[edge->to] && (reached[edge->to] = true))
                g_array_append_val(open, edge->to);
        }
    }
    return !leads_to_silent && (has_rival || (open->len && !has_end));
}

bool may_be_a_victim(const Attempt *attempt, const Device *silent, GHashTable *rivals, unsigned *walks_left) {
    EACH_IN_ARRAY (const Membership, membership, silent->run->memberships) {
        if (!*walks_left)
            return true;
        --*walks_left;
        if (is_held_up_by_another(attempt, membership->comm, silent, rivals))
            return true;
    }
    return false;
}

// A member of whom nothing is known has a device in the attempt only if a line names it; else it gets one here. Where
// most logs are missing, a list of them says nothing.
static void add_missing_members(const Attempt *attempt, GPtrArray *list, Pool *pool) {
    const Comm *world = attempt->world;
    if (!world || world->ambiguous || world->size > LIMIT_JOB_RANKS || (int)world->members->len * 2 < world->size)
        return;
    g_autoptr(GHashTable) listed = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Device, device, list)
        g_hash_table_add(listed, (void *)device->place.name);
    for (int rank = 0; rank < world->size; rank++) {
        const char *name = comm_known_member(attempt, world, rank) ? NULL : comm_member_name(pool, world, rank);
        if (!name || g_hash_table_contains(listed, name))
            continue;
        Device *member = POOL_NEW(pool, Device);
        member->place = place_of(name, NULL, -1);
        member->place.rank = rank;
        g_ptr_array_add(list, member);
    }
}

static bool names_nobody(const WaitGraph *graph, const Device *device) {
    return device->index >= graph->device_count ||
           graph->first_edge[device->index] == graph->first_edge[device->index + 1];
}

// A wait that names nobody may be the start of a block whose rest was lost.
static bool is_silent(const WaitGraph *graph, const Device *device, bool is_awaited) {
    if (!device->run || !device->run->memberships)
        return is_awaited;
    return !device->wait.event || (device->unread && is_awaited && names_nobody(graph, device));
}

GPtrArray *silent_ranks(const Attempt *attempt, Pool *pool) {
    enum { NOT_AWAITED, AWAITED, SINGLED_OUT };
    g_autofree int *how = g_new0(int, attempt->devices->len + 1);
    EACH_IN_ARRAY (const Edge, edge, attempt->graph->edges)
        if (waitgraph_device(attempt, edge->to))
            how[edge->to] = MAX(how[edge->to], edge->singles_out ? SINGLED_OUT : AWAITED);
    GPtrArray *list = pool_list(pool);
    for (int wanted = SINGLED_OUT; wanted >= NOT_AWAITED; wanted--)
        EACH (Device, device, attempt->devices)
            if (how[device->index] == wanted && is_silent(attempt->graph, device, wanted != NOT_AWAITED))
                g_ptr_array_add(list, device);
    add_missing_members(attempt, list, pool);
    return list;
}

// Where its error lines would be. A fork's are in its parent's file.
static const char *debug_plog_of(const Device *device, Pool *pool) {
    int pid = -1;
    EACH (const Fd__Event, event, device->run->process->filed.events)
        pid = pid >= 0 ? pid : plog_path_pid(event->file);
    return pid < 0 ? NULL : phrase(pool, "debug/plog/plog-%d_*.log on %s", pid, device->server->place.name);
}

static const char *unread_log_of(const Device *device, Pool *pool) {
    return device->unread ? unread_text(pool, device->unread) : NULL;
}

// The first few different texts that the ranks among the candidates give; NULL if none gives any.
static const char *join_texts(const GPtrArray *candidates, const char *(*text_of)(const Device *, Pool *), Pool *pool) {
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    const char *joined = NULL;
    EACH (const Device, device, candidates) {
        const char *text = device->run ? text_of(device, pool) : NULL;
        if (text && g_hash_table_add(seen, (void *)text) && g_hash_table_size(seen) <= MOST_FILES_NAMED)
            joined = joined ? phrase(pool, "%s, and %s", joined, text) : text;
    }
    unsigned count = g_hash_table_size(seen);
    return count > MOST_FILES_NAMED ? phrase(pool, "%s, and %u more", joined, count - MOST_FILES_NAMED) : joined;
}

const char *advice_on_unread(const Attempt *attempt, const GPtrArray *candidates, Pool *pool) {
    const char *unread = join_texts(candidates, unread_log_of, pool);
    if (unread)
        return phrase(pool, "%s: %s. A rank with a timeout in its log is a victim.",
                      attempt->is_watched ? N_("Run `fdctl diag` on the job's log files, since not all was read live")
                                          : N_("Supply what was not read, and diagnose again"),
                      unread);
    const char *files = attempt->is_watched ? NULL : join_texts(candidates, debug_plog_of, pool);
    return !files ? NULL
                  : phrase(pool,
                           "Look for %s. A rank with a timeout there is a victim: add the file and diagnose "
                           "again. Of the others, read the console output.",
                           files);
}

void suspect_beside_unread(const Attempt *attempt, Candidate *found, const GPtrArray *devices, Pool *pool) {
    GPtrArray *candidates = pool_list(pool);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH (Device, device, devices)
        if (g_hash_table_add(listed, device))
            g_ptr_array_add(candidates, device);
    EACH (Device, device, attempt->devices)
        if (device->unread && g_hash_table_add(listed, device))
            g_ptr_array_add(candidates, device);
    add_missing_members(attempt, candidates, pool);
    candidate_suspects(found, candidates);
    const char *unread = join_texts(candidates, unread_log_of, pool);
    found->advice = phrase(pool, "%s %s",
                           unread ? phrase(pool, "Read what was left out: %s.", unread)
                                  : N_("Collect the run and debug plog of every rank, and diagnose again."),
                           found->advice);
}
