#include "agent/check.h"

#include <errno.h>
#include <stdio.h>
#include <sys/inotify.h>
#include <unistd.h>

#include "agent/collect/child/tool_call.h"
#include "agent/collect/devices/access.h"
#include "agent/collect/devices/dcmi_session.h"
#include "agent/collect/devices/poll_config.h"
#include "agent/collect/logs/journal.h"
#include "agent/collect/process/connector.h"
#include "agent/collect/process/rootfs.h"
#include "agent/collect/stacks/spy_runner.h"
#include "agent/collect/storage/storage.h"
#include "agent/uplink/delivery.h"
#include "common/error.h"
#include "common/text.h"

// Each returns what it found, or NULL with an error that gives the remedy.
typedef char *(*CheckFn)(const Settings *settings, GError **error);

#define FAILURE(error, ...) (error_set(error, __VA_ARGS__), NULL)

static char *check_catalog(const Settings *settings, GError **error) {
    g_autoptr(Catalog) catalog = settings_load_catalog(settings, error);
    g_autoptr(GPtrArray) faults = catalog ? catalog_list(catalog) : NULL;
    return faults ? g_strdup_printf("%u faults", faults->len) : NULL;
}

static char *check_state_dir(const Settings *settings, GError **error) {
    g_autofree char *nearest = g_canonicalize_filename(settings->state_dir, NULL);
    while (!g_file_test(nearest, G_FILE_TEST_EXISTS)) {
        g_autofree char *missing = nearest;
        nearest = g_path_get_dirname(missing);
    }
    if (!g_file_test(nearest, G_FILE_TEST_IS_DIR) || access(nearest, W_OK) != 0)
        return FAILURE(error, "cannot write in %s; run as root, or name another folder with --state-dir", nearest);
    return g_strdup(settings->state_dir);
}

static char *check_aggregator(const Settings *settings, GError **error) {
    int64_t offset_us = 0;
    if (!delivery_probe(&settings->endpoint, &offset_us, error))
        return NULL;
    return g_strdup_printf("%s accepts %s; its clock differs by %+.3f s", settings->endpoint.url,
                           settings->endpoint.node, (double)offset_us / G_USEC_PER_SEC);
}

static char *check_processes(const Settings *settings G_GNUC_UNUSED, GError **error) {
    g_autoptr(Rootfs) init = geteuid() == 0 ? rootfs_of_process(1) : NULL;
    if (!init)
        return FAILURE(error, "only this user's processes can be inspected; run as root, with CAP_SYS_PTRACE");
    return g_strdup("all can be inspected");
}

static char *check_connector(const Settings *settings G_GNUC_UNUSED, GError **error) {
    g_auto(Fd) fd = connector_open(error);
    return fd >= 0 ? g_strdup("from the kernel's process connector") : NULL;
}

static char *check_inotify(const Settings *settings G_GNUC_UNUSED, GError **error) {
    g_auto(Fd) fd = inotify_init1(IN_CLOEXEC);
    if (fd < 0 || inotify_add_watch(fd, "/", IN_CREATE) < 0)
        return FAILURE(error, "%s, so logs are only polled; raise fs.inotify.max_user_instances and max_user_watches",
                       g_strerror(errno));
    return g_strdup("from inotify");
}

static char *check_folder(const char *folder, const char *flag, GError **error) {
    if (!folder)
        return g_strdup_printf("off (%s)", flag);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    return listing ? g_strdup(folder) : FAILURE(error, "cannot read %s: %s; check %s", folder, g_strerror(errno), flag);
}

static char *check_plog_dirs(const Settings *settings, GError **error) {
    if (!settings->plog_dirs)
        return g_strdup("found from the node's processes");
    for (char **folder = settings->plog_dirs; *folder; folder++) {
        g_autofree char *found = check_folder(*folder, "--plog-dir", error);
        if (!found)
            return NULL;
    }
    return g_strjoinv(", ", settings->plog_dirs);
}

