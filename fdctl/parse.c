// fdctl parse
#include "agent/parse/collected/event_file.h"
#include "common/each.h"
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

static void forget_events(void *events) {
    g_ptr_array_set_size(events, 0);
}

static bool write_server(const char *folder, GPtrArray *events, Catalog *catalog, GError **error) {
    // The sort is stable: the same logs give the same bytes, whichever thread was first.
    g_ptr_array_sort(events, compare_files);
    g_autoptr(GString) content = event_file_write(events);
    return run_make_folder(folder, error) && run_write(folder, EVENT_FILE_NAME, content, error) &&
           extracts_write(folder, events, catalog, error);
}

// Logs that turn out to be of several servers give a subfolder for each.
static bool write_servers(const char *output, const Input *input, GPtrArray *events, GError **error) {
    Catalog *catalog = input->rules.options.catalog;
    if (input->workers->len == 1)
        return write_server(output, events, catalog, error);
    EACH (const Worker, worker, input->workers) {
        g_autoptr(GPtrArray) own = g_ptr_array_new();
        EACH (Fd__Event, event, events)
            if (g_str_equal(event->node, worker->name))
                g_ptr_array_add(own, event);
        g_autofree char *name = g_strdelimit(g_strdup(worker->name), "/", '_');
        g_autofree char *folder = g_strconcat(output, *name == '.' ? "/_" : "/", name, NULL);
        if (!write_server(folder, own, catalog, error))
            return false;
    }
    return true;
}

static bool parse(const ParseFlags *request, OfflineRun *run, GError **error) {
    g_autoptr(Catalog) catalog = run_load_catalog(request->catalog_file, error);
    g_auto(Input) input = input_new(catalog, request->performance, request->output);
    if (!catalog || !require_empty(request->output, error) ||
        !source_flags_add_worker(request->sources, &input, error) || !run_make_folder(request->output, error))
        return false;
    g_autoptr(GPtrArray) events = event_array_new();
    run->gaps = workers_read(&input, event_array_sink(events), forget_events, false);
    return write_servers(request->output, &input, events, error);
}

static int run_parse(int argc, char **argv) {
    g_autofree char *output = NULL;
    g_autofree char *catalog_file = NULL;
    gboolean performance = FALSE;
    const GOptionEntry options[] = {
        {"output_path", 'o', 0, G_OPTION_ARG_FILENAME, &output, N_("An empty or new folder for the result; required"),
         "DIR"},
        {"performance", 'p', 0, G_OPTION_ARG_NONE, &performance, N_("Also read the metric files, for 'diag -p'"), NULL},
        RUN_CATALOG_FLAG(&catalog_file),
        {0},
    };
    g_autoptr(SourceFlags) sources = source_flags_new();
    if (!source_flags_parse(sources, argc, argv,
                            N_("Reduce one server's logs to a small folder for 'fdctl diag'. This only saves copying: "
                               "'diag' also reads raw logs."),
                            options))
        return EXIT_USAGE;
    if (!output)
        return command_usage_error("name the folder for the result with -o");

    OfflineRun run = run_start("parse", false);
    g_autoptr(GError) error = NULL;
    parse(&(ParseFlags){sources, output, catalog_file, performance}, &run, &error);
    return run_finish(&run, error);
}

FDCTL_COMMAND("parse", COMMAND_OFFLINE, N_("Reduce one server's logs to their events"), run_parse,
              "fdctl parse -i logs/worker-0 -o parsed/worker-0")
