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
    CRASHES_WHEN_PUT_OFF = 2,
    FIRST_BACKOFF_MS = 4000,
    MOST_BACKOFF_DOUBLINGS = 10,
};

// A channel has one question open at a time, so calls that hang cannot pile up. Each device has two, since the port's
// queries are the ones known to block; the node has two as well.
typedef enum { CHANNEL_CHIP, CHANNEL_PORT, CHANNEL_KINDS } ChannelKind;

typedef struct {
    DcmiTopic topic;
    PollInterval interval;
    ChannelKind channel;
    bool of_node;
    bool is_extra; // no verdict needs it, or a tool reads it as well, so its failure is no gap
    LookTopic look;
} DcmiPoll;

// Among polls that fall due together, the earlier goes first.
static const DcmiPoll polls[] = {
    {DCMI_SUBSCRIPTION, INTERVAL_SETTINGS, CHANNEL_PORT, .of_node = true},
    {DCMI_VERSIONS, INTERVAL_SETTINGS, CHANNEL_CHIP, .of_node = true, .is_extra = true},
    // Before the health, so that a new card's faults are not put down to the old one.
    {DCMI_SERIAL, INTERVAL_HEALTH, CHANNEL_CHIP, .is_extra = true, .look = LOOK_ALONG},
    {DCMI_HEALTH, INTERVAL_HEALTH, CHANNEL_CHIP, .look = LOOK_HEALTH},
    {DCMI_CLOCK, INTERVAL_METRICS, CHANNEL_CHIP, .is_extra = false},
    {DCMI_ECC, INTERVAL_HEALTH, CHANNEL_CHIP, .look = LOOK_ECC},
    {DCMI_BOARD, INTERVAL_SETTINGS, CHANNEL_CHIP, .look = LOOK_ALONG},
    {DCMI_HBM, INTERVAL_SETTINGS, CHANNEL_CHIP, .look = LOOK_ALONG},
    {DCMI_PROCESSES, INTERVAL_HEALTH, CHANNEL_CHIP, .is_extra = true, .look = LOOK_PROCESSES},
    {DCMI_HCCS, INTERVAL_HEALTH, CHANNEL_CHIP, .is_extra = true},
    {DCMI_PORT_COUNTERS, INTERVAL_METRICS, CHANNEL_PORT, .is_extra = false},
    {DCMI_IPV4, INTERVAL_SETTINGS, CHANNEL_PORT, .look = LOOK_SETTINGS},
    {DCMI_IPV6, INTERVAL_SETTINGS, CHANNEL_PORT, .is_extra = true, .look = LOOK_ALONG},
    {DCMI_NET_HEALTH, INTERVAL_HEALTH, CHANNEL_PORT, .look = LOOK_ALONG},
};

typedef struct {
    const DcmiPoll *open; // NULL while free
    // Counted in ticks, so that a time in which the agent and its child did not run makes no call look hung.
    uint64_t waited_ms;
    bool hung;
    bool for_look; // the question was asked after the look began
    bool is_stale; // a recovery was pushed since the question, and its answer may not show that yet
} DcmiChannel;

typedef struct {
    DcmiChip chip; // the node's is its first device's
    bool failing;  // its health could not be read
    DcmiChannel channels[CHANNEL_KINDS];
    uint64_t due_ms[DCMI_TOPICS];  // by the loop's clock
    unsigned crashes[DCMI_TOPICS]; // in a row
    Coverage coverage[DCMI_TOPICS];
    bool wanted[DCMI_TOPICS]; // a look waits for it
} DcmiTarget;

struct DcmiPoller {
    const ToolPollConfig *config;
    DeviceRecorder *recorder;
    DcmiPollerHooks hooks;
    DcmiSession *session;
    uv_timer_t *tick;
    DcmiTarget targets[TARGETS];
};

static bool applies(const DcmiPoll *poll, int target) {
    return poll->of_node == (target == TARGET_NODE);
}

static void set_coverage(DcmiPoller *poller, int target, DcmiTopic topic, Coverage coverage) {
    if (poller->targets[target].coverage[topic] == coverage)
        return;
    poller->targets[target].coverage[topic] = coverage;
    poller->hooks.coverage_changed(poller->hooks.user);
}

static void release_look(DcmiPoller *poller, int target, DcmiTopic topic) {
    if (!poller->targets[target].wanted[topic])
        return;
    poller->targets[target].wanted[topic] = false;
    poller->hooks.coverage_changed(poller->hooks.user);
}

