#include "fdctl/comm/verdict/verdict.h"

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/coverage.h"

static double rank_span_ms(const ProfileRank *rank) {
    if (rank->steps->len || !rank->records->len)
        return rank_figure_ms(rank, STEP_COMPUTING) + rank_figure_ms(rank, STEP_NOT_OVERLAPPED) +
               rank_figure_ms(rank, STEP_FREE);
    const OpRecord *first = rank->records->pdata[0], *last = rank->records->pdata[rank->records->len - 1];
    return (last->start_us - first->start_us) / 1000 + last->traffic.elapse_ms;
}

static CommVerdict begin(Profile *profile, const Reference *reference, const Thresholds *thresholds) {
    CommVerdict verdict = {profile,
                           profile->pool,
                           reference,
                           thresholds,
                           .waited_outside = g_hash_table_new_full(NULL, NULL, NULL, g_free),
                           .findings = ARRAY_OF(CommFinding),
                           .checks = cJSON_CreateArray()};
    EACH (const ProfileRank, rank, profile->ranks)
        verdict.captured_ms = MAX(verdict.captured_ms, rank_span_ms(rank));
    verdict.unread = coverage_unread_ranks(&verdict);
    return verdict;
}

static int costliest_first(const void *a, const void *b) {
    return ORDER(((const CommFinding *)b)->cost_ms, ((const CommFinding *)a)->cost_ms);
}

// Moves the findings and the checks into the result.
static void end(CommVerdict *verdict, cJSON *result) {
    cJSON_AddNumberToObject(result, "captured_ms", ratio(verdict->captured_ms, 1));
    cJSON *findings = cJSON_AddArrayToObject(result, "findings");
    g_array_sort(verdict->findings, costliest_first);
    EACH_IN_ARRAY (const CommFinding, finding, verdict->findings)
        cJSON_AddItemToArray(findings, finding->json);
    cJSON_AddItemToObject(result, "checks", verdict->checks);
    g_array_unref(verdict->findings);
    g_array_unref(verdict->unread);
    g_hash_table_unref(verdict->waited_outside);
}

// The costs of findings may overlap in time and do not add up, so the summary gives only the largest.
static void add_headline(CommVerdict *verdict, cJSON *result) {
    const char *name = "healthy";
    const char *summary, *doubt = coverage_doubt(verdict->profile, verdict->unread);
    g_array_sort(verdict->findings, costliest_first);
    if (verdict->findings->len) {
        const CommFinding *worst = &g_array_index(verdict->findings, CommFinding, 0);
        name = problem_names[worst->problem].name;
        summary =
            phrase(verdict->pool, "%s: it costs %s of the %s captured (%s).", problem_names[worst->problem].heading,
                   duration_text(worst->cost_ms).text, duration_text(verdict->captured_ms).text,
                   percent_text(MIN(quotient(worst->cost_ms, verdict->captured_ms), 1)).text);
    } else if (doubt) {
        name = "undetermined";
        summary =
            sentences_join(verdict->pool, doubt,
                           N_("Copy the whole profile folder of every rank again, or profile all ranks at Level1."));
    } else {
        summary = phrase(verdict->pool, "No slow card and no slow link among the %u captured ranks.",
                         verdict->profile->ranks->len);
    }
    cJSON_AddStringToObject(result, "verdict", name);
    json_add_sentence(result, "summary", verdict->pool, summary);
    cJSON *unread = cJSON_AddArrayToObject(result, "unread_ranks");
    EACH_IN_ARRAY (const int, rank, verdict->unread)
        cJSON_AddItemToArray(unread, cJSON_CreateNumber(*rank));
}

void comm_verdict_add(cJSON *result, Profile *profile, const Reference *reference, const Thresholds *thresholds) {
    static void (*const rules[])(CommVerdict *) = {
        find_retransmissions, find_slow_links,    find_outside_waits, find_late_ranks,  find_missing_ranks,
        check_correlation,    find_uneven_stages, check_transfers,    find_slow_fabric, check_profiling_overhead,
    };
    CommVerdict verdict = begin(profile, reference, thresholds);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        rules[i](&verdict);
    add_headline(&verdict, result);
    end(&verdict, result);
}

void comm_verdict_add_links(cJSON *result, Profile *profile, const Reference *reference) {
    CommVerdict verdict = begin(profile, reference, NULL);
    find_retransmissions(&verdict);
    find_slow_links(&verdict);
    find_slow_fabric(&verdict);
    end(&verdict, result);
}
