// Translating what a line names into a device, and telling attempts apart.
#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(identities);

Test(identities, a_tag_picks_the_longest_name_among_the_writers_own_groups) {
    launch(8, 8, 0);
    join(0, 2, "group_name_1", 0, 2);
    join(1, 2, "group_name_1", 1, 2);
    join(0, 3, "group_name_17", 0, 2);
    join(5, 3, "group_name_17", 1, 2);
    fail(0, 2000, "Task run failed, base information is streamID:[2], tag[AllReduce_group_name_17].");
    expect_culprits("n1 device-1", 112);
}

Test(identities, a_send_recv_tag_gives_the_peer) {
    launch(8, 8, 0);
    time_out(2, 2000, "worldCommSendRecv_6_2", 1, NULL);
    expect_culprits("n1 device-2", 112);
}

Test(identities, graph_groups_print_world_ranks) {
    launch(8, 8, 0);
    info(1, 5, "Entry-HcomCreateGroup:group[pair], rankNum[2], rankIds[1,7]");
    info(7, 5, "Entry-HcomCreateGroup:group[pair], rankNum[2], rankIds[1,7]");
    fail(1, 2000, "Task run failed, base information is streamID:[2], tag[HcomAllReduce_99_1].");
    fail(1, 2000, "Task run failed, para information is notify id:[0x1], remote rank:[7].");
    fail(1, 2000, "Task run failed, groupRank information is group:[pair], rankSize[2], rankId[0].");
    expect_culprits("n1 device-3", 112);
}

Test(identities, a_vnic_address_is_sought_in_the_writers_super_pod) {
    launch(16, 16, 0);
    info(5, 2, "[Start][Vnic]Listen on ip[192.168.0.9], port[16666] success, devPhyId[1], devLogicId[1]");
    info(13, 2, "[Start][Vnic]Listen on ip[192.168.0.9], port[16666] success, devPhyId[1], devLogicId[1]");
    fail(8, 200, "|  192.168.0.9(99) | 16666 | 192.168.0.1(98) | 0 | client | time out |");
    expect_culprits("n3 device-1", 108);
}

Test(identities, an_a5_peer_is_found_by_its_eid) {
    launch(8, 8, 0);
    info(0, 2, "Add Peer2NetLink Net2PeerLink success. level[0] rankId[6] AddrStr[IpAddress[eid[0a:0b]]],topoType[1]");
    fail(0, 200,
         "cqe error status[5], time:[x], localInfo{local instanceId[], LocalId[0], localEid[eid[01:02]]}, "
         "remoteInfo{remote instanceId[], remoteLocalId[2], remoteEid[eid[0a:0b]]}");
    expect_culprits("n0 device-0, n1 device-2", 116);
}

Test(identities, the_allocator_takes_back_only_its_own_error) {
    launch(4, 4, 0);
    fail(1, 100, "[drv][devmm][devmm_advise 91]Request refused by the driver. (ret=6)");
    fail(1, 100, "[drv api] halMemAlloc failed:size=9(Byte), type=2, drvRetCode=6");
    fail(2, 100, "Aicore kernel execute failed, device_id=2, fault kernel_name=Add_1");
    for (int rank = 1; rank <= 2; rank++)
        fail(rank, 100.1, "Get a block from the existing pool failed. This error log can be ignored.");
    expect_culprits("n0 device-2", 101);
}

Test(identities, recovery_in_place_starts_an_attempt_and_keeps_identities) {
    launch(4, 4, 0);
    fail(1, 100, "Aicore kernel execute failed, device_id=1, fault kernel_name=Add_1");
    for (int rank = 0; rank < 4; rank++)
        info(rank, 200, "HcclCommResume:success, take time:[5]us, comm[world]");
    for (int rank = 0; rank < 3; rank++)
        time_out(rank, 5000, "AllReduce", 9, NULL);
    const Report *report = expect_culprits("n0 device-3", 112);
    cr_assert_eq(report->attempts->len, 2);
    cr_expect_str_eq(g_array_index(report->attempts, AttemptSummary, 0).devices->pdata[0], "n0 device-1");
}

Test(identities, a_restart_that_never_joins_again_is_named) {
    launch(4, 4, 0);
    launch(3, 4, 1000);
    info(3, 1000, "attr init success, timeout=0ms.");
    time_out(0, 3000, "AllReduce", 1, NULL);
    expect_culprits("n0 device-Unknown", 128);
}

Test(identities, most_logs_missing_blames_no_missing_rank) {
    launch(4, 64, 0);
    for (int rank = 0; rank < 4; rank++)
        time_out(rank, 2000, "AllReduce", 5, NULL);
    expect_culprits(UNKNOWN_DEVICE, 111);
}

Test(identities, several_silent_ranks_may_be_victims_killed_before_their_timeout) {
    launch(8, 8, 0);
    for (int rank = 0; rank < 5; rank++)
        time_out(rank, 2000, "AllReduce", 5, NULL);
    cr_expect_eq(expect_culprits(UNKNOWN_DEVICE, 112)->state, VERDICT_UNDETERMINED);
}

#define CRASH "Aicore kernel execute failed, device_id=1, fault kernel_name=Add_1"

static void resume_all(double at) {
    for (int rank = 0; rank < 4; rank++)
        info(rank, at, "HcclCommResume:success, take time:[5]us, comm[world]");
}

Test(identities, a_fault_that_returns_right_after_each_recovery_in_place_fails_each_attempt) {
    launch(4, 4, 0);
    keep_failing(1, (double[]){100, 101, 145, 195}, 4, CRASH);
    resume_all(120);
    resume_all(170);
    const Report *report = expect_culprits("n0 device-1", 101);
    cr_expect_str_eq(only_finding(report)->reason, "own-fault");
    cr_assert_eq(report->attempts->len, 3);
    for (unsigned i = 0; i < report->attempts->len; i++)
        cr_expect_eq(g_array_index(report->attempts, AttemptSummary, i).state, VERDICT_CONFIRMED);
}

Test(identities, one_that_was_only_repeated_before_the_recovery_does_not) {
    launch(4, 4, 0);
    keep_failing(1, (double[]){100, 110}, 2, CRASH);
    resume_all(120);
    cr_expect_eq(diagnose(0)->state, VERDICT_HEALTHY);
}
