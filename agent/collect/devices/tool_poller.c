#include "agent/collect/devices/tool_poller.h"

#include <string.h>
#include <unistd.h>

#include "agent/collect/devices/dcmi_poller.h"
#include "agent/collect/devices/tool_call.h"
#include "agent/collect/devices/tool_queries.h"
#include "common/handle.h"
#include "common/log.h"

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
    char *silent_command; // the first of its latest calls that gave no answer; NULL if the last one answered
} Lane;

struct ToolPoller {
    uv_timer_t tick;
    uv_idle_t *starter;
    int next_lane;
    ToolPollConfig config;
    DeviceRecorder *recorder;
    bool may_use_driver;
    DcmiPoller *library; // NULL if it is not used
    Lane lanes[SLOTS][LANE_KINDS];
    uint64_t due_ms[SLOTS][QUERY_COUNT]; // by the loop's clock; 0 before the first turn
    uint64_t conf_due_ms;
    bool missing[TOOL_COUNT];
};

static uint64_t interval_ms(const ToolPoller *poller, Pace pace) {
    return tool_poll_interval_ms(&poller->config, pace);
}

static DeviceAddress address_of(const ToolPoller *poller, int device) {
    return device_recorder_address(poller->recorder, device);
}

static void begin_silence(Lane *lane) {
    if (lane->silent_command)
        return;
    lane->silent_command = g_strdup(lane->command);
    g_autofree char *reason =
        g_strdup_printf("`%s` gave no answer within %g s", lane->command, lane->poller->config.deadline_s);
    device_recorder_gap(lane->poller->recorder, lane->command, lane->slot == SLOT_NODE ? -1 : lane->slot, reason);
}

static void end_silence(Lane *lane) {
    if (lane->silent_command)
        device_recorder_gap(lane->poller->recorder, lane->silent_command, -1, NULL);
    g_clear_pointer(&lane->silent_command, g_free);
}

static void on_answer(Span output, void *user) {
    Lane *lane = user;
    ToolPoller *poller = lane->poller;
    if (output.at) {
        end_silence(lane);
        device_recorder_add_output(poller->recorder, lane->command, output);
    } else {
        begin_silence(lane);
    }

    uint64_t *due_ms = &poller->due_ms[lane->slot][lane->query];
    if (span_has(output, "try again"))
        *due_ms = MIN(*due_ms, uv_now(poller->tick.loop) + interval_ms(poller, PACE_LINK));
    else if (output_refusal(output).at)
        *due_ms = MIN(*due_ms, uv_now(poller->tick.loop) + interval_ms(poller, PACE_HEALTH));
    else if (queries[lane->query].asked == ASK_ANY_ID && span_has(output, "invalid device id") &&
             !address_of(poller, lane->slot).has_port)
        *due_ms = uv_now(poller->tick.loop) + interval_ms(poller, PACE_HEALTH);
}

static void start_due_calls(ToolPoller *poller);

static void on_call_ended(void *user) {
    Lane *lane = user;
    lane->call = NULL;
    start_due_calls(lane->poller);
}

static bool applies(const ToolPoller *poller, const Query *query, int slot) {
    // lspci reads only the kernel's list of cards.
    if (!poller->may_use_driver && query->tool != TOOL_LSPCI)
        return false;
    if (slot == SLOT_NODE || query->asked == ASK_NODE)
        return slot == SLOT_NODE && query->asked == ASK_NODE;
    DeviceAddress address = address_of(poller, slot);
    const bool known[] = {
        [ASK_ANY_ID] = true,
        [ASK_PORT] = address.has_port,
        [ASK_CARD] = address.chip == 0,
        [ASK_CHIP] = address.chip >= 0,
    };
    return known[query->asked];
}

// A question about a card is covered only if it is for each of its chips.
static Coverage coverage_of(const ToolPoller *poller, const Query *query, int slot) {
    if (!poller->library || !query->replaced_by)
        return COVERAGE_MISSING;
    Coverage coverage = dcmi_poller_coverage(poller->library, slot == SLOT_NODE ? -1 : slot, query->replaced_by);
    for (int device = 0; query->asked == ASK_CARD && coverage == COVERAGE_GIVEN && device < NODE_DEVICES; device++)
        if (address_of(poller, device).card == address_of(poller, slot).card)
            coverage = dcmi_poller_coverage(poller->library, device, query->replaced_by);
    return coverage;
}

