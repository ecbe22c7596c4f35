// Acknowledged events that the spool keeps, in case the aggregator loses them: those of each job until an hour after
// its end, the node's own for as long as any such job, and the latest on each thing that stands. Measurements and
// stacks are not kept, but a job's latest step is.
//
// The table `sent` is in the queue's database, and these calls run in the queue's transactions.
#pragma once

#include "common/database.h"
#include "common/event.h"
#include "common/phrase.h"

// Copies that row of the queue, if it is of a kind that is kept. `event` is NULL if the row is damaged.
bool sent_keep(Database *database, int64_t sequence, const Fd__Event *event, int64_t now_us, GError **error);
// Drops what has lapsed. Past `limit_bytes`, ended jobs go too, and then the oldest of the least important events.
bool sent_prune(Database *database, int64_t limit_bytes, int64_t now_us, GError **error);
// Events of any job were delivered before the one of that sequence, and not kept.
bool sent_note_bypass(Database *database, int64_t sequence, int64_t now_us, GError **error);

// The aggregator holds events only up to `held`.
typedef struct {
    int64_t held;
    int64_t time_us; // when it said so, on its own clock
} AggregatorLoss;

#define SENT_AGAIN_GAP(time_us)                                                                                        \
    EVENT_STORE_LOSS_GAP(                                                                                              \
        N_("the aggregator lost events of this node; the agent sent them again, except measurements"),                 \
        .found_us = (time_us), .sent_again = true)
#define NOT_KEPT_GAP EVENT_STORE_LOSS_GAP(N_("the aggregator lost events of this node that the agent no longer has"))

// Emits a Gap for each job that this concerns, which says whether sending the kept events makes up for it.
bool sent_report_loss(Database *database, AggregatorLoss loss, EventSink sink, GError **error);
// Whether all that was sent of a process after `held` is kept.
bool sent_covers(Database *database, const char *process, int64_t held);
