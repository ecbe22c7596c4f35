#include <criterion/criterion.h>
#include <glib/gstdio.h>
#include <unistd.h>

#include "agent/collect/devices/tool_poller.h"
#include "common/span.h"
#include "tests/unit/tools/live.h"
#include "tests/unit/tools/summary.h"

static char *folder;
static GPtrArray *events;
static ToolPollConfig config;
static ToolPoller *poller;

static char *path_of(const char *name) {
    return g_build_filename(folder, name, NULL);
}

static void set_state(const char *name, const char *text) {
    g_autofree char *path = path_of(name);
    cr_assert(g_file_set_contents(path, text, -1, NULL));
}

static void add_tool(const char *name) {
    g_autofree char *script = g_canonicalize_filename("tests/sim/tools/node_tools.sh", NULL);
    g_autofree char *path = path_of(name);
    cr_assert_eq(symlink(script, path), 0);
}

static void set_up(void) {
    folder = g_dir_make_tmp("faultd-poller-XXXXXX", NULL);
    events = event_array_new();
    set_state("calls", "");
    add_tool("hccn_tool");
}

static void start(double deadline_s) {
    config = (ToolPollConfig){path_of("hccn_tool"),   path_of("npu-smi"),       .hccn_conf = path_of("hccn.conf"),
                              .link_interval_s = 0.2, .deadline_s = deadline_s, .dcmi = g_strdup("none")};
    tool_poll_config_apply_defaults(&config);
    Confinement host = {.sees_host_pids = true, .shares_init_mounts = true};
    poller = tool_poller_start(uv_default_loop(), &config, host, folder, event_array_sink(events));
}

static void tear_down(void) {
    tool_poller_stop(poller);
    tool_poll_config_clear(&config);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
    g_autoptr(GDir) files = g_dir_open(folder, 0, NULL);
    for (const char *name; (name = g_dir_read_name(files));) {
        g_autofree char *path = path_of(name);
        g_unlink(path);
    }
    g_rmdir(folder);
    g_free(folder);
    g_ptr_array_unref(events);
}

TestSuite(poller, .init = set_up, .fini = tear_down);

static bool has_emitted(const char *part) {
    g_autofree char *text = summarise(events);
    return span_has(span_of(text), part);
}

static int count_calls(const char *part) {
    g_autofree char *path = path_of("calls");
    g_autofree char *calls = NULL;
    cr_assert(g_file_get_contents(path, &calls, NULL, NULL));
    int count = 0;
    for (Span rest = span_of(calls); (rest = span_after(rest, part)).at;)
        count++;
    return count;
}

Test(poller, finds_sixteen_devices_and_only_ever_asks) {
    add_tool("npu-smi");
    add_tool("msnpureport");
    set_state("devices", "16");
    set_state("dies", "2");
    set_state("15.health", "80E01801");
    set_state("15.clock", "1200 90 70");
    start(60);
    RUN_UNTIL(has_emitted("fault 15 0x80E01801") && has_emitted("clock 15 1200/1800 70C") &&
              has_emitted("switch 15=leaf-1") && has_emitted("device_ip 15=198.18.0.16") &&
              has_emitted("device_log_level 15=error") && has_emitted("driver_version -1=24.1.0"));
    cr_assert_not(has_emitted("Comp_"));
    cr_assert_eq(count_calls(" -s ") + count_calls(" -s\n") + count_calls(" -c\n"), 0);
}

Test(poller, a_hung_device_delays_no_other_and_its_calls_do_not_pile_up) {
    set_state("devices", "2");
    set_state("0.hang", "");
    start(300);
    RUN_UNTIL(has_emitted("up 1") && count_calls("-i 0 -link_stat"));
    g_autofree char *down = g_strdup_printf("%" G_GINT64_FORMAT " DOWN\n", g_get_real_time() / G_USEC_PER_SEC - 40);
    set_state("1.link", down);
    RUN_UNTIL(has_emitted("down 1; fault 1 Comp_Network_Custom_01") && count_calls("-i 1 -link_stat") > 3);
    cr_assert_eq(count_calls("-i 0 "), 1);
}

Test(poller, a_call_past_its_deadline_is_killed_reported_and_tried_again) {
    set_state("devices", "1");
    set_state("0.hang", "");
    start(0.5);
    RUN_UNTIL(has_emitted("gap 0 `hccn_tool -i 0 -link_stat -g` gave no answer within 0.5 s"));
    g_autofree char *hang = path_of("0.hang");
    g_unlink(hang);
    g_ptr_array_set_size(events, 0);
    RUN_UNTIL(has_emitted("driver_gap -1=; ") && has_emitted("up 0"));
}
