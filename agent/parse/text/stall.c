#include "agent/parse/text/stall.h"

#include "agent/parse/text/key_log.h"
#include "common/each.h"
#include "common/regex.h"
#include "common/text.h"
#include "common/walltime.h"

// The prefill of a very long prompt takes minutes. With no request known, the workers may be loading or compiling.
#define WITH_REQUESTS_US (600 * US_PER_S)
#define WITHOUT_REQUESTS_US (1200 * US_PER_S)
// Notices further apart than this are not of one stall.
#define NOTICE_GAP_US (330 * US_PER_S)

static void emit_stall(const TextFile *file, Stamp stamp, uint64_t offset, Span line, Fd__ConsoleLine *console) {
    Fd__Event event = text_file_event(file, stamp);
    event.offset = offset;
    g_autofree char *key_log = event.text = text_clean(line, KEY_LOG_LINE_BYTES);
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING(CATALOG_SERVER_STALLED);
    fault.cleared = !console;
    fault.during_job = true;
    fault.year_guessed = stamp.wall_us && !stamp.has_year;
    fault.console = console;
    emit_fact(file->sink, event, &fault.base);
}

static void end_stall(TextFile *file, Stamp stamp, uint64_t offset) {
    if (file->stall.is_reported)
        emit_stall(file, stamp, offset, span_of(""), NULL);
    file->stall = (ServerStall){0};
}

static void note_notice(const Excerpt *excerpt, const LogEntry *entry, bool has_requests) {
    ServerStall *stall = &excerpt->file->stall;
    int64_t time_us = excerpt_event(excerpt, entry).wall_us;
    if (!time_us)
        return;
    if (!stall->is_reported && ABS(time_us - stall->last_us) > NOTICE_GAP_US)
        *stall = (ServerStall){.since_us = time_us};
    stall->last_us = time_us;
    stall->last_offset = entry->line->offset;
    stall->has_requests |= has_requests;
    if (stall->is_reported ||
        time_us - stall->since_us < (stall->has_requests ? WITH_REQUESTS_US : WITHOUT_REQUESTS_US))
        return;
    stall->is_reported = true;
    Fd__ConsoleLine console = FD__CONSOLE_LINE__INIT;
    g_autofree char *message = console.message =
        g_strdup_printf("%s for at least %d minutes",
                        stall->has_requests ? "it has had requests running and has generated nothing"
                                            : "its engine has waited for its workers",
                        (int)((time_us - stall->since_us) / (60 * US_PER_S)));
    emit_stall(excerpt->file, excerpt_stamp(excerpt, entry), entry->line->offset, entry->text, &console);
}

// Only tokens end a stall. An idle engine may be another one, or its clients may have given up; and a streamed answer
// has its status logged before its first token.
void excerpt_emit_stalls(const Excerpt *excerpt) {
    static Regex busy = {.source = "prompt throughput: 0\\.0 .*generation throughput: 0\\.0 .*Running: [1-9]"};
    static Regex prefills = {.source = "prompt throughput: (?!0\\.0 )\\d"};
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries) {
        bool is_throughput = span_has(entry->text, "generation throughput: ");
        if (is_throughput && regex_occurs(&busy, entry->text))
            note_notice(excerpt, entry, true);
        else if (span_has(entry->text, "No available shared memory broadcast block"))
            note_notice(excerpt, entry, false);
        else if (entry->kind == LINE_STEP || entry->kind == LINE_READY ||
                 (is_throughput && regex_occurs(&prefills, entry->text)))
            end_stall(excerpt->file, excerpt_stamp(excerpt, entry), entry->line->offset);
    }
}

void text_file_end_stall(TextFile *file, Stamp latest) {
    if (file->stall.last_us && file->step_offset > file->stall.last_offset)
        end_stall(file, latest, file->step_offset);
}
