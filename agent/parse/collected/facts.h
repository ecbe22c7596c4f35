// What the readers of collected files share in making events.
#pragma once

#include "agent/parse/origin.h"
#include "common/json.h"

// A pid, rank or device number, written as a number or a string; -1 for anything else.
int facts_id(const cJSON *object, const char *key);
int facts_id_of(const char *text);

// Emits nothing for a value that is NULL or empty.
void facts_emit_setting(const LogOrigin *origin, const char *name, const char *value, EventSink sink);
void facts_emit_gap(const LogOrigin *origin, const char *reason, EventSink sink);

// The origin of what a cleaned file says about one process. Free with log_origin_free.
LogOrigin *facts_process_origin(const LogOrigin *file, int pid);

G_DEFINE_AUTOPTR_CLEANUP_FUNC(LogOrigin, log_origin_free)
