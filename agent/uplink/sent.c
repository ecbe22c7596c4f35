#include "agent/uplink/sent.h"

#include "agent/uplink/gap.h"
#include "common/facts.h"
#include "common/limits.h"

#define KEPT_US (3600 * US_PER_S)
#define ROW_BYTES "(length(event) + length(owner) + 2 * coalesce(length(subject), 0) + 48)"
#define ENDED_JOB "owner != '' AND NOT EXISTS (SELECT 1 FROM sent WHERE is_open AND sent.owner = owners.owner)"

// Which go first when there is no room.
typedef enum { WORTH_ORDINARY, WORTH_ESSENTIAL, WORTH_STANDING } Worth;

// A later event on the same subject takes it over.
typedef struct {
    char *name;    // NULL for none
    bool replaces; // the earlier event then goes; else it stays as history
    Worth worth;
} Subject;

static char *start_subject(const char *process) {
    return g_strconcat("start ", process, NULL);
}

static Subject subject_of(const Fd__Event *event) {
    const FactPolicy *policy = fact_policy(event);
    FactKind kind = fact_kind(event);
    Worth worth = policy->priority > PRIORITY_ORDINARY ? WORTH_ESSENTIAL : WORTH_ORDINARY;
    bool is_setting = event->fact_case == FD__EVENT__FACT_SETTING;
    bool stands = !*event->process && !*event->job && (policy->stands_us == FACT_FOREVER || kind == FACT_CLEARED_FAULT);
    if (kind == FACT_START)
        return (Subject){start_subject(event->process), false, WORTH_STANDING};
    if (is_setting || stands) {
        g_autofree char *subject = fact_subject(event);
        return (Subject){g_strconcat(subject, event->job, event->process, NULL), is_setting, WORTH_STANDING};
    }
    if (kind == FACT_PROGRESS)
        return (Subject){g_strdup_printf("step %u %s %s", event->progress->series, event->job, event->file), true,
                         WORTH_STANDING};
    if (kind == FACT_ACTIVE)
        return (Subject){g_strjoin(" ", "active", event->job, event->process, event->file, NULL), true, worth};
    if (event->count > 1)
        return (Subject){g_strdup_printf("count %d %" G_GUINT64_FORMAT " %" G_GINT64_FORMAT " %s %s %s", kind,
                                         event->offset, event->time_us,
                                         event->fact_case == FD__EVENT__FACT_FAULT ? event->fault->code : "",
                                         event->process, event->file),
                         true, worth};
    return (Subject){NULL, false, worth};
}

// The job's id or else its launch, which no other job has; "" for the node.
static char *owner_of(Database *database, const Fd__Event *event) {
    if (event->fact_case == FD__EVENT__FACT_START)
        return g_strdup(*event->start->launch ? event->start->launch : *event->job ? event->job : event->process);
    if (!*event->process)
        return g_strdup(event->job);
    g_autofree char *start = start_subject(event->process);
    g_auto(Rows) rows =
        database_query(database, "SELECT owner FROM sent WHERE subject = ?", SQL_VALUES(SQL_TEXT(start)));
    return g_strdup(rows_next(&rows) ? rows_text(&rows, 0) : *event->job ? event->job : event->process);
}

static bool note_dropped(Database *database, const char *owner, int64_t sequence, int64_t time_us, GError **error) {
    return database_run(database,
                        "UPDATE owners SET dropped = max(dropped, ?2), dropped_us = max(dropped_us, ?3) "
                        "WHERE ?1 IS NULL OR owner = ?1",
                        SQL_VALUES(SQL_TEXT(owner), SQL_INT(sequence), SQL_INT(time_us)), error);
}

bool sent_note_bypass(Database *database, int64_t sequence, int64_t now_us, GError **error) {
    return note_dropped(database, NULL, sequence, now_us, error);
}

// A job that does not begin with a start has had earlier events.
static bool note_owner(Database *database, const char *owner, int64_t sequence, const Fd__Event *event, int64_t now_us,
                       GError **error) {
    bool starts = event->fact_case == FD__EVENT__FACT_START;
    return database_run(database,
                        "INSERT INTO owners VALUES (?1, ?2, ?3, ?3, ?4, ?5, ?6, ?7) ON CONFLICT (owner) DO UPDATE SET "
                        "heard_us = ?3, last = ?4, last_us = max(last_us, ?5)",
                        SQL_VALUES(SQL_TEXT(owner), SQL_INT(!g_str_equal(owner, event->process)), SQL_INT(now_us),
                                   SQL_INT(sequence), SQL_INT(event->time_us), SQL_INT(starts ? 0 : sequence - 1),
                                   SQL_INT(starts ? 0 : event->time_us)),
                        error);
}

static bool release_subject(Database *database, const char *subject, GError **error) {
    return !subject ||
           database_run(database, "UPDATE sent SET subject = NULL, is_open = 0, worth = ? WHERE subject = ?",
                        SQL_VALUES(SQL_INT(WORTH_ESSENTIAL), SQL_TEXT(subject)), error);
}

static bool close_start(Database *database, const Fd__Event *event, GError **error) {
    g_autofree char *start = event->fact_case == FD__EVENT__FACT_EXIT ? start_subject(event->process) : NULL;
    return !start || database_run(database, "UPDATE sent SET is_open = 0, worth = ? WHERE subject = ?",
                                  SQL_VALUES(SQL_INT(WORTH_ESSENTIAL), SQL_TEXT(start)), error);
}

