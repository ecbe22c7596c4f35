#include "aggregator/diagnose/attempt/attempt.h"

int64_t timeout_of(const ProcessRun *run, const Fd__Wait *wait, bool *known) {
    bool executing = wait->kind >= FD__WAIT__KIND__TASK;
    int64_t timeout_us = wait->timeout_s > 0 ? wait->timeout_s * US_PER_S : executing ? run->exec_us : run->connect_us;
    if (known)
        *known = timeout_us >= 0;
    return timeout_us >= 0 ? timeout_us : executing ? DEFAULT_EXEC_US : DEFAULT_CONNECT_US;
}

bool attempt_too_early(const Attempt *attempt, int64_t time_us, int64_t delay_us, int64_t *recheck_us) {
    if (!attempt->running || attempt->now_us >= time_us + delay_us)
        return false;
    *recheck_us = earliest(*recheck_us, time_us + delay_us);
    return true;
}

bool attempt_outlived(const Attempt *attempt, int64_t time_us, int64_t *recheck_us) {
    if (!time_us || !attempt->longest_timeout_us)
        return false;
    if (attempt->gave_up_us)
        return time_us < (attempt->wait_began_known ? attempt->wait_began_us
                                                    : attempt->gave_up_us - attempt->longest_timeout_us) -
                             TRAINING_STEP_US;
    if (attempt->running)
        return !attempt_too_early(attempt, time_us, attempt->longest_timeout_us + TRAINING_STEP_US, recheck_us);
    return attempt->end_us > time_us + attempt->longest_timeout_us + TRAINING_STEP_US;
}
