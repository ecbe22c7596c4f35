// py-spy's output, and the one event that it becomes.
#include <criterion/criterion.h>

#include "agent/parse/stacks/source_line.h"
#include "agent/parse/stacks/stack_table.h"
#include "common/frames.h"
#include "common/limits.h"
#include "tests/sim/silent_hangs.h"

#define FRAME(name, file) "{\"name\": \"" name "\", \"filename\": \"" file "\", \"line\": 7, \"locals\": null}"
#define THREAD(name, id, frames) "{\"thread_name\": " name ", \"os_thread_id\": " id ", \"frames\": [" frames "]}"
#define STARTED FRAME("_bootstrap", "/usr/lib/python3.10/threading.py")

static const char *innermost(const SpyReading *reading) {
    cr_assert(reading->stacks->len);
    return g_array_index(reading->stacks, SeenStack, 0).frames[0]->function;
}

Test(py_spy, the_thread_that_works_is_found) {
    const struct {
        const char *output, *function;
        int thread;
    } dumps[] = {
        {"[" THREAD("\"Thread-1\"", "9", FRAME("poll", "/job/a.py") "," STARTED) "," THREAD(
             "\"MainThread\"", "8", FRAME("step", "/job/a.py")) "]",
         "step", -1},
        {"[" THREAD("\"AsyncIO Thread: default\"", "9", FRAME("fit", "/job/a.py") "," STARTED) "," THREAD(
             "\"MainThread\"", "8", FRAME("main_loop", "/env/ray/_private/worker.py")) "]",
         "fit", 9},
        {"[" THREAD("\"AsyncIO Thread: default\"", "9",
                    STARTED) "," THREAD("\"MainThread\"", "8", FRAME("main_loop", "/env/ray/_private/worker.py")) "]",
         "main_loop", -1},
        {"[" THREAD("null", "9", FRAME("hook", "/job/a.py")) "," THREAD(
             "\"MainThread\"", "null", FRAME("_engine_run_backward", "/env/torch/autograd/graph.py")) "]",
         "hook", 9},
        {"[2026 WARN py_spy] no symbols\n[\n" THREAD("null", "null", FRAME("step", "/job/a.py")) "]\n", "step", -1},
    };
    g_autoptr(Pool) pool = pool_new();
    for (size_t i = 0; i < G_N_ELEMENTS(dumps); i++) {
        SpyReading reading = py_spy_read_dump(pool, span_of(dumps[i].output));
        cr_expect_str_eq(innermost(&reading), dumps[i].function);
        cr_expect_eq(reading.thread, dumps[i].thread, "%zu", i);
    }
}

Test(py_spy, failures_are_told_apart) {
    g_autoptr(Pool) pool = pool_new();
    cr_expect_eq(py_spy_read_dump(pool, span_of("Error: Failed to get stack traces\n")).torn, 1);
    cr_expect_eq(py_spy_read_dump(pool, span_of("Error: Failed to find python version from target process\n")).lack,
                 FD__PROCESS_STACKS__LACK__NOT_PYTHON);
    const Span others[] = {SPAN_NONE, span_of("[{\"frames\": [{\"name\": \"cut"),
                           span_of("[1, null, {\"frames\": 3}]")};
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        cr_expect_eq(py_spy_read_dump(pool, others[i]).lack, FD__PROCESS_STACKS__LACK__UNREADABLE);
}

Test(py_spy, samples_are_of_the_main_thread_and_keep_the_frames_that_matter) {
    g_autoptr(Pool) pool = pool_new();
    SpyReading reading = py_spy_read_samples(
        pool,
        span_of("py-spy> Sampling process 10 times a second for 4 seconds.\n\n"
                "thread (9): Thread-1 (poll);_bootstrap (/lib/python3.12/threading.py:3);poll (/job/a.py:2) 40\n"
                "thread (8): MainThread;<module> (/job/a.py:9);step (/job/my (new) a.py:5);wrapper (/env/torch/x.py:1);"
                "linear (/env/torch/nn/functional.py:4) 30\n"
                "thread (8): MainThread;<module> (/job/a.py:8);step (/job/my (new) a.py:5);linear "
                "(/env/torch/nn/functional.py:4) 7\n"
                "py-spy> Wrote raw flamegraph data to '/dev/stdout'. Samples: 77 Errors: 3\n"));
    StackTable *table = stack_table_new(pool, FD__STACKS__PURPOSE__SAMPLE);
    stack_table_add_reading(table, stack_table_add_process(table, "p", 8), &reading, NULL, NULL);
    const Fd__Stacks *stacks = stack_table_finish(table, 1, 0);
    cr_assert(stacks->n_stacks == 1 && stacks->stacks[0]->n_frames == 2);
    cr_expect_str_eq(stacks->frames[stacks->stacks[0]->frames[1]]->file, "/job/my (new) a.py");
    cr_expect(stacks->processes[0]->counts[0] == 37 && stacks->processes[0]->torn == 3);
}

