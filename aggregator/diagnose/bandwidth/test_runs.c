#include "aggregator/diagnose/bandwidth/test_runs.h"

#include "common/each.h"

// A run is slow under this share of what it should reach.
#define SLOW_SHARE 0.8

typedef struct {
    const GArray *runs;
    double expected_gb_per_s;
} Runs;

// A server alone uses its inner links only, and is much faster than any two.
static bool is_alone(const TestRun *run) {
    return run->servers && g_strv_length(run->servers) == 1;
}

static bool has_expectation(const Runs *all, const TestRun *run) {
    return all->expected_gb_per_s > 0 && !is_alone(run) && run->largest_bytes >= LEAST_TEST_BYTES;
}

// The expected figure where it applies, else the best of the other runs of its kind; 0 if there is neither.
static double target_of(const Runs *all, const TestRun *run) {
    if (has_expectation(all, run))
        return all->expected_gb_per_s;
    double best = 0;
    EACH_IN_ARRAY (const TestRun, other, all->runs)
        if (other != run && is_alone(other) == is_alone(run) && other->largest_bytes == run->largest_bytes)
            best = MAX(best, other->peak_gb_per_s);
    return best;
}

static bool is_slow(const Runs *all, const TestRun *run) {
    return run->peak_gb_per_s < SLOW_SHARE * target_of(all, run);
}

static void check_size(const Runs *all, Check *check) {
    EACH_IN_ARRAY (const TestRun, run, all->runs)
        if (run->largest_bytes < LEAST_TEST_BYTES)
            check_fail(check, NULL, "%s: the largest size is %.3g MiB", run->file, run->largest_bytes / 1048576.0);
}

static void check_peak(const Runs *all, Check *check) {
    double best = 0;
    bool compared = false;
    EACH_IN_ARRAY (const TestRun, run, all->runs) {
        best = MAX(best, run->peak_gb_per_s);
        if (all->expected_gb_per_s <= 0 || (is_alone(run) && all->runs->len > 1))
            continue;
        compared = true;
        if (run->peak_gb_per_s < SLOW_SHARE * all->expected_gb_per_s)
            check_fail(check, NULL, "%s: the peak is %.2f GB/s, %.0f%% of the expected %g", run->file,
                       run->peak_gb_per_s, 100 * run->peak_gb_per_s / all->expected_gb_per_s, all->expected_gb_per_s);
    }
    if (!compared)
        check_cannot_tell(
            check, "The best peak is %.2f GB/s. To judge it, give --expected and a run on several servers.", best);
}

// The servers that took part in a run of several at full speed.
static GHashTable *cleared_servers(const Runs *all) {
    GHashTable *cleared = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN_ARRAY (const TestRun, run, all->runs)
        if (run->servers && !is_alone(run) && target_of(all, run) > 0 && !is_slow(all, run))
            for (char **server = run->servers; *server; server++)
                g_hash_table_add(cleared, *server);
    return cleared;
}

static GPtrArray *suspects_of(const TestRun *run, GHashTable *cleared) {
    GPtrArray *suspects = g_ptr_array_new();
    for (char **server = run->servers; *server; server++)
        if (is_alone(run) || !g_hash_table_contains(cleared, *server))
            g_ptr_array_add(suspects, *server);
    return suspects;
}

// A half of one server gets a cleared partner, since alone it would not use the network.
static char *half_of(const GPtrArray *suspects, unsigned from, unsigned to, GHashTable *cleared) {
    GString *half = g_string_new(NULL);
    for (unsigned i = from; i < to; i++)
        g_string_append_printf(half, "%s%s", i > from ? "," : "", (const char *)g_ptr_array_index(suspects, i));
    g_autoptr(GList) partners = g_list_sort(g_hash_table_get_keys(cleared), (GCompareFunc)g_strcmp0);
    if (to - from == 1 && partners)
        g_string_append_printf(half, ",%s", (const char *)partners->data);
    return g_string_free(half, FALSE);
}

static void propose_halves(const GPtrArray *suspects, GHashTable *cleared, Check *check) {
    g_autofree char *first = half_of(suspects, 0, suspects->len / 2, cleared);
    g_autofree char *second = half_of(suspects, suspects->len / 2, suspects->len, cleared);
    check_cannot_tell(check, "%u servers are still suspect. Test these halves next: %s and %s.", suspects->len, first,
                      second);
}

