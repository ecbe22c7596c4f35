#include <criterion/criterion.h>
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/analyse/critical_path.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/statistics.h"

enum { MS = 1000000, MB = 1000000 };

static void add_op(Timeline *timeline, const char *name, int start_ms, int end_ms) {
    g_array_append_vals(timeline->ops, &(CommOp){.task = {name, start_ms * MS, end_ms * MS}}, 1);
}

static void add_kernel(Timeline *timeline, int stream, int start_ms, int end_ms) {
    g_array_append_vals(timeline->kernels, &(TimedTask){"kernel", start_ms * MS, end_ms * MS, stream}, 1);
}

static void add_subtask(Timeline *timeline, int plane, SubtaskKind kind, LinkType link, int start_ms, int end_ms,
                        int mb) {
    Subtask subtask = {.start_ns = start_ms * MS,
                       .end_ns = end_ms * MS,
                       .bytes = mb * MB,
                       .plane = plane,
                       .dst = 1,
                       .kind = kind,
                       .link = link};
    g_array_append_val(timeline->subtasks, subtask);
}

static Traffic traffic_of_first(Timeline *timeline) {
    timeline_sort(timeline);
    const CommOp *op = &g_array_index(timeline->ops, CommOp, 0);
    g_auto(OpDetail) detail = timeline_detail(timeline, op);
    Traffic traffic = {0};
    op_detail_add_traffic(&detail, op, &traffic);
    return traffic;
}

Test(subtasks, times_come_from_the_master_plane_and_bandwidth_from_all) {
    g_autoptr(Timeline) timeline = timeline_new();
    add_op(timeline, "hcom_allReduce_", 0, 20);
    add_subtask(timeline, 0, SUBTASK_COPY, LINK_LOCAL, 0, 1, 40);
    add_subtask(timeline, 1, SUBTASK_WAIT, LINK_UNKNOWN, 1, 4, 0);
    add_subtask(timeline, 1, SUBTASK_COPY, LINK_HCCS, 4, 6, 40);
    add_subtask(timeline, 1, SUBTASK_WAIT, LINK_UNKNOWN, 6, 7, 0);
    add_subtask(timeline, 2, SUBTASK_WAIT, LINK_UNKNOWN, 1, 17, 0);
    add_subtask(timeline, 2, SUBTASK_COPY, LINK_PCIE, 17, 20, 10);
    g_auto(Traffic) traffic = traffic_of_first(timeline);
    cr_assert(traffic.transit_ms == 2 && traffic.wait_ms == 4 && traffic.sync_ms == 3 && traffic.idle_ms == 14);
    cr_assert_eq(traffic_bandwidth(&traffic, LINK_HCCS), 20);
    cr_assert_eq(traffic_bandwidth(&traffic, LINK_SDMA), 10);
}

static Traffic rdma_traffic(const char *name, int trailers) {
    g_autoptr(Timeline) timeline = timeline_new();
    add_op(timeline, name, 0, 10);
    add_subtask(timeline, 0, SUBTASK_RDMA_PAYLOAD, LINK_RDMA, 0, 1, 20);
    add_subtask(timeline, 0, SUBTASK_RDMA_PAYLOAD, LINK_RDMA, 1, 2, 40);
    for (int i = 0; i < trailers; i++)
        add_subtask(timeline, 0, SUBTASK_WAIT, LINK_UNKNOWN, 2 + i, 3 + i, 0);
    return traffic_of_first(timeline);
}

Test(subtasks, an_rdma_transfer_includes_its_acknowledgement) {
    g_auto(Traffic) collective = rdma_traffic("hcom_allGather_", 5), send = rdma_traffic("hcom_send_", 5),
                    cut = rdma_traffic("hcom_allGather_", 3);
    cr_assert(collective.transit_ms == 6 && collective.wait_ms == 1);
    cr_assert_eq(traffic_bandwidth(&collective, LINK_RDMA), 10);
    cr_assert(send.transit_ms == 4 && send.wait_ms == 3);
    cr_assert_null(cut.flows[LINK_RDMA]);
}

