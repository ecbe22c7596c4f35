// The lines in which frameworks count, and the events that a console's lines become.
#include <criterion/criterion.h>

#include "agent/parse/progress/step_counter.h"
#include "agent/parse/progress/step_line.h"
#include "common/each.h"
#include "common/walltime.h"

#define SOURCE(name) FD__PROGRESS__SOURCE__##name
#define MS INT64_C(1000)

static const struct {
    const char *line;
    Fd__Progress__Source source;
    int64_t step, total, step_us;
} counters[] = {
    {" [2026-03-02 08:00:01] iteration       17/    9000 | consumed samples:         1088 | elapsed time per iteration "
     "(ms): 812.5 | learning rate: 1.0E-05 | global batch size:    64 | lm loss: 9.1E+00 |",
     SOURCE(FRAMEWORK), 17, 9000, 812500},
    {"2026-03-02 08:00:01,308 - [mindformers/core/callback/callback.py:529] - INFO - { Epoch:[  1/  2], step:[    3/   "
     "40], "
     "loss: 8.2, per_step_time: 9321ms, lr: 0.0, overflow cond: False",
     SOURCE(FRAMEWORK), 3, 40, 9321 * MS},
    {"[INFO] 2026-03-02 08:00:01 [loss_callback.py:231] _print_log: { step:[  200/ 1000], loss:   2.5, per_step_time:  "
     "  640ms,",
     SOURCE(FRAMEWORK), 200, 1000, 640 * MS},
    {"[2026-03-02 08:00:01,120] [INFO] [logging.py:96:log_dist] [Rank 0] step=30, skipped=0, lr=[1e-05]",
     SOURCE(FRAMEWORK), 30, -1, 0},
    {"\033[36m(TaskRunner pid=811)\033[0m step:6 - actor/entropy:0.25 - training/global_step:6 - timing_s/step:2950.5 "
     "- perf/x:1",
     SOURCE(FRAMEWORK), 6, -1, 2950500 * MS},
    {"  2%|▏         | 31/1500 [01:29<1:10:01,  2.86s/it]", SOURCE(BAR), 31, 1500, 0},
    {"Train:   5%|▌         | 6/120 [8:30:34<161:08:04, 5100.32s/it]", SOURCE(BAR), 6, 120, 0},
    {"Epoch 2: 412it [03:01,  2.27it/s, loss=0.3]", SOURCE(BAR), 412, -1, 0},
    {"{\"log\":\"\\r 1%| | 1/90 [00:01<01:00]\\r 2%| | 2/90 [00:02<01:00]\\n\",\"stream\":\"stderr\"}", SOURCE(BAR), 2,
     90, 0},
    {"{'loss': 0.23, 'epoch': 0.6, 'global_step/max_steps': '40/160', 'percentage': '25.00%'}", SOURCE(PLAIN), 40, 160,
     0},
    {"epoch: 2 step: 77, loss is 3.25", SOURCE(PLAIN), 77, -1, 0},
    {"iter 20: loss 9.8, time 480.11ms", SOURCE(PLAIN), 20, -1, 0},
    {"[rank0]: Step [5/100] lr 0.1\r", SOURCE(PLAIN), 5, 100, 0},
    {"3: 2026-03-02 08:00:01 [dataloader.py:9] global_step=12 loss=1.5", SOURCE(PLAIN), 12, -1, 0},
    {"{\"step\": 9, \"loss\": 1.5}", SOURCE(PLAIN), 9, -1, 0},
    {"Loading checkpoint shards:  50%|█████     | 2/4 [00:03<00:03,  1.6s/it]", SOURCE(SIDE_WORK), 2, 4, 0},
    {"Map (num_proc=8):  10%|█ | 100/1000 [00:01<00:09, 99 examples/s]", SOURCE(SIDE_WORK), 100, 1000, 0},
    {"step 4: loss nan", SOURCE(PLAIN), 4, -1, 0},
    {"  Continuing training from global step 500", SOURCE(SIDE_WORK), 500, -1, 0},
    {"val step 4 loss 2.0", SOURCE(SIDE_WORK), 4, -1, 0},
    {"INFO 03-02 08:00:01 [loggers.py:259] Engine 000: Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: "
     "31.2 "
     "tokens/s, Running: 2 reqs, Waiting: 0 reqs",
     SOURCE(SERVER), -1, -1, 0},
};

Test(step_lines, each_framework_is_read) {
    for (size_t i = 0; i < G_N_ELEMENTS(counters); i++) {
        StepLine read = step_line_read(span_of(counters[i].line));
        cr_expect(read.has_counter && read.source == counters[i].source && read.step == counters[i].step &&
                      read.total == counters[i].total && read.step_us == counters[i].step_us,
                  "%s: %d %d %ld/%ld %ld", counters[i].line, read.has_counter, read.source, read.step, read.total,
                  read.step_us);
    }
}

