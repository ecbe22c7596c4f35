#include "tests/sim/silent_hangs.h"

#include "common/json.h"
#include "tests/sim/scenarios.h"

static SimRun *stand_still(Sim *sim, const char *culprit_stack) {
    int64_t lasts_us = sim->options.exec_timeout_s * US_PER_S;
    sim->options.exec_timeout_s = 0;
    sim->culprit_stack = culprit_stack;
    SimRun *run = sim_training_job(sim);
    run->heartbeat_off = true;
    sim_culprit(run)->stopped = true;
    sim_cancel(run, run->fault_us + lasts_us);
    return run;
}

static void play_loader(Sim *sim) {
    sim_blame(sim_culprit(stand_still(sim, SIM_IN_LOADER)), "hung investigate");
}

static void play_lock(Sim *sim) {
    const char *stack = "wait /env/lib/python3.10/threading.py:320;get_tokenizer /job/cache.py:31;" SIM_LOOP_FRAMES;
    sim_blame(sim_culprit(stand_still(sim, stack)), "hung fix-job");
}

static void play_loop(Sim *sim) {
    sim_blame(sim_culprit(stand_still(sim, "pack_sequences /job/packing.py:57;" SIM_LOOP_FRAMES)), "hung fix-job");
}

static void play_other_collective(Sim *sim) {
    const char *stack = "barrier /env/site-packages/torch/distributed/distributed_c10d.py:4164;"
                        "skip_bad_batch /job/train.py:118;" SIM_LOOP_FRAMES;
    sim_blame(sim_culprit(stand_still(sim, stack)), "hung fix-job");
}

static void play_everyone_waits(Sim *sim) {
    sim_blame_nobody(stand_still(sim, SIM_IN_ALL_REDUCE), SIM_DEADLOCK, "hung investigate");
}

static void play_checkpoint(Sim *sim) {
    const char *stack =
        "_save /env/site-packages/torch/serialization.py:1114;save_checkpoint /job/train.py:96;" SIM_LOOP_FRAMES;
    sim_blame_nobody(stand_still(sim, stack), SIM_HEALTHY, "");
}

const SimScenario sim_silent_hangs[] = {
    {31, "silent-loader", play_loader, 1},
    {32, "silent-lock", play_lock, 1},
    {33, "silent-loop", play_loop, 1},
    {34, "silent-other-collective", play_other_collective, 1},
    {35, "silent-everyone-waits", play_everyone_waits, 1},
    {36, "long-checkpoint", play_checkpoint, 1},
    {0},
};

const char *sim_hung_stack(const Sim *sim, const SimRank *rank) {
    return rank->stopped ? sim->culprit_stack : SIM_IN_ALL_REDUCE;
}

char *sim_spy_dump(const char *stack, bool holds_gil) {
    g_autoptr(cJSON) threads = cJSON_CreateArray();
    cJSON *thread = json_append_object(threads);
    cJSON_AddStringToObject(thread, "thread_name", "MainThread");
    cJSON_AddBoolToObject(thread, "owns_gil", holds_gil);
    cJSON *frames = cJSON_AddArrayToObject(thread, "frames");
    g_auto(GStrv) texts = g_strsplit(stack, ";", -1);
    for (char **text = texts; *text; text++) {
        g_auto(GStrv) parts = g_strsplit_set(*text, " :", 3);
        cJSON *frame = json_append_object(frames);
        cJSON_AddStringToObject(frame, "name", parts[0]);
        cJSON_AddStringToObject(frame, "filename", parts[1]);
        cJSON_AddNumberToObject(frame, "line", g_ascii_strtod(parts[2], NULL));
    }
    return cJSON_Print(threads);
}

char *sim_step_line(int64_t wall_us, int step, int64_t step_us) {
    return g_strdup_printf(
        " [%s] iteration %8d/  200000 | consumed samples: %12d | elapsed time per iteration (ms): %.1f | "
        "global batch size:    64 | lm loss: %.6E |\n",
        walltime_format_seconds(wall_us).text, step, step * 64, (double)step_us / 1000, 2 + 9.0 / step);
}
