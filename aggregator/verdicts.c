#include "aggregator/verdicts.h"

#include <time.h>

#include "aggregator/report/render.h"
#include "aggregator/store/history.h"
#include "aggregator/store/search.h"
#include "common/each.h"
#include "common/json.h"
#include "common/log.h"
#include "common/order.h"

#define SHORTEST_GAP_US (US_PER_S * 15 / 100)
// Time alone changes a verdict, as when a port stays down. That is likely soon after news, and rare otherwise.
#define UNSETTLED_FOR_US (120 * US_PER_S)
#define UNSETTLED_GAP_US US_PER_S
#define SETTLED_GAP_US (30 * US_PER_S)
// The longest that one pass keeps batches and requests waiting, a single large verdict apart.
#define PASS_US (US_PER_S / 50)
// A verdict is followed by a pause of this many times its cost: after news, and without.
enum { BUSY_PAUSE = 3, IDLE_PAUSE = 25, OUTLINED_DEVICES = 16, OUTLINED_ATTEMPTS = 16 };

static int64_t cpu_time_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * US_PER_S + time.tv_nsec / 1000;
}

static void note_run(Report *report, const JobRecord *job) {
    if (job->run > 1)
        g_ptr_array_add(report->notes,
                        (void *)report_printf(report,
                                              "This is run %d with the id %s. 'fdctl jobs' lists the earlier ones.",
                                              job->run, job->rendezvous));
}

static Report *diagnose(const Core *core, Job *engine, bool running, const ReportChoice *choice) {
    return job_diagnose(engine, &(DiagnoseOptions){
                                    .catalog = core->catalog,
                                    .now_us = running ? g_get_real_time() : 0,
                                    .attempt = choice->attempt,
                                    .instance = choice->instance,
                                    .slow = choice->slow ? &core->slow : NULL,
                                });
}

// `engine` may be NULL, for no verdict.
static void assess(Core *core, Assessment *assessment, Job *engine, bool running) {
    int64_t began_us = cpu_time_us();
    assessment_clear(assessment);
    assessment->report = engine ? diagnose(core, engine, running, &(ReportChoice){0}) : NULL;
    assessment->outdated = false;
    assessment->made_us = g_get_real_time();
    assessment->cost_us = cpu_time_us() - began_us;
    core->counters.verdicts += engine != NULL;
    core->counters.verdict_us += assessment->cost_us;
}

static char *render(Core *core, FleetJob *job, const Report *report, int64_t revision, bool brief) {
    g_autoptr(cJSON) json = (brief ? report_to_brief_json : report_to_json)(report, job->record.id);
    cJSON *verdict = cJSON_GetObjectItemCaseSensitive(json, "Verdict");
    g_autoptr(GPtrArray) instances = job_instances(fleet_engine(core->fleet, job));
    json_add_strings(verdict, "instances", instances);
    cJSON_AddItemToObject(verdict, "revision", revision ? cJSON_CreateNumber((double)revision) : cJSON_CreateNull());
    return cJSON_PrintUnformatted(json);
}

static void write_report(Core *core, FleetJob *job) {
    Assessment *assessment = &job->assessment;
    int64_t revision = store_latest_revision(core->store, job->record.key);
    g_autofree char *stored = store_load_report(core->store, job->record.key, revision, false);
    g_autofree char *again = stored ? render(core, job, assessment->report, revision, false) : NULL;
    if (!stored || !g_str_equal(stored, again)) {
        g_autofree char *json = render(core, job, assessment->report, ++revision, false);
        g_autofree char *brief_json = render(core, job, assessment->report, revision, true);
        store_save_report(
            core->store, job->record.key,
            &(StoredReport){revision, assessment->report->attempt, assessment->made_us, brief_json, json});
        log_info("job %s, report %d: %s", job->record.id, (int)revision, assessment->report->summary);
    }
    fleet_mark_reported(core->fleet, job);
}

// The latest few of those before the report's own.
static void add_failed_attempts(cJSON *outline, const Report *report) {
    cJSON *failed = cJSON_AddArrayToObject(outline, "failed_attempts");
    EACH_IN_ARRAY (const AttemptSummary, attempt, report->attempts) {
        if (attempt->number >= report->attempt || attempt->state < VERDICT_UNDETERMINED)
            continue;
        cJSON *json = json_append_object(failed);
        cJSON_AddNumberToObject(json, "attempt", attempt->number);
        cJSON_AddStringToObject(json, "verdict", verdict_state_name(attempt->state));
        cJSON_AddStringToObject(json, "summary", attempt->summary);
        cJSON *devices = cJSON_AddArrayToObject(json, "devices");
        for (unsigned i = 0; i < MIN(attempt->devices->len, OUTLINED_DEVICES); i++)
            cJSON_AddItemToArray(devices, cJSON_CreateString(attempt->devices->pdata[i]));
        if (cJSON_GetArraySize(failed) > OUTLINED_ATTEMPTS)
            cJSON_DeleteItemFromArray(failed, 0);
    }
}

