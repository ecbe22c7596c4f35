// An alert's JSON in plain words, for chats, the journal and fdctl. The text is untrusted: whoever shows it makes it
// safe.
#pragma once

#include "common/json.h"

// "FIRING", "WARNING", "UPDATED", "ACKNOWLEDGED" or "RESOLVED".
const char *alert_state(const cJSON *alert);
// "FIRING 3fa9c1d204: confirmed, drain-node".
char *alert_headline(const cJSON *alert);
// "worker-0 device-2, worker-1".
char *alert_devices(const cJSON *alert);
// The first `most`, and how many more there are: "worker-0 device-2 (rank 2, pid 4242) and 3 more".
char *alert_culprits(const cJSON *alert, int most);

typedef struct {
    const char *label; // such as "Owner: "; may be empty
    char *value;
    bool is_link; // to the aggregator, with nothing unescaped from a job in it
} AlertLine;

// AlertLine: all that is known and that the headline does not say.
GArray *alert_lines(const cJSON *alert);
