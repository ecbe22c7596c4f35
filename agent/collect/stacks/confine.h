// The rights with which py-spy runs. It reads the memory of processes that any user may have started.
#pragma once

#include <stdbool.h>

// For a child, between fork and exec. It keeps the rights to read processes and files, and no other capability. It
// cannot trace, signal or write to a process, nor open a socket; its memory is bounded, and it yields the processor.
// It is still root, and so could write a file that root owns.
bool confine_py_spy(void);
