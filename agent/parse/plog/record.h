// One plog record on its way through the rules, and the ways of reading values out of it.
#pragma once

#include "agent/parse/plog/hccl.h"
#include "common/arena.h"

typedef struct {
    Span message;
    Span whole;      // with its header: the text of the events that keep one
    Fd__Event stamp; // origin, time and place in the file
    EventSink sink;
    Arena *strings; // holds what record_keep makes
    char *text;     // `whole` as events carry it; NULL until one does
} Record;

typedef struct PlogRule PlogRule;

typedef enum {
    RULE_ANY_LEVEL,
    RULE_ERROR_ONLY, // HCCL also prints the line as a warning while it retries
    RULE_BLOCK_LINE, // the same, and one line of a wait block, which is never folded
    RULE_HARMLESS,   // no error, whatever its level
} RuleLevel;

// A rule runs on every record that holds its keyword.
struct PlogRule {
    const char *keyword;
    void (*parse)(Record *record, const PlogRule *rule);
    int kind; // the step, kind or status of the fact
    RuleLevel level;
    const char *name; // of a setting
};

// Each table ends with a NULL keyword.
extern const PlogRule plog_identity_rules[], plog_negotiation_rules[], plog_link_rules[], plog_mismatch_rules[],
    plog_task_rules[], plog_heartbeat_rules[], plog_lifecycle_rules[];

// The value of `key`, which ends in its opening bracket: "rank[" finds rank[3], but not localUserrank[3]. SPAN_NONE if
// the key is absent or the record was cut inside the value. Several keys, separated by '|', are tried in turn.
Span field(Span text, const char *keys);
// The value of a key written without brackets, such as "localRank:", up to the next comma.
Span field_plain(Span text, const char *key);
// An id, rank or size; -1 if absent or out of range, as 4294967295 is.
int32_t field_id(Span value);
// The ranks (int32_t) in a list such as "2,5," or "[0000000000000002],[0000000000000005];". Other entries are left out.
GArray *field_ranks(Span list);

// The text as a valid string that lives as long as the record.
char *record_keep(Record *record, Span text);
// A server id without its %interface; an IP address in its one canonical spelling; the digits of an EID.
char *record_address(Record *record, Span text);
// Reads "<server>/<physical id>", or a bare server.
Fd__Peer record_peer(Record *record, Span text);

// `fact` is the message that belongs to `kind`.
void record_emit(Record *record, Fd__Event__FactCase kind, void *fact);
// The same, with the record's text as evidence.
void record_emit_with_text(Record *record, Fd__Event__FactCase kind, void *fact);
// Tells what an error line reveals about its writer, whose identity lines may be gone. Any part may be unknown.
void record_emit_self(Record *record, const Fd__Peer *self, int32_t logical_device);

// The parser of lines that say only that the writer gave up, and perhaps after how long.
void plog_parse_bare_wait(Record *record, const PlogRule *rule);
