// The sink that is always there: the aggregator's own log.
#pragma once

#include "common/json.h"

// With the alert's keys as fields if standard error is the journal, else as a line of the log.
void journal_write(const cJSON *alert);
