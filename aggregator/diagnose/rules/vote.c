// Finding the minority.
#include "aggregator/diagnose/rules/rules.h"

GPtrArray *dissenters(Attempt *attempt, const GArray *votes, const char **usual, const char **odd) {
    g_autoptr(GHashTable) voted = g_hash_table_new(NULL, NULL), counts = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) counted = g_ptr_array_new();
    unsigned most = 0;
    bool tied = false;
    EACH_IN_ARRAY (Vote, vote, votes) {
        if (vote->device && !g_hash_table_add(voted, vote->device))
            continue;
        g_ptr_array_add(counted, vote);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, vote->value)) + 1;
        g_hash_table_insert(counts, (void *)vote->value, GUINT_TO_POINTER(count));
        tied = count == most || (tied && count < most);
        *usual = count > most ? vote->value : *usual;
        most = MAX(most, count);
    }
    if (g_hash_table_size(counts) < 2)
        return NULL;
    GPtrArray *devices = pool_list(attempt->pool);
    EACH (const Vote, vote, counted) {
        bool differs = !g_str_equal(vote->value, *usual);
        *odd = differs ? vote->value : *odd;
        if (vote->device && (differs || tied))
            g_ptr_array_add(devices, vote->device);
    }
    return devices->len ? devices : NULL;
}

void vote_cast(GArray *votes, Device *device, const char *value) {
    g_array_append_vals(votes, &(Vote){device, value}, 1);
}
