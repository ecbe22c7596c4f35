// Stand-in for libdcmi.so. It shares no declaration with the agent: results are written at the driver's byte offsets.
//
// Link it into a node's state folder and load it by the link. It answers from the files that node_tools.sh lists, and:
//
//   dcmi.FUNCTION, N.dcmi.FUNCTION   what dcmi_FUNCTION does instead, for every device or for one: "hang" (for ever),
//                                    "crash", "exit", or a code to return
//   N.dcmi                           the same, for every function about the device
//   dcmi.events                      lines added here are pushed: "<device> <hex code> <assertion>"
//   N.unlisted                       exists: dcmi_init does not find the device's card
//   N.hbm (65536)   N.hccs_crc (0)
//   short_counters                   exists: the port's counters lack one, as an older driver's would
//
// Logic ids run against physical ones, so that mixing them up shows.
#include <arpa/inet.h>
#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <time.h>
#include <unistd.h>

enum { BAD_PARAMETER = -8001, NOT_READY = -8012, OCCUPIED = -8020, NOT_CONFIGURED = -8023, UNSUPPORTED = -8255 };

typedef struct {
    char text[512];
} Line;

typedef struct {
    uint64_t words[6];
} Filter;

static char folder[PATH_MAX];
static int devices, dies, cards[16], card_count;
static void (*subscriber)(void *event);

static FILE *open_state(int device, const char *name, const char *mode) {
    char path[2 * PATH_MAX];
    if (device < 0)
        snprintf(path, sizeof path, "%s/%s", folder, name);
    else
        snprintf(path, sizeof path, "%s/%d.%s", folder, device, name);
    return fopen(path, mode);
}

static Line state(int device, const char *name, const char *fallback) {
    Line line = {""};
    FILE *file = open_state(device, name, "r");
    if (!file) {
        snprintf(line.text, sizeof line.text, "%s", fallback);
        return line;
    }
    if (fgets(line.text, sizeof line.text, file))
        line.text[strcspn(line.text, "\n")] = '\0';
    fclose(file);
    return line;
}

static long number(int device, const char *name, const char *fallback) {
    return strtol(state(device, name, fallback).text, NULL, 10);
}

static bool exists(int device, const char *name) {
    return strcmp(state(device, name, "?").text, "?") != 0;
}

static void note_call(const char *function, int device) {
    FILE *calls = exists(-1, "calls") ? open_state(-1, "calls", "a") : NULL;
    if (calls) {
        fprintf(calls, "%s %d pid %d\n", function, device, getpid());
        fclose(calls);
    }
}

// What the state files tell this call to do; 0 to go on.
static int planted(const char *function, int device) {
    char name[128];
    snprintf(name, sizeof name, "dcmi.%s", function + strlen("dcmi_"));
    Line order = state(-1, name, "");
    if (device >= 0)
        order = state(device, name, state(device, "dcmi", order.text).text);
    note_call(function, device);
    while (strcmp(order.text, "hang") == 0)
        pause();
    if (strcmp(order.text, "crash") == 0)
        __builtin_trap();
    if (strcmp(order.text, "exit") == 0)
        exit(3);
    return (int)strtol(order.text, NULL, 10);
}

#define ENTER(device)                                                                                                  \
    do {                                                                                                               \
        int status_ = devices ? planted(__func__, device) : NOT_READY;                                                 \
        if (status_)                                                                                                   \
            return status_;                                                                                            \
    } while (0)

// Declares `device`.
#define ENTER_CHIP()                                                                                                   \
    int device = card * dies + chip;                                                                                   \
    if (card < 0 || chip < 0 || chip >= dies || device >= devices)                                                     \
        return BAD_PARAMETER;                                                                                          \
    ENTER(device)

static void put32(void *result, size_t offset, uint32_t value) {
    memcpy((char *)result + offset, &value, sizeof value);
}

