#include "common/each.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/inquiry.h"
#include "fdctl/comm/wording.h"

static const double LEAST_LOSS_MS = 1;

static const struct {
    const char *name, *heading;
} problems[] = {
    [SLOW_CARD] = {"slow_card", "Slow card"},
    [SLOW_TRANSMISSION] = {"slow_transmission", "Slow transmission"},
    [UNEVEN_STAGES] = {"uneven_stages", "Uneven pipeline stages"},
};

double inquiry_threshold_ms(const Inquiry *inquiry, double share) {
    return MAX(share * (inquiry->captured_ms - inquiry->stalled_ms), LEAST_LOSS_MS);
}

bool inquiry_has(const Inquiry *inquiry, Problem problem) {
    EACH_IN_ARRAY (const Finding, finding, inquiry->findings) {
        if (finding->problem == problem)
            return true;
    }
    return false;
}

G_GNUC_PRINTF(2, 0) static void add_text(cJSON *object, const char *format, va_list arguments) {
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    text[0] = g_ascii_toupper(text[0]);
    cJSON_AddStringToObject(object, "text", text);
}

cJSON *inquiry_report(Inquiry *inquiry, Problem problem, const char *kind, double cost_ms, const char *action,
                      const char *format, ...) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "problem", problems[problem].name);
    cJSON_AddStringToObject(json, "kind", kind);
    va_list arguments;
    va_start(arguments, format);
    add_text(json, format, arguments);
    va_end(arguments);
    cJSON_AddNumberToObject(json, "cost_ms", ratio(cost_ms, 1));
    cJSON_AddStringToObject(json, "action", action);
    cJSON_AddArrayToObject(json, "ranks");
    cJSON_AddArrayToObject(json, "links");
    g_array_append_vals(inquiry->findings, &(Finding){problem, cost_ms, json}, 1);
    return json;
}

void finding_add_rank(cJSON *finding, int rank) {
    cJSON_AddItemToArray(cJSON_GetObjectItem(finding, "ranks"), cJSON_CreateNumber(rank));
}

cJSON *inquiry_check(Inquiry *inquiry, const char *name, CheckStatus status, const char *action, const char *format,
                     ...) {
    static const char *const statuses[] = {
        [CHECK_CLEAR] = "clear", [CHECK_FOUND] = "found", [CHECK_UNKNOWN] = "unknown"};
    cJSON *json = json_append_object(inquiry->checks);
    cJSON_AddStringToObject(json, "name", name);
    cJSON_AddStringToObject(json, "status", statuses[status]);
    va_list arguments;
    va_start(arguments, format);
    add_text(json, format, arguments);
    va_end(arguments);
    if (status == CHECK_FOUND)
        cJSON_AddStringToObject(json, "action", action);
    return json;
}

static double rank_span_ms(const Rank *rank) {
    if (rank->steps->len || !rank->records->len)
        return rank_figure_ms(rank, STEP_COMPUTING) + rank_figure_ms(rank, STEP_NOT_OVERLAPPED) +
               rank_figure_ms(rank, STEP_FREE);
    const Record *first = rank->records->pdata[0], *last = rank->records->pdata[rank->records->len - 1];
    return (last->start_us - first->start_us) / 1000 + last->traffic.elapse_ms;
}

static Inquiry begin(Profile *profile, const Reference *reference, const Thresholds *thresholds) {
    Inquiry inquiry = {profile,
                       reference,
                       thresholds,
                       .held_outside = g_hash_table_new(NULL, NULL),
                       .findings = ARRAY_OF(Finding),
                       .checks = cJSON_CreateArray()};
    EACH (const Rank, rank, profile->ranks)
        inquiry.captured_ms = MAX(inquiry.captured_ms, rank_span_ms(rank));
    return inquiry;
}

static int costliest_first(const void *a, const void *b) {
    return ORDER(((const Finding *)b)->cost_ms, ((const Finding *)a)->cost_ms);
}

// Moves the findings and the checks into the result.
static void end(Inquiry *inquiry, cJSON *result) {
    cJSON_AddNumberToObject(result, "captured_ms", ratio(inquiry->captured_ms, 1));
    cJSON *findings = cJSON_AddArrayToObject(result, "findings");
    g_array_sort(inquiry->findings, costliest_first);
    EACH_IN_ARRAY (const Finding, finding, inquiry->findings)
        cJSON_AddItemToArray(findings, finding->json);
    cJSON_AddItemToObject(result, "checks", inquiry->checks);
    g_array_unref(inquiry->findings);
    g_hash_table_unref(inquiry->held_outside);
}

// Why finding nothing does not show that all is well, or NULL.
static const char *doubt(const Profile *profile) {
    bool compared = false;
    EACH (const Operator, op, profile->operators)
        compared |= op->records->len > 1;
    if (!compared)
        return "no communication operator was captured on two ranks or more";
    EACH (const Rank, rank, profile->ranks) {
        if (!rank->has_detail)
            return "no slow card shows, but without Level1 data from every rank the links cannot be judged";
    }
    return NULL;
}

static void add_headline(Inquiry *inquiry, cJSON *result) {
    const char *name = "healthy", *cause = doubt(inquiry->profile);
    g_autofree char *summary = NULL;
    g_array_sort(inquiry->findings, costliest_first);
    if (inquiry->findings->len) {
        const Finding *worst = &g_array_index(inquiry->findings, Finding, 0);
        name = problems[worst->problem].name;
        summary = g_strdup_printf("%s: it costs %s of the %s captured (%.0f%%).", problems[worst->problem].heading,
                                  duration_text(worst->cost_ms).text, duration_text(inquiry->captured_ms).text,
                                  100 * MIN(quotient(worst->cost_ms, inquiry->captured_ms), 1));
    } else if (cause) {
        name = "undetermined";
        summary = g_strdup_printf("Undetermined: %s.", cause);
    } else {
        summary =
            g_strdup_printf("No slow card and no slow link among the %u captured ranks.", inquiry->profile->ranks->len);
    }
    cJSON_AddStringToObject(result, "verdict", name);
    cJSON_AddStringToObject(result, "summary", summary);
}

void comm_verdict_add(cJSON *result, Profile *profile, const Reference *reference, const Thresholds *thresholds) {
    static void (*const rules[])(Inquiry *) = {
        find_retransmissions, find_slow_links, find_missing_ranks, find_late_ranks,          check_correlation,
        find_uneven_stages,   check_transfers, find_slow_fabric,   check_profiling_overhead,
    };
    Inquiry inquiry = begin(profile, reference, thresholds);
    for (size_t i = 0; i < G_N_ELEMENTS(rules); i++)
        rules[i](&inquiry);
    add_headline(&inquiry, result);
    end(&inquiry, result);
}

void comm_verdict_add_links(cJSON *result, Profile *profile, const Reference *reference) {
    Inquiry inquiry = begin(profile, reference, NULL);
    find_retransmissions(&inquiry);
    find_slow_links(&inquiry);
    find_slow_fabric(&inquiry);
    end(&inquiry, result);
}
