// The result of a node's check: what was found under each topic, and what that comes to.
#pragma once

#include "common/phrase.h"
#include "proto/check.pb-c.h"

typedef Fd__CheckReading__Topic CheckTopic;
#define TOPIC(name) FD__CHECK_READING__TOPIC__##name

// In rising order of what a topic's line must say.
typedef enum {
    REMARK_NOT_OFFERED, // there is nothing to read, and the check can pass without it
    REMARK_WARNING,
    REMARK_UNREAD, // the check cannot pass without it
    REMARK_FAULT,
} RemarkKind;

typedef struct {
    CheckTopic topic;
    RemarkKind kind;
    int device, pid;           // -1 where there is none
    const char *code;          // of the catalogue, or NULL
    const char *text, *advice; // phrases; the second may be NULL
} CheckRemark;

// `remarks` are CheckRemark, of `pool`. `read` counts, by topic, the devices on which it was read.
cJSON *check_result_new(const char *node, Pool *pool, const GArray *remarks, const unsigned *read);
// One without any reading. `reason` is a phrase of `pool`, which may be NULL.
cJSON *check_result_unchecked(const char *node, const Pool *pool, const char *reason);
