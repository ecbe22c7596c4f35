#include "fdctl/comm/timeline.h"

#include <math.h>

#include "common/each.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/statistics.h"

// Sub-tasks that follow a run of RDMA payloads and acknowledge it.
enum { COLLECTIVE_TRAILERS = 4, P2P_TRAILERS = 2 };

Timeline *timeline_new(void) {
    Timeline *timeline = g_new(Timeline, 1);
    *timeline = (Timeline){ARRAY_OF(CommOp), ARRAY_OF(TimedTask), ARRAY_OF(Subtask)};
    return timeline;
}

void timeline_free(Timeline *timeline) {
    g_array_unref(timeline->ops);
    g_array_unref(timeline->kernels);
    g_array_unref(timeline->subtasks);
    g_free(timeline);
}

int task_compare_starts(const void *a, const void *b) {
    return ORDER(((const TimedTask *)a)->start_ns, ((const TimedTask *)b)->start_ns);
}

static int compare_subtasks(const void *a, const void *b) {
    const Subtask *x = a, *y = b;
    return ORDER(x->op_id, y->op_id) ?: ORDER(x->plane, y->plane) ?: ORDER(x->start_ns, y->start_ns);
}

void timeline_sort(Timeline *timeline) {
    g_array_sort(timeline->ops, task_compare_starts);
    g_array_sort(timeline->subtasks, compare_subtasks);
}

SubtaskKind subtask_kind(const char *task_type, bool rdma_payload) {
    if (g_str_equal(task_type, "Memcpy") || g_str_equal(task_type, "Reduce_Inline"))
        return SUBTASK_COPY;
    if (g_str_equal(task_type, "Notify_Wait"))
        return SUBTASK_WAIT;
    return rdma_payload ? SUBTASK_RDMA_PAYLOAD : SUBTASK_OTHER;
}

int64_t task_duration_ns(const TimedTask *task) {
    return task->end_ns - task->start_ns;
}

