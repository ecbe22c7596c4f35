// fdctl parse
#include "agent/parse/collected/event_file.h"
#include "common/error.h"
#include "common/text.h"
#include "fdctl/command.h"
#include "fdctl/offline/extracts.h"
#include "fdctl/offline/reading.h"
#include "fdctl/offline/run.h"
#include "fdctl/offline/source_flags.h"

typedef struct {
    const SourceFlags *sources;
    const char *output, *catalog_file;
    bool performance;
} ParseFlags;

// Files left from another server or job would be diagnosed along with the new ones.
static bool require_empty(const char *output, GError **error) {
    g_autoptr(GDir) folder = g_dir_open(output, 0, NULL);
    return !folder || !g_dir_read_name(folder) ||
           error_set(error, "the output folder %s is not empty; empty it, or choose another with -o", output);
}

static int compare_files(const void *a, const void *b) {
    return text_compare_natural((*(Fd__Event *const *)a)->file, (*(Fd__Event *const *)b)->file);
}

static bool parse(const ParseFlags *request, OfflineRun *run, GError **error) {
    g_autoptr(Catalog) catalog = run_load_catalog(request->catalog_file, error);
    g_autoptr(GPtrArray) workers = worker_array_new();
    CollectedOptions options = {.catalog = catalog, .performance = request->performance, .read = folder_read};
    if (!catalog || !require_empty(request->output, error) ||
        !source_flags_add_worker(request->sources, workers, &options, error) ||
        !run_make_folder(request->output, error))
        return false;

    g_autoptr(GPtrArray) events = event_array_new();
    run->gaps = workers_read(workers, event_array_sink(events));
    // The sort is stable: the same logs give the same bytes, whichever thread was first.
    g_ptr_array_sort(events, compare_files);
    g_autoptr(GString) content = event_file_write(events);
    return run_write(request->output, EVENT_FILE_NAME, content, error) &&
           extracts_write(request->output, events, catalog, error);
}

static int run_parse(int argc, char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *catalog_file = NULL;
    gboolean performance = FALSE;
    const GOptionEntry options[] = {
        {"output_path", 'o', 0, G_OPTION_ARG_FILENAME, &output, "An empty or new folder for the result", "DIR"},
        {"performance", 'p', 0, G_OPTION_ARG_NONE, &performance, "Also read the metric files, for 'diag -p'", NULL},
        RUN_CATALOG_FLAG(&catalog_file),
        {0},
    };
    g_autoptr(SourceFlags) sources = source_flags_new();
    if (!source_flags_parse(sources, argc, argv,
                            "Reduce one server's logs to a small folder for 'fdctl diag'.\n"
                            "This only saves copying: 'diag' also reads raw logs.",
                            options))
        return EXIT_USAGE;
    if (!output)
        return command_usage_error("name the folder for the result with -o");

    OfflineRun run = run_start("parse", false);
    g_autoptr(GError) error = NULL;
    parse(&(ParseFlags){sources, output, catalog_file, performance}, &run, &error);
    return run_finish(&run, error);
}

FDCTL_COMMAND("parse", COMMAND_OFFLINE, "Reduce one server's logs to their events", run_parse)