Test(step_lines, settings_and_other_numbers_count_nothing) {
    const char *lines[] = {
        "  train_iters ..................................... 2000",
        "save_steps=500, max_step: 100, warmup_step 3",
        "  File \"train.py\", line 3, in step",
        "step 0.5 s, per step 12ms",
        "/data/step 5/shard",
        "Step 2/5: build the model",
        "INFO [logger.py:43] Received request cmpl-1: prompt: '[INST] Step 1: add 2 and 2', params: n=1",
        "  successfully saved checkpoint from iteration     400 to /ckpt",
        "[INFO] HCCL(2100,python3):2026-03-09-09:40:57.537.509 [ring.cc:9] [2103]step 3 of the ring",
        "Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 0.0 tokens/s, Running: 2 reqs",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        cr_expect_not(step_line_read(span_of(lines[i])).has_counter, "%s", lines[i]);
}

Test(step_lines, a_loss_that_is_not_finite) {
    const struct {
        const char *line;
        LossState loss;
    } lines[] = {
        {"{'loss': nan, 'grad_norm': nan, 'epoch': 0.1}", LOSS_NOT_FINITE},
        {"step 4 | lm loss: NAN | loss scale: 1.0", LOSS_NOT_FINITE},
        {"epoch: 1 step: 4, loss is inf", LOSS_NOT_FINITE},
        {"iteration 4/ 9 | consumed samples: 8 | loss scale: 1.0 | number of nan iterations:   1 |", LOSS_NOT_FINITE},
        {"{'loss': 2.5, 'grad_norm': nan}", LOSS_FINITE},
        {"step 4 best_loss: inf loss: 2.3 val_loss: nan", LOSS_FINITE},
        {"step 4 loss info follows", LOSS_UNSTATED},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        cr_expect_eq(step_line_read(span_of(lines[i].line)).loss, lines[i].loss, "%s", lines[i].line);
}

static GPtrArray *events;
static StepCounter *counter;
static const LogOrigin origin = LOG_ORIGIN_INIT;

static void begin(void) {
    events = event_array_new();
    counter = step_counter_new(&origin, event_array_sink(events));
}

static void end(void) {
    step_counter_free(counter);
    g_ptr_array_unref(events);
}

TestSuite(step_counter, .init = begin, .fini = end);

static int64_t at(double seconds) {
    return 1800000000 * US_PER_S + (int64_t)(seconds * US_PER_S);
}

static void print(double seconds, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    step_counter_feed(counter, span_of(text), false, at(seconds));
}

static const Fd__Event *last(void) {
    step_counter_flush(counter, INT64_MAX);
    cr_assert(events->len);
    return events->pdata[events->len - 1];
}

Test(step_counter, fast_steps_make_few_events_and_the_last_is_not_lost) {
    for (int step = 1; step <= 96; step++)
        print(step / 8.0, "step %d loss 1.0\r\n", step);
    cr_expect_eq(events->len, 3);
    step_counter_flush(counter, at(20));
    cr_assert_eq(events->len, 4);
    cr_expect(last()->progress->step == 96 && last()->time_us == at(12));
    cr_expect(last()->progress->step_us == 125 * MS && last()->progress->line_gap_us == 125 * MS);
}

Test(step_counter, a_bar_counts_before_its_line_ends_and_a_number_does_not) {
    print(0, "\r  1%%|    | 1/100 [00:01<01:39,  1.00s/it]");
    cr_expect_eq(last()->progress->step, 1);
    print(9, "\r  2%%|    | 2");
    print(9, "/100 [00:09<01:39,  9.00s/it]");
    cr_expect(last()->progress->step == 2 && last()->progress->step_us == 9 * US_PER_S);
    print(20, "\nstep 12");
    cr_expect_eq(last()->progress->step, 2);
    print(21, "34\n");
    cr_expect_eq(last()->progress->step, 1234);
}

Test(step_counter, a_repeated_step_is_no_progress_and_a_new_epoch_is) {
    print(0, "step 50\nstep 49\nstep 50\n");
    print(10, "still waiting at step 50\n");
    cr_expect_eq(last()->time_us, at(0));
    print(20, "step 1\n");
    cr_expect(last()->progress->step == 1 && !last()->progress->step_us);
}

Test(step_counter, buffered_lines_have_the_gap_of_their_bursts) {
    print(0, "step 1\nstep 2\nstep 3\n");
    print(60, "step 4\nstep 5\nstep 6\n");
    cr_expect(last()->progress->line_gap_us == 60 * US_PER_S && last()->progress->step_us == 20 * US_PER_S);
}

Test(step_counter, an_announcement_stands_until_it_is_over_or_a_step_follows) {
    print(0, "step 1\n");
    print(1, "saving checkpoint at iteration       1 to /ckpt\n");
    cr_expect_eq(last()->progress->announced, FD__ANNOUNCED__CHECKPOINT);
    print(30, "  successfully saved checkpoint from iteration       1 to /ckpt\n");
    cr_expect_eq(last()->progress->announced, FD__ANNOUNCED__NOTHING);
    print(40, "***** Running Evaluation *****\n");
    cr_expect_eq(last()->progress->announced, FD__ANNOUNCED__EVALUATION);
    print(50, "step 2\n");
    cr_expect_eq(last()->progress->announced, FD__ANNOUNCED__NOTHING);
}

Test(step_counter, nan_is_counted_until_a_finite_loss) {
    for (int step = 1; step <= 4; step++)
        print(10 * step, "\r 1%%| | %d/100 [00:01<01:39]\r{'loss': nan}\n", step);
    cr_expect(last()->progress->nan_lines == 4 && last()->progress->nan_us == 30 * US_PER_S);
    print(50, "\r 1%%| | 5/100 [00:01<01:39]\r{'loss': 0.5}\n");
    cr_expect_eq(last()->progress->nan_lines, 0);
}

Test(step_counter, endless_kinds_of_counters_make_few_events) {
    for (int i = 1; i <= 200; i++)
        print(i / 100.0, "step 1/%d\n", i);
    cr_expect_leq(events->len, 8);
}

Test(step_counter, a_request_ends_idleness_once_though_no_token_comes) {
    for (int line = 0; line < 4; line++)
        print(10 * line,
              "Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 0.0 tokens/s, Running: %d reqs\n",
              line > 0);
    cr_expect(!last()->progress->is_idle && last()->time_us == at(10));
}
