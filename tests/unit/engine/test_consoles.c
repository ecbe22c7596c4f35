// Ranks of PyTorch jobs that fail in Python: what they print, and the order in which they then leave.
#include <signal.h>

#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(consoles);

#define BUG "ValueError: sample has 4097 tokens"
#define CLOSED "RuntimeError: [third_party/gloo/gloo/transport/tcp/pair.cc:547] Connection closed by peer [10.0.0.2]:81"
#define IN_THE_JOB " This is an error in the job, not in the hardware."
#define RAISED " raised " BUG "." IN_THE_JOB

enum { RANKS = 8 };

static void start_job(double at) {
    for (int rank = 0; rank < RANKS; rank++)
        start_under_launcher(rank, at, RANKS);
}

static void train(void) {
    start_job(0);
    launch(RANKS, RANKS, 1);
}

static void train_without_launcher(void) {
    for (int rank = 0; rank < RANKS; rank++)
        start_worker(rank, 0);
    launch(RANKS, RANKS, 1);
}

static void print_traceback(int node, double at, const char *prefix, const char *function, const char *exception) {
    print(node, at,
          "%sTraceback (most recent call last):\n%s  File \"/job/train.py\", line 9, in %s\n%s    step()\n%s%s\n",
          prefix, prefix, function, prefix, prefix, exception);
}

static void raise_in(int rank, double at, const char *exception) {
    g_autofree char *prefix = g_strdup_printf("[rank%d]: ", rank);
    print_traceback(rank / 4, at, prefix, "<module>", exception);
}

static void cut_off_all_but(int culprit, double at) {
    for (int rank = 0; rank < RANKS; rank++) {
        if (rank != culprit) {
            raise_in(rank, at + rank * 0.01, CLOSED);
            exit_rank(rank, at + 0.5 + rank * 0.05, 1, 0);
        }
    }
}

static void stop_all_but(int spared, double at) {
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != spared)
            exit_rank(rank, at, -1, SIGTERM);
}

static void report_failure(int rank, double at, int code) {
    print(rank / 4, at,
          "E0304 05:00:00.000000 7 api.py:984] failed (exitcode: %d) local_rank: %d (pid: %d) of binary: python\n",
          code, rank % 4, 100 + rank);
}

static const Finding *expect(double now, VerdictState state, const char *summary) {
    const Report *report = diagnose(now);
    cr_expect_str_eq(report->summary, summary);
    cr_expect_eq(report->state, state, "%s: %s", verdict_state_name(report->state), report->summary);
    return only_finding(report);
}

static const char *first_fault(const Report *report) {
    const GPtrArray *faults = report->faults;
    return faults->len ? ((const RankedFault *)faults->pdata[0])->code : "";
}

Test(consoles, the_verdict_has_the_rank_the_exception_and_the_console) {
    train();
    raise_in(6, 100, BUG);
    exit_rank(6, 100.5, 1, 0);
    cut_off_all_but(6, 100.4);
    const Finding *finding = expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
    cr_expect(finding->action == ACTION_FIX_JOB && finding->blame == BLAME_JOB);
    cr_expect(finding->rank == 6 && g_array_index(finding->places, Place, 0).pid == 5006);
    cr_expect(g_str_has_prefix(finding->advice, "The traceback is in /job/train.log on n1. "), "%s", finding->advice);
    const Report *report = diagnose(0);
    cr_expect_str_eq(report->job_name, "llama");
    cr_expect_str_eq(report->owner, "research");
    cr_expect_eq(report->processes->len, RANKS);
    cr_expect_str_eq(report->propagation->code, "AISW_TRACEBACK_ValueError");
}

