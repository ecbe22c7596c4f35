// Devices that others wait for and that wait for nobody.
//
// A rank with no timeout in its log is not always the culprit: the launcher may have killed it first. So silence alone
// is enough only where no other member can have been meant, and only in a log that was read whole.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/queries.h"
#include "aggregator/diagnose/rules/silence.h"

// Of the waiting graph, to tell silent ranks apart. It keeps a verdict linear in the job.
enum { MOST_WALKS = 128 };

// How well the waits that lead to a device single it out, in rising order.
typedef enum {
    AWAITED_NOT,
    AWAITED_AND_WAITING, // its own wait names nobody
    AWAITED_WITH_OTHERS, // it stayed away from a collective, and so did others
    AWAITED_AND_STALLED, // it waits for one of its own streams
    AWAITED_BY_NAME,
    AWAITED_WITHOUT_LOG,
    AWAITED_AFTER_ERROR, // or after its exit
    AWAITED_ALONE,       // nobody else can have been meant
} AwaitedLevel;

typedef struct {
    Device *device;
    AwaitedLevel level;
    bool missed_by_root; // which is the root's word, and does not rest on the device's own log
} Awaited;

typedef struct {
    const Attempt *attempt;
    Pool *pool;
    GPtrArray *list; // Awaited, by device
    AwaitedLevel highest;
    StallKind stall;
} AwaitedDevices;

static bool waits_locally(const Device *device) {
    EACH_IN_ARRAY (const WaitBlock, block, device->run->blocks)
        if (block->wait.local && block->wait.kind != FD__WAIT__KIND__RUNTIME)
            return true;
    return false;
}

// One whose own timeout may be lost must have left well before the others'.
static bool left_early(const Attempt *attempt, const Device *device) {
    int64_t margin_us = device->observed ? 0 : FAILURE_WAVE_US;
    return device->exit.event && attempt->gave_up_us && device->exit.time_us < attempt->gave_up_us - margin_us;
}

static AwaitedLevel level_by(const Attempt *attempt, const Edge *edge, const Device *device) {
    const WaitGroup *from_group = waitgraph_group(attempt, edge->from);
    if (from_group && from_group->has_missing_list)
        return device->observed ? AWAITED_ALONE : AWAITED_WITHOUT_LOG;
    if (!device->observed && !(device->unread && left_early(attempt, device)))
        return edge->singles_out || !from_group ? AWAITED_WITHOUT_LOG : AWAITED_WITH_OTHERS;
    bool has_erred = device->own_error.event || left_early(attempt, device);
    if (device->wait.event && !has_erred)
        return waits_locally(device) ? AWAITED_AND_STALLED : AWAITED_AND_WAITING;
    const WaitGroup *group = edge->comm ? edge->comm->wait_groups[STAGE_EXECUTION] : NULL;
    if (edge->singles_out || (!from_group && group && group->absent == 1))
        return AWAITED_ALONE;
    return has_erred ? AWAITED_AFTER_ERROR : from_group ? AWAITED_WITH_OTHERS : AWAITED_BY_NAME;
}

static GPtrArray *find_awaited(const Attempt *attempt, Pool *pool) {
    const WaitGraph *graph = attempt->graph;
    Awaited *by_device = pool_alloc(pool, (graph->device_count + 1) * sizeof *by_device);
    EACH_IN_ARRAY (const Edge, edge, graph->edges) {
        Device *device = waitgraph_device(attempt, edge->to);
        if (!device || graph->first_edge[edge->to] != graph->first_edge[edge->to + 1])
            continue;
        const WaitGroup *group = waitgraph_group(attempt, edge->from);
        Awaited *awaited = &by_device[edge->to];
        *awaited = (Awaited){device, MAX(awaited->level, level_by(attempt, edge, device)),
                             awaited->missed_by_root || (group && group->has_missing_list)};
    }
    GPtrArray *list = pool_list(pool);
    for (unsigned i = 0; i < graph->device_count; i++)
        if (by_device[i].device)
            g_ptr_array_add(list, &by_device[i]);
    return list;
}

