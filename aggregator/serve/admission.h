// Whether the sender of a batch may speak for its node, decided before the batch costs a transaction.
#pragma once

#include "aggregator/serve/batch.h"
#include "aggregator/serve/token_reviews.h"
#include "aggregator/serve/trust.h"

typedef struct {
    const Trust *trust;
    const Endpoint *endpoint;
    TokenReviews *reviews; // NULL without --kubernetes-agent-account
    Quota *batches_of_nodes;
    QuotaRefusals *refusals;
} Admission;

// One batch's way through it.
typedef struct {
    const Admission *admission;
    Client sender;
    void (*decided)(BatchResult result, void *user); // with STORED if the batch may be taken
    void *user;
    // The rest is not the caller's.
    char *node;
    bool is_counted;
} Applicant;

// May call `decided` before it returns.
void admission_decide(Applicant *applicant, Span batch);
// Once the batch has been answered, whatever was decided.
void admission_finish(Applicant *applicant);
