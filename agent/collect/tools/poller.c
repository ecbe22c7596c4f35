#include "agent/collect/tools/poller.h"

#include <string.h>

#include "agent/collect/tools/call.h"
#include "agent/collect/tools/queries.h"
#include "agent/gap.h"
#include "agent/parse/tools/tracker.h"
#include "common/handle.h"
#include "common/log.h"
#include "common/source.h"

static const char *const tool_names[TOOL_COUNT] = {"hccn_tool", "npu-smi", "msnpureport", "lspci"};

// A lane runs one call at a time, so calls that hang cannot pile up. Each device has one for its link, which nothing
// may delay, and one for each tool; the node has one for each tool.
enum { LANE_LINK = TOOL_COUNT, LANE_KINDS, SLOT_NODE = NODE_DEVICES, SLOTS };

typedef struct {
    ToolPoller *poller;
    int slot;
    ToolCall *call; // NULL while free
    size_t query;
    char *command;
    bool silent; // its last call gave no answer
} Lane;

struct ToolPoller {
    uv_timer_t tick;
    uv_idle_t *starter;
    int next_lane;
    ToolPollConfig config;
    EventSink sink;
    ToolTracker *tracker;
    char *standing_file, *standing;
    Lane lanes[SLOTS][LANE_KINDS];
    uint64_t due_ms[SLOTS][QUERY_COUNT]; // by the loop's clock; 0 before the first turn
    uint64_t conf_due_ms;
    bool missing[TOOL_COUNT];
};

static uint64_t interval_ms(const ToolPoller *poller, Pace pace) {
    const double seconds[] = {
        [PACE_LINK] = poller->config.link_interval_s,
        [PACE_METRICS] = poller->config.metrics_interval_s,
        [PACE_HEALTH] = poller->config.health_interval_s,
        [PACE_SETTINGS] = poller->config.settings_interval_s,
    };
    return (uint64_t)(seconds[pace] * 1000);
}

// The origin of what is learnt now, whose `near_wall_us` is the present.
static LogOrigin present_origin(void) {
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    LogOrigin origin = LOG_ORIGIN_INIT;
    origin.source = SOURCE_NPU_INFO;
    origin.zone_offset_us = g_date_time_get_utc_offset(now);
    origin.near_wall_us = g_get_real_time() + origin.zone_offset_us;
    return origin;
}

static void save_standing_faults(ToolPoller *poller) {
    g_autofree char *standing = tool_tracker_standing(poller->tracker);
    if (strcmp(standing, poller->standing) == 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(poller->standing_file, standing, -1, &error))
        log_warning("cannot note the standing faults: %s", error->message);
    g_free(poller->standing);
    poller->standing = g_steal_pointer(&standing);
}

static void track(ToolPoller *poller, const char *command, Span output) {
    LogOrigin origin = present_origin();
    tool_tracker_add(poller->tracker,
                     &(ToolAnswer){ANSWER_POLLED, &origin, origin.near_wall_us, span_of(command), output});
    save_standing_faults(poller);
}

static void report_silence(const Lane *lane) {
    g_autofree char *reason =
        g_strdup_printf("`%s` gave no answer within %g s", lane->command, lane->poller->config.deadline_s);
    LogOrigin origin = present_origin();
    origin.device = lane->slot == SLOT_NODE ? -1 : lane->slot;
    gap_report(lane->poller->sink, &origin, reason);
}

static void on_answer(Span output, void *user) {
    Lane *lane = user;
    ToolPoller *poller = lane->poller;
    if (output.at)
        track(poller, lane->command, output);
    else if (!lane->silent)
        report_silence(lane);
    lane->silent = !output.at;

    uint64_t *due_ms = &poller->due_ms[lane->slot][lane->query];
    if (span_has(output, "try again"))
        *due_ms = MIN(*due_ms, uv_now(poller->tick.loop) + interval_ms(poller, PACE_LINK));
    else if (queries[lane->query].asked == ASK_ANY_ID && span_has(output, "invalid device id") &&
             !tool_tracker_address(poller->tracker, lane->slot).has_port)
        *due_ms = uv_now(poller->tick.loop) + interval_ms(poller, PACE_HEALTH);
}

