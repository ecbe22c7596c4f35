// Causes that lie in how the ranks were started.
#include "aggregator/diagnose/bandwidth/surveyed.h"

#include <string.h>

#include "aggregator/diagnose/bandwidth/test_runs.h"
#include "common/each.h"
#include "common/settings.h"
#include "common/span.h"

enum { DEFAULT_BUFFER_MB = 200, ERROR_LOG_LEVEL = 3 };

// What is wrong with a rank, as a phrase; NULL if nothing is.
typedef const char *RankProblem(GHashTable *values, Pool *pool);

// Tells of each node once, since its ranks are started alike. `only_with` names a value that ranks must have to count.
static bool judge_ranks(const Surveyed *surveyed, Check *check, const char *only_with, RankProblem *problem_of) {
    bool any = false;
    EACH (const SurveyedNode, node, surveyed->nodes) {
        g_autoptr(GPtrArray) ranks = surveyed_ranks(node);
        const char *problem = NULL;
        bool read = false;
        EACH (const SurveyedProcess, rank, ranks) {
            if (only_with ? !g_hash_table_contains(rank->values, only_with) : !rank->started)
                continue;
            read = true;
            problem = problem ?: problem_of(rank->values, check->pool);
        }
        if (problem)
            check_fail(check, node->name, "%s: %s", node->name, problem);
        else if (!read && ranks->len && !only_with)
            check_unread(check, node->name);
        any |= read;
    }
    return any;
}

static void judge_environments(const Surveyed *surveyed, Check *check, RankProblem *problem_of) {
    if (!judge_ranks(surveyed, check, NULL, problem_of))
        check_cannot_tell(check, "No agent has seen the environment of a rank.");
}

static const char *buffer_problem(GHashTable *values, Pool *pool) {
    const char *size = g_hash_table_lookup(values, "HCCL_BUFFSIZE");
    if (!size)
        return phrase(pool, "HCCL_BUFFSIZE is not set, so it is %d MB", DEFAULT_BUFFER_MB);
    return span_int(span_of(size), 0) <= DEFAULT_BUFFER_MB ? phrase(pool, "HCCL_BUFFSIZE is only %s MB", size) : NULL;
}

void rule_buffer_size(const Surveyed *surveyed, Check *check) {
    judge_environments(surveyed, check, buffer_problem);
}

// Both variables are unconfirmed on real servers. A profiler that is started from code sets neither, and is not seen.
static const char *profiling_problem(GHashTable *values, Pool *pool) {
    const char *mode = g_hash_table_lookup(values, "PROFILING_MODE");
    if (mode && (g_ascii_strcasecmp(mode, "true") == 0 || strcmp(mode, "dynamic") == 0))
        return phrase(pool, "PROFILING_MODE is %s", mode);
    return g_hash_table_contains(values, "PROFILER_SAMPLECONFIG") ? N_("the ranks run under msprof") : NULL;
}

void rule_profiling(const Surveyed *surveyed, Check *check) {
    judge_environments(surveyed, check, profiling_problem);
}

static const char *log_level_problem(GHashTable *values, Pool *pool) {
    static const char *const names[ERROR_LOG_LEVEL] = {"debug", "info", "warning"};
    int64_t level = span_int(span_of(g_hash_table_lookup(values, "ASCEND_GLOBAL_LOG_LEVEL")), ERROR_LOG_LEVEL);
    if (level < 0 || level >= ERROR_LOG_LEVEL)
        return NULL;
    return phrase(pool, "ASCEND_GLOBAL_LOG_LEVEL is %d (%s)", (int)level, names[level]);
}

void rule_host_log_level(const Surveyed *surveyed, Check *check) {
    judge_environments(surveyed, check, log_level_problem);
}

static const char *test_size_problem(GHashTable *values, Pool *pool) {
    static const char units[] = "KMG";
    const char *size = g_hash_table_lookup(values, SETTING_HCCL_TEST_MAX_BYTES);
    char *unit;
    double bytes = g_ascii_strtod(size, &unit);
    const char *power = *unit ? strchr(units, g_ascii_toupper(*unit)) : NULL;
    if (power)
        bytes *= 1 << (10 * (power - units + 1));
    if (bytes >= LEAST_TEST_BYTES)
        return NULL;
    return unit == size ? N_("hccl_test runs without -e") : phrase(pool, "hccl_test runs with -e %s", size);
}

void rule_test_size(const Surveyed *surveyed, Check *check) {
    if (!judge_ranks(surveyed, check, SETTING_HCCL_TEST_MAX_BYTES, test_size_problem))
        check_cannot_tell(check, "No rank is an hccl_test program.");
}
