// Lines that say that ranks disagree: on an operator's parameters, on versions, on TLS or on the rank table.
#include "agent/parse/plog/rules.h"
#include "common/each.h"
#include "common/language.h"

static Fd__Mismatch mismatch_of(const PlogRule *rule, const char *about) {
    Fd__Mismatch mismatch = FD__MISMATCH__INIT;
    mismatch.kind = (Fd__Mismatch__Kind)rule->kind;
    mismatch.field = EVENT_STRING(about);
    return mismatch;
}

static void emit_both_values(PlogRecord *record, const PlogRule *rule, Span what) {
    if (!what.at)
        return;
    Fd__Mismatch mismatch = mismatch_of(rule, record_keep(record, what));
    mismatch.local = record_keep(record, field(record->message, "local["));
    mismatch.remote = record_keep(record, field(record->message, "remote["));
    record_emit_with_text(record, FD__EVENT__FACT_MISMATCH, &mismatch);
}

static void parse_failed_check(PlogRecord *record, const PlogRule *rule) {
    emit_both_values(record, rule, span_before(span_after(record->message, rule->keyword), " check fail"));
}

// Ascend 950: "<category> mismatch: [<name>], local[..], remote[..]", and the same without a name for versions.
static void parse_a5_check(PlogRecord *record, const PlogRule *rule) {
    emit_both_values(record, rule, rule->name ? span_of(rule->name) : field(record->message, "mismatch: ["));
}

static void parse_versions(PlogRecord *record, const PlogRule *rule) {
    Span text = record->message;
    Fd__Mismatch mismatch = mismatch_of(rule, record_keep(record, span_before(span_after(text, "Inconsistent "), ".")));
    Span remote = span_trim(span_after(text, ", while the remote"));
    remote.len -= remote.len && remote.at[remote.len - 1] == '.';
    mismatch.local = record_keep(record, span_before(span_after(text, "The local"), ", while the remote"));
    mismatch.remote = record_keep(record, remote);
    record_emit_with_text(record, FD__EVENT__FACT_MISMATCH, &mismatch);
}

// "local(node[10.0.0.11/0] optype[..] ...); remote(node[..] optype[..] ...)"
static void parse_operator_check(PlogRecord *record, const PlogRule *rule) {
    Span local = span_before(span_after(record->message, "local("), "); remote(");
    Span remote = span_before(span_after(record->message, "remote("), ")");
    Fd__Peer peer = record_peer(record, field(remote, "node["));
    Fd__Mismatch mismatch = mismatch_of(rule, "operator");
    mismatch.local = record_keep(record, span_after(local, "] "));
    mismatch.remote = record_keep(record, span_after(remote, "] "));
    mismatch.peer = &peer;
    record_emit_with_text(record, FD__EVENT__FACT_MISMATCH, &mismatch);
}

static void emit_odd_ranks(PlogRecord *record, Fd__Mismatch *mismatch, const GPtrArray *peers) {
    mismatch->odd = (Fd__Peer **)peers->pdata;
    mismatch->n_odd = peers->len;
    record_emit_with_text(record, FD__EVENT__FACT_MISMATCH, mismatch);
}

// "[10.0.0.11/0,1,2];[10.0.0.12/9];" holds ranks, not device ids.
static GPtrArray *read_tls_list(PlogRecord *record, const char *heading) {
    GPtrArray *peers = g_ptr_array_new_with_free_func(g_free);
    Span list = span_after(record->message, heading);
    Span before_next = span_before(list, "rankList");
    list = before_next.at ? before_next : list;
    for (Span entry; span_split(&list, ';', &entry);) {
        entry = span_before(span_after(entry, "["), "]");
        Fd__Peer peer = FD__PEER__INIT;
        peer.server = record_address(record, span_before(entry, "/"));
        g_autoptr(GArray) ranks = field_ranks(span_after(entry, "/"));
        EACH_IN_ARRAY (int32_t, rank, ranks) {
            peer.rank = *rank;
            g_ptr_array_add(peers, g_memdup2(&peer, sizeof peer));
        }
    }
    return peers;
}

// The line's own "Value" is the state of fewer servers, which cannot tell the ranks of one server apart. Counting
// ranks can, but only while the record is whole.
static void parse_tls(PlogRecord *record, const PlogRule *rule) {
    g_autoptr(GPtrArray) enabled = read_tls_list(record, "for enabled tls:");
    g_autoptr(GPtrArray) disabled = read_tls_list(record, "for disabled tls:");
    bool countable = span_has(record->message, "for query failure") && enabled->len != disabled->len;
    bool odd_is_on = countable ? enabled->len < disabled->len : span_has(record->message, "Value Enable");
    Fd__Mismatch mismatch = mismatch_of(rule, N_("TLS switch"));
    mismatch.local = EVENT_STRING(odd_is_on ? "1" : "0");
    mismatch.remote = EVENT_STRING(odd_is_on ? "0" : "1");
    emit_odd_ranks(record, &mismatch, odd_is_on ? enabled : disabled);
}

static void parse_rank_table_check(PlogRecord *record, const PlogRule *rule) {
    g_autoptr(GPtrArray) peers = g_ptr_array_new_with_free_func(g_free);
    Span rest = record->message;
    for (Span value; (value = field(rest, "rankId[|rank[")).at; rest = span_skip(rest, (size_t)(value.at - rest.at))) {
        Fd__Peer peer = FD__PEER__INIT;
        peer.rank = span_id(value);
        g_ptr_array_add(peers, g_memdup2(&peer, sizeof peer));
    }
    Fd__Mismatch mismatch = mismatch_of(rule, rule->name);
    emit_odd_ranks(record, &mismatch, peers);
}

static void parse_super_pod(PlogRecord *record, const PlogRule *rule) {
    Fd__Mismatch mismatch = mismatch_of(rule, N_("physical super pod"));
    mismatch.local = record_keep(record, field(record->message, "phySuperPodId["));
    record_emit_with_text(record, FD__EVENT__FACT_MISMATCH, &mismatch);
}

#define MISMATCH(keyword, parse, about, label)                                                                         \
    { keyword, parse, FD__MISMATCH__KIND__##about, RULE_ERROR_ONLY, label }

const PlogRule plog_mismatch_rules[] = {
    MISMATCH("CMD information ", parse_failed_check, PARAMETER, NULL),
    MISMATCH("]CRC for ", parse_failed_check, PARAMETER, NULL),
    MISMATCH("]CRC check ", parse_failed_check, PARAMETER, NULL),
    MISMATCH("::CompareCheckFrameV2] ", parse_a5_check, PARAMETER, NULL),
    MISMATCH("CANN version mismatch: local[", parse_a5_check, VERSION, "CANN version"),
    MISMATCH("check opinfo inconsistent", parse_operator_check, PARAMETER, NULL),
    MISMATCH("Versions. The local", parse_versions, VERSION, NULL),
    MISMATCH("for config \"tls\" is invalid", parse_tls, TLS, NULL),
    MISMATCH("device ip family[", parse_rank_table_check, RANK_TABLE, "IP family in the rank table"),
    MISMATCH("devices have same superDeviceId[", parse_rank_table_check, RANK_TABLE,
             "super device id in the rank table"),
    MISMATCH("local rank information: nicType[VNIC_TYPE", parse_super_pod, SUPER_POD, NULL),
    {0},
};
