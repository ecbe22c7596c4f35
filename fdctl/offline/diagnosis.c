#include "fdctl/offline/diagnosis.h"

#include <stdio.h>

#include "aggregator/report/html.h"
#include "aggregator/report/render.h"
#include "common/each.h"
#include "common/error.h"
#include "common/phrase.h"
#include "fdctl/command.h"
#include "fdctl/offline/job_folders.h"
#include "fdctl/offline/reading.h"
#include "fdctl/report_print.h"

enum { MOST_OTHER_JOBS = 8, MAX_NAME_BYTES = 200, NAME_HASH_DIGITS = 12 };

void diagnosis_clear(Diagnosis *diagnosis) {
    g_free(diagnosis->output);
    g_free(diagnosis->catalog_file);
    g_free(diagnosis->html);
}

GArray *diagnosis_flags(Diagnosis *diagnosis) {
    const GOptionEntry flags[] = {
        {"output_path", 'o', 0, G_OPTION_ARG_FILENAME, &diagnosis->output,
         N_("Also write the report into DIR/fault_diag_result/"), "DIR"},
        RUN_CATALOG_FLAG(&diagnosis->catalog_file),
        {"attempt", 0, 0, G_OPTION_ARG_INT, &diagnosis->question.attempt,
         N_("Report on this attempt of a restarted job, from 1 (default: the latest)"), "N"},
        {"json", 0, 0, G_OPTION_ARG_NONE, &diagnosis->json, N_("Print only JSON, one document for each report"), NULL},
        {"full", 0, 0, G_OPTION_ARG_NONE, &diagnosis->full,
         N_("Print every section, ascend-fd's table included, and not just one screen"), NULL},
        HTML_REPORT_FLAG(&diagnosis->html),
        {"fail-on-fault", 0, 0, G_OPTION_ARG_NONE, &diagnosis->fail_on_fault,
         N_("Exit with status 3 unless the verdict is healthy or cancelled"), NULL},
    };
    return g_array_append_vals(g_array_new(TRUE, TRUE, sizeof(GOptionEntry)), flags, G_N_ELEMENTS(flags));
}

bool diagnosis_check_flags(const Diagnosis *diagnosis) {
    if (diagnosis->question.attempt < 0)
        command_usage_error("--attempt counts from 1");
    return diagnosis->question.attempt >= 0;
}

char *diagnosis_folder(const Diagnosis *diagnosis) {
    return diagnosis->output ? g_build_filename(diagnosis->output, "fault_diag_result", NULL) : NULL;
}

// An instance's name comes from logs and can be long. One that had to be changed gets a hash, to stay its own.
static char *report_file_name(const char *instance) {
    if (!instance)
        return g_strdup("diag_report.json");
    g_autofree char *safe =
        g_strcanon(g_strndup(instance, MAX_NAME_BYTES), G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".:_-", '_');
    if (g_str_equal(safe, instance))
        return g_strdup_printf("diag_report_%s.json", safe);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, instance, -1);
    return g_strdup_printf("diag_report_%s_%.*s.json", safe, NAME_HASH_DIGITS, hash);
}

// Also appends the JSON to `published`.
static bool publish(Diagnosis *diagnosis, const OfflineRun *run, const Report *report, const cJSON *input,
                    cJSON *published, GError **error) {
    cJSON *json = report_to_json(report, run->id);
    cJSON_AddItemToArray(published, json);
    cJSON_AddItemToObject(cJSON_GetObjectItemCaseSensitive(json, "Verdict"), "input", cJSON_Duplicate(input, true));
    diagnosis->found_fault |= report_shows_fault(json);
    if (diagnosis->omits_root_cluster)
        cJSON_DeleteItemFromObjectCaseSensitive(json, "Root_Cluster");
    if (diagnosis->json) {
        g_autoptr(GString) text = run_format_json(json);
        fputs(text->str, stdout);
    }
    g_autofree char *folder = diagnosis_folder(diagnosis);
    g_autofree char *name = report_file_name(report->instance);
    return !folder || run_write_json(folder, name, json, error);
}

static void add_to_job(const Fd__Event *event, void *job) {
    job_add(*(Job **)job, event);
}

static void renew_job(void *user) {
    Job **job = user;
    job_free(*job);
    *job = job_new(NULL);
}

