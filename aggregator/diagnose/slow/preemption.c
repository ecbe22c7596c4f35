#include "aggregator/diagnose/slow/preemption.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/order.h"

// Percent of one core. A rank that wants less than this is asleep, and its waits mean little.
#define LEAST_WANTED_PERCENT 50.0F
#define LEAST_USUAL_PERCENT 10
// A rank's use is judged against its own, so an episode that fills nine tenths of a run is missed.
#define USUAL_PERCENTILE 0.9

static const SlowMeasure cpu_percent = {"cpu_percent", .tolerance = 0.05F, .floor = 10};
static const SlowMeasure cpu_wait_share = {"cpu_wait_share", .tolerance = 0.05F, .floor = 0.5F,
                                           .higher_is_worse = true};

void preemption_add(SlowRank *rank, const Fd__Event *event) {
    const Fd__CpuUse *cpu = event->metrics->cpu;
    if (cpu->used_percent < 0)
        return;
    if (cpu->waiting_percent < 0 && cpu->throttled_percent <= 0) {
        series_add(&rank->use, &cpu_percent, event, cpu->used_percent, cpu->used_percent, NULL);
        return;
    }
    float waiting = MAX(cpu->waiting_percent, 0), throttled = cpu->throttled_percent / 100;
    float share = waiting / MAX(cpu->used_percent + waiting, LEAST_WANTED_PERCENT);
    // A limit holds back only those in the cgroup that want to run.
    if (cpu->used_percent + waiting < LEAST_USUAL_PERCENT)
        throttled = 0;
    g_autofree char *competitor = NULL;
    if (throttled > share / 2)
        competitor = g_strdup(N_("the CPU limit of its cgroup"));
    else if (cpu->taker_pid >= 0)
        competitor = g_strdup_printf("%.32s (host pid %d)", cpu->taker_name, cpu->taker_pid);
    series_add(&rank->wait, &cpu_wait_share, event, MIN(MAX(share, throttled), 1), cpu->used_percent + waiting,
               competitor);
}

typedef struct {
    int pid;
    SeriesView view;
    double usual_percent; // 0 where waiting times decide
    GArray *episodes;
} RankLoad;

static void rank_load_free(void *load) {
    g_array_unref(((RankLoad *)load)->episodes);
    g_free(load);
}

// NULL for a rank with no samples in the attempt.
static RankLoad *rank_load_new(const SlowQuery *query, const SlowRank *rank) {
    g_autofree RankLoad *load = g_new0(RankLoad, 1);
    load->pid = rank->pid;
    EpisodeRule rule = {query->thresholds->cpu_wait_share, query->thresholds->cpu_samples, CPU_WAIT_DIP_S, false};
    if (!series_view(&rank->wait, query->scope, &load->view)) {
        if (!series_view(&rank->use, query->scope, &load->view))
            return NULL;
        load->usual_percent = series_percentile(&load->view, USUAL_PERCENTILE);
        bool is_worker = load->usual_percent >= LEAST_USUAL_PERCENT;
        rule.limit = is_worker ? query->thresholds->cpu_use_share * load->usual_percent : 0;
        rule.bridge_s = CPU_USE_DIP_S;
        rule.after_good_level = true;
    }
    load->episodes = series_episodes(&load->view, &rule, query->scope->now_us);
    return g_steal_pointer(&load);
}

static int64_t length_s(const SeriesSegment *segment) {
    return (int64_t)segment->end_s - segment->start_s + 1;
}

static bool covers_most_of(const SeriesSegment *segment, const SeriesSegment *other) {
    int64_t shared_s = (int64_t)MIN(segment->end_s, other->end_s) - MAX(segment->start_s, other->start_s) + 1;
    return 2 * shared_s > length_s(other);
}

typedef struct {
    const RankLoad *rank;
    const SlowEpisode *episode;
} RankEpisode;

static int by_pid(const void *a, const void *b) {
    int first = (*(RankLoad *const *)a)->pid, second = (*(RankLoad *const *)b)->pid;
    return ORDER(first, second);
}

static int longest_first(const void *a, const void *b) {
    int64_t first = length_s(&((const RankEpisode *)a)->episode->whole);
    int64_t second = length_s(&((const RankEpisode *)b)->episode->whole);
    return ORDER(second, first);
}

