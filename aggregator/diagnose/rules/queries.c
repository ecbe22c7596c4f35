#include "aggregator/diagnose/rules/queries.h"

#include <signal.h>

bool is_minority(const Attempt *attempt, unsigned count) {
    unsigned ranks = MAX(attempt->rank_count, attempt_world_size(attempt));
    return count * 2 <= ranks || (count == 1 && !attempt->world);
}

bool spans_servers(const Attempt *attempt) {
    EACH (const Server, server, attempt->servers)
        if (server->ranks)
            return server->ranks < attempt->rank_count || (attempt->world && (int)server->ranks < attempt->world->size);
    return false;
}

bool are_whole_server(const GPtrArray *devices) {
    const Server *server = ((const Device *)devices->pdata[0])->server;
    EACH (const Device, device, devices)
        if (device->server != server)
            return false;
    return server && devices->len == server->ranks;
}

bool lacks_some_ranks(const Attempt *attempt) {
    unsigned size = attempt_world_size(attempt);
    bool has_unread_server = attempt->has_store_loss;
    EACH (const UnreadEvidence, unread, attempt->unread)
        has_unread_server |= !unread->server->ranks;
    return attempt->rank_count < size && (attempt->rank_count * 4 >= size * 3 || has_unread_server);
}

bool any_rank_is_unread(const Attempt *attempt) {
    EACH (const Device, device, attempt->devices)
        if (device->unread)
            return true;
    return lacks_some_ranks(attempt);
}

// A failed check that gives SIGILL on x86-64 gives SIGTRAP on aarch64.
bool is_crash(int signal) {
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGTRAP || signal == SIGFPE ||
           signal == SIGABRT;
}

// A large process takes longer to die than its victims take to leave. But after their exits, a launcher stops the
// rest, and a victim whose console is not read leaves as they did.
static bool may_have_caused(const PlacedEvent *exit, const PlacedEvent *first_victim) {
    int signal = exit_signal(exit->event->exit);
    if (exit->time_us <= first_victim->time_us)
        return true;
    return exit->time_us - first_victim->time_us < FAILURE_WAVE_US && !is_request_to_stop(signal) &&
           signal != SIGABRT && (signal || exit->event->exit->status > 1);
}

static bool exited_with_1(const Device *device) {
    return device->exit.event && device->exit.event->exit->status == 1;
}

// A rank exits with 1 when its wait has timed out. Where that line may be lost, the others that gave up with it tell.
static bool may_have_left_on_timeout(const Attempt *attempt, const Device *device) {
    if (!device->unread || device->observed || !exited_with_1(device) || device->exception)
        return false;
    int64_t until_us = device->exit.time_us + FAILURE_WAVE_US;
    if (attempt->gave_up_us && attempt->gave_up_us <= until_us)
        return true;
    EACH (const Device, other, attempt->devices)
        if (other != device && other->unread && exited_with_1(other) && other->exit.time_us <= until_us)
            return true;
    return false;
}

bool left_together_unread(const Device *device) {
    EACH (const Device, mate, exited_with_1(device) && !device->exception ? device->server->ranked : NULL)
        if (mate != device && exited_with_1(mate) && (mate->unread || device->unread) &&
            ABS(mate->exit.time_us - device->exit.time_us) <= SAME_MOMENT_US)
            return true;
    return false;
}

const PlacedEvent *first_own_exit(const Attempt *attempt) {
    const PlacedEvent *first = attempt_first_failed_exit(attempt), *own = NULL;
    EACH (const Device, device, first ? attempt->devices : NULL)
        if (device_has_failed_exit(device) && !is_victim(device) && may_have_caused(&device->exit, first) &&
            (!own || device->exit.time_us < own->time_us))
            own = &device->exit;
    return own && (may_have_left_on_timeout(attempt, own->device) || left_together_unread(own->device)) ? NULL : own;
}

