#include "aggregator/live/crash_history.h"

#include "aggregator/diagnose/time_limits.h"
#include "aggregator/live/jobs.h"
#include "aggregator/store/crashes.h"
#include "common/each.h"

typedef struct {
    Fleet *fleet;
    FleetJob *job;
    int64_t now_us;
    bool has_given;
} CrashExchange;

static void give(const KernelCrash *crash, void *user) {
    CrashExchange *exchange = user;
    Fd__EarlierCrash fact;
    Fd__Event event = kernel_crash_to_event(crash, &fact);
    jobs_add_event(exchange->fleet, exchange->job, fleet_number(exchange->fleet, &event), exchange->now_us);
    exchange->has_given = true;
}

// 0 for none.
static uint64_t digest_of_crashes(const Report *report) {
    uint64_t digest = 0;
    EACH_IN_ARRAY (const KernelCrash, crash, report->crashes) {
        const uint64_t parts[] = {g_str_hash(crash->node),
                                  (uint64_t)crash->device,
                                  g_str_hash(crash->kernel),
                                  (uint64_t)crash->time_us,
                                  crash->ranks,
                                  crash->is_widespread};
        for (size_t i = 0; i < G_N_ELEMENTS(parts); i++)
            digest = digest * 1000003 + parts[i];
    }
    return digest;
}

static void exchange_for_attempt(CrashExchange *exchange, const Report *report) {
    FleetJob *job = exchange->job;
    Store *store = exchange->fleet->store;
    uint64_t digest = digest_of_crashes(report);
    void *attempt = GINT_TO_POINTER(report->attempt), *known;
    job->recorded_crashes = job->recorded_crashes ?: g_hash_table_new(NULL, NULL);
    if (g_hash_table_lookup_extended(job->recorded_crashes, attempt, NULL, &known) && known == GSIZE_TO_POINTER(digest))
        return;
    g_hash_table_insert(job->recorded_crashes, attempt, GSIZE_TO_POINTER(digest));
    store_save_crashes(store, job->record.key, report);
    EACH_IN_ARRAY (const KernelCrash, crash, report->crashes)
        if (!crash->is_widespread)
            store_list_crashes(store, &job->record, crash, crash->time_us - CRASH_HISTORY_US, give, exchange);
}

// A launcher may restart the job before any verdict has seen the crash.
bool crash_history_exchange(Fleet *fleet, FleetJob *job, const Verdict *verdict, int64_t now_us) {
    CrashExchange exchange = {fleet, job, now_us, false};
    EACH (const Report, replaced, verdict->replaced)
        if (replaced)
            exchange_for_attempt(&exchange, replaced);
    exchange_for_attempt(&exchange, verdict->report);
    return exchange.has_given;
}