static bool has_culprit(const GPtrArray *suspects, const Check *check) {
    EACH (const char, server, suspects)
        if (g_hash_table_contains(check->listed, server))
            return true;
    return false;
}

// Halves the smallest set of suspects that no known slow server explains.
static void narrow_down(const Runs *all, GHashTable *cleared, Check *check) {
    g_autoptr(GPtrArray) fewest = NULL;
    EACH_IN_ARRAY (const TestRun, run, all->runs) {
        if (!run->servers || !is_slow(all, run))
            continue;
        g_autoptr(GPtrArray) suspects = suspects_of(run, cleared);
        if (suspects->len > 1 && !has_culprit(suspects, check) && (!fewest || suspects->len < fewest->len)) {
            g_clear_pointer(&fewest, g_ptr_array_unref);
            fewest = g_steal_pointer(&suspects);
        }
    }
    if (fewest)
        propose_halves(fewest, cleared, check);
}

// Runs that are merely as fast as one another may all be slow, so they pass nothing.
static const char *why_inconclusive(const Runs *all) {
    bool any_expected = false, any_slow = false;
    EACH_IN_ARRAY (const TestRun, run, all->runs) {
        if (!run->servers && is_slow(all, run))
            return N_("A slow run does not name its servers; give it as FILE=SERVER,SERVER...");
        any_expected |= has_expectation(all, run);
        any_slow |= is_slow(all, run);
    }
    return any_expected || any_slow ? NULL : N_("No run is slower than another, and none can be judged by --expected.");
}

static void check_servers(const Runs *all, Check *server, Check *fabric) {
    g_autoptr(GHashTable) cleared = cleared_servers(all);
    bool any_slow = false;
    EACH_IN_ARRAY (const TestRun, run, all->runs) {
        if (!run->servers || !is_slow(all, run))
            continue;
        any_slow |= !is_alone(run);
        g_autoptr(GPtrArray) suspects = suspects_of(run, cleared);
        if (suspects->len == 1)
            check_fail(server, suspects->pdata[0], "%s: %s reaches %.2f of %.2f GB/s%s", (char *)suspects->pdata[0],
                       run->file, run->peak_gb_per_s, target_of(all, run),
                       is_alone(run) ? "" : N_(", and its other servers are fast without it"));
        else if (!suspects->len)
            check_fail(fabric, NULL, "%s is slow, although each of its servers is fast in another run", run->file);
    }
    const char *reason = why_inconclusive(all);
    if (reason) {
        check_cannot_tell(server, "%s", reason);
        check_cannot_tell(fabric, "%s", reason);
    } else if (!fabric->problems->len && (any_slow || !all->expected_gb_per_s)) {
        check_cannot_tell(fabric, "It shows only once every server is known to be fast.");
    }
    narrow_down(all, cleared, server);
}

GPtrArray *test_runs_check(const GArray *runs, double expected_gb_per_s) {
    Check *size = check_new(TEST_SIZE_ID, TEST_SIZE_TITLE, TEST_SIZE_REMEDY);
    Check *peak = check_new("peak-bandwidth", N_("The peak reaches the expected figure"),
                            N_("mend what else fails, then run hccl_test on each half of the servers"));
    Check *server =
        check_new("slow-server", N_("No server is slower than the others"),
                  N_("run hccl_test on that server alone; if it is fast there, compare its /etc/hccn.conf and "
                     "links with a good server's"));
    Check *fabric = check_new("spine-port", N_("The links between leaf and spine carry full speed"),
                              N_("look for errors and lost lanes on the switch ports between those servers' leaves"));
    GPtrArray *checks = check_array_new();
    Check *const in_order[] = {size, peak, server, fabric};
    for (size_t i = 0; i < G_N_ELEMENTS(in_order); i++) {
        g_ptr_array_add(checks, in_order[i]);
        if (!runs->len)
            check_cannot_tell(in_order[i], "No output of hccl_test was given with --hccl-test.");
    }
    if (runs->len) {
        Runs all = {runs, expected_gb_per_s};
        check_size(&all, size);
        check_peak(&all, peak);
        check_servers(&all, server, fabric);
    }
    return checks;
}