static AwaitedDevices weigh(const Attempt *attempt, const GPtrArray *list, Pool *pool) {
    AwaitedDevices all = {attempt, pool, (GPtrArray *)list, AWAITED_NOT, stall_kind(attempt)};
    EACH (const Awaited, awaited, list)
        all.highest = MAX(all.highest, awaited->level);
    return all;
}

static GPtrArray *devices_at(const AwaitedDevices *all, AwaitedLevel least, AwaitedLevel most) {
    GPtrArray *devices = pool_list(all->pool);
    EACH (const Awaited, awaited, all->list)
        if (awaited->level >= least && awaited->level <= most)
            g_ptr_array_add(devices, awaited->device);
    return devices;
}

static const Membership *unfinished_membership(const Device *device) {
    EACH_IN_ARRAY (const Membership, membership, device->run->memberships)
        if (!membership->ready_us && membership->comm->wait_groups[STAGE_NEGOTIATION])
            return membership;
    return NULL;
}

// Fills in what the device's own log adds, and returns the rest of the sentence that starts with its name.
static const char *explain(const AwaitedDevices *all, const Device *device, bool are_several, Candidate *candidate) {
    const Attempt *attempt = all->attempt;
    bool negotiating = all->stall == STALL_NEGOTIATION;
    if (!device->observed && !left_early(attempt, device)) {
        candidate->reason = "no-log";
        candidate->state = VERDICT_SUSPECTED;
        candidate->advice = N_("Find that process's node and read its logs: it may be the culprit or one more victim.");
        if (!device->unread)
            return N_("never joined the communicator, and left no log here");
        candidate->advice = phrase(all->pool, "Its log would say why, but %s.", unread_text(all->pool, device->unread));
        return N_("never reached the root of the communicator, and the logs were not read whole");
    }
    const Membership *joining = negotiating && device->wait.event ? unfinished_membership(device) : NULL;
    if (joining &&
        MAX(node_time(device->server->node, joining->entered_us), device->wait_began_us) > attempt->gave_up_us) {
        candidate->reason = "late";
        candidate->action = ACTION_FIX_JOB;
        candidate->group = joining->comm->wait_groups[STAGE_NEGOTIATION];
        candidate->advice = N_("Find what delayed that rank's start, or raise HCCL_CONNECT_TIMEOUT.");
        return N_("came to create the communicator only after the others had given up");
    }
    if (joining) {
        candidate->reason = "unreachable";
        candidate->action = ACTION_CHECK_NETWORK;
        candidate->advice =
            N_("Check the host network there: HCCL_SOCKET_IFNAME, HCCL_IF_IP, routes and the firewall.");
        return N_("tried in time to join the communicator but could not reach its root");
    }
    if (device->own_error.event) {
        candidate->reason = "own-error";
        candidate->advice = N_("Start from that rank's first error line.");
        return are_several ? N_("logged errors of their own, and the other ranks then waited for them")
                           : N_("logged an error of its own, and the other ranks then waited for it");
    }
    if (left_early(attempt, device)) {
        candidate->reason = "exited";
        candidate->action = ACTION_FIX_JOB;
        candidate->has_no_known_cause = true;
        candidate->advice = N_("Check that every rank runs the same number of steps.");
        return phrase(all->pool,
                      are_several ? N_("%s while other ranks still waited for them")
                                  : N_("%s while other ranks still waited for it"),
                      exit_text(all->pool, device->exit.event->exit));
    }
    if (device->wait.event && !waits_locally(device)) {
        candidate->advice = N_("Read that rank's plog and console output: it may be the culprit or one more victim.");
        return are_several ? N_("are where the waits lead, and their own logs name nobody that they waited for")
                           : N_("is where the waits lead, and its own log names nobody that it waited for");
    }
    if (device->wait.event) {
        candidate->reason = "device-stalled";
        candidate->advice = N_(
            "Check that device with `npu-smi info -t health -i CARD -c CHIP`, and look for a kernel that never ends.");
        return are_several ? N_("kept other ranks waiting while they waited for their own streams")
                           : N_("kept other ranks waiting while it waited for one of its own streams");
    }
    return negotiating ? N_("never came to create the communicator that the others waited in")
                       : N_("never came to the collective that the others waited in, and logged no error");
}