static void note_miss(DcmiPoller *poller, int target, const DcmiPoll *poll, LookOutcome outcome, const char *trouble) {
    g_autofree char *reason = g_strconcat(DCMI_LIBRARY_NAME ": ", trouble, NULL);
    look_notes_miss(device_recorder_look(poller->recorder), device_of_target(target), poll->look, outcome, reason);
}

static void leave_to_tools(DcmiPoller *poller, int target) {
    for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++) {
        set_coverage(poller, target, topic, COVERAGE_MISSING);
        release_look(poller, target, topic);
    }
}

// A NULL `trouble` ends the gap.
static void set_gap(DcmiPoller *poller, int target, DcmiTopic topic, const char *trouble) {
    g_autofree char *subject = g_strdup_printf(SESSION_SUBJECT " %d %d", target, topic);
    g_autofree char *reason = NULL;
    if (trouble && target != TARGET_NODE)
        reason = g_strdup_printf(DCMI_LIBRARY_NAME " cannot read device %d: %s", target, trouble);
    else if (trouble)
        reason =
            g_strdup_printf(DCMI_LIBRARY_NAME " %s: %s",
                            topic == DCMI_SUBSCRIPTION ? "pushes no fault events" : "cannot read the node", trouble);
    device_recorder_gap(poller->recorder, subject, device_of_target(target), reason);
}

// The poll of a channel that has been due for longest, so that slow answers starve none; NULL if none is due.
static const DcmiPoll *most_overdue(const DcmiPoller *poller, int target, ChannelKind channel) {
    // Polls are due a little early, so that one is not put off to the next tick by a millisecond.
    uint64_t earliest_ms = uv_now(poller->tick->loop) + uv_timer_get_repeat(poller->tick) / 2;
    const DcmiPoll *found = NULL;
    for (const DcmiPoll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++) {
        if (poll->channel == channel && applies(poll, target) &&
            poller->targets[target].due_ms[poll->topic] < earliest_ms) {
            earliest_ms = poller->targets[target].due_ms[poll->topic];
            found = poll;
        }
    }
    return found;
}

static void ask_if_due(DcmiPoller *poller, int target, ChannelKind kind) {
    DcmiTarget *state = &poller->targets[target];
    const DcmiPoll *poll =
        state->chip.listed && !state->channels[kind].open ? most_overdue(poller, target, kind) : NULL;
    if (!poll)
        return;
    uint64_t now_ms = uv_now(poller->tick->loop);
    // A process can subscribe only once.
    state->due_ms[poll->topic] =
        poll->topic == DCMI_SUBSCRIPTION ? UINT64_MAX : now_ms + tool_poll_interval_ms(poller->config, poll->interval);
    state->channels[kind] = (DcmiChannel){.open = poll, .for_look = state->wanted[poll->topic]};
    dcmi_session_ask(poller->session,
                     (DcmiQuestion){poll->topic, device_of_target(target), state->chip.card, state->chip.chip});
}

static void check_deadline(DcmiPoller *poller, int target, ChannelKind kind) {
    DcmiChannel *channel = &poller->targets[target].channels[kind];
    if (!channel->open || channel->hung)
        return;
    channel->waited_ms += uv_timer_get_repeat(poller->tick);
    if (channel->waited_ms <= (uint64_t)(poller->config->deadline_s * 1000))
        return;
    channel->hung = true;
    g_autofree char *trouble = g_strdup_printf("no answer within %g s", poller->config->deadline_s);
    set_gap(poller, target, channel->open->topic, trouble);
    for (const DcmiPoll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++) {
        if (poll->channel != kind)
            continue;
        set_coverage(poller, target, poll->topic, COVERAGE_MISSING);
        if (poller->targets[target].wanted[poll->topic])
            note_miss(poller, target, poll, LOOK_TIMED_OUT, trouble);
        release_look(poller, target, poll->topic);
    }
    dcmi_session_renew(poller->session, 0);
}

static bool may_come_back(DcmiPoller *poller, int device) {
    DeviceAddress address = device_recorder_address(poller->recorder, device);
    return poller->targets[device].chip.listed ? poller->targets[device].failing
                                               : address.has_port || address.card >= 0;
}

static void on_tick(uv_timer_t *timer) {
    DcmiPoller *poller = timer->data;
    for (int target = 0; target < TARGETS; target++) {
        for (ChannelKind kind = 0; kind < CHANNEL_KINDS; kind++) {
            check_deadline(poller, target, kind);
            ask_if_due(poller, target, kind);
        }
        if (target != TARGET_NODE && may_come_back(poller, target))
            dcmi_session_renew(poller->session, RELIST_MS);
    }
}

