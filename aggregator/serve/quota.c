#include "aggregator/serve/quota.h"

enum { FIRST_PRUNE_AT = 256 };

typedef struct {
    unsigned held;
    int64_t full_credit_us; // from when it has all its credit again
} QuotaUse;

struct Quota {
    GHashTable *uses; // name -> QuotaUse
    QuotaUse local;
    unsigned local_shares, prune_at;
    int64_t charged_us;
};

Quota *quota_new(unsigned local_shares) {
    Quota *quota = g_new(Quota, 1);
    *quota = (Quota){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free), .local_shares = local_shares,
                     .prune_at = FIRST_PRUNE_AT};
    return quota;
}

void quota_free(Quota *quota) {
    g_hash_table_unref(quota->uses);
    g_free(quota);
}

static gboolean is_unused(G_GNUC_UNUSED void *name, void *value, void *user) {
    const QuotaUse *use = value;
    return !use->held && use->full_credit_us <= ((const Quota *)user)->charged_us;
}

static QuotaUse *use_of(Quota *quota, const char *name) {
    QuotaUse *use = g_hash_table_lookup(quota->uses, name);
    if (use)
        return use;
    if (g_hash_table_size(quota->uses) >= quota->prune_at) {
        g_hash_table_foreach_remove(quota->uses, is_unused, quota);
        quota->prune_at = MAX(2 * g_hash_table_size(quota->uses), FIRST_PRUNE_AT);
    }
    use = g_new0(QuotaUse, 1);
    g_hash_table_insert(quota->uses, g_strdup(name), use);
    return use;
}

bool quota_take(Quota *quota, QuotaKey key, unsigned most) {
    QuotaUse *use = use_of(quota, key.name);
    if (use->held >= most || (key.is_local && quota->local.held >= most * quota->local_shares))
        return false;
    use->held++;
    quota->local.held += key.is_local;
    return true;
}

void quota_give_back(Quota *quota, QuotaKey key) {
    use_of(quota, key.name)->held--;
    quota->local.held -= key.is_local;
}

void quota_charge(Quota *quota, QuotaKey key, int64_t cost_us, int64_t now_us) {
    quota->charged_us = now_us;
    QuotaUse *use = use_of(quota, key.name);
    use->full_credit_us = MAX(use->full_credit_us, now_us) + cost_us;
    if (key.is_local)
        quota->local.full_credit_us = MAX(quota->local.full_credit_us, now_us) + cost_us / quota->local_shares;
}

int64_t quota_wait_us(const Quota *quota, QuotaKey key, int64_t now_us) {
    const QuotaUse *use = g_hash_table_lookup(quota->uses, key.name);
    int64_t full_credit_us = MAX(use ? use->full_credit_us : 0, key.is_local ? quota->local.full_credit_us : 0);
    return MAX(full_credit_us - QUOTA_CREDIT_US - now_us, 0);
}
