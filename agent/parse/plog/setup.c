// Failures while the members of a new communicator look for their root, and while two ranks set up a link.
#include "agent/parse/plog/rules.h"

enum { MOST_CELLS = 12 };

// For lines that say only that the writer gave up, and perhaps after how long.
static void parse_bare_wait(PlogRecord *record, const PlogRule *rule) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.timeout_s = span_id(field(record->message, "timeout["));
    record_emit_with_text(record, FD__EVENT__FACT_WAIT, &wait);
}

static void emit_ranks(PlogRecord *record, const PlogRule *rule, Span list) {
    g_autoptr(GArray) ranks = field_ranks(list);
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.ranks = (int32_t *)(void *)ranks->data;
    wait.n_ranks = ranks->len;
    record_emit_with_text(record, FD__EVENT__FACT_WAIT, &wait);
}

static void parse_connected(PlogRecord *record, const PlogRule *rule) {
    emit_ranks(record, rule, span_after(record->message, "]: "));
}

static void parse_missing(PlogRecord *record, const PlogRule *rule) {
    Span text = span_after(record->message, "fault_info[");
    // In a record that was cut before its list, the first bracket is that of the fault's type.
    if (!text.at && span_has(record->message, "fault_type["))
        return;
    Span list = span_after(text.at ? text : span_after(record->message, rule->keyword), "[");
    // The record may be cut in the middle of a number.
    while (list.len && g_ascii_isdigit(list.at[list.len - 1]))
        list.len--;
    emit_ranks(record, rule, span_until(list, "]"));
}

static void parse_root_count(PlogRecord *record, const PlogRule *rule) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.count = span_id(field(record->message, "connected num is ["));
    wait.size = span_id(field(record->message, "rankNum is ["));
    record_emit(record, FD__EVENT__FACT_WAIT, &wait);
}

static void emit_link(PlogRecord *record, const PlogRule *rule, Fd__Peer *origin, Fd__Peer *peer) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = (Fd__Wait__Kind)rule->kind;
    wait.origin = origin;
    wait.peer = peer;
    wait.tag = record_keep(record, field(record->message, "tag["));
    record_emit_with_text(record, FD__EVENT__FACT_WAIT, &wait);
}

static size_t split_row(Span text, Span cells[MOST_CELLS]) {
    size_t count = 0;
    for (Span rest = span_after(text, "|"), cell; count < MOST_CELLS && span_split(&rest, '|', &cell);)
        cells[count++] = span_trim(cell);
    return count;
}

// "10.1.1.3(3)"
static bool read_end(PlogRecord *record, Span cell, Fd__Peer *end) {
    end->address = record_address(record, span_before(cell, "("));
    end->rank = span_id(span_after(cell, "("));
    return end->rank >= 0;
}

// The destination comes first; newer tables put its port before the source. No row of the 2023 table was at
// hand: its rows are read if they have the later tables' layout.
static void parse_table_row(PlogRecord *record, const PlogRule *rule) {
    Span cells[MOST_CELLS];
    Fd__Peer source = FD__PEER__INIT, destination = FD__PEER__INIT;
    if (split_row(record->message, cells) >= 4 && read_end(record, cells[0], &destination) &&
        (read_end(record, cells[1], &source) || read_end(record, cells[2], &source)))
        emit_link(record, rule, &source, &destination);
}

// A5's table starts with the local side.
static void parse_channel_row(PlogRecord *record, const PlogRule *rule) {
    Span cells[MOST_CELLS];
    if (split_row(record->message, cells) < 7 || span_has(record->message, "ChannelStatus::READY"))
        return;
    Fd__Peer local = FD__PEER__INIT, remote = FD__PEER__INIT;
    local.rank = span_id(cells[1]);
    local.address = record_address(record, cells[2]);
    remote.rank = span_id(cells[3]);
    remote.address = record_address(record, cells[4]);
    emit_link(record, rule, &local, &remote);
}

static void parse_probe(PlogRecord *record, const PlogRule *rule) {
    Span source_text = span_after(record->message, "srcRank (server ");
    Span target_text = span_before(span_after(record->message, "dstRank (server "), ")");
    Fd__Peer source = FD__PEER__INIT, target = FD__PEER__INIT;
    source.server = record_address(record, span_until(source_text, ","));
    source.device = span_id(span_after(source_text, "device ID"));
    target.server = record_address(record, span_until(target_text, ","));
    Span list = field(target_text, "device ID [");
    g_autoptr(GArray) devices = field_ranks(list.at ? list : span_after(target_text, "device ID"));
    for (unsigned i = 0; i < devices->len; i++) {
        target.device = g_array_index(devices, int32_t, i);
        emit_link(record, rule, &source, &target);
    }
}

