#include "aggregator/serve/token_reviews.h"

#include "aggregator/serve/quota.h"
#include "common/error.h"
#include "common/handle.h"
#include "common/log.h"

// A waiting batch holds a slot of ingest, and its agent gives up after 10 s.
enum { MOST_WAITERS = 128, MOST_QUEUED = 4096, LOCAL_SHARES = 2, TICK_EVERY_MS = 500, PAUSE_BETWEEN_MS = 5 };
#define LONGEST_WAIT_US (4 * US_PER_S)
#define PAUSE_AFTER_FAILURE_US (2 * US_PER_S)
// What a review that was for nothing costs its client; see quota.h. New agents behind that address wait too.
#define WASTE_COST_US US_PER_S
// A small fleet's tokens are reviewed again after the shortest time, and a larger one's at two a second.
#define SHORTEST_TRUST_US (10 * US_PER_S)
#define LONGEST_TRUST_US (600 * US_PER_S)
#define TRUST_PER_TOKEN_US (US_PER_S / 2)
#define FORGET_AFTER_US (600 * US_PER_S)
#define COMPLAIN_EVERY_US (60 * US_PER_S)

typedef struct {
    PodTokenClaims claims;
    PodTokenOutcome outcome;
    char *text;                   // as in PodTokenReview; NULL while it is unreviewed
    int64_t reviewed_us, used_us; // monotonic
    char *token;                  // only while it is queued or under review
    Client client;                // who caused that
} KnownToken;

typedef struct {
    const KnownToken *token;
    TokenAnswerFn done;
    void *user;
    int64_t until_us;
} TokenWaiter;

struct TokenReviews {
    const Clock *clock;
    char *user;
    uint64_t *counts;
    GHashTable *tokens; // digest -> KnownToken
    GQueue queue;       // KnownToken
    GArray *waiters;    // TokenWaiter
    Quota *waste, *new_tokens_of_nodes;
    uv_timer_t *tick, *pause;
    int64_t paused_until_us, complain_us, forget_us;
    bool stopped;
    // While there is a `current`, these are the worker's.
    KnownToken *current;
    uv_work_t work;
    KubernetesApi *api;
    PodTokenReview result;
};

static void known_token_free(void *data) {
    KnownToken *known = data;
    g_free(known->text);
    g_free(known->token);
    g_free(known);
}

static TokenAnswer answer_of(const KnownToken *known) {
    return (TokenAnswer){known->outcome,
                         known->text
                             ?: "Kubernetes has not vouched for the token yet; if that lasts, see the "
                                "aggregator's log. The events wait in the spool",
                         known->claims.issued_us};
}

static void answer_waiters(TokenReviews *reviews) {
    int64_t now_us = reviews->clock->monotonic_us();
    for (unsigned i = reviews->waiters->len; i-- > 0;) {
        TokenWaiter waiter = g_array_index(reviews->waiters, TokenWaiter, i);
        if (waiter.token->token && now_us < waiter.until_us && !reviews->stopped)
            continue;
        g_array_remove_index_fast(reviews->waiters, i);
        waiter.done(answer_of(waiter.token), waiter.user);
    }
}

// A token that has passed cannot be a stranger's, so its client's waste does not keep it from being checked again.
static bool may_review(const TokenReviews *reviews, const KnownToken *known, int64_t now_us) {
    return now_us >= reviews->paused_until_us &&
           (known->outcome == POD_TOKEN_PROVEN || !quota_wait_us(reviews->waste, quota_key(&known->client), now_us));
}

// A node can have Kubernetes issue any number of good tokens.
static bool is_waste(TokenReviews *reviews, const KnownToken *known, const PodTokenReview *result, int64_t now_us) {
    if (result->outcome == POD_TOKEN_REJECTED || known->outcome == POD_TOKEN_PROVEN)
        return result->outcome == POD_TOKEN_REJECTED;
    QuotaKey node = {.name = result->text};
    bool is_excess = quota_wait_us(reviews->new_tokens_of_nodes, node, now_us);
    quota_charge(reviews->new_tokens_of_nodes, node, WASTE_COST_US, now_us);
    return is_excess;
}