static bool is_kept(const Fd__Event *event) {
    FactKind kind = fact_kind(event);
    return kind == FACT_PROGRESS || (!fact_policy(event)->is_summed_up && kind != FACT_NODE_CHECK);
}

bool sent_keep(Database *database, int64_t sequence, const Fd__Event *event, int64_t now_us, GError **error) {
    if (!event)
        return sent_note_bypass(database, sequence, now_us, error);
    if (!is_kept(event))
        return true;
    Subject subject = subject_of(event);
    g_autofree char *name = subject.name, *ended = fact_ended_subject(event), *owner = owner_of(database, event);
    return (subject.replaces || release_subject(database, name, error)) && release_subject(database, ended, error) &&
           close_start(database, event, error) && note_owner(database, owner, sequence, event, now_us, error) &&
           database_run(database,
                        "REPLACE INTO sent SELECT sequence, ?, ?, ?, ?, ?, ?, checksum, event FROM events "
                        "WHERE sequence = ?",
                        SQL_VALUES(SQL_TEXT(owner), SQL_TEXT(name), SQL_INT(event->fact_case == FD__EVENT__FACT_START),
                                   SQL_INT(subject.worth), SQL_INT(now_us), SQL_INT(event->time_us), SQL_INT(sequence)),
                        error);
}

// A job goes whole, since a part of it could give another verdict.
static bool drop_ended_jobs(Database *database, int64_t heard_before_us, GError **error) {
    if (!database_run(database, "DELETE FROM owners WHERE heard_us < ? AND " ENDED_JOB,
                      SQL_VALUES(SQL_INT(heard_before_us)), error))
        return false;
    return !database_changes(database) ||
           database_run(database, "DELETE FROM sent WHERE owner NOT IN (SELECT owner FROM owners)", NULL, error);
}

static bool drop_least_worth(Database *database, int64_t bytes, GError **error) {
    g_auto(Rows) rows = database_query(
        database, "SELECT sequence, owner, time_us, " ROW_BYTES " FROM sent WHERE NOT is_open ORDER BY worth, sequence",
        NULL);
    for (; bytes > 0 && rows_next(&rows); bytes -= rows_int(&rows, 3))
        if (!note_dropped(database, rows_text(&rows, 1), rows_int(&rows, 0), rows_int(&rows, 2), error) ||
            !database_run(database, "DELETE FROM sent WHERE sequence = ?", SQL_VALUES(SQL_INT(rows_int(&rows, 0))),
                          error))
            return false;
    return rows_ok(&rows, error);
}

static bool drop_lapsed(Database *database, int64_t now_us, GError **error) {
    return drop_ended_jobs(database, now_us - KEPT_US, error) &&
           database_run(database,
                        "DELETE FROM sent WHERE owner = '' AND worth != ?2 AND kept_us < ?1 "
                        "AND kept_us < (SELECT coalesce(min(first_us), ?1) FROM owners WHERE owner != '')",
                        SQL_VALUES(SQL_INT(now_us - KEPT_US), SQL_INT(WORTH_STANDING)), error);
}

bool sent_prune(Database *database, int64_t limit_bytes, int64_t now_us, GError **error) {
    if (!drop_lapsed(database, now_us, error))
        return false;
    for (;;) {
        int64_t bytes = 0, oldest_us = 0;
        if (!database_int(database, "SELECT total(" ROW_BYTES ") FROM sent", NULL, &bytes, error))
            return false;
        if (bytes <= limit_bytes)
            return true;
        if (!database_int(database, "SELECT min(heard_us) FROM owners WHERE " ENDED_JOB, NULL, &oldest_us, error))
            return false;
        if (!oldest_us)
            return drop_least_worth(database, bytes - limit_bytes, error);
        if (!drop_ended_jobs(database, oldest_us + 1, error))
            return false;
    }
}

// A gap's time tells the engine which attempt it is about, and whether the job has gone on since.
bool sent_report_loss(Database *database, AggregatorLoss loss, EventSink sink, GError **error) {
    g_auto(Rows) rows =
        database_query(database,
                       "SELECT owner, dropped > ?1, dropped_us, last_us FROM owners WHERE CASE owner "
                       "WHEN '' THEN dropped > ?1 ELSE is_job AND (last > ?1 OR NOT (" ENDED_JOB ")) END",
                       SQL_VALUES(SQL_INT(loss.held)));
    while (rows_next(&rows)) {
        bool is_incomplete = rows_int(&rows, 1);
        LogOrigin origin = {.job = rows_text(&rows, 0), .pid = -1, .device = -1};
        Fd__Event event = gap_event(&origin, is_incomplete ? NOT_KEPT_GAP : SENT_AGAIN_GAP(loss.time_us));
        event.time_us = event.wall_us = rows_int(&rows, is_incomplete ? 2 : 3);
        event_emit(sink, &event);
    }
    return rows_ok(&rows, error);
}

bool sent_covers(Database *database, const char *process, int64_t held) {
    g_autofree char *start = start_subject(process);
    int64_t dropped = 0;
    return database_int(
               database,
               "SELECT dropped FROM owners WHERE owner = coalesce((SELECT owner FROM sent WHERE subject = ?), '')",
               SQL_VALUES(SQL_TEXT(start)), &dropped, NULL) &&
           dropped <= held;
}
