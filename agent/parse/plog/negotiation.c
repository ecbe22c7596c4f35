// Failures while the members of a new communicator look for their root.
#include "agent/parse/plog/record.h"

static void emit_ranks(Record *record, const PlogRule *rule, Span list) {
    g_autoptr(GArray) ranks = field_ranks(list);
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.ranks = (int32_t *)(void *)ranks->data;
    wait.n_ranks = ranks->len;
    record_emit_with_text(record, FD__EVENT__FACT_WAIT, &wait);
}

static void parse_connected(Record *record, const PlogRule *rule) {
    emit_ranks(record, rule, span_after(record->message, "]: "));
}

static void parse_missing(Record *record, const PlogRule *rule) {
    Span text = span_after(record->message, "fault_info[");
    Span list = span_after(text.at ? text : span_after(record->message, rule->keyword), "[");
    // The record may be cut in the middle of a number.
    while (list.len && g_ascii_isdigit(list.at[list.len - 1]))
        list.len--;
    emit_ranks(record, rule, span_until(list, "]"));
}

static void parse_root_count(Record *record, const PlogRule *rule) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.count = field_id(field(record->message, "connected num is ["));
    wait.size = field_id(field(record->message, "rankNum is ["));
    record_emit(record, FD__EVENT__FACT_WAIT, &wait);
}

#define NEGOTIATION(keyword, parse, wait_kind)                                                                         \
    { keyword, parse, FD__WAIT__KIND__##wait_kind, .level = RULE_ERROR_ONLY }

const PlogRule plog_negotiation_rules[] = {
    NEGOTIATION("topo exchange server get socket timeout", plog_parse_bare_wait, ROOT_TIMEOUT),
    NEGOTIATION("total connected num is [", parse_root_count, ROOT_TIMEOUT),
    NEGOTIATION("need connect rankNum is [", parse_root_count, ROOT_TIMEOUT),
    NEGOTIATION("connected rankinfo[LINE", parse_connected, CONNECTED_RANKS),
    NEGOTIATION("failed to connect rankList:", parse_missing, MISSING_RANKS),
    NEGOTIATION("GetRankBasicInfo from ", parse_missing, MISSING_RANKS),
    NEGOTIATION("TopoDetect ERROR occur", parse_missing, MISSING_RANKS),
    NEGOTIATION("from fdhandle failed", plog_parse_bare_wait, NO_ANSWER),
    NEGOTIATION("topo exchange agent get socket timeout", plog_parse_bare_wait, ROOT_UNREACHABLE),
    NEGOTIATION("TopoExchangeAgent: connect server[", plog_parse_bare_wait, ROOT_UNREACHABLE),
    {0},
};
