// What /proc says that a thread is doing. Reading it neither stops nor wakes the thread.
#pragma once

#include "common/event.h"

typedef struct {
    Fd__ProcessStacks__State state;
    Fd__ProcessStacks__SystemCall system_call;
    char mount[128];                    // empty unless it waits for a file
    uint64_t wakes;                     // so far, as are the next two
    uint64_t read_bytes, written_bytes; // of the whole process
} ThreadState;

// `thread` is the id in the process's own pid namespace, or -1 for the main thread.
ThreadState thread_state_read(int host_pid, int thread);
// Whether it has a thread of torch_npu's task queue.
bool process_uses_npu_queue(int host_pid);