Test(critical_path, leaves_out_hidden_operators_and_sends) {
    g_autoptr(Timeline) timeline = timeline_new();
    add_op(timeline, "hcom_send_", 0, 10);
    add_kernel(timeline, 1, 10, 30);
    add_op(timeline, "hcom_hidden_", 12, 25);
    add_op(timeline, "hcom_overlapped_", 30, 60);
    add_kernel(timeline, 2, 35, 57);
    add_op(timeline, "hcom_alone_", 60, 70);
    g_autoptr(GArray) critical = critical_path(timeline);
    cr_assert_eq(critical->len, 2);
    const CriticalOp *ops = (CriticalOp *)(void *)critical->data;
    cr_assert_str_eq(ops[0].op->task.name, "hcom_alone_");
    cr_assert_eq(ops[0].serial_ns, 10 * MS);
    cr_assert_eq(ops[1].serial_ns, 8 * MS);
}

Test(critical_path, serial_time_is_what_counting_each_millisecond_gives) {
    enum { SPAN_MS = 200, KERNELS = 12 };
    g_autoptr(GRand) random = g_rand_new_with_seed(5);
    for (int round = 0; round < 200; round++) {
        g_autoptr(Timeline) timeline = timeline_new();
        bool covered[SPAN_MS] = {0};
        for (int i = 0; i < KERNELS; i++) {
            int start = g_rand_int_range(random, 0, 170), end = start + g_rand_int_range(random, 0, 25);
            add_kernel(timeline, i % 3, start, end);
            memset(covered + start, true, end - start);
        }
        int start = g_rand_int_range(random, 0, 170), alone_ms = 0;
        add_op(timeline, "hcom_last_", start, SPAN_MS);
        for (int ms = start; ms < SPAN_MS; ms++)
            alone_ms += !covered[ms];
        g_autoptr(GArray) critical = critical_path(timeline);
        cr_assert_eq(g_array_index(critical, CriticalOp, 0).serial_ns, alone_ms * MS);
    }
}

Test(matrix, picks_follow_falling_bandwidth) {
    g_autoptr(Profile) profile = profile_new();
    g_autoptr(GArray) cells = ARRAY_OF(Cell), picks = ARRAY_OF(Cell);
    Group *group = profile_group(profile, "7");
    g_array_append_vals(cells, &(Cell){.group = group, .name = "hcom_allGather__7_0_1", .size_mb = 10, .time_ms = 5},
                        1);
    g_array_append_vals(cells, &(Cell){.group = group, .name = "hcom_allGather__7_1_1", .size_mb = 10, .time_ms = 1},
                        1);
    cells_pick(cells, picks);
    g_autoptr(GString) found = g_string_new(NULL);
    EACH_IN_ARRAY (const Cell, pick, picks)
        g_string_append_printf(found, "%s %g,", pick->name, pick->time_ms);
    cr_assert_str_eq(found->str,
                     "allgather-top1 1,allgather-middle 5,allgather-bottom1 5,allgather-bottom2 1,allgather-total 6,");
}

Test(matrix, a_copy_within_the_chip_proves_a_position) {
    g_autoptr(Profile) profile = profile_new();
    Group *group = profile_group(profile, "7");
    for (int position = 0; position < 2; position++) {
        ProfileRank *rank = profile_rank_new(profile, "");
        rank->id = 8 + 4 * position;
        profile_add_rank(profile, rank);
        g_array_append_vals(rank->cells, &(Cell){.group = group, .src = position, .dst = position}, 1);
    }
    profile_finish(profile);
    MatrixEdge known = edge_of(&(Cell){.group = group, .src = 1, .dst = 0}, NULL);
    MatrixEdge unknown = edge_of(&(Cell){.group = group, .src = 1, .dst = 2}, NULL);
    cr_assert(known.src == 12 && known.dst == 8 && !known.local);
    cr_assert(unknown.src == 1 && unknown.dst == 2 && unknown.local == group);
}
