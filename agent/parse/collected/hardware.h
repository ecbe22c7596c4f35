// Serial numbers and positions, which tie the logs of a BMC or a switch to a host.
// The labels are ascend-fd's. That real dumps print them as `label: value` is unconfirmed.
#pragma once

#include "agent/parse/origin.h"
#include "common/span.h"

#define SETTING_SERIAL "serial_number"
#define SETTING_BOARD_SERIAL "board_serial_number"
#define SETTING_SERVER_INDEX "server_index"
#define SETTING_SWITCH_ID "switch_id"

typedef struct {
    const char *label; // in dumps, and in ascend-fd's server-info.json
    const char *setting;
} HardwareKey;

// Ends with a NULL label.
extern const HardwareKey hardware_keys[];

// Emits a Setting for the first `label: value` or `label=value` line of each key in dmidecode's output or a dump.
void hardware_read(Span text, const LogOrigin *origin, EventSink sink);
