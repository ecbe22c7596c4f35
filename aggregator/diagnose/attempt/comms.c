// Gathers each communicator's members, and translates its ranks into devices.
#include <string.h>

#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

static Comm *comm_for(Attempt *attempt, GHashTable *table, const char *key, const Membership *membership) {
    Comm *comm = g_hash_table_lookup(table, key);
    if (comm)
        return comm;
    comm = POOL_NEW(attempt->pool, Comm);
    *comm = (Comm){
        .name = membership->name, .size = -1, .members = pool_list(attempt->pool), .ranks = pool_table(attempt->pool)};
    g_hash_table_insert(table, (void *)key, comm);
    g_ptr_array_add(attempt->comms, comm);
    return comm;
}

static void add_member(Comm *comm, int rank, Device *device) {
    const Device *holder = g_hash_table_lookup(comm->ranks, GINT_TO_POINTER(rank));
    if (rank < 0 || holder == device)
        return;
    comm->ambiguous |= holder != NULL;
    g_hash_table_insert(comm->ranks, GINT_TO_POINTER(rank), device);
    g_ptr_array_add(comm->members, device);
}

static void enrol(Comm *comm, Membership *membership, Device *device) {
    membership->comm = comm;
    comm->size = MAX(comm->size, membership->size);
    comm->name = membership->name != membership->generated_id ? membership->name : comm->name;
    comm->announced_root = membership->is_root ? device : comm->announced_root;
    add_member(comm, membership->rank, device);
}

static const char *name_key(Attempt *attempt, const char *name, int size) {
    return pool_printf(attempt->pool, "%d %s", size, name);
}

typedef struct {
    GHashTable *by_id, *by_name; // Comm
    GHashTable *shared_names;    // of several communicators
} CommIndex;

static bool has_fresh_id(const Membership *membership) {
    return *membership->generated_id && !membership->inherited;
}

// A member that printed only the name joins the one communicator that goes by it. So does one whose id dates from
// before a recovery, since the communicator may have been made anew.
static Comm *comm_by_name(Attempt *attempt, const CommIndex *known, const Membership *membership) {
    bool has_id = *membership->generated_id;
    Comm *comm = g_hash_table_lookup(known->by_id, has_id ? membership->generated_id : membership->name);
    if (comm)
        return comm;
    const char *key = name_key(attempt, membership->name, membership->size);
    if (g_hash_table_contains(known->shared_names, key) || (has_id && !g_hash_table_contains(known->by_name, key)))
        key = pool_printf(attempt->pool, "%s %s %s", key, membership->root_server, membership->generated_id);
    return comm_for(attempt, known->by_name, key, membership);
}

static void join_members(Attempt *attempt) {
    CommIndex known = {pool_table(attempt->pool), pool_table(attempt->pool), pool_table(attempt->pool)};
    EACH_IN_ARRAY (Rank, rank, attempt->ranks)
        EACH_IN_ARRAY (Membership, membership, rank->run->memberships)
            if (has_fresh_id(membership))
                enrol(comm_for(attempt, known.by_id, membership->generated_id, membership), membership, rank->device);
    EACH (Comm, comm, attempt->comms)
        if (!g_hash_table_insert(known.by_name, (void *)name_key(attempt, comm->name, comm->size), comm))
            g_hash_table_add(known.shared_names, (void *)name_key(attempt, comm->name, comm->size));
    for (int has_old_id = 0; has_old_id <= 1; has_old_id++)
        EACH_IN_ARRAY (Rank, rank, attempt->ranks)
            EACH_IN_ARRAY (Membership, membership, rank->run->memberships)
                if (!has_fresh_id(membership) && (*membership->generated_id != 0) == has_old_id)
                    enrol(comm_by_name(attempt, &known, membership), membership, rank->device);
}

static void learn_peer(Attempt *attempt, Comm *comm, Server *writer, const Fd__Peer *peer) {
    Device *member = comm && !comm->ambiguous ? g_hash_table_lookup(comm->ranks, GINT_TO_POINTER(peer->rank)) : NULL;
    Device *device = member ? member : *peer->server ? attempt_resolve(attempt, writer, peer, false) : NULL;
    if (!device && comm && *peer->address)
        device = comm_member(attempt, comm, peer->rank);
    if (!device)
        return;
    if (member && member->server && *peer->server && !g_hash_table_contains(attempt->servers_by_id, peer->server))
        g_hash_table_insert(attempt->servers_by_id, peer->server, member->server);
    if (comm && !member && device->server && peer->rank < comm->size)
        add_member(comm, peer->rank, device);
    if (*peer->address && !g_hash_table_contains(attempt->addresses, peer->address))
        g_hash_table_insert(attempt->addresses, peer->address, device);
}

// The communicator that was being created when a line was printed.
static Comm *comm_being_made(const ProcessRun *run, const Fd__Event *event) {
    Comm *comm = NULL;
    EACH_IN_ARRAY (Membership, membership, run->memberships)
        if (!comm || membership->entered_us <= event->time_us)
            comm = membership->comm;
    return comm;
}

// A process that never joined the world communicator still holds its rank there, if its environment gives one.
static void add_ranks_from_environment(Attempt *attempt) {
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        int world_rank = rank->run->memberships ? -1 : process_run_launcher_rank(rank->run);
        if (world_rank < attempt->world->size &&
            !g_hash_table_contains(attempt->world->ranks, GINT_TO_POINTER(world_rank)))
            add_member(attempt->world, world_rank, rank->device);
    }
}

