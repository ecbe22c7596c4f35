// The rule about RDMA transfers that stood still until they were sent again.
#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/verdict/rules.h"

static const double RETRANSMISSION_MS = 4000; // RDMA's time-out

// A short elapse time anywhere would mean that the others waited for a late rank instead.
static bool stalled_everywhere(const Operator *op) {
    EACH (const OpRecord, record, op->records) {
        if (record->traffic.elapse_ms < RETRANSMISSION_MS)
            return false;
    }
    return true;
}

// How long the record's RDMA transfers stood still, or 0.
static double stall_ms(const CommVerdict *verdict, const OpRecord *record) {
    const Flow *flow = record->traffic.flows[LINK_RDMA];
    if (!flow || flow->time_ms <= RETRANSMISSION_MS || !stalled_everywhere(record->op))
        return 0;
    double expected_ms = quotient(flow->size_mb, verdict->reference->gb_per_s[LINK_RDMA]);
    return expected_ms < flow->time_ms / 2 ? MIN(flow->time_ms - expected_ms, record->traffic.elapse_ms) : 0;
}

bool cell_holds_stall(const Cell *cell) {
    return cell->link == LINK_RDMA && cell->time_ms > RETRANSMISSION_MS;
}

static void report_retransmissions(CommVerdict *verdict, const OpRecord *worst, guint count, double cost_ms) {
    g_autofree char *sender = rank_phrase(worst->rank);
    const Cell *slowest = NULL;
    EACH_IN_ARRAY (const Cell, cell, worst->rank->cells) {
        if (cell_holds_stall(cell) && cell->op_name == worst->op->name &&
            (!slowest || cell->time_ms > slowest->time_ms))
            slowest = cell;
    }
    MatrixEdge edge = slowest ? edge_of(slowest, NULL) : (MatrixEdge){0};
    g_autofree char *label = slowest ? edge_label(&edge) : g_strdup("unknown");
    cJSON *finding = comm_add_finding(
        verdict, SLOW_TRANSMISSION, "retransmission", cost_ms, link_remedy(LINK_RDMA),
        "RDMA retransmission on link %s: %s stalled in %u operator%s, and took %s to send %.1f MB in %s.", label,
        sender, count, count == 1 ? "" : "s", duration_text(traffic_time_ms(&worst->traffic, LINK_RDMA)).text,
        worst->traffic.flows[LINK_RDMA]->size_mb, worst->op->name);
    cJSON_AddStringToObject(finding, "operator", worst->op->name);
    if (slowest)
        comm_blame_link(finding, &edge);
    else
        comm_blame_rank(finding, worst->rank->id);
}

void find_retransmissions(CommVerdict *verdict) {
    guint senders = 0;
    bool any_detail = false;
    EACH (const ProfileRank, rank, verdict->profile->ranks) {
        const OpRecord *worst = NULL;
        guint count = 0;
        double cost_ms = 0;
        EACH (const OpRecord, record, rank->records) {
            double lost_ms = stall_ms(verdict, record);
            count += lost_ms > 0;
            cost_ms += lost_ms;
            worst = lost_ms > (worst ? stall_ms(verdict, worst) : 0) ? record : worst;
        }
        if (worst)
            report_retransmissions(verdict, worst, count, cost_ms);
        senders += count > 0;
        any_detail |= rank->has_detail;
        verdict->stalled_ms = MAX(verdict->stalled_ms, cost_ms);
    }
    if (senders)
        comm_add_check(verdict, "retransmission", CHECK_FOUND, link_remedy(LINK_RDMA),
                       "RDMA transfers stalled for over 4 s on %u of the ranks.", senders);
    else
        comm_add_check(verdict, "retransmission", any_detail ? CHECK_CLEAR : CHECK_UNKNOWN, NULL,
                       any_detail ? "No RDMA transfer stalled." : "Needs Level1 data.");
}
