#include "agent/collect/devices/recorder.h"

#include <string.h>

#include "agent/parse/tools/dcmi.h"
#include "agent/parse/tools/tool_answer.h"
#include "common/log.h"
#include "common/source.h"

struct DeviceRecorder {
    EventSink sink;
    ToolTracker *tracker;
    char *active_file, *active;
};

static void pass_on(const Fd__Event *event, void *user) {
    const DeviceRecorder *recorder = user;
    if (event->fact_case == FD__EVENT__FACT_GAP)
        log_warning("%s", event->gap->reason);
    event_emit(recorder->sink, event);
}

DeviceRecorder *device_recorder_new(const char *state_dir, EventSink sink) {
    DeviceRecorder *recorder = g_new0(DeviceRecorder, 1);
    recorder->sink = sink;
    recorder->tracker = tool_tracker_new((EventSink){pass_on, recorder});
    recorder->active_file = g_build_filename(state_dir, "standing-faults", NULL);
    g_autofree char *saved = NULL;
    if (g_file_get_contents(recorder->active_file, &saved, NULL, NULL))
        tool_tracker_restore_faults(recorder->tracker, span_of(saved));
    recorder->active = tool_tracker_save_faults(recorder->tracker);
    return recorder;
}

void device_recorder_free(DeviceRecorder *recorder) {
    tool_tracker_free(recorder->tracker);
    g_free(recorder->active_file);
    g_free(recorder->active);
    g_free(recorder);
}

// The origin of what is learnt now, whose `near_wall_us` is the present.
static LogOrigin present_origin(void) {
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    LogOrigin origin = LOG_ORIGIN_INIT;
    origin.source = SOURCE_NPU_INFO;
    origin.zone_offset_us = g_date_time_get_utc_offset(now);
    origin.near_wall_us = g_get_real_time() + origin.zone_offset_us;
    return origin;
}

static void save_active_faults(DeviceRecorder *recorder) {
    g_autofree char *active = tool_tracker_save_faults(recorder->tracker);
    if (strcmp(active, recorder->active) == 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(recorder->active_file, active, -1, &error))
        log_warning("cannot note the standing faults: %s", error->message);
    g_free(recorder->active);
    recorder->active = g_steal_pointer(&active);
}

void device_recorder_add_output(DeviceRecorder *recorder, const char *command, Span output) {
    LogOrigin origin = present_origin();
    tool_tracker_add(recorder->tracker,
                     &(ToolAnswer){ANSWER_POLLED, &origin, origin.near_wall_us, span_of(command), output});
    save_active_faults(recorder);
}

bool device_recorder_add_dcmi(DeviceRecorder *recorder, const DcmiAnswer *answer) {
    LogOrigin origin = present_origin();
    bool usable = tool_tracker_add_dcmi(recorder->tracker, &origin, answer);
    save_active_faults(recorder);
    return usable;
}

void device_recorder_gap(DeviceRecorder *recorder, const char *subject, int device, const char *reason) {
    LogOrigin origin = present_origin();
    origin.device = device;
    tool_tracker_gap(recorder->tracker, &origin, subject, reason);
}

void device_recorder_no_access(DeviceRecorder *recorder, const char *reason) {
    LogOrigin origin = present_origin();
    tool_tracker_no_access(recorder->tracker, &origin, reason);
    save_active_faults(recorder);
}

DeviceAddress device_recorder_address(const DeviceRecorder *recorder, int device) {
    return recorder->tracker->devices[device].address;
}

const ToolTracker *device_recorder_tracker(const DeviceRecorder *recorder) {
    return recorder->tracker;
}

LookNotes *device_recorder_look(DeviceRecorder *recorder) {
    return &recorder->tracker->look;
}

void device_recorder_repeat_gaps(DeviceRecorder *recorder) {
    LogOrigin origin = present_origin();
    tool_tracker_repeat_gaps(recorder->tracker, &origin);
}
