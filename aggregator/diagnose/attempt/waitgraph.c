// Turns wait blocks into edges.
#include "aggregator/diagnose/attempt/waitgraph.h"

#include <string.h>

#include "common/each.h"
#include "common/limits.h"

// Until the last device is known, groups are numbered from here.
#define GROUP_BASE (1U << 30)

// One thing that a block adds to the graph.
typedef struct {
    enum {
        WAITS_FOR_DEVICE,
        WAITS_IN_GROUP,  // the device's first wait there
        WAITS_FOR_GROUP, // the same, for the group as a whole
        NAMES_GROUP_PEER,
        IS_ROOT,
    } kind;
    const WaitBlock *block;
    Comm *comm;
    WaitGroup *group;        // where it has entered one
    const Device *from, *to; // of WAITS_FOR_DEVICE, as is the next
    bool singles_out;
} RankWait;

static Stage stage_of(const Fd__Wait *wait) {
    return wait->kind >= FD__WAIT__KIND__TASK   ? STAGE_EXECUTION
           : wait->kind >= FD__WAIT__KIND__LINK ? STAGE_LINK
                                                : STAGE_NEGOTIATION;
}

static void add_wait(Attempt *attempt, Rank *rank, RankWait wait) {
    rank->waits = rank->waits ?: pool_array(attempt->topology_pool, sizeof(RankWait));
    if (wait.kind != WAITS_FOR_DEVICE || wait.from != wait.to)
        g_array_append_val(rank->waits, wait);
}

// Passes on a device that the rank's waits name.
static Device *named(const Attempt *attempt, Rank *rank, Device *device) {
    rank->names_unplaced |= device && device->index >= attempt->placed_devices;
    return device;
}

static WaitGroup *group_of(Attempt *attempt, Comm *comm, Stage stage) {
    WaitGroup *groups = g_hash_table_lookup(attempt->graph->all_groups, comm);
    if (!groups)
        g_hash_table_insert(attempt->graph->all_groups, comm,
                            groups =
                                pool_alloc(attempt->topology_pool, G_N_ELEMENTS(comm->wait_groups) * sizeof *groups));
    if (!groups[stage].comm)
        groups[stage] = (WaitGroup){comm, stage, pool_table(attempt->topology_pool),
                                    .waiters = pool_array(attempt->topology_pool, sizeof(Waiter))};
    return &groups[stage];
}

static void enter_group(Attempt *attempt, Rank *rank, RankWait wait) {
    Stage stage = stage_of(&wait.block->wait);
    wait.group = wait.comm->wait_groups[stage] ?: group_of(attempt, wait.comm, stage);
    wait.comm->wait_groups[stage] = wait.group;
    if (g_hash_table_add(wait.group->present, rank->device))
        add_wait(attempt, rank, wait);
}

// The rank's blocks may be gone by now.
static void withdraw_waits(Rank *rank) {
    EACH_IN_ARRAY (const RankWait, wait, rank->waits)
        if (wait->group && g_hash_table_remove(wait->group->present, rank->device) &&
            !g_hash_table_size(wait->group->present))
            wait->comm->wait_groups[wait->group->stage] = NULL;
    g_array_set_size(rank->waits, 0);
    rank->names_unplaced = false;
}

static void await_group(Attempt *attempt, Rank *rank, Comm *comm, const WaitBlock *block) {
    if (comm && !comm->ambiguous)
        enter_group(attempt, rank, (RankWait){WAITS_FOR_GROUP, block, .comm = comm});
}

static Comm *largest_comm(const ProcessRun *run) {
    return run->memberships ? process_run_widest(run)->comm : NULL;
}

// The lines of a failed negotiation name no communicator: they are about the one that never became ready.
static Comm *negotiated_comm(const ProcessRun *run, const Fd__Wait *wait) {
    const Membership *own = *wait->comm ? membership_of(run, wait) : NULL, *open = NULL;
    EACH_IN_ARRAY (Membership, membership, run->memberships)
        if (membership->failed || (!membership->ready_us && !(open && open->failed)))
            open = membership;
    return own ? own->comm : open ? open->comm : largest_comm(run);
}

static void read_negotiation(Attempt *attempt, Rank *rank, const WaitBlock *block) {
    Comm *comm = negotiated_comm(rank->run, &block->wait);
    if (comm && block->wait.kind != FD__WAIT__KIND__NO_ANSWER && block->wait.kind != FD__WAIT__KIND__MISSING_RANKS &&
        block->wait.kind != FD__WAIT__KIND__ROOT_UNREACHABLE)
        add_wait(attempt, rank, (RankWait){IS_ROOT, block, .comm = comm});
    await_group(attempt, rank, comm, block);
}