// Faults that were raised before the subscription are not pushed, so they have to be polled.
// A one-off event that came between two children is lost.
static void poll_health_now(DcmiPoller *poller) {
    for (int device = 0; device < NODE_DEVICES; device++) {
        if (!poller->targets[device].crashes[DCMI_HEALTH])
            poller->targets[device].due_ms[DCMI_HEALTH] = 0;
        ask_if_due(poller, device, CHANNEL_CHIP);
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
    poller->targets[device].channels[CHANNEL_CHIP].is_stale |= event->event.assertion == ASSERTION_RECOVERED;
    if (event->event.code == LINK_DOWN_EVENT)
        poller->hooks.link_changed(device, poller->hooks.user);
}

static void take_answer(DcmiPoller *poller, int target, const DcmiPoll *poll, const DcmiAnswer *answer) {
    DcmiTarget *state = &poller->targets[target];
    bool usable = device_recorder_add_dcmi(poller->recorder, answer);
    bool failed = answer->status != DCMI_OK && answer->status != DCMI_UNSUPPORTED;
    g_autofree char *trouble = failed && !usable && !poll->is_extra ? dcmi_status_text(answer->status) : NULL;
    state->crashes[poll->topic] = 0;
    set_gap(poller, target, poll->topic, trouble);
    set_coverage(poller, target, poll->topic, usable ? COVERAGE_GIVEN : COVERAGE_MISSING);
    if (poll->topic == DCMI_HEALTH)
        state->failing = failed;
    if (poll->topic == DCMI_SUBSCRIPTION && failed)
        dcmi_session_renew(poller->session, 0);
    else if (poll->topic == DCMI_SUBSCRIPTION)
        poll_health_now(poller);
    else if (trouble)
        state->due_ms[poll->topic] =
            MIN(state->due_ms[poll->topic],
                uv_now(poller->tick->loop) + tool_poll_interval_ms(poller->config, INTERVAL_HEALTH));
}

static void answer_look(DcmiPoller *poller, int target, const DcmiPoll *poll, int status) {
    g_autofree char *trouble = dcmi_status_text(status);
    if (status != DCMI_OK)
        note_miss(poller, target, poll, status == DCMI_UNSUPPORTED ? LOOK_NOT_OFFERED : LOOK_FAILED, trouble);
    release_look(poller, target, poll->topic);
}

static void on_answer(const DcmiAnswer *answer, void *user) {
    DcmiPoller *poller = user;
    if (answer->question.topic == DCMI_EVENT) {
        take_event(poller, answer);
        return;
    }
    int target = answer->question.device < 0 ? TARGET_NODE : answer->question.device;
    if (answer->status == DCMI_CRASHED) {
        poller->targets[target].crashes[answer->question.topic]++;
        return;
    }
    for (ChannelKind kind = 0; kind < CHANNEL_KINDS; kind++) {
        DcmiChannel *channel = &poller->targets[target].channels[kind];
        if (!channel->open || channel->open->topic != answer->question.topic)
            continue;
        const DcmiPoll *poll = g_steal_pointer(&channel->open);
        if (channel->is_stale && poll->topic == DCMI_HEALTH) {
            poller->targets[target].due_ms[DCMI_HEALTH] = 0;
        } else {
            take_answer(poller, target, poll, answer);
            if (channel->for_look)
                answer_look(poller, target, poll, answer->status);
        }
        ask_if_due(poller, target, kind);
        return;
    }
}

// The question that was open when a child was lost goes last, since it may be the one that hangs.
static void reset_target(DcmiPoller *poller, int target, DcmiChip chip) {
    DcmiTarget *state = &poller->targets[target];
    uint64_t now_ms = uv_now(poller->tick->loop);
    state->chip = chip;
    memset(state->due_ms, 0, sizeof state->due_ms);
    for (DcmiChannel *channel = state->channels; channel < state->channels + CHANNEL_KINDS; channel++) {
        if (channel->open)
            state->due_ms[channel->open->topic] = now_ms;
        *channel = (DcmiChannel){0};
    }
    for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++) {
        if (state->crashes[topic] < CRASHES_WHEN_PUT_OFF)
            continue;
        state->due_ms[topic] =
            now_ms + (FIRST_BACKOFF_MS << MIN(state->crashes[topic] - CRASHES_WHEN_PUT_OFF, MOST_BACKOFF_DOUBLINGS));
        set_gap(poller, target, topic, "a call crashes");
        release_look(poller, target, topic);
    }
}

