// From the bytes of one batch to the fleet.
#pragma once

#include "aggregator/core.h"
#include "aggregator/serve/trust.h"
#include "proto/wire.pb-c.h"

typedef struct {
    Fd__Ack__Status status;
    uint64_t sequence;
    char *message; // of a refusal; the caller frees it
} Receipt;

// Takes any bytes. Needs an open transaction, and STORED holds only once that is committed.
Receipt batch_take(Core *core, const Trust *trust, const void *bytes, size_t size);
