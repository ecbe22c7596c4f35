// What is broken, as opposed to where the fault showed.
#pragma once

typedef enum {
    BLAME_UNKNOWN,
    BLAME_DEVICE,
    BLAME_NETWORK,
    BLAME_NODE,
    BLAME_JOB,
} Blame;

// The name in reports and alerts, such as "device".
const char *blame_name(Blame blame);
// BLAME_UNKNOWN for any other text.
Blame blame_from_name(const char *name);