// worldCommSendRecv_<source>_<destination>_<communicator> gives the peer even where no rank is printed.
static int peer_in_tag(const char *tag, int own_rank) {
    Span ends = span_after(span_of(tag), "SendRecv_");
    int64_t source = span_int(ends, -1), destination = span_int(span_after(ends, "_"), -1);
    if (source < 0 || destination < 0 || source > INT32_MAX || destination > INT32_MAX)
        return -1;
    return (int)(source == own_rank ? destination : destination == own_rank ? source : -1);
}

// Task lines of a graph-mode group print world ranks.
static Device *ranked_peer(Attempt *attempt, const Membership *membership, int rank) {
    return membership ? comm_member(attempt, membership->graph_group ? attempt->world : membership->comm, rank) : NULL;
}

static void read_task(Attempt *attempt, Rank *rank, const WaitBlock *block) {
    const Fd__Wait *wait = &block->wait;
    const Membership *membership = membership_of(rank->run, wait);
    Comm *comm = membership ? membership->comm : NULL;
    bool pairwise = wait_is_pairwise(wait);
    int peer_rank = wait->peer ? wait->peer->rank : membership ? peer_in_tag(wait->tag, membership->rank) : -1;
    Device *peer = named(attempt, rank, ranked_peer(attempt, membership, peer_rank));
    if (peer)
        add_wait(attempt, rank,
                 (RankWait){WAITS_FOR_DEVICE, block, comm, NULL, rank->device, peer, pairwise || !peer->run});
    if (wait->copy_failed || (wait->local && !peer) || (pairwise && peer))
        return;
    await_group(attempt, rank, comm ? comm : largest_comm(rank->run), block);
    if (peer && comm && !comm->ambiguous)
        add_wait(attempt, rank, (RankWait){NAMES_GROUP_PEER, block, .comm = comm});
}

// A link table names no communicator, but the transport error of the same failure has its tag.
static const Membership *link_membership(const ProcessRun *run, const Fd__Wait *wait, const char *tag) {
    Fd__Wait tagged = *wait;
    tagged.tag = *wait->tag ? wait->tag : EVENT_STRING(tag);
    return membership_of(run, &tagged);
}

static void read_link(Attempt *attempt, Rank *rank, const WaitBlock *block, const char *tag) {
    const Fd__Wait *wait = &block->wait;
    Server *server = rank->device->server;
    const Membership *membership = link_membership(rank->run, wait, tag);
    Device *peer = attempt_resolve(attempt, server, wait->peer, false);
    Device *by_rank =
        !peer && wait->peer ? named(attempt, rank, ranked_peer(attempt, membership, wait->peer->rank)) : NULL;
    if (by_rank && (by_rank->server || !*wait->peer->address))
        peer = by_rank;
    peer = named(attempt, rank, peer ?: attempt_resolve(attempt, server, wait->peer, true));
    // A probe's finding is relayed, so its source need not be the writer.
    Device *source =
        wait->kind == FD__WAIT__KIND__PROBE ? attempt_resolve(attempt, server, wait->origin, false) : rank->device;
    if (named(attempt, rank, source) && peer)
        add_wait(attempt, rank,
                 (RankWait){WAITS_FOR_DEVICE, block, membership ? membership->comm : NULL, NULL, source, peer, true});
}

static void read_blocks(Attempt *attempt, Rank *rank) {
    const char *link_tag = "";
    const WaitBlock *first_link = NULL, *vague = NULL;
    bool has_task = false;
    EACH_IN_ARRAY (WaitBlock, block, rank->run->blocks) {
        has_task |= block->wait.kind == FD__WAIT__KIND__TASK && !block->wait.copy_failed;
        if (stage_of(&block->wait) == STAGE_LINK && !*link_tag)
            link_tag = block->wait.tag;
    }
    EACH_IN_ARRAY (WaitBlock, block, rank->run->blocks) {
        Fd__Wait__Kind kind = block->wait.kind;
        if (kind == FD__WAIT__KIND__TASK || kind == FD__WAIT__KIND__AICPU_TASK)
            read_task(attempt, rank, block);
        else if (stage_of(&block->wait) == STAGE_NEGOTIATION)
            read_negotiation(attempt, rank, block);
        else if (kind == FD__WAIT__KIND__RUNTIME)
            vague = vague || has_task || block->wait.local ? vague : block;
        else if (kind != FD__WAIT__KIND__SOCKET)
            read_link(attempt, rank, block, link_tag);
        first_link = first_link || kind != FD__WAIT__KIND__LINK ? first_link : block;
    }
    bool names_nobody = true;
    EACH_IN_ARRAY (const RankWait, wait, rank->waits)
        names_nobody &= wait->kind != WAITS_FOR_DEVICE && wait->kind != WAITS_FOR_GROUP;
    const Membership *linking = first_link ? link_membership(rank->run, &first_link->wait, link_tag) : NULL;
    Comm *comm = linking ? linking->comm : largest_comm(rank->run);
    if (names_nobody && (first_link || vague))
        await_group(attempt, rank, comm, first_link ? first_link : vague);
    else if (first_link && comm)
        enter_group(attempt, rank, (RankWait){WAITS_IN_GROUP, first_link, .comm = comm});
}

