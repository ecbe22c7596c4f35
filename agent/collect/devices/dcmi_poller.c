#include "agent/collect/devices/dcmi_poller.h"

#include "agent/collect/devices/dcmi_session.h"
#include "common/handle.h"

#define LINK_DOWN_EVENT 0x81078603U
#define SESSION_SUBJECT "dcmi"
enum {
    LONGEST_TICK_MS = 1000,
    // The library lists its cards once, so only a new child finds one that has come back. There is no hurry.
    RELIST_MS = 60 * 1000,
    // A question that crashes again is put off, twice as long each time, so that the others are still answered.
    FIRST_BAR_MS = 4000,
    MOST_BAR_DOUBLINGS = 10,
};

// A lane has one question open at a time, so calls that hang cannot pile up. Each device has two, since the port's
// queries are the ones known to block; the node has two as well.
typedef enum { LANE_CHIP, LANE_PORT, LANE_KINDS } LaneKind;
enum { SLOT_NODE = NODE_DEVICES, SLOTS };

typedef struct {
    DcmiTopic topic;
    Pace pace;
    LaneKind lane;
    bool of_node;
    bool is_extra; // no verdict needs it, or a tool reads it as well, so its failure is no gap
} Poll;

// Among polls that fall due together, the earlier goes first.
static const Poll polls[] = {
    {DCMI_SUBSCRIPTION, PACE_SETTINGS, LANE_PORT, .of_node = true},
    {DCMI_VERSIONS, PACE_SETTINGS, LANE_CHIP, .of_node = true, .is_extra = true},
    {DCMI_HEALTH, PACE_HEALTH, LANE_CHIP, .is_extra = false},
    {DCMI_CLOCK, PACE_METRICS, LANE_CHIP, .is_extra = false},
    {DCMI_ECC, PACE_HEALTH, LANE_CHIP, .is_extra = false},
    {DCMI_BOARD, PACE_SETTINGS, LANE_CHIP, .is_extra = false},
    {DCMI_HBM, PACE_SETTINGS, LANE_CHIP, .is_extra = false},
    {DCMI_PROCESSES, PACE_HEALTH, LANE_CHIP, .is_extra = true},
    {DCMI_HCCS, PACE_HEALTH, LANE_CHIP, .is_extra = true},
    {DCMI_PORT_COUNTERS, PACE_METRICS, LANE_PORT, .is_extra = false},
    {DCMI_IPV4, PACE_SETTINGS, LANE_PORT, .is_extra = false},
    {DCMI_IPV6, PACE_SETTINGS, LANE_PORT, .is_extra = true},
    {DCMI_NET_HEALTH, PACE_HEALTH, LANE_PORT, .is_extra = false},
};

typedef struct {
    const Poll *open; // NULL while free
    uint64_t deadline_ms;
    bool hung;
    bool overtaken; // by a pushed event, which the open answer may not show yet
} Lane;

typedef struct {
    DcmiChip chip; // the node's is its first device's
    bool failing;  // its health could not be read
    Lane lanes[LANE_KINDS];
    uint64_t due_ms[DCMI_TOPICS];  // by the loop's clock
    unsigned crashes[DCMI_TOPICS]; // in a row
    Coverage coverage[DCMI_TOPICS];
} Slot;

struct DcmiPoller {
    const ToolPollConfig *config;
    DeviceRecorder *recorder;
    DcmiPollerHooks hooks;
    DcmiSession *session;
    uv_timer_t *tick;
    Slot slots[SLOTS];
};

static int device_of_slot(int slot) {
    return slot == SLOT_NODE ? -1 : slot;
}

static int slot_of_device(int device) {
    return device < 0 ? SLOT_NODE : device;
}

static bool applies(const Poll *poll, int slot) {
    return poll->of_node == (slot == SLOT_NODE);
}

static void set_coverage(DcmiPoller *poller, int slot, DcmiTopic topic, Coverage coverage) {
    if (poller->slots[slot].coverage[topic] == coverage)
        return;
    poller->slots[slot].coverage[topic] = coverage;
    poller->hooks.coverage_changed(poller->hooks.user);
}

static void leave_to_tools(DcmiPoller *poller, int slot) {
    for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++)
        set_coverage(poller, slot, topic, COVERAGE_MISSING);
}

// A NULL `trouble` ends the gap.
static void set_gap(DcmiPoller *poller, int slot, DcmiTopic topic, const char *trouble) {
    g_autofree char *subject = g_strdup_printf(SESSION_SUBJECT " %d %d", slot, topic);
    g_autofree char *reason = NULL;
    if (trouble && slot != SLOT_NODE)
        reason = g_strdup_printf(DCMI_LIBRARY_NAME " cannot read device %d: %s", slot, trouble);
    else if (trouble)
        reason =
            g_strdup_printf(DCMI_LIBRARY_NAME " %s: %s",
                            topic == DCMI_SUBSCRIPTION ? "pushes no fault events" : "cannot read the node", trouble);
    device_recorder_gap(poller->recorder, subject, device_of_slot(slot), reason);
}

