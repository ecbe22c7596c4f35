#include "aggregator/serve/job_lookup.h"

#include <string.h>

#include "aggregator/serve/api.h"
#include "aggregator/store/history.h"

enum { LISTED_NAMESAKES = 3 };

typedef struct {
    unsigned count;
    int64_t key;
    GString *ids;
} Namesakes;

static void note_namesake(const JobRecord *job, const char *outline G_GNUC_UNUSED, void *user) {
    Namesakes *namesakes = user;
    g_string_append_printf(namesakes->ids, "%s'%s'", namesakes->count++ ? ", " : "", job->id);
    namesakes->key = job->key;
}

int64_t job_lookup_by_id(Request *request, Core *core) {
    return store_latest_run(core->store, request->subject) ?: api_job_key(request, core);
}

int64_t job_lookup(Request *request, Core *core) {
    const char *name = request->subject;
    // A Slurm epilog asks for every job's number, and must not get the report of another job that has it for a name.
    bool may_be_name =
        name[strspn(name, "0123456789")] && !store_latest_run(core->store, name) && !store_find_job(core->store, name);
    g_autoptr(GString) ids = g_string_new(NULL);
    Namesakes namesakes = {.ids = ids};
    JobQuery query = {INT64_MAX, LISTED_NAMESAKES, .running = true, .ended = true, .name = name};
    if (may_be_name)
        store_list_jobs(core->store, &query, note_namesake, &namesakes);
    if (namesakes.count <= 1)
        return namesakes.key ?: job_lookup_by_id(request, core);
    request_fail(request, MHD_HTTP_CONFLICT, "several jobs are named '%s'; give an id, such as %s", name, ids->str);
    return 0;
}