Test(consoles, what_a_rank_said_outranks_the_order_of_exits) {
    train();
    close_communicators(6, 100);
    cut_off_all_but(6, 100.01);
    cr_expect(only_finding(diagnose(104))->tentative);
    raise_in(6, 105, BUG);
    exit_rank(6, 105.5, 1, 0);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_rank_that_raised_has_failed_even_if_it_never_exits) {
    train();
    raise_in(6, 100, BUG);
    print(0, 100.1, "step 11 loss 0.3\nstep 12 loss 0.2\n");
    cr_expect_not(expect(101, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED)->tentative);
    expect(9000, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
    stop_all_but(-1, 9001);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, ranks_that_all_close_their_communicators_have_not_ended_well_after_an_exception) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    for (int rank = 0; rank < RANKS; rank++)
        close_communicators(rank, rank == 6 ? 100 : 100.1);
    raise_in(6, 103, BUG);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_rank_that_is_stopped_while_it_cleans_up_is_known_by_closing_first) {
    train();
    close_communicators(6, 100);
    close_communicators(7, 100.02);
    for (int rank = 0; rank < 6; rank++) {
        raise_in(rank, 100.03, CLOSED);
        exit_rank(rank, 100.5, 1, 0);
    }
    exit_rank(6, 100.6, -1, SIGTERM);
    exit_rank(7, 100.6, -1, SIGTERM);
    expect(0, VERDICT_SUSPECTED,
           "Rank 6 (n1 device-2) closed its communicators in mid-run, and the other ranks then lost their connection "
           "to it.");
}

Test(consoles, an_exception_that_a_rank_logs_before_it_cleans_up_is_shown) {
    train();
    print_traceback(1, 99.9, "", "main", BUG);
    close_communicators(6, 100);
    cut_off_all_but(6, 100.03);
    exit_rank(6, 101, -1, SIGTERM);
    const Finding *finding =
        expect(0, VERDICT_SUSPECTED,
               "Rank 6 (n1 device-2) closed its communicators in mid-run, and the other ranks then lost their "
               "connection to it. Just before, a process on its node logged: " BUG);
    cr_expect_null(strstr(finding->advice, "log the exception"), "%s", finding->advice);
    cr_expect_eq(diagnose(0)->notes->len, 0);
}

#define EXITED_WITH_3 "n1 device-2 exited with status 3 while the other ranks were still running."

Test(consoles, an_exception_that_a_rank_logs_before_it_exits_is_shown) {
    train();
    print_traceback(1, 99.9, "[default2]:", "main", BUG);
    exit_rank(6, 100, 3, 0);
    cut_off_all_but(6, 100.03);
    expect(0, VERDICT_CONFIRMED, EXITED_WITH_3 " Just before, it logged: " BUG);
}

Test(consoles, an_exception_of_long_ago_or_of_another_rank_explains_no_exit) {
    train();
    print_traceback(1, 80, "", "main", BUG);
    print_traceback(0, 99.9, "", "main", BUG);
    print_traceback(1, 99.9, "[default1]:", "main", "KeyError: 'lr'");
    exit_rank(6, 100, 3, 0);
    stop_all_but(6, 100.5);
    expect(0, VERDICT_CONFIRMED, EXITED_WITH_3);
}

Test(consoles, ranks_that_exit_before_they_open_a_device_are_named_by_number) {
    start_job(0);
    exit_rank(4, 1, 2, 0);
    exit_rank(5, 1.1, 2, 0);
    expect(60, VERDICT_CONFIRMED,
           "Rank 4 (n1) and 1 more rank exited with status 2 while the other ranks were still running.");
}

Test(consoles, of_several_silent_ranks_none_is_blamed) {
    train();
    for (int rank = 0; rank < RANKS; rank++) {
        bool is_silent = rank == 1 || rank == 6;
        if (!is_silent)
            raise_in(rank, 100, CLOSED);
        exit_rank(rank, is_silent ? 100.7 : 100.5, is_silent ? -1 : 1, is_silent ? SIGTERM : 0);
    }
    const Finding *finding =
        expect(0, VERDICT_UNDETERMINED, "6 ranks lost a peer, and n0 device-1 and n1 device-2 reported nothing.");
    cr_expect_eq(finding->places->len, 0);
}

Test(consoles, the_one_rank_that_lost_no_peer_is_suspected) {
    train();
    cut_off_all_but(2, 100);
    exit_rank(2, 101, -1, SIGTERM);
    expect(0, VERDICT_SUSPECTED, "Rank 2 (n0 device-2) is the only rank that did not report losing a peer.");
}

Test(consoles, a_rank_that_exits_with_0_in_mid_run) {
    train();
    exit_rank(5, 100.2, 0, 0);
    cut_off_all_but(5, 100);
    expect(0, VERDICT_CONFIRMED, "Rank 5 (n1 device-1) exited with status 0 while the other ranks still needed it.");
}