static void start_due_calls(ToolPoller *poller);

static void on_call_ended(void *user) {
    Lane *lane = user;
    lane->call = NULL;
    start_due_calls(lane->poller);
}

static bool applies(const ToolPoller *poller, const Query *query, int slot) {
    if (slot == SLOT_NODE || query->asked == ASK_NODE)
        return slot == SLOT_NODE && query->asked == ASK_NODE;
    DeviceAddress address = tool_tracker_address(poller->tracker, slot);
    const bool known[] = {
        [ASK_ANY_ID] = true,
        [ASK_PORT] = address.has_port,
        [ASK_CARD] = address.chip == 0,
        [ASK_CHIP] = address.chip >= 0,
    };
    return known[query->asked];
}

static char **command_words(const ToolPoller *poller, const Query *query, int slot) {
    int id = slot, chip = -1;
    if (query->asked == ASK_CARD || query->asked == ASK_CHIP) {
        id = tool_tracker_address(poller->tracker, slot).card;
        chip = tool_tracker_address(poller->tracker, slot).chip;
    }
    g_autofree char *line = g_strjoin(" ", tool_names[query->tool], query->arguments, NULL);
    char **words = g_strsplit(line, " ", -1);
    for (char **word = words; *word; word++) {
        bool is_id = strcmp(*word, "ID") == 0;
        if (is_id || strcmp(*word, "CHIP") == 0) {
            g_free(*word);
            *word = g_strdup_printf("%d", is_id ? id : chip);
        }
    }
    return words;
}

static void start_call(ToolPoller *poller, Lane *lane, size_t index) {
    const Query *query = &queries[index];
    const char *const paths[TOOL_COUNT] = {poller->config.hccn_tool, poller->config.npu_smi, poller->config.msnpureport,
                                           tool_names[TOOL_LSPCI]};
    g_auto(GStrv) argv = command_words(poller, query, lane->slot);
    g_free(lane->command);
    lane->command = g_strjoinv(" ", argv);
    lane->query = index;
    g_free(argv[0]);
    argv[0] = g_strdup(paths[query->tool]);

    g_autofree char *program = g_find_program_in_path(argv[0]);
    int failure = !program ? UV_ENOENT
                           : tool_call_start(poller->tick.loop, argv, (uint64_t)(poller->config.deadline_s * 1000),
                                             (ToolCallbacks){on_answer, on_call_ended, lane}, &lane->call);
    if (failure && !poller->missing[query->tool])
        log_at(query->tool == TOOL_LSPCI ? LOG_DEBUG : LOG_WARNING, "cannot run %s: %s; going on without it", argv[0],
               uv_strerror(failure));
    poller->missing[query->tool] = failure != 0;
}

// The query of a lane that has been due for longest, so that slow answers starve none; QUERY_COUNT if none is due.
static size_t most_overdue(const ToolPoller *poller, int slot, int lane_kind) {
    // Calls are due a little early, so that one is not put off to the next tick by a millisecond.
    uint64_t earliest_ms = uv_now(poller->tick.loop) + uv_timer_get_repeat(&poller->tick) / 4;
    size_t found = QUERY_COUNT;
    for (size_t index = 0; index < QUERY_COUNT; index++) {
        const Query *query = &queries[index];
        int kind = query->pace == PACE_LINK ? LANE_LINK : (int)query->tool;
        if (kind == lane_kind && poller->due_ms[slot][index] < earliest_ms && applies(poller, query, slot)) {
            earliest_ms = poller->due_ms[slot][index];
            found = index;
        }
    }
    return found;
}