// The poll of a lane that has been due for longest, so that slow answers starve none; NULL if none is due.
static const Poll *most_overdue(const DcmiPoller *poller, int slot, LaneKind lane) {
    // Polls are due a little early, so that one is not put off to the next tick by a millisecond.
    uint64_t earliest_ms = uv_now(poller->tick->loop) + uv_timer_get_repeat(poller->tick) / 2;
    const Poll *found = NULL;
    for (const Poll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++) {
        if (poll->lane == lane && applies(poll, slot) && poller->slots[slot].due_ms[poll->topic] < earliest_ms) {
            earliest_ms = poller->slots[slot].due_ms[poll->topic];
            found = poll;
        }
    }
    return found;
}

static void ask_if_due(DcmiPoller *poller, int slot, LaneKind kind) {
    Slot *state = &poller->slots[slot];
    const Poll *poll = state->chip.listed && !state->lanes[kind].open ? most_overdue(poller, slot, kind) : NULL;
    if (!poll)
        return;
    uint64_t now_ms = uv_now(poller->tick->loop);
    // A process can subscribe only once.
    state->due_ms[poll->topic] =
        poll->topic == DCMI_SUBSCRIPTION ? UINT64_MAX : now_ms + tool_poll_interval_ms(poller->config, poll->pace);
    state->lanes[kind] = (Lane){.open = poll, .deadline_ms = now_ms + (uint64_t)(poller->config->deadline_s * 1000)};
    dcmi_session_ask(poller->session,
                     (DcmiQuestion){poll->topic, device_of_slot(slot), state->chip.card, state->chip.chip});
}

static void check_deadline(DcmiPoller *poller, int slot, LaneKind kind) {
    Lane *lane = &poller->slots[slot].lanes[kind];
    if (!lane->open || lane->hung || uv_now(poller->tick->loop) < lane->deadline_ms)
        return;
    lane->hung = true;
    g_autofree char *trouble = g_strdup_printf("no answer within %g s", poller->config->deadline_s);
    set_gap(poller, slot, lane->open->topic, trouble);
    for (const Poll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++)
        if (poll->lane == kind)
            set_coverage(poller, slot, poll->topic, COVERAGE_MISSING);
    dcmi_session_renew(poller->session, 0);
}

static bool may_come_back(DcmiPoller *poller, int device) {
    DeviceAddress address = device_recorder_address(poller->recorder, device);
    return poller->slots[device].chip.listed ? poller->slots[device].failing : address.has_port || address.card >= 0;
}

static void on_tick(uv_timer_t *timer) {
    DcmiPoller *poller = timer->data;
    for (int slot = 0; slot < SLOTS; slot++) {
        for (LaneKind kind = 0; kind < LANE_KINDS; kind++) {
            check_deadline(poller, slot, kind);
            ask_if_due(poller, slot, kind);
        }
        if (slot != SLOT_NODE && may_come_back(poller, slot))
            dcmi_session_renew(poller->session, RELIST_MS);
    }
}

// No history is pushed, so what was raised before the subscription has to be polled.
static void poll_health_now(DcmiPoller *poller) {
    for (int device = 0; device < NODE_DEVICES; device++) {
        if (!poller->slots[device].crashes[DCMI_HEALTH])
            poller->slots[device].due_ms[DCMI_HEALTH] = 0;
        ask_if_due(poller, device, LANE_CHIP);
    }
}

static void take_event(DcmiPoller *poller, const DcmiAnswer *event) {
    int device = event->question.device;
    if (device < 0) {
        // Its logic id is newer than this child's list.
        dcmi_session_renew(poller->session, 0);
        return;
    }
    device_recorder_add_dcmi(poller->recorder, event);
    poller->slots[device].lanes[LANE_CHIP].overtaken |= event->event.assertion == ASSERTION_RECOVERED;
    if (event->event.code == LINK_DOWN_EVENT)
        poller->hooks.link_changed(device, poller->hooks.user);
}

static void take_answer(DcmiPoller *poller, int slot, const Poll *poll, const DcmiAnswer *answer) {
    Slot *state = &poller->slots[slot];
    bool usable = device_recorder_add_dcmi(poller->recorder, answer);
    bool failed = answer->status != DCMI_OK && answer->status != DCMI_UNSUPPORTED;
    g_autofree char *trouble = failed && !usable && !poll->is_extra ? dcmi_status_text(answer->status) : NULL;
    state->crashes[poll->topic] = 0;
    set_gap(poller, slot, poll->topic, trouble);
    set_coverage(poller, slot, poll->topic, usable ? COVERAGE_GIVEN : COVERAGE_MISSING);
    if (poll->topic == DCMI_HEALTH)
        state->failing = failed;
    if (poll->topic == DCMI_SUBSCRIPTION && failed)
        dcmi_session_renew(poller->session, 0);
    else if (poll->topic == DCMI_SUBSCRIPTION)
        poll_health_now(poller);
    else if (trouble)
        state->due_ms[poll->topic] =
            MIN(state->due_ms[poll->topic],
                uv_now(poller->tick->loop) + tool_poll_interval_ms(poller->config, PACE_HEALTH));
}