// A Report on the job, or on each of its inference instances.
static GPtrArray *reports_on(Job *job, Question question) {
    GPtrArray *reports = g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    g_autoptr(GPtrArray) instances = job_instances(job);
    // No instance's report would tell of a server whose MindIE logs are missing.
    if (!instances->len || job_has_ranks_outside_instances(job))
        g_ptr_array_insert(instances, 0, NULL);
    for (unsigned i = 0; i < instances->len; i++) {
        question.instance = instances->pdata[i];
        Report *report = job_diagnose(job, &question);
        if (report)
            g_ptr_array_add(reports, report);
    }
    return reports;
}

typedef struct {
    char *folder;
    GPtrArray *reports;
    Report *worst;
} JobInFolder;

static void clear_job_in_folder(void *data) {
    JobInFolder *job = data;
    g_free(job->folder);
    g_ptr_array_unref(job->reports);
}

static JobInFolder diagnose_folder(const GPtrArray *workers, Question question) {
    g_autoptr(Job) job = job_new(NULL);
    workers_make_names_unique(workers);
    workers_read_again(workers, (EventSink){add_to_job, &job});
    JobInFolder found = {job_folder_of(workers->pdata[0]), reports_on(job, question), NULL};
    EACH (Report, report, found.reports)
        found.worst = found.worst && found.worst->state >= report->state ? found.worst : report;
    return found;
}

// Of several jobs the user is asking about the one that failed. The others get a note.
static GPtrArray *reports_on_worst(const GPtrArray *jobs, Question question) {
    g_autoptr(GArray) all = g_array_new(FALSE, FALSE, sizeof(JobInFolder));
    g_array_set_clear_func(all, clear_job_in_folder);
    EACH (const GPtrArray, workers, jobs)
        g_array_append_vals(all, (JobInFolder[]){diagnose_folder(workers, question)}, 1);
    const JobInFolder *chosen = &g_array_index(all, JobInFolder, 0);
    EACH_IN_ARRAY (const JobInFolder, job, all)
        if (job->worst && (!chosen->worst || job->worst->state >= chosen->worst->state))
            chosen = job;
    Report *report = chosen->worst;
    if (report)
        g_ptr_array_insert(
            report->notes, 0,
            (void *)phrase(report->pool, "The logs hold %u jobs. This is the one in %s.", all->len, chosen->folder));
    for (unsigned i = 0; report && i < MIN(all->len, MOST_OTHER_JOBS); i++) {
        const JobInFolder *other = &g_array_index(all, JobInFolder, i);
        if (other != chosen && other->worst)
            g_ptr_array_add(report->notes,
                            (void *)phrase(report->pool, "The job in %s: %s", other->folder,
                                           phrase_copy(report->pool, other->worst->pool, other->worst->summary)));
    }
    return g_ptr_array_ref(chosen->reports);
}

bool diagnosis_run(Diagnosis *diagnosis, OfflineRun *run, Input *input, GError **error) {
    g_autofree char *folder = diagnosis_folder(diagnosis);
    if (folder && !run_make_folder(folder, error))
        return false;
    g_autoptr(Job) job = job_new(NULL);
    run->gaps = workers_read(input, (EventSink){add_to_job, &job}, renew_job, !diagnosis->json && !diagnosis->full);
    g_autoptr(cJSON) input_json = input_to_json(input);

    Question question = diagnosis->question;
    g_autoptr(GPtrArray) jobs = job_folders_split(input->workers);
    g_autoptr(GPtrArray) reports = jobs->len > 1 ? reports_on_worst(jobs, question) : reports_on(job, question);
    g_autoptr(cJSON) published = cJSON_CreateArray();
    EACH (const Report, report, reports)
        if (!publish(diagnosis, run, report, input_json, published, error))
            return false;
    if (!published->child)
        return error_set(error, "the logs hold no attempt %d; the report without --attempt lists them all",
                         question.attempt);
    if (!diagnosis->json)
        reports_print(published, diagnosis->full ? TABLE_FULL : TABLE_SCREEN);
    return !diagnosis->html || html_save_reports(diagnosis->html, published, error);
}

int diagnosis_finish(const Diagnosis *diagnosis, const OfflineRun *run, const GError *error) {
    int status = run_finish(run, error);
    return status == EXIT_DONE && diagnosis->fail_on_fault && diagnosis->found_fault ? EXIT_FAULT_FOUND : status;
}