static uint64_t tick_ms(const ToolPollConfig *config) {
    uint64_t shortest_ms = MIN(LONGEST_TICK_MS, (uint64_t)(config->deadline_s * 1000));
    for (PollInterval interval = INTERVAL_METRICS; interval <= INTERVAL_SETTINGS; interval++)
        shortest_ms = MIN(shortest_ms, tool_poll_interval_ms(config, interval));
    return shortest_ms;
}

static void on_opened(const DcmiAnswer *devices, void *user) {
    DcmiPoller *poller = user;
    DcmiChip first = {0};
    for (int device = 0; device < NODE_DEVICES; device++) {
        DcmiChip chip = devices->devices.chips[device];
        if (!chip.listed && poller->targets[device].chip.listed)
            set_gap(poller, device, DCMI_HEALTH, "it is no longer listed");
        if (!chip.listed)
            leave_to_tools(poller, device);
        reset_target(poller, device, chip);
        first = first.listed ? first : chip;
    }
    reset_target(poller, TARGET_NODE, first);
    device_recorder_add_dcmi(poller->recorder, devices);
    device_recorder_gap(poller->recorder, SESSION_SUBJECT, -1, NULL);

    int failure = devices->devices.failure;
    g_autofree char *status = failure ? dcmi_status_text(failure) : NULL;
    g_autofree char *trouble = failure ? g_strconcat("a card is left out: ", status, NULL) : NULL;
    set_gap(poller, TARGET_NODE, DCMI_DEVICES, trouble);
    set_coverage(poller, TARGET_NODE, DCMI_DEVICES, failure ? COVERAGE_MISSING : COVERAGE_GIVEN);
    if (failure)
        dcmi_session_renew(poller->session, RELIST_MS);
    uv_timer_start(poller->tick, on_tick, 0, tick_ms(poller->config));
}

// The tools take over, so the library's gaps for single readings end.
static void on_closed(const char *reason, void *user) {
    DcmiPoller *poller = user;
    uv_timer_stop(poller->tick);
    device_recorder_gap(poller->recorder, SESSION_SUBJECT, -1, reason);
    for (int target = 0; target < TARGETS; target++) {
        leave_to_tools(poller, target);
        for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++)
            set_gap(poller, target, topic, NULL);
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

void dcmi_poller_check_now(DcmiPoller *poller) {
    for (int device = 0; device < NODE_DEVICES; device++)
        for (const DcmiPoll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++)
            if (poll->interval == INTERVAL_HEALTH && !poller->targets[device].crashes[poll->topic])
                poller->targets[device].due_ms[poll->topic] = 0;
}

void dcmi_poller_look(DcmiPoller *poller) {
    bool is_serving = uv_is_active((uv_handle_t *)poller->tick);
    for (int device = 0; device < NODE_DEVICES; device++) {
        DcmiTarget *state = &poller->targets[device];
        bool is_listed = is_serving && state->chip.listed;
        for (const DcmiPoll *poll = polls; poll < polls + G_N_ELEMENTS(polls); poll++) {
            const DcmiChannel *channel = &state->channels[poll->channel];
            bool is_starting = !is_serving && state->coverage[poll->topic] == COVERAGE_PENDING;
            if (!poll->look || !(is_listed || is_starting))
                continue;
            if (channel->open && channel->hung) {
                note_miss(poller, device, poll, LOOK_TIMED_OUT, "an earlier call has not returned");
            } else if (state->crashes[poll->topic] >= CRASHES_WHEN_PUT_OFF) {
                note_miss(poller, device, poll, LOOK_FAILED, "the call crashes");
            } else {
                state->wanted[poll->topic] = true;
                state->due_ms[poll->topic] = 0;
            }
        }
        for (ChannelKind kind = 0; is_listed && kind < CHANNEL_KINDS; kind++) {
            state->channels[kind].for_look = false;
            ask_if_due(poller, device, kind);
        }
    }
}

bool dcmi_poller_is_looking(const DcmiPoller *poller) {
    for (int device = 0; device < NODE_DEVICES; device++)
        for (DcmiTopic topic = DCMI_DEVICES; topic < DCMI_TOPICS; topic++)
            if (poller->targets[device].wanted[topic])
                return true;
    return false;
}

Coverage dcmi_poller_coverage(const DcmiPoller *poller, int target, DcmiTopic topic) {
    return poller->targets[target].wanted[topic] ? COVERAGE_PENDING : poller->targets[target].coverage[topic];
}

bool dcmi_poller_pushes_for(const DcmiPoller *poller, int device) {
    return poller->targets[TARGET_NODE].coverage[DCMI_SUBSCRIPTION] == COVERAGE_GIVEN &&
           poller->targets[device].coverage[DCMI_HEALTH] == COVERAGE_GIVEN;
}
