#include "agent/collect/load/sampler.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/collect/load/cpu_competitors.h"
#include "agent/collect/process/launcher_command.h"
#include "agent/parse/tools/hccl_test.h"
#include "common/each.h"
#include "common/handle.h"
#include "common/settings.h"
#include "common/span.h"
#include "common/text.h"

#define CGROUP_ROOT "/sys/fs/cgroup"

typedef struct {
    char bytes[4096];
} FileStart;

// Three system calls and no allocation, since this runs for every thread of every rank.
static Span read_start(FileStart *start, const char *format, ...) G_GNUC_PRINTF(2, 3);
static Span read_start(FileStart *start, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(start->bytes, sizeof start->bytes, format, arguments);
    va_end(arguments);
    int fd = open(start->bytes, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return SPAN_NONE;
    ssize_t size = read(fd, start->bytes, sizeof start->bytes);
    close(fd);
    return size > 0 ? (Span){start->bytes, (size_t)size} : SPAN_NONE;
}

// Each thread's time on a run queue so far, in microseconds (int64_t), by thread id. Empty if the kernel keeps none.
static GHashTable *read_thread_waits(int pid) {
    GHashTable *waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GArray) threads = process_list_numbers(path, G_MAXUINT);
    EACH_IN_ARRAY (const int, thread, threads) {
        FileStart start;
        Span line = read_start(&start, "%s/%d/schedstat", path, *thread);
        int64_t waited_us = span_int(span_after(line, " "), 0) / 1000;
        if (span_int(line, 0) > 0)
            g_hash_table_insert(waits, GINT_TO_POINTER(*thread), g_memdup2(&waited_us, sizeof waited_us));
    }
    return waits;
}

bool throttling_read(const char *file, Throttling *throttling) {
    FileStart start;
    Span text = read_start(&start, "%s", file);
    int64_t version_1_ns = span_int(span_after(text, "throttled_time "), 0);
    *throttling = (Throttling){
        .periods = span_int(span_after(text, "nr_periods "), 0),
        .throttled_periods = span_int(span_after(text, "nr_throttled "), 0),
        .throttled_us = span_int(span_after(text, "throttled_usec "), version_1_ns / 1000),
    };
    return throttling->periods > 0;
}

// Version 1 has a line and a tree for the cpu controller; version 2 has one of each for all.
static char *cpu_cgroup(int pid) {
    FileStart start;
    Span text = read_start(&start, "/proc/%d/cgroup", pid);
    static const struct {
        const char *mark, *tree;
    } layouts[] = {{":cpu,cpuacct:", "/cpu"}, {":cpuacct,cpu:", "/cpu"}, {":cpu:", "/cpu"}, {"0::", ""}};
    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++) {
        Span path = span_until(span_after(text, layouts[i].mark), "\n");
        if (path.at)
            return g_strdup_printf(CGROUP_ROOT "%s%.*s", layouts[i].tree, (int)path.len, path.at);
    }
    return NULL;
}

// The cpu.stat of the nearest cgroup at or above the process's that has a CPU limit; NULL if none has.
static char *find_throttling_file(int pid) {
    g_autofree char *folder = cpu_cgroup(pid);
    for (; folder && g_str_has_prefix(folder, CGROUP_ROOT); *strrchr(folder, '/') = '\0') {
        g_autofree char *file = g_build_filename(folder, "cpu.stat", NULL);
        Throttling throttling;
        if (throttling_read(file, &throttling))
            return g_steal_pointer(&file);
    }
    return NULL;
}

// Of the CPU time that a rank wants, or of one core if that is more. Under this nobody is looked for.
#define NOTABLE_WAIT_SHARE 0.15

typedef struct {
    int pid;
    LogOrigin *origin;
    int64_t sampled_us; // monotonic
    ProcessStat stat;
    GHashTable *thread_waits;
    char *throttling_file; // NULL while no limit applies
    Throttling throttling;
} SampledRank;

struct LoadSampler {
    uv_timer_t *tick;
    EventSink sink;
    GHashTable *ranks;          // host pid -> SampledRank
    CpuCompetitors competitors; // empty while no rank waits
    bool sampled_all;           // processes, in this round
};

static void sampled_rank_free(void *pointer) {
    SampledRank *rank = pointer;
    log_origin_free(rank->origin);
    g_hash_table_unref(rank->thread_waits);
    g_free(rank->throttling_file);
    g_free(rank);
}

static Fd__Event rank_event(const SampledRank *rank) {
    return log_origin_event(rank->origin, g_get_real_time() + rank->origin->zone_offset_us);
}

// Goes thread by thread, because a thread that ends takes its total with it. -1 if the kernel keeps no such times.
static int64_t sample_waiting_us(SampledRank *rank) {
    g_autoptr(GHashTable) before = rank->thread_waits;
    rank->thread_waits = read_thread_waits(rank->pid);
    int64_t waited_us = 0;
    GHashTableIter threads;
    g_hash_table_iter_init(&threads, rank->thread_waits);
    for (void *thread, *total_us; g_hash_table_iter_next(&threads, &thread, &total_us);) {
        const int64_t *before_us = g_hash_table_lookup(before, thread);
        waited_us += MAX(*(int64_t *)total_us - (before_us ? *before_us : 0), 0);
    }
    return g_hash_table_size(rank->thread_waits) ? waited_us : -1;
}

