// What a console and py-spy print about a running job, through to the engine's state.
#include "agent/parse/progress/step_counter.h"
#include "agent/parse/stacks/source_line.h"
#include "agent/parse/stacks/stack_table.h"
#include "aggregator/diagnose/progress/pace.h"
#include "aggregator/diagnose/progress/stack_state.h"
#include "common/walltime.h"
#include "tests/fuzz/harness.h"

static void add_to_pace(const Fd__Event *event, void *pace) {
    pace_add(pace, event);
    pace_view(pace);
}

static void read_console(Span bytes) {
    enum { PIECE_BYTES = 200 };
    g_autoptr(Pace) pace = pace_new();
    LogOrigin origin = LOG_ORIGIN_INIT;
    g_autoptr(StepCounter) counter = step_counter_new(&origin, (EventSink){add_to_pace, pace});
    for (int64_t now_us = US_PER_S; bytes.len; bytes = span_skip(bytes, PIECE_BYTES), now_us += 3 * US_PER_S)
        step_counter_feed(counter, (Span){bytes.at, MIN(bytes.len, PIECE_BYTES)}, false, now_us);
    step_counter_flush(counter, INT64_MAX);
}

static void read_stacks(Span bytes, Fd__Stacks__Purpose purpose) {
    g_autoptr(Pool) pool = pool_new();
    StackTable *table = stack_table_new(pool, purpose);
    SpyReading reading = (purpose == FD__STACKS__PURPOSE__SAMPLE ? py_spy_read_samples : py_spy_read_dump)(pool, bytes);
    stack_table_add_reading(table, stack_table_add_process(table, "p", 1), &reading, NULL, NULL);
    Fd__Event event = FD__EVENT__INIT;
    event.time_us = 1;
    event.fact_case = FD__EVENT__FACT_STACKS;
    event.stacks = stack_table_finish(table, 1, 0);
    StackState *state = stack_state_new();
    stack_state_add(state, &event);
    stack_state_free(state);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Span bytes = {(const char *)data, size};
    read_console(bytes);
    read_stacks(bytes, FD__STACKS__PURPOSE__STALL);
    read_stacks(bytes, FD__STACKS__PURPOSE__SAMPLE);
    source_line_call(bytes, 2);
    return 0;
}
