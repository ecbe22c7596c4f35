#include "agent/parse/collected/rank_table.h"

#include "common/language.h"

static void emit_member(const cJSON *entry, const char *server, const char *address, const LogOrigin *origin,
                        EventSink sink) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.server = EVENT_STRING(server);
    peer.address = EVENT_STRING(address);
    peer.device = json_id(entry, "device_id");
    peer.rank = json_id(entry, "rank_id");
    Fd__Member member = FD__MEMBER__INIT;
    member.peer = &peer;
    Fd__Event event = log_origin_event(origin, 0);
    event.offset = (uint64_t)peer.rank;
    if (peer.rank >= 0)
        emit_fact(sink, event, &member.base);
}

// A version 2.0 rank has an address on each network layer, and no server.
static void read_layered_rank(const cJSON *rank, const LogOrigin *origin, EventSink sink) {
    const cJSON *level, *address;
    cJSON_ArrayForEach (level, json_get(rank, "level_list")) {
        cJSON_ArrayForEach (address, json_get(level, "rank_addr_list"))
            emit_member(rank, "", json_string(address, "addr", ""), origin, sink);
    }
}

void rank_table_read(const cJSON *table, const LogOrigin *origin, EventSink sink) {
    if (g_ascii_strcasecmp(json_string(table, "status", "completed"), "completed")) {
        log_origin_emit_gap(origin, N_("is a rank table whose status is not \"completed\", and is not used"), sink);
        return;
    }
    const cJSON *server, *rank;
    cJSON_ArrayForEach (server, json_get(table, "server_list")) {
        cJSON_ArrayForEach (rank, json_get(server, "device"))
            emit_member(rank, json_string(server, "server_id", ""), json_string(rank, "device_ip", ""), origin, sink);
    }
    cJSON_ArrayForEach (rank, json_get(table, "rank_list"))
        read_layered_rank(rank, origin, sink);
}