// Returns whether there was one.
static bool start_due_call(ToolPoller *poller, int slot, int kind) {
    Lane *lane = &poller->lanes[slot][kind];
    for (size_t index; !lane->call && (index = most_overdue(poller, slot, kind)) < QUERY_COUNT;) {
        uint64_t *due_ms = &poller->due_ms[slot][index];
        bool left_out = queries[index].starts_late && !*due_ms;
        *due_ms = uv_now(poller->tick.loop) + interval_ms(poller, queries[index].pace);
        if (!left_out)
            start_call(poller, lane, index);
        if (lane->call)
            return true;
    }
    return false;
}

// Starting a tool blocks until the new process has had a core. On a crowded node dozens in a row take seconds, in which
// ranks would come and go unseen, so the loop gets a turn after each.
static void start_next_call(uv_idle_t *starter) {
    ToolPoller *poller = starter->data;
    for (int tried = 0; tried < SLOTS * LANE_KINDS; tried++) {
        int lane = poller->next_lane;
        poller->next_lane = (lane + 1) % (SLOTS * LANE_KINDS);
        if (start_due_call(poller, lane / LANE_KINDS, lane % LANE_KINDS))
            return;
    }
    uv_idle_stop(starter);
}

static void start_due_calls(ToolPoller *poller) {
    uv_idle_start(poller->starter, start_next_call);
}

static void read_conf_if_due(ToolPoller *poller) {
    if (poller->conf_due_ms > uv_now(poller->tick.loop))
        return;
    poller->conf_due_ms = uv_now(poller->tick.loop) + interval_ms(poller, PACE_HEALTH);
    g_autofree char *text = NULL;
    if (g_file_get_contents(poller->config.hccn_conf, &text, NULL, NULL))
        track(poller, "cat hccn.conf", span_of(text));
}

static void on_tick(uv_timer_t *timer) {
    read_conf_if_due(timer->data);
    start_due_calls(timer->data);
}

ToolPoller *tool_poller_start(uv_loop_t *loop, const ToolPollConfig *config, const char *state_dir, EventSink sink) {
    ToolPoller *poller = g_new0(ToolPoller, 1);
    poller->config = tool_poll_config_complete(config);
    poller->sink = sink;
    poller->starter = idle_new(loop, poller);
    poller->tracker = tool_tracker_new(sink);
    poller->standing_file = g_build_filename(state_dir, "standing-faults", NULL);
    g_autofree char *recalled = NULL;
    if (g_file_get_contents(poller->standing_file, &recalled, NULL, NULL))
        tool_tracker_recall(poller->tracker, span_of(recalled));
    poller->standing = tool_tracker_standing(poller->tracker);
    for (int slot = 0; slot < SLOTS; slot++)
        for (int kind = 0; kind < LANE_KINDS; kind++)
            poller->lanes[slot][kind] = (Lane){.poller = poller, .slot = slot};

    uint64_t tick_ms = UINT64_MAX;
    for (Pace pace = PACE_LINK; pace <= PACE_SETTINGS; pace++)
        tick_ms = MIN(tick_ms, interval_ms(poller, pace));
    uv_timer_init(loop, &poller->tick);
    poller->tick.data = poller;
    uv_timer_start(&poller->tick, on_tick, 0, tick_ms);
    return poller;
}

static void on_tick_closed(uv_handle_t *handle) {
    g_free(handle->data);
}

void tool_poller_stop(ToolPoller *poller) {
    for (int slot = 0; slot < SLOTS; slot++) {
        for (int kind = 0; kind < LANE_KINDS; kind++) {
            g_clear_pointer(&poller->lanes[slot][kind].call, tool_call_abandon);
            g_free(poller->lanes[slot][kind].command);
        }
    }
    handle_close(poller->starter);
    tool_tracker_free(poller->tracker);
    tool_poll_config_clear(&poller->config);
    g_free(poller->standing_file);
    g_free(poller->standing);
    uv_close((uv_handle_t *)&poller->tick, on_tick_closed);
}
