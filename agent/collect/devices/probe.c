#include "agent/collect/devices/probe.h"

#include "agent/collect/devices/dcmi_session.h"
#include "agent/collect/devices/tool_call.h"
#include "common/error.h"

typedef struct {
    uv_loop_t loop;
    int devices; // -1 after a failure
    GError **error;
    bool done;
    ToolCall *call;
} DriverProbe;

static void await(DriverProbe *probe) {
    while (!probe->done)
        uv_run(&probe->loop, UV_RUN_ONCE);
}

static int finish(DriverProbe *probe) {
    uv_run(&probe->loop, UV_RUN_DEFAULT);
    uv_loop_close(&probe->loop);
    return probe->devices;
}

static void conclude(DriverProbe *probe, int devices) {
    probe->devices = devices;
    probe->done = true;
    uv_stop(&probe->loop);
}

static void on_opened(const DcmiAnswer *devices, void *user) {
    conclude(user, devices->devices.count);
}

static void on_closed(const char *reason, void *user) {
    DriverProbe *probe = user;
    if (probe->done)
        return;
    error_set(probe->error, "%s", reason ?: DCMI_LIBRARY_NAME " does not support these devices");
    conclude(probe, -1);
}

int probe_dcmi(const ToolPollConfig *config, GError **error) {
    DriverProbe probe = {.error = error};
    uv_loop_init(&probe.loop);
    // No other question is asked, so no other answer comes.
    DcmiSession *session = dcmi_session_start(&probe.loop, config->dcmi, config->deadline_s,
                                              (DcmiSessionHooks){on_opened, on_closed, NULL, &probe});
    await(&probe);
    dcmi_session_stop(session);
    return finish(&probe);
}

static void on_output(Span output, void *user) {
    DriverProbe *probe = user;
    ChipRow rows[NODE_DEVICES];
    Span refusal = output_refusal(output);
    int devices = output_chip_map(output, rows);
    if (refusal.at)
        error_set(probe->error, "npu-smi cannot use the driver: %.*s", (int)refusal.len, refusal.at);
    else if (!devices)
        error_set(probe->error, "`npu-smi info -m` %s", output.at ? "lists no device" : "gave no answer in time");
    conclude(probe, refusal.at || !devices ? -1 : devices);
}

static void on_call_ended(void *user) {
    ((DriverProbe *)user)->call = NULL;
}

int probe_npu_smi(const ToolPollConfig *config, GError **error) {
    DriverProbe probe = {.devices = -1, .error = error};
    uv_loop_init(&probe.loop);
    const char *argv[] = {config->npu_smi, "info", "-m", NULL};
    int failure = tool_call_start(&probe.loop, (char **)argv, (uint64_t)(config->deadline_s * 1000),
                                  (ToolCallbacks){on_output, on_call_ended, &probe}, &probe.call);
    if (failure)
        error_set(error, "cannot run %s: %s", config->npu_smi, uv_strerror(failure));
    else
        await(&probe);
    g_clear_pointer(&probe.call, tool_call_abandon);
    return finish(&probe);
}
