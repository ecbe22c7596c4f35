#include "agent/collect/devices/tool_poller.h"

#include <string.h>
#include <unistd.h>

#include "agent/collect/child/tool_call.h"
#include "agent/collect/devices/dcmi_poller.h"
#include "common/handle.h"
#include "common/log.h"

typedef enum { TOOL_HCCN, TOOL_NPU_SMI, TOOL_MSNPUREPORT, TOOL_LSPCI, TOOL_COUNT } Tool;

typedef enum {
    SCOPE_NODE,
    SCOPE_ANY_ID, // each id that a device could have: the answers tell which ports there are
    SCOPE_PORT,
    SCOPE_UNCHANGED_PORT, // its history is empty, so only a look asks for its state
    SCOPE_CARD,
    SCOPE_CHIP,
} QueryScope;

typedef enum {
    FIRST_POLL_USUAL,
    FIRST_POLL_LEFT_OUT, // the answer can only be judged once the board's type is known
    FIRST_POLL_ALWAYS,   // the library's answer is compared with it
} FirstPoll;

typedef struct {
    Tool tool;
    QueryScope scope;
    PollInterval interval;
    // "ID" stands for the device or card, and "CHIP" for the chip.
    const char *arguments;
    // It is not run while the library answers this.
    DcmiTopic replaced_by;
    FirstPoll first_poll;
    LookTopic look;
} ToolQuery;

// Everything that the poller ever runs: none sets or clears anything. Of those that fall due together, the earlier goes
// first.
// The driver's own code still writes: logs in /var/log, lock folders in /run, and at a device's first `-tls -g` its
// tls_enable_N in /etc/hccn.conf. Each run of npu-smi starts the library anew, which runs dmidecode twice,
// systemd-detect-virt and mount; so it is asked only for what the library does not give.
static const ToolQuery queries[] = {
    {TOOL_HCCN, SCOPE_ANY_ID, INTERVAL_LINK, "-i ID -link_stat -g", .look = LOOK_LINKS},
    {TOOL_HCCN, SCOPE_UNCHANGED_PORT, INTERVAL_LINK, "-i ID -link -g", .look = LOOK_LINKS},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -ip -g", DCMI_IPV4, .look = LOOK_SETTINGS},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_METRICS, "-i ID -stat -g", DCMI_PORT_COUNTERS, .first_poll = FIRST_POLL_ALWAYS},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_HEALTH, "-i ID -net_health -g", DCMI_NET_HEALTH, .look = LOOK_ALONG},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_HEALTH, "-i ID -optical -g", DCMI_NO_TOPIC, FIRST_POLL_LEFT_OUT, LOOK_OPTICS},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -tls -g", .look = LOOK_ALONG},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -ip -inet6 -g", DCMI_IPV6, .look = LOOK_ALONG},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -speed -g", .look = LOOK_ALONG},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -fec -g", .look = LOOK_ALONG},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -udp -g", .look = LOOK_NEVER},
    {TOOL_HCCN, SCOPE_PORT, INTERVAL_SETTINGS, "-i ID -lldp -g", .look = LOOK_NEVER},
    {TOOL_MSNPUREPORT, SCOPE_PORT, INTERVAL_SETTINGS, "-r -d ID", .look = LOOK_NEVER},
    {TOOL_NPU_SMI, SCOPE_NODE, INTERVAL_HEALTH, "info -m", DCMI_DEVICES, .look = LOOK_HEALTH},
    {TOOL_NPU_SMI, SCOPE_NODE, INTERVAL_HEALTH, "info", DCMI_DEVICES, .look = LOOK_PROCESSES},
    // It has the serial, which comes first so that a new card's faults are not put down to the old one.
    {TOOL_NPU_SMI, SCOPE_CHIP, INTERVAL_SETTINGS, "info -t board -i ID -c CHIP", DCMI_BOARD, .look = LOOK_ALONG},
    {TOOL_NPU_SMI, SCOPE_CHIP, INTERVAL_HEALTH, "info -t health -i ID -c CHIP", DCMI_HEALTH, .look = LOOK_HEALTH},
    {TOOL_NPU_SMI, SCOPE_CARD, INTERVAL_METRICS, "info -t common -i ID", DCMI_CLOCK, .look = LOOK_NEVER},
    {TOOL_NPU_SMI, SCOPE_CARD, INTERVAL_HEALTH, "info -t ecc -i ID", DCMI_ECC, .look = LOOK_ECC},
    {TOOL_NPU_SMI, SCOPE_CARD, INTERVAL_SETTINGS, "info -t board -i ID", DCMI_BOARD, .look = LOOK_NEVER},
    {TOOL_NPU_SMI, SCOPE_CARD, INTERVAL_SETTINGS, "info -t usages -i ID", DCMI_HBM, .look = LOOK_ALONG},
    {TOOL_LSPCI, SCOPE_NODE, INTERVAL_HEALTH, "-d 19e5:", .look = LOOK_ALONG},
};
enum { QUERY_COUNT = G_N_ELEMENTS(queries) };

