// Devices that others wait for and that wait for nobody.
//
// A silent device may be a victim that was killed before its own timeout, so silence alone convicts only where no
// other member can have been meant.
#include "aggregator/diagnose/rules/rules.h"
#include "common/limits.h"

// How well the edges into a sink pin it down, in rising order.
typedef enum { NO_SINK, WAITS_VAGUELY, ABSENT, WAITS_LOCALLY, NAMED, UNSEEN, ERRING, CERTAIN } Standing;

static bool waits_locally(const Device *device) {
    EACH_IN_ARRAY (const Block, block, device->run->blocks)
        if (block->wait.local && block->wait.kind != FD__WAIT__KIND__RUNTIME)
            return true;
    return false;
}

static bool left_early(const Attempt *attempt, const Device *device) {
    return device->exit.event && attempt->gave_up_us && device->exit.time_us < attempt->gave_up_us;
}

static Standing standing_by(const Attempt *attempt, const Edge *edge, const Device *device) {
    const WaitGroup *from_group = waitgraph_group(attempt, edge->from);
    if (from_group && from_group->has_missing_list)
        return device->run ? CERTAIN : UNSEEN;
    if (!device->run || !device->observed)
        return edge->singles_out || !from_group ? UNSEEN : ABSENT;
    bool has_erred = device->own_error.event || left_early(attempt, device);
    if (device->wait.event && !has_erred)
        return waits_locally(device) ? WAITS_LOCALLY : WAITS_VAGUELY;
    const WaitGroup *group = edge->comm ? edge->comm->wait_groups[STAGE_EXECUTION] : NULL;
    if (edge->singles_out || (!from_group && group && group->absent == 1))
        return CERTAIN;
    return has_erred ? ERRING : from_group ? ABSENT : NAMED;
}

// By device.
static const Standing *weigh_sinks(Attempt *attempt, Standing *best) {
    const WaitGraph *graph = attempt->graph;
    Standing *standings = pool_alloc(attempt->pool, (graph->device_count + 1) * sizeof *standings);
    *best = NO_SINK;
    EACH_IN_ARRAY (const Edge, edge, graph->edges) {
        const Device *device = waitgraph_device(attempt, edge->to);
        if (!device || device->blamed || graph->first_edge[edge->to] != graph->first_edge[edge->to + 1])
            continue;
        standings[edge->to] = MAX(standings[edge->to], standing_by(attempt, edge, device));
        *best = MAX(*best, standings[edge->to]);
    }
    return standings;
}

static GPtrArray *sinks_at(Attempt *attempt, const Standing *standings, Standing least, Standing most) {
    GPtrArray *sinks = pool_list(attempt->pool);
    for (unsigned i = 0; i < attempt->graph->device_count && least != NO_SINK; i++)
        if (standings[i] >= least && standings[i] <= most)
            g_ptr_array_add(sinks, attempt->devices->pdata[i]);
    return sinks;
}

static const Membership *unfinished_membership(const Device *device) {
    EACH_IN_ARRAY (const Membership, membership, device->run->memberships)
        if (!membership->ready_us && membership->comm->wait_groups[STAGE_NEGOTIATION])
            return membership;
    return NULL;
}

// What is to be said of a sink: the charge, and the rest of the sentence that starts with its name.
static const char *explain(Attempt *attempt, const Device *device, Charge *charge) {
    bool negotiating = charge->symptom == SYMPTOM_INIT_SOME;
    if (!device->run || !device->observed) {
        charge->reason = "no-log";
        charge->state = VERDICT_SUSPECTED;
        charge->symptom = negotiating && !device->run ? SYMPTOM_INIT_NO_LOG : charge->symptom;
        charge->advice = "Find that process's node and read its logs: it may be the culprit or one more victim.";
        return negotiating ? "never joined the communicator, and no log of it is here"
                           : "kept other ranks waiting, and no log of it is here";
    }
    const Membership *joining = negotiating && device->wait.event ? unfinished_membership(device) : NULL;
    if (joining &&
        MAX(node_time(device->server->node, joining->entered_us), device->wait_began_us) > attempt->gave_up_us) {
        charge->reason = "late";
        charge->symptom = SYMPTOM_INIT_LATE;
        charge->action = ACTION_FIX_JOB;
        charge->advice = "Find what delayed that rank's start, or raise HCCL_CONNECT_TIMEOUT.";
        return "came to create the communicator only after the others had given up";
    }
    if (joining) {
        charge->reason = "unreachable";
        charge->action = ACTION_CHECK_NETWORK;
        charge->advice = "Check the host network there: HCCL_SOCKET_IFNAME, HCCL_IF_IP, routes and the firewall.";
        return "tried in time to join the communicator but could not reach its root";
    }
    if (device->own_error.event) {
        charge->reason = "own-error";
        charge->advice = "Start from that rank's first error line.";
        return "logged an error of its own, and the other ranks then waited for it";
    }
    if (left_early(attempt, device)) {
        charge->reason = "exited";
        charge->action = ACTION_FIX_JOB;
        charge->advice = "Check that every rank runs the same number of steps.";
        return pool_printf(attempt->pool, "%s while other ranks still waited for it",
                           exit_text(attempt, device->exit.event->exit));
    }
    if (device->wait.event && !waits_locally(device)) {
        charge->advice = "Read that rank's plog and console output: it may be the culprit or one more victim.";
        return "is where the waits lead, and its own log names nobody that it waited for";
    }
    if (device->wait.event) {
        charge->reason = "device-stalled";
        charge->symptom = SYMPTOM_WAIT_LOCAL;
        charge->advice = "Check that device with `npu-smi info -t health`, and look for a kernel that never ends.";
        return "kept other ranks waiting while it waited for one of its own streams";
    }
    return negotiating ? "never came to create the communicator that the others waited in"
                       : "never came to the collective that the others waited in, and logged no error";
}

