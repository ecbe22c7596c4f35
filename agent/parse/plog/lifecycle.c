// Settings, and the moments in a process's life: start, recovery, long waits and the end.
#include "agent/parse/plog/rules.h"

static void emit_setting(PlogRecord *record, const PlogRule *rule, Span value) {
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(rule->name);
    setting.value = record_keep(record, value);
    if (*setting.value)
        record_emit(record, FD__EVENT__FACT_SETTING, &setting);
}

// The value is in the first brackets after the keyword.
static void parse_setting(PlogRecord *record, const PlogRule *rule) {
    emit_setting(record, rule, span_before(span_after(span_after(record->message, rule->keyword), "["), "]"));
}

static void parse_early_a5_setting(PlogRecord *record, const PlogRule *rule) {
    if (span_has(record->message, "Env config"))
        emit_setting(record, rule, field(record->message, rule->keyword));
}

static void parse_tls_switch(PlogRecord *record, const PlogRule *rule) {
    emit_setting(record, rule, span_before(span_after(record->message, rule->keyword), ")"));
}

static void parse_mark(PlogRecord *record, const PlogRule *rule) {
    Fd__Mark mark = FD__MARK__INIT;
    mark.kind = (Fd__Mark__Kind)rule->kind;
    bool is_evidence = mark.kind != FD__MARK__KIND__START && mark.kind != FD__MARK__KIND__RUNTIME_START &&
                       mark.kind != FD__MARK__KIND__DESTROY;
    (is_evidence ? record_emit_with_text : record_emit)(record, FD__EVENT__FACT_MARK, &mark);
}

#define SETTING(keyword, parse, setting)                                                                               \
    { keyword, parse, .name = setting }
#define MARK(keyword, mark, rule_level)                                                                                \
    { keyword, parse_mark, FD__MARK__KIND__##mark, .level = RULE_##rule_level }

const PlogRule plog_lifecycle_rules[] = {
    SETTING("HCCL_CONNECT_TIMEOUT set by", parse_setting, "HCCL_CONNECT_TIMEOUT"),
    SETTING("HCCL_CONNECT_TIMEOUT is set", parse_setting, "HCCL_CONNECT_TIMEOUT"),
    SETTING("linkTimeOut[", parse_early_a5_setting, "HCCL_CONNECT_TIMEOUT"),
    SETTING("HCCL_EXEC_TIMEOUT set by", parse_setting, "HCCL_EXEC_TIMEOUT"),
    SETTING("ExecTimeOut is set", parse_setting, "HCCL_EXEC_TIMEOUT"),
    SETTING("execTimeOut[", parse_early_a5_setting, "HCCL_EXEC_TIMEOUT"),
    SETTING("HCCL_RDMA_TIMEOUT set by", parse_setting, "HCCL_RDMA_TIMEOUT"),
    SETTING("rdmaTimeOut is set", parse_setting, "HCCL_RDMA_TIMEOUT"),
    SETTING("rdmaTimeOut[", parse_early_a5_setting, "HCCL_RDMA_TIMEOUT"),
    SETTING("HCCL_RDMA_RETRY_CNT set by", parse_setting, "HCCL_RDMA_RETRY_CNT"),
    SETTING("rdmaRetryCnt is set", parse_setting, "HCCL_RDMA_RETRY_CNT"),
    SETTING("rdmaRetryCnt[", parse_early_a5_setting, "HCCL_RDMA_RETRY_CNT"),
    SETTING("HCCL_OP_EXPANSION_MODE is", parse_setting, "HCCL_OP_EXPANSION_MODE"),
    SETTING("TLS SWITCH (", parse_tls_switch, "tls"),

    MARK("attr init success", START, ANY_LEVEL),
    MARK("GetVisibleDevices: ASCEND_RT_VISIBLE_DEVICES param was not set", RUNTIME_START, ANY_LEVEL),
    MARK("GetVisibleDevices: real deviceCnt:", RUNTIME_START, ANY_LEVEL),
    MARK("HcclCommResume:success", RESUME, ANY_LEVEL),
    MARK("HcclCommResume V950 success", RESUME, ANY_LEVEL),
    MARK("comm destroy complete", DESTROY, ANY_LEVEL),
    MARK("hcom destroy complete", DESTROY, ANY_LEVEL),
    MARK("Entry-HcomDestroy", DESTROY, ANY_LEVEL),

    MARK("Get a block from the existing pool failed", ALLOCATION_RECOVERED, HARMLESS),
    MARK("retry exec success", RETRY_SUCCEEDED, HARMLESS),
    MARK("can not retry", RETRY_FAILED, ERROR_ONLY),
    MARK("retry fail, command all rank", RETRY_FAILED, ERROR_ONLY),
    MARK("ReportTimeoutProc: report timeout", HOST_WAITING, HARMLESS),
    MARK("ReportTimeoutProc:report timeout", HOST_WAITING, HARMLESS),
    MARK("report timeout! streamId=", HOST_WAITING, HARMLESS),
    MARK("report three minutes timeout!", HOST_WAITING, HARMLESS),
    MARK(" dispatch timeout.", DISPATCH_TIMEOUT, ANY_LEVEL),
    MARK(" dispatch sucess.", DISPATCH_RECOVERED, HARMLESS),
    MARK(" dispatch success.", DISPATCH_RECOVERED, HARMLESS),
    MARK("count of currently executed operators", IDLE, ANY_LEVEL),
    {0},
};
