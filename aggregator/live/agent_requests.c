#include "aggregator/live/agent_requests.h"

#include "common/each.h"
#include "common/limits.h"

// Two heartbeats, in case an ack is lost.
#define OFFERED_US (11 * US_PER_S)
#define HEARTBEAT_US (5 * US_PER_S)
// For py-spy, after the span.
#define GRACE_US (12 * US_PER_S)
// An agent takes an ack of up to 64 KiB.
enum { MOST_NAME_BYTES = 32 * 1024, MOST_REQUESTS = 64 };

int64_t agent_request_due_us(AgentRequest request) {
    return request.id ? request.id + HEARTBEAT_US + request.span_us + US_PER_S : 0;
}

int64_t agent_request_next_id(Fleet *fleet, int64_t now_us) {
    fleet->last_request =
        ABS(fleet->last_request - now_us) < OFFERED_US ? MAX(fleet->last_request + 1, now_us) : now_us;
    return fleet->last_request;
}

AgentRequest agent_requests_make(Fleet *fleet, FleetJob *job, Fd__Request__Kind kind, int64_t span_us, int64_t now_us) {
    AgentRequest *request = &job->progress->requests[kind];
    if (now_us >= agent_request_due_us(*request) || now_us < request->id - OFFERED_US)
        *request = (AgentRequest){agent_request_next_id(fleet, now_us), span_us};
    return *request;
}

// Its ranks; or, where none has said that it is one, all its processes.
static void name_processes(const JobPart *part, Fd__Request *request, Pool *pool, size_t *room) {
    bool has_ranks = false;
    EACH_VALUE (const FleetProcess, process, part->processes)
        has_ranks |= process->live && fleet_process_is_rank(process);
    request->processes = (char **)pool_alloc(pool, LIMIT_STACK_PROCESSES * sizeof(char *));
    EACH_VALUE (const FleetProcess, process, part->processes) {
        size_t bytes = strlen(process->key) + 2;
        if (!process->live || fleet_process_is_rank(process) != has_ranks ||
            request->n_processes == LIMIT_STACK_PROCESSES || bytes > *room)
            continue;
        *room -= bytes;
        request->processes[request->n_processes++] = process->key;
    }
}

bool agent_requests_are_out(const Fleet *fleet, int64_t now_us) {
    return ABS(now_us - fleet->last_request) <= OFFERED_US;
}

Fd__Request *agent_request_add(Fd__Ack *ack, Pool *pool, Fd__Request__Kind kind, AgentRequest made,
                               int64_t deadline_us) {
    if (ack->n_requests == MOST_REQUESTS)
        return NULL;
    Fd__Request *request = POOL_NEW(pool, Fd__Request);
    fd__request__init(request);
    request->has_kind = request->has_id = request->has_span_us = request->has_deadline_us = true;
    request->kind = kind;
    request->id = made.id;
    request->span_us = made.span_us;
    request->deadline_us = deadline_us;
    ack->requests = ack->requests ?: (Fd__Request **)pool_alloc(pool, MOST_REQUESTS * sizeof(void *));
    ack->requests[ack->n_requests++] = request;
    return request;
}

void agent_requests_fill(const FleetNode *node, Fd__Ack *ack, Pool *pool, int64_t now_us) {
    size_t room = MOST_NAME_BYTES;
    EACH (const JobPart, part, node->parts) {
        for (int kind = 0; part->open && kind < REQUEST_KINDS; kind++) {
            AgentRequest made = part->job->progress->requests[kind];
            if (!made.id || ABS(now_us - made.id) > OFFERED_US)
                continue;
            Fd__Request *request = agent_request_add(ack, pool, kind, made, made.span_us + GRACE_US);
            if (request && kind != FD__REQUEST__KIND__CHECK_DEVICES)
                name_processes(part, request, pool, &room);
        }
    }
}

unsigned agent_requests_reach(const FleetJob *job) {
    unsigned nodes = 0;
    EACH_VALUE (const JobPart, part, job->parts)
        nodes += part->open && !part->node->record.silent;
    return nodes;
}
