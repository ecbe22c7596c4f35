// Real processes on one core, sampled by the agent's sampler and judged by the aggregator's rules.
#include <criterion/criterion.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/collect/load/sampler.h"
#include "aggregator/diagnose/slow/slow.h"
#include "tests/unit/tools/live.h"

static pid_t start_on_core(int core, const char *name, bool busy) {
    pid_t pid = fork();
    // To kill(), -1 would mean every process.
    cr_assert_neq(pid, -1, "cannot fork");
    if (pid)
        return pid;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    CPU_SET(core, &cores);
    sched_setaffinity(0, sizeof cores, &cores);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, name);
    for (;;)
        if (!busy)
            usleep(100000);
}

static void watch(LoadSampler *sampler, pid_t pid) {
    g_autofree char *key = g_strdup_printf("p%d", pid);
    load_sampler_watch(sampler, pid, &(LogOrigin){.process = key, .pid = pid, .device = -1});
}

typedef struct {
    SlowState *state;
    bool hog_named;
} SampledLoad;

static void add_to_state(const Fd__Event *event, void *user) {
    SampledLoad *seen = user;
    slow_state_add(seen->state, event);
    seen->hog_named |= g_str_equal(event->metrics->cpu->taker_name, "hog");
}

static SlowFindings *diagnose(const SlowState *state) {
    return slow_diagnose(state, &(SlowScope){.now_us = g_get_real_time()}, &(SlowThresholds)SLOW_THRESHOLDS_DEFAULT);
}

static bool has_competitor(const SlowState *state) {
    g_autoptr(SlowFindings) result = diagnose(state);
    return result->findings->len && ((SlowFinding *)result->findings->pdata[0])->competitor;
}

Test(load, the_starved_rank_is_found_and_not_the_one_that_sleeps) {
    if (access("/proc/self/schedstat", R_OK) != 0)
        cr_skip_test("this kernel keeps no run-queue times");
    int core = sched_getcpu();
    pid_t starved = start_on_core(core, "rank", true), asleep = start_on_core(core, "rank", false);
    pid_t children[] = {starved, asleep, start_on_core(core, "hog", true)};
    g_autoptr(SlowState) state = slow_state_new();
    SampledLoad seen = {state};
    LoadSampler *sampler = load_sampler_start(uv_default_loop(), 0.3, (EventSink){add_to_state, &seen});
    watch(sampler, starved);
    watch(sampler, asleep);

    // On a busy machine some stranger may take even more of the core in any one sample.
    RUN_UNTIL(has_competitor(state) && seen.hog_named);
    g_autoptr(SlowFindings) result = diagnose(state);
    for (size_t i = 0; i < G_N_ELEMENTS(children); i++) {
        kill(children[i], SIGKILL);
        waitpid(children[i], NULL, 0);
    }
    load_sampler_stop(sampler);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);

    cr_assert_eq(result->findings->len, 1);
    const SlowFinding *finding = result->findings->pdata[0];
    cr_assert_eq(finding->kind, SLOW_CPU_ONE);
    cr_assert_eq(g_array_index(finding->pids, int, 0), starved);
    cr_assert(finding->lasting);
}

Test(load, throttling_is_read_from_both_versions_of_cgroups) {
    const char *versions[] = {"nr_periods 40\nnr_throttled 30\nthrottled_time 2500000000\n",
                              "usage_usec 9\nnr_periods 40\nnr_throttled 30\nthrottled_usec 2500000\n"};
    for (size_t i = 0; i < G_N_ELEMENTS(versions); i++) {
        g_autofree char *path = NULL;
        close(g_file_open_tmp(NULL, &path, NULL));
        cr_assert(g_file_set_contents(path, versions[i], -1, NULL));
        Throttling read;
        cr_expect(throttling_read(path, &read));
        unlink(path);
        cr_expect(read.periods == 40 && read.throttled_periods == 30 && read.throttled_us == 2500000);
    }
}
