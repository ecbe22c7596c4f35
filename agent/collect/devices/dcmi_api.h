// The part of the driver's C interface (DCMI) that the agent uses, for 64-bit Linux. Every function only reads.
// It follows the driver's published source, and has run only against the stand-in in tests/sim/tools/.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "agent/parse/tools/dcmi_answer.h"

enum { DCMI_MOST_CARDS = 64, DCMI_ALL_DEVICES = -1, DCMI_NAME_BYTES = 32 };
#define DCMI_HEALTH_NO_DEVICE 0xFFFFFFFFU

// Arguments that select what is read.
enum {
    DCMI_RATE_AI_CORE = 2,
    DCMI_FREQUENCY_CURRENT = 7,
    DCMI_FREQUENCY_RATED = 9,
    DCMI_MEMORY_HBM = 2,
    DCMI_DIE_V = 1,
    DCMI_PORT_ROCE = 1,
    DCMI_IP_V4 = 0,
    DCMI_IP_V6 = 1,
    DCMI_COMPONENT_IMU = 8,
    DCMI_COMPONENT_HILINK = 18,
    DCMI_COMMAND_HCCS = 16,
    DCMI_HCCS_COUNTERS_32 = 3,
    DCMI_HCCS_COUNTERS_64 = 5,
    DCMI_EVENT_TYPE_FAULT = 0,
};

// Places among the 48 counters of a port.
enum { DCMI_RX_PFC_FRAMES = 11, DCMI_TX_FRAMES = 20, DCMI_RX_FRAMES = 24, DCMI_ROCE_TX_PACKETS = 33 };

typedef struct {
    char type[DCMI_NAME_BYTES], name[DCMI_NAME_BYTES];
} DcmiChipInfo;

typedef struct {
    uint32_t vendor, subvendor, product, subproduct;
    int32_t domain;
    uint32_t bus, target, function;
} DcmiPcieInfo;

typedef struct {
    int32_t enabled;
    uint32_t single_bit_errors, double_bit_errors;
} DcmiEccInfo;

typedef struct {
    uint8_t bytes[16];
    int32_t type;
} DcmiIpAddress;

typedef struct {
    int32_t pid;
    uint64_t memory_bytes;
} DcmiProcessInfo;

// Sent, received, CRC errors and retries of each link, then reserved fields.
typedef uint32_t DcmiHccsCounters32[8][HCCS_LINKS];
typedef uint64_t DcmiHccsCounters64[8][HCCS_LINKS];

// Where the library writes a result. Drivers differ in how much they write, so this is larger than any result, and the
// structs above have only the leading fields that are read.
typedef union {
    char text[4096];
    uint32_t board_id;
    uint32_t die_id[DIE_ID_WORDS];
    uint64_t hbm_size_mb;
    uint64_t port_counters[48];
    DcmiChipInfo chip;
    DcmiPcieInfo pcie;
    DcmiEccInfo ecc;
    DcmiIpAddress ip;
    DcmiProcessInfo processes[64];
    DcmiHccsCounters32 hccs32;
    DcmiHccsCounters64 hccs64;
} DcmiBuffer;

// Passed by value. All zero takes every event.
typedef struct {
    uint64_t flags;
    uint32_t event_id;
    uint8_t severity, node_type, reserved[32];
} DcmiEventFilter;

typedef struct {
    int32_t type;
    _Alignas(8) uint32_t code;
    uint16_t logic_id;
    uint8_t node_type, node_id, sub_node_type, sub_node_id, severity, assertion;
    int32_t event_serial, notify_serial;
    uint64_t raised_ms;
    char name[256], details[32], reserved[32];
} DcmiFaultEvent;

_Static_assert(sizeof(DcmiEventFilter) == 48, "the driver's layout");
_Static_assert(sizeof(DcmiFaultEvent) == 360 && offsetof(DcmiFaultEvent, name) == 40, "the driver's layout");

// Each is the library's function of that name after "dcmi_", and is NULL if the library lacks it.
typedef struct {
    int (*init)(void);
    int (*get_card_list)(int *count, int *cards, int room);
    int (*get_device_id_in_card)(int card, int *chips, int *mcu_id, int *cpu_id);
    int (*get_device_logic_id)(int *logic_id, int card, int chip);
    int (*get_device_phyid_from_logicid)(unsigned logic_id, unsigned *physical_id);
    int (*subscribe_fault_event)(int card, int chip, DcmiEventFilter filter, void (*handler)(DcmiFaultEvent *event));
    int (*get_driver_version)(DcmiBuffer *text, unsigned room);
    int (*get_device_component_static_version)(int card, int chip, int component, DcmiBuffer *text, unsigned room);
    int (*get_device_die_v2)(int card, int chip, int type, DcmiBuffer *id);
    int (*get_device_health)(int card, int chip, unsigned *health);
    int (*get_device_errorcode_v2)(int card, int chip, int *count, unsigned *codes, unsigned room);
    int (*get_device_errorcode_string)(int card, int chip, unsigned code, DcmiBuffer *text, int room);
    int (*get_device_utilization_rate)(int card, int chip, int type, int *percent);
    int (*get_device_frequency)(int card, int chip, int type, int *mhz);
    int (*get_device_temperature)(int card, int chip, int *celsius);
    int (*get_device_ecc_info)(int card, int chip, int memory, DcmiBuffer *ecc);
    int (*get_device_hbm_info)(int card, int chip, DcmiBuffer *hbm);
    int (*get_device_chip_info)(int card, int chip, DcmiBuffer *info);
    int (*get_device_board_info)(int card, int chip, DcmiBuffer *board);
    int (*get_device_pcie_info_v2)(int card, int chip, DcmiBuffer *pcie);
    int (*get_device_resource_info)(int card, int chip, DcmiBuffer *processes, int *count);
    int (*get_device_info)(int card, int chip, int command, unsigned subcommand, DcmiBuffer *result, unsigned *size);
    int (*get_device_network_health)(int card, int chip, int *state);
    int (*get_device_ip)(int card, int chip, int port_type, int port, DcmiBuffer *address, DcmiBuffer *mask);
    int (*get_netdev_pkt_stats_info)(int card, int chip, int port, DcmiBuffer *counters);
} DcmiApi;
