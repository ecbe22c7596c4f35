// Folds the stacks of a node's processes into one Stacks message, of bounded size.
#pragma once

#include "agent/parse/stacks/py_spy.h"

typedef struct StackTable StackTable;

// Says what the source line of a frame calls. It is asked once for each different innermost frame.
typedef Fd__Stack__Call (*SourceLookup)(const Fd__Frame *frame, void *user);

// It lives in `pool`, as does all that it returns.
StackTable *stack_table_new(Pool *pool, Fd__Stacks__Purpose purpose);
// The caller fills in what /proc says.
Fd__ProcessStacks *stack_table_add_process(StackTable *table, const char *process, int host_pid);
// Adds one reading of a process, and keeps nothing of it. `lookup` may be NULL. A stack for which there is no room
// counts as torn.
void stack_table_add_reading(StackTable *table, Fd__ProcessStacks *process, const SpyReading *reading,
                             SourceLookup lookup, void *user);
// Leaves it out of the message.
void stack_table_drop_process(StackTable *table, const Fd__ProcessStacks *process);
Fd__Stacks *stack_table_finish(StackTable *table, int64_t request, int64_t span_us);
