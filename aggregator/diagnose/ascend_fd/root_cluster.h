// ascend-fd's Root_Cluster: the findings and the attempt, told in its terms.
#pragma once

#include "aggregator/diagnose/rules/precedence.h"

void root_cluster_fill(Report *report, const Attempt *attempt, const Findings *findings);