// If a communicator never came about, and as many processes failed without a rank as it lacks, they are those ranks.
static void add_ranks_that_failed_early(Attempt *attempt) {
    Comm *world = attempt->world;
    g_autoptr(GPtrArray) failed = g_ptr_array_new();
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        const ProcessRun *run = rank->run;
        if (run->memberships && process_run_widest(run)->ready_us)
            return;
        if (!run->memberships && run->evidence && run == rank->device->run)
            g_ptr_array_add(failed, rank->device);
    }
    if ((int)(world->members->len + failed->len) != world->size)
        return;
    int rank = 0;
    EACH (Device, device, failed) {
        while (g_hash_table_contains(world->ranks, GINT_TO_POINTER(rank)))
            rank++;
        add_member(world, rank, device);
    }
}

unsigned attempt_world_size(const Attempt *attempt) {
    int size = attempt->world ? attempt->world->size : 0;
    const ProcessRun *first = attempt->ranks->len ? g_array_index(attempt->ranks, Rank, 0).run : NULL;
    if (first && process_run_launcher_rank(first) >= 0)
        size = MAX(size, process_run_variable(first, "WORLD_SIZE"));
    return (unsigned)MAX(size, 0);
}

// A communicator numbers the job's ranks only if none of them is left out of it.
static int rank_in_world(const Attempt *attempt, const ProcessRun *run) {
    const Comm *world = attempt->world;
    if (!world || world->ambiguous || world->size < (int)attempt->rank_count)
        return -1;
    EACH_IN_ARRAY (const Membership, membership, run->memberships)
        if (membership->size == world->size)
            return membership->rank;
    return -1;
}

// Gives each device the rank and the pid of its process.
static void number_ranks(Attempt *attempt) {
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        const ProcessRun *run = rank->run;
        Place *place = &rank->device->place;
        if (run != rank->device->run)
            continue;
        place->rank =
            process_run_launcher_rank(run) >= 0 ? process_run_launcher_rank(run) : rank_in_world(attempt, run);
        place->pid = run->start && run->start->start->host_pid >= 0 ? run->start->start->host_pid : run->pid;
        rank->device->server->has_launcher |= process_run_launcher_rank(run) >= 0;
    }
}

void attempt_join_comms(Attempt *attempt) {
    join_members(attempt);
    EACH (Comm, comm, attempt->comms)
        if (!attempt->world || comm->size > attempt->world->size ||
            (comm->size == attempt->world->size && comm->members->len > attempt->world->members->len))
            attempt->world = comm;
    if (attempt->world) {
        add_ranks_from_environment(attempt);
        add_ranks_that_failed_early(attempt);
    }
    EACH (const Fd__Event, event, attempt->events->rank_table.events)
        learn_peer(attempt, attempt->world, NULL, event->member->peer);
    EACH_IN_ARRAY (Rank, rank, attempt->ranks)
        EACH (const Fd__Event, event, rank->run->addresses)
            if (event->fact_case == FD__EVENT__FACT_MEMBER)
                learn_peer(attempt, *event->member->comm ? NULL : comm_being_made(rank->run, event),
                           rank->device->server, event->member->peer);
    number_ranks(attempt);
}

Device *comm_known_member(const Attempt *attempt, const Comm *comm, int rank) {
    Device *member = g_hash_table_lookup(comm->ranks, GINT_TO_POINTER(rank));
    // Communicators that span the whole job number their members alike.
    if (!member && comm->size == attempt->world->size && !attempt->world->ambiguous)
        member = g_hash_table_lookup(attempt->world->ranks, GINT_TO_POINTER(rank));
    return member;
}

const char *comm_member_name(Pool *pool, const Comm *comm, int rank) {
    return pool_printf(pool, "%s rank-%d", comm->name, rank);
}

Device *comm_member(Attempt *attempt, Comm *comm, int rank) {
    if (comm->ambiguous || rank < 0 || (comm->size >= 0 && rank >= comm->size))
        return NULL;
    return comm_known_member(attempt, comm, rank)
               ?: attempt_unknown_device(attempt, comm_member_name(attempt->pool, comm, rank));
}

// group_name_1 must not capture a tag of group_name_17.
static bool tag_names(const char *tag, const char *name) {
    for (const char *found = tag; *name && (found = strstr(found, name)); found++)
        if (!g_ascii_isdigit(found[strlen(name)]))
            return true;
    return false;
}

const Membership *membership_of(const ProcessRun *run, const Fd__Wait *wait) {
    int own_rank = wait->origin && wait->origin->rank >= 0 ? wait->origin->rank : wait->rank;
    const Membership *by_tag = NULL, *by_rank = NULL;
    unsigned rank_matches = 0;
    EACH_IN_ARRAY (Membership, membership, run->memberships) {
        if (*wait->comm && (g_str_equal(wait->comm, membership->name) || wait->comm == membership->generated_id))
            return membership;
        if ((tag_names(wait->tag, membership->name) || tag_names(wait->tag, membership->generated_id)) &&
            (!by_tag || strlen(membership->name) > strlen(by_tag->name)))
            by_tag = membership;
        if (own_rank < 0 || own_rank == membership->rank) {
            by_rank = membership;
            rank_matches++;
        }
    }
    return by_tag ? by_tag : rank_matches == 1 && !*wait->comm ? by_rank : NULL;
}
