// How much each client holds of something, such as connections, and how fast it spends something, such as requests.
// It reads no clock and takes no lock.
#pragma once

#include <glib.h>

#include "aggregator/serve/client.h"

typedef struct {
    const char *name;
    bool is_local;
} QuotaKey;

static inline QuotaKey quota_key(const Client *client) {
    return (QuotaKey){client->name, client->is_local};
}

// How often a port's limits have turned somebody away.
typedef struct {
    uint64_t connections, requests;
} QuotaRefusals;

typedef struct Quota Quota;

// All local users together get `local_shares` times what one does, since a user may have thousands of subordinate uids.
Quota *quota_new(unsigned local_shares);
void quota_free(Quota *quota);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Quota, quota_free)

// Takes one, unless the client holds `most` already.
bool quota_take(Quota *quota, QuotaKey key, unsigned most);
void quota_give_back(Quota *quota, QuotaKey key);

// A client earns a second of credit each second, and saves up no more than this.
#define QUOTA_CREDIT_US (5 * G_TIME_SPAN_SECOND)
void quota_charge(Quota *quota, QuotaKey key, int64_t cost_us, int64_t now_us);
// How long until it has credit again; 0 if it has some.
int64_t quota_wait_us(const Quota *quota, QuotaKey key, int64_t now_us);