static guint first_subtask(const GArray *subtasks, int64_t op_id) {
    guint low = 0, high = subtasks->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (g_array_index(subtasks, Subtask, middle).op_id < op_id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static OpTransfer transfer_of(const Subtask *subtask, LinkType link) {
    return (OpTransfer){
        subtask->start_ns, subtask->end_ns, subtask->bytes, subtask->plane, subtask->src, subtask->dst, link};
}

// Takes the run of payloads that starts at `first`, and returns how many sub-tasks that used.
static guint take_rdma_run(OpDetail *detail, const Subtask *first, guint left, guint trailers) {
    OpTransfer transfer = transfer_of(first, LINK_RDMA);
    guint run = 1;
    for (; run < left && first[run].kind == SUBTASK_RDMA_PAYLOAD; run++)
        transfer.bytes += first[run].bytes;
    if (run + trailers > left)
        return run;
    transfer.end_ns = first[run + trailers - 1].end_ns;
    g_array_append_val(detail->transfers, transfer);
    return run + trailers;
}

static void take_plane(OpDetail *detail, const Subtask *subtasks, guint count, guint trailers) {
    for (guint i = 0; i < count;) {
        const Subtask *subtask = &subtasks[i];
        if (subtask->kind == SUBTASK_WAIT)
            g_array_append_vals(detail->waits, subtask, 1);
        if (subtask->kind == SUBTASK_COPY && subtask->link != LINK_UNKNOWN && subtask->link != LINK_RDMA) {
            OpTransfer transfer = transfer_of(subtask, subtask->link);
            g_array_append_val(detail->transfers, transfer);
        }
        i += subtask->kind == SUBTASK_RDMA_PAYLOAD ? take_rdma_run(detail, subtask, count - i, trailers) : 1;
    }
}

// Older files do not mark the master plane. There it is the first that carries traffic.
static int master_plane(const Subtask *subtasks, guint count, const GArray *transfers) {
    for (guint i = 0; i < count; i++) {
        if (subtasks[i].master)
            return subtasks[i].plane;
    }
    EACH_IN_ARRAY (const OpTransfer, transfer, transfers) {
        if (transfer->link != LINK_LOCAL)
            return transfer->plane;
    }
    return subtasks->plane;
}

OpDetail timeline_detail(const Timeline *timeline, const CommOp *op) {
    OpDetail detail = {ARRAY_OF(OpTransfer), ARRAY_OF(Subtask), 0};
    const Subtask *all = (const Subtask *)(void *)timeline->subtasks->data;
    guint first = first_subtask(timeline->subtasks, op->id), end = first;
    while (end < timeline->subtasks->len && all[end].op_id == op->id)
        end++;
    guint trailers = name_is_p2p(op->task.name) ? P2P_TRAILERS : COLLECTIVE_TRAILERS;
    for (guint from = first, to = first; from < end; from = to) {
        while (to < end && all[to].plane == all[from].plane)
            to++;
        take_plane(&detail, all + from, to - from, trailers);
    }
    if (first < end)
        detail.master_plane = master_plane(all + first, end - first, detail.transfers);
    return detail;
}

void op_detail_clear(OpDetail *detail) {
    g_array_unref(detail->transfers);
    g_array_unref(detail->waits);
}

static Packets packet_of(const OpTransfer *transfer) {
    return (Packets){transfer->bytes / 1e6, 1, (transfer->end_ns - transfer->start_ns) / NS_PER_MS};
}

static void add_to_flow(Traffic *traffic, LinkType link, Packets packet) {
    Flow *flow = traffic_flow(traffic, link);
    flow->size_mb += packet.size_mb;
    flow->time_ms += packet.time_ms;
}

void op_detail_add_traffic(const OpDetail *detail, const CommOp *op, Traffic *traffic) {
    int64_t first_transfer_ns = INT64_MAX;
    EACH_IN_ARRAY (const OpTransfer, transfer, detail->transfers) {
        if (transfer->link == LINK_LOCAL)
            continue;
        Packets packet = packet_of(transfer);
        add_to_flow(traffic, transfer->link, packet);
        traffic_add_packets(traffic, transfer->link, packet);
        if (transfer->link != LINK_RDMA)
            add_to_flow(traffic, LINK_SDMA, packet);
        if (transfer->plane == detail->master_plane) {
            traffic->transit_ms += packet.time_ms;
            first_transfer_ns = MIN(first_transfer_ns, transfer->start_ns);
        }
    }
    EACH_IN_ARRAY (const Subtask, wait, detail->waits) {
        double wait_ms = wait->plane == detail->master_plane ? (wait->end_ns - wait->start_ns) / NS_PER_MS : 0;
        traffic->wait_ms += wait_ms;
        traffic->sync_ms += wait->start_ns < first_transfer_ns ? wait_ms : 0;
    }
    traffic->elapse_ms += task_duration_ns(&op->task) / NS_PER_MS;
    traffic->idle_ms = traffic->elapse_ms - traffic->transit_ms - traffic->wait_ms;
    traffic_merge_packets(traffic);
}

void op_detail_add_cells(const OpDetail *detail, const Operator *op, GArray *cells) {
    g_autoptr(GArray) single = ARRAY_OF(Cell);
    EACH_IN_ARRAY (const OpTransfer, transfer, detail->transfers) {
        Packets packet = packet_of(transfer);
        Cell cell = {.step = op->step,
                     .group = op->group,
                     .name = op->name,
                     .op_name = op->name,
                     .src = transfer->src,
                     .dst = transfer->dst,
                     .link = transfer->link,
                     .size_mb = packet.size_mb,
                     .time_ms = packet.time_ms,
                     .packets = 1,
                     .large_packets = link_packet_is_large(transfer->link, packet.size_mb)};
        g_array_append_val(single, cell);
    }
    cells_sum(single, op->name, cells);
}

GHashTable *tasks_by_name(GArray *tasks) {
    GHashTable *by_name = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
    for (size_t i = 0, size = g_array_get_element_size(tasks); i < tasks->len; i++) {
        TimedTask *task = (TimedTask *)(void *)(tasks->data + i * size);
        GQueue *queue = g_hash_table_lookup(by_name, task->name);
        if (!queue)
            g_hash_table_insert(by_name, (char *)task->name, queue = g_queue_new());
        g_queue_push_tail(queue, task);
    }
    return by_name;
}

static double distance_us(const CommOp *op, const OpRecord *record) {
    return fabs(op->task.start_ns / 1e3 - record->start_us);
}

GHashTable *timeline_match(const Timeline *timeline, const ProfileRank *rank) {
    // A name can come back in a later step or another group. Both lists are in order of start, so they are merged.
    g_autoptr(GHashTable) by_name = tasks_by_name(timeline->ops);
    GHashTable *matches = g_hash_table_new(NULL, NULL);
    EACH (OpRecord, record, rank->records) {
        GQueue *queue = g_hash_table_lookup(by_name, record->op->name);
        CommOp *op = queue ? g_queue_pop_head(queue) : NULL;
        while (op && queue->head && distance_us(queue->head->data, record) < distance_us(op, record))
            op = g_queue_pop_head(queue);
        if (op)
            g_hash_table_insert(matches, record, op);
    }
    return matches;
}
