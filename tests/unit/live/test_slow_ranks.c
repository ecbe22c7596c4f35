// From steps that slow down, through samples, to the warning.
#include "aggregator/live/agent_requests.h"
#include "tests/unit/live/watched_job.h"

#define IN_FORWARD "forward /job/model.py:40;" SIM_LOOP_FRAMES
#define IN_AUGMENT "augment /job/data.py:12;" SIM_LOOP_FRAMES
#define IN_SEND "send /env/site-packages/torch/distributed/distributed_c10d.py:7;" SIM_LOOP_FRAMES

TestSuite(slow_ranks, .fini = play_end);

static void train(int ranks) {
    play_start(ranks);
    for (int rank = 0; rank < ranks; rank++)
        played.rank[rank].stacks[0] = IN_FORWARD;
    played.step_s = 4;
    play_seconds(60);
}

static const Finding *warning_within(int seconds) {
    for (; seconds > 0 && !played_warning(); seconds -= 5)
        play_seconds(5);
    return played_warning();
}

static const char *sample(void) {
    agent_requests_make(FLEET, job_named("j"), FD__REQUEST__KIND__SAMPLE_STACKS, 10 * US_PER_S, rig_now_us);
    play_seconds(20);
    cr_assert(played_report()->samples.summary);
    return played_report()->samples.summary;
}

Test(slow_ranks, a_rank_a_quarter_slower_is_named_with_its_function_until_it_recovers) {
    train(8);
    cr_expect_eq(played.requests[FD__REQUEST__KIND__SAMPLE_STACKS], 0);
    played.step_s = 5;
    played.rank[5] = (PlayedRank){{IN_AUGMENT}, .wait_share = 0.16};
    const Finding *warning = warning_within(180);
    cr_assert(warning);
    cr_expect_str_eq(warning->summary,
                     "Steps take 5 s, up from 4 s: 25% longer. Rank 5 (n1 device-1, pid 5005) is slow: it waits for "
                     "others 16% of the time, and its peers 30%. Its extra time goes to data.py:12 in augment.");
    cr_expect(warning->rank == 5 && played_report()->state == VERDICT_HEALTHY);
    play_seconds(700);
    cr_expect(played_warning() && played_warning()->rank == 5);
    cr_expect_eq(played.requests[FD__REQUEST__KIND__SAMPLE_STACKS], 2);
    played.step_s = 4;
    play_seconds(60);
    cr_expect_null(played_warning());
}

Test(slow_ranks, the_cause_on_its_node_is_part_of_the_answer) {
    train(8);
    played.step_s = 12;
    played.rank[2].wait_share = 0;
    for (int rank = 0; rank < 8; rank++)
        played.rank[rank].wait_share = rank == 2 ? 0 : 0.66;
    for (int reading = 0; reading < 14; reading++) {
        for (int rank = 0; rank < 4; rank++) {
            Fd__CpuUse cpu = FD__CPU_USE__INIT;
            cpu.used_percent = 40;
            cpu.waiting_percent = rank == 2 ? 60 : 1;
            cpu.taker_name = "zip";
            cpu.taker_pid = 77;
            Fd__Metrics metrics = FD__METRICS__INIT;
            metrics.interval_us = 15 * US_PER_S;
            metrics.cpu = &cpu;
            play_send(rank, true, &metrics.base);
        }
        play_seconds(15);
    }
    cr_assert(played_warning());
    const char *cause = strstr(played_warning()->summary, "The likely cause: ");
    cr_expect(played_warning()->rank == 2 && cause && strstr(cause, "zip"), "%s", played_warning()->summary);
}

Test(slow_ranks, a_rank_that_always_waited_less_is_not_blamed_for_a_slowdown_of_all) {
    train(8);
    played.step_s = 12;
    played.rank[0].wait_share = 0.15;
    const Finding *warning = warning_within(240);
    cr_assert(warning);
    cr_expect(!warning->places->len && g_str_has_prefix(warning->summary, "Steps take 12 s, up from 4 s"), "%s",
              warning->summary);
}

Test(slow_ranks, a_sample_on_request_names_a_rank_and_warns_nobody) {
    train(4);
    played.rank[1].wait_share = 0.02;
    cr_expect(g_str_has_prefix(sample(), "Rank 1 (n0 device-1, pid 5001) is slow"));
    cr_expect_null(played_warning());
}

Test(slow_ranks, pipeline_stages_are_not_compared) {
    train(4);
    played.rank[0].stacks[0] = IN_SEND;
    played.rank[2].wait_share = 0.02;
    cr_expect(g_str_has_prefix(sample(), "Pipeline stages differ by nature"));
}

Test(slow_ranks, within_a_stage_they_are) {
    train(8);
    for (int rank = 0; rank < 8; rank++) {
        Fd__Identity identity = FD__IDENTITY__INIT;
        identity.step = FD__IDENTITY__STEP__READY;
        identity.comm = rank < 4 ? "first" : "second";
        identity.rank = rank % 4;
        identity.size = 4;
        play_send(rank, true, &identity.base);
        played.rank[rank].wait_share = rank < 4 ? 0.05 : rank == 6 ? 0.3 : 0.6;
    }
    played.rank[7].stacks[0] = IN_SEND;
    const char *summary = sample();
    cr_expect(g_str_has_prefix(summary, "Rank 6 ") && !strstr(summary, "In all"), "%s", summary);
}

Test(slow_ranks, ranks_that_load_the_data_are_each_others_peers) {
    train(16);
    for (int rank = 0; rank < 16; rank++)
        played.rank[rank].wait_share = rank % 4 ? 0.6 : 0.35;
    cr_expect(g_str_has_prefix(sample(), "No single rank stands out: 4 "));
    played.rank[8].wait_share = 0.05;
    cr_expect(g_str_has_prefix(sample(), "Rank 8 "));
}

Test(slow_ranks, a_loss_that_stays_nan_is_a_warning_and_one_nan_is_not) {
    train(4);
    played.step_format = "step %d loss nan\n";
    play_seconds(8);
    played.step_format = "step %d loss 2.0\n";
    cr_expect_null(warning_within(40));
    played.step_format = "step %d loss nan\n";
    cr_assert(warning_within(50));
    cr_expect_str_eq(played_warning()->reason, "nan-loss");
}