static void write_outline(Core *core, const FleetJob *job, const Report *report) {
    const Finding *strongest = report->findings->len ? report->findings->pdata[0] : NULL;
    g_autoptr(cJSON) outline = cJSON_CreateObject();
    cJSON_AddStringToObject(outline, "verdict", verdict_state_name(report->state));
    cJSON_AddBoolToObject(outline, "tentative", strongest && strongest->tentative);
    cJSON_AddStringToObject(outline, "summary", report->summary);
    json_add_nullable(outline, "action", strongest ? action_name(strongest->action) : NULL);
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    EACH (const Finding, finding, report->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            if (devices->len < OUTLINED_DEVICES)
                g_ptr_array_add(devices, (void *)place->name);
    json_add_strings(outline, "devices", devices);
    cJSON_AddNumberToObject(outline, "attempt", report->attempt);
    add_failed_attempts(outline, report);
    cJSON_AddNumberToObject(outline, "nodes", report->nodes->len);
    cJSON_AddNumberToObject(outline, "ranks", report->ranks);
    g_autofree char *text = cJSON_PrintUnformatted(outline);
    store_save_outline(core->store, job->record.key, text, report);
}

void verdicts_make(Core *core, FleetJob *job) {
    bool running = job->record.end == JOB_RUNNING;
    assess(core, &job->assessment, fleet_engine(core->fleet, job), running);
    g_assert(job->assessment.report); // every job has a latest attempt
    note_run(job->assessment.report, &job->record);
    write_outline(core, job, job->assessment.report);
    store_save_terms(core->store, job->record.key, job->assessment.report);
    if (!running)
        write_report(core, job);
    EACH_IN_ARRAY (const Observer, observer, core->observers)
        if (observer->job)
            observer->job(job, job->assessment.report, observer->user);
}

static void make_idle_verdict(Core *core, FleetNode *node) {
    bool stays_clear = !node->assessment.report && node->assessment.made_us;
    g_autoptr(Job) engine = fleet_idle_engine(node);
    assess(core, &node->assessment, engine, true);
    if (stays_clear && !engine)
        return;
    EACH_IN_ARRAY (const Observer, observer, core->observers)
        if (observer->idle_node)
            observer->idle_node(node, node->assessment.report, observer->user);
}

// INT64_MAX for never.
static int64_t due_time(const Assessment *assessment, bool ages, int64_t now_us) {
    // After our clock was stepped back.
    int64_t made_us = assessment->made_us > now_us ? 0 : assessment->made_us;
    int64_t recheck_us = ages && assessment->report ? assessment->report->recheck_us : 0;
    if (assessment->outdated || (recheck_us && recheck_us <= now_us))
        return made_us + MAX(SHORTEST_GAP_US, BUSY_PAUSE * assessment->cost_us);
    if (!ages || !assessment->report)
        return INT64_MAX;
    bool unsettled = now_us - assessment->outdated_us < UNSETTLED_FOR_US;
    return made_us + MAX(unsettled ? UNSETTLED_GAP_US : SETTLED_GAP_US, IDLE_PAUSE * assessment->cost_us);
}

typedef struct {
    int64_t due_us;
    FleetJob *job; // or else
    FleetNode *node;
} Due;

static int compare_due(const void *a, const void *b) {
    const Due *first = a, *second = b;
    // A job's verdict does not wait behind those on the thousands of nodes that it has just taken or left.
    if (!first->job != !second->job)
        return first->job ? -1 : 1;
    return ORDER(first->due_us, second->due_us);
}

static GArray *list_due(Core *core, int64_t now_us) {
    GArray *list = g_array_new(FALSE, FALSE, sizeof(Due));
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, fleet_jobs(core->fleet));
    for (FleetJob *job; g_hash_table_iter_next(&jobs, NULL, (void **)&job);) {
        Due due = {due_time(&job->assessment, job->record.end == JOB_RUNNING, now_us), job, NULL};
        if (due.due_us <= now_us)
            g_array_append_val(list, due);
    }
    const GPtrArray *nodes = fleet_nodes(core->fleet);
    EACH (FleetNode, node, nodes) {
        Due due = {due_time(&node->assessment, true, now_us), NULL, node};
        if (due.due_us <= now_us)
            g_array_append_val(list, due);
    }
    g_array_sort(list, compare_due);
    return list;
}

void verdicts_make_due(Core *core) {
    g_autoptr(GArray) list = list_due(core, g_get_real_time());
    int64_t stop_us = g_get_monotonic_time() + PASS_US;
    EACH_IN_ARRAY (const Due, due, list) {
        if (due->job)
            verdicts_make(core, due->job);
        else
            make_idle_verdict(core, due->node);
        if (g_get_monotonic_time() > stop_us)
            break;
    }
}

// A report points into its catalogue, so none may outlive the change.
static void drop(Assessment *assessment, bool remake) {
    assessment->outdated = assessment->outdated || (remake && assessment->report);
    assessment->made_us = 0;
    assessment_clear(assessment);
}

void verdicts_use_catalog(Core *core, Catalog *catalog) {
    GHashTableIter jobs;
    g_hash_table_iter_init(&jobs, fleet_jobs(core->fleet));
    for (FleetJob *job; g_hash_table_iter_next(&jobs, NULL, (void **)&job);)
        drop(&job->assessment, job->record.end == JOB_RUNNING);
    const GPtrArray *nodes = fleet_nodes(core->fleet);
    EACH (FleetNode, node, nodes)
        drop(&node->assessment, true);
    catalog_unref(core->catalog);
    core->catalog = catalog_ref(catalog);
}

const char *verdicts_json(Core *core, FleetJob *job, bool brief) {
    char **json = brief ? &job->assessment.brief_json : &job->assessment.json;
    if (!*json)
        *json = render(core, job, job->assessment.report, 0, brief);
    return *json;
}

char *verdicts_special(Core *core, FleetJob *job, const ReportChoice *choice) {
    Job *engine = fleet_engine(core->fleet, job);
    g_autoptr(GPtrArray) instances = job_instances(engine);
    if (choice->instance && !g_ptr_array_find_with_equal_func(instances, choice->instance, g_str_equal, NULL))
        return NULL;
    g_autoptr(Report) report = diagnose(core, engine, job->record.end == JOB_RUNNING, choice);
    if (!report)
        return NULL;
    note_run(report, &job->record);
    return render(core, job, report, 0, choice->brief);
}
