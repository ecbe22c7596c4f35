// Reads a step, the settings and a mark as JSON from its one argument, and prints the step's result.
#include <stdio.h>

#include "aggregator/act/scheduler.h"
#include "common/json.h"

static StepResult run_step(const Scheduler *scheduler, const cJSON *request) {
    const char *step = json_string(request, "step", "");
    SchedulerSettings settings = {.scontrol = (char *)json_string(request, "scontrol", NULL),
                                  .kubernetes_account_dir = (char *)json_string(request, "account_dir", NULL)};
    Mark mark = {.id = json_string(request, "id", ""),
                 .node = json_string(request, "node", ""),
                 .devices = (uint64_t)json_int(request, "devices", 0),
                 .is_whole_node = cJSON_IsTrue(json_get(request, "is_whole_node")),
                 .reason = json_string(request, "reason", ""),
                 .fault_us = json_int(request, "fault_us", 0),
                 .decided_us = json_int(request, "decided_us", 0)};
    if (g_str_equal(step, "take_out"))
        return scheduler->take_out(&settings, &mark);
    if (g_str_equal(step, "inspect"))
        return scheduler->inspect(&settings, &mark);
    if (g_str_equal(step, "bring_back"))
        return scheduler->bring_back(&settings, &mark);
    return scheduler->probe(&settings);
}

int main(int argc, char **argv) {
    static const char *const STATUSES[] = {
        [STEP_DONE] = "done", [STEP_LEFT] = "left", [STEP_WAITING] = "waiting", [STEP_FAILED] = "failed"};
    const Scheduler *schedulers[] = {&kubernetes_scheduler, &mindcluster_scheduler, &slurm_scheduler};
    g_autoptr(cJSON) request = json_parse(span_of(argv[argc - 1]), NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(schedulers); i++) {
        if (!g_str_equal(schedulers[i]->name, json_string(request, "scheduler", "")))
            continue;
        StepResult result = run_step(schedulers[i], request);
        printf("%s %d %s\n", STATUSES[result.status], result.retry_after_s, result.detail);
        g_free(result.detail);
        return 0;
    }
    return 2;
}
