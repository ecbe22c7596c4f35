// What `diag` and `single-diag` share: from workers to reports on disk and on standard output.
#pragma once

#include "aggregator/diagnose/job.h"
#include "fdctl/offline/input.h"
#include "fdctl/offline/run.h"

typedef struct {
    char *output; // NULL to write no file
    char *catalog_file;
    char *html; // where to save the page, or NULL
    gboolean json, full, fail_on_fault;
    Question question;
    bool omits_root_cluster;
    bool found_fault; // set by diagnosis_run
} Diagnosis;

void diagnosis_clear(Diagnosis *diagnosis);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Diagnosis, diagnosis_clear)

// The flags of both commands, in an array of GOptionEntry that ends with a zeroed one.
GArray *diagnosis_flags(Diagnosis *diagnosis);
// After wrong usage it prints one line and returns false.
bool diagnosis_check_flags(const Diagnosis *diagnosis);

// Where reports go. NULL without -o.
char *diagnosis_folder(const Diagnosis *diagnosis);

// Reads the workers' files and reports on the job, or on each of its inference instances.
bool diagnosis_run(Diagnosis *diagnosis, OfflineRun *run, Input *input, GError **error);
// As run_finish, and minds --fail-on-fault.
int diagnosis_finish(const Diagnosis *diagnosis, const OfflineRun *run, const GError *error);