// Nobody's own log says which server a missing rank is on; if the logs name just one absent server, it is that.
static Server *only_absent_server(const Attempt *attempt) {
    Server *found = NULL;
    EACH (Server, server, attempt->servers) {
        if (!server->node && found)
            return NULL;
        found = server->node ? found : server;
    }
    return attempt->world && attempt->world->size > (int)attempt->rank_count + 1 ? found : NULL;
}

static void blame_sinks(Attempt *attempt, const GPtrArray *sinks, VerdictState state, Symptom symptom) {
    const Device *first = sinks->pdata[0];
    Charge charge = {
        "absent",
        state,
        ACTION_INVESTIGATE,
        symptom,
        attempt->wait_began_us,
        .by_server = true,
        .advice = "Take that rank's stack (`py-spy dump --pid <pid>`) if it still runs, or read its console output."};
    const char *rest = explain(attempt, first, &charge);
    Server *server = first->run ? NULL : only_absent_server(attempt);
    Finding *finding = server ? finding_add_server(attempt, charge, server) : finding_add(attempt, charge, sinks);
    EACH (Device, sink, sinks)
        sink->blamed = finding;
    finding_says(attempt, finding, "%s.", rest);
    finding_cite(attempt, finding, &first->own_error, NULL);
    finding_cite(attempt, finding, &first->wait, NULL);
}

static bool waits_began_before_findings(const Attempt *attempt) {
    EACH (const Finding, finding, attempt->report->findings)
        if (!attempt->wait_began_known || finding->since_us < attempt->wait_began_us + TRAINING_STEP_US)
            return false;
    return true;
}

// Sinks on one server are one finding.
void rule_certain_sink(Attempt *attempt) {
    if (!waits_began_before_findings(attempt))
        return;
    Standing standing;
    const Standing *standings = weigh_sinks(attempt, &standing);
    GPtrArray *sinks = sinks_at(attempt, standings, standing, standing);
    if (standing < (attempt->report->findings->len ? CERTAIN : ERRING) || !is_minority(attempt, sinks->len))
        return;
    // A link gives up long before a collective does, so its target may yet turn out to be waiting elsewhere.
    Symptom symptom = symptom_of_waits(attempt);
    bool may_move_on = symptom != SYMPTOM_WAIT_SOME && symptom != SYMPTOM_INIT_SOME && symptom != SYMPTOM_AICPU_WAIT;
    for (unsigned from = 0, to = 0; from < sinks->len; from = to) {
        GPtrArray *group = pool_list(attempt->pool);
        for (; to < sinks->len && ((Device *)sinks->pdata[to])->server == ((Device *)sinks->pdata[from])->server; to++)
            g_ptr_array_add(group, sinks->pdata[to]);
        blame_sinks(attempt, group, standing == CERTAIN && !may_move_on ? VERDICT_CONFIRMED : VERDICT_SUSPECTED,
                    symptom);
    }
}

