#include "agent/parse/collected/cleaned_ranks.h"

#include <string.h>

#include "agent/parse/collected/layout.h"
#include "agent/parse/plog/header.h"
#include "agent/parse/plog/scan.h"
#include "agent/parse/stream.h"
#include "common/event_json.h"
#include "common/limits.h"
#include "common/text.h"

// One process's record. Its times give "never" as the year 9999, which json_utc reads as 0, like a missing one.
typedef struct {
    const cJSON *json;
    const LogOrigin *origin;
    EventSink sink;
    // Events of a record have no place in a log. They are numbered instead, and each block gets a thread of its own.
    uint64_t offset;
    int thread;
} CleanedRecord;

// An event with no fact yet, in the record's current block.
static Fd__Event cleaned_record_event(CleanedRecord *record, int64_t wall_us) {
    Fd__Event event = log_origin_event(record->origin, wall_us);
    event.offset = record->offset++;
    event.thread = record->thread;
    return event;
}

static void emit_identity(CleanedRecord *record, Fd__Identity *identity, int64_t wall_us) {
    record->thread++;
    Fd__Event event = cleaned_record_event(record, wall_us);
    event.device = json_id(json_get(record->json, "base"), "phy_device_id");
    emit_fact(record->sink, event, &identity->base);
}

static Fd__Identity membership(Fd__Identity__Step step, const char *name) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = step;
    if (name && !g_str_equal(name, CLEANED_UNNAMED))
        identity.comm = EVENT_STRING(name);
    if (hccl_is_generated_id(span_of(identity.comm)))
        identity.generated_id = identity.comm;
    return identity;
}

static void emit_membership(CleanedRecord *record, const cJSON *entry, int64_t wall_us) {
    // Not READY: the record does not say when the members met, and that moment is what clocks are compared by.
    Fd__Identity identity = membership(FD__IDENTITY__STEP__JOINING, entry->string);
    identity.rank = json_id(entry, "rank_id");
    identity.size = json_id(entry, "rank_num") ?: -1;
    if (identity.rank >= 0)
        emit_identity(record, &identity, wall_us);
    const cJSON *plane;
    cJSON_ArrayForEach (plane, json_get(entry, "eid_plane_list")) {
        Fd__Identity port = FD__IDENTITY__INIT;
        port.address = EVENT_STRING(json_string(plane, "eid", ""));
        emit_identity(record, &port, wall_us);
    }
}

static bool has_identity(const cJSON *base) {
    return json_id(base, "phy_device_id") >= 0 || json_id(base, "logic_device_id") >= 0 ||
           cJSON_GetArraySize(json_get(base, "rank_map")) > 0;
}

static void emit_identities(CleanedRecord *record, const cJSON *base, int64_t wall_us) {
    g_autofree char *server = g_strdup(json_string(base, "server_id", ""));
    Fd__Identity device = FD__IDENTITY__INIT;
    device.server = g_strdelimit(server, "%", '\0');
    device.logical_device = json_id(base, "logic_device_id");
    device.address = EVENT_STRING(json_string(base, "device_ip", ""));
    device.vnic_address = EVENT_STRING(json_string(base, "vNic_ip", ""));
    if (has_identity(base) || *device.server || *device.address)
        emit_identity(record, &device, wall_us);
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json_get(base, "root_list")) {
        Fd__Identity root = membership(FD__IDENTITY__STEP__ROOT, cJSON_GetStringValue(entry));
        emit_identity(record, &root, wall_us);
    }
    cJSON_ArrayForEach (entry, json_get(base, "rank_map"))
        emit_membership(record, entry, wall_us);
}

static void emit_settings(const CleanedRecord *record, const cJSON *base) {
    log_origin_emit_setting(record->origin, "tls", json_string(record->json, "tls_status", NULL), record->sink);
    const cJSON *limits = json_get(base, "timeout_param"), *limit;
    cJSON_ArrayForEach (limit, limits) {
        int number = limit->string ? json_id(limits, limit->string) : -1;
        if (number < 0)
            continue;
        g_autofree char *name = g_strconcat("HCCL_", limit->string, NULL);
        g_autofree char *value = g_strdup_printf("%d", number);
        log_origin_emit_setting(record->origin, name, value, record->sink);
    }
}

static void emit_mark(CleanedRecord *record, Fd__Mark__Kind kind, const char *time_key) {
    Fd__Mark mark = FD__MARK__INIT;
    mark.kind = kind;
    Fd__Event event = cleaned_record_event(record, json_utc(record->json, time_key));
    if (event.wall_us)
        emit_fact(record->sink, event, &mark.base);
}

