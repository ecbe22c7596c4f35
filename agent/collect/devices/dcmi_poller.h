// Asks libdcmi.so about each device at intervals, and takes the fault events that it pushes.
// Devices are asked side by side, and a call that hangs holds up no other device.
#pragma once

#include <uv.h>

#include "agent/collect/devices/poll_config.h"
#include "agent/collect/devices/recorder.h"

typedef struct DcmiPoller DcmiPoller;

// The target of a poll is a device, by its physical id, or the node.
enum { TARGET_NODE = NODE_DEVICES, TARGETS };

static inline int device_of_target(int target) {
    return target == TARGET_NODE ? -1 : target;
}

// Whether the library gives a reading, so that no tool need be run for it.
typedef enum { COVERAGE_PENDING, COVERAGE_GIVEN, COVERAGE_MISSING } Coverage;

typedef struct {
    void (*coverage_changed)(void *user);
    // The device's link has gone down or come back.
    void (*link_changed)(int device, void *user);
    void *user;
} DcmiPollerHooks;

// Borrows `config` and `recorder`. Call it only where the driver may be used.
DcmiPoller *dcmi_poller_start(uv_loop_t *loop, const ToolPollConfig *config, DeviceRecorder *recorder,
                              DcmiPollerHooks hooks);
void dcmi_poller_stop(DcmiPoller *poller);

// Asks for health codes at its next tick.
void dcmi_poller_check_now(DcmiPoller *poller);
// Asks anew for all that a look covers. The coverage of each is pending until it has answered or run out of time.
void dcmi_poller_look(DcmiPoller *poller);
bool dcmi_poller_is_looking(const DcmiPoller *poller);
Coverage dcmi_poller_coverage(const DcmiPoller *poller, int target, DcmiTopic topic);
// Whether it is subscribed to fault events, and the device answers.
bool dcmi_poller_pushes_for(const DcmiPoller *poller, int device);
