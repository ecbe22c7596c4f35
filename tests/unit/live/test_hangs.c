// From steps and counters that stop, through requests and answers, to the verdict.
#include "tests/unit/live/watched_job.h"

#define STATE(name) .state = FD__PROCESS_STACKS__STATE__##name
#define CALL(name) .system_call = FD__PROCESS_STACKS__SYSTEM_CALL__##name
#define IN(frames) frames ";" SIM_LOOP_FRAMES
#define TORCH "/env/site-packages/torch/"
#define IN_CHECKPOINT IN("_save " TORCH "serialization.py:9;save_checkpoint /job/train.py:96")
#define IN_BARRIER IN("barrier " TORCH "distributed/distributed_c10d.py:41;log_loss /job/train.py:118")
#define IN_SYNCHRONIZE IN("synchronize /env/site-packages/torch_npu/npu/streams.py:85")
#define AWAITING_WORKER                                                                                                \
    IN("poll /env/lib/python3.10/multiprocessing/connection.py:3;_try_get_data " TORCH "utils/data/dataloader.py:11")
#define IN_WORKER "read_shard /job/dataset.py:88;_worker_loop " TORCH "utils/data/_utils/worker.py:3;" SIM_LOOP_FRAMES
#define IDLE_WORKER                                                                                                    \
    "sched_yield /env/vllm/utils.py:4;dequeue /env/vllm/distributed/shm_broadcast.py:5;worker_busy_loop "              \
    "/env/vllm/executor.py:6"

static void start(void) {
    play_start(8);
}

TestSuite(hangs, .init = start, .fini = play_end);

// Its steps then stop, with every rank in all_reduce.
static void train(void) {
    played.step_s = 2;
    play_seconds(30);
    played.step_s = 0;
    cr_assert(!played_report()->findings->len, "%s", played_report()->summary);
    for (int rank = 0; rank < played.ranks; rank++)
        played.rank[rank] = (PlayedRank){{SIM_IN_ALL_REDUCE}};
}

static void set_all(PlayedRank rank) {
    for (int each = 0; each < played.ranks; each++)
        played.rank[each] = rank;
}

static const Finding *expect_hang(int rank, const char *words) {
    cr_assert_gt(play_until_finding(60), 0, "%s", played_report()->summary);
    const Finding *finding = played_finding();
    cr_expect_str_eq(finding->reason, "hung");
    cr_expect(finding->rank == rank && finding->places->len == (rank >= 0), "%s", finding->summary);
    cr_expect(strstr(finding->summary, words), "%s", finding->summary);
    return finding;
}

static void expect_quiet_for(int seconds, ProgressState state) {
    cr_assert_eq(play_until_finding(seconds), -1, "%s", played_report()->summary);
    cr_expect_eq(played_report()->progress.state, state, "%s", played_report()->summary);
}

Test(hangs, the_alert_names_the_rank_its_line_and_who_waits) {
    train();
    played.rank[7].stacks[0] = SIM_IN_LOADER;
    const Finding *finding =
        expect_hang(7, " s. Rank 7 (n1 device-3, pid 5007) is waiting for its data loader, at dataset.py:88 in "
                       "read_shard. The other 7 ranks are waiting for it.");
    cr_expect(finding->blame == BLAME_JOB && finding->pid == 5007 && finding->stack->len == 6);
    const Report *report = played_report();
    cr_expect(report->edges->len == 8 && report->impact.idle_npus == 8);
    cr_expect_str_eq(report->waiting_chain->pdata[1], "n1 device-3");
    cr_assert_eq(report->stacks.groups->len, 2);
    cr_expect(g_array_index(report->stacks.groups, StackGroup, 0).is_odd);
}

