// Exit statuses of all three programs.
#pragma once

enum {
    EXIT_DONE = 0, // whatever was found
    EXIT_FAILED = 1,
    EXIT_USAGE = 2,
    EXIT_FAULT_FOUND = 3, // only with --fail-on-fault, and from a check of a node
};
