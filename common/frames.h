// What a Python frame says about a rank. Frames are known by their function and the end of their path.
#pragma once

#include <stdbool.h>

#include "proto/progress.pb-c.h"

typedef enum {
    FRAME_PLAIN,

    // These say something only as the innermost frame.
    FRAME_COLLECTIVE,
    FRAME_DEVICE_WAIT,
    FRAME_OPAQUE, // other threads do the work, and may be waiting
    FRAME_LOCK,
    FRAME_HOST_CALL, // a socket, a child process or a file
    FRAME_ACTOR_LOOP,

    // These say something wherever they are.
    FRAME_PAIRWISE, // a send or a receive, as between pipeline stages
    FRAME_LOADER,
    FRAME_CHECKPOINT,
    FRAME_COMPILING,
    FRAME_EVALUATION,
    FRAME_RL_PHASE,
    FRAME_START_UP,
    FRAME_IDLE,
} FrameKind;

FrameKind frame_kind(const Fd__Frame *frame);

// In falling order of how likely the job's owner wrote it.
typedef enum { AUTHOR_JOB, AUTHOR_PACKAGE, AUTHOR_RUNTIME } FrameAuthor;

FrameAuthor frame_author(const Fd__Frame *frame);
// The place of the frame to show for a stack: the innermost of the job's own code, else of a package, else the first.
unsigned frames_own(const Fd__Frame *const *frames, unsigned count);