static void note_result(TokenReviews *reviews, KnownToken *known, PodTokenReview result) {
    int64_t now_us = reviews->clock->monotonic_us();
    reviews->counts[result.outcome]++;
    if (result.outcome == POD_TOKEN_UNREVIEWED) {
        reviews->paused_until_us = now_us + MAX(result.retry_after_s * US_PER_S, PAUSE_AFTER_FAILURE_US);
        if (clock_is_due(reviews->clock, &reviews->complain_us, COMPLAIN_EVERY_US))
            log_warning("%s. Agents whose tokens have passed go on, and the others keep their events", result.text);
        g_free(result.text);
        return;
    }
    if (is_waste(reviews, known, &result, now_us))
        quota_charge(reviews->waste, quota_key(&known->client), WASTE_COST_US, now_us);
    g_free(known->text);
    known->text = result.text;
    known->outcome = result.outcome;
    known->reviewed_us = now_us;
}

static void release(TokenReviews *reviews) {
    g_queue_clear(&reviews->queue);
    g_hash_table_unref(reviews->tokens);
    g_array_unref(reviews->waiters);
    quota_free(reviews->waste);
    quota_free(reviews->new_tokens_of_nodes);
    kubernetes_api_free(reviews->api);
    g_free(reviews->user);
    g_free(reviews);
}

static void review(uv_work_t *work) {
    TokenReviews *reviews = work->data;
    kubernetes_api_renew(reviews->api);
    reviews->result = pod_token_review(reviews->api, reviews->current->token, reviews->user);
}

static void start_next(uv_timer_t *pause);

static void on_reviewed(uv_work_t *work, G_GNUC_UNUSED int cancelled) {
    TokenReviews *reviews = work->data;
    KnownToken *known = g_steal_pointer(&reviews->current);
    g_clear_pointer(&known->token, g_free);
    note_result(reviews, known, reviews->result);
    if (reviews->stopped) {
        release(reviews);
        return;
    }
    uv_timer_start(reviews->pause, start_next, PAUSE_BETWEEN_MS, 0);
    answer_waiters(reviews);
}

static void start_next(uv_timer_t *pause) {
    TokenReviews *reviews = pause->data;
    for (KnownToken *known; !reviews->current && (known = g_queue_pop_head(&reviews->queue));) {
        if (may_review(reviews, known, reviews->clock->monotonic_us()))
            reviews->current = known;
        else
            g_clear_pointer(&known->token, g_free);
    }
    if (reviews->current)
        uv_queue_work(pause->loop, &reviews->work, review, on_reviewed);
    answer_waiters(reviews);
}

static gboolean is_forgotten(G_GNUC_UNUSED void *digest, void *value, void *now_us) {
    const KnownToken *known = value;
    int64_t kept_us = known->outcome == POD_TOKEN_PROVEN ? FORGET_AFTER_US : SHORTEST_TRUST_US;
    return !known->token && *(const int64_t *)now_us - known->used_us > kept_us;
}

static void on_tick(uv_timer_t *timer) {
    TokenReviews *reviews = timer->data;
    answer_waiters(reviews);
    int64_t now_us = reviews->clock->monotonic_us();
    if (clock_is_due(reviews->clock, &reviews->forget_us, SHORTEST_TRUST_US))
        g_hash_table_foreach_remove(reviews->tokens, is_forgotten, &now_us);
}

