// Puts real values where advice has DEVICE, CARD, CHIP, PID, PEER_IP, BUS_ID, INTERFACE or JOB.
#pragma once

#include "common/phrase.h"

// Whom a piece of advice is about. Each is NULL or -1 if unknown, and its placeholder then stays.
typedef struct {
    const char *node;
    int device, pid;
    const char *card_and_chip; // as the driver gives them, such as "3 1"
    GHashTable *captured;      // the attributes of the fault's line
} AdviceSubject;

// A phrase of the pool, as `advice` is.
const char *placeholders_fill(Pool *pool, const char *advice, AdviceSubject subject);
