// Reads the built-in faults from data/. docs/dev/extending.md describes the format.
#pragma once

#include "common/catalog/entry.h"

bool builtin_read(EntrySet *set, GError **error);
