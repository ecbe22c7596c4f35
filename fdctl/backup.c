// fdctl backup
#include "common/log.h"
#include "fdctl/api/client.h"
#include "fdctl/api/partial_file.h"

static int run_backup(int argc, char **argv) {
    if (!client_parse(&argc, &argv, "FILE", 1,
                      N_("Save a consistent copy of the running aggregator's database. Needs the admin token.\n\n"
                         "To restore it, stop the aggregator, remove faultd.db* from its state folder, and put FILE "
                         "there as faultd.db."),
                      NULL))
        return EXIT_USAGE;
    g_auto(PartialFile) partial = {0};
    g_autoptr(GError) error = NULL;
    if (!partial_file_open(&partial, argv[1], &error) || !client_download("POST", "/api/v1/backup", &partial, &error) ||
        !partial_file_finish(&partial, &error))
        return command_failed(error);
    log_info(_("wrote %s"), argv[1]);
    return EXIT_DONE;
}

FDCTL_COMMAND("backup", COMMAND_LIVE, N_("Save a copy of the aggregator's database"), run_backup,
              "fdctl backup /srv/backup/faultd.db")
