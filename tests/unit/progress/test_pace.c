// The pace that is learnt from a console's lines.
#include <criterion/criterion.h>

#include "agent/parse/progress/step_counter.h"
#include "aggregator/diagnose/progress/pace.h"
#include "common/walltime.h"

static Pace *pace;
static StepCounter *counter;
static const LogOrigin origin = LOG_ORIGIN_INIT;
static int64_t now_us = 1800000000 * US_PER_S;
static int step;

static void add_twice(const Fd__Event *event, G_GNUC_UNUSED void *user) {
    pace_add(pace, event);
    pace_add(pace, event);
}

static void begin(void) {
    pace = pace_new();
    counter = step_counter_new(&origin, (EventSink){add_twice, NULL});
}

static void end(void) {
    step_counter_free(counter);
    pace_free(pace);
}

TestSuite(pace, .init = begin, .fini = end);

static void print_after(double seconds, const char *format, int number) {
    g_autofree char *line = g_strdup_printf(format, number);
    now_us += (int64_t)(seconds * US_PER_S);
    step_counter_feed(counter, span_of(line), false, now_us);
}

static PaceView train(int steps, double step_s) {
    for (int i = 0; i < steps; i++)
        print_after(step_s, "step %d\n", ++step);
    return pace_view(pace);
}

Test(pace, an_hour_a_step_is_a_pace_like_any) {
    cr_expect_geq(train(1, 10).patience_us, 3600 * US_PER_S);
    PaceView view = train(5, 3600);
    cr_expect(view.step == 6 && view.step_us == 3600 * US_PER_S);
    cr_expect(view.patience_us > 7200 * US_PER_S && view.patience_us < 7300 * US_PER_S);
}

Test(pace, a_long_first_step_and_a_checkpoint_do_not_set_it) {
    train(1, 1);
    train(1, 170);
    cr_expect_lt(train(5, 1).patience_us, 30 * US_PER_S);
    train(60, 1);
    train(1, 300);
    PaceView view = train(6, 1);
    cr_expect(view.patience_us < 30 * US_PER_S && !view.slower_since_us && view.usual_step_us == US_PER_S);
}

Test(pace, a_slowdown_stands_for_as_long_as_it_lasts) {
    train(20, 5);
    int64_t since_us = train(3, 6.25).slower_since_us;
    cr_assert(since_us);
    PaceView view = train(400, 6.25);
    cr_expect(view.slower_since_us == since_us && view.usual_step_us == 5 * US_PER_S);
    cr_expect(view.history->len > 32 && view.history->len <= 64);
    cr_expect_not(train(3, 5).slower_since_us);
}

Test(pace, a_drift_is_a_slowdown_too) {
    train(40, 5);
    for (int i = 0; i < 200; i++)
        train(1, 5 + i * 0.005);
    cr_expect(pace_view(pace).slower_since_us);
}

Test(pace, a_larger_batch_is_none) {
    for (int i = 1; i <= 20; i++)
        print_after(i <= 10 ? 5 : 10,
                    i <= 10 ? "iteration %d/ 99 | consumed samples: 1 | global batch size: 32 |\n"
                            : "iteration %d/ 99 | consumed samples: 1 | global batch size: 64 |\n",
                    i);
    cr_expect(!pace_view(pace).slower_since_us && pace_view(pace).step_us == 10 * US_PER_S);
}

Test(pace, the_training_bar_is_told_from_those_before_and_inside_it) {
    for (int i = 1; i <= 4; i++)
        print_after(6, "\rLoading checkpoint shards: 9%%| | %d/4 [00:01<00:01]", i);
    cr_expect_not(pace_view(pace).counts_steps);
    for (int i = 1; i <= 50; i++)
        print_after(6, "\r 9%%| | %d/50 [00:01<00:01]", i);
    cr_expect(pace_view(pace).after_last_step);
    for (int i = 1; i <= 20; i++)
        print_after(6, "\r 9%%| | %d/9000 [00:01<00:01]", i);
    for (int i = 1; i <= 10; i++)
        print_after(6, "\r 9%%| | %d/80 [00:01<00:01]", i);
    PaceView view = pace_view(pace);
    cr_expect(view.step == 20 && view.total == 9000 && view.last_us == now_us && !view.after_last_step);
}

Test(pace, a_restart_begins_anew) {
    train(20, 5);
    pace_interrupt(pace, now_us + 1);
    cr_expect_not(pace_view(pace).counts_steps);
    PaceView view = train(12, 20);
    cr_expect(view.usual_step_us == 20 * US_PER_S && !view.slower_since_us);
}

Test(pace, a_stray_line_does_not_take_over_from_a_bar) {
    print_after(1, "patch applied for step %d\n", 500);
    for (int i = 1; i <= 5; i++)
        print_after(6, "\r 9%%| | %d/9000 [00:01<00:01]", i);
    cr_expect(pace_view(pace).step == 5 && pace_view(pace).patience_us < 60 * US_PER_S);
}

// With a standard deviation of `share` of the mean.
static PaceView jitter(GRand *random, double step_s, double share) {
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += g_rand_double(random);
    return train(1, step_s * (1 + share * sum));
}

Test(pace, jitter_is_no_slowdown_and_hides_no_plain_one) {
    g_autoptr(GRand) random = g_rand_new_with_seed(7);
    for (int run = 0; run < 30; run++) {
        double share = 0.05 * (1 + run % 3);
        pace_interrupt(pace, now_us + 1);
        for (int i = 0; i < 500; i++)
            cr_assert_not(jitter(random, 60, share).is_past_chance, "run %d, step %d", run, i);
        bool was_seen = false;
        for (int i = 0; i < 15; i++)
            was_seen |= jitter(random, 60 * (1 + 7 * share), share / 2).is_past_chance;
        cr_expect(was_seen, "run %d", run);
    }
}