Test(consoles, a_rank_that_goes_on_after_the_rest_have_finished) {
    train();
    for (int rank = 0; rank < RANKS - 1; rank++)
        exit_rank(rank, 100, 0, 0);
    cr_expect_eq(diagnose(110)->state, VERDICT_HEALTHY);
    raise_in(7, 120, CLOSED);
    exit_rank(7, 120.5, 1, 0);
    expect(0, VERDICT_SUSPECTED, "Rank 7 (n1 device-3) still communicated after 7 ranks had exited with status 0.");
}

Test(consoles, a_kill_that_is_reported_after_its_victims_exits) {
    train();
    cut_off_all_but(5, 100);
    exit_rank(5, 103, -1, SIGKILL);
    expect(0, VERDICT_CONFIRMED, "n1 device-1 ended on signal 9 (Killed) while the other ranks were still running.");
}

Test(consoles, an_unknown_exception_just_after_a_kill_is_its_consequence) {
    train();
    exit_rank(5, 100.05, -1, SIGKILL);
    raise_in(2, 100, "LookupError: the ring is broken");
    exit_rank(2, 100.8, 1, 0);
    expect(0, VERDICT_CONFIRMED, "n1 device-1 ended on signal 9 (Killed) while the other ranks were still running.");
}

Test(consoles, of_two_kinds_of_exception_at_once_the_rare_one_is_suspected) {
    train();
    for (int rank = 0; rank < 5; rank++)
        raise_in(rank, 100, "LookupError: the ring is broken");
    raise_in(6, 100.2, BUG);
    expect(102, VERDICT_SUSPECTED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, one_bug_on_every_rank_is_one_finding) {
    train();
    for (int rank = 0; rank < RANKS; rank++)
        raise_in(rank, 100 + rank * 0.1, BUG);
    expect(102, VERDICT_CONFIRMED, "Rank 0 (n0 device-0) and 7 more ranks" RAISED);
}

Test(consoles, a_victim_that_fails_again_while_cleaning_up_is_still_a_victim) {
    train();
    print(0, 100,
          "[rank1]: Traceback (most recent call last):\n[rank1]:   File \"t.py\", line 1, in <module>\n[rank1]: " CLOSED
          "\n\n[rank1]: During handling of the above exception, another exception occurred:\n\n"
          "[rank1]: Traceback (most recent call last):\n[rank1]:   File \"t.py\", line 3, in <module>\n"
          "[rank1]: KeyError: 'step'\n");
    exit_rank(1, 100.5, 1, 0);
    raise_in(6, 104, BUG);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_rank_that_dies_at_import_fails_the_job) {
    start_job(0);
    print_traceback(1, 0.2, "", "<module>", "ImportError: libspindle.so.1: wrong ELF class");
    exit_rank(5, 0.3, 1, 0);
    report_failure(5, 0.4, 1);
    stop_all_but(5, 0.4);
    const Finding *finding =
        expect(0, VERDICT_CONFIRMED, "Rank 5 (n1) raised ImportError: libspindle.so.1: wrong ELF class." IN_THE_JOB);
    cr_expect_str_eq(g_array_index(finding->places, Place, 0).node, "n1");
    cr_expect_eq(diagnose(0)->ranks, RANKS);
}

Test(consoles, tracebacks_without_a_rank_blame_none_if_a_victim_may_have_left_first) {
    train();
    print_traceback(1, 100, "", "<module>", CLOSED);
    print_traceback(1, 100.1, "", "<module>", BUG);
    exit_rank(4, 100.5, 1, 0);
    stop_all_but(4, 100.6);
    const Finding *finding = expect(0, VERDICT_SUSPECTED, "A process on n1" RAISED);
    cr_expect_str_eq(g_array_index(finding->places, Place, 0).name, "n1");
}

Test(consoles, tracebacks_without_a_rank_go_to_the_exits_in_their_order) {
    train();
    print_traceback(1, 100, "", "<module>", BUG);
    print_traceback(1, 100.4, "", "<module>", CLOSED);
    exit_rank(6, 100.5, 1, 0);
    exit_rank(4, 100.9, 1, 0);
    expect(0, VERDICT_SUSPECTED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_known_cause_stays_when_its_rank_exits) {
    train();
    print_traceback(1, 100, "", "<module>", "RuntimeError: DataLoader worker (pid 912) is killed by signal: Killed.");
    exit_rank(6, 100.5, 1, 0);
    const Finding *finding = expect(
        0, VERDICT_CONFIRMED,
        "Rank 6 (n1 device-2) failed: Data loader worker died or stalled. The exception was RuntimeError: DataLoader "
        "worker (pid 912) is killed by signal: Killed. Nothing shows the hardware to be at fault.");
    cr_expect_str_eq(finding->code, "FD_LOADER_WORKER");
}

Test(consoles, a_caught_exception_is_at_most_a_note) {
    train();
    print_traceback(1, 50, "", "<module>", BUG);
    print_traceback(1, 60, "", "try_batch", "RuntimeError: NPU out of memory. Tried to allocate 2 GiB");
    const Report *report = diagnose(70);
    cr_expect_eq(report->state, VERDICT_HEALTHY, "%s", report->summary);
    cr_expect_str_eq(first_fault(report), "");
    cr_assert_eq(report->notes->len, 2);
    cr_expect_str_eq(report->notes->pdata[0], "An exception was printed on n1 and did not end the job: " BUG);

    exit_rank(5, 71, 0, 0);
    cut_off_all_but(5, 71);
    cr_expect_str_eq(first_fault(diagnose(0)), "FD_PEER_DISCONNECTED");
}

static void fail_at_exit_barrier(int node, double at, const char *exception) {
    const char *prefix = "E0304 05:00:00.000000 7 site-packages/torch/distributed/elastic/agent/server/api.py:992] ";
    print(node, at, "%sError waiting on exit barrier. Elapsed: 0.01 seconds\n", prefix);
    print_traceback(node, at, prefix, "_exit_barrier", exception);
}

static void expect_no_fault(const Report *report) {
    cr_expect_eq(report->state, VERDICT_HEALTHY, "%s", report->summary);
    cr_expect_str_eq(first_fault(report), "");
}

Test(consoles, a_launcher_may_lose_its_store_after_a_clean_end) {
    train();
    for (int rank = 0; rank < RANKS; rank++)
        exit_rank(rank, 60, 0, 0);
    fail_at_exit_barrier(1, 60.1, "torch.distributed.DistNetworkError: Failed to recv, got 0 bytes.");
    expect_no_fault(diagnose(0));
}

Test(consoles, a_launcher_may_give_up_on_a_rank_that_saves_a_checkpoint) {
    train();
    for (int rank = 1; rank < RANKS; rank++) {
        close_communicators(rank, 59);
        exit_rank(rank, 60, 0, 0);
    }
    close_communicators(0, 59);
    fail_at_exit_barrier(1, 360,
                         "torch.distributed.DistStoreError: wait timeout after 300000ms, keys: /terminal_state");
    cr_expect_eq(diagnose(400)->state, VERDICT_HEALTHY);
    exit_rank(0, 500, 0, 0);
    expect_no_fault(diagnose(0));
}

Test(consoles, pytorchs_logger_repeats_its_prefix_on_each_line_of_a_traceback) {
    train();
    print_traceback(1, 50, "[rank5]:E0304 05:00:00.000000 105 torch/_dynamo/convert_frame.py:17] [0/0] ", "step", BUG);
    const Report *report = diagnose(70);
    expect_no_fault(report);
    cr_assert_eq(report->notes->len, 1);
    cr_expect(strstr(report->notes->pdata[0], "did not end the job: " BUG));
}

Test(consoles, a_program_that_a_rank_runs_may_fail_alone) {
    train();
    print_traceback(1, 50, "", "<module>", BUG);
    print(1, 50,
          "Traceback (most recent call last):\n  File \"e.py\", line 1, in <module>\nKeyError: 'k'\n"
          "[ERROR] 2026-03-04-05:00:00 (PID:900, Device:-1, RankID:6) ERR99999 UNKNOWN applicaiton exception\n");
    cr_expect_eq(diagnose(70)->state, VERDICT_HEALTHY, "%s", diagnose(70)->summary);
}

Test(consoles, a_cancelled_job_has_no_fault_even_if_a_victim_leaves_first) {
    train();
    print(0, 100, "W0304 05:00:00.000000 7 api.py:739] Received 15 death signal, shutting down workers\n");
    raise_in(6, 100.1, CLOSED);
    exit_rank(6, 100.2, 1, 0);
    stop_all_but(6, 100.5);
    print_traceback(0, 101, "", "<module>",
                    "torch.distributed.elastic.multiprocessing.api.SignalException: Process 7 got signal: 15");
    const Report *report = diagnose(0);
    cr_expect_eq(report->state, VERDICT_CANCELLED, "%s", report->summary);
    cr_expect_str_eq(first_fault(report), "");
}

Test(consoles, one_rank_that_is_terminated_is_no_cancellation) {
    train();
    exit_rank(6, 100, -1, SIGTERM);
    report_failure(6, 100.1, -SIGTERM);
    stop_all_but(6, 100.1);
    expect(0, VERDICT_CONFIRMED,
           "n1 device-2 ended on signal 15 (Terminated) while the other ranks were still running.");
}

Test(consoles, with_no_console_the_first_exit_is_in_doubt_if_another_rank_had_begun_to_leave) {
    train();
    close_communicators(6, 100);
    exit_rank(2, 100.5, 1, 0);
    stop_all_but(2, 100.6);
    cr_expect_neq(diagnose(0)->state, VERDICT_CONFIRMED);
}

Test(consoles, each_node_restarts_in_its_own_time) {
    train();
    raise_in(6, 100, BUG);
    for (int rank = 4; rank < RANKS; rank++) {
        exit_rank(rank, 100.5, rank == 6 ? 1 : -1, rank == 6 ? 0 : SIGTERM);
        start_under_launcher(rank, 100.6, RANKS);
    }
    for (int rank = 0; rank < 4; rank++)
        raise_in(rank, 100.8, CLOSED);
    cr_expect_eq(diagnose(101)->state, VERDICT_HEALTHY, "%s", diagnose(101)->summary);
    for (int rank = 0; rank < 4; rank++) {
        exit_rank(rank, 101.3, 1, 0);
        start_under_launcher(rank, 101.4, RANKS);
    }
    const Report *report = diagnose(103);
    cr_expect_eq(report->state, VERDICT_HEALTHY, "%s", report->summary);
    cr_expect_str_eq(first_fault(report), "");
    cr_assert_eq(report->attempts->len, 2);
    cr_expect_str_eq(g_array_index(report->attempts, AttemptSummary, 0).summary, "Rank 6 (n1 device-2)" RAISED);
    cr_expect_eq(report->ranks, RANKS);
}

Test(consoles, a_launchers_report_at_the_moment_of_the_restart_fails_no_new_attempt) {
    train();
    for (int rank = 0; rank < RANKS; rank++) {
        exit_rank(rank, 100.5, rank == 6 ? 1 : -1, rank == 6 ? 0 : SIGTERM);
        start_under_launcher(rank, 100.6, RANKS);
    }
    print(1, 100.7, "failed (exitcode: 1) local_rank: 2 (pid: 99) of binary: python\n");
    cr_expect_eq(diagnose(103)->state, VERDICT_HEALTHY, "%s", diagnose(103)->summary);
    for (int rank = 0; rank < RANKS; rank++)
        exit_rank(rank, 104, 0, 0);
    cr_expect_eq(diagnose(0)->state, VERDICT_HEALTHY, "%s", diagnose(0)->summary);
}

Test(consoles, a_crash_loop_without_any_plog_has_an_attempt_for_each_start) {
    for (int attempt = 0; attempt < 3; attempt++) {
        start_job(attempt * 2);
        print_traceback(0, attempt * 2 + 1, "", "<module>", BUG);
        exit_rank(1, attempt * 2 + 1.1, 1, 0);
        stop_all_but(1, attempt * 2 + 1.2);
    }
    expect(0, VERDICT_CONFIRMED, "Rank 1 (n0)" RAISED);
    cr_expect_eq(diagnose(0)->attempts->len, 3);
}

Test(consoles, one_console_may_hold_the_lines_of_every_node) {
    train();
    print_traceback(0, 100, "0: [rank6]: ", "<module>", BUG);
    expect(102, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, the_host_before_a_line_says_whose_device_it_names) {
    train_without_launcher();
    print(0, 100, "n1.example.org: RuntimeError: NPU out of memory. Tried to allocate 2 GiB (NPU 2; 60 GiB total;\n");
    cr_expect_str_eq(g_array_index(only_finding(diagnose(102))->places, Place, 0).name, "n1 device-2");
}

Test(consoles, a_device_of_an_unknown_host_is_not_taken_for_a_local_one) {
    train_without_launcher();
    print(0, 100,
          "10.9.9.9: RuntimeError: NPU out of memory. Tried to allocate 2 GiB (NPU 2; 60 GiB total capacity;\n");
    cr_expect_eq(only_finding(diagnose(102))->places->len, 0, "%s", diagnose(102)->summary);
}

Test(consoles, ray_names_the_process_whose_task_failed) {
    train_without_launcher();
    print(0, 100,
          "Traceback (most recent call last):\n  File \"main.py\", line 1, in <module>\n    ray.get(task)\n"
          "ray.exceptions.RayTaskError(ValueError): ray::Runner.run() (pid=77, ip=10.1.0.1, actor_id=a1)\n"
          "  File \"runner.py\", line 1, in run\n"
          "ray.exceptions.RayTaskError(ValueError): ray::Worker.update() (pid=106, ip=10.1.0.2, actor_id=b2)\n"
          "  File \"worker.py\", line 1, in update\n" BUG "\n");
    expect(102, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_worker_of_a_service_logs_its_exception_and_is_then_stopped) {
    train_without_launcher();
    print_traceback(1, 100, "(Worker_TP2 pid=106) ERROR 03-04 05:00:00 [executor.py:596] ", "busy_loop", BUG);
    stop_all_but(-1, 104);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, spawn_names_its_child_by_index) {
    train_without_launcher();
    print(1, 100,
          "Traceback (most recent call last):\n  File \"main.py\", line 1, in <module>\n"
          "torch.multiprocessing.spawn.ProcessRaisedException: \n\n-- Process 2 terminated with the following error:\n"
          "Traceback (most recent call last):\n  File \"spawn.py\", line 1, in _wrap\n    fn(i)\n" BUG "\n\n");
    expect(102, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, torchruns_table_has_the_traceback_of_a_rank_whose_output_went_elsewhere) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    print(1, 100,
          "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n=====\ntrain.py FAILED\n-----\n"
          "Root Cause (first observed failure):\n[0]:\n  time      : 2026-03-04_05:00:00\n  host      : n1\n"
          "  rank      : 6 (local_rank: 2)\n  exitcode  : 1 (pid: 106)\n  error_file: /tmp/error.json\n"
          "  traceback : Traceback (most recent call last):\n    File \"errors.py\", line 3, in wrapper\n"
          "      return f()\n  " BUG "\n  \n=====\n");
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
    cr_expect_str_eq(first_fault(diagnose(0)), "AISW_TRACEBACK_ValueError");
}

Test(consoles, in_collected_logs_the_launcher_names_a_killed_rank) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    report_failure(6, 100, -SIGKILL);
    raise_in(1, 100, CLOSED);
    report_failure(1, 101, 1);
    expect(0, VERDICT_SUSPECTED, "n1 device-2 ended on signal 9 (Killed), as its launcher reports.");
}

Test(consoles, a_console_alone_gives_the_rank_and_no_device) {
    scripted_job_without_job_id();
    print_traceback(1, 100, "", "<module>", BUG);
    print(1, 101,
          "E0304 05:00:00.000000 7 api.py:984] failed (exitcode: 1) local_rank: 2 (pid: 106) of binary: python\n"
          "  rank      : 6 (local_rank: 2)\n  exitcode  : 1 (pid: 106)\n");
    const Finding *finding = expect(0, VERDICT_SUSPECTED, "Rank 6 (n1)" RAISED);
    cr_expect(finding->rank == 6 && finding->places->len == 0);
}

Test(consoles, the_exception_with_which_spawn_reports_a_kill_is_not_the_ranks) {
    train_without_launcher();
    exit_rank(6, 100, -1, SIGKILL);
    stop_all_but(6, 100.1);
    print_traceback(1, 100.2, "", "<module>",
                    "torch.multiprocessing.spawn.ProcessExitedException: process 2 terminated with signal SIGKILL");
    expect(0, VERDICT_CONFIRMED, "n1 device-2 ended on signal 9 (Killed) while the other ranks were still running.");
}

Test(consoles, a_traceback_without_a_rank_explains_an_abort_on_the_way_out) {
    train();
    print_traceback(1, 100, "", "<module>", BUG);
    exit_rank(6, 100.5, -1, SIGABRT);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_console_alone_shows_a_cancellation) {
    scripted_job_without_job_id();
    print(0, 100, "W0304 05:00:00.000000 7 api.py:739] Received 15 death signal, shutting down workers\n");
    cr_expect_eq(diagnose(0)->state, VERDICT_CANCELLED);
}

Test(consoles, a_worker_that_fails_before_it_has_a_rank_is_no_cancellation) {
    for (int rank = 0; rank < RANKS; rank++) {
        start_worker(rank, 0);
        if (rank != 6)
            info(rank, 1,
                 "Entry-HcclCommInitRootInfoConfigInner:ranks[8], rank[%d], rootinfo: host ip[s0] port[60000] "
                 "nicDeploy[1] identifier[world], deviceLogicId[%d]",
                 rank, rank % 4);
    }
    exit_rank(6, 2, 1, 0);
    stop_all_but(6, 2.1);
    expect(0, VERDICT_CONFIRMED, "n1 device-2 exited with status 1 while the other ranks were still running.");
}

Test(consoles, a_program_that_never_says_who_it_is_can_still_fail) {
    start_worker(0, 0);
    print_traceback(0, 5, "", "<module>", BUG);
    exit_rank(0, 5.5, 1, 0);
    cr_expect(g_str_has_suffix(diagnose(0)->summary, RAISED), "%s", diagnose(0)->summary);
}

Test(consoles, a_helper_that_is_stopped_fails_no_program) {
    start_worker(0, 0);
    start_worker(1, 1);
    exit_rank(1, 5, -1, SIGTERM);
    exit_rank(0, 5.5, 0, 0);
    cr_expect_str_eq(diagnose(0)->summary, "The job ended cleanly.");
}

static void collect_a_clean_run(double at) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, at);
    for (int rank = 0; rank < RANKS; rank++)
        close_communicators(rank, at + 600);
}

Test(consoles, an_earlier_run_in_the_same_console_blames_no_rank_of_this_one) {
    collect_a_clean_run(3600);
    raise_in(6, 100, BUG);
    print(1, 100,
          "E0304 05:00:00.000000 7 api.py:984] failed (exitcode: 1) local_rank: 2 (pid: 66) of binary: python\n");
    print(1, 200, "W0304 05:00:00.000000 7 api.py:739] Received 15 death signal, shutting down workers\n");
    cr_expect_str_eq(diagnose(0)->summary, "The job ended cleanly.");
}

Test(consoles, in_collected_logs_too_a_helper_may_fail_alone) {
    collect_a_clean_run(1);
    print(1, 50,
          "Traceback (most recent call last):\n  File \"e.py\", line 1, in <module>\nKeyError: 'k'\n"
          "[ERROR] 2026-03-04-05:00:00 (PID:900, Device:0, RankID:6) ERR99999 UNKNOWN applicaiton exception\n");
    cr_expect_str_eq(diagnose(0)->summary, "The job ended cleanly.");
}

Test(consoles, closed_communicators_are_no_clean_end_if_the_launcher_reports_a_failure) {
    collect_a_clean_run(1);
    print_traceback(1, 601, "", "<module>", BUG);
    print(1, 602, "[ERROR] [launch.py:325:sigkill_handler] ['python', 'train.py'] exits with return code = 1\n");
    cr_expect_geq(diagnose(0)->state, VERDICT_UNDETERMINED);
}

Test(consoles, an_exception_after_a_kill_that_the_launcher_reports_is_its_consequence) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    report_failure(6, 100, -SIGKILL);
    raise_in(1, 110, "LookupError: the ring is broken");
    expect(0, VERDICT_SUSPECTED, "n1 device-2 ended on signal 9 (Killed), as its launcher reports.");
}

