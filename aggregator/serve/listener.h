// The nng listener for agents.
//
// Before nng 1.6, one connection that is reset before its greeting can stop a listener from accepting for good, while
// the port still looks open. With such an nng, whenever nobody has connected for a moment we connect ourselves, and if
// that does not get through, the listener is replaced. With a later one nothing is watched.
#pragma once

#include <nng/nng.h>
#include <stdint.h>

#include "aggregator/serve/endpoint.h"
#include "aggregator/serve/trust.h"

typedef struct Listener Listener;

// The arguments must outlive the listener.
Listener *listener_open(nng_socket socket, const Endpoint *endpoint, const Trust *trust, GError **error);
// After the socket has been closed.
void listener_free(Listener *listener);

// Call once a second. Returns whether the listener had to be replaced.
bool listener_watch(Listener *listener);
// False once replacing it has not helped either.
bool listener_is_sound(const Listener *listener);
