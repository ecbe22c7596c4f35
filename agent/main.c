// fd-agent: watches one NPU node and reports to the aggregator.

#include "agent/check.h"
#include "agent/collect/devices/dcmi_child.h"
#include "agent/daemon.h"
#include "agent/replay.h"
#include "common/exit_status.h"
#include "common/log.h"

int main(int argc, char **argv) {
    if (argc == 3 && g_str_equal(argv[1], DCMI_CHILD_FLAG))
        dcmi_child_run(argv[2]);
    g_auto(Settings) settings = {0};
    g_autoptr(GError) error = NULL;
    if (!settings_parse(&settings, argv, &error)) {
        log_error("%s", error->message);
        return EXIT_USAGE;
    }
    if (settings.check)
        return check_run(&settings) ? EXIT_DONE : EXIT_FAILED;
    if (settings.replay_dir ? replay_run(&settings, &error) : daemon_run(&settings, &error))
        return EXIT_DONE;
    log_error("%s", error->message);
    return EXIT_FAILED;
}
