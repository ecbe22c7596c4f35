// Lines that say who the writer is, and who its peers are.
#include "agent/parse/plog/rules.h"

static void emit_identity(PlogRecord *record, Fd__Identity *identity) {
    Span text = record->message;
    identity->server = record_address(record, field(text, "server[|serverId["));
    identity->logical_device = span_id(field(text, "logicDevId[|deviceLogicId[|devLogicId[|userDevId[|device["));
    int32_t device_of_file = record->stamp.device;
    int32_t physical = span_id(field(text, "phydevId[|devicePhyId[|devPhyId["));
    record->stamp.device = physical >= 0 ? physical : device_of_file;
    record_emit(record, FD__EVENT__FACT_IDENTITY, identity);
    record->stamp.device = device_of_file;
}

// The dialects differ in their keys, not in what the keys mean.
static void parse_membership(PlogRecord *record, const PlogRule *rule) {
    Span text = record->message;
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = (Fd__Identity__Step)rule->kind;
    identity.rank = span_id(field(text, "rank[|userRank["));
    identity.size = span_id(field(text, "rankNum[|ranks[|totalRanks[|rankSize[|nRanks["));
    identity.address = record_address(record, field(text, "deviceIp["));
    identity.super_pod = record_keep(record, field(text, "superPodId["));
    identity.root_server = record_address(record, field(text, "host ip["));

    Span name = field(text, "identifier[");
    Span generated = hccl_is_generated_id(name) ? name : field(text, "rootHandle.identifier[");
    identity.generated_id = record_keep(record, generated);
    // The negotiation's own lines carry the generated id even when the communicator has a name.
    bool names_it = identity.step != FD__IDENTITY__STEP__JOINING && identity.step != FD__IDENTITY__STEP__ROOT;
    if (names_it || !generated.at)
        identity.comm = record_keep(record, name);
    emit_identity(record, &identity);
}

static void parse_rank_table_init(PlogRecord *record, const PlogRule *rule) {
    if (span_has(record->message, "HcclCommInitClusterInfo") && span_has(record->message, " success,"))
        parse_membership(record, rule);
}

static void parse_device(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    char *address = record_address(record, field(record->message, "deviceIp[|Listen on ip["));
    *(span_has(record->message, "[Vnic]") ? &identity.vnic_address : &identity.address) = address;
    emit_identity(record, &identity);
}

static void parse_graph_group(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = FD__IDENTITY__STEP__ENTERED;
    identity.comm = record_keep(record, field(record->message, "group["));
    identity.size = span_id(field(record->message, "rankNum["));
    g_autoptr(GArray) ranks = field_ranks(field(record->message, "rankIds["));
    identity.world_ranks = (int32_t *)(void *)ranks->data;
    identity.n_world_ranks = ranks->len;
    emit_identity(record, &identity);
}

// A console's report of a timeout quotes the group line.
static void parse_quoted_group(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Span name = field(record->message, "group:[");
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = FD__IDENTITY__STEP__JOINING;
    identity.comm = record_keep(record, name);
    identity.generated_id = hccl_is_generated_id(name) ? identity.comm : identity.generated_id;
    identity.rank = span_id(field(record->message, "rankId["));
    identity.size = span_id(field(record->message, "rankSize["));
    emit_identity(record, &identity);
}

static void parse_heartbeat_link(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Fd__Peer self = record_peer(record, field(record->message, "establish rank["));
    record_emit_self(record, &self, -1);
    Fd__Peer peer = record_peer(record, field(record->message, "to rank["));
    Fd__Member member = FD__MEMBER__INIT;
    member.comm = record_keep(record, field(record->message, "group:[|commId:["));
    member.peer = &peer;
    record_emit(record, FD__EVENT__FACT_MEMBER, &member);
}

static void parse_eid(PlogRecord *record, G_GNUC_UNUSED const PlogRule *rule) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.rank = span_id(field(record->message, "rankId["));
    peer.address = record_address(record, field(record->message, "AddrStr["));
    // Heartbeat lines name a server by its network instance of the lowest level.
    if (span_id(field(record->message, "level[")) == 0)
        peer.server = record_address(record, field(record->message, "netInstId["));
    Fd__Member member = FD__MEMBER__INIT;
    member.peer = &peer;
    record_emit(record, FD__EVENT__FACT_MEMBER, &member);
}

#define STEP(keyword, step)                                                                                            \
    { keyword, parse_membership, .kind = FD__IDENTITY__STEP__##step }

const PlogRule plog_identity_rules[] = {
    STEP("Entry-HcclGetRootInfo", ROOT),
    STEP("HcclGetRootInfo success", ROOT),

    STEP("Entry-HcclCommInitRootInfo", ENTERED),
    STEP("Entry-HcclCommInitClusterInfo", ENTERED),
    STEP("Entry-HcclCreateSubCommConfig", ENTERED),
    {.keyword = "Entry-HcomCreateGroup", parse_graph_group},

    STEP("SetupAgent rankNum[", JOINING),
    STEP("entry flat topo detect, rootinfo:", JOINING),
    {.keyword = "group information: [group:[", parse_quoted_group},

    STEP("hcclCommInitInfo:", READY),
    STEP("[Communicator Key Info]", READY),
    STEP("[LocalRank Key Info]", READY),
    STEP("HcclCommInitRootInfo success", READY),
    STEP("HcclCommInitRootInfoInner success", READY),
    STEP("HcclCommInitRootInfoConfigInner success", READY),
    STEP("sub commm identifier[", READY),
    STEP("hcom init by ", READY),
    {" clusterInfo[", parse_rank_table_init, .kind = FD__IDENTITY__STEP__READY},

    STEP("HcclCommInitRootInfo failed", FAILED),
    STEP("Init failed, return[", FAILED),
    STEP("hcom init failed", FAILED),
    STEP("HcclCommInitClusterInfo failed", FAILED),

    {.keyword = "SetupGroupMember rankNum[", parse_device},
    {.keyword = "nic]Listen on ip[", parse_device},
    {.keyword = "Nic]Listen on ip[", parse_device},
    {.keyword = "comm error, device[", parse_device},
    {.keyword = " client : device[", parse_device},
    {.keyword = "heartbeat connection success", parse_heartbeat_link},
    {.keyword = "Add Peer2NetLink Net2PeerLink success", parse_eid},
    {0},
};
