#include "aggregator/live/rendezvous.h"

#include "common/each.h"
#include "common/span.h"

struct Round {
    GHashTable *ranks; // see rank_of
    Fd__Event *first;  // a ProcessStart, if possible one that has the master's real address
};

void round_free(Round *round) {
    g_hash_table_unref(round->ranks);
    event_free(round->first);
    g_free(round);
}

static const char *value_of(const Fd__Event *start, const char *name) {
    for (size_t i = 0; i < start->start->n_environment; i++)
        if (g_str_equal(start->start->environment[i]->name, name))
            return start->start->environment[i]->value;
    return "";
}

// What no two launches of one attempt have in common.
static char *rank_of(const Fd__Event *start) {
    const char *rank = value_of(start, "RANK");
    if (start->start->world_rank >= 0)
        return g_strdup_printf("%d", start->start->world_rank);
    return *rank ? g_strdup(rank) : g_strjoin(" ", start->node, start->start->network, NULL);
}

static bool has_rank(const Round *round, const Fd__Event *start) {
    g_autofree char *rank = rank_of(start);
    return round && g_hash_table_contains(round->ranks, rank);
}

static bool is_loopback(const char *address) {
    return g_str_has_prefix(address, "127.") ||
           g_strv_contains((const char *[]){"localhost", "::1", "0.0.0.0", NULL}, address);
}

bool round_meets_on_loopback(const Round *round) {
    return round && is_loopback(value_of(round->first, "MASTER_ADDR"));
}

bool round_is_ended_by(const Round *round, const Fd__Event *start) {
    return start->start->is_worker && has_rank(round, start);
}

void round_add(Round **round, const Fd__Event *start) {
    if (round_is_ended_by(*round, start))
        g_clear_pointer(round, round_free);
    if (!*round) {
        *round = g_new(Round, 1);
        **round = (Round){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL), event_copy(start)};
    } else if (round_meets_on_loopback(*round) && !is_loopback(value_of(start, "MASTER_ADDR"))) {
        event_free((*round)->first);
        (*round)->first = event_copy(start);
    }
    g_hash_table_add((*round)->ranks, rank_of(start));
}

static bool differ_in(const Fd__Event *a, const Fd__Event *b, const char *name) {
    const char *one = value_of(a, name), *other = value_of(b, name);
    return *one && *other && !g_str_equal(one, other);
}

static bool has_all_ranks(const Fd__Event *start) {
    const char *size = value_of(start, "WORLD_SIZE");
    return *size && g_str_equal(size, value_of(start, "LOCAL_WORLD_SIZE"));
}

static bool agree_on_port_and_size(const Fd__Event *a, const Fd__Event *b) {
    return !differ_in(a, b, "MASTER_PORT") && !differ_in(a, b, "WORLD_SIZE");
}

static bool may_meet(const Fd__Event *a, const Fd__Event *b) {
    if (!agree_on_port_and_size(a, b))
        return false;
    bool same_network = g_str_equal(a->start->network, b->start->network);
    if ((has_all_ranks(a) || has_all_ranks(b)) && !(same_network && g_str_equal(a->node, b->node)))
        return false;
    // The master may call itself localhost, and one node may know it by name and another by address.
    const char *one = value_of(a, "MASTER_ADDR"), *other = value_of(b, "MASTER_ADDR");
    if (is_loopback(one) || is_loopback(other))
        return same_network || is_loopback(one) != is_loopback(other);
    return !differ_in(a, b, "MASTER_ADDR") || g_hostname_is_ip_address(one) != g_hostname_is_ip_address(other);
}

bool round_admits(const Round *round, const Fd__Event *start) {
    return round && !has_rank(round, start) && may_meet(round->first, start);
}

int64_t round_distance_us(const Round *round, const Fd__Event *start) {
    return round ? ABS(round->first->time_us - start->time_us) : 0;
}

int64_t start_world_size(const Fd__Event *start) {
    return span_int(span_of(value_of(start, "WORLD_SIZE")), 0);
}

bool round_lacks_ranks(const Round *round) {
    return round && g_hash_table_size(round->ranks) < start_world_size(round->first);
}

bool rounds_are_complementary(const Round *a, const Round *b) {
    if (!round_lacks_ranks(a) || !round_lacks_ranks(b) || !agree_on_port_and_size(a->first, b->first))
        return false;
    EACH_KEY (const char, rank, a->ranks)
        if (g_hash_table_contains(b->ranks, rank))
            return false;
    return true;
}
