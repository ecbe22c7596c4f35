#include "aggregator/serve/batch.h"

#include <string.h>

#include "aggregator/live/agent_requests.h"
#include "aggregator/live/losses.h"
#include "aggregator/live/node_check.h"
#include "aggregator/live/nodes.h"
#include "aggregator/live/route.h"
#include "aggregator/store/spools.h"
#include "common/log.h"
#include "common/pool.h"
#include "common/secret/records.h"
#include "common/text.h"
#include "common/token.h"

enum { LONGEST_SPOOL_ID = 64, LONGEST_VERSION = 32 };

static BatchResult refusal(Fd__Ack__Status status, const char *message) {
    return (BatchResult){.status = status, .message = g_strdup(message)};
}

BatchResult batch_check(const Fd__Batch *batch) {
    if (!batch)
        return refusal(FD__ACK__STATUS__MALFORMED, "the request is not a batch");
    if (batch->version < 1 || batch->version > FD__WIRE_VERSION__WIRE_VERSION_CURRENT)
        return refusal(FD__ACK__STATUS__UNSUPPORTED_VERSION,
                       "fd-aggregator " FAULTD_VERSION " does not know the agent's protocol; upgrade the aggregator");
    if (!token_node_name_is_valid(batch->node))
        return refusal(FD__ACK__STATUS__MALFORMED, "a node's name is 1 to 253 bytes of printable text; give --node");
    if (strlen(batch->spool_id) > LONGEST_SPOOL_ID || (batch->replay && !*batch->replay->job))
        return refusal(FD__ACK__STATUS__MALFORMED, "the spool id is too long, or the replay names no job");
    return (BatchResult){.status = FD__ACK__STATUS__STORED};
}

static void add_event(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, const Fd__Event *event,
                      int64_t now_us) {
    if (batch->replay)
        route_replayed(target->fleet, node, batch->replay->job, event, now_us);
    else
        route_event(target->fleet, node, event, now_us);
}

static void report_bad_events(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, uint64_t count,
                              int64_t now_us) {
    Fd__Event event = event_with_gap((Fd__Event)FD__EVENT__INIT, EVENT_GAP("events arrived damaged", .lost = count));
    event.time_us = now_us - node->record.clock_offset_us;
    add_event(target, node, batch, &event, now_us);
    target->counters->bad_events += count;
}

// Raises `sequence`, the highest held. Returns whether every event could be read.
static bool add_entries(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, uint64_t *sequence,
                        int64_t now_us) {
    uint64_t bad = 0;
    g_autoptr(Pool) pool = pool_new();
    for (size_t i = 0; i < batch->n_entries; i++, pool_reset(pool)) {
        const Fd__Entry *entry = batch->entries[i];
        if (entry->sequence <= *sequence) {
            target->counters->duplicate_events++;
            continue;
        }
        *sequence = entry->sequence;
        const Fd__Event *event = secret_unpack_event(pool_allocator(pool), entry->event);
        if (event)
            add_event(target, node, batch, event, now_us);
        target->counters->events += event != NULL;
        bad += event == NULL;
    }
    if (bad)
        report_bad_events(target, node, batch, bad, now_us);
    return !bad;
}

// Returns whether the agent must go back to what we hold.
static bool notice_loss(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, uint64_t held,
                        int64_t now_us) {
    if (batch->confirmed > held) {
        target->counters->losses++;
        log_warning("the database lacks events of %s that were acknowledged; its agent is asked for them", batch->node);
        return true;
    }
    if (!batch->has_confirmed && !batch->replay && batch->n_entries && batch->entries[0]->sequence - 1 > held) {
        target->counters->losses++;
        losses_note_skipped_events(target->fleet, node, now_us);
    }
    return false;
}

static void follow_spool(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, BatchResult *result,
                         int64_t now_us) {
    uint64_t held;
    bool is_known = store_spool_sequence(target->fleet->store, batch->node, batch->spool_id, &held);
    if (!is_known && !batch->replay && !batch->in_memory)
        losses_note_new_spool(target->fleet, node, now_us);
    result->sequence = held;
    bool is_whole =
        !notice_loss(target, node, batch, held, now_us) && add_entries(target, node, batch, &result->sequence, now_us);
    if (!is_known || result->sequence > held)
        store_set_spool_sequence(target->fleet->store, batch->node, batch->spool_id, result->sequence, now_us);
    result->lists_processes = !batch->replay && (!batch->clock || !is_known || !is_whole);
}

static void hear(const BatchTarget *target, FleetNode *node, const Fd__Batch *batch, int64_t now_us) {
    g_autofree char *version = text_clean(span_of(batch->agent_version), LONGEST_VERSION);
    nodes_hear(target->fleet, node, version, now_us);
    node->takes_checks = batch->takes_checks;
    if (batch->clock)
        nodes_measure_clock(target->fleet, node, batch->clock->offset_us, batch->clock->round_trip_us / 2);
}

BatchResult batch_take(const BatchTarget *target, Span bytes, int64_t now_us) {
    g_autoptr(Pool) pool = pool_new();
    const Fd__Batch *batch = fd__batch__unpack(pool_allocator(pool), bytes.len, (const uint8_t *)bytes.at);
    BatchResult result = batch_check(batch);
    // An empty part of a replay only tests the connection and the token, as `fd-agent --check` does, and leaves no
    // trace.
    if (result.status != FD__ACK__STATUS__STORED || (batch->replay && !batch->replay->last && !batch->n_entries))
        return result;
    FleetNode *node = nodes_admit(target->fleet, batch->node);
    if (!node)
        return refusal(FD__ACK__STATUS__TOO_MANY_NODES, "the aggregator has as many nodes as it takes; start another");
    if (!batch->replay)
        hear(target, node, batch, now_us);
    follow_spool(target, node, batch, &result, now_us);
    if (result.lists_processes ||
        (!batch->replay && (agent_requests_are_out(target->fleet, now_us) || node_check_is_out(target->fleet, node))))
        result.asked_node = g_strdup(batch->node);
    if (batch->replay && batch->replay->last)
        result.replayed_job = route_end_replay(target->fleet, node, batch->replay->job, now_us)->record.key;
    return result;
}