static void emit_marks(CleanedRecord *record, const cJSON *base) {
    static const char resumed[] = "start_resumable_training_time";
    emit_mark(record, FD__MARK__KIND__ACTIVE, "start_train_time");
    emit_mark(record, FD__MARK__KIND__ACTIVE, "end_train_time");
    emit_mark(record, FD__MARK__KIND__RESUME, "recovery_success_time");
    emit_mark(record, FD__MARK__KIND__HOST_WAITING, "lagging_time");
    if (has_identity(base)) {
        emit_mark(record, FD__MARK__KIND__RESUME, resumed);
    } else if (json_utc(record->json, resumed)) {
        // It was restarted, and logged no rank or device.
        emit_mark(record, FD__MARK__KIND__START, "start_train_time");
        emit_mark(record, FD__MARK__KIND__START, resumed);
    }
}

// How a process failed. The record's fields decide; the lines that it quotes add what they lack.
typedef struct {
    CleanedRecord *record;
    const cJSON *error, *lines;
    int64_t first_us;
    bool has_first_line;
} CleanedFailure;

static void emit_with_text(const CleanedFailure *failure, int64_t wall_us, ProtobufCMessage *fact, const char *text) {
    Fd__Event event = cleaned_record_event(failure->record, wall_us);
    g_autofree char *key_log = event.text = text_clean(span_trim(span_of(text)), LIMIT_KEY_LOG_BYTES);
    emit_fact(failure->record->sink, event, fact);
}

