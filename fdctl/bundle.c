// fdctl bundle
#include <errno.h>
#include <glib/gstdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/report/render.h"
#include "common/error.h"
#include "common/file_write.h"
#include "common/log.h"
#include "common/secret/records.h"
#include "fdctl/api/client.h"
#include "fdctl/api/partial_file.h"
#include "fdctl/offline/run.h"

enum { COLUMNS = 120, LONGEST_NAME = 100, PIECE_BYTES = 65536 };

typedef struct {
    const char *job;
    char *name;   // of the one folder in the archive
    char *parent; // a private temporary folder that holds it
    char *folder;
} Bundle;

static void bundle_clear(Bundle *bundle) {
    g_autoptr(GDir) files = bundle->folder ? g_dir_open(bundle->folder, 0, NULL) : NULL;
    for (const char *file; files && (file = g_dir_read_name(files));) {
        g_autofree char *path = g_build_filename(bundle->folder, file, NULL);
        g_remove(path);
    }
    if (bundle->folder) {
        g_remove(bundle->folder);
        g_remove(bundle->parent);
    }
    g_free(bundle->folder);
    g_free(bundle->parent);
    g_free(bundle->name);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Bundle, bundle_clear)

// An older aggregator masks nothing.
static char *print_masked(const cJSON *json) {
    g_autofree char *text = cJSON_PrintUnformatted(json);
    return secret_mask_json(span_of(text)) ?: g_steal_pointer(&text);
}

// A bundle is the same whoever makes it.
static char *english_table(const cJSON *report) {
    g_auto(SavedLanguage) saved = language_use_english();
    return report_to_table(report, COLUMNS);
}

// Writes STEM.json and STEM.txt, and returns the report.
static cJSON *add_report(const Bundle *bundle, const char *stem, const char *query, GError **error) {
    g_autofree char *path = client_path("jobs", bundle->job, query);
    g_autoptr(cJSON) answer = client_call("GET", path, error);
    g_autofree char *masked = answer ? print_masked(answer) : NULL;
    g_autoptr(cJSON) report = masked ? json_parse(span_of(masked), error) : NULL;
    if (!report)
        return NULL;
    g_autofree char *table = english_table(report);
    g_autoptr(GString) text = g_string_new(table);
    g_autofree char *json_name = g_strconcat(stem, ".json", NULL), *text_name = g_strconcat(stem, ".txt", NULL);
    bool done =
        run_write_json(bundle->folder, json_name, report, error) && run_write(bundle->folder, text_name, text, error);
    return done ? g_steal_pointer(&report) : NULL;
}

static bool add_earlier_attempts(const Bundle *bundle, const cJSON *latest, GError **error) {
    for (int attempt = 1; attempt < json_int(json_get(latest, "Verdict"), "attempt", 1); attempt++) {
        g_autofree char *stem = g_strdup_printf("attempt-%d", attempt);
        g_autofree char *query = g_strdup_printf("/report?attempt=%d", attempt);
        g_autoptr(cJSON) report = add_report(bundle, stem, query, error);
        if (!report)
            return false;
    }
    return true;
}

typedef struct {
    FILE *file;
    GHashTable *names; // only items with one of these names; NULL for all
} JsonLines;

static void write_line(const cJSON *item, void *user) {
    const JsonLines *lines = user;
    if (lines->names && !g_hash_table_contains(lines->names, json_string(item, "name", "")))
        return;
    g_autofree char *text = print_masked(item);
    fprintf(lines->file, "%s\n", text);
}

static bool add_lines(const Bundle *bundle, const char *name, const char *path, const char *key, GHashTable *names,
                      GError **error) {
    g_autofree char *file = g_build_filename(bundle->folder, name, NULL);
    g_auto(PartialFile) partial = {0};
    return partial_file_open(&partial, file, error) &&
           client_each(path, key, 0, write_line, &(JsonLines){partial.file, names}, error) &&
           partial_file_finish(&partial, error);
}

static bool add_nodes(const Bundle *bundle, const cJSON *report, GError **error) {
    g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);
    const cJSON *nodes = json_get(json_get(report, "Verdict"), "nodes"), *node;
    cJSON_ArrayForEach (node, nodes)
        if (cJSON_IsString(node))
            g_hash_table_add(names, node->valuestring);
    g_autoptr(GError) failure = NULL;
    if (add_lines(bundle, "nodes.jsonl", "/api/v1/nodes", "nodes", names, &failure))
        return true;
    if (!g_error_matches(failure, CLIENT_ERROR, HTTP_FORBIDDEN)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    log_info(_("nodes.jsonl is left out: %s"), failure->message);
    return true;
}

