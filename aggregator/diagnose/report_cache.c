#include "aggregator/diagnose/report_cache.h"

#include "aggregator/diagnose/events/process_run.h"
#include "common/each.h"

typedef struct {
    int64_t until_us;
    uint64_t weight;
    Report *holder; // of the summary, as its only attempt
} Bygone;

struct Bygones {
    GHashTable *by_number;
};

static void bygone_free(void *bygone) {
    report_unref(((Bygone *)bygone)->holder);
    g_free(bygone);
}

Bygones *bygones_new(void) {
    Bygones *bygones = g_new(Bygones, 1);
    bygones->by_number = g_hash_table_new_full(NULL, NULL, NULL, bygone_free);
    return bygones;
}

void bygones_free(Bygones *bygones) {
    g_hash_table_unref(bygones->by_number);
    g_free(bygones);
}

// Grows with each process, and with each piece of evidence that one adds.
static uint64_t weight_of(const GPtrArray *runs) {
    uint64_t weight = runs->len;
    EACH (const ProcessRun, run, runs)
        weight += (run->exit != NULL) + (run->blocks ? run->blocks->len : 0) +
                  (run->evidence ? run->evidence->len : 0) + (run->memberships ? run->memberships->len : 0);
    return weight;
}

const AttemptSummary *bygones_recall(const Bygones *bygones, int number, const GPtrArray *runs, int64_t until_us) {
    const Bygone *bygone = g_hash_table_lookup(bygones->by_number, GINT_TO_POINTER(number));
    bool holds = bygone && bygone->until_us == until_us && bygone->weight == weight_of(runs);
    return holds ? &g_array_index(bygone->holder->attempts, AttemptSummary, 0) : NULL;
}

void bygones_remember(Bygones *bygones, const AttemptSummary *summary, const GPtrArray *runs, int64_t until_us) {
    Bygone *bygone = g_new(Bygone, 1);
    *bygone = (Bygone){until_us, weight_of(runs), report_new()};
    report_add_attempt(bygone->holder, summary);
    g_hash_table_insert(bygones->by_number, GINT_TO_POINTER(summary->number), bygone);
}
