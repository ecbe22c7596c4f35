// The parts of a finding's JSON in plain words, for tables and alerts. Each bears with missing keys, and gives an empty
// text if it has nothing to say. The text is untrusted: whoever shows it makes it safe.
#pragma once

#include "common/json.h"
#include "common/language.h"

// "the job, not the hardware".
const char *blame_text(const char *blame, Language language);

// An array of names as ranges: the first `most` of those, and how many names are left.
char *listed_names_text(const cJSON *names, int most, Language language);
// Likewise for "places". One or two get their rank and pid: "worker-0 device-2 (rank 2, pid 4242)".
char *places_text(const cJSON *places, int most, Language language);
// "rank 2, pid 4242", of any object with those keys.
char *rank_and_pid_text(const cJSON *place, Language language);

// "31 ranks waited 30 min. 32 NPUs stood idle for 31 min."
char *impact_text(const cJSON *impact, Language language);
// "worker-0 device-2 was blamed by 2 earlier jobs, last by 81234."
char *history_text(const cJSON *history, Language language);

// The line of a piece of evidence that says the most: a traceback's exception, else the one that the summary quotes,
// else all of them as one. It lacks the process, time and source file that CANN puts before a message.
char *decisive_line(const char *evidence, const char *summary);
// Makes `text` ready for one more sentence, and returns it. Chinese puts no space between them.
GString *next_sentence(GString *text, Language language);