Test(hangs, each_way_of_being_stuck_is_told_apart) {
    const struct {
        PlayedRank rank;
        const char *words;
    } cases[] = {
        {{{AWAITING_WORKER}, .worker_stack = IN_WORKER}, "waiting for its data loader, at dataset.py:88"},
        {{{AWAITING_WORKER},
          .worker_stack = IN_WORKER,
          .worker_facts = {STATE(BLOCKED), CALL(FILE), .mount = "/data (nfs4)"}},
         "whose worker 6001 is blocked on the storage at /data (nfs4), at dataset.py:88"},
        {{{IN("read_index /job/a.py:5")}, .facts = {STATE(BLOCKED), .mount = "/data (lustre)"}},
         "blocked on the storage at /data (lustre)"},
        {{{IN("wait /env/lib/python3.10/threading.py:3;lookup /job/a.py:5")}},
         "waiting for a lock, at a.py:5 in lookup"},
        {{{IN("lookup /job/a.py:5")}, FD__STACK__CALL__LOCK, {.uses_npu_queue = true}}, "waiting for a lock"},
        {{{IN("fits /job/a.py:2;pack /job/a.py:5"), IN("pack /job/a.py:6")}, .facts = {STATE(RUNNING)}},
         "running the job's own code, at a.py:5 in pack"},
        {{{IN("tokenize /job/a.py:5")}}, "in a call into native code, at a.py:5"},
        {{{IN_CHECKPOINT}, .facts = {STATE(STOPPED)}}, "stopped by a signal"},
        {{{IN_BARRIER}}, "waiting in barrier, at train.py:118 in log_loss. That is another collective"},
    };
    for (int i = 0; i < (int)G_N_ELEMENTS(cases); i++) {
        train();
        played.rank[i % played.ranks] = cases[i].rank;
        expect_hang(i % played.ranks, cases[i].words);
    }
}

Test(hangs, an_odd_stack_alone_blames_nobody) {
    const PlayedRank odd_ones[] = {
        {{SIM_IN_ALL_REDUCE}},
        {{IN_SYNCHRONIZE}},
        {{IN("custom_backward /src/megatron/core/schedules.py:3")}},
        {{IN("all_reduce " TORCH "distributed/distributed_c10d.py:2501;next_block /job/model.py:9")}},
        {{IN("log_loss /job/a.py:5")}, FD__STACK__CALL__WAIT},
        {{IN("route_tokens /job/a.py:5")}, FD__STACK__CALL__OTHER, {.uses_npu_queue = true}},
        {{IN("route_tokens /job/a.py:6")}, .facts = {CALL(DEVICE)}},
        {{IN("recv " TORCH "distributed/distributed_c10d.py:7;last_stage /job/a.py:5")}},
    };
    for (int i = 0; i < (int)G_N_ELEMENTS(odd_ones); i++) {
        play_restart();
        train();
        played.rank[i] = odd_ones[i];
        cr_expect_eq(expect_hang(-1, "Every rank waits")->state, VERDICT_UNDETERMINED);
    }
    cr_expect_eq(played.requests[FD__REQUEST__KIND__CHECK_DEVICES], G_N_ELEMENTS(odd_ones));
}

Test(hangs, a_port_that_is_down_takes_the_blame_from_nobody) {
    train();
    Fd__Port down = FD__PORT__INIT;
    play_send(5, false, &down.base);
    played.rank[2].stacks[0] = IN_BARRIER;
    play_seconds(60);
    cr_expect_str_eq(played_finding()->reason, "port-down");
    cr_expect(played_report()->stacks.groups);
}

