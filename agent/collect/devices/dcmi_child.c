#include "agent/collect/devices/dcmi_child.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "agent/collect/devices/dcmi_api.h"
#include "common/exit_status.h"

enum { TEXT_ROOM = 256 };

// The library's event handler takes no argument of ours.
static struct {
    const char *path;
    DcmiApi api;
    int logic_ids[NODE_DEVICES]; // by physical id; -1 where there is no device
} library;

#define CALL(function, ...) (library.api.function ? library.api.function(__VA_ARGS__) : DCMI_UNSUPPORTED)
// Calls a function about the question's chip.
#define TRY(answer, function, ...) CALL(function, (answer)->question.card, (answer)->question.chip, __VA_ARGS__)
// The same, where a failure is the answer.
#define ASK(answer, function, ...) succeeds(answer, "dcmi_" #function, TRY(answer, function, __VA_ARGS__))
#define LOAD(function) (library.api.function = (__typeof__(library.api.function))dlsym(handle, "dcmi_" #function))
#define COPY_TEXT(to, from) g_snprintf(to, sizeof(to), "%.*s", (int)sizeof(from), from)

static int agent_socket;

static void send_answer(const DcmiAnswer *answer) {
    (void)TEMP_FAILURE_RETRY(send(agent_socket, answer, sizeof *answer, MSG_NOSIGNAL));
}

static bool succeeds(DcmiAnswer *answer, const char *function, int status) {
    answer->status = status;
    g_strlcpy(answer->function, function, sizeof answer->function);
    return status == DCMI_OK;
}

static void load_functions(void *handle) {
    LOAD(init);
    LOAD(get_card_list);
    LOAD(get_device_id_in_card);
    LOAD(get_device_logic_id);
    LOAD(get_device_phyid_from_logicid);
    LOAD(subscribe_fault_event);
    LOAD(get_driver_version);
    LOAD(get_device_component_static_version);
    LOAD(get_device_die_v2);
    LOAD(get_device_health);
    LOAD(get_device_errorcode_v2);
    LOAD(get_device_errorcode_string);
    LOAD(get_device_utilization_rate);
    LOAD(get_device_frequency);
    LOAD(get_device_temperature);
    LOAD(get_device_ecc_info);
    LOAD(get_device_hbm_info);
    LOAD(get_device_chip_info);
    LOAD(get_device_board_info);
    LOAD(get_device_pcie_info_v2);
    LOAD(get_device_resource_info);
    LOAD(get_device_info);
    LOAD(get_device_network_health);
    LOAD(get_device_ip);
    LOAD(get_netdev_pkt_stats_info);
}

// A chip whose physical id cannot be read is left out, so that the others are still read.
static int list_chips(DcmiAnswer *answer, int card) {
    int chips = 0, mcu_id, cpu_id;
    int failure = CALL(get_device_id_in_card, card, &chips, &mcu_id, &cpu_id);
    for (int chip = 0; chip < MIN(chips, NODE_DEVICES); chip++) {
        int logic_id = -1;
        unsigned device = NODE_DEVICES;
        int status = CALL(get_device_logic_id, &logic_id, card, chip)
                         ?: CALL(get_device_phyid_from_logicid, (unsigned)logic_id, &device);
        failure = failure ?: status;
        if (status == DCMI_OK && device < NODE_DEVICES) {
            library.logic_ids[device] = logic_id;
            answer->devices.chips[device] = (DcmiChip){true, card, chip};
            answer->devices.count++;
        }
    }
    return failure;
}

static void ask_devices(DcmiAnswer *answer) {
    void *handle = dlopen(library.path, RTLD_LAZY | RTLD_GLOBAL);
    if (!handle) {
        succeeds(answer, "dlopen", DCMI_NOT_LOADED);
        g_strlcpy(answer->text, dlerror(), sizeof answer->text);
        return;
    }
    load_functions(handle);
    int count = 0, cards[DCMI_MOST_CARDS] = {0};
    if (!succeeds(answer, "dcmi_init", CALL(init, )) ||
        !succeeds(answer, "dcmi_get_card_list", CALL(get_card_list, &count, cards, DCMI_MOST_CARDS)))
        return;
    for (int i = 0; i < MIN(count, DCMI_MOST_CARDS); i++)
        answer->devices.failure = list_chips(answer, cards[i]) ?: answer->devices.failure;
    if (!answer->devices.count)
        answer->status = answer->devices.failure ?: DCMI_NO_DEVICE;
}

