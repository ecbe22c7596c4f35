// What the readers of the driver's tools share: command lines, labelled values, refusals and counters. Values are found
// by label, since drivers add and drop lines.
#pragma once

#include "common/event.h"
#include "common/span.h"

// The most devices that one server holds.
enum { NODE_DEVICES = 16 };

typedef struct {
    // The tool and its topic, such as "hccn_tool link_stat" or "npu-smi health". For other programs, the line itself.
    char topic[160];
    int id;   // the device or card after -i or -d; -1 if there is none
    int chip; // after -c; -1 if there is none
} ToolCommand;

// Returns false for a line that is no command of a collection script, and so is output.
bool tool_command_parse(Span line, ToolCommand *command);

// Splits a "label : value" or "label=value" line, and trims both parts. False for any other line.
bool output_split_field(Span line, Span *label, Span *value);
// The value of the first line with that label; SPAN_NONE if there is none.
Span output_field(Span output, const char *label);

// The line in which a tool says that it could not get at the driver or a device, trimmed; SPAN_NONE if there is none.
Span output_refusal(Span output);

// Whether a tool says that this product or driver has no such thing, such as a port.
bool output_is_not_offered(Span output);

// hccn_tool -link_stat
enum { LINK_RECORDS = 10 };

typedef struct {
    int64_t printed_us; // by the device's clock
    bool up;
} LinkRecord;

typedef struct {
    int64_t now_us; // by the device's clock
    int count;
    LinkRecord records[LINK_RECORDS]; // newest first
} LinkHistory;

// hccn_tool -stat: running totals, -1 where the driver has no such counter.
typedef struct {
    int64_t rx_frames, rx_pfc_frames, tx_frames, roce_tx_packets;
} PortCounters;

// How much the counters rose, allowing for RoCE's wrap at 2^32. False if they were cleared in between.
bool port_counters_rise(const PortCounters *before, const PortCounters *after, Fd__PortTraffic *rise);

// npu-smi info -m
typedef struct {
    int device, card, chip;
    Span name;
} ChipRow;

// Returns how many rows it filled. Management controllers and unavailable cards are left out.
int output_chip_map(Span output, ChipRow rows[NODE_DEVICES]);
