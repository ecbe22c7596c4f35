// What a line of Python calls, where that call has no frame of its own.
#pragma once

#include "common/event.h"
#include "common/span.h"

// Of line `number`, from 1, of a file's text. UNREAD if it has no such line.
Fd__Stack__Call source_line_call(Span source, int number);