static void on_fault_event(DcmiFaultEvent *event) {
    DcmiAnswer answer = {.question = {DCMI_EVENT, -1, -1, -1}, .function = "dcmi_subscribe_fault_event"};
    if (!event || event->type != DCMI_EVENT_TYPE_FAULT)
        return;
    for (int device = 0; device < NODE_DEVICES; device++)
        if (library.logic_ids[device] == event->logic_id)
            answer.question.device = device;
    answer.event = (DcmiEvent){event->code, event->assertion, event->severity};
    g_snprintf(answer.text, sizeof answer.text, "%.*s %.*s", (int)sizeof event->name, event->name,
               (int)sizeof event->details, event->details);
    send_answer(&answer);
}

static void ask_subscription(DcmiAnswer *answer) {
    succeeds(answer, "dcmi_subscribe_fault_event",
             CALL(subscribe_fault_event, DCMI_ALL_DEVICES, DCMI_ALL_DEVICES, (DcmiEventFilter){0}, on_fault_event));
}

static void ask_chip_name(DcmiAnswer *answer, char name[DCMI_NAME_BYTES + 1]) {
    DcmiBuffer result = {0};
    if (TRY(answer, get_device_chip_info, &result) == DCMI_OK)
        memcpy(name, result.chip.name, DCMI_NAME_BYTES);
}

// npu-smi takes the firmware's version from one component on the 910A, and from another on later chips.
static void ask_versions(DcmiAnswer *answer) {
    DcmiBuffer driver = {0}, firmware = {0};
    char name[DCMI_NAME_BYTES + 1] = "";
    ask_chip_name(answer, name);
    int component = g_regex_match_simple("^910(?!B\\d|_)", name, 0, 0) ? DCMI_COMPONENT_IMU : DCMI_COMPONENT_HILINK;
    if (TRY(answer, get_device_component_static_version, component, &firmware, TEXT_ROOM) == DCMI_OK)
        COPY_TEXT(answer->versions.firmware, firmware.text);
    if (succeeds(answer, "dcmi_get_driver_version", CALL(get_driver_version, &driver, TEXT_ROOM)))
        COPY_TEXT(answer->versions.driver, driver.text);
}

static void ask_serial(DcmiAnswer *answer) {
    DcmiBuffer result = {0};
    if (ASK(answer, get_device_die_v2, DCMI_DIE_V, &result))
        memcpy(answer->die_id, result.die_id, sizeof answer->die_id);
}

static void describe_code(DcmiAnswer *answer, unsigned code) {
    DcmiBuffer description = {0};
    size_t used = strlen(answer->text);
    if (used + TEXT_ROOM < sizeof answer->text &&
        TRY(answer, get_device_errorcode_string, code, &description, TEXT_ROOM) == DCMI_OK)
        g_snprintf(answer->text + used, sizeof answer->text - used, "%08X: %.*s\n", code, TEXT_ROOM, description.text);
}

static void ask_health(DcmiAnswer *answer) {
    DcmiHealth *health = &answer->health;
    if (!ASK(answer, get_device_health, &health->level))
        return;
    if (health->level == DCMI_HEALTH_NO_DEVICE) {
        answer->status = DCMI_NO_DEVICE;
        return;
    }
    if (!ASK(answer, get_device_errorcode_v2, &health->count, health->codes, DCMI_MOST_CODES))
        return;
    health->count = CLAMP(health->count, 0, DCMI_MOST_CODES);
    for (int i = 0; i < health->count; i++)
        describe_code(answer, health->codes[i]);
}

