// What libdcmi.so is asked, and what it answers. These structs hold no pointers, since they pass between processes.
#pragma once

#include "agent/parse/tools/output.h"
#include "common/catalog/npu_event.h"

#define DCMI_LIBRARY_NAME "libdcmi.so"

typedef enum {
    DCMI_NO_TOPIC,
    // Of the node.
    DCMI_DEVICES,
    DCMI_SUBSCRIPTION,
    DCMI_VERSIONS,
    // Of a device.
    DCMI_SERIAL,
    DCMI_HEALTH,
    DCMI_CLOCK,
    DCMI_ECC,
    DCMI_HBM,
    DCMI_BOARD,
    DCMI_PROCESSES,
    DCMI_HCCS,
    DCMI_PORT_COUNTERS,
    DCMI_NET_HEALTH,
    DCMI_IPV4,
    DCMI_IPV6,
    DCMI_EVENT, // pushed, and never asked
    DCMI_TOPICS,
} DcmiTopic;

// The library's return codes that have a meaning of their own here.
enum {
    DCMI_OK = 0,
    DCMI_INVALID_DEVICE = -8007,
    DCMI_NO_DEVICE = -8008,
    DCMI_NOT_READY = -8012,
    DCMI_NOT_CONFIGURED = -8023,
    DCMI_UNSUPPORTED = -8255, // also for a function that the library lacks
    // These two are ours.
    DCMI_NOT_LOADED = -9000, // the answer's text says why
    DCMI_CRASHED = -9001,    // the last answer of its process
};

enum { DCMI_MOST_CODES = 128, DIE_ID_WORDS = 5 };
enum { HCCS_SENT, HCCS_RECEIVED, HCCS_CRC_ERRORS, HCCS_RETRIES, HCCS_COUNTERS, HCCS_LINKS = 16 };

typedef struct {
    DcmiTopic topic;
    int device; // physical; -1 for the node, and for an event of a device that is not listed
    int card, chip;
} DcmiQuestion;

typedef struct {
    bool listed;
    int card, chip;
} DcmiChip;

typedef struct {
    unsigned level; // from 0, normal, to 3, critical
    int count;
    unsigned codes[DCMI_MOST_CODES];
} DcmiHealth;

typedef struct {
    int mhz, rated_mhz, load_percent, temperature_c;
} DcmiClock;

typedef struct {
    uint64_t counts[HCCS_COUNTERS][HCCS_LINKS];
} HccsCounters;

typedef struct {
    unsigned code;
    int assertion, severity;
} DcmiEvent;

typedef struct {
    DcmiQuestion question;
    int status;
    char function[48]; // the one that failed, or else the last
    char text[1024];   // descriptions of codes, an event's name, or the pids on a device
    union {
        struct {
            DcmiChip chips[NODE_DEVICES]; // by physical id
            int count;
            int failure; // the status of a card that had to be left out
        } devices;
        struct {
            char driver[64], firmware[64];
        } versions;
        uint32_t die_id[DIE_ID_WORDS];
        DcmiHealth health;
        DcmiClock clock;
        int64_t double_bit_errors;
        struct {
            int64_t size_mb;
            char chip_name[33];
        } hbm;
        struct {
            unsigned id;
            char bus_id[16];
        } board;
        HccsCounters hccs;
        PortCounters counters;
        int net_health;
        struct {
            char address[48], mask[48]; // empty if the port has none
        } ip;
        DcmiEvent event;
    };
} DcmiAnswer;

// "resource occupied (-8020)"
char *dcmi_status_text(int status);
// "dcmi_init: resource occupied (-8020)", for an answer whose status is not DCMI_OK.
char *dcmi_answer_failure(const DcmiAnswer *answer);
