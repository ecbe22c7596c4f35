#include "agent/collect/devices/recorder.h"

#include <string.h>

#include "common/log.h"
#include "common/source.h"

struct DeviceRecorder {
    EventSink sink;
    ToolTracker *tracker;
    char *standing_file, *standing;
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
    recorder->standing_file = g_build_filename(state_dir, "standing-faults", NULL);
    g_autofree char *recalled = NULL;
    if (g_file_get_contents(recorder->standing_file, &recalled, NULL, NULL))
        tool_tracker_recall(recorder->tracker, span_of(recalled));
    recorder->standing = tool_tracker_standing(recorder->tracker);
    return recorder;
}

void device_recorder_free(DeviceRecorder *recorder) {
    tool_tracker_free(recorder->tracker);
    g_free(recorder->standing_file);
    g_free(recorder->standing);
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

static void save_standing_faults(DeviceRecorder *recorder) {
    g_autofree char *standing = tool_tracker_standing(recorder->tracker);
    if (strcmp(standing, recorder->standing) == 0)
        return;
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents(recorder->standing_file, standing, -1, &error))
        log_warning("cannot note the standing faults: %s", error->message);
    g_free(recorder->standing);
    recorder->standing = g_steal_pointer(&standing);
}

void device_recorder_add_output(DeviceRecorder *recorder, const char *command, Span output) {
    LogOrigin origin = present_origin();
    tool_tracker_add(recorder->tracker,
                     &(ToolAnswer){ANSWER_POLLED, &origin, origin.near_wall_us, span_of(command), output});
    save_standing_faults(recorder);
}

bool device_recorder_add_dcmi(DeviceRecorder *recorder, const DcmiAnswer *answer) {
    LogOrigin origin = present_origin();
    bool usable = tool_tracker_add_dcmi(recorder->tracker, &origin, answer);
    save_standing_faults(recorder);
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
    save_standing_faults(recorder);
}

ToolTracker *device_recorder_tracker(DeviceRecorder *recorder) {
    return recorder->tracker;
}

void device_recorder_repeat_gaps(DeviceRecorder *recorder) {
    LogOrigin origin = present_origin();
    tool_tracker_repeat_gaps(recorder->tracker, &origin);
}
