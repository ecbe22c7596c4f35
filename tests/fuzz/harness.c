#include "tests/fuzz/harness.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>

#include "agent/parse/collected/collected.h"
#include "aggregator/diagnose/job.h"
#include "aggregator/report/render.h"
#include "common/walltime.h"

static Span current;
static char *scratch;

// In two pieces, so that lines are cut too.
static bool read_current(G_GNUC_UNUSED const FolderFile *file, void (*take)(Span bytes, void *user), void *user,
                         G_GNUC_UNUSED GError **error) {
    take((Span){current.at, current.len / 2}, user);
    take(span_skip(current, current.len / 2), user);
    return true;
}

// Through the wire format, as live events go.
static void add_to_job(const Fd__Event *event, void *job) {
    Fd__Event placed = *event;
    placed.node = EVENT_STRING("worker-0");
    g_autoptr(Fd__Event) copy = event_copy(&placed);
    job_add(job, copy);
}

static GPtrArray *files_named(const char *const *names) {
    GPtrArray *files = g_ptr_array_new_with_free_func(g_free);
    for (; *names; names++) {
        FolderFile file = {.path = (char *)*names,
                           .relative = *names,
                           .size = current.len,
                           .changed_wall_us = walltime_from_fields(2025, 6, 1, 0, 0, 0)};
        g_ptr_array_add(files, g_memdup2(&file, sizeof file));
    }
    return files;
}

void fuzz_collected(const char *const *names, Span content) {
    static Catalog *catalog;
    catalog = catalog ?: catalog_load(NULL, NULL);
    current = content;
    g_autoptr(GPtrArray) files = files_named(names);
    CollectedOptions options = {.catalog = catalog, .performance = true, .read = read_current};
    g_autoptr(Collected) collected = collected_new(&options);
    collected_add(collected, files, NULL);
    g_autoptr(Job) job = job_new(NULL);
    for (size_t part = 0; part < collected_part_count(collected); part++)
        collected_read_part(collected, part, (EventSink){add_to_job, job});
    g_autoptr(Report) report = job_diagnose(job, &(Question){.catalog = catalog});
    g_autoptr(cJSON) json = report ? report_to_json(report, "fuzz") : NULL;
    for (TableForm form = TABLE_SCREEN; json && form <= TABLE_FULL; form++)
        g_free(report_to_text(json, (TableStyle){form, 80, true}));
}

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status, G_GNUC_UNUSED int type,
                        G_GNUC_UNUSED struct FTW *place) {
    return remove(path);
}

static void remove_scratch(void) {
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_write(const char *name, Span content) {
    if (!scratch) {
        scratch = g_dir_make_tmp("faultd-fuzz-XXXXXX", NULL);
        atexit(remove_scratch);
    }
    g_autofree char *path = g_build_filename(scratch, name, NULL), *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0700);
    if (!g_file_set_contents_full(path, content.at, (gssize)content.len, G_FILE_SET_CONTENTS_NONE, 0600, NULL))
        abort();
    return scratch;
}