static void pass_quoted_fact(const Fd__Event *event, void *user) {
    CleanedFailure *failure = user;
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

static void emit_error_lines(CleanedFailure *failure, Catalog *catalog) {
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
    g_autofree char *text = g_strdup_printf("An error of %s, whose line the parsed folder does not hold", first.module);
    emit_with_text(failure, failure->first_us, &first.base, text);
}

// The quoted line that names `word`, or else `word` itself.
static const char *line_naming(const CleanedFailure *failure, const char *word) {
    const cJSON *line;
    cJSON_ArrayForEach (line, failure->lines) {
        if (cJSON_IsString(line) && strstr(line->valuestring, word))
            return line->valuestring;
    }
    return word;
}

static Fd__Peer remote_peer(const cJSON *remote) {
    Fd__Peer peer = FD__PEER__INIT;
    const char *address = json_string(remote, "device_ip", "");
    peer.address = EVENT_STRING(*address ? address : json_string(remote, "eid", ""));
    peer.server = EVENT_STRING(json_string(remote, "server_ip", ""));
    peer.device = json_id(remote, "phy_device_id");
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
    const CleanedFailure *failure;
    int64_t wall_us;
} CleanedTimeout;

static void pass_quoted_wait(const Fd__Event *quoted, void *user) {
    const CleanedTimeout *timeout = user;
    if (quoted->fact_case != FD__EVENT__FACT_WAIT)
        return;
    Fd__Wait wait = *quoted->wait;
    // The record's own event has opened the block.
    if (wait.kind == FD__WAIT__KIND__TASK)
        wait.kind = FD__WAIT__KIND__TASK_DETAIL;
    emit_with_text(timeout->failure, timeout->wall_us, &wait.base, quoted->text);
}

static void emit_quoted_waits(const CleanedFailure *failure, const char *lines, int64_t wall_us) {
    Fd__Event stamp = cleaned_record_event(failure->record, wall_us);
    for (Span rest = span_of(lines), line; span_split(&rest, '\n', &line);)
        hccl_parse_line(line, &stamp, (EventSink){pass_quoted_wait, &(CleanedTimeout){failure, wall_us}});
}

static void emit_connected_ranks(const CleanedFailure *failure, const cJSON *list, int64_t wall_us, const char *text) {
    g_autoptr(GArray) ranks = g_array_new(FALSE, FALSE, sizeof(int32_t));
    const cJSON *item;
    cJSON_ArrayForEach (item, list) {
        int32_t rank = cJSON_IsNumber(item) ? item->valueint : span_id(span_of(cJSON_GetStringValue(item)));
        if (rank >= 0)
            g_array_append_val(ranks, rank);
    }
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__CONNECTED_RANKS;
    wait.ranks = (int32_t *)(void *)ranks->data;
    wait.n_ranks = ranks->len;
    if (ranks->len)
        emit_with_text(failure, wall_us, &wait.base, text);
}

static void emit_timeout(const CleanedFailure *failure, const cJSON *timeout) {
    failure->record->thread++;
    int64_t wall_us = json_utc(timeout, "error_time") ?: failure->first_us;
    const char *lines = json_string(timeout, "key_info", "");
    const char *comm = json_string(timeout, "identifier", "");
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = json_id(timeout, "remote_rank");
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = timeout_kind(timeout);
    wait.comm = EVENT_STRING(g_str_equal(comm, CLEANED_UNNAMED) ? "" : comm);
    wait.tag = EVENT_STRING(json_string(timeout, "tag", ""));
    wait.index = json_int(timeout, "index", -1);
    wait.local = g_str_equal(json_string(timeout, "remote_rank", ""), "local");
    wait.peer = peer.rank >= 0 ? &peer : NULL;
    emit_with_text(failure, wall_us, &wait.base, lines);

    const cJSON *remote;
    cJSON_ArrayForEach (remote, json_get(timeout, "remote_info")) {
        peer = remote_peer(remote);
        wait.peer = &peer;
        emit_with_text(failure, wall_us, &wait.base, lines);
    }
    emit_connected_ranks(failure, json_get(timeout, "connected_ranks"), wall_us, lines);
    if (!wait.peer && !wait.local)
        emit_quoted_waits(failure, lines, wall_us);
}

static void emit_transport_error(const CleanedFailure *failure) {
    const cJSON *remote = json_get(failure->error, "transport_error_remote");
    Fd__Peer peer = remote_peer(remote);
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__TRANSPORT;
    wait.peer = cJSON_IsObject(remote) ? &peer : NULL;
    if (wait.peer || cJSON_IsTrue(json_get(failure->error, "transport_init_error_happened")))
        emit_with_text(failure, failure->first_us, &wait.base, line_naming(failure, "Transport init error"));
}

// The field is "<communicator>:<rank>".
static void emit_aicpu_wait(const CleanedFailure *failure) {
    const char *field = json_string(failure->record->json, "aicpu_notify_wait_remote", "");
    const char *colon = strrchr(field, ':');
    if (!colon)
        return;
    failure->record->thread++;
    g_autofree char *comm = g_strndup(field, (gsize)(colon - field));
    g_autofree char *text = g_strdup_printf("An AI CPU task timed out waiting for rank %s of %s", colon + 1, comm);
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = span_id(span_of(colon + 1));
    Fd__Wait wait = FD__WAIT__INIT;
    wait.kind = FD__WAIT__KIND__AICPU_TASK;
    wait.comm = comm;
    wait.peer = &peer;
    emit_with_text(failure, failure->first_us, &wait.base, text);
}

static void emit_cqe(const CleanedFailure *failure, const char *address) {
    Fd__Peer remote = FD__PEER__INIT;
    remote.address = EVENT_STRING(address);
    Fd__Cqe cqe = FD__CQE__INIT;
    cqe.remote = &remote;
    // Only its own line can tell a CQE that caused the timeouts from one that followed them.
    const char *line = line_naming(failure, address);
    PlogHeader header;
    bool is_dated = strstr(line, "cqe") && plog_header_find(span_of(line), &header);
    emit_with_text(failure, MAX(failure->first_us, is_dated ? header.wall_us : 0), &cqe.base, line);
}

// Written back as the line that it was taken from, so that one parser knows the types of exception.
static void emit_cluster_exception(const CleanedFailure *failure, const char *location, const char *type) {
    g_autofree char *line =
        g_strdup_printf("Cluster Exception Location[IP/ID]:[%s], ExceptionType:[%s]", location, type);
    Fd__Event stamp = cleaned_record_event(failure->record, failure->first_us);
    hccl_parse_line(span_of(line), &stamp, failure->record->sink);
}

static void emit_errors(CleanedRecord *record, Catalog *catalog) {
    CleanedFailure failure = {.record = record, .error = json_get(record->json, "error")};
    failure.lines = json_get(json_get(record->json, "show_logs"), "error");
    failure.first_us = json_utc(failure.error, "first_error_time");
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

void cleaned_read_ranks(const cJSON *json, Catalog *catalog, const LogOrigin *origin, EventSink sink) {
    const cJSON *entry;
    cJSON_ArrayForEach (entry, json) {
        g_autoptr(LogOrigin) process = layout_process_origin(origin, span_id(span_of(entry->string)));
        if (process->pid < 0 || !cJSON_IsObject(entry))
            continue;
        CleanedRecord record = {.json = entry, .origin = process, .sink = sink};
        const cJSON *base = json_get(entry, "base");
        emit_identities(&record, base, json_utc(entry, "start_train_time"));
        emit_settings(&record, base);
        emit_marks(&record, base);
        emit_errors(&record, catalog);
    }
}