Test(consoles, an_exception_about_a_connection_blames_no_rank_by_itself) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    raise_in(1, 100, "BrokenPipeError: [Errno 32] Broken pipe");
    cr_expect_eq(diagnose(0)->state, VERDICT_UNDETERMINED, "%s", diagnose(0)->summary);
}

Test(consoles, torchruns_own_exception_is_no_ranks) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    report_failure(6, 100, -SIGKILL);
    print_traceback(
        1, 100, "", "<module>",
        "torch.distributed.elastic.multiprocessing.errors.ChildFailedError: \n=====\n[0]:\n  host      : n1\n"
        "  rank      : 6 (local_rank: 2)\n  exitcode  : -9 (pid: 106)\n  error_file: <N/A>");
    expect(0, VERDICT_SUSPECTED, "n1 device-2 ended on signal 9 (Killed), as its launcher reports.");
}

Test(consoles, an_exception_just_above_a_cancellation_is_no_consequence_of_it) {
    scripted_job_without_job_id();
    launch(RANKS, RANKS, 1);
    print(0, 99.9, "W0304 05:00:00.000000 7 api.py:739] Received 15 death signal, shutting down workers\n");
    raise_in(6, 100, BUG);
    print(1, 100, "W0304 05:00:00.000000 7 api.py:739] Received 15 death signal, shutting down workers\n");
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_traceback_may_begin_on_the_line_of_a_progress_bar) {
    train();
    print(0, 100, "\r 8%%|#   | 4/50 [00:04<00:46]\r10%%|#   | 5/50 [00:05<00:45]%s",
          "[rank0]: Traceback (most recent call last):\n[rank0]:   File \"t.py\", line 1, in <module>\n[rank0]: " BUG
          "\n");
    expect(102, VERDICT_CONFIRMED, "Rank 0 (n0 device-0)" RAISED);
}

