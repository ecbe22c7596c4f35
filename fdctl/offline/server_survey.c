#include "fdctl/offline/server_survey.h"

#include <xxhash.h>

#include "common/each.h"
#include "common/source.h"
#include "common/walltime.h"
#include "fdctl/offline/copies.h"
#include "fdctl/offline/shared_logs.h"

// Processes that joined a communicator within this time are taken for one attempt.
enum { SAME_START_S = 600 };

typedef struct {
    GHashTable *claims;         // a subject -> what its plogs say of it
    GHashTable *console_claims; // a console's path -> the same
    GHashTable *mixed_consoles; // the paths of those that contradict themselves
    bool is_shared;             // its plogs contradict one another
    unsigned lines, repeated;   // that name a rank; those of them that `twin` has too
    Worker *twin;
} WorkerSurvey;

struct ServerSurvey {
    GHashTable *workers; // Worker -> WorkerSurvey
    GHashTable *lines;   // the hash of a line that names a rank -> the first Worker to have it
};

static GHashTable *strings_table(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

static void worker_survey_free(void *data) {
    WorkerSurvey *own = data;
    g_hash_table_unref(own->claims);
    g_hash_table_unref(own->console_claims);
    g_hash_table_unref(own->mixed_consoles);
    g_free(own);
}

ServerSurvey *server_survey_new(void) {
    ServerSurvey survey = {g_hash_table_new_full(NULL, NULL, NULL, worker_survey_free), g_hash_table_new(NULL, NULL)};
    return g_memdup2(&survey, sizeof survey);
}

void server_survey_free(ServerSurvey *survey) {
    g_hash_table_unref(survey->workers);
    g_hash_table_unref(survey->lines);
    g_free(survey);
}

static WorkerSurvey *survey_of(ServerSurvey *survey, Worker *worker) {
    WorkerSurvey *own = g_hash_table_lookup(survey->workers, worker);
    if (!own) {
        own = g_new0(WorkerSurvey, 1);
        own->claims = strings_table(g_free);
        own->console_claims = strings_table((GDestroyNotify)g_hash_table_unref);
        own->mixed_consoles = strings_table(NULL);
        g_hash_table_insert(survey->workers, worker, own);
    }
    return own;
}

static bool contradicts(GHashTable *claims, char *subject, const char *value) {
    bool differs = strcmp(g_hash_table_lookup(claims, subject) ?: value, value) != 0;
    g_hash_table_insert(claims, subject, g_strdup(value));
    return differs;
}

// Whether it cannot hold on the same server as an earlier one of `claims`.
static bool contradicts_earlier(GHashTable *claims, const Fd__Event *event) {
    const Fd__Identity *identity = event->identity;
    bool differs = false;
    if (*identity->generated_id && *identity->server)
        differs |= contradicts(claims, g_strconcat("server in ", identity->generated_id, NULL), identity->server);
    int64_t period = event->wall_us / (SAME_START_S * US_PER_S);
    if (event->device >= 0 && *identity->address)
        differs |= contradicts(claims, g_strdup_printf("address of %d at %" G_GINT64_FORMAT, event->device, period),
                               identity->address);
    if (identity->step == FD__IDENTITY__STEP__ENTERED && identity->rank >= 0 && identity->logical_device >= 0 &&
        *identity->comm) {
        char rank[16];
        g_snprintf(rank, sizeof rank, "%d", identity->rank);
        Span root = span_until(span_of(event->process), ":");
        differs |=
            contradicts(claims,
                        g_strdup_printf("rank of %d in %s under %.*s at %" G_GINT64_FORMAT, identity->logical_device,
                                        identity->comm, (int)root.len, root.at, period),
                        rank);
    }
    return differs;
}

static void note_console(WorkerSurvey *own, const Fd__Event *event) {
    GHashTable *claims = g_hash_table_lookup(own->console_claims, event->file);
    if (!claims)
        g_hash_table_insert(own->console_claims, g_strdup(event->file), claims = strings_table(g_free));
    if (contradicts_earlier(claims, event))
        g_hash_table_add(own->mixed_consoles, g_strdup(event->file));
}

static void note_twin(WorkerSurvey *own, Worker *twin) {
    own->twin = own->twin ?: twin;
    own->repeated += own->twin == twin;
}

// No two servers have one rank with one pid in the same microsecond.
static void note_rank(ServerSurvey *survey, Worker *worker, const Fd__Event *event) {
    const int64_t line[] = {event->pid, event->wall_us, event->identity->rank};
    void *hash = GSIZE_TO_POINTER(XXH3_64bits(line, sizeof line));
    Worker *first = g_hash_table_lookup(survey->lines, hash);
    survey_of(survey, worker)->lines += first != worker;
    if (!first) {
        g_hash_table_insert(survey->lines, hash, worker);
    } else if (first != worker) {
        note_twin(survey_of(survey, worker), first);
        note_twin(survey_of(survey, first), worker);
    }
}

void server_survey_note(ServerSurvey *survey, Worker *worker, const Fd__Event *event) {
    if (event->fact_case != FD__EVENT__FACT_IDENTITY)
        return;
    WorkerSurvey *own = survey_of(survey, worker);
    if (g_str_equal(event->source, SOURCE_CONSOLE))
        note_console(own, event);
    if (!g_str_equal(event->source, SOURCE_PLOG))
        return;
    own->is_shared |= contradicts_earlier(own->claims, event);
    if (event->identity->rank < 0)
        return;
    if (event->wall_us)
        note_rank(survey, worker, event);
    if (event->identity->size > worker->job_size)
        g_hash_table_remove_all(worker->ranks);
    worker->job_size = MAX(worker->job_size, event->identity->size);
    if (event->identity->size == worker->job_size)
        g_hash_table_add(worker->ranks, GINT_TO_POINTER(event->identity->rank + 1));
}

// Such as a server's folder and what `parse` made of it, or a copy that was taken while the job ran.
static bool merge_twins(const ServerSurvey *survey, GPtrArray *workers) {
    unsigned count = workers->len;
    for (unsigned i = workers->len; i-- > 0;) {
        const WorkerSurvey *own = g_hash_table_lookup(survey->workers, workers->pdata[i]);
        if (own && own->twin && own->repeated * 2 > own->lines && g_ptr_array_find(workers, own->twin, NULL)) {
            worker_merge(own->twin, workers->pdata[i]);
            worker_drop_copies(own->twin);
            g_ptr_array_remove_index(workers, i);
        }
    }
    return workers->len < count;
}

static bool part_servers(const ServerSurvey *survey, Input *input) {
    GPtrArray *workers = input->workers;
    bool has_changed = false;
    for (unsigned i = workers->len; i-- > 0;) {
        Worker *worker = workers->pdata[i];
        const WorkerSurvey *own = g_hash_table_lookup(survey->workers, worker);
        if (!own)
            continue;
        EACH_KEY (const char, file, own->mixed_consoles)
            has_changed |= g_hash_table_add(worker->mixed_consoles, g_strdup(file));
        if (own->is_shared && shared_logs_split(worker, &input->rules.options, workers)) {
            g_ptr_array_remove_index(workers, i);
            has_changed = true;
        }
    }
    return has_changed;
}

bool server_survey_correct(const ServerSurvey *survey, Input *input) {
    if (!merge_twins(survey, input->workers) && !part_servers(survey, input))
        return false;
    workers_make_names_unique(input->workers);
    EACH (Worker, worker, input->workers)
        worker_collect(worker, &input->rules.options);
    return true;
}