static void put64(void *result, size_t offset, uint64_t value) {
    memcpy((char *)result + offset, &value, sizeof value);
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

int dcmi_init(void) {
    Dl_info self;
    dladdr(folder, &self);
    snprintf(folder, sizeof folder, "%s", self.dli_fname);
    dirname(folder);
    puts("the real library prints too");
    devices = (int)number(-1, "devices", "8");
    dies = (int)number(-1, "dies", "1");
    for (int card = 0; card * dies < devices; card++)
        if (!exists(card * dies, "unlisted"))
            cards[card_count++] = card;
    return planted(__func__, -1);
}

int dcmi_get_card_list(int *count, int *list, int room) {
    ENTER(-1);
    if (room < card_count)
        return BAD_PARAMETER;
    memcpy(list, cards, card_count * sizeof *cards);
    *count = card_count;
    return 0;
}

int dcmi_get_device_id_in_card(int card, int *chips, int *mcu_id, int *cpu_id) {
    ENTER(-1);
    *chips = *mcu_id = dies;
    *cpu_id = -1;
    return 0;
}

int dcmi_get_device_logic_id(int *logic_id, int card, int chip) {
    ENTER(-1);
    *logic_id = devices - 1 - (card * dies + chip);
    return chip < dies ? 0 : UNSUPPORTED;
}

int dcmi_get_device_phyid_from_logicid(unsigned logic_id, unsigned *physical_id) {
    ENTER(-1);
    *physical_id = devices - 1 - logic_id;
    return 0;
}

static void push(char *line) {
    _Alignas(8) unsigned char event[360] = {0};
    uint16_t logic_id = devices - 1 - strtol(line, &line, 10);
    put32(event, 8, strtoul(line, &line, 16));
    memcpy(event + 12, &logic_id, sizeof logic_id);
    event[18] = 2;
    event[19] = strtol(line, NULL, 10);
    put64(event, 32, 1700000000000);
    snprintf((char *)event + 40, 256, "planted event");
    memset(event + 296, 'x', 64); // no terminating zero
    subscriber(event);
}

static void *push_events(void *file) {
    char path[64], changes[4096];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fileno(file));
    int watch = inotify_init1(IN_CLOEXEC);
    inotify_add_watch(watch, path, IN_MODIFY);
    do {
        for (char line[128]; fgets(line, sizeof line, file);)
            push(line);
        clearerr(file);
    } while (read(watch, changes, sizeof changes) > 0 || usleep(10000) == 0);
    return NULL;
}

int dcmi_subscribe_fault_event(int card, int chip, Filter filter, void (*handler)(void *event)) {
    ENTER(-1);
    if (card != -1 || chip != -1 || !handler || memcmp(&filter, &(Filter){{0}}, sizeof filter) != 0)
        return BAD_PARAMETER;
    if (subscriber)
        return OCCUPIED;
    subscriber = handler;
    FILE *events = open_state(-1, "dcmi.events", "a+");
    fseek(events, 0, SEEK_END);
    pthread_t thread;
    pthread_create(&thread, NULL, push_events, events);
    note_call("subscribed", -1);
    return 0;
}

int dcmi_get_driver_version(char *version, unsigned room) {
    ENTER(-1);
    snprintf(version, room, "%s", state(-1, "driver", "24.1.0").text);
    return 0;
}

int dcmi_get_device_component_static_version(int card, int chip, int component, unsigned char *version, unsigned room) {
    ENTER_CHIP();
    snprintf((char *)version, room, "7.5.0.1.220");
    return component == 18 ? 0 : UNSUPPORTED;
}

int dcmi_get_device_die_v2(int card, int chip, int type, void *id) {
    ENTER_CHIP();
    Line line = state(device, "die", "");
    char *rest = line.text;
    for (size_t word = 0; word < 5; word++)
        put32(id, 4 * word, strtoul(rest, &rest, 16));
    return type == 1 ? 0 : UNSUPPORTED;
}

int dcmi_get_device_health(int card, int chip, unsigned *health) {
    ENTER_CHIP();
    *health = exists(device, "lost") ? UINT32_MAX : *state(device, "health", "").text ? 2 : 0;
    return 0;
}

int dcmi_get_device_errorcode_v2(int card, int chip, int *count, unsigned *codes, unsigned room) {
    ENTER_CHIP();
    Line line = state(device, "health", "");
    *count = 0;
    for (char *rest = line.text; *rest && *count < (int)room;)
        codes[(*count)++] = strtoul(rest, &rest, 16);
    return 0;
}

int dcmi_get_device_errorcode_string(int card, int chip, unsigned code, unsigned char *text, int room) {
    ENTER_CHIP();
    snprintf((char *)text, room, "planted fault");
    return 0;
}

enum { CLOCK_MHZ, CLOCK_LOAD, CLOCK_CELSIUS };

static int clock_field(int device, int field) {
    Line line = state(device, "clock", "800 0 40");
    char *rest = line.text;
    for (int i = 0; i < field; i++)
        strtol(rest, &rest, 10);
    return (int)strtol(rest, NULL, 10);
}

int dcmi_get_device_frequency(int card, int chip, int type, unsigned *mhz) {
    ENTER_CHIP();
    *mhz = type == 7 ? clock_field(device, CLOCK_MHZ) : 1800;
    return type == 7 || type == 9 ? 0 : UNSUPPORTED;
}

