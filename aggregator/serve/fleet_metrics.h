// The metrics of the life cycle, of acting, and of the last day's failures.
#pragma once

#include "aggregator/serve/api.h"

void fleet_metrics_write(GString *text, const Api *api);
