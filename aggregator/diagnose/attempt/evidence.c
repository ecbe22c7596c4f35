// Sorts what each device said, and fixes the moments that the rules reason from.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"
#include "common/source.h"

static PlacedEvent placed_event(Server *server, Device *device, const Fd__Event *event) {
    return (PlacedEvent){event, device, server, node_time(server->node, event->time_us)};
}

static void keep_earliest(PlacedEvent *kept, PlacedEvent seen) {
    if (!kept->event || placed_precedes(&seen, kept))
        *kept = seen;
}

static void file_event(Attempt *attempt, PlacedEvent seen) {
    switch (seen.event->fact_case) {
    case FD__EVENT__FACT_CQE:
        g_array_append_val(attempt->cqes, seen);
        break;
    case FD__EVENT__FACT_HEARTBEAT:
        // A summary repeats an event that arrived long before.
        if (seen.time_us && seen.event->heartbeat->age_us > 0)
            seen.time_us -= MIN(seen.event->heartbeat->age_us, seen.time_us - 1);
        g_array_append_vals(attempt->heartbeats, &(HeartbeatLine){.line = seen}, 1);
        break;
    case FD__EVENT__FACT_MISMATCH:
        g_array_append_vals(attempt->mismatches, &(MismatchLine){.line = seen}, 1);
        break;
    case FD__EVENT__FACT_MARK:
        if (seen.device)
            g_array_append_val(attempt->marks, seen);
        break;
    case FD__EVENT__FACT_PORT:
        if (seen.device)
            g_array_append_val(attempt->ports, seen);
        break;
    case FD__EVENT__FACT_ERROR:
        if (seen.device)
            keep_earliest(&seen.device->first_error, seen);
        break;
    default:
        break;
    }
}

// A closed socket or a failed copy is the first sign of a peer's death, not a timeout. A device's
// own log runs on the device's clock.
static bool is_timeout(const WaitBlock *block) {
    return block->wait.kind != FD__WAIT__KIND__SOCKET && !block->wait.copy_failed && block->event->time_us &&
           !g_str_equal(block->event->source, SOURCE_DEVICE_PLOG);
}

static void read_waits(Attempt *attempt, const Rank *rank) {
    Device *device = rank->device;
    EACH_IN_ARRAY (WaitBlock, block, rank->run->blocks) {
        if (block->wait.copy_failed)
            continue;
        PlacedEvent wait = placed_event(device->server, device, block->event);
        bool known;
        int64_t began_us = wait.time_us ? wait.time_us - timeout_of(rank->run, &block->wait, &known) : 0;
        keep_earliest(&device->wait, wait);
        device->wait_began_us = earliest(device->wait_began_us, began_us);
        if (!is_timeout(block))
            continue;
        attempt->gave_up_us = earliest(attempt->gave_up_us, wait.time_us);
        if (earliest(attempt->wait_began_us, began_us) == began_us) {
            attempt->wait_began_us = began_us;
            attempt->wait_began_known = known;
        }
    }
}

static void read_rank(Attempt *attempt, const Rank *rank) {
    Device *device = rank->device;
    Server *server = device->server;
    const ProcessRun *run = rank->run;
    int64_t last_us = node_time(server->node, run->last_us);
    attempt->start_us = earliest(attempt->start_us, node_time(server->node, run->begin_us));
    attempt->end_us = MAX(attempt->end_us, last_us);
    device->alive_us = MAX(device->alive_us, last_us);
    if (run == device->run) {
        device->observed = !(run->start && run->start->start->logs_to_stdout && !run->memberships);
        device->exit = run->exit ? placed_event(server, device, run->exit) : device->exit;
        attempt->end_us = MAX(attempt->end_us, device->exit.time_us);
    }
    EACH (const Fd__Event, event, run->evidence)
        file_event(attempt, placed_event(server, device, event));
    EACH (const Fd__Event, event, run->recovered) {
        PlacedEvent recovery = placed_event(server, device, event);
        g_array_append_val(attempt->recoveries, recovery);
    }
    read_waits(attempt, rank);
}