static void add_dump(StackTable *table, Fd__ProcessStacks *process, const char *stack) {
    g_autoptr(Pool) scratch = pool_new();
    g_autofree char *dump = sim_spy_dump(stack, false);
    stack_table_add_reading(table, process, (SpyReading[]){py_spy_read_dump(scratch, span_of(dump))}, NULL, NULL);
}

Test(py_spy, equal_stacks_and_frames_are_sent_once) {
    g_autoptr(Pool) pool = pool_new();
    StackTable *table = stack_table_new(pool, FD__STACKS__PURPOSE__STALL);
    for (int rank = 0; rank < 8; rank++) {
        Fd__ProcessStacks *process = stack_table_add_process(table, pool_printf(pool, "p%d", rank), rank);
        for (int round = 0; round < 3; round++)
            add_dump(table, process, rank == 3 ? SIM_IN_LOADER : SIM_IN_ALL_REDUCE);
    }
    const Fd__Stacks *stacks = stack_table_finish(table, 1, 0);
    cr_expect(stacks->n_stacks == 2 && stacks->n_frames == 8 && stacks->n_processes == 8);
    cr_expect(stacks->processes[3]->n_stacks == 1 && stacks->processes[3]->counts[0] == 3);
}

Test(py_spy, a_huge_process_is_cut_and_leaves_room_for_the_others) {
    g_autoptr(Pool) pool = pool_new();
    StackTable *table = stack_table_new(pool, FD__STACKS__PURPOSE__STALL);
    Fd__ProcessStacks *huge = stack_table_add_process(table, "huge", 1);
    g_autofree char *long_name = g_strnfill(400, 'x');
    for (int round = 0; round < 4; round++) {
        g_autoptr(GString) stack = g_string_new("top /job/a.py:1");
        for (int i = 0; i < 2 * LIMIT_STACK_FRAMES; i++)
            g_string_append_printf(stack, ";f%d_%d%s /%s.py:1", round, i, long_name, long_name);
        add_dump(table, huge, stack->str);
    }
    add_dump(table, stack_table_add_process(table, "other", 2), SIM_IN_LOADER);
    const Fd__Stacks *stacks = stack_table_finish(table, 1, 0);
    cr_expect_lt(fd__stacks__get_packed_size(stacks), 128 * 1024);
    cr_expect(stacks->stacks[0]->n_frames == LIMIT_STACK_FRAMES && huge->torn == 2 &&
              stacks->processes[1]->n_stacks == 1);
}

Test(py_spy, a_source_line_tells_what_has_no_frame) {
    Span source = span_of("loss = total.item()\r\nwith self.cache_lock:\ntime.sleep(3)\ny = block(x)  # not .item()\n"
                          "with torch.no_grad():\nwork.wait()");
    const Fd__Stack__Call calls[] = {FD__STACK__CALL__UNREAD, FD__STACK__CALL__WAIT,  FD__STACK__CALL__LOCK,
                                     FD__STACK__CALL__SLEEP,  FD__STACK__CALL__OTHER, FD__STACK__CALL__OTHER,
                                     FD__STACK__CALL__WAIT,   FD__STACK__CALL__UNREAD};
    for (int line = 0; line < (int)G_N_ELEMENTS(calls); line++)
        cr_expect_eq(source_line_call(source, line), calls[line], "line %d", line);
}

Test(py_spy, frames_that_only_look_like_a_pause_are_none) {
    const struct {
        const char *function, *file;
        FrameKind kind;
    } frames[] = {
        {"checkpoint", "/env/torch/utils/checkpoint.py", FRAME_PLAIN},
        {"checkpoint", "/src/megatron/core/tensor_parallel/random.py", FRAME_PLAIN},
        {"_fn", "/env/torch/_dynamo/eval_frame.py", FRAME_PLAIN},
        {"__call__", "/env/torch/_inductor/output_code.py", FRAME_PLAIN},
        {"validate_sample", "/job/data.py", FRAME_PLAIN},
        {"run", "/job/mytorch/serialization.py", FRAME_PLAIN},
        {"_save_checkpoint", "/env/transformers/trainer.py", FRAME_CHECKPOINT},
        {"evaluate_and_print_results", "/src/megatron/training/training.py", FRAME_EVALUATION},
        {"compile_fx", "/env/torch/_inductor/compile_fx.py", FRAME_COMPILING},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++) {
        Fd__Frame frame = {.function = EVENT_STRING(frames[i].function), .file = EVENT_STRING(frames[i].file)};
        cr_expect_eq(frame_kind(&frame), frames[i].kind, "%s", frames[i].function);
    }
}
