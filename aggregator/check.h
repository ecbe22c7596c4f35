// fd-aggregator --check
#pragma once

#include "aggregator/setup.h"

// Prints a line for each thing that the settings name, with the remedy where it fails. Changes nothing.
// Returns whether the aggregator could start.
bool check_setup(const Setup *setup);
