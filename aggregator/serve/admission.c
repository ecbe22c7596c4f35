#include "aggregator/serve/admission.h"

#include "common/error.h"
#include "common/pool.h"

// An agent has one, and so has each replay.
enum { NODE_BATCHES_AT_ONCE = 32 };

static void refuse(const Applicant *applicant, Fd__Ack__Status status, const char *message) {
    applicant->decided((BatchResult){status, .message = g_strdup(message)}, applicant->user);
}

static void admit(Applicant *applicant) {
    const Admission *admission = applicant->admission;
    bool is_limited = !trust_is_local_admin(admission->trust, &applicant->sender);
    applicant->is_counted = is_limited && quota_take(admission->batches_of_nodes, (QuotaKey){.name = applicant->node},
                                                     NODE_BATCHES_AT_ONCE);
    if (applicant->is_counted || !is_limited) {
        applicant->decided((BatchResult){.status = FD__ACK__STATUS__STORED}, applicant->user);
        return;
    }
    admission->refusals->requests++;
    refuse(applicant, FD__ACK__STATUS__UNAVAILABLE,
           "too many batches of this node at once; give each agent its own --node");
}

static void admit_unless(Applicant *applicant, const GError *error) {
    if (error)
        refuse(applicant, FD__ACK__STATUS__UNAUTHORIZED, error->message);
    else
        admit(applicant);
}

static void on_reviewed(TokenAnswer answer, void *user) {
    Applicant *applicant = user;
    if (answer.outcome != POD_TOKEN_PROVEN) {
        refuse(applicant,
               answer.outcome == POD_TOKEN_REJECTED ? FD__ACK__STATUS__UNAUTHORIZED : FD__ACK__STATUS__UNAVAILABLE,
               answer.text);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (!g_str_equal(answer.text, applicant->node))
        error_set(&error, "the token is of a pod on %s, not on %s; give that name as --node", answer.text,
                  applicant->node);
    else
        trust_admits_pod(applicant->admission->trust, applicant->node, answer.issued_us, &error);
    admit_unless(applicant, error);
}

static void decide_by_user(Applicant *applicant) {
    const Client *sender = &applicant->sender;
    g_autoptr(GError) error = NULL;
    if (sender->uid == NO_UID)
        error_set(&error, "the aggregator cannot tell which user is sending; run fd-agent in its network namespace, or "
                          "give it --trust-dir");
    else if (!trust_is_local_admin(applicant->admission->trust, sender))
        error_set(&error,
                  "%s may not send events; run fd-agent as root or as the aggregator's user, or use 'fdctl diag' for "
                  "collected logs",
                  sender->name);
    admit_unless(applicant, error);
}

void admission_decide(Applicant *applicant, Span bytes) {
    const Admission *admission = applicant->admission;
    if (trust_goes_by_user(admission->trust, admission->endpoint)) {
        decide_by_user(applicant);
        return;
    }
    // Unpacked, a batch may be ten times as large, so it waits for its transaction as bytes.
    g_autoptr(Pool) pool = pool_new();
    const Fd__Batch *batch = fd__batch__unpack(pool_allocator(pool), bytes.len, (const uint8_t *)bytes.at);
    BatchResult result = batch_check(batch);
    if (result.status != FD__ACK__STATUS__STORED) {
        applicant->decided(result, applicant->user);
        return;
    }
    applicant->node = g_strdup(batch->node);
    if (admission->reviews && pod_token_is_meant(batch->token)) {
        token_reviews_ask(admission->reviews, &applicant->sender, batch->token, on_reviewed, applicant);
        return;
    }
    g_autoptr(GError) error = NULL;
    if (trust_secrets(admission->trust) && pod_token_is_meant(batch->token))
        error_set(&error, "the aggregator takes no token of Kubernetes; give it --kubernetes-agent-account");
    else
        trust_admits_node(admission->trust, batch->node, batch->token, &error);
    admit_unless(applicant, error);
}

void admission_finish(Applicant *applicant) {
    if (applicant->is_counted)
        quota_give_back(applicant->admission->batches_of_nodes, (QuotaKey){.name = applicant->node});
    applicant->is_counted = false;
    g_clear_pointer(&applicant->node, g_free);
}
