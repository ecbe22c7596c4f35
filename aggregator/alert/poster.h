// Sends alerts to sinks, many at once, on the event loop.
#pragma once

#include <uv.h>

#include "aggregator/alert/sink.h"

typedef struct Poster Poster;

Poster *poster_new(uv_loop_t *loop);
// Fails whatever is under way.
void poster_free(Poster *poster);

// A Sender, for a Poster. Calls `done` once, within 10 s. For the journal that is before it returns.
void poster_send(void *poster, const Sink *sink, const Message *message, OutcomeFn done, void *user);
