// Alertmanager's API, version 2. It knows an alert by its labels and notifies only when they are new, so a changed
// verdict is a new alert, and the old one has to be ended. Pure.
//
// An incident's "identity" is the labels of one verdict, as an object in which `node` is an array: it stands for one
// alert for each node. Message.held has the identities under which the incident may be firing, the latest last.
#pragma once

#include "aggregator/alert/sink.h"

// Set in a reminder of an incident whose news a silence holds back. It then keeps the identity that it has.
#define ALERT_HELD_BACK "held_back"

Post compose_alertmanager(const Sink *sink, const Message *message, int64_t now_us);

// A new array of the identities that may be firing once the message has been sent: for sure if it was `taken`, and
// otherwise whatever became of it.
cJSON *alertmanager_held_after(const Message *message, bool taken);

// Whether an alert or a stored incident is the first release's, whose identity had three labels.
bool alertmanager_has_old_labels(const cJSON *alert);
