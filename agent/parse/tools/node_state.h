// What the tracker knows about a node, and the ways in which the readers of each tool's answers change it.
#pragma once

#include "agent/parse/tools/output.h"
#include "agent/parse/tools/tracker.h"

#define HEALTH_CODE_PREFIX "0x"

typedef struct {
    bool known;
    LinkHistory history;
    unsigned changes; // orders those that share a second
    bool down, down_reported;
    int64_t down_printed_us, down_wall_us;
} LinkState;

// npu-smi only passes on what the library says, so the two are one witness.
typedef enum { WITNESS_HCCN_TOOL = 1, WITNESS_DCMI = 2 } Witness;
typedef enum { FAMILY_IPV4, FAMILY_IPV6, FAMILY_COUNT } AddressFamily;
typedef enum { IP_NOT_ASKED, IP_NONE, IP_BAD_MASK, IP_SET } IpState;

typedef struct {
    DeviceAddress address;
    LinkState link;
    IpState ip[FAMILY_COUNT];
    PortCounters counters;
    int64_t counted_wall_us; // 0 before the first count
    bool counted_by_library, counters_compared, library_counters_differ;
    HccsCounters hccs;
    int64_t hccs_wall_us; // 0 before the first count
    bool port_idle, cores_idle;
    unsigned unready_polls; // in a row
    unsigned lost_to;       // Witness bits
    bool answered_smi;
    int rated_hbm_mb;          // 0 if unknown
    int64_t double_bit_errors; // -1 if unknown
    char bus_id[sizeof "00:00.0"];
    char **old_health_codes; // those from before the job
} DeviceState;

struct ToolTracker {
    EventSink sink;
    DeviceState devices[NODE_DEVICES];
    GPtrArray *faults;    // those that stand, in order of appearance
    GHashTable *settings; // what was last emitted, by device and name
    GHashTable *gaps;     // subject -> reason
    GHashTable *one_offs; // when each was last emitted, by device and code
    char *pci_devices;    // the first listing
    bool pod_board;       // its ports have no optical modules of their own
    bool unsupported;
};

// An answer on its way through a reader.
typedef struct {
    ToolTracker *tracker;
    const ToolAnswer *answer;
    ToolCommand command;
    const char *argument; // from the reader's row in its table
} Reading;

typedef struct {
    const char *topic; // a pattern for ToolCommand's, with * for any text
    void (*read)(const Reading *reading);
    const char *argument;
} TopicReader;

// Each ends with an empty row. hccn_tool's readers get only answers about a device below NODE_DEVICES.
extern const TopicReader hccn_tool_readers[], npu_smi_readers[], host_readers[];

// No module, power out of range, signal lost, lock lost; then NULL.
extern const char *const optical_fault_codes[];

// hccn_tool -link_stat.
void link_state_read(const Reading *reading);

// An event about a device (-1: the node) at the time of the answer, with no fact yet.
Fd__Event reading_event(const Reading *reading, int device);
// Emits a setting that is new, has changed or was last sent an hour ago. Ignores SPAN_NONE.
void reading_setting(const Reading *reading, int device, const char *name, Span value);
void reading_metrics(const Reading *reading, int device, Fd__Metrics *metrics);
// See tool_tracker_gap.
void reading_gap(const Reading *reading, const char *subject, int device, const char *reason);
// Says whether a fault that lasts is there now.
void reading_fault_stands(const Reading *reading, int device, const char *code, bool stands);
// Makes a fault stand, and emits it even if it stood already.
void reading_fault_recurs(const Reading *reading, int device, const char *code);
// Makes a fault stand that the driver pushed. For a while, a list of codes that has never had it does not end it.
void reading_fault_pushed(const Reading *reading, int device, const char *code);
// A recovery may have been missed, so the next list of codes decides.
void reading_pushes_interrupted(const Reading *reading);
// Emits an event that the driver pushed once and will never take back. It lapses, as its line in the device's log does.
void reading_fault_passed(const Reading *reading, int device, const char *code);
// A device is lost for as long as either witness says so.
void reading_device_lost(const Reading *reading, int device, Witness witness, bool lost);
// Ends the standing faults of a device whose code has the prefix and is not among `codes`.
void reading_faults_end(const Reading *reading, int device, const char *prefix, const char *const *codes);
// Emits a fault that happened once, and so is never cleared.
void reading_fault_happened(const Reading *reading, int device, const char *code, int64_t wall_us, bool during_job);
// Drops standing faults with this code on every device, for a reading that has turned out to mean nothing.
void reading_faults_withdraw(const Reading *reading, const char *code);

// Readings of a chip, from npu-smi or the library.
void reading_driver_broken(const Reading *reading, bool broken);
void reading_chip_name(const Reading *reading, int device, Span name);
void reading_health_codes(const Reading *reading, int device, const char *const *codes);
// -1 is "not known".
void reading_double_bit_errors(const Reading *reading, int device, int64_t errors);
void reading_hbm_size(const Reading *reading, int device, int64_t size_mb);
void reading_clock(const Reading *reading, int device, Fd__NpuReading npu);
// The ids are written as "0x30" and "61:00.0". `device` may be -1.
void reading_board(const Reading *reading, int device, Span board_id, Span bus_id);

// Readings of a port, from hccn_tool or the library.
void reading_port_counters(const Reading *reading, int device, PortCounters counters, bool from_library);
// An empty address is a port that has none. A `mask` of SPAN_NONE is not judged.
void reading_address(const Reading *reading, int device, AddressFamily family, Span address, Span mask);
// `status` is in hccn_tool's words.
void reading_net_health(const Reading *reading, int device, Span status);
