// What a chat shows of one alert or of a backlog. It is plain text, in which whatever came from a job can neither
// mention anybody nor become a link with other words on it.
#pragma once

#include "aggregator/alert/sink.h"

// Valid UTF-8 of at most `limit` bytes, which starts with "faultd". A digest gives the newest critical alert in full,
// then a line for each of the others that fit, and counts the rest.
GString *chat_text(const Message *message, size_t limit);
