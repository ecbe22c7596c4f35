// The cluster monitor floods an error CQE with its sender as the subject, and the far end as the "informer".
#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(cluster_monitor);

static void hear_cqe(double at, int sender, int remote) {
    info(1, at, "local rank [s0/1]: crimer rank [s%d/%d] status[CQE ERROR] by informer rank [s%d/%d]", sender / 4,
         sender % 4, remote / 4, remote % 4);
}

Test(cluster_monitor, the_device_that_several_senders_cannot_reach_is_named) {
    launch(12, 12, 0);
    hear_cqe(100, 2, 6);
    hear_cqe(101, 10, 6);
    cr_expect_str_eq(only_finding(expect_culprits("n1 device-2", 116))->reason, "network");
}

Test(cluster_monitor, the_far_end_is_not_taken_for_alive) {
    launch(8, 8, 0);
    lose_heartbeat(5, 130, 6);
    hear_cqe(134, 2, 6);
    cr_expect_str_eq(only_finding(diagnose(0))->reason, "heartbeat-lost");
}

Test(cluster_monitor, a_retry_that_succeeds_cures_it) {
    launch(8, 8, 0);
    hear_cqe(100, 2, 6);
    info(2, 107, "[OpRetry][AICPU]retry exec success, retryCnt [1], tag [AllReduce_world], take time [7]s");
    cr_expect_eq(diagnose(0)->findings->len, 0);
}