static bool add_evidence(const Bundle *bundle, const cJSON *report, GError **error) {
    g_autofree char *events = client_path("jobs", bundle->job, "/events");
    g_autofree char *metrics = client_path("jobs", bundle->job, "/events?metrics=1");
    return add_lines(bundle, "events.jsonl", events, "events", NULL, error) &&
           add_lines(bundle, "metrics.jsonl", metrics, "events", NULL, error) && add_nodes(bundle, report, error);
}

static bool fill_folder(Bundle *bundle, GError **error) {
    bundle->parent = g_dir_make_tmp("fdctl-XXXXXX", error);
    if (!bundle->parent)
        return false;
    bundle->folder = g_build_filename(bundle->parent, bundle->name, NULL);
    if (g_mkdir(bundle->folder, 0750) != 0)
        return file_write_failed(bundle->folder, errno, error);
    g_autoptr(cJSON) report = add_report(bundle, "report", "/report", error);
    return report && add_earlier_attempts(bundle, report, error) && add_evidence(bundle, report, error);
}

static bool gather(Bundle *bundle, const char *archive, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (fill_folder(bundle, &failure))
        return true;
    if (failure->domain == G_FILE_ERROR)
        return error_set(error, "cannot write %s: its parts cannot be kept in %s: %s; set TMPDIR to another folder",
                         archive, g_get_tmp_dir(), _(g_strerror(file_error_cause(failure))));
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

// Returns an errno, or 0.
static int copy_stream(int from, FILE *to) {
    char piece[PIECE_BYTES];
    ssize_t length;
    while ((length = TEMP_FAILURE_RETRY(read(from, piece, sizeof piece))) > 0)
        if (fwrite(piece, (size_t)length, 1, to) != 1)
            return errno;
    return length < 0 ? errno : 0;
}

// tar does not write the archive itself, since it would complain of the temporary name.
static bool pack(const Bundle *bundle, const PartialFile *archive, GError **error) {
    const char *command[] = {"tar", "-czf", "-", "-C", bundle->parent, bundle->name, NULL};
    GPid tar;
    int packed, status = -1;
    if (!g_spawn_async_with_pipes(NULL, (char **)command, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                  NULL, &tar, NULL, &packed, NULL, error))
        return false;
    int cause = copy_stream(packed, archive->file);
    close(packed);
    TEMP_FAILURE_RETRY(waitpid(tar, &status, 0));
    if (cause)
        return file_write_failed(archive->path, cause, error);
    return status == 0 ||
           error_set(error, "cannot write %s: `tar -cz` failed; check that tar and gzip work", archive->path);
}

static int run_bundle(int argc, char **argv) {
    g_autofree char *output = NULL;
    const GOptionEntry options[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &output,
         N_("Where to write the archive (default: faultd-JOB.tar.gz)"), "FILE"},
        {0},
    };
    if (!client_parse(&argc, &argv, "JOB", 1,
                      N_("Write one archive with a job's reports, events, measurements and nodes, for the vendor. It "
                         "needs tar. The nodes are left out for a user who may not see them.\n\n"
                         "Passwords, tokens and keys are masked. The archive still quotes log lines, host names and "
                         "addresses: look through it before it leaves the site."),
                      options))
        return EXIT_USAGE;
    g_auto(Bundle) bundle = {.job = argv[1], .name = g_strdup_printf("faultd-%.*s", LONGEST_NAME, argv[1])};
    g_strcanon(bundle.name, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_.", '_');
    if (!output)
        output = g_strconcat(bundle.name, ".tar.gz", NULL);
    g_auto(PartialFile) partial = {0};
    g_autoptr(GError) error = NULL;
    if (!partial_file_open(&partial, output, &error) || !gather(&bundle, output, &error) ||
        !pack(&bundle, &partial, &error) || !partial_file_finish(&partial, &error))
        return command_failed(error);
    puts(output);
    return EXIT_DONE;
}

FDCTL_COMMAND("bundle", COMMAND_LIVE, N_("Pack a job's report and evidence for the vendor"), run_bundle,
              "fdctl bundle train-17")