static void add_edge(Attempt *attempt, unsigned from, unsigned to, const WaitBlock *block, const Comm *comm,
                     bool singles_out) {
    g_array_append_vals(attempt->graph->edges, &(Edge){from, to, block, comm, singles_out}, 1);
}

static void list_waiter(Attempt *attempt, const Rank *rank, const RankWait *wait) {
    WaitGroup *group = wait->group;
    if (!group->waiters->len) {
        *group = (WaitGroup){group->comm, group->stage, group->present, attempt->graph->wait_groups->len,
                             .waiters = group->waiters};
        g_ptr_array_add(attempt->graph->wait_groups, group);
    }
    Waiter waiter = {rank->device, wait->block, node_time(rank->device->server->node, wait->block->event->time_us),
                     timeout_of(rank->run, &wait->block->wait, NULL)};
    g_array_append_val(group->waiters, waiter);
    group->awaited |= wait->kind == WAITS_FOR_GROUP;
    if (wait->kind == WAITS_FOR_GROUP)
        add_edge(attempt, rank->device->index, GROUP_BASE + group->index, wait->block, wait->comm, false);
}

static void list_waits(Attempt *attempt, const Rank *rank) {
    EACH_IN_ARRAY (const RankWait, wait, rank->waits) {
        if (wait->group)
            list_waiter(attempt, rank, wait);
        else if (wait->kind == WAITS_FOR_DEVICE)
            add_edge(attempt, wait->from->index, wait->to->index, wait->block, wait->comm, wait->singles_out);
        else if (wait->kind == NAMES_GROUP_PEER)
            wait->comm->wait_groups[STAGE_EXECUTION]->names_peers = true;
        else
            wait->comm->root = rank->device;
    }
}

// The ranks that the root missed: those listed, or else those left over from a whole list of the connected.
static void read_missing_list(const WaitGroup *group, GHashTable *missing) {
    g_autoptr(GHashTable) connected = g_hash_table_new(NULL, NULL);
    int64_t announced = -1;
    EACH_IN_ARRAY (Waiter, waiter, group->waiters) {
        EACH_IN_ARRAY (WaitBlock, block, waiter->device->run->blocks) {
            const Fd__Wait *wait = &block->wait;
            announced = wait->kind == FD__WAIT__KIND__ROOT_TIMEOUT ? MAX(announced, wait->count) : announced;
            for (size_t i = 0; i < wait->n_ranks; i++)
                g_hash_table_add(wait->kind == FD__WAIT__KIND__MISSING_RANKS ? missing : connected,
                                 GINT_TO_POINTER(wait->ranks[i]));
        }
    }
    if (!g_hash_table_size(connected) || g_hash_table_size(connected) < announced)
        return;
    for (int rank = 0; rank < MIN(group->comm->size, LIMIT_JOB_RANKS); rank++)
        if (!g_hash_table_contains(connected, GINT_TO_POINTER(rank)))
            g_hash_table_add(missing, GINT_TO_POINTER(rank));
}

// A member that could not reach the root is the one missing, provided that some other member could.
static void link_missing_ranks(Attempt *attempt, WaitGroup *group) {
    g_autoptr(GHashTable) missing = g_hash_table_new(NULL, NULL);
    read_missing_list(group, missing);
    g_autoptr(GPtrArray) absentees = g_ptr_array_new();
    for (int rank = 0; g_hash_table_size(missing) && rank < MIN(group->comm->size, LIMIT_JOB_RANKS); rank++)
        if (g_hash_table_contains(missing, GINT_TO_POINTER(rank)))
            g_ptr_array_add(absentees, comm_member(attempt, group->comm, rank));
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH (Device, device, absentees)
        g_hash_table_add(listed, device);
    unsigned reached = 0;
    EACH_IN_ARRAY (Waiter, waiter, group->waiters) {
        bool unreachable = waiter->block->wait.kind == FD__WAIT__KIND__ROOT_UNREACHABLE;
        reached +=
            !unreachable && waiter->device != group->comm->root && !g_hash_table_contains(listed, waiter->device);
        if (unreachable && !g_hash_table_size(missing))
            g_ptr_array_add(absentees, waiter->device);
    }
    // If nobody else got through, the fault is on the root's side.
    if (!reached && group->waiters->len > 1 && absentees->len > 1 && (int)absentees->len + 1 >= group->comm->size)
        return;
    group->has_missing_list = absentees->len && (reached || g_hash_table_size(missing));
    EACH (const Device, device, group->has_missing_list ? absentees : NULL)
        if (device)
            add_edge(attempt, GROUP_BASE + group->index, device->index, NULL, group->comm, true);
}