static void blame_awaited(const AwaitedDevices *all, const GPtrArray *devices, Basis basis, VerdictState state,
                          Candidates *out) {
    const Attempt *attempt = all->attempt;
    const Device *first = devices->pdata[0];
    Candidate candidate = {
        basis,
        "absent",
        state,
        ACTION_INVESTIGATE,
        .since_us = attempt->wait_began_us,
        .advice = N_("Take that rank's stack (`py-spy dump --pid PID`) if it still runs, or read its console output."),
        .by_server = true};
    const char *rest = explain(all, first, devices->len > 1, &candidate);
    // Nobody's own log says which server a missing rank is on; if the logs name just one absent server, it is that.
    bool is_of_absent_server =
        !first->run && attempt->absent_server && attempt->world && attempt->world->size > (int)attempt->rank_count + 1;
    Candidate *found = is_of_absent_server ? candidate_add_server(out, candidate, attempt->absent_server)
                                           : candidate_add(out, candidate, devices);
    if (is_of_absent_server)
        g_ptr_array_extend(found->devices, (GPtrArray *)devices, NULL, NULL);
    candidate_says(out, found, "%s.", rest);
    candidate_cite(found, &first->own_error, NULL);
    candidate_cite(found, &first->wait, NULL);
}

// Devices that follow each other on one server are one finding.
static void blame_sure(const Attempt *attempt, const GPtrArray *list, Candidates *out) {
    AwaitedDevices all = weigh(attempt, list, out->pool);
    const GPtrArray *devices = devices_at(&all, all.highest, all.highest);
    if (!is_minority(attempt, devices->len))
        return;
    // A link gives up long before a collective does, so its target may yet turn out to be waiting elsewhere.
    bool is_final = all.stall == STALL_COLLECTIVE || all.stall == STALL_NEGOTIATION || all.stall == STALL_AICPU;
    VerdictState state = all.highest == AWAITED_ALONE && is_final ? VERDICT_CONFIRMED : VERDICT_SUSPECTED;
    for (unsigned next = 0; next < devices->len;) {
        const Server *server = ((const Device *)devices->pdata[next])->server;
        g_autoptr(GPtrArray) group = g_ptr_array_new();
        while (next < devices->len && ((const Device *)devices->pdata[next])->server == server)
            g_ptr_array_add(group, devices->pdata[next++]);
        blame_awaited(&all, group, BASIS_AWAITED_SURELY, state, out);
    }
}

static bool has_most_logs(const Comm *comm) {
    return (int)comm->members->len * 2 > comm->size;
}

static bool was_cut_short(const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->exit.event && exit_signal(device->exit.event->exit) && !device->wait.event)
            return true;
    return attempt->running;
}

// The timeouts came together, and no more were due: the logs go on without one, or the ranks were in step in one ring.
static bool came_in_one_burst(const Attempt *attempt) {
    const WaitGroup *ring = attempt->comms->len == 1 ? attempt->world->wait_groups[STAGE_EXECUTION] : NULL;
    return attempt->last_wait_us - attempt->gave_up_us < BURST_US &&
           (attempt->end_us - attempt->last_wait_us >= BURST_US || (ring && ring->names_peers));
}

// Whether the ranks with no timeout are just these, and not because the job was killed among the timeouts.
static bool all_others_waited(const Attempt *attempt, const GPtrArray *devices) {
    unsigned silent = 0;
    EACH (const Device, device, attempt->devices)
        silent += (device->observed || device->unread) && device->run->memberships && !device->wait.event;
    if (!devices->len || silent > devices->len || !is_minority(attempt, devices->len))
        return false;
    return devices->len == 1 || (!was_cut_short(attempt) && (devices->len == 2 || came_in_one_burst(attempt)));
}

