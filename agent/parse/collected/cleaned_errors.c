// How each process of rc-parser.json failed. The record's fields decide; the lines that it quotes add what they lack.
#include <string.h>

#include "agent/parse/collected/cleaned_record.h"
#include "agent/parse/collected/facts.h"
#include "agent/parse/plog/hccl.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/stream.h"
#include "common/limits.h"
#include "common/text.h"

typedef struct {
    CleanedRecord *record;
    const cJSON *error, *lines;
    int64_t first_us;
    bool has_first_line;
} Failure;

static void emit_with_text(const Failure *failure, Fd__Event *event, const char *text) {
    g_autofree char *key_log = text_clean(span_trim(span_of(text)), LIMIT_KEY_LOG_BYTES);
    event->text = key_log;
    event_emit(failure->record->sink, event);
}

static void pass_quoted_fact(const Fd__Event *event, void *user) {
    Failure *failure = user;
    Fd__Event__FactCase fact = event->fact_case;
    // ascend-fd takes the runtime's own waits for plain errors.
    bool is_only_wait = fact == FD__EVENT__FACT_WAIT && event->wait->kind == FD__WAIT__KIND__RUNTIME &&
                        !cJSON_GetArraySize(json_get(failure->error, "timeout_error_events_list"));
    bool has_no_field = is_only_wait || fact == FD__EVENT__FACT_ERROR || fact == FD__EVENT__FACT_FAULT ||
                        fact == FD__EVENT__FACT_MISMATCH;
    if (!has_no_field || event->wall_us < failure->first_us)
        return;
    failure->has_first_line |= fact == FD__EVENT__FACT_ERROR && event->wall_us == failure->first_us;
    event_emit(failure->record->sink, event);
}

static void emit_error_lines(Failure *failure, Catalog *catalog) {
    EventSink filter = {pass_quoted_fact, failure};
    g_autoptr(LogStream) stream = log_stream_new(catalog, failure->record->origin, 0, filter);
    const cJSON *line;
    cJSON_ArrayForEach (line, failure->lines) {
        log_stream_feed(stream, span_trim(span_of(cJSON_GetStringValue(line))));
        log_stream_feed(stream, span_of("\n"));
    }
    log_stream_finish(stream);
    if (failure->has_first_line)
        return;
    Fd__ErrorLine first = FD__ERROR_LINE__INIT;
    first.module = EVENT_STRING(json_string(failure->error, "first_error_module", ""));
    Fd__Event event = cleaned_record_event(failure->record, failure->first_us);
    event.fact_case = FD__EVENT__FACT_ERROR;
    event.error = &first;
    g_autofree char *text = g_strdup_printf("An error of %s, whose line the parsed folder does not hold", first.module);
    emit_with_text(failure, &event, text);
}

// The quoted line that names `word`, or else `word` itself.
static const char *line_naming(const Failure *failure, const char *word) {
    const cJSON *line;
    cJSON_ArrayForEach (line, failure->lines) {
        if (cJSON_IsString(line) && strstr(line->valuestring, word))
            return line->valuestring;
    }
    return word;
}

static void emit_wait(const Failure *failure, Fd__Wait *wait, int64_t wall_us, const char *text) {
    Fd__Event event = cleaned_record_event(failure->record, wall_us);
    event.fact_case = FD__EVENT__FACT_WAIT;
    event.wait = wait;
    emit_with_text(failure, &event, text);
}

static Fd__Peer remote_peer(const cJSON *remote) {
    Fd__Peer peer = FD__PEER__INIT;
    const char *address = json_string(remote, "device_ip", "");
    peer.address = EVENT_STRING(*address ? address : json_string(remote, "eid", ""));
    peer.server = EVENT_STRING(json_string(remote, "server_ip", ""));
    peer.device = facts_id(remote, "phy_device_id");
    return peer;
}

static Fd__Wait__Kind timeout_kind(const cJSON *timeout) {
    static const struct {
        const char *type;
        Fd__Wait__Kind kind;
    } kinds[] = {
        {"Socket", FD__WAIT__KIND__LINK},   {"P2P", FD__WAIT__KIND__LINK},           {"Notify", FD__WAIT__KIND__TASK},
        {"FFTSPlus", FD__WAIT__KIND__TASK}, {"RootInfo", FD__WAIT__KIND__NO_ANSWER},
    };
    if (cJSON_IsTrue(json_get(timeout, "root_flag")))
        return FD__WAIT__KIND__ROOT_TIMEOUT;
    if (strstr(json_string(timeout, "key_info", ""), "topo exchange agent get socket timeout"))
        return FD__WAIT__KIND__ROOT_UNREACHABLE;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (g_str_equal(json_string(timeout, "error_type", ""), kinds[i].type))
            return kinds[i].kind;
    }
    return FD__WAIT__KIND__SOCKET;
}

typedef struct {
    const Failure *failure;
    int64_t wall_us;
} Timeout;

static void pass_quoted_wait(const Fd__Event *quoted, void *user) {
    const Timeout *timeout = user;
    if (quoted->fact_case != FD__EVENT__FACT_WAIT)
        return;
    Fd__Wait wait = *quoted->wait;
    // The record's own event has opened the block.
    if (wait.kind == FD__WAIT__KIND__TASK)
        wait.kind = FD__WAIT__KIND__TASK_DETAIL;
    emit_wait(timeout->failure, &wait, timeout->wall_us, quoted->text);
}

