#include "agent/collect/stacks/spy_runner.h"

#include "agent/collect/child/tool_call.h"
#include "agent/collect/stacks/confine.h"
#include "common/each.h"

enum {
    DUMP_DEADLINE_MS = 4000,
    DUMP_BYTES = 4 * 1024 * 1024,
    SAMPLE_GRACE_MS = 10000,
    SAMPLE_BYTES = 12 * 1024 * 1024,
    FASTEST_HZ = 10,
    // One that reads a process on a hung mount may outlast its being killed.
    MOST_RUNS = 48,
};

struct SpyRunner {
    uv_loop_t *loop;
    const char *program;
    GPtrArray *runs; // SpyRun
};

typedef struct {
    SpyRunner *runner;
    ToolCall *call;
    SpyOutputFn done; // NULL once it is forgotten
    void *user;
} SpyRun;

SpyRunner *spy_runner_new(uv_loop_t *loop, const char *program) {
    return g_memdup2(&(SpyRunner){loop, program, g_ptr_array_new_with_free_func(g_free)}, sizeof(SpyRunner));
}

void spy_runner_free(SpyRunner *runner) {
    EACH (SpyRun, run, runner->runs)
        tool_call_abandon(run->call);
    g_ptr_array_unref(runner->runs);
    g_free(runner);
}

void spy_runner_forget(SpyRunner *runner, const void *user) {
    EACH (SpyRun, run, runner->runs)
        run->done = run->user == user ? NULL : run->done;
}

static void on_answered(Span output, void *user) {
    const SpyRun *run = user;
    if (run->done)
        run->done(output, run->user);
}

static void on_ended(void *user) {
    g_ptr_array_remove_fast(((SpyRun *)user)->runner->runs, user);
}

// The packages keep their own py-spy off the PATH, so that one which the site installs comes first.
static char *find_program(const char *program) {
    char *found = g_find_program_in_path(program);
    g_autofree char *own = found || !g_str_equal(program, "py-spy") ? NULL : g_file_read_link("/proc/self/exe", NULL);
    g_autofree char *packaged = own ? g_canonicalize_filename("../../lib/faultd/bin/py-spy", own) : NULL;
    return packaged ? g_find_program_in_path(packaged) : found;
}

// It is looked for each time, so that installing it needs no restart.
static SpyStart start(SpyRunner *runner, const char *arguments, ToolLimits limits, SpyOutputFn done, void *user) {
    char *path = runner->program ? find_program(runner->program) : NULL;
    if (!path)
        return SPY_MISSING;
    g_autofree char *line = g_strconcat("py-spy ", arguments, NULL);
    g_auto(GStrv) argv = g_strsplit(line, " ", -1);
    g_free(argv[0]);
    argv[0] = path;
    limits.confine = confine_py_spy;
    g_autofree SpyRun *run = g_memdup2(&(SpyRun){runner, NULL, done, user}, sizeof *run);
    if (runner->runs->len == MOST_RUNS ||
        tool_call_start(runner->loop, argv, limits, (ToolCallbacks){on_answered, on_ended, run}, &run->call) != 0)
        return SPY_FAILED;
    g_ptr_array_add(runner->runs, g_steal_pointer(&run));
    return SPY_STARTED;
}

SpyStart spy_runner_dump(SpyRunner *runner, int host_pid, SpyOutputFn done, void *user) {
    g_autofree char *arguments = g_strdup_printf("dump --json --nonblocking --pid %d", host_pid);
    return start(runner, arguments, (ToolLimits){DUMP_DEADLINE_MS, .most_bytes = DUMP_BYTES}, done, user);
}

SpyStart spy_runner_sample(SpyRunner *runner, int host_pid, int seconds, int samples, SpyOutputFn done, void *user) {
    g_autofree char *arguments = g_strdup_printf("record --nonblocking --idle --threads --full-filenames --rate %d "
                                                 "--duration %d --format raw --output /dev/stdout --pid %d",
                                                 CLAMP(samples / seconds, 1, FASTEST_HZ), seconds, host_pid);
    return start(runner, arguments,
                 (ToolLimits){seconds * UINT64_C(1000) + SAMPLE_GRACE_MS, .most_bytes = SAMPLE_BYTES}, done, user);
}

SpyStart spy_runner_version(SpyRunner *runner, SpyOutputFn done, void *user) {
    return start(runner, "--version", (ToolLimits){.deadline_ms = DUMP_DEADLINE_MS}, done, user);
}