Test(consoles, an_unknown_exception_about_the_npu_is_not_blamed_on_the_job) {
    train();
    raise_in(6, 100, "RuntimeError: aclrtSpindle failed");
    const Finding *finding =
        expect(102, VERDICT_SUSPECTED, "Rank 6 (n1 device-2) raised RuntimeError: aclrtSpindle failed.");
    cr_expect(finding->action == ACTION_INVESTIGATE && finding->blame == BLAME_UNKNOWN);
}

Test(consoles, a_traceback_is_not_that_of_a_rank_that_closed_down_long_after) {
    collect_a_clean_run(1);
    raise_in(6, 100, BUG);
    cr_expect_str_eq(diagnose(0)->summary, "The job ended cleanly.");
}

Test(consoles, a_mismatch_that_the_job_outlived_hides_no_later_bug) {
    train();
    fail(2, 10, "[RankConsistencyCheckerV2::CompareCheckFrameV2] env mismatch: [HCCL_BUFFSIZE], local[1], remote[2].");
    raise_in(6, 9000, BUG);
    exit_rank(6, 9000.5, 1, 0);
    cut_off_all_but(6, 9000.6);
    expect(0, VERDICT_CONFIRMED, "Rank 6 (n1 device-2)" RAISED);
}

Test(consoles, a_fault_of_the_hosts_memory_is_not_put_on_the_killed_ranks_device) {
    train();
    log_in_kernel(1, 100, "RAS: begin to process userspace SEA exception addr 0x2041000");
    exit_rank(6, 100.5, -1, SIGKILL);
    cut_off_all_but(6, 100.6);
    const Finding *finding = only_finding(diagnose(0));
    cr_expect(finding->action == ACTION_DRAIN_NODE && finding->blame == BLAME_NODE, "%s", finding->summary);
}

Test(consoles, a_warning_is_listed_beside_a_failure_and_not_without_one) {
    train();
    warn_of_optics(6, 50);
    cr_expect_str_eq(first_fault(diagnose(60)), "");
    exit_rank(6, 100, -1, SIGKILL);
    cr_expect_str_eq(first_fault(diagnose(0)), "Comp_Network_Custom_08");
}
