// Which pods' tokens Kubernetes has vouched for. One review runs at a time, off the loop. A token that has passed is
// reviewed again in the background, and holds until it expires for as long as the API server does not answer.
#pragma once

#include <uv.h>

#include "aggregator/live/clock.h"
#include "aggregator/serve/client.h"
#include "aggregator/serve/pod_token.h"

typedef struct TokenReviews TokenReviews;

// `account` is the agents' service account, in our own namespace. `counts` gets the number of reviews for each outcome.
// The arguments must outlive the loop's run.
TokenReviews *token_reviews_start(uv_loop_t *loop, const Clock *clock, const SchedulerSettings *settings,
                                  const char *account, uint64_t counts[POD_TOKEN_OUTCOMES], GError **error);
// Answers all who wait, and frees itself once the loop has run.
void token_reviews_stop(TokenReviews *reviews);

typedef struct {
    PodTokenOutcome outcome;
    const char *text; // the node's name, or a line for the agent's log
    int64_t issued_us;
} TokenAnswer;

// Calls `done` at once if it can, and else within a few seconds.
typedef void (*TokenAnswerFn)(TokenAnswer answer, void *user);
void token_reviews_ask(TokenReviews *reviews, const Client *client, const char *token, TokenAnswerFn done, void *user);