static bool are_on_one_server(const GPtrArray *devices) {
    EACH (const Device, device, devices)
        if (device->server != ((const Device *)devices->pdata[0])->server)
            return false;
    return true;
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

static bool is_one_ring(const Attempt *attempt) {
    const WaitGroup *group = attempt->comms->len == 1 ? attempt->world->wait_groups[STAGE_EXECUTION] : NULL;
    return group && group->names_peers;
}

// The timeouts came together, and no more were due: the logs go on without one, or the ranks were in step in one ring.
static bool came_in_one_burst(const Attempt *attempt) {
    return attempt->last_wait_us - attempt->gave_up_us < BURST_US &&
           (attempt->end_us - attempt->last_wait_us >= BURST_US || is_one_ring(attempt));
}

// Whether the ranks with no timeout are just these, and not because the job was killed among the timeouts.
static bool all_others_waited(const Attempt *attempt, const GPtrArray *sinks) {
    unsigned silent = 0;
    EACH (const Device, device, attempt->devices)
        silent += device->observed && device->run->memberships && !device->wait.event;
    if (!sinks->len || silent > sinks->len || !is_minority(attempt, sinks->len))
        return false;
    return sinks->len == 1 || (!was_cut_short(attempt) && (sinks->len == 2 || came_in_one_burst(attempt)));
}

static bool is_whole_server(const GPtrArray *sinks) {
    const Server *server = ((const Device *)sinks->pdata[0])->server;
    return server && are_on_one_server(sinks) && sinks->len == server->ranks;
}

// Some rank of a ring or a pipeline is bound to wait for one whose log was not collected, so such a wait says less than
// a rank that has a log and did not time out. Where logs are scarce it says less than a stalled device too.
static GPtrArray *sinks_despite_missing_logs(Attempt *attempt, const Standing *standings, GPtrArray *unseen) {
    GPtrArray *silent = pool_list(attempt->pool), *candidates = sinks_at(attempt, standings, ABSENT, NAMED);
    EACH (Device, device, candidates)
        if (device->observed && !device->wait.event)
            g_ptr_array_add(silent, device);
    if (!was_cut_short(attempt) && all_others_waited(attempt, silent))
        return silent;
    return has_most_logs(attempt->world) ? unseen : sinks_at(attempt, standings, WAITS_LOCALLY, WAITS_LOCALLY);
}

// While timeouts are still arriving, or if the job was killed among them, several silent devices prove nothing.
void rule_likely_sink(Attempt *attempt) {
    Standing standing;
    const Standing *standings = weigh_sinks(attempt, &standing);
    GPtrArray *sinks = sinks_at(attempt, standings, standing, standing),
              *all = sinks_at(attempt, standings, ABSENT, CERTAIN);
    Symptom symptom = symptom_of_waits(attempt);
    if (standing == UNSEEN && symptom == SYMPTOM_WAIT_SOME && attempt->world)
        sinks = sinks_despite_missing_logs(attempt, standings, sinks);
    bool root_missed_them = standing == UNSEEN && symptom == SYMPTOM_INIT_SOME;
    if (!sinks->len || standing == WAITS_VAGUELY || !(root_missed_them || is_minority(attempt, sinks->len)))
        return;
    if (standing == NAMED && symptom == SYMPTOM_WAIT_SOME && all_others_waited(attempt, all))
        sinks = all;
    bool is_named_alone = standing == NAMED && sinks->len == 1 && !was_cut_short(attempt);
    if (standing == UNSEEN || standing == WAITS_LOCALLY || is_named_alone || is_whole_server(sinks) ||
        all_others_waited(attempt, sinks))
        blame_sinks(attempt, sinks, VERDICT_SUSPECTED, symptom);
}

// Half of the logs is what a job on two servers leaves when it loses one. With fewer, the chain merely runs out of
// them.
void rule_uncollected_sink(Attempt *attempt) {
    if (!attempt->world || (int)attempt->world->members->len * 2 < attempt->world->size)
        return;
    Standing standing;
    const Standing *standings = weigh_sinks(attempt, &standing);
    if (standing == UNSEEN)
        blame_sinks(attempt, sinks_at(attempt, standings, UNSEEN, UNSEEN), VERDICT_SUSPECTED,
                    symptom_of_waits(attempt));
}

// The waits end at one device, which logged only an event wait, a closed socket or a transport error without a peer.
// A socket can have led to any rank, so there every log must be at hand.
void rule_vague_sink(Attempt *attempt) {
    Symptom symptom = symptom_of_waits(attempt);
    if (!attempt->world || was_cut_short(attempt) ||
        (symptom != SYMPTOM_WAIT_SOME && (int)attempt->rank_count < attempt->world->size))
        return;
    Standing standing;
    const Standing *standings = weigh_sinks(attempt, &standing);
    GPtrArray *sinks = sinks_at(attempt, standings, WAITS_VAGUELY, CERTAIN);
    if (standing == WAITS_VAGUELY && sinks->len == 1)
        blame_sinks(attempt, sinks, VERDICT_SUSPECTED, symptom);
}

// Every known member waited, so it was for those of whom there is no log; but only if most logs are there.
void rule_missing_logs(Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        if (!group->awaited || group->absent || group->names_peers || !group->unknown)
            continue;
        Comm *comm = (int)attempt->world->members->len < attempt->world->size ? attempt->world : group->comm;
        if (comm->size > LIMIT_JOB_RANKS || !has_most_logs(comm) || comm->ambiguous)
            return;
        GPtrArray *missing = pool_list(attempt->pool);
        for (int rank = 0; rank < comm->size; rank++)
            if (!g_hash_table_contains(comm->ranks, GINT_TO_POINTER(rank)))
                g_ptr_array_add(missing, comm_member(attempt, comm, rank));
        if (!missing->len)
            return;
        blame_sinks(attempt, missing, VERDICT_SUSPECTED, symptom_of_waits(attempt));
        finding_cite(attempt, attempt->report->findings->pdata[0],
                     &g_array_index(group->waiters, Waiter, 0).device->wait, NULL);
        return;
    }
}