static const char *const tool_names[TOOL_COUNT] = {"hccn_tool", "npu-smi", "msnpureport", "lspci"};

// A channel runs one call at a time, so calls that hang cannot pile up. Each device has one for its link, which nothing
// may delay, and one for each tool; the node has one for each tool.
enum { CHANNEL_LINK = TOOL_COUNT, CHANNEL_KINDS };
// A call that is still there this long after it was killed is stuck in the driver.
enum { STUCK_MS = 1000 };

typedef struct {
    ToolPoller *poller;
    int target;
    ToolCall *call; // NULL while free
    size_t query;
    bool for_look;      // the call began after the look did
    uint64_t killed_ms; // when the call was given up on; else 0
    char *command;
    char *timed_out_command; // the first of its latest calls that gave no answer; NULL if the last one answered
} ToolChannel;

struct ToolPoller {
    uv_timer_t *tick;
    uv_idle_t *starter;
    int next_channel;
    const ToolPollConfig *config;
    DeviceRecorder *recorder;
    bool may_use_driver;
    DcmiPoller *library; // NULL if it is not used
    ToolChannel channels[TARGETS][CHANNEL_KINDS];
    uint64_t due_ms[TARGETS][QUERY_COUNT]; // by the loop's clock; 0 before the first poll
    bool wanted[TARGETS][QUERY_COUNT];     // a look waits for its answer
    uint64_t link_event_ms[TARGETS];       // when the library last pushed one; else 0
    uint64_t conf_due_ms;
    bool missing[TOOL_COUNT];
};

static uint64_t interval_ms(const ToolPoller *poller, PollInterval interval) {
    return tool_poll_interval_ms(poller->config, interval);
}

static DeviceAddress address_of(const ToolPoller *poller, int device) {
    return device_recorder_address(poller->recorder, device);
}

static int channel_kind_of(const ToolQuery *query) {
    return query->interval == INTERVAL_LINK ? CHANNEL_LINK : (int)query->tool;
}

// The note counts only where the topic is not read by the end of the look.
static void answer_look(ToolPoller *poller, int target, size_t index, LookOutcome outcome, const char *reason) {
    const ToolQuery *query = &queries[index];
    poller->wanted[target][index] = false;
    LookNotes *notes = device_recorder_look(poller->recorder);
    look_notes_miss(notes, device_of_target(target), query->look, outcome, reason);
    for (int device = 0; query->scope == SCOPE_CARD && device < NODE_DEVICES; device++)
        if (address_of(poller, device).card == address_of(poller, target).card)
            look_notes_miss(notes, device, query->look, outcome, reason);
}

static char *timeout_reason(const ToolChannel *channel) {
    return g_strdup_printf("`%s` gave no answer within %g s", channel->command, channel->poller->config->deadline_s);
}

// What waits behind a call that hangs would hang too.
static void time_out_look(const ToolChannel *channel) {
    g_autofree char *reason = timeout_reason(channel);
    for (size_t index = 0; index < QUERY_COUNT; index++)
        if (channel->poller->wanted[channel->target][index] &&
            channel_kind_of(&queries[index]) == channel_kind_of(&queries[channel->query]))
            answer_look(channel->poller, channel->target, index, LOOK_TIMED_OUT, reason);
}

