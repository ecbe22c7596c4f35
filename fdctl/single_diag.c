// fdctl single-diag
#include "fdctl/command.h"
#include "fdctl/offline/diagnosis.h"
#include "fdctl/offline/source_flags.h"

static bool diagnose(Diagnosis *diagnosis, OfflineRun *run, const SourceFlags *sources, GError **error) {
    g_autoptr(Catalog) catalog = run_load_catalog(diagnosis->catalog_file, error);
    g_auto(Input) input = input_new(catalog, false, diagnosis->output);
    diagnosis->question.catalog = catalog;
    return catalog && source_flags_add_worker(sources, &input, error) && diagnosis_run(diagnosis, run, &input, error);
}

static int run_single_diag(int argc, char **argv) {
    g_auto(Diagnosis) diagnosis = {.omits_root_cluster = true};
    g_autoptr(GArray) flags = diagnosis_flags(&diagnosis);
    g_autoptr(SourceFlags) sources = source_flags_new();
    if (!source_flags_parse(sources, argc, argv, N_("List the faults in one server's raw logs, the cause first."),
                            &g_array_index(flags, GOptionEntry, 0)) ||
        !diagnosis_check_flags(&diagnosis))
        return EXIT_USAGE;

    OfflineRun run = run_start("single-diag", diagnosis.json);
    g_autoptr(GError) error = NULL;
    diagnose(&diagnosis, &run, sources, &error);
    return diagnosis_finish(&diagnosis, &run, error);
}

FDCTL_COMMAND("single-diag", COMMAND_OFFLINE, N_("List the faults in one server's logs"), run_single_diag,
              "fdctl single-diag --process_log ~/ascend/log --train_log train.log")