static void emit_quoted_waits(const Failure *failure, const char *lines, int64_t wall_us) {
    Fd__Event stamp = cleaned_record_event(failure->record, wall_us);
    for (Span rest = span_of(lines), line; span_split(&rest, '\n', &line);)
        hccl_parse_line(line, &stamp, (EventSink){pass_quoted_wait, &(Timeout){failure, wall_us}});
}

static void emit_connected_ranks(const Failure *failure, const cJSON *list, int64_t wall_us, const char *text) {
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int32_t));
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        int32_t rank = cJSON_IsNumber(item) ? item->valueint : facts_id_of(cJSON_GetStringValue(item));
        if (rank >= 0)
            g_array_append_val(ranks, rank);
    }
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__CONNECTED_RANKS;
    wait.ranks = (int32_t *)(void *)ranks->data;
    wait.n_ranks = ranks->len;
    if (ranks->len)
        emit_wait(failure, &wait, wall_us, text);
}

static void emit_timeout(const Failure *failure, const cJSON *timeout) {
    failure->record->thread++;
    int64_t wall_us = cleaned_time(timeout, "error_time") ?: failure->first_us;
    const char *lines = json_string(timeout, "key_info", "");
    const char *comm = json_string(timeout, "identifier", "");
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = facts_id(timeout, "remote_rank");
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = timeout_kind(timeout);
    wait.comm = EVENT_STRING(g_str_equal(comm, CLEANED_UNNAMED) ? "" : comm);
    wait.tag = EVENT_STRING(json_string(timeout, "tag", ""));
    wait.index = json_int(timeout, "index", -1);
    wait.local = g_str_equal(json_string(timeout, "remote_rank", ""), "local");
    wait.peer = peer.rank >= 0 ? &peer : NULL;
    emit_wait(failure, &wait, wall_us, lines);

    const cJSON *remote;
    cJSON_ArrayForEach (remote, json_get(timeout, "remote_info")) {
        peer = remote_peer(remote);
        wait.peer = &peer;
        emit_wait(failure, &wait, wall_us, lines);
    }
    emit_connected_ranks(failure, json_get(timeout, "connected_ranks"), wall_us, lines);
    if (!wait.peer && !wait.local)
        emit_quoted_waits(failure, lines, wall_us);
}

static void emit_transport_error(const Failure *failure) {
    const cJSON *remote = json_get(failure->error, "transport_error_remote");
    Fd__Peer peer = remote_peer(remote);
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__TRANSPORT;
    wait.peer = cJSON_IsObject(remote) ? &peer : NULL;
    if (wait.peer || cJSON_IsTrue(json_get(failure->error, "transport_init_error_happened")))
        emit_wait(failure, &wait, failure->first_us, line_naming(failure, "Transport init error"));
}

// The field is "<communicator>:<rank>".
static void emit_aicpu_wait(const Failure *failure) {
    const char *field = json_string(failure->record->json, "aicpu_notify_wait_remote", "");
    const char *colon = strrchr(field, ':');
    if (!colon)
        return;
    failure->record->thread++;
    g_autofree char *comm = g_strndup(field, (gsize)(colon - field));
    g_autofree char *text = g_strdup_printf("An AI CPU task timed out waiting for rank %s of %s", colon + 1, comm);
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = facts_id_of(colon + 1);
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__AICPU_TASK;
    wait.comm = comm;
    wait.peer = &peer;
    emit_wait(failure, &wait, failure->first_us, text);
}

static void emit_cqe(const Failure *failure, const char *address) {
    Fd__Peer remote = FD__PEER__INIT;
    remote.address = EVENT_STRING(address);
    Fd__Cqe cqe = FD__CQE__INIT;
    cqe.remote = &remote;
    // Only its own line can tell a CQE that caused the timeouts from one that followed them.
    const char *line = line_naming(failure, address);
    PlogHeader header;
    bool is_dated = strstr(line, "cqe") && plog_header_find(span_of(line), &header);
    Fd__Event event = cleaned_record_event(failure->record, MAX(failure->first_us, is_dated ? header.wall_us : 0));
    event.fact_case = FD__EVENT__FACT_CQE;
    event.cqe = &cqe;
    emit_with_text(failure, &event, line);
}

// Written back as the line that it was taken from, so that one parser knows the types of exception.
static void emit_cluster_exception(const Failure *failure, const char *location, const char *type) {
    g_autofree char *line =
        g_strdup_printf("Cluster Exception Location[IP/ID]:[%s], ExceptionType:[%s]", location, type);
    Fd__Event stamp = cleaned_record_event(failure->record, failure->first_us);
    hccl_parse_line(span_of(line), &stamp, failure->record->sink);
}

void cleaned_record_read_errors(CleanedRecord *record, Catalog *catalog) {
    Failure failure = {.record = record, .error = json_get(record->json, "error")};
    failure.lines = json_get(json_get(record->json, "show_logs"), "error");
    failure.first_us = cleaned_time(failure.error, "first_error_time");
    if (failure.first_us || *json_string(failure.error, "first_error_module", ""))
        emit_error_lines(&failure, catalog);
    const cJSON *item;
    cJSON_ArrayForEach (item, json_get(failure.error, "timeout_error_events_list"))
        emit_timeout(&failure, item);
    emit_transport_error(&failure);
    emit_aicpu_wait(&failure);
    cJSON_ArrayForEach (item, json_get(failure.error, "cqe_links")) {
        if (cJSON_IsString(item))
            emit_cqe(&failure, item->valuestring);
    }
    cJSON_ArrayForEach (item, json_get(failure.error, "cluster_exception")) {
        if (item->string && cJSON_IsString(item))
            emit_cluster_exception(&failure, item->string, item->valuestring);
    }
}