TokenReviews *token_reviews_start(uv_loop_t *loop, const Clock *clock, const SchedulerSettings *settings,
                                  const char *account, uint64_t counts[POD_TOKEN_OUTCOMES], GError **error) {
    g_autoptr(KubernetesApi) api = kubernetes_api_new(settings);
    g_autofree char *space = kubernetes_namespace(api);
    if (!space) {
        g_autofree char *cause = kubernetes_failure(api, "--kubernetes-agent-account").detail;
        error_set(error, "%s", cause);
        return NULL;
    }
    TokenReviews *reviews = g_new(TokenReviews, 1);
    *reviews = (TokenReviews){
        .clock = clock,
        .user = g_strdup_printf("system:serviceaccount:%s:%s", space, account),
        .counts = counts,
        .tokens = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, known_token_free),
        .waiters = g_array_new(FALSE, FALSE, sizeof(TokenWaiter)),
        .waste = quota_new(LOCAL_SHARES),
        .new_tokens_of_nodes = quota_new(LOCAL_SHARES),
        .tick = timer_new(loop, reviews),
        .pause = timer_new(loop, reviews),
        .work.data = reviews,
        .api = g_steal_pointer(&api),
    };
    uv_timer_start(reviews->tick, on_tick, TICK_EVERY_MS, TICK_EVERY_MS);
    return reviews;
}

void token_reviews_stop(TokenReviews *reviews) {
    reviews->stopped = true;
    answer_waiters(reviews);
    handle_close(reviews->tick);
    handle_close(reviews->pause);
    if (!reviews->current)
        release(reviews);
}

static bool is_due(const TokenReviews *reviews, const KnownToken *known, int64_t now_us) {
    int64_t trust_us = known->outcome == POD_TOKEN_PROVEN ? g_hash_table_size(reviews->tokens) * TRUST_PER_TOKEN_US : 0;
    return !known->token && (known->outcome == POD_TOKEN_UNREVIEWED ||
                             now_us - known->reviewed_us > CLAMP(trust_us, SHORTEST_TRUST_US, LONGEST_TRUST_US));
}

static bool gets_review(const TokenReviews *reviews, KnownToken *known, const Client *client) {
    if (!is_due(reviews, known, known->used_us))
        return false;
    known->client = *client;
    return reviews->queue.length < MOST_QUEUED && may_review(reviews, known, known->used_us);
}

static void enqueue(TokenReviews *reviews, KnownToken *known, const char *token) {
    known->token = g_strdup(token);
    g_queue_push_tail(&reviews->queue, known);
    if (!reviews->current && !uv_is_active((uv_handle_t *)reviews->pause))
        uv_timer_start(reviews->pause, start_next, 0, 0);
}

void token_reviews_ask(TokenReviews *reviews, const Client *client, const char *token, TokenAnswerFn done, void *user) {
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, token, -1);
    KnownToken *known = g_hash_table_lookup(reviews->tokens, digest);
    // It is kept only if it gets a review, so that made-up tokens take no memory.
    KnownToken fresh = {.outcome = POD_TOKEN_UNREVIEWED};
    g_autoptr(GError) error = NULL;
    if (!known) {
        known = &fresh;
        pod_token_read(token, reviews->user, &fresh.claims, &error);
    }
    if (!error && known->claims.expires_us <= reviews->clock->real_us())
        error_set(&error, "the token has expired; check the node's kubelet, and the aggregator's clock");
    if (error) {
        done((TokenAnswer){POD_TOKEN_REJECTED, .text = error->message}, user);
        return;
    }
    known->used_us = reviews->clock->monotonic_us();
    if (gets_review(reviews, known, client)) {
        if (known == &fresh) {
            known = g_memdup2(&fresh, sizeof fresh);
            g_hash_table_insert(reviews->tokens, g_steal_pointer(&digest), known);
        }
        enqueue(reviews, known, token);
    }
    TokenWaiter waiter = {known, done, user, known->used_us + LONGEST_WAIT_US};
    if (known->token && known->outcome == POD_TOKEN_UNREVIEWED && reviews->waiters->len < MOST_WAITERS)
        g_array_append_val(reviews->waiters, waiter);
    else
        done(answer_of(known), user);
}