int dcmi_get_device_utilization_rate(int card, int chip, int type, unsigned *percent) {
    ENTER_CHIP();
    *percent = clock_field(device, CLOCK_LOAD);
    return type == 2 ? 0 : UNSUPPORTED;
}

int dcmi_get_device_temperature(int card, int chip, int *celsius) {
    ENTER_CHIP();
    *celsius = clock_field(device, CLOCK_CELSIUS);
    return 0;
}

int dcmi_get_device_ecc_info(int card, int chip, int type, void *info) {
    ENTER_CHIP();
    memset(info, 1, 36);
    put32(info, 8, number(device, "ecc", "0"));
    return type == 2 ? 0 : UNSUPPORTED;
}

int dcmi_get_device_hbm_info(int card, int chip, void *info) {
    ENTER_CHIP();
    memset(info, 1, 32);
    put64(info, 0, number(device, "hbm", "65536"));
    return 0;
}

int dcmi_get_device_chip_info(int card, int chip, void *info) {
    ENTER_CHIP();
    memset(info, 0, 100);
    snprintf(info, 32, "Ascend");
    snprintf((char *)info + 32, 32, "%s", dies == 1 ? "910B3" : "Ascend910");
    return 0;
}

int dcmi_get_device_board_info(int card, int chip, void *info) {
    ENTER_CHIP();
    memset(info, 1, 16);
    put32(info, 0, strtoul(state(-1, "board", "0x51").text, NULL, 16));
    return 0;
}

int dcmi_get_device_pcie_info_v2(int card, int chip, void *info) {
    ENTER_CHIP();
    memset(info, 0, 64);
    put32(info, 0, 0x19e5);
    put32(info, 20, 0xa0 + device);
    return 0;
}

// Like the real one, it may write 64 entries.
int dcmi_get_device_resource_info(int card, int chip, void *list, int *count) {
    ENTER_CHIP();
    Line line = state(device, "pids", "");
    memset(list, 0, 64 * 16);
    *count = 0;
    for (char *rest = line.text; *rest && *count < 64;)
        put32(list, 16 * (*count)++, strtol(rest, &rest, 10));
    return 0;
}

// Only the 32-bit form, as on older drivers. Links 1 to 7 each send a packet a millisecond.
int dcmi_get_device_info(int card, int chip, int command, unsigned subcommand, void *result, unsigned *size) {
    ENTER_CHIP();
    if (command != 16 || subcommand != 3 || *size != 512)
        return UNSUPPORTED;
    for (int link = 1; link <= 7; link++)
        put32(result, 4 * link, now_ms());
    put32(result, 128 + 4 * 2, number(device, "hccs_crc", "0"));
    return 0;
}

int dcmi_get_device_network_health(int card, int chip, int *result) {
    ENTER_CHIP();
    *result = strcmp(state(device, "net_health", "Success").text, "Unreachable") == 0 ? 3 : 0;
    return 0;
}

int dcmi_get_device_ip(int card, int chip, int port_type, int port, void *address, void *mask) {
    ENTER_CHIP();
    if (port_type != 1 || port != 0)
        return BAD_PARAMETER;
    bool wants_ipv6 = ((unsigned char *)address)[16];
    if (wants_ipv6 || inet_pton(AF_INET, state(device, "ip", "").text, address) != 1)
        return NOT_CONFIGURED;
    inet_pton(AF_INET, "255.255.0.0", mask);
    return 0;
}

int dcmi_get_netdev_pkt_stats_info(int card, int chip, int port, void *counters) {
    ENTER_CHIP();
    int64_t frames = 0, pauses = 0, rate = 0, pause_rate = 0, now = now_ms();
    FILE *file = open_state(device, "traffic", "r");
    for (char line[128], *rest; file && (rest = fgets(line, sizeof line, file));) {
        int64_t elapsed_ms = now - strtol(rest, &rest, 10);
        int64_t new_rate = strtol(rest, &rest, 10), new_pause_rate = strtol(rest, NULL, 10);
        frames += (new_rate - rate) * elapsed_ms / 1000;
        pauses += (new_pause_rate - pause_rate) * elapsed_ms / 1000;
        rate = new_rate;
        pause_rate = new_pause_rate;
    }
    if (file)
        fclose(file);
    memset(counters, 0, 464);
    put64(counters, 8 * 11, pauses);
    put64(counters, 8 * 20, frames);
    put64(counters, 8 * 24, frames + pauses);
    put64(counters, 8 * (exists(-1, "short_counters") ? 32 : 33), (uint32_t)frames);
    return port == 0 ? 0 : BAD_PARAMETER;
}
