// The tracker of a running agent: it stamps answers with the present time, logs gaps, and notes active faults on
// disk, so that one which ends while the agent is down is still cleared. The tools and the library share one.
#pragma once

#include "agent/parse/tools/tracker.h"

typedef struct DeviceRecorder DeviceRecorder;

DeviceRecorder *device_recorder_new(const char *state_dir, EventSink sink);
void device_recorder_free(DeviceRecorder *recorder);

// These four are tool_tracker_add, tool_tracker_add_dcmi, tool_tracker_gap and tool_tracker_no_access.
void device_recorder_add_output(DeviceRecorder *recorder, const char *command, Span output);
bool device_recorder_add_dcmi(DeviceRecorder *recorder, const DcmiAnswer *answer);
void device_recorder_gap(DeviceRecorder *recorder, const char *subject, int device, const char *reason);
void device_recorder_no_access(DeviceRecorder *recorder, const char *reason);

// `device` is below NODE_DEVICES.
DeviceAddress device_recorder_address(const DeviceRecorder *recorder, int device);
const ToolTracker *device_recorder_tracker(const DeviceRecorder *recorder);
LookNotes *device_recorder_look(DeviceRecorder *recorder);
// Call it now and then: the aggregator may hold the gaps of an earlier agent, or have lost this one's.
void device_recorder_repeat_gaps(DeviceRecorder *recorder);
