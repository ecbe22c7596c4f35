// The stated limits. Past one of these the programs refuse or cut, say so, and go on with the rest.
#pragma once

enum {
    LIMIT_LINE_BYTES = 64 * 1024,
    LIMIT_KEY_LOG_BYTES = 1900,
    LIMIT_BATCH_BYTES = 1024 * 1024,
    LIMIT_HTTP_BODY_BYTES = 1024 * 1024,
    LIMIT_PROCESS_EVENTS = 10000,
    LIMIT_REPEAT_GAP_S = 60, // repeats of a line that are at most this far apart are one event
    LIMIT_SPOOL_BYTES = 512 * 1024 * 1024,
    LIMIT_NODES = 16384,
    LIMIT_JOB_RANKS = 262144,
    LIMIT_STACK_FRAMES = 128,   // the innermost
    LIMIT_STACK_PROCESSES = 64, // of one job on one node
    LIMIT_SAMPLE_S = 300,
    LIMIT_JSON_DEPTH = 64,
    LIMIT_CATALOG_BYTES = 32 * 1024 * 1024,
    LIMIT_DOCUMENT_MIB = 512, // a collected file that is not a log, and so is held in memory
    LIMIT_ARCHIVE_DOCUMENTS_MIB = 2048,
    LIMIT_ARCHIVE_NESTING = 5,
    LIMIT_ARCHIVE_MEMBERS = 1000000,
    // An archive may unpack to this much, plus LIMIT_ARCHIVE_RATIO times its own size.
    LIMIT_ARCHIVE_BASE_MIB = 512,
    LIMIT_ARCHIVE_RATIO = 200,
};
