#include "aggregator/serve/ingest.h"

#include "aggregator/live/agent_requests.h"
#include "aggregator/live/losses.h"
#include "aggregator/live/node_check.h"
#include "aggregator/serve/admission.h"
#include "aggregator/serve/agent_port.h"
#include "common/handle.h"
#include "common/log.h"

// In a large fleet a batch waits a moment to share a commit with others, since a commit costs far more than a batch.
enum { NODES_PER_GATHERING_MS = 100, LONGEST_GATHERING_MS = 40, ENOUGH_BATCHES = PORT_OPEN_BATCHES / 2 };
#define COMPLAIN_EVERY_US (10 * US_PER_S)

// A batch, from its arrival to its ack.
typedef struct {
    Ingest *ingest;
    AgentConnection *connection;
    GBytes *bytes;
    Applicant applicant;
    BatchResult result;
} OpenBatch;

struct Ingest {
    Live *live;
    BatchTarget target;
    AgentPort *port; // NULL once stopped
    Admission admission;
    GQueue gathered; // OpenBatch
    uv_timer_t *gathering;
    int64_t complain_us;
};

static void send_ack(const OpenBatch *batch) {
    const BatchResult *result = &batch->result;
    Fd__Ack ack = FD__ACK__INIT;
    ack.version = FD__WIRE_VERSION__WIRE_VERSION_CURRENT;
    ack.status = result->status;
    ack.sequence = result->sequence;
    ack.message = result->message;
    ack.time_us = g_get_real_time();
    const Live *live = batch->ingest->live;
    const FleetNode *node = result->asked_node ? fleet_find_node(&live->fleet, result->asked_node) : NULL;
    g_autoptr(Pool) pool = node ? pool_new() : NULL;
    if (node) {
        node_check_offer(live, node, &ack, pool);
        agent_requests_fill(node, &ack, pool, live->clock->real_us());
    }
    g_autoptr(GPtrArray) processes = node && result->lists_processes ? losses_live_processes(node) : NULL;
    if (processes) {
        ack.n_live_processes = processes->len;
        ack.live_processes = (char **)processes->pdata;
    }
    g_autofree char *packed = g_malloc(fd__ack__get_packed_size(&ack));
    agent_port_answer(batch->connection, (Span){packed, fd__ack__pack(&ack, (uint8_t *)packed)},
                      ack.status != FD__ACK__STATUS__STORED);
}

static void count(Ingest *ingest, const OpenBatch *batch) {
    const BatchResult *result = &batch->result;
    ingest->target.counters->batches++;
    if (result->status == FD__ACK__STATUS__STORED)
        return;
    ingest->target.counters->refused_batches++;
    if (result->status != FD__ACK__STATUS__UNAVAILABLE &&
        clock_is_due(ingest->live->clock, &ingest->complain_us, COMPLAIN_EVERY_US))
        log_warning("refused a batch from %s: %s", batch->applicant.sender.name, result->message);
}

static void ingest_clear(void *ingest) {
    quota_free(((Ingest *)ingest)->admission.batches_of_nodes);
}

static void batch_free(OpenBatch *batch) {
    g_bytes_unref(batch->bytes);
    g_free(batch->result.message);
    g_free(batch->result.asked_node);
    g_rc_box_release_full(batch->ingest, ingest_clear);
    g_free(batch);
}

static void acknowledge(void *user) {
    OpenBatch *batch = user;
    count(batch->ingest, batch);
    admission_finish(&batch->applicant);
    if (batch->ingest->port)
        send_ack(batch);
    batch_free(batch);
}

static Span bytes_of(const OpenBatch *batch) {
    return (Span){g_bytes_get_data(batch->bytes, NULL), g_bytes_get_size(batch->bytes)};
}

static void take_batch(void *user) {
    OpenBatch *batch = user;
    batch->result = batch_take(&batch->ingest->target, bytes_of(batch), batch->ingest->live->clock->real_us());
}

static void on_committed(bool committed, void *user) {
    OpenBatch *batch = user;
    if (!committed) {
        g_free(batch->result.message);
        g_free(batch->result.asked_node);
        batch->result = (BatchResult){FD__ACK__STATUS__UNAVAILABLE,
                                      .message = g_strdup("the aggregator cannot write its database; see its log")};
    }
    // Whoever replays logs looks at the verdict next.
    if (batch->result.replayed_job)
        live_await_verdict(batch->ingest->live, batch->result.replayed_job, acknowledge, batch);
    else
        acknowledge(batch);
}

static void on_decided(BatchResult result, void *user) {
    OpenBatch *batch = user;
    batch->result = result;
    if (result.status == FD__ACK__STATUS__STORED)
        transactions_submit_bulk(batch->ingest->live->transactions, (Change){take_batch, on_committed, batch});
    else
        acknowledge(batch);
}

static void submit_gathered(uv_timer_t *timer) {
    Ingest *ingest = timer->data;
    unsigned gathering_ms = MIN(ingest->live->fleet.nodes->len / NODES_PER_GATHERING_MS, LONGEST_GATHERING_MS);
    if (ingest->gathered.length && gathering_ms)
        uv_timer_start(timer, submit_gathered, gathering_ms, 0);
    for (OpenBatch *batch; (batch = g_queue_pop_head(&ingest->gathered));)
        admission_decide(&batch->applicant, bytes_of(batch));
}

static void on_batch(AgentConnection *from, const Client *sender, GBytes *bytes, void *user) {
    Ingest *ingest = user;
    OpenBatch *batch = g_new(OpenBatch, 1);
    *batch = (OpenBatch){g_rc_box_acquire(ingest), from, bytes,
                         .applicant = {&ingest->admission, *sender, .decided = on_decided, .user = batch}};
    g_queue_push_tail(&ingest->gathered, batch);
    if (!uv_is_active((uv_handle_t *)ingest->gathering) || ingest->gathered.length >= ENOUGH_BATCHES)
        submit_gathered(ingest->gathering);
}

static bool start_listening(Ingest *ingest, uv_loop_t *loop, const IngestSettings *settings, GError **error) {
    const char *account = trust_settings(settings->trust)->agent_account;
    if (account &&
        !(ingest->admission.reviews = token_reviews_start(loop, settings->live->clock, settings->kubernetes, account,
                                                          settings->counters->token_reviews, error)))
        return false;
    AgentPortSettings port = {settings->endpoint, settings->trust, &settings->counters->refusals, on_batch, ingest};
    return (ingest->port = agent_port_open(loop, &port, error));
}

Ingest *ingest_start(uv_loop_t *loop, const IngestSettings *settings, GError **error) {
    Ingest *ingest = g_rc_box_new0(Ingest);
    ingest->live = settings->live;
    ingest->target = (BatchTarget){&settings->live->fleet, settings->counters};
    ingest->admission =
        (Admission){settings->trust, settings->endpoint, NULL, quota_new(1), &settings->counters->refusals};
    ingest->gathering = timer_new(loop, ingest);
    if (!start_listening(ingest, loop, settings, error))
        g_clear_pointer(&ingest, ingest_stop);
    return ingest;
}

void ingest_stop(Ingest *ingest) {
    g_clear_pointer(&ingest->port, agent_port_close);
    g_clear_pointer(&ingest->admission.reviews, token_reviews_stop);
    g_queue_clear_full(&ingest->gathered, (GDestroyNotify)batch_free);
    handle_close(ingest->gathering);
    g_rc_box_release_full(ingest, ingest_clear);
}
