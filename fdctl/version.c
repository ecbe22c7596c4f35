// fdctl version
#include <stdio.h>

#include "fdctl/command.h"

static int run_version(int argc, char **argv) {
    if (!command_parse(&argc, &argv, "", N_("Print the version of faultd."), NULL))
        return EXIT_USAGE;
    if (argc > 1)
        return command_usage_error("unexpected argument '%s'", argv[1]);
    puts("faultd v" FAULTD_VERSION);
    return EXIT_DONE;
}

FDCTL_COMMAND("version", COMMAND_SETUP, N_("Print the version"), run_version, NULL)
