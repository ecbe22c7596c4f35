// Keeps any one client of the API from taking it away from the others. Local administrators have no limit, and the
// admin token has none on requests.
#pragma once

#include "aggregator/serve/request.h"

typedef struct ClientLimits ClientLimits;

// The arguments must outlive it.
ClientLimits *client_limits_new(const Trust *trust, QuotaRefusals *refusals);
void client_limits_free(ClientLimits *limits);
// Of all clients together.
unsigned client_limits_most_connections(const ClientLimits *limits);

typedef enum {
    CONNECTION_UNLIMITED,
    CONNECTION_COUNTED,
    CONNECTION_EXCESS, // it stays just long enough to be told so
    CONNECTION_DROPPED,
} ConnectionState;

typedef struct {
    Client client;
    ConnectionState state;
    bool has_counted_request;
} ApiConnection;

ApiConnection client_limits_connect(ClientLimits *limits, Client client);
void client_limits_disconnect(ClientLimits *limits, const ApiConnection *connection);

// Replies 429 and returns false if the client must wait. Times are monotonic.
bool client_limits_admit(ClientLimits *limits, ApiConnection *connection, Request *request, int64_t now_us);
// After an admitted request's handler, which has held the loop since `began_us`.
void client_limits_charge(ClientLimits *limits, const Request *request, int64_t began_us, int64_t now_us);
// Once any request's answer has been sent.
void client_limits_finish(ClientLimits *limits, ApiConnection *connection);
