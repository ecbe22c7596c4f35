// Goes through the known causes of low bandwidth between servers, from what their agents have reported.
#pragma once

#include "aggregator/diagnose/bandwidth/check.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "common/event.h"

typedef struct Survey Survey;

Survey *survey_new(void);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

// A node that takes part, even if nothing is known about it.
void survey_add_node(Survey *survey, const char *name);
// Takes settings, ports, the starts and exits of processes, and port traffic. The newest value of a setting counts.
void survey_add(Survey *survey, const Fd__Event *event);

// Every Check, in a fixed order.
GPtrArray *survey_check(const Survey *survey, const SlowThresholds *thresholds);
