// What a reading of a chip or of its RoCE port means, whether a tool or the driver's library gave it.
#pragma once

#include "agent/parse/tools/tracker.h"

// No module, power out of range, signal lost, lock lost; then NULL.
extern const char *const optical_fault_codes[];

// Readings of a chip, from npu-smi or the library.
void reading_chip_address(const ToolReading *reading, int device, int card, int chip);
void reading_chip_name(const ToolReading *reading, int device, Span name);
// An id that the driver could not read is ignored.
void reading_die_id(const ToolReading *reading, int device, const uint32_t words[DIE_ID_WORDS]);
// The processes that hold it, as in SETTING_DEVICE_PIDS.
void reading_pids(const ToolReading *reading, int device, Span pids);
// All the events that stand on a chip, with their ids and descriptions. `health` is the severity of the worst.
void reading_health(const ToolReading *reading, int device, NpuSeverity health, const HealthEvent *events, int count);
// -1 is "not known".
void reading_double_bit_errors(const ToolReading *reading, int device, int64_t errors);
void reading_hbm_size(const ToolReading *reading, int device, int64_t size_mb);
void reading_clock(const ToolReading *reading, int device, Fd__NpuReading npu);
// The ids are written as "0x30" and "61:00.0". `device` may be -1.
void reading_board(const ToolReading *reading, int device, Span board_id, Span bus_id);

// Readings of a port, from hccn_tool or the library.
void reading_port_counters(const ToolReading *reading, int device, PortCounters counters, bool from_library);
// An empty address is a port that has none. A `mask` of SPAN_NONE is not judged.
void reading_address(const ToolReading *reading, int device, AddressFamily family, Span address, Span mask);
// `status` is in hccn_tool's words.
void reading_net_health(const ToolReading *reading, int device, Span status);