// Helpers that never want much CPU, such as a launcher, do not count towards "all".
static bool works_during(const SeriesView *view, const SeriesSegment *time) {
    SeriesSegment run = {.start_s = view->segments[0].start_s, .end_s = view->segments[view->count - 1].end_s};
    for (unsigned i = 0; i < view->count; i++)
        run.peak = MAX(run.peak, view->segments[i].peak);
    return run.peak >= LEAST_USUAL_PERCENT && covers_most_of(&run, time);
}

// Fills `pids` with the ranks that were starved for most of a time, and says what share of the working ranks they are.
static SlowKind starved_together(const GPtrArray *ranks, const SeriesSegment *time, GArray *pids) {
    unsigned working = 0;
    EACH (RankLoad, rank, ranks) {
        working += works_during(&rank->view, time);
        EACH_IN_ARRAY (SlowEpisode, episode, rank->episodes)
            if (covers_most_of(&episode->whole, time))
                g_array_append_val(pids, rank->pid);
    }
    return pids->len == 1 ? SLOW_CPU_ONE : pids->len >= working ? SLOW_CPU_ALL : SLOW_CPU_SOME;
}

// A score that grows with the length of the episode, and faster when the wait was measured and not inferred.
// It is not calibrated.
static double probability(const RankEpisode *starved) {
    double samples = starved->episode->whole.samples;
    return samples / (samples + (starved->rank->usual_percent > 0 ? 2 : 0.25));
}

static const char *summary_of(Pool *pool, const SlowFinding *finding, const char *pids, double usual_percent) {
    const char *who = pool_printf(pool, "%s: %s %s", finding->node, finding->pids->len == 1 ? "pid" : "pids", pids);
    const char *text =
        usual_percent > 0
            ? phrase(pool, "%s fell to %.0f%% of a core from the usual %.0f%%", who, finding->value, usual_percent)
            : phrase(pool, "%s waited for a core %.0f%% of the time", who, 100 * finding->value);
    return finding->competitor ? phrase(pool, "%s; the CPU was taken by %s", text, finding->competitor) : text;
}

// `by_pids` holds the node's findings so far, one for each set of processes.
static void report_episode(const SlowQuery *query, const GPtrArray *ranks, const RankEpisode *starved,
                           GHashTable *by_pids) {
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(int));
    SlowKind kind = starved_together(ranks, &starved->episode->whole, pids);
    g_autofree char *listed = slow_pid_list(pids);
    SlowFinding *finding = g_hash_table_lookup(by_pids, listed);
    if (!finding) {
        finding = series_finding(&starved->rank->view, kind, query->node, -1);
        g_array_append_vals(finding->pids, pids->data, pids->len);
        g_hash_table_insert(by_pids, g_strdup(listed), finding);
        g_ptr_array_add(query->result->findings, finding);
    }
    series_add_period(&starved->rank->view, starved->episode, probability(starved), finding);
    if (starved->episode->whole.note && (!finding->competitor || starved->episode->lasting)) {
        g_free(finding->competitor);
        finding->competitor = g_strdup(starved->episode->whole.note);
    }
    finding->summary = summary_of(query->result->pool, finding, listed, starved->rank->usual_percent);
}

void preemption_diagnose(const SlowQuery *query, GHashTable *node_ranks) {
    g_autoptr(GPtrArray) ranks = g_ptr_array_new_with_free_func(rank_load_free);
    EACH_VALUE (const SlowRank, rank, node_ranks) {
        RankLoad *load = rank_load_new(query, rank);
        if (load)
            g_ptr_array_add(ranks, load);
    }
    query->result->processes += ranks->len;
    g_ptr_array_sort(ranks, by_pid);

    g_autoptr(GArray) episodes = g_array_new(FALSE, FALSE, sizeof(RankEpisode));
    EACH (RankLoad, rank, ranks)
        EACH_IN_ARRAY (SlowEpisode, episode, rank->episodes)
            g_array_append_vals(episodes, (&(RankEpisode){rank, episode}), 1);
    g_array_sort(episodes, longest_first);

    // Of episodes that span about the same time, only the longest is reported.
    g_autoptr(GHashTable) by_pids = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) reported = g_ptr_array_new();
    EACH_IN_ARRAY (RankEpisode, starved, episodes) {
        bool is_reported = false;
        EACH (SlowEpisode, longer, reported)
            is_reported |= covers_most_of(&starved->episode->whole, &longer->whole);
        if (!is_reported) {
            report_episode(query, ranks, starved, by_pids);
            g_ptr_array_add(reported, (void *)starved->episode);
        }
    }
}