static void take_for_look(const ToolChannel *channel, Span output) {
    Span line = span_until(span_trim(output), "\n");
    g_autofree char *reason = g_strdup_printf("`%s` says: %.*s", channel->command, (int)line.len, line.at);
    answer_look(channel->poller, channel->target, channel->query,
                output_is_not_offered(output) ? LOOK_NOT_OFFERED : LOOK_FAILED, reason);
}

static void report_timeout(ToolChannel *channel) {
    if (channel->timed_out_command)
        return;
    channel->timed_out_command = g_strdup(channel->command);
    g_autofree char *reason = timeout_reason(channel);
    device_recorder_gap(channel->poller->recorder, channel->command, device_of_target(channel->target), reason);
}

static void clear_timeout(ToolChannel *channel) {
    if (channel->timed_out_command)
        device_recorder_gap(channel->poller->recorder, channel->timed_out_command, -1, NULL);
    g_clear_pointer(&channel->timed_out_command, g_free);
}

static void on_answer(Span output, void *user) {
    ToolChannel *channel = user;
    ToolPoller *poller = channel->poller;
    if (output.at) {
        clear_timeout(channel);
        device_recorder_add_output(poller->recorder, channel->command, output);
    } else {
        report_timeout(channel);
        channel->killed_ms = uv_now(poller->tick->loop);
    }
    if (channel->for_look && output.at)
        take_for_look(channel, output);
    else if (channel->for_look)
        time_out_look(channel);

    uint64_t *due_ms = &poller->due_ms[channel->target][channel->query];
    if (span_has(output, "try again"))
        *due_ms = MIN(*due_ms, uv_now(poller->tick->loop) + interval_ms(poller, INTERVAL_LINK));
    else if (output_refusal(output).at)
        *due_ms = MIN(*due_ms, uv_now(poller->tick->loop) + interval_ms(poller, INTERVAL_HEALTH));
    else if (queries[channel->query].scope == SCOPE_ANY_ID && span_has(output, "invalid device id") &&
             !address_of(poller, channel->target).has_port)
        *due_ms = uv_now(poller->tick->loop) + interval_ms(poller, INTERVAL_HEALTH);
}

static void start_due_calls(ToolPoller *poller);

static void on_call_ended(void *user) {
    ToolChannel *channel = user;
    channel->call = NULL;
    channel->killed_ms = 0;
    start_due_calls(channel->poller);
}

static bool applies(const ToolPoller *poller, const ToolQuery *query, int target) {
    // lspci reads only the kernel's list of cards.
    if (!poller->may_use_driver && query->tool != TOOL_LSPCI)
        return false;
    if (target == TARGET_NODE || query->scope == SCOPE_NODE)
        return target == TARGET_NODE && query->scope == SCOPE_NODE;
    DeviceAddress address = address_of(poller, target);
    const bool known[] = {
        [SCOPE_UNCHANGED_PORT] = address.has_port && poller->wanted[target][query - queries] &&
                                 !tool_poller_tracker(poller)->devices[target].link.history.count,
        [SCOPE_ANY_ID] = true,
        [SCOPE_PORT] = address.has_port,
        [SCOPE_CARD] = address.chip == 0,
        [SCOPE_CHIP] = address.chip >= 0,
    };
    return known[query->scope];
}

// A question about a card is covered only if it is for each of its chips.
static Coverage coverage_of(const ToolPoller *poller, const ToolQuery *query, int target) {
    if (!poller->library || !query->replaced_by)
        return COVERAGE_MISSING;
    Coverage coverage = dcmi_poller_coverage(poller->library, target, query->replaced_by);
    for (int device = 0; query->scope == SCOPE_CARD && coverage == COVERAGE_GIVEN && device < NODE_DEVICES; device++)
        if (address_of(poller, device).card == address_of(poller, target).card)
            coverage = dcmi_poller_coverage(poller->library, device, query->replaced_by);
    return coverage;
}

