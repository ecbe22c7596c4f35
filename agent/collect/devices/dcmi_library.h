// Calls into libdcmi.so. Any of them may hang or crash, so only the child process makes them.
#pragma once

#include "agent/parse/tools/dcmi_answer.h"

// `on_event` is called on one of the library's threads, once DCMI_SUBSCRIPTION has been answered.
void dcmi_library_set_up(const char *path, void (*on_event)(const DcmiAnswer *event));
// Fills in the answer to its own question. DCMI_DEVICES loads the library, and must be answered before any other is
// asked; the others may be asked from several threads.
void dcmi_library_ask(DcmiAnswer *answer);
