// An alert's JSON in plain words, for chats, the journal and fdctl. The text is untrusted: whoever shows it makes it
// safe.
#pragma once

#include "common/json.h"
#include "common/language.h"

// Leaves the alert's sentences in one language and names that under "language". The words below are then in it too.
void alert_localize(cJSON *alert, Language language);
Language alert_language(const cJSON *alert);

// "FIRING", "WARNING", "UPDATED", "ACKNOWLEDGED" or "RESOLVED".
const char *alert_state(const cJSON *alert);
// "FIRING 3fa9c1d204: confirmed, drain-node".
char *alert_headline(const cJSON *alert);
// "worker-0 device-2, worker-1".
char *alert_devices(const cJSON *alert);
// As places_text gives them.
char *alert_culprits(const cJSON *alert, int most);
// The decisive line of its evidence.
char *alert_evidence(const cJSON *alert);

typedef struct {
    const char *label; // such as "Owner: "; may be empty
    char *value;
    bool is_link; // to the aggregator, with nothing unescaped from a job in it
} AlertLine;

// AlertLine: all that is known and that the headline does not say.
GArray *alert_lines(const cJSON *alert);