static void read_node(Attempt *attempt, Server *server) {
    EACH (const Fd__Event, event, server->events) {
        if (attempt->until_us && node_time(server->node, event->time_us) >= attempt->until_us)
            break;
        if (event->fact_case == FD__EVENT__FACT_NODE_STATE && event->time_us) {
            bool silent = event->node_state->state == FD__NODE_STATE__STATE__SILENT;
            server->silent = silent ? placed_event(server, NULL, event) : (PlacedEvent){0};
        } else if (event->fact_case == FD__EVENT__FACT_PORT || event->fact_case == FD__EVENT__FACT_CQE ||
                   event->fact_case == FD__EVENT__FACT_HEARTBEAT) {
            file_event(attempt, placed_event(server, attempt_locate(attempt, server, event, -1), event));
        }
    }
}

static int64_t longest_timeout(const Attempt *attempt) {
    const Fd__Wait task = {.kind = FD__WAIT__KIND__TASK}, link = {.kind = FD__WAIT__KIND__LINK};
    int64_t longest_us = 0;
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        if (!rank->run->memberships && attempt->world)
            continue;
        if (!timeout_of(rank->run, &task, NULL))
            return 0;
        longest_us = MAX(longest_us, MAX(timeout_of(rank->run, &task, NULL), timeout_of(rank->run, &link, NULL)));
    }
    return longest_us;
}

static bool has_only_closed_sockets(const ProcessRun *run) {
    EACH_IN_ARRAY (const WaitBlock, block, run->blocks)
        if (block->wait.kind != FD__WAIT__KIND__SOCKET && !block->wait.copy_failed)
            return false;
    return true;
}

// A rank that was not in the collective finds its sockets closed once the others have timed out there and left.
static void forget_closed_sockets(Attempt *attempt) {
    bool was_executing = false;
    EACH (const Device, device, attempt->devices)
        was_executing |= device->wait.event && device->wait.time_us == attempt->gave_up_us &&
                         device->wait.event->wait->kind >= FD__WAIT__KIND__TASK;
    EACH (Device, device, was_executing ? attempt->devices : NULL) {
        if (device->run && device->wait.time_us > attempt->gave_up_us && has_only_closed_sockets(device->run))
            device->wait = (PlacedEvent){0};
    }
}

// Of anything that starts with a PlacedEvent.
static int compare_times_of_events(const void *left, const void *right) {
    return placed_precedes(right, left) - placed_precedes(left, right);
}

void attempt_gather_evidence(Attempt *attempt) {
    EACH_IN_ARRAY (Rank, rank, attempt->ranks)
        read_rank(attempt, rank);
    EACH (Server, server, attempt->servers)
        if (server->node)
            read_node(attempt, server);
    GArray *lists[] = {attempt->cqes,  attempt->heartbeats, attempt->mismatches,
                       attempt->marks, attempt->recoveries, attempt->ports};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_array_sort(lists[i], compare_times_of_events);
    forget_closed_sockets(attempt);
    attempt->longest_timeout_us = longest_timeout(attempt);
    attempt_find_unread(attempt);
}

void attempt_find_teardown(Attempt *attempt) {
    attempt->cancelled_us = attempt_find_cancellation(attempt);
    attempt->teardown_us =
        earliest(earliest(attempt->gave_up_us, attempt->cancelled_us), attempt_first_to_close(attempt));
    attempt_find_own_errors(attempt);
    EACH_IN_ARRAY (Rank, rank, attempt->ranks)
        rank->device->observed &= !rank->device->server->silent.event || rank->device->exit.event;
    EACH (const Device, device, attempt->devices) {
        attempt->waiter_count += device->wait.event != NULL;
        attempt->last_wait_us = MAX(attempt->last_wait_us, device->wait.time_us);
    }
    attempt->ended_cleanly = attempt_ended_cleanly(attempt);
    attempt->has_exited_well = attempt_has_exited_well(attempt);
}
