#include "agent/parse/plog/restated.h"

#include <string.h>
#include <xxhash.h>

#include "common/facts.h"

#define ONE_CREATION_US US_PER_S

// Both give 0 for what a line does not say.
static uint64_t text_fact(const char *text) {
    return *text ? XXH3_64bits(text, strlen(text)) : 0;
}

static uint64_t number_fact(int number) {
    return number < 0 ? 0 : (uint64_t)number + 1;
}

static bool contradicts(const uint64_t *known, const uint64_t *said, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (said[i] && known[i] && said[i] != known[i])
            return true;
    return false;
}

// Returns whether any is new.
static bool learn(uint64_t *known, const uint64_t *said, size_t count) {
    bool is_new = false;
    for (size_t i = 0; i < count; i++) {
        is_new |= said[i] && said[i] != known[i];
        known[i] = said[i] ?: known[i];
    }
    return is_new;
}

bool identity_is_restated(StatedIdentity *stated, const Fd__Event *event) {
    FactKind kind = fact_kind(event);
    if (kind == FACT_RESTART)
        *stated = (StatedIdentity){0};
    if (kind != FACT_COMM_IDENTITY)
        return false;
    const Fd__Identity *said = event->identity;
    const uint64_t of_comm[COMM_FACTS] = {text_fact(said->comm), text_fact(said->generated_id),
                                          text_fact(said->root_server), number_fact(said->rank),
                                          number_fact(said->size)};
    const uint64_t of_writer[WRITER_FACTS] = {text_fact(said->server), text_fact(said->address),
                                              text_fact(said->super_pod), number_fact(said->logical_device),
                                              number_fact(event->device)};
    bool is_ready = said->step == FD__IDENTITY__STEP__READY;
    bool goes_on = stated->ready_us ? is_ready && ABS(event->wall_us - stated->ready_us) <= ONE_CREATION_US
                                    : is_ready || said->step == FD__IDENTITY__STEP__JOINING;
    if (!goes_on || event->thread != stated->thread || contradicts(stated->of_comm, of_comm, COMM_FACTS)) {
        memset(stated->of_comm, 0, sizeof stated->of_comm);
        stated->thread = event->thread;
        stated->ready_us = 0;
    }
    bool is_new = learn(stated->of_comm, of_comm, COMM_FACTS);
    is_new |= learn(stated->of_writer, of_writer, WRITER_FACTS);
    bool was_ready = stated->ready_us;
    stated->ready_us = is_ready && !was_ready ? event->wall_us : stated->ready_us;
    return was_ready && !is_new;
}