static char **command_words(const ToolPoller *poller, const Query *query, int slot) {
    int id = slot, chip = -1;
    if (query->asked == ASK_CARD || query->asked == ASK_CHIP) {
        id = address_of(poller, slot).card;
        chip = address_of(poller, slot).chip;
    }
    // msnpureport demands this flag where that file exists, and refuses it elsewhere.
    const char *docker = query->tool == TOOL_MSNPUREPORT && access("/.dockerenv", F_OK) == 0 ? "--docker" : NULL;
    g_autofree char *line = g_strjoin(" ", tool_names[query->tool], query->arguments, docker, NULL);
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
        log_warning("cannot run %s: %s; going on without it", argv[0], uv_strerror(failure));
    poller->missing[query->tool] = failure != 0;
}

// The library has the reading, so the tool's trouble with it is no gap any more.
static void skip_call(ToolPoller *poller, Lane *lane, size_t index) {
    g_auto(GStrv) words = command_words(poller, &queries[index], lane->slot);
    g_autofree char *command = g_strjoinv(" ", words);
    device_recorder_gap(poller->recorder, command, -1, NULL);
    if (g_strcmp0(lane->silent_command, command) == 0)
        end_silence(lane);
}

// The query of a lane that has been due for longest, so that slow answers starve none; QUERY_COUNT if none is due.
static size_t most_overdue(const ToolPoller *poller, int slot, int lane_kind) {
    // Calls are due a little early, so that one is not put off to the next tick by a millisecond.
    uint64_t earliest_ms = uv_now(poller->tick.loop) + uv_timer_get_repeat(&poller->tick) / 4;
    size_t found = QUERY_COUNT;
    for (size_t index = 0; index < QUERY_COUNT; index++) {
        const Query *query = &queries[index];
        int kind = query->pace == PACE_LINK ? LANE_LINK : (int)query->tool;
        if (kind == lane_kind && poller->due_ms[slot][index] < earliest_ms && applies(poller, query, slot) &&
            coverage_of(poller, query, slot) != COVERAGE_PENDING) {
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
        FirstTurn turn = *due_ms ? FIRST_TURN_USUAL : queries[index].first_turn;
        *due_ms = uv_now(poller->tick.loop) + interval_ms(poller, queries[index].pace);
        if (turn != FIRST_TURN_ALWAYS && coverage_of(poller, &queries[index], slot) == COVERAGE_GIVEN)
            skip_call(poller, lane, index);
        else if (turn != FIRST_TURN_LEFT_OUT)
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
        device_recorder_add_output(poller->recorder, "cat hccn.conf", span_of(text));
}

static void on_tick(uv_timer_t *timer) {
    ToolPoller *poller = timer->data;
    device_recorder_repeat_gaps(poller->recorder);
    read_conf_if_due(poller);
    start_due_calls(poller);
}

static void on_coverage_changed(void *user) {
    start_due_calls(user);
}

static void on_link_changed(int device, void *user) {
    ToolPoller *poller = user;
    for (size_t index = 0; index < QUERY_COUNT; index++)
        if (queries[index].pace == PACE_LINK)
            poller->due_ms[device][index] = 0;
    start_due_calls(poller);
}

static void open_driver(ToolPoller *poller, uv_loop_t *loop, Confinement confinement) {
    g_autoptr(GError) error = NULL;
    poller->may_use_driver = driver_access_allowed(confinement, &error);
    if (!poller->may_use_driver) {
        log_warning("%s", error->message);
        device_recorder_no_access(poller->recorder, DRIVER_ACCESS_GAP);
    } else if (poller->config.dcmi) {
        if (access(poller->config.dcmi, F_OK) != 0)
            log_warning("there is no %s; going on with npu-smi, and without pushed faults", poller->config.dcmi);
        poller->library = dcmi_poller_start(loop, &poller->config, poller->recorder,
                                            (DcmiPollerHooks){on_coverage_changed, on_link_changed, poller});
    }
}

ToolPoller *tool_poller_start(uv_loop_t *loop, const ToolPollConfig *config, Confinement confinement,
                              const char *state_dir, EventSink sink) {
    ToolPoller *poller = g_new0(ToolPoller, 1);
    poller->config = tool_poll_config_complete(config);
    poller->starter = idle_new(loop, poller);
    poller->recorder = device_recorder_new(state_dir, sink);
    open_driver(poller, loop, confinement);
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
            g_free(poller->lanes[slot][kind].silent_command);
        }
    }
    handle_close(poller->starter);
    g_clear_pointer(&poller->library, dcmi_poller_stop);
    device_recorder_free(poller->recorder);
    tool_poll_config_clear(&poller->config);
    uv_close((uv_handle_t *)&poller->tick, on_tick_closed);
}
