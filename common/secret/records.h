// Masks every string of an event or of a JSON text.
#pragma once

#include "common/event.h"
#include "common/span.h"

// A masked copy for event_free, or NULL if there is nothing to mask.
Fd__Event *secret_mask_event(const Fd__Event *event);
// Unpacks and masks an event, with the allocator of a pool. NULL if the bytes are not an event.
const Fd__Event *secret_unpack_event(ProtobufCAllocator *pool, ProtobufCBinaryData bytes);

// A copy in which only the strings with a secret differ, or NULL if there are none.
char *secret_mask_json(Span json);