// A reading that the chip does not offer is -1, and the others still count.
static bool is_read_or_unsupported(DcmiAnswer *answer, bool read, int *value) {
    if (!read && answer->status != DCMI_UNSUPPORTED)
        return false;
    *value = read ? *value : -1;
    answer->status = DCMI_OK;
    return true;
}

#define ASK_IF_OFFERED(answer, value, function, ...)                                                                   \
    is_read_or_unsupported(answer, ASK(answer, function, ##__VA_ARGS__, value), value)

static void ask_clock(DcmiAnswer *answer) {
    DcmiClock *clock = &answer->clock;
    if (ASK(answer, get_device_frequency, DCMI_FREQUENCY_CURRENT, &clock->mhz) &&
        ASK(answer, get_device_utilization_rate, DCMI_RATE_AI_CORE, &clock->load_percent) &&
        ASK_IF_OFFERED(answer, &clock->rated_mhz, get_device_frequency, DCMI_FREQUENCY_RATED))
        ASK_IF_OFFERED(answer, &clock->temperature_c, get_device_temperature);
}

static void ask_ecc(DcmiAnswer *answer) {
    DcmiBuffer result = {0};
    if (ASK(answer, get_device_ecc_info, DCMI_MEMORY_HBM, &result))
        answer->double_bit_errors = result.ecc.double_bit_errors;
}

static void ask_hbm(DcmiAnswer *answer) {
    DcmiBuffer result = {0};
    ask_chip_name(answer, answer->hbm.chip_name);
    if (ASK(answer, get_device_hbm_info, &result))
        answer->hbm.size_mb = (int64_t)result.hbm_size_mb;
}

static void ask_board(DcmiAnswer *answer) {
    DcmiBuffer board = {0}, bus = {0};
    if (TRY(answer, get_device_pcie_info_v2, &bus) == DCMI_OK)
        g_snprintf(answer->board.bus_id, sizeof answer->board.bus_id, "%02X:%02X.%X", bus.pcie.bus, bus.pcie.target,
                   bus.pcie.function);
    if (ASK(answer, get_device_board_info, &board))
        answer->board.id = board.board_id;
}

static void ask_processes(DcmiAnswer *answer) {
    DcmiBuffer result = {0};
    int count = 0;
    if (!ASK(answer, get_device_resource_info, &result, &count))
        return;
    for (int i = 0; i < MIN(count, (int)G_N_ELEMENTS(result.processes)); i++) {
        size_t used = strlen(answer->text);
        g_snprintf(answer->text + used, sizeof answer->text - used, "%s%d", i ? " " : "", result.processes[i].pid);
    }
}

static void ask_hccs(DcmiAnswer *answer) {
    DcmiBuffer wide = {0}, narrow = {0};
    unsigned wide_size = sizeof wide.hccs64, narrow_size = sizeof narrow.hccs32;
    bool is_wide = ASK(answer, get_device_info, DCMI_COMMAND_HCCS, DCMI_HCCS_COUNTERS_64, &wide, &wide_size);
    if (!is_wide && !ASK(answer, get_device_info, DCMI_COMMAND_HCCS, DCMI_HCCS_COUNTERS_32, &narrow, &narrow_size))
        return;
    for (int counter = 0; counter < HCCS_COUNTERS; counter++)
        for (int link = 0; link < HCCS_LINKS; link++)
            answer->hccs.counts[counter][link] = is_wide ? wide.hccs64[counter][link] : narrow.hccs32[counter][link];
}

static void ask_port_counters(DcmiAnswer *answer) {
    DcmiBuffer result = {0};
    if (ASK(answer, get_netdev_pkt_stats_info, 0, &result))
        answer->counters = (PortCounters){
            .rx_frames = (int64_t)result.port_counters[DCMI_RX_FRAMES],
            .rx_pfc_frames = (int64_t)result.port_counters[DCMI_RX_PFC_FRAMES],
            .tx_frames = (int64_t)result.port_counters[DCMI_TX_FRAMES],
            .roce_tx_packets = (int64_t)result.port_counters[DCMI_ROCE_TX_PACKETS],
        };
}

static void ask_net_health(DcmiAnswer *answer) {
    ASK(answer, get_device_network_health, &answer->net_health);
}

static void ask_address(DcmiAnswer *answer) {
    static const DcmiIpAddress unset;
    int type = answer->question.topic == DCMI_IPV6 ? DCMI_IP_V6 : DCMI_IP_V4;
    int family = type == DCMI_IP_V6 ? AF_INET6 : AF_INET;
    DcmiBuffer address = {0}, mask = {0};
    address.ip.type = mask.ip.type = type;
    if (!ASK(answer, get_device_ip, DCMI_PORT_ROCE, 0, &address, &mask)) {
        answer->status = answer->status == DCMI_NOT_CONFIGURED ? DCMI_OK : answer->status;
    } else if (address.ip.type == type && memcmp(address.ip.bytes, unset.bytes, sizeof unset.bytes) != 0) {
        inet_ntop(family, address.ip.bytes, answer->ip.address, sizeof answer->ip.address);
        inet_ntop(family, mask.ip.bytes, answer->ip.mask, sizeof answer->ip.mask);
    }
}

// Fills in the answer to its own question. DCMI_DEVICES loads the library, and must be answered before any other is
// asked; the others may be asked from several threads.
static void ask_library(DcmiAnswer *answer) {
    static void (*const ask[DCMI_TOPICS])(DcmiAnswer *) = {
        [DCMI_DEVICES] = ask_devices,
        [DCMI_SUBSCRIPTION] = ask_subscription,
        [DCMI_VERSIONS] = ask_versions,
        [DCMI_SERIAL] = ask_serial,
        [DCMI_HEALTH] = ask_health,
        [DCMI_CLOCK] = ask_clock,
        [DCMI_ECC] = ask_ecc,
        [DCMI_HBM] = ask_hbm,
        [DCMI_BOARD] = ask_board,
        [DCMI_PROCESSES] = ask_processes,
        [DCMI_HCCS] = ask_hccs,
        [DCMI_PORT_COUNTERS] = ask_port_counters,
        [DCMI_NET_HEALTH] = ask_net_health,
        [DCMI_IPV4] = ask_address,
        [DCMI_IPV6] = ask_address,
    };
    ask[answer->question.topic](answer);
}

static _Thread_local const DcmiQuestion *open_question;

static void answer_question(void *answer, G_GNUC_UNUSED void *user) {
    open_question = &((DcmiAnswer *)answer)->question;
    ask_library(answer);
    open_question = NULL;
    send_answer(answer);
    g_free(answer);
}

// Names the question that crashed. The handler also keeps the kernel from logging the crash, in a line that the agent
// would take for a job's.
static void on_crash(int signal) {
    if (open_question && open_question->topic != DCMI_DEVICES)
        send_answer(&(DcmiAnswer){.question = *open_question, .status = DCMI_CRASHED});
    raise(signal);
}

static void handle_crashes(void) {
    static const int signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGTRAP, SIGFPE, SIGABRT};
    for (size_t i = 0; i < G_N_ELEMENTS(signals); i++)
        sigaction(signals[i], &(struct sigaction){.sa_handler = on_crash, .sa_flags = SA_RESETHAND | SA_NODEFER}, NULL);
}

void dcmi_child_run(const char *library_path) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "fd-agent-dcmi");
    handle_crashes();
    // The library starts shells, which must not hold the socket. Standard output is /dev/null.
    agent_socket = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    dup2(STDOUT_FILENO, STDIN_FILENO);
    library.path = library_path;
    for (int device = 0; device < NODE_DEVICES; device++)
        library.logic_ids[device] = -1;

    // This thread never enters the library, so it always sees the agent go.
    GThreadPool *workers = g_thread_pool_new(answer_question, NULL, -1, FALSE, NULL);
    DcmiAnswer blank = {0};
    while (TEMP_FAILURE_RETRY(recv(agent_socket, &blank.question, sizeof blank.question, 0)) == sizeof blank.question)
        g_thread_pool_push(workers, g_memdup2(&blank, sizeof blank), NULL);
    // The library's exit handlers may wait for a thread that hangs.
    _exit(EXIT_DONE);
}