const FaultHit *first_reported_death(const Attempt *attempt) {
    const FaultHit *first = NULL;
    EACH (const Device, device, attempt->devices) {
        const FaultHit *report = device->launcher_report;
        int signal = report ? -report->event->fault->console->exit_code : 0;
        bool is_sudden = signal == SIGKILL || (is_crash(signal) && signal != SIGABRT);
        if (is_sudden && device->run && !device->run->start && !is_victim(device) && !device->wait.event &&
            (!first || report < first))
            first = report;
    }
    return first;
}

int64_t first_path_failure_us(const Attempt *attempt) {
    int64_t first_us = INT64_MAX;
    EACH_IN_ARRAY (const PathFailure, failure, attempt->path_failures)
        if (failure->stands)
            first_us = MIN(first_us, failure->seen.time_us);
    return first_us;
}

bool target_was_alive(const PathFailure *failure) {
    if (failure->is_undated && failure->to->wait.event)
        return true;
    return failure->seen.time_us && failure->to->alive_us >= failure->seen.time_us - SAME_BEAT_US;
}

bool loss_may_be_half_told(const Attempt *attempt, const PathFailure *loss) {
    return !loss->is_cqe && !attempt->is_watched && !attempt->gave_up_us && loss->from &&
           loss->from->server != loss->to->server && ABS(attempt->end_us - loss->seen.time_us) < TOO_CLOSE_US;
}

bool is_event_wait(const Fd__Wait *wait) {
    return wait->kind == FD__WAIT__KIND__RUNTIME && wait->local;
}

StallKind stall_kind(const Attempt *attempt) {
    const Fd__Wait *first = NULL;
    int64_t first_us = 0;
    bool has_transport = false, has_aicpu = false;
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        EACH_IN_ARRAY (const WaitBlock, block, rank->run->blocks) {
            Fd__Wait__Kind kind = block->wait.kind;
            if (kind == FD__WAIT__KIND__TRANSPORT && block->wait.peer && block->wait.peer->device >= 0)
                return STALL_TRANSPORT;
            has_transport |= kind == FD__WAIT__KIND__TRANSPORT;
            has_aicpu |= kind == FD__WAIT__KIND__AICPU_TASK;
            int64_t time_us = node_time(rank->device->server->node, block->event->time_us);
            bool counts = kind != FD__WAIT__KIND__SOCKET && kind != FD__WAIT__KIND__TRANSPORT &&
                          kind != FD__WAIT__KIND__AICPU_TASK && !is_event_wait(&block->wait);
            if (counts && (!first || time_us < first_us)) {
                first = &block->wait;
                first_us = time_us;
            }
        }
    }
    if (!first)
        return has_transport ? STALL_TRANSPORT_WITHOUT_PEER : has_aicpu ? STALL_AICPU : STALL_NONE;
    if (first->kind < FD__WAIT__KIND__LINK)
        return STALL_NEGOTIATION;
    return first->kind < FD__WAIT__KIND__TASK ? STALL_LINK : STALL_COLLECTIVE;
}

bool any_indexes_differ(const Attempt *attempt) {
    EACH (const WaitGroup, group, attempt->graph->wait_groups) {
        int64_t first = g_array_index(group->waiters, Waiter, 0).block->wait.index;
        EACH_IN_ARRAY (const Waiter, waiter, group->waiters)
            if (first >= 0 && waiter->block->wait.index >= 0 && waiter->block->wait.index != first)
                return true;
    }
    return false;
}

int next_awaited(const WaitGraph *graph, unsigned vertex, unsigned *edges_tried) {
    unsigned at = graph->first_edge[vertex] + *edges_tried;
    if (at == graph->first_edge[vertex + 1])
        return -1;
    ++*edges_tried;
    return (int)g_array_index(graph->edges, Edge, at).to;
}

KeyedLists keyed_lists(Pool *pool) {
    return (KeyedLists){pool, pool_table(pool), pool_list(pool)};
}

void keyed_lists_add(const KeyedLists *keyed, const void *key, const void *item) {
    GPtrArray *list = g_hash_table_lookup(keyed->by_key, key);
    if (!list) {
        g_ptr_array_add(keyed->lists, list = pool_list(keyed->pool));
        g_hash_table_insert(keyed->by_key, (void *)key, list);
    }
    g_ptr_array_add(list, (void *)item);
}
