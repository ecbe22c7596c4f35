#include "agent/collect/devices/node_look.h"

#include "agent/collect/devices/holders.h"
#include "agent/parse/tools/look_answer.h"
#include "common/handle.h"
#include "common/source.h"

enum {
    AWAIT_MS = 10,
    // Between two rounds of one look, and between two looks.
    ROUND_PAUSE_MS = 1000,
    LOOK_PAUSE_MS = 200,
    LONGEST_LOOK_MS = 60 * 1000,
    HOLDERS_MS = 10 * 1000,
    // A tool may be busy, and the list of processes fails while one of them exits.
    MOST_TRIES = 2,
};

struct NodeLook {
    ToolPoller *tools;
    Holders *holders;
    bool sees_host_pids;
    EventSink sink;
    uv_timer_t *timer, *holders_timer;
    int64_t request, span_us;
    uint64_t deadline_ms, rested_ms; // by the loop's clock
    unsigned rounds;
};

static bool is_worth_another_try(const Fd__CheckReading *reading) {
    return reading->outcome == FD__CHECK_READING__OUTCOME__FAILED && reading->topic != FD__CHECK_READING__TOPIC__OPTICS;
}

static bool may_yet_change(const NodeLook *look, const Fd__NodeCheck *answer) {
    bool may_change = false;
    for (size_t i = 0; i < answer->n_devices; i++) {
        const Fd__CheckedDevice *device = answer->devices[i];
        may_change |= device->down_us >= 0 && device->down_us < look->span_us;
        for (size_t topic = 0; topic < device->n_readings; topic++)
            may_change |= look->rounds < MOST_TRIES && is_worth_another_try(device->readings[topic]);
    }
    for (size_t i = 0; i < answer->n_holders; i++)
        may_change |= answer->holders[i]->state != FD__DEVICE_HOLDER__STATE__RUNNING &&
                      answer->holders[i]->state_us < look->span_us;
    return may_change;
}

// The driver's pids would be taken for processes that are gone.
static void leave_processes_out(const Fd__NodeCheck *answer) {
    for (size_t i = 0; i < answer->n_devices; i++) {
        Fd__CheckReading *reading = answer->devices[i]->readings[LOOK_PROCESSES - LOOK_HEALTH];
        reading->outcome = FD__CHECK_READING__OUTCOME__NOT_OFFERED;
        reading->reason = EVENT_STRING("the agent does not see the host's processes");
    }
}

static void emit_answer(NodeLook *look, Fd__NodeCheck *answer) {
    answer->has_request = true;
    answer->request = look->request;
    Fd__Event event = FD__EVENT__INIT;
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.time_us = event.wall_us = g_get_real_time();
    emit_fact(look->sink, event, &answer->base);
    look->rested_ms = uv_now(look->timer->loop) + LOOK_PAUSE_MS;
}

static void start_round(uv_timer_t *timer);

static void await_round(uv_timer_t *timer) {
    NodeLook *look = timer->data;
    uint64_t now_ms = uv_now(timer->loop);
    if (tool_poller_await_look(look->tools) && now_ms < look->deadline_ms)
        return;
    uv_timer_stop(timer);
    g_autoptr(Pool) pool = pool_new();
    Fd__NodeCheck *answer = look_answer_new(tool_poller_tracker(look->tools), pool);
    if (look->sees_host_pids)
        holders_describe(look->holders, answer, pool);
    else
        leave_processes_out(answer);
    if (may_yet_change(look, answer) && now_ms + ROUND_PAUSE_MS < look->deadline_ms)
        uv_timer_start(timer, start_round, ROUND_PAUSE_MS, 0);
    else
        emit_answer(look, answer);
}

static void start_round(uv_timer_t *timer) {
    NodeLook *look = timer->data;
    tool_poller_look(look->tools, look->rounds++ == 0);
    look->rested_ms = uv_now(timer->loop) + LOOK_PAUSE_MS;
    uv_timer_start(timer, await_round, AWAIT_MS, AWAIT_MS);
}

void node_look_take(NodeLook *look, const Fd__Request *request) {
    if (request->id == look->request)
        return;
    uint64_t now_ms = uv_now(look->timer->loop);
    look->request = request->id;
    look->span_us = request->span_us;
    look->deadline_ms = now_ms + (uint64_t)CLAMP(request->deadline_us / 1000, 0, LONGEST_LOOK_MS);
    look->rounds = 0;
    uv_timer_start(look->timer, start_round, MAX(look->rested_ms, now_ms) - now_ms, 0);
}

static void update_holders(uv_timer_t *timer) {
    holders_update(((NodeLook *)timer->data)->holders);
}

NodeLook *node_look_new(uv_loop_t *loop, ToolPoller *tools, const Processes *processes, EventSink sink) {
    NodeLook *look = g_new(NodeLook, 1);
    *look = (NodeLook){
        .tools = tools,
        .holders = holders_new(tool_poller_tracker(tools), processes),
        .sees_host_pids = confinement_of_self().sees_host_pids,
        .sink = sink,
        .timer = timer_new(loop, look),
        .holders_timer = timer_new(loop, look),
    };
    uv_timer_start(look->holders_timer, update_holders, HOLDERS_MS, HOLDERS_MS);
    return look;
}

void node_look_free(NodeLook *look) {
    handle_close(look->timer);
    handle_close(look->holders_timer);
    holders_free(look->holders);
    g_free(look);
}