static char **command_words(const ToolPoller *poller, const ToolQuery *query, int target) {
    int id = target, chip = -1;
    if (query->scope == SCOPE_CARD || query->scope == SCOPE_CHIP) {
        id = address_of(poller, target).card;
        chip = address_of(poller, target).chip;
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

static void start_call(ToolPoller *poller, ToolChannel *channel, size_t index) {
    const ToolQuery *query = &queries[index];
    const char *const paths[TOOL_COUNT] = {poller->config->hccn_tool, poller->config->npu_smi,
                                           poller->config->msnpureport, tool_names[TOOL_LSPCI]};
    g_auto(GStrv) argv = command_words(poller, query, channel->target);
    g_free(channel->command);
    channel->command = g_strjoinv(" ", argv);
    channel->query = index;
    channel->for_look = poller->wanted[channel->target][index];
    g_free(argv[0]);
    argv[0] = g_strdup(paths[query->tool]);

    g_autofree char *program = g_find_program_in_path(argv[0]);
    int failure = !program ? UV_ENOENT
                           : tool_call_start(poller->tick->loop, argv,
                                             (ToolLimits){.deadline_ms = (uint64_t)(poller->config->deadline_s * 1000)},
                                             (ToolCallbacks){on_answer, on_call_ended, channel}, &channel->call);
    if (failure && !poller->missing[query->tool])
        log_warning("cannot run %s: %s; going on without it", argv[0], uv_strerror(failure));
    poller->missing[query->tool] = failure != 0;
    if (failure && channel->for_look) {
        g_autofree char *reason = g_strdup_printf("cannot run %s: %s", argv[0], uv_strerror(failure));
        answer_look(poller, channel->target, index, program ? LOOK_FAILED : LOOK_NOT_OFFERED, reason);
    }
}

// The library has the reading, so the tool's trouble with it is no gap any more.
static void skip_call(ToolPoller *poller, ToolChannel *channel, size_t index) {
    g_auto(GStrv) words = command_words(poller, &queries[index], channel->target);
    g_autofree char *command = g_strjoinv(" ", words);
    device_recorder_gap(poller->recorder, command, -1, NULL);
    poller->wanted[channel->target][index] = false;
    if (g_strcmp0(channel->timed_out_command, command) == 0)
        clear_timeout(channel);
}

// Ids that no device has are left to their usual polls.
static bool is_wanted(const ToolPoller *poller, int target, size_t index) {
    const ToolQuery *query = &queries[index];
    if (!poller->wanted[target][index] || !applies(poller, query, target))
        return false;
    return query->scope != SCOPE_ANY_ID || address_of(poller, target).has_port || address_of(poller, target).card >= 0;
}

// A pod board has no optical modules, and what its ports say of them would be taken for faults.
static bool awaits_board(const ToolPoller *poller, const ToolQuery *query) {
    if (query->first_poll != FIRST_POLL_LEFT_OUT || tool_poller_tracker(poller)->board_known)
        return false;
    for (int target = 0; target < TARGETS; target++)
        for (size_t index = 0; index < QUERY_COUNT; index++)
            if (queries[index].tool == TOOL_NPU_SMI && is_wanted(poller, target, index))
                return true;
    return false;
}

// hccn_tool takes a third of a second for each port. Its answer has the history, so a later poll loses no change.
static bool is_link_pushed(const ToolPoller *poller, int target) {
    const TrackedLink *link = &tool_poller_tracker(poller)->devices[target].link;
    uint64_t event_ms = poller->link_event_ms[target];
    return poller->library && dcmi_poller_pushes_for(poller->library, target) && link->known && !link->down &&
           (!event_ms || uv_now(poller->tick->loop) - event_ms > interval_ms(poller, INTERVAL_PUSHED_LINK));
}

static uint64_t due_time_ms(const ToolPoller *poller, int target, size_t index) {
    uint64_t due_ms = poller->due_ms[target][index];
    if (!due_ms || queries[index].scope != SCOPE_ANY_ID || target == TARGET_NODE || !is_link_pushed(poller, target))
        return due_ms;
    return due_ms - interval_ms(poller, INTERVAL_LINK) + interval_ms(poller, INTERVAL_PUSHED_LINK);
}

// The query of a channel that has been due for longest, so that slow answers starve none; QUERY_COUNT if none is due.
static size_t most_overdue(const ToolPoller *poller, int target, int channel_kind) {
    // Calls are due a little early, so that one is not put off to the next tick by a millisecond.
    uint64_t earliest_ms = uv_now(poller->tick->loop) + uv_timer_get_repeat(poller->tick) / 4;
    size_t found = QUERY_COUNT;
    for (size_t index = 0; index < QUERY_COUNT; index++) {
        const ToolQuery *query = &queries[index];
        bool for_look = is_wanted(poller, target, index);
        uint64_t due_ms = for_look ? 0 : due_time_ms(poller, target, index);
        if (channel_kind_of(query) == channel_kind && due_ms < earliest_ms && applies(poller, query, target) &&
            coverage_of(poller, query, target) != COVERAGE_PENDING && !(for_look && awaits_board(poller, query))) {
            earliest_ms = due_ms;
            found = index;
        }
    }
    return found;
}

// Returns whether there was one.
static bool start_due_call(ToolPoller *poller, int target, int kind) {
    ToolChannel *channel = &poller->channels[target][kind];
    for (size_t index; !channel->call && (index = most_overdue(poller, target, kind)) < QUERY_COUNT;) {
        uint64_t *due_ms = &poller->due_ms[target][index];
        FirstPoll first = *due_ms || poller->wanted[target][index] ? FIRST_POLL_USUAL : queries[index].first_poll;
        *due_ms = uv_now(poller->tick->loop) + interval_ms(poller, queries[index].interval);
        if (first != FIRST_POLL_ALWAYS && coverage_of(poller, &queries[index], target) == COVERAGE_GIVEN)
            skip_call(poller, channel, index);
        else if (first != FIRST_POLL_LEFT_OUT)
            start_call(poller, channel, index);
        if (channel->call)
            return true;
    }
    return false;
}

// Starting a tool blocks until the new process has had a core. On a crowded node dozens in a row take seconds, in which
// ranks would come and go unseen, so the loop gets a turn after each.
static void start_next_call(uv_idle_t *starter) {
    ToolPoller *poller = starter->data;
    for (int tried = 0; tried < TARGETS * CHANNEL_KINDS; tried++) {
        int channel = poller->next_channel;
        poller->next_channel = (channel + 1) % (TARGETS * CHANNEL_KINDS);
        if (start_due_call(poller, channel / CHANNEL_KINDS, channel % CHANNEL_KINDS))
            return;
    }
    uv_idle_stop(starter);
}

static void start_due_calls(ToolPoller *poller) {
    uv_idle_start(poller->starter, start_next_call);
}

static void read_conf_if_due(ToolPoller *poller) {
    if (poller->conf_due_ms > uv_now(poller->tick->loop))
        return;
    poller->conf_due_ms = uv_now(poller->tick->loop) + interval_ms(poller, INTERVAL_HEALTH);
    g_autofree char *text = NULL;
    if (g_file_get_contents(poller->config->hccn_conf, &text, NULL, NULL))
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
    poller->link_event_ms[device] = uv_now(poller->tick->loop);
    for (size_t index = 0; index < QUERY_COUNT; index++)
        if (queries[index].interval == INTERVAL_LINK)
            poller->due_ms[device][index] = 0;
    start_due_calls(poller);
}

void tool_poller_check_now(ToolPoller *poller) {
    for (int target = 0; target < TARGETS; target++)
        for (size_t index = 0; index < QUERY_COUNT; index++)
            if (queries[index].interval == INTERVAL_LINK)
                poller->due_ms[target][index] = 0;
            else if (queries[index].interval == INTERVAL_HEALTH)
                poller->due_ms[target][index] = MIN(poller->due_ms[target][index], uv_now(poller->tick->loop));
    if (poller->library)
        dcmi_poller_check_now(poller->library);
    start_due_calls(poller);
}

void tool_poller_look(ToolPoller *poller, bool is_new) {
    LookNotes *notes = device_recorder_look(poller->recorder);
    if (is_new)
        look_notes_clear(notes);
    if (!poller->may_use_driver)
        look_notes_miss(notes, -1, LOOK_HEALTH, LOOK_FAILED, DRIVER_ACCESS_GAP);
    for (int target = 0; target < TARGETS; target++) {
        for (size_t index = 0; index < QUERY_COUNT; index++)
            poller->wanted[target][index] =
                queries[index].look && (target == TARGET_NODE) == (queries[index].scope == SCOPE_NODE);
        for (int kind = 0; kind < CHANNEL_KINDS; kind++)
            poller->channels[target][kind].for_look = false;
    }
    poller->conf_due_ms = 0;
    read_conf_if_due(poller);
    if (poller->library)
        dcmi_poller_look(poller->library);
    start_due_calls(poller);
}

bool tool_poller_await_look(ToolPoller *poller) {
    bool is_looking = poller->library && dcmi_poller_is_looking(poller->library);
    for (int target = 0; target < TARGETS; target++) {
        for (const ToolChannel *channel = poller->channels[target]; channel < poller->channels[target] + CHANNEL_KINDS;
             channel++)
            if (channel->killed_ms && uv_now(poller->tick->loop) > channel->killed_ms + STUCK_MS)
                time_out_look(channel);
        for (size_t index = 0; index < QUERY_COUNT; index++)
            is_looking |= is_wanted(poller, target, index);
    }
    if (is_looking)
        start_due_calls(poller);
    else
        memset(poller->wanted, 0, sizeof poller->wanted);
    return is_looking;
}

const ToolTracker *tool_poller_tracker(const ToolPoller *poller) {
    return device_recorder_tracker(poller->recorder);
}

static void open_driver(ToolPoller *poller, uv_loop_t *loop, Confinement confinement) {
    g_autoptr(GError) error = NULL;
    poller->may_use_driver = driver_access_allowed(confinement, &error);
    if (!poller->may_use_driver) {
        log_warning("%s", error->message);
        device_recorder_no_access(poller->recorder, DRIVER_ACCESS_GAP);
    } else if (poller->config->dcmi) {
        if (access(poller->config->dcmi, F_OK) != 0)
            log_warning("there is no %s; going on with npu-smi, and without pushed faults", poller->config->dcmi);
        poller->library = dcmi_poller_start(loop, poller->config, poller->recorder,
                                            (DcmiPollerHooks){on_coverage_changed, on_link_changed, poller});
    }
}

ToolPoller *tool_poller_start(uv_loop_t *loop, const ToolPollConfig *config, Confinement confinement,
                              const char *state_dir, EventSink sink) {
    ToolPoller *poller = g_new0(ToolPoller, 1);
    poller->config = config;
    poller->starter = idle_new(loop, poller);
    poller->recorder = device_recorder_new(state_dir, sink);
    open_driver(poller, loop, confinement);
    for (int target = 0; target < TARGETS; target++)
        for (int kind = 0; kind < CHANNEL_KINDS; kind++)
            poller->channels[target][kind] = (ToolChannel){.poller = poller, .target = target};

    uint64_t tick_ms = UINT64_MAX;
    for (PollInterval interval = INTERVAL_LINK; interval <= INTERVAL_SETTINGS; interval++)
        tick_ms = MIN(tick_ms, interval_ms(poller, interval));
    poller->tick = timer_new(loop, poller);
    uv_timer_start(poller->tick, on_tick, 0, tick_ms);
    return poller;
}

void tool_poller_stop(ToolPoller *poller) {
    for (int target = 0; target < TARGETS; target++) {
        for (int kind = 0; kind < CHANNEL_KINDS; kind++) {
            g_clear_pointer(&poller->channels[target][kind].call, tool_call_abandon);
            g_free(poller->channels[target][kind].command);
            g_free(poller->channels[target][kind].timed_out_command);
        }
    }
    handle_close(poller->starter);
    g_clear_pointer(&poller->library, dcmi_poller_stop);
    device_recorder_free(poller->recorder);
    handle_close(poller->tick);
    g_free(poller);
}
