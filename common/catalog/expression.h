// The conditions on ascend-fd's rules, such as `src.event_code == 'X' && dest.source_device > 3`.
#pragma once

#include "common/catalog/fault.h"

bool expression_is_valid(const char *text);

// Operators apply from left to right, with no precedence. A comparison with a missing attribute is false.
bool expression_holds(const char *text, CatalogEvent cause, CatalogEvent effect);
