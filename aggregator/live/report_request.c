#include "aggregator/live/report_request.h"

#include "aggregator/store/reports.h"
#include "common/log.h"

// Less than a job stays in memory after an event, so that a spare engine is never behind a job that has left.
#define SPARE_ENGINE_US (60 * US_PER_S)

typedef struct {
    Live *live;
    ReportRequest request;
    uint64_t started; // verdicts, when it came
    // The report is this verdict's, or this engine's answer, or else a stored one.
    Verdict *verdict;
    Engine *engine;
    Question question;
    WorkKind kind;
    bool needs_spare_engine; // the job's own lacks the attempt, and its verdicts must not wait while that is read
    bool is_damaged;         // the stored report, so the events are diagnosed anew
} PendingReport;

static void answer(PendingReport *pending, Store *snapshot) {
    engine_read(pending->engine, snapshot);
    pending->needs_spare_engine = pending->kind != WORK_SCAN && engine_needs_store(pending->engine, &pending->question);
    if (!pending->needs_spare_engine)
        pending->verdict = engine_answer(pending->engine, snapshot, &pending->question);
}

static char *load_stored(PendingReport *pending, Store *snapshot) {
    const ReportRequest *request = &pending->request;
    int64_t revision = request->choice.revision ?: store_latest_revision(snapshot, request->job);
    char *stored = store_load_report(snapshot, request->job, revision, request->choice.brief);
    pending->is_damaged = pending->needs_spare_engine = !stored && revision && !request->choice.revision;
    if (pending->is_damaged)
        log_warning("the stored report of job %s is damaged; its events are diagnosed anew", request->id);
    return stored;
}

static void work(Store *snapshot, void *user) {
    PendingReport *pending = user;
    const ReportRequest *request = &pending->request;
    g_autofree char *stored = NULL;
    if (pending->engine)
        answer(pending, snapshot);
    else if (!pending->verdict)
        stored = load_stored(pending, snapshot);
    g_autoptr(Verdict) verdict = g_steal_pointer(&pending->verdict);
    if (!pending->needs_spare_engine)
        request->deliver(verdict ? verdict_json(verdict, request->choice.brief) : stored, request->user);
}

static bool try_to_start(void *user);

static void on_worked(const GError *error, void *user) {
    PendingReport *pending = user;
    g_clear_pointer(&pending->question.catalog, catalog_unref);
    if (pending->engine)
        engine_take_back(pending->engine);
    g_clear_pointer(&pending->engine, engine_unref);
    if (pending->needs_spare_engine) {
        transactions_when_settled(pending->live->transactions, try_to_start, pending);
        return;
    }
    pending->request.done(error, pending->request.user);
    g_free(pending);
}

static Engine *spare_engine(Live *live, const JobRecord *record, bool is_in_memory) {
    bool is_kept = live->spare.engine && live->spare.job == record->key;
    if (!is_kept) {
        g_clear_pointer(&live->spare.engine, engine_unref);
        live->spare.engine = engine_of_job(record);
        live->spare.job = record->key;
    }
    // It gets no new events, so it ages while the job can get some.
    if (!is_kept || !is_in_memory)
        live->spare.until_us = live->clock->monotonic_us() + SPARE_ENGINE_US;
    return live->spare.engine;
}

// Returns false while the engine is lent to another. `job` is NULL if it has left memory.
static bool prepare_question(PendingReport *pending, const JobRecord *record, FleetJob *job) {
    const ReportChoice *choice = &pending->request.choice;
    const VerdictQueue *queue = &pending->live->verdicts;
    bool is_own = job && !pending->needs_spare_engine;
    if (is_own)
        job->used_us = pending->live->clock->real_us();
    Engine *engine = is_own ? fleet_job_engine(job) : spare_engine(pending->live, record, job);
    if (engine_is_lent(engine))
        return false;
    engine_lend(engine);
    pending->engine = engine_ref(engine);
    pending->kind = is_own ? verdict_queue_work_kind(job) : WORK_SCAN;
    pending->question = verdict_queue_question(queue, record, job ? job->replayed : record->end == JOB_REPLAYED);
    pending->question.attempt = choice->attempt;
    pending->question.instance = choice->instance;
    pending->question.slow = choice->slow ? &queue->slow : NULL;
    catalog_ref(pending->question.catalog);
    return true;
}

// Returns false if it must wait.
static bool prepare(PendingReport *pending) {
    ReportRequest *request = &pending->request;
    VerdictQueue *queue = &pending->live->verdicts;
    bool is_settled = transactions_are_settled(queue->transactions);
    Store *store = transactions_store(queue->transactions);
    g_auto(JobRecord) stored = {0};
    if (is_settled && !store_load_job(store, request->job, &stored)) {
        request->job = store_find_job(store, request->id);
        if (!store_load_job(store, request->job, &stored))
            return true;
    }
    FleetJob *job = fleet_peek_job(queue->fleet, request->job);
    if (request->choice.revision)
        return is_settled;
    if (request->choice.attempt || request->choice.instance || request->choice.slow || pending->is_damaged)
        return is_settled && prepare_question(pending, job ? &job->record : &stored, job);
    // With a full disk there is still an answer, though it cannot be kept.
    if (job && verdict_queue_awaits(queue, job, pending->started))
        return is_settled && !verdict_queue_is_running(queue) && prepare_question(pending, &job->record, job);
    if (job && job->record.end == JOB_RUNNING)
        pending->verdict = verdict_ref(job->verdict.latest);
    return is_settled || pending->verdict;
}

static bool try_to_start(void *user) {
    PendingReport *pending = user;
    if (!prepare(pending))
        return false;
    pending->needs_spare_engine = false;
    transactions_read(pending->live->transactions, (SnapshotWork){pending->kind, work, on_worked, pending});
    return true;
}

void report_request(Live *live, ReportRequest request) {
    PendingReport *pending = g_new(PendingReport, 1);
    *pending = (PendingReport){live, request, live->verdicts.started, .kind = WORK_REPORT};
    if (!try_to_start(pending))
        transactions_when_settled(live->transactions, try_to_start, pending);
}
