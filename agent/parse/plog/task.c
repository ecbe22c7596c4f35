// Failures while a collective runs: the blocks of HCCL's exception handler, and the runtime's timeouts.
#include "agent/parse/plog/rules.h"

static Fd__Wait wait_of(Fd__Wait__Kind kind, PlogRecord *record) {
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = kind;
    wait.tag = record_keep(record, field(record->message, "tag["));
    return wait;
}

static bool is_transfer(Span task_type) {
    static const char *const words[] = {"Memcpy", "Reduce", "REDUCE", "SDMA", "RDMASend"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        if (span_has(task_type, words[i]))
            return true;
    return false;
}

// `remote` is a rank, "local" or 4294967295, or absent.
static void emit_awaiting(PlogRecord *record, Fd__Wait *wait, Span remote, bool with_text) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = span_id(remote);
    wait->peer = peer.rank >= 0 ? &peer : NULL;
    wait->local = remote.len && peer.rank < 0;
    (with_text ? record_emit_with_text : record_emit)(record, FD__EVENT__FACT_WAIT, wait);
    wait->peer = NULL;
}

static void parse_aicpu_base(PlogRecord *record) {
    Fd__Wait wait = wait_of(FD__WAIT__KIND__AICPU_TASK, record);
    wait.rank = span_id(field_plain(record->message, "localRank:"));
    wait.copy_failed = is_transfer(field_plain(record->message, "type:"));
    // The other lines describe streams that were merely unfinished; only this form is the task that failed.
    wait.copy_failed &= span_has(record->message, "[AICPU]");
    emit_awaiting(record, &wait, field_plain(record->message, "remoteRank:"), true);
}

static void parse_base(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Span text = record->message;
    if (span_has(text, "sqid:")) {
        parse_aicpu_base(record);
        return;
    }
    bool continues = span_has(text, "context base information");
    Fd__Wait wait = wait_of(continues ? FD__WAIT__KIND__TASK_DETAIL : FD__WAIT__KIND__TASK, record);
    wait.index = span_int(field(text, "index["), -1);
    wait.copy_failed = is_transfer(field(text, "taskType[|taskType:["));
    record_emit_self(record, NULL, span_id(field(text, "deviceID:[")));
    emit_awaiting(record, &wait, SPAN_NONE, !continues);
}

static void parse_para(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Fd__Wait wait = wait_of(FD__WAIT__KIND__TASK_DETAIL, record);
    emit_awaiting(record, &wait, field(record->message, "remote rank:["), false);
}

// In AICPU mode rankId holds two numbers: the writer's own and the awaited one.
static void parse_group(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Span text = record->message;
    Fd__Wait wait = wait_of(FD__WAIT__KIND__TASK_DETAIL, record);
    Span ranks = span_trim(field(text, "rankId[|localRank["));
    wait.comm = record_keep(record, field(text, "group:["));
    wait.size = span_id(field(text, "rankSize["));
    wait.rank = span_id(ranks);
    Span remote = field(text, "peerRankId[|remoteRank[");
    remote = remote.at ? remote : span_after(ranks, " ");
    emit_awaiting(record, &wait, span_id(remote) >= 0 ? remote : SPAN_NONE, false);
}

static void parse_operator(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Span text = record->message;
    Fd__Wait wait = wait_of(FD__WAIT__KIND__TASK_DETAIL, record);
    if (span_has(text, "information is tag:")) {
        wait.tag = record_keep(record, field_plain(text, "tag:"));
        wait.comm = record_keep(record, field_plain(text, "group:"));
        wait.index = span_int(field_plain(text, "opIndex:"), span_int(field_plain(text, "opExecIdx:"), -1));
        wait.count = span_int(field_plain(text, "count:"), -1);
    } else {
        wait.comm = record_keep(record, field(text, "commId["));
        wait.tag = *wait.tag ? wait.tag : record_keep(record, field(text, "opType["));
        wait.index = span_int(field(text, "index[|opIndex["), -1);
        wait.count = span_int(field(text, "count["), -1);
        wait.data_type = record_keep(record, field(text, "dataType["));
        record_emit_self(record, NULL, span_id(field(text, "deviceId[|deviceId:[")));
    }
    emit_awaiting(record, &wait, SPAN_NONE, false);
}

// An event wait is one stream waiting for another on the same device.
static void parse_runtime_wait(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Span text = record->message;
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__RUNTIME;
    wait.local = span_has(text, "event wait") || span_has(text, "EVENT_WAIT");
    if (!wait.local && !span_has(text, "min(default)"))
        wait.timeout_s = MAX(span_id(field_plain(text, "timeout=")), span_id(field_plain(text, "timeout:")));
    record_emit_with_text(record, FD__EVENT__FACT_WAIT, &wait);
}

#define BLOCK(keyword, parse)                                                                                          \
    { keyword, parse, .level = RULE_BLOCK_LINE }
#define TASK(keyword, parse)                                                                                           \
    { keyword, parse, .level = RULE_ERROR_ONLY }

const PlogRule plog_task_rules[] = {
    BLOCK("base information is", parse_base),
    BLOCK(" op information is", parse_base),
    BLOCK("para information is", parse_para),
    BLOCK("groupRank information is", parse_group),
    BLOCK("group information is", parse_group),
    BLOCK("opData information is", parse_operator),
    BLOCK("headOpCounter[", parse_operator),

    TASK("fftsplus task timeout occurred", parse_runtime_wait),
    TASK("wait timeout occurred during task execution", parse_runtime_wait),
    TASK("Notify wait execution failed", parse_runtime_wait),
    TASK("Notify wait execute failed", parse_runtime_wait),
    TASK("wait task timeout", parse_runtime_wait),
    TASK("(EVENT_WAIT)", parse_runtime_wait),
    // HCCL's own kernels in AIV mode.
    TASK("kernel_name=aiv_", parse_runtime_wait),
    {0},
};