// The kernel sums throttled time over cores, and counts a period however briefly it was cut. Each overstates the share
// of the time that was lost, so this takes the smaller.
static float sample_throttled_percent(SampledRank *rank, int64_t interval_us) {
    Throttling before = rank->throttling;
    if (!rank->throttling_file)
        rank->throttling_file = find_throttling_file(rank->pid);
    if (!rank->throttling_file || !throttling_read(rank->throttling_file, &rank->throttling))
        return 0;
    int64_t periods = rank->throttling.periods - before.periods;
    if (!before.periods || periods <= 0)
        return 0;
    double by_periods = (double)(rank->throttling.throttled_periods - before.throttled_periods) / periods;
    double by_time = (double)(rank->throttling.throttled_us - before.throttled_us) / interval_us;
    return 100 * MIN(by_periods, by_time);
}

static const CpuCompetitor *find_competitor(LoadSampler *sampler, const SampledRank *rank) {
    if (!sampler->sampled_all)
        cpu_competitors_sample(&sampler->competitors);
    sampler->sampled_all = true;
    return cpu_competitors_find(&sampler->competitors, rank->pid, sampler->ranks);
}

// Returns whether the process is gone.
static gboolean sample_rank(G_GNUC_UNUSED void *key, void *value, void *user) {
    LoadSampler *sampler = user;
    SampledRank *rank = value;
    ProcessStat before = rank->stat;
    if (!process_read_stat(rank->pid, &rank->stat) || rank->stat.ended || rank->stat.start_ticks != before.start_ticks)
        return TRUE;
    int64_t now_us = g_get_monotonic_time(), waited_us = sample_waiting_us(rank);
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = MAX(now_us - rank->sampled_us, 1);
    rank->sampled_us = now_us;

    Fd__CpuUse cpu = FD__CPU_USE__INIT;
    cpu.used_percent = 100.0 * (rank->stat.cpu_us - before.cpu_us) / metrics.interval_us;
    cpu.waiting_percent = waited_us < 0 ? -1 : 100.0 * waited_us / metrics.interval_us;
    cpu.throttled_percent = sample_throttled_percent(rank, metrics.interval_us);
    g_autofree char *name = NULL;
    bool short_of_cpu = cpu.waiting_percent >= NOTABLE_WAIT_SHARE * MAX(cpu.used_percent + cpu.waiting_percent, 100);
    const CpuCompetitor *competitor = short_of_cpu ? find_competitor(sampler, rank) : NULL;
    if (competitor) {
        cpu.taker_name = name = g_utf8_make_valid(competitor->stat.name, -1);
        cpu.taker_pid = competitor->pid;
    }
    metrics.cpu = &cpu;
    emit_fact(sampler->sink, rank_event(rank), &metrics.base);
    return FALSE;
}

static void on_tick(uv_timer_t *timer) {
    LoadSampler *sampler = timer->data;
    sampler->sampled_all = false;
    g_hash_table_foreach_remove(sampler->ranks, sample_rank, sampler);
    if (!sampler->sampled_all)
        cpu_competitors_clear(&sampler->competitors);
}

static void report_test_size(const LoadSampler *sampler, const SampledRank *rank) {
    gsize bytes = 0;
    g_autofree char *command = process_read_entry(rank->pid, "cmdline", &bytes);
    g_auto(GStrv) arguments = command_split((Span){command, bytes});
    const char *size = hccl_test_largest_size((const char *const *)arguments);
    if (!size)
        return;
    g_autofree char *value = text_clean(span_of(size), 32);
    emit_setting_at(sampler->sink, rank_event(rank), SETTING_HCCL_TEST_MAX_BYTES, value);
}

void load_sampler_watch(LoadSampler *sampler, int host_pid, const LogOrigin *origin) {
    ProcessStat stat;
    if (!process_read_stat(host_pid, &stat))
        return;
    SampledRank *rank = g_new(SampledRank, 1);
    *rank = (SampledRank){
        .pid = host_pid,
        .origin = log_origin_copy(origin),
        .sampled_us = g_get_monotonic_time(),
        .stat = stat,
        .thread_waits = read_thread_waits(host_pid),
    };
    g_hash_table_insert(sampler->ranks, GINT_TO_POINTER(host_pid), rank);
    report_test_size(sampler, rank);
}

LoadSampler *load_sampler_start(uv_loop_t *loop, double interval_s, EventSink sink) {
    LoadSampler *sampler = g_new0(LoadSampler, 1);
    sampler->sink = sink;
    sampler->ranks = g_hash_table_new_full(NULL, NULL, NULL, sampled_rank_free);
    uint64_t interval_ms = (uint64_t)(1000 * interval_s);
    sampler->tick = timer_new(loop, sampler);
    uv_timer_start(sampler->tick, on_tick, interval_ms, interval_ms);
    return sampler;
}

void load_sampler_stop(LoadSampler *sampler) {
    handle_close(sampler->tick);
    g_hash_table_unref(sampler->ranks);
    cpu_competitors_clear(&sampler->competitors);
    g_free(sampler);
}