Test(hangs, pauses_are_shown_and_raise_nothing) {
    const struct {
        const char *stack, *pause;
    } pauses[] = {
        {IN_CHECKPOINT, "checkpoint"},
        {IN("compile_fx " TORCH "_inductor/compile_fx.py:3"), "compilation"},
        {IN("__next__ " TORCH "utils/data/dataloader.py:7;evaluate /job/train.py:3"), "evaluation"},
        {IN("generate_sequences /src/verl/workers/fsdp_workers.py:3"), "rl-phase"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(pauses); i++) {
        train();
        played.rank[0].stacks[0] = pauses[i].stack;
        expect_quiet_for(300, PROGRESS_PAUSED);
        cr_expect_str_eq(played_report()->progress.pause, pauses[i].pause);
    }
    train();
    played.rank[3].stacks[0] = SIM_IN_LOADER;
    expect_hang(3, "data loader");
}

Test(hangs, a_checkpoint_has_a_limit_once_it_stops_writing) {
    train();
    played.rank[0] = (PlayedRank){{IN_CHECKPOINT}, .facts = {.written_bytes = 1 << 30}};
    expect_quiet_for(700, PROGRESS_PAUSED);
    played.rank[0].facts = (Fd__ProcessStacks){STATE(BLOCKED), CALL(FILE), .mount = "/ckpt (nfs)"};
    cr_assert_gt(play_until_finding(300), 0);
    cr_expect(played_finding()->rank == 0 && strstr(played_finding()->summary, "/ckpt (nfs)"));
}

Test(hangs, ranks_that_wait_inside_a_checkpoint_for_a_stuck_one_hang) {
    train();
    set_all((PlayedRank){{IN("barrier " TORCH "distributed/distributed_c10d.py:41;save_checkpoint /job/train.py:96")}});
    played.rank[6].stacks[0] = SIM_IN_LOADER;
    expect_hang(6, "data loader");
}

Test(hangs, the_console_or_much_writing_tells_of_a_checkpoint_that_no_frame_shows) {
    train();
    play_print("saving checkpoint at iteration 15\n");
    played.rank[0] = (PlayedRank){{IN("persist /job/a.py:5")}, FD__STACK__CALL__SLEEP};
    expect_quiet_for(120, PROGRESS_PAUSED);
    train();
    set_all((PlayedRank){0});
    played.rank[0].facts.written_bytes = 1 << 30;
    expect_quiet_for(120, PROGRESS_PAUSED);
}

Test(hangs, a_stall_that_the_job_got_over_may_last_as_long_again) {
    const PlayedRank scoring = {{IN("compute_fid /job/a.py:5")}, FD__STACK__CALL__SLEEP};
    train();
    played.rank[0] = scoring;
    expect_hang(0, "compute_fid");
    play_seconds(60);
    train();
    played.rank[0] = scoring;
    expect_quiet_for(120, PROGRESS_STALLED);
    cr_expect_gt(play_until_finding(120), 0);
}

Test(hangs, ranks_that_pass_through_collectives_are_at_work) {
    train();
    set_all((PlayedRank){{SIM_IN_ALL_REDUCE}, .facts = {CALL(FUTEX), .wakes = 9}});
    played.rank[2] = (PlayedRank){{IN("score /job/a.py:5")}, FD__STACK__CALL__SLEEP};
    expect_quiet_for(120, PROGRESS_STALLED);
}

Test(hangs, a_loader_that_holds_up_every_rank_gets_longer_and_blames_none) {
    train();
    set_all((PlayedRank){{SIM_IN_LOADER}});
    expect_quiet_for(110, PROGRESS_STALLED);
    expect_hang(-1, "The same goes for 7 more ranks.");
}

Test(hangs, without_frames_the_hang_and_a_stopped_rank_are_still_reported) {
    const PlayedRank asleep = {.facts = {.lack = FD__PROCESS_STACKS__LACK__NO_PY_SPY, STATE(SLEEPING), CALL(FUTEX)}};
    train();
    set_all(asleep);
    played.rank[4].facts.system_call = FD__PROCESS_STACKS__SYSTEM_CALL__SLEEP;
    const Finding *finding = expect_hang(-1, "no py-spy, so no rank can be named. Most often seen: asleep on a futex.");
    cr_expect_eq(finding->suspects->len, 1);
    train();
    set_all(asleep);
    played.rank[4].facts.state = FD__PROCESS_STACKS__STATE__STOPPED;
    cr_expect_eq(expect_hang(4, "stopped")->state, VERDICT_CONFIRMED);
}

Test(hangs, a_node_that_does_not_answer_is_waited_for_and_never_blamed) {
    train();
    played.deaf_node = 1;
    int seconds = play_until_finding(100);
    cr_assert_gt(seconds, 60, "%d: %s", seconds, played_report()->summary);
    cr_expect(!played_finding()->places->len &&
              strstr(played_finding()->summary, "No stacks came from 4 of the 8 ranks."));
}

static void work_without_steps(int seconds) {
    played.has_counters = played.sends = played.computes = true;
    play_seconds(seconds);
    played.sends = played.computes = false;
}

Test(hangs, counters_alone_are_enough) {
    work_without_steps(60);
    cr_expect_eq(played.requests[FD__REQUEST__KIND__DUMP_STALLED], 0);
    played.rank[1].stacks[0] = SIM_IN_LOADER;
    played.computes = true; // as ranks do that wait inside a kernel
    expect_hang(1, "data loader");
    work_without_steps(30);
    cr_expect_eq(played_report()->findings->len, 0);
}

Test(hangs, so_are_the_cores_of_a_single_server) {
    played.has_counters = played.computes = true;
    play_seconds(60);
    played.computes = false;
    played.rank[1].stacks[0] = SIM_IN_LOADER;
    expect_hang(1, "data loader");
}

Test(hangs, a_job_whose_ports_send_is_at_work_whatever_its_stacks) {
    played.has_counters = played.sends = played.computes = true;
    train();
    set_all((PlayedRank){{IN_SYNCHRONIZE}});
    expect_quiet_for(400, PROGRESS_STALLED);
    played.sends = false;
    expect_hang(-1, "Every rank waits");
}

Test(hangs, a_rollout_that_keeps_the_cores_busy_may_take_any_time) {
    played.has_counters = played.sends = played.computes = true;
    train();
    played.sends = false;
    set_all((PlayedRank){{IN("decode /env/vllm/a.py:1;generate_sequences /src/verl/workers/fsdp_workers.py:3"),
                          IN("sample /env/vllm/a.py:2;generate_sequences /src/verl/workers/fsdp_workers.py:3")}});
    expect_quiet_for(2500, PROGRESS_PAUSED);
}

Test(hangs, a_limit_counts_from_when_the_devices_stopped) {
    played.has_counters = played.sends = played.computes = true;
    train();
    play_seconds(700);
    played.sends = played.computes = false;
    played.rank[0].stacks[0] = IN_CHECKPOINT;
    expect_quiet_for(300, PROGRESS_PAUSED);
}

Test(hangs, ranks_that_feed_busy_cores_are_not_blamed) {
    played.has_counters = played.computes = true;
    train();
    set_all((PlayedRank){{IN_SYNCHRONIZE}});
    played.rank[1] = (PlayedRank){{IN("attend /job/a.py:5"), IN_SYNCHRONIZE}};
    expect_quiet_for(200, PROGRESS_STALLED);
}

Test(hangs, readings_that_have_ceased_do_not_keep_a_job_at_work) {
    played.has_counters = played.sends = played.computes = true;
    played.step_s = 2;
    play_seconds(60);
    played.unread_ranks = 4;
    play_seconds(60);
    train();
    played.sends = played.computes = false;
    played.rank[5].stacks[0] = SIM_IN_LOADER;
    expect_hang(5, "data loader");
}

Test(hangs, a_long_step_may_have_a_quiet_phase) {
    played.step_s = 420;
    played.rank[0] = (PlayedRank){{IN("score_answers /job/a.py:5")}, FD__STACK__CALL__SLEEP};
    work_without_steps(420);
    for (int step = 0; step < 3; step++) {
        work_without_steps(120);
        play_seconds(300);
    }
    cr_expect_eq(played.requests[FD__REQUEST__KIND__DUMP_STALLED], 0);
}

Test(hangs, a_server_without_requests_is_idle) {
    work_without_steps(60);
    set_all((PlayedRank){{IDLE_WORKER}});
    expect_quiet_for(300, PROGRESS_IDLE);
    cr_expect_leq(played.requests[FD__REQUEST__KIND__DUMP_STALLED], 5);
}

Test(hangs, a_server_that_says_so_is_not_even_looked_at) {
    played.step_format =
        "Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: %d.0 tokens/s, Running: 1 reqs\n";
    train();
    play_print("Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 0.0 tokens/s, Running: 0 reqs\n");
    expect_quiet_for(120, PROGRESS_IDLE);
    cr_expect_eq(played.requests[FD__REQUEST__KIND__DUMP_STALLED], 0);
    train();
    set_all((PlayedRank){{IDLE_WORKER}});
    played.rank[2].stacks[0] =
        IN("wait /env/lib/python3.10/threading.py:655;wait_for_layer_load /env/vllm_ascend/pool_worker.py:28");
    expect_hang(2, "waiting for a lock");
}

Test(hangs, the_stacks_outlast_the_job_and_the_aggregator) {
    train();
    played.rank[7].stacks[0] = SIM_IN_LOADER;
    expect_hang(7, "data loader");
    live_rig_restart();
    play_seconds(40);
    cr_expect_eq(played_finding()->rank, 7);
    play_cancel();
    live_rig_restart();
    g_autofree char *report = live_rig_report("j", (ReportChoice){.attempt = 1});
    cr_expect(strstr(report, "Job j hung: it made no progress for 8") && strstr(report, "\"activity\":\"data-loader\""),
              "%s", report);
}

Test(hangs, a_restart_keeps_the_hang_with_its_attempt_and_may_take_long_to_start) {
    train();
    played.rank[7].stacks[0] = SIM_IN_LOADER;
    expect_hang(7, "data loader");
    play_restart();
    play_seconds(120);
    train();
    const AttemptSummary *attempts = (const AttemptSummary *)(void *)played_report()->attempts->data;
    cr_assert_eq(played_report()->attempts->len, 2);
    cr_expect(attempts[0].state == VERDICT_SUSPECTED && attempts[1].state == VERDICT_HEALTHY, "%s",
              attempts[0].summary);
}

Test(hangs, a_job_that_is_cancelled_in_a_pause_did_not_hang) {
    train();
    played.rank[0].stacks[0] = IN_CHECKPOINT;
    play_seconds(60);
    play_cancel();
    cr_expect_eq(played_report()->state, VERDICT_CANCELLED);
}