static char *check_kernel_log(const Settings *settings, GError **error) {
    const char *file = settings->messages_file;
    bool file_readable = file && access(file, R_OK) == 0;
    if (settings->reads_journal) {
        g_autoptr(Journal) journal = journal_open(settings->journal_dir, file_readable ? NULL : error);
        if (journal || !file_readable)
            return journal ? g_strdup("from the journal") : NULL;
    }
    if (file && !file_readable)
        return FAILURE(error, "cannot read %s: %s; check --messages", file, g_strerror(errno));
    return g_strdup(file ? file : "off (--journal, --messages)");
}

static char *check_host_logs(const Settings *settings, GError **error) {
    return check_folder(settings->host_log_dir, "--host-log-dir", error);
}

static char *check_device_logs(const Settings *settings, GError **error) {
    return check_folder(settings->device_log_dir, "--device-log-dir", error);
}

static char *check_driver_access(const Settings *settings G_GNUC_UNUSED, GError **error) {
    return driver_access_allowed(confinement_of_self(), error) ? g_strdup("claims no NPU from here") : NULL;
}

typedef struct {
    uv_loop_t loop;
    int devices; // -1 after a failure
    GError **error;
    bool done;
    ToolCall *call;
} DriverProbe;

static void await_probe(DriverProbe *probe) {
    while (!probe->done)
        uv_run(&probe->loop, UV_RUN_ONCE);
}

static int finish_probe(DriverProbe *probe) {
    uv_run(&probe->loop, UV_RUN_DEFAULT);
    uv_loop_close(&probe->loop);
    return probe->devices;
}

static void conclude_probe(DriverProbe *probe, int devices) {
    probe->devices = devices;
    probe->done = true;
    uv_stop(&probe->loop);
}

static void on_opened(const DcmiAnswer *devices, void *user) {
    conclude_probe(user, devices->devices.count);
}

static void on_closed(const char *reason, void *user) {
    DriverProbe *probe = user;
    if (probe->done)
        return;
    error_set(probe->error, "%s", reason ?: DCMI_LIBRARY_NAME " does not support these devices");
    conclude_probe(probe, -1);
}

// Both probes wait for the list of devices, and return its length; or -1, with an error.
static int probe_dcmi(const ToolPollConfig *config, GError **error) {
    DriverProbe probe = {.error = error};
    uv_loop_init(&probe.loop);
    // No other question is asked, so no other answer comes.
    DcmiSession *session = dcmi_session_start(&probe.loop, config->dcmi, config->deadline_s,
                                              (DcmiSessionHooks){on_opened, on_closed, NULL, &probe});
    await_probe(&probe);
    dcmi_session_stop(session);
    return finish_probe(&probe);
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
    conclude_probe(probe, refusal.at || !devices ? -1 : devices);
}

static void on_call_ended(void *user) {
    ((DriverProbe *)user)->call = NULL;
}

static int probe_npu_smi(const ToolPollConfig *config, GError **error) {
    DriverProbe probe = {.devices = -1, .error = error};
    uv_loop_init(&probe.loop);
    const char *argv[] = {config->npu_smi, "info", "-m", NULL};
    int failure =
        tool_call_start(&probe.loop, (char **)argv, (ToolLimits){.deadline_ms = (uint64_t)(config->deadline_s * 1000)},
                        (ToolCallbacks){on_output, on_call_ended, &probe}, &probe.call);
    if (failure)
        error_set(error, "cannot run %s: %s", config->npu_smi, uv_strerror(failure));
    else
        await_probe(&probe);
    g_clear_pointer(&probe.call, tool_call_abandon);
    return finish_probe(&probe);
}

static char *check_devices(const char *path, int (*probe)(const ToolPollConfig *, GError **),
                           const ToolPollConfig *tools, GError **error) {
    if (!driver_access_allowed(confinement_of_self(), NULL))
        return FAILURE(error, "%s is not used in a plain container", path);
    int devices = probe(tools, error);
    return devices < 0 ? NULL : g_strdup_printf("%s lists %d devices", path, devices);
}

