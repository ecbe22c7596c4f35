#include "agent/collect/ranks/console_writers.h"

#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/environment.h"
#include "common/each.h"

static void writer_free(void *data) {
    ConsoleWriter *writer = data;
    process_unref(writer->process);
    log_origin_free(writer->rank);
    g_free(writer);
}

GPtrArray *console_writers_new(void) {
    return g_ptr_array_new_with_free_func(writer_free);
}

ConsoleWriter *console_writers_find(const GPtrArray *writers, const Process *process) {
    EACH (ConsoleWriter, writer, writers)
        if (writer->process == process)
            return writer;
    return NULL;
}

static bool has_same_job(const ConsoleWriter *a, const ConsoleWriter *b) {
    return g_str_equal(a->rank->job, b->rank->job);
}

static bool has_launched(const ConsoleWriter *a, const ConsoleWriter *b) {
    return !has_same_job(a, b) && (!b->is_nameless || lineage_worker(b->process)) &&
           lineage_descends_from(b->process, a->process);
}

void console_writers_add(GPtrArray *writers, Process *process, const LogOrigin *rank) {
    g_autofree char *job = environment_job(process->environment, "");
    ConsoleWriter *added = g_new(ConsoleWriter, 1);
    *added = (ConsoleWriter){process_ref(process), log_origin_copy(rank),
                             .is_nameless = !*job && !environment_ray_job(process->environment)};
    EACH (ConsoleWriter, other, writers) {
        other->is_launcher |= has_launched(other, added);
        added->is_launcher |= has_launched(added, other);
    }
    g_ptr_array_add(writers, added);
}

// The aggregator may yet join nameless programs, by their rank table or their communicator.
static bool may_be_one_job(const ConsoleWriter *a, const ConsoleWriter *b) {
    return has_same_job(a, b) || lineage_descends_from(b->process, a->process) ||
           (a->is_nameless && b->is_nameless && a->process->view == b->process->view &&
            a->process->uid == b->process->uid);
}

const ConsoleWriter *console_writers_owner(const GPtrArray *writers, bool *mixed) {
    const ConsoleWriter *owner = NULL;
    EACH (const ConsoleWriter, writer, writers)
        if (!writer->is_launcher && (!owner || lineage_descends_from(owner->process, writer->process)))
            owner = writer;
    *mixed = false;
    EACH (const ConsoleWriter, writer, writers)
        *mixed |= owner && !writer->is_launcher && !may_be_one_job(owner, writer);
    return owner;
}
