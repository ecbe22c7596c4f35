// What the fuzz targets share.
#pragma once

#include <stdint.h>

#include "common/span.h"

// An input of the batch target is a series of: a byte that picks the node, a packed event, and this.
#define FUZZ_EVENT_END "\xfe\n\xfe"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

// Treats `content` as every one of a server's files in `names` (which ends with NULL), and takes it the whole way:
// events, diagnosis, JSON and table.
void fuzz_collected(const char *const *names, Span content);

// Writes `content` to `name` below a folder that lasts as long as the process, and returns the folder.
const char *fuzz_write(const char *name, Span content);