static char *check_dcmi(const Settings *settings, GError **error) {
    const ToolPollConfig *tools = &settings->tools;
    if (!tools->dcmi)
        return g_strdup("off (--dcmi)");
    if (access(tools->dcmi, F_OK) != 0)
        return FAILURE(error, "there is no %s, so no fault is pushed; install the NPU driver, or give --dcmi",
                       tools->dcmi);
    return check_devices(tools->dcmi, probe_dcmi, tools, error);
}

static char *check_tool(const char *path, const char *flag, GError **error) {
    char *program = g_find_program_in_path(path);
    return program ? program : FAILURE(error, "cannot run %s; install the NPU driver, or give %s", path, flag);
}

static char *check_hccn_tool(const Settings *settings, GError **error) {
    return check_tool(settings->tools.hccn_tool, "--hccn-tool", error);
}

static char *check_npu_smi(const Settings *settings, GError **error) {
    const ToolPollConfig *tools = &settings->tools;
    g_autofree char *program = check_tool(tools->npu_smi, "--npu-smi", error);
    if (!program || (tools->dcmi && access(tools->dcmi, F_OK) == 0))
        return g_steal_pointer(&program);
    return check_devices(program, probe_npu_smi, tools, error);
}

static char *check_lspci(const Settings *settings G_GNUC_UNUSED, GError **error) {
    return g_find_program_in_path("lspci")
               ?: FAILURE(error, "cannot run lspci, so a card that leaves the bus is not seen; install pciutils");
}

static void on_version(Span output, void *version) {
    *(char **)version = text_clean(span_trim(span_until(output, "\n")), 100);
}

#define WITHOUT_STACKS "so a hang is reported without Python frames, and no slow rank is named"

// It runs as it would for a dump, so this also shows that it can be confined here.
static char *check_py_spy(const Settings *settings, GError **error) {
    if (!settings->py_spy)
        return g_strdup("off (--py-spy), " WITHOUT_STACKS);
    uv_loop_t loop;
    uv_loop_init(&loop);
    SpyRunner *runner = spy_runner_new(&loop, settings->py_spy);
    g_autofree char *version = NULL;
    SpyStart start = spy_runner_version(runner, on_version, (void *)&version);
    while (start == SPY_STARTED && !version)
        uv_run(&loop, UV_RUN_ONCE);
    spy_runner_free(runner);
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
    if (start == SPY_MISSING)
        return FAILURE(error, "cannot find %s, " WITHOUT_STACKS "; run `pip install py-spy`, or give --py-spy",
                       settings->py_spy);
    if (!version || !g_str_has_prefix(version, "py-spy"))
        return FAILURE(error, "`%s --version` %s%s, " WITHOUT_STACKS, settings->py_spy,
                       version && *version ? "says: " : "gives no answer", version ?: "");
    return g_steal_pointer(&version);
}

static const struct {
    const char *name;
    CheckFn run;
    bool essential;
} checks[] = {
    {"catalogue", check_catalog, true},
    {"state folder", check_state_dir, true},
    {"aggregator", check_aggregator, true},
    {"processes", check_processes, false},
    {"exit statuses", check_connector, false},
    {"change events", check_inotify, false},
    {"log roots", check_plog_dirs, false},
    {"kernel messages", check_kernel_log, false},
    {"host logs", check_host_logs, false},
    {"device logs", check_device_logs, false},
    {"driver access", check_driver_access, false},
    {"libdcmi.so", check_dcmi, false},
    {"hccn_tool", check_hccn_tool, false},
    {"npu-smi", check_npu_smi, false},
    {"lspci", check_lspci, false},
    {"py-spy", check_py_spy, false},
};

bool check_run(const Settings *settings) {
    bool usable = true;
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        g_autoptr(GError) error = NULL;
        g_autofree char *found = checks[i].run(settings, &error);
        g_autofree char *detail = text_one_line(found ? found : error->message);
        const char *verdict = found ? "ok" : checks[i].essential ? "FAILED" : "warning";
        printf("%-8s %-16s %s\n", verdict, checks[i].name, detail);
        usable &= found || !checks[i].essential;
    }
    return usable;
}