// Some rank of a ring or a pipeline is bound to wait for one whose log was not collected, so such a wait says less than
// a rank that has a log and did not time out. Where logs are scarce it says less than a stalled device too.
static const GPtrArray *despite_missing_logs(const AwaitedDevices *all) {
    const GPtrArray *with_logs = devices_at(all, AWAITED_WITH_OTHERS, AWAITED_BY_NAME);
    GPtrArray *silent = pool_list(all->pool);
    EACH (Device, device, with_logs)
        if (device->observed && !device->wait.event)
            g_ptr_array_add(silent, device);
    if (!was_cut_short(all->attempt) && all_others_waited(all->attempt, silent))
        return silent;
    return has_most_logs(all->attempt->world) ? pool_list(all->pool)
                                              : devices_at(all, AWAITED_AND_STALLED, AWAITED_AND_STALLED);
}

// While timeouts are still arriving, or if the job was killed among them, several silent devices prove nothing.
static const GPtrArray *likely_culprits(const AwaitedDevices *all) {
    const Attempt *attempt = all->attempt;
    AwaitedLevel level = all->highest;
    bool lacks_log = level == AWAITED_WITHOUT_LOG, in_collective = all->stall == STALL_COLLECTIVE;
    const GPtrArray *devices =
        lacks_log && in_collective && attempt->world ? despite_missing_logs(all) : devices_at(all, level, level);
    bool root_missed_them = lacks_log && all->stall == STALL_NEGOTIATION;
    if (!devices->len || level == AWAITED_AND_WAITING || !(root_missed_them || is_minority(attempt, devices->len)))
        return NULL;
    if (level == AWAITED_BY_NAME && in_collective) {
        const GPtrArray *silent = devices_at(all, AWAITED_WITH_OTHERS, AWAITED_BY_NAME);
        devices = all_others_waited(attempt, silent) ? silent : devices;
    }
    bool is_named_alone = level == AWAITED_BY_NAME && devices->len == 1 && !was_cut_short(attempt);
    return lacks_log || level == AWAITED_AND_STALLED || is_named_alone || are_whole_server(devices) ||
                   all_others_waited(attempt, devices)
               ? devices
               : NULL;
}

// The waits end at one device, which logged only an event wait, a closed socket or a transport error without a peer.
// A socket can have led to any rank, so there every log must be at hand.
static bool end_at_one_waiter(const AwaitedDevices *all) {
    const Attempt *attempt = all->attempt;
    return all->highest == AWAITED_AND_WAITING && all->list->len == 1 && attempt->world && !was_cut_short(attempt) &&
           (all->stall == STALL_COLLECTIVE || (int)attempt->rank_count >= attempt->world->size);
}

// An error that came once the waits had begun did not start them.
static bool has_own_evidence(const Attempt *attempt, const Awaited *awaited) {
    const Device *device = awaited->device;
    return awaited->missed_by_root || left_early(attempt, device) ||
           (device->own_error.event && device->own_error.time_us <= attempt->wait_began_us + TRAINING_STEP_US);
}

// Those that may be the cause in place of a device at `level`. While many timeouts are still due, it takes as good a
// claim as its own, or a log that was not read.
static GHashTable *rivals_at(const AwaitedDevices *all, AwaitedLevel level) {
    bool most_have_timed_out = all->attempt->waiter_count * 4 >= all->attempt->rank_count * 3;
    GHashTable *rivals = pool_table(all->pool);
    EACH (const Awaited, awaited, all->list) {
        Device *device = awaited->device;
        bool is_silent = device->run && !device->wait.event;
        if ((device->unread && !device->observed) || (!device->run && lacks_some_ranks(all->attempt)) ||
            (is_silent && (most_have_timed_out || awaited->level >= level)))
            g_hash_table_add(rivals, device);
    }
    return rivals;
}

