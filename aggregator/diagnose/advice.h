// Makes the advice of a report's findings and faults ready to paste, with the real node, device, pid and address.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/report.h"

void advice_fill_in(Report *report, const Attempt *attempt);