static void parse_early_probe(PlogRecord *record, const PlogRule *rule) {
    Fd__Peer source = record_peer(record, field(record->message, "srcRank["));
    Fd__Peer target = record_peer(record, field(record->message, "destRank["));
    emit_link(record, rule, &source, &target);
}

// The "IpAddr" fields hold server ids, not device addresses.
static void parse_transport(PlogRecord *record, const PlogRule *rule) {
    Fd__Peer self = record_peer(record, field(record->message, "localIpAddr["));
    Fd__Peer peer = record_peer(record, field(record->message, "remoteIpAddr[|remote_ip_addr["));
    record_emit_self(record, &self, -1);
    self.rank = span_id(field(record->message, "localUserrank["));
    peer.rank = span_id(field(record->message, "remoteUserrank["));
    emit_link(record, rule, &self, &peer);
}

static void parse_p2p(PlogRecord *record, const PlogRule *rule) {
    Span text = record->message;
    Fd__Peer self = FD__PEER__INIT, peer = FD__PEER__INIT;
    self.device = span_id(field(text, "src devicePhyId["));
    record_emit_self(record, &self, span_id(span_after(text, "local logicDevid:")));
    Span remote = field(text, "dst devicePhyId[");
    peer.device = span_id(remote.at ? remote : span_after(text, "remote physic id:"));
    emit_link(record, rule, NULL, &peer);
}

static void parse_failed_operator(PlogRecord *record, const PlogRule *rule) {
    emit_link(record, rule, NULL, NULL);
}

#define WAIT(keyword, parse, wait_kind)                                                                                \
    { keyword, parse, FD__WAIT__KIND__##wait_kind, .level = RULE_ERROR_ONLY }

const PlogRule plog_setup_rules[] = {
    WAIT("topo exchange server get socket timeout", parse_bare_wait, ROOT_TIMEOUT),
    WAIT("total connected num is [", parse_root_count, ROOT_TIMEOUT),
    WAIT("need connect rankNum is [", parse_root_count, ROOT_TIMEOUT),
    WAIT("connected rankinfo[LINE", parse_connected, CONNECTED_RANKS),
    WAIT("failed to connect rankList:", parse_missing, MISSING_RANKS),
    WAIT("GetRankBasicInfo from ", parse_missing, MISSING_RANKS),
    WAIT("TopoDetect ERROR occur", parse_missing, MISSING_RANKS),
    WAIT("from fdhandle failed", parse_bare_wait, NO_ANSWER),
    WAIT("topo exchange agent get socket timeout", parse_bare_wait, ROOT_UNREACHABLE),
    WAIT("TopoExchangeAgent: connect server[", parse_bare_wait, ROOT_UNREACHABLE),

    WAIT("wait socket establish timeout", parse_bare_wait, LINK),
    WAIT("Wait links establish completed failed", parse_bare_wait, LINK),
    WAIT("the connection failure between this device and", parse_bare_wait, LINK),
    WAIT("[Wait][AllClientSocketEstab", parse_bare_wait, LINK),
    WAIT("channel connect timeout after", parse_bare_wait, LINK),
    WAIT("This node detects no exception event", parse_bare_wait, LINK),
    WAIT("Alloc transports failed", parse_failed_operator, LINK),

    WAIT(" time out", parse_table_row, LINK),
    WAIT(" no connect", parse_table_row, LINK),
    WAIT(" connecting", parse_table_row, LINK),
    WAIT(" connect failed", parse_table_row, LINK),
    WAIT("ChannelStatus::", parse_channel_row, LINK),

    WAIT("detects that srcRank", parse_probe, PROBE),
    WAIT("DETECT EVENT[", parse_early_probe, PROBE),
    WAIT("Transport init error!", parse_transport, TRANSPORT),
    WAIT("connected p2p timeout", parse_p2p, LINK),
    WAIT("Wait Enable P2P Failed", parse_p2p, LINK),

    WAIT("[Recv][RaSocket]", parse_bare_wait, SOCKET),
    WAIT("get rasocket timeout", parse_bare_wait, SOCKET),
    WAIT("transport create fail in thread", parse_bare_wait, SOCKET),
    // A heartbeat link that cannot be made does not fail the job.
    {"establish rank[", .level = RULE_HARMLESS},
    {0},
};