// The servers (a set) on which no rank logged an error, as when the debug folder was left behind. Those whose ranks are
// all awaited alike are left out: they are blamed as a whole.
static GHashTable *find_mute_servers(const AwaitedDevices *all) {
    GHashTable *mute = pool_table(all->pool);
    AwaitedLevel *levels = pool_alloc(all->pool, (all->attempt->devices->len + 1) * sizeof *levels);
    EACH (const Awaited, awaited, all->list)
        levels[awaited->device->index] = awaited->level;
    EACH (Server, server, all->attempt->servers) {
        bool has_error = false, are_alike = true;
        EACH (const Device, device, server->ranked) {
            has_error |= device->first_error.event || device->wait.event;
            are_alike &= levels[device->index] == levels[((const Device *)server->ranked->pdata[0])->index];
        }
        if (!has_error && !are_alike)
            g_hash_table_add(mute, server);
    }
    return mute;
}

// The devices (a set) whose silence may be only in our copy of the logs.
static GHashTable *find_doubtful(const AwaitedDevices *all) {
    const Attempt *attempt = all->attempt;
    GHashTable *doubtful = pool_table(all->pool), *rivals[AWAITED_ALONE + 1] = {0};
    GHashTable *mute_servers = find_mute_servers(all);
    // The restart ended the ranks before their timeouts were due.
    bool was_restarted_first = attempt->until_us && attempt->until_us < attempt->gave_up_us;
    unsigned walks_left = MOST_WALKS;
    for (AwaitedLevel level = AWAITED_ALONE; level > AWAITED_NOT; level--) {
        EACH (const Awaited, awaited, all->list) {
            Device *device = awaited->device;
            if (awaited->level != level || awaited->missed_by_root)
                continue;
            bool is_doubtful = left_early(attempt, device) ? left_together_unread(device) : !device->observed;
            if (!is_doubtful && !attempt->is_watched && !has_own_evidence(attempt, awaited)) {
                rivals[level] = rivals[level] ?: rivals_at(all, level);
                is_doubtful = was_restarted_first || g_hash_table_contains(mute_servers, device->server) ||
                              may_be_a_victim(attempt, device, rivals[level], &walks_left);
            }
            if (is_doubtful)
                g_hash_table_add(doubtful, device);
        }
    }
    return doubtful;
}

static void blame_unless_doubtful(const AwaitedDevices *all, const GPtrArray *devices, GHashTable *doubtful,
                                  Basis basis, Candidates *out) {
    g_autoptr(GPtrArray) left = g_ptr_array_new();
    EACH (Device, device, devices)
        if (!g_hash_table_contains(doubtful, device))
            g_ptr_array_add(left, device);
    if (left->len)
        blame_awaited(all, left, basis, VERDICT_SUSPECTED, out);
}

void rule_awaited(const Attempt *attempt, Candidates *out) {
    if (!attempt->graph->edges->len)
        return;
    AwaitedDevices all = weigh(attempt, find_awaited(attempt, out->pool), out->pool);
    GHashTable *doubtful = find_doubtful(&all);
    // Waits that began well before another fault have a cause of their own. But silence in collected logs is too little
    // for a second culprit.
    EACH (const Awaited, awaited, all.list) {
        bool is_only_silent = !attempt->is_watched && !has_own_evidence(attempt, awaited);
        GivesWay gives_way = {.to_any = awaited->level < AWAITED_ALONE || !attempt->wait_began_known || is_only_silent,
                              .to_blame_of = {awaited->device},
                              .to_fault_before_us = attempt->wait_began_us + TRAINING_STEP_US};
        if (awaited->level >= AWAITED_AFTER_ERROR && !g_hash_table_contains(doubtful, awaited->device))
            clue_add(out, BASIS_AWAITED_SURELY, blame_sure, (Clue){awaited, gives_way});
    }
    // The rest is the best reading of the waits, and a rank whose log was not read may be a better one.
    if (all.stall != STALL_NEGOTIATION && any_may_have_timed_out_unread(attempt))
        return;
    blame_unless_doubtful(&all, likely_culprits(&all), doubtful, BASIS_AWAITED_LIKELY, out);
    if (end_at_one_waiter(&all))
        blame_unless_doubtful(&all, devices_at(&all, all.highest, all.highest), doubtful, BASIS_AWAITED_VAGUELY, out);
}