static void on_answer(const DcmiAnswer *answer, void *user) {
    DcmiPoller *poller = user;
    if (answer->question.topic == DCMI_EVENT) {
        take_event(poller, answer);
        return;
    }
    int slot = slot_of_device(answer->question.device);
    if (answer->status == DCMI_CRASHED) {
        poller->slots[slot].crashes[answer->question.topic]++;
        return;
    }
    for (LaneKind kind = 0; kind < LANE_KINDS; kind++) {
        Lane *lane = &poller->slots[slot].lanes[kind];
        if (!lane->open || lane->open->topic != answer->question.topic)
            continue;
        const Poll *poll = g_steal_pointer(&lane->open);
        if (lane->overtaken && poll->topic == DCMI_HEALTH)
            poller->slots[slot].due_ms[DCMI_HEALTH] = 0;
        else
            take_answer(poller, slot, poll, answer);
        ask_if_due(poller, slot, kind);
        return;
    }
}

// The question that was open when a child was lost goes last, since it may be the one that hangs.
static void reset_slot(DcmiPoller *poller, int slot, DcmiChip chip) {
    Slot *state = &poller->slots[slot];
    uint64_t now_ms = uv_now(poller->tick->loop);
    state->chip = chip;
    memset(state->due_ms, 0, sizeof state->due_ms);
    for (Lane *lane = state->lanes; lane < state->lanes + LANE_KINDS; lane++) {
        if (lane->open)
            state->due_ms[lane->open->topic] = now_ms;
        *lane = (Lane){0};
    }
    for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++) {
        if (state->crashes[topic] < 2)
            continue;
        state->due_ms[topic] = now_ms + (FIRST_BAR_MS << MIN(state->crashes[topic] - 2, MOST_BAR_DOUBLINGS));
        set_gap(poller, slot, topic, "a call crashes");
    }
}

static uint64_t tick_ms(const ToolPollConfig *config) {
    uint64_t shortest_ms = MIN(LONGEST_TICK_MS, (uint64_t)(config->deadline_s * 1000));
    for (Pace pace = PACE_METRICS; pace <= PACE_SETTINGS; pace++)
        shortest_ms = MIN(shortest_ms, tool_poll_interval_ms(config, pace));
    return shortest_ms;
}

static void on_opened(const DcmiAnswer *devices, void *user) {
    DcmiPoller *poller = user;
    DcmiChip first = {0};
    for (int device = 0; device < NODE_DEVICES; device++) {
        DcmiChip chip = devices->devices.chips[device];
        if (!chip.listed && poller->slots[device].chip.listed)
            set_gap(poller, device, DCMI_HEALTH, "it is no longer listed");
        if (!chip.listed)
            leave_to_tools(poller, device);
        reset_slot(poller, device, chip);
        first = first.listed ? first : chip;
    }
    reset_slot(poller, SLOT_NODE, first);
    device_recorder_add_dcmi(poller->recorder, devices);
    device_recorder_gap(poller->recorder, SESSION_SUBJECT, -1, NULL);

    int failure = devices->devices.failure;
    g_autofree char *status = failure ? dcmi_status_text(failure) : NULL;
    g_autofree char *trouble = failure ? g_strconcat("a card is left out: ", status, NULL) : NULL;
    set_gap(poller, SLOT_NODE, DCMI_DEVICES, trouble);
    set_coverage(poller, SLOT_NODE, DCMI_DEVICES, failure ? COVERAGE_MISSING : COVERAGE_GIVEN);
    if (failure)
        dcmi_session_renew(poller->session, RELIST_MS);
    uv_timer_start(poller->tick, on_tick, 0, tick_ms(poller->config));
}

// What the library said of single readings no longer holds: the tools have taken over.
static void on_closed(const char *reason, void *user) {
    DcmiPoller *poller = user;
    uv_timer_stop(poller->tick);
    device_recorder_gap(poller->recorder, SESSION_SUBJECT, -1, reason);
    for (int slot = 0; slot < SLOTS; slot++) {
        leave_to_tools(poller, slot);
        for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++)
            set_gap(poller, slot, topic, NULL);
    }
}

DcmiPoller *dcmi_poller_start(uv_loop_t *loop, const ToolPollConfig *config, DeviceRecorder *recorder,
                              DcmiPollerHooks hooks) {
    DcmiPoller *poller = g_new0(DcmiPoller, 1);
    poller->config = config;
    poller->recorder = recorder;
    poller->hooks = hooks;
    poller->tick = timer_new(loop, poller);
    poller->session = dcmi_session_start(loop, config->dcmi, config->deadline_s,
                                         (DcmiSessionHooks){on_opened, on_closed, on_answer, poller});
    return poller;
}

void dcmi_poller_stop(DcmiPoller *poller) {
    dcmi_session_stop(poller->session);
    handle_close(poller->tick);
    g_free(poller);
}

Coverage dcmi_poller_coverage(const DcmiPoller *poller, int device, DcmiTopic topic) {
    return poller->slots[slot_of_device(device)].coverage[topic];
}
