#include "tests/sim/answer.h"

SimAnswer *sim_blame_nobody(const SimRun *run, SimOutcome outcome) {
    SimAnswer *answer = g_new(SimAnswer, 1);
    *answer = (SimAnswer){.job = run->job,
                          .attempt = 1,
                          .outcome = outcome,
                          .culprits = "",
                          .findings = outcome != SIM_HEALTHY,
                          .from_logs_alone = g_ptr_array_new()};
    EACH (SimAnswer, earlier, run->sim->answers)
        answer->attempt += g_str_equal(earlier->job, run->job);
    g_ptr_array_add(run->sim->answers, answer);
    return answer;
}

SimAnswer *sim_blame_both(const SimRun *run, const char *one, const char *other) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    g_ptr_array_add(names, (char *)one);
    g_ptr_array_add(names, (char *)(other ? other : one));
    g_autofree char *set = sim_name_set(names);
    SimAnswer *answer = sim_blame_nobody(run, SIM_FAULT);
    answer->culprits = sim_text(run->sim, "%s", set);
    return answer;
}

SimAnswer *sim_blame(const SimRank *rank) {
    return sim_blame_both(rank->run, rank->name, NULL);
}

void sim_logs_may_say(SimAnswer *answer, const char *places) {
    g_ptr_array_add(answer->from_logs_alone, (char *)places);
}
