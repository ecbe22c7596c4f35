// HCCL says in up to four lines that one communicator is ready, mostly with the same facts. These would be a third of
// all that is kept of a healthy job, so a line that adds nothing is left out.
#pragma once

#include "common/event.h"

enum { COMM_FACTS = 5, WRITER_FACTS = 5 };

// What one writer has said, as hashes. It starts as all zeros.
typedef struct {
    uint64_t of_comm[COMM_FACTS]; // about the communicator that it is making
    uint64_t of_writer[WRITER_FACTS];
    int thread;
    int64_t ready_us; // when that communicator was ready; 0 until then
} StatedIdentity;

// Takes every event of the writer, in order. Returns whether this one can be left out.
bool identity_is_restated(StatedIdentity *stated, const Fd__Event *event);