static void find_absentees(Attempt *attempt, WaitGroup *group) {
    const Comm *comm = group->comm;
    if (group->stage == STAGE_NEGOTIATION)
        link_missing_ranks(attempt, group);
    EACH (const Device, member, comm->members)
        group->absent += !g_hash_table_contains(group->present, member);
    group->unknown = (unsigned)MAX(comm->size - (int)comm->members->len, 0);
    if (!group->awaited || group->has_missing_list)
        return;
    EACH (const Device, member, comm->members)
        if (!g_hash_table_contains(group->present, member))
            add_edge(attempt, GROUP_BASE + group->index, member->index, NULL, comm,
                     group->absent + group->unknown == 1);
}

// Those whom the root missed do not also wait for it: that would close a cycle round the very rank to blame.
static void drop_waits_of_the_missing(Attempt *attempt) {
    GArray *edges = attempt->graph->edges;
    g_autofree const Comm **missed_by = g_new0(const Comm *, attempt->devices->len + 1);
    EACH_IN_ARRAY (Edge, edge, edges)
        if (edge->from >= GROUP_BASE &&
            ((WaitGroup *)attempt->graph->wait_groups->pdata[edge->from - GROUP_BASE])->has_missing_list)
            missed_by[edge->to] = edge->comm;
    unsigned kept = 0;
    EACH_IN_ARRAY (Edge, edge, edges)
        if (edge->from >= GROUP_BASE || edge->to < GROUP_BASE || missed_by[edge->from] != edge->comm)
            g_array_index(edges, Edge, kept++) = *edge;
    g_array_set_size(edges, kept);
}

static int compare_sources(const void *a, const void *b) {
    return ORDER(((const Edge *)a)->from, ((const Edge *)b)->from);
}

static void index_edges(Attempt *attempt) {
    WaitGraph *graph = attempt->graph;
    graph->device_count = attempt->devices->len;
    graph->vertex_count = graph->device_count + graph->wait_groups->len;
    graph->first_edge = pool_alloc(attempt->pool, (graph->vertex_count + 1) * sizeof(unsigned));
    EACH_IN_ARRAY (Edge, edge, graph->edges) {
        edge->from -= edge->from >= GROUP_BASE ? GROUP_BASE - graph->device_count : 0;
        edge->to -= edge->to >= GROUP_BASE ? GROUP_BASE - graph->device_count : 0;
        graph->first_edge[edge->from + 1]++;
    }
    g_array_sort(graph->edges, compare_sources);
    for (unsigned vertex = 0; vertex < graph->vertex_count; vertex++)
        graph->first_edge[vertex + 1] += graph->first_edge[vertex];
}

WaitGraph *waitgraph_new(Pool *pool) {
    WaitGraph *graph = POOL_NEW(pool, WaitGraph);
    graph->wait_groups = pool_list(pool);
    graph->all_groups = pool_table(pool);
    // Reserved so that an empty graph still has an edge array to point into.
    graph->edges = g_array_set_size(pool_array(pool, sizeof(Edge)), 1);
    return graph;
}

// A device's ranks share its places in groups, so they are read together.
unsigned waitgraph_update(Attempt *attempt) {
    unsigned readings = 0;
    EACH_IN_ARRAY (Rank, rank, attempt->ranks)
        if (rank->waits && rank->device->has_changed)
            withdraw_waits(rank);
    EACH (WaitGroup, group, attempt->graph->wait_groups)
        g_array_set_size(group->waiters, 0);
    g_ptr_array_set_size(attempt->graph->wait_groups, 0);
    g_array_set_size(attempt->graph->edges, 0);
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        if (rank->device->has_changed && rank->run->blocks) {
            read_blocks(attempt, rank);
            readings++;
        }
        list_waits(attempt, rank);
    }
    EACH (WaitGroup, group, attempt->graph->wait_groups)
        find_absentees(attempt, group);
    drop_waits_of_the_missing(attempt);
    index_edges(attempt);
    return readings;
}

Device *waitgraph_device(const Attempt *attempt, unsigned vertex) {
    return vertex < attempt->graph->device_count ? attempt->devices->pdata[vertex] : NULL;
}

WaitGroup *waitgraph_group(const Attempt *attempt, unsigned vertex) {
    const WaitGraph *graph = attempt->graph;
    return vertex >= graph->device_count ? graph->wait_groups->pdata[vertex - graph->device_count] : NULL;
}

Span operator_of(const char *tag, const Comm *comm) {
    Span text = span_of(tag);
    return comm && span_has(text, comm->name) ? span_until(text, "_") : text;
}

bool wait_is_pairwise(const Fd__Wait *wait) {
    return strstr(wait->tag, "SendRecv") != NULL;
}
