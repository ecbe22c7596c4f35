// The token that Kubernetes gives an agent's pod, and which node it stands for.
#pragma once

#include "aggregator/act/kubernetes_api.h"

// A token for this audience is of no use with the API server, and one for the API server is of none with us.
#define POD_TOKEN_AUDIENCE "faultd"

// What a token says of itself. Nothing vouches for it until a review has.
typedef struct {
    int64_t issued_us, expires_us;
} PodTokenClaims;

// Whether it is meant as one, and not as a token of `fdctl enroll`.
bool pod_token_is_meant(const char *token);
// Fails for a token that no review could pass. `user` is the agents', as in system:serviceaccount:NAMESPACE:NAME. The
// error is meant for the agent's log.
bool pod_token_read(const char *token, const char *user, PodTokenClaims *claims, GError **error);

typedef enum { POD_TOKEN_PROVEN, POD_TOKEN_REJECTED, POD_TOKEN_UNREVIEWED, POD_TOKEN_OUTCOMES } PodTokenOutcome;

typedef struct {
    PodTokenOutcome outcome;
    char *text; // the node's name, or why there is none; the caller frees it
    int retry_after_s;
} PodTokenReview;

// Asks the API server, and blocks.
PodTokenReview pod_token_review(KubernetesApi *api, const char *token, const char *user);
// For --check: whether the API server would allow that.
StepResult pod_token_probe(const SchedulerSettings *settings);
