#include "agent/parse/collected/collected.h"

#include <fnmatch.h>
#include <string.h>

#include "agent/parse/collected/cleaned.h"
#include "agent/parse/collected/cleaned_ranks.h"
#include "agent/parse/collected/device_table.h"
#include "agent/parse/collected/event_file.h"
#include "agent/parse/collected/hardware.h"
#include "agent/parse/collected/layout.h"
#include "agent/parse/collected/metric_files.h"
#include "agent/parse/collected/rank_table.h"
#include "agent/parse/collected/snapshot.h"
#include "common/each.h"
#include "common/error.h"
#include "common/language.h"
#include "common/limits.h"
#include "common/plog_path.h"
#include "common/source.h"
#include "common/text.h"

typedef struct {
    const FolderFile *file;
    const FolderFile *other_snapshot; // the other npu_info file of a pair, or NULL
    const GArray *logs; // ProcessLog: all that are named after the pid of `file`; NULL for any other format
    FileType type;
    bool from_flag, may_be_empty;
} CollectedPart;

// One export of msnpureport.
typedef struct {
    char *folder; // its hisi_logs, with a slash at the end
    DeviceTable *devices;
} DeviceLogExport;

struct Collected {
    CollectedOptions options;
    GPtrArray *listings;
    GArray *parts;         // CollectedPart
    GArray *exports;       // DeviceLogExport
    GHashTable *logs;      // flag, log root and pid -> the `logs` of a part
    GHashTable *overrides; // the kinds that a flag named
    size_t log_count;
};

typedef void (*JsonReader)(const cJSON *json, const LogOrigin *origin, EventSink sink);

#define BIT(format) (1U << (format))
#define ORIGINALS (BIT(FORMAT_EVENTS) | BIT(FORMAT_PROCESS_LOG))

static const struct {
    JsonReader read_json;
    // Formats that hold the same evidence and more of it. With one of them on the server, this one is left out.
    unsigned superseded_by;
} formats[] = {
    [FORMAT_RANK_TABLE] = {rank_table_read, 0},
    [FORMAT_EVENTS] = {NULL, BIT(FORMAT_PROCESS_LOG)},
    [FORMAT_CLEANED_PLOG] = {NULL, ORIGINALS},
    [FORMAT_CLEANED_RANKS] = {NULL, ORIGINALS},
    [FORMAT_CLEANED_FAULTS] = {cleaned_read_faults, BIT(FORMAT_EVENTS)},
    [FORMAT_CLEANED_CAUSES] = {cleaned_read_causes, BIT(FORMAT_EVENTS) | BIT(FORMAT_CLEANED_FAULTS)},
    [FORMAT_CLEANED_ADDRESSES] = {cleaned_read_addresses, ORIGINALS},
    [FORMAT_CLEANED_SERVER] = {cleaned_read_server, BIT(FORMAT_EVENTS)},
    [FORMAT_CLEANED_INSTANCES] = {cleaned_read_instances, BIT(FORMAT_EVENTS)},
};

static void clear_export(void *data) {
    DeviceLogExport *export = data;
    g_free(export->folder);
    device_table_free(export->devices);
}

Collected *collected_new(const CollectedOptions *options) {
    Collected *collected = g_new0(Collected, 1);
    collected->options = *options;
    collected->options.catalog = catalog_ref(options->catalog);
    collected->options.job = g_strdup(options->job);
    collected->listings = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    collected->parts = g_array_new(FALSE, FALSE, sizeof(CollectedPart));
    collected->exports = g_array_new(FALSE, FALSE, sizeof(DeviceLogExport));
    g_array_set_clear_func(collected->exports, clear_export);
    collected->logs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref);
    collected->overrides = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    return collected;
}

void collected_free(Collected *collected) {
    if (!collected)
        return;
    catalog_unref(collected->options.catalog);
    g_free((char *)collected->options.job);
    g_ptr_array_unref(collected->listings);
    g_array_unref(collected->parts);
    g_array_unref(collected->exports);
    g_hash_table_unref(collected->logs);
    g_hash_table_unref(collected->overrides);
    g_free(collected);
}

static void append_bytes(Span bytes, void *content) {
    g_string_append_len(content, bytes.at, (gssize)bytes.len);
}

static bool read_whole(const Collected *collected, const FolderFile *file, void (*take)(Span bytes, void *user),
                       void *user, GError **error) {
    if (file->size > (uint64_t)LIMIT_DOCUMENT_MIB << 20)
        return error_set(error, "is larger than %d MiB, the limit for a file that is not a log", LIMIT_DOCUMENT_MIB);
    return collected->options.read(file, take, user, error);
}

static GString *read_bytes(const Collected *collected, const FolderFile *file, GError **error) {
    g_autoptr(GString) content = g_string_new(NULL);
    return read_whole(collected, file, append_bytes, content, error) ? g_steal_pointer(&content) : NULL;
}

static GString *read_text(const Collected *collected, const FolderFile *file, GError **error) {
    g_autoptr(GString) text = g_string_new(NULL);
    g_auto(TextDecoder) decoder = {.take = append_bytes, .user = text};
    return read_whole(collected, file, text_decoder_feed, &decoder, error) ? text_decode((Span){text->str, text->len})
                                                                           : NULL;
}

// The table is read at once, because other parts need it. What is wrong with it is reported with its own part.
static void add_export(Collected *collected, const FolderFile *file) {
    g_autoptr(GString) content = read_text(collected, file, NULL);
    DeviceTable *devices = content ? device_table_new((Span){content->str, content->len}, NULL) : NULL;
    if (!devices)
        return;
    const char *slash = strrchr(file->path, '/');
    DeviceLogExport export = {g_strndup(file->path, slash ? (size_t)(slash - file->path) + 1 : 0), devices};
    g_array_append_val(collected->exports, export);
}

// Listings are sorted, so the "before" file of a folder comes right after its "after" file.
static bool completes_pair(Collected *collected, const FolderFile *file) {
    CollectedPart *last =
        collected->parts->len ? &g_array_index(collected->parts, CollectedPart, collected->parts->len - 1) : NULL;
    if (!last || last->type.format != FORMAT_NPU_INFO || last->other_snapshot)
        return false;
    g_autofree char *folder = g_path_get_dirname(file->path);
    g_autofree char *last_folder = g_path_get_dirname(last->file->path);
    if (g_str_equal(folder, last_folder))
        last->other_snapshot = file;
    return last->other_snapshot;
}

// Logs under one pid are one part, because it takes the plog files to tell whose the device logs are.
static void add_process_log(Collected *collected, const FolderFile *file, const FileType *type, bool from_flag) {
    g_autofree char *process = plog_path_process_key(file->relative, plog_path_pid(file->relative));
    g_autofree char *key = g_strdup_printf("%d %s", from_flag, process);
    GArray *logs = g_hash_table_lookup(collected->logs, key);
    if (!logs) {
        logs = g_array_new(FALSE, FALSE, sizeof(ProcessLog));
        g_hash_table_insert(collected->logs, g_steal_pointer(&key), logs);
        CollectedPart part = {.file = file, .logs = logs, .type = *type, .from_flag = from_flag};
        g_array_append_val(collected->parts, part);
    }
    g_array_append_vals(logs, &(ProcessLog){file, type}, 1);
}

static const FileType *type_of(const Collected *collected, const FolderFile *file, const char *kind) {
    static const FileType unlisted_folder = {.format = FORMAT_LOG, .source = ""};
    if (file->is_folder)
        return file->problem ? &unlisted_folder : NULL;
    return collected->options.type_of ? collected->options.type_of(file) : layout_file_type(file, kind);
}

// Returns whether the file holds evidence, as opposed to being named in a warning alone.
static bool add_file(Collected *collected, const FolderFile *file, const char *kind) {
    const FileType *type = type_of(collected, file, kind);
    if (!type || (type->format == FORMAT_METRICS && !collected->options.performance))
        return type;
    if (type->format == FORMAT_DEVICE_TABLE)
        add_export(collected, file);
    if (type->format == FORMAT_PROCESS_LOG)
        add_process_log(collected, file, type, kind);
    else if (type->format != FORMAT_NPU_INFO || !completes_pair(collected, file))
        g_array_append_vals(collected->parts, &(CollectedPart){.file = file, .type = *type, .from_flag = kind}, 1);
    return type->format != FORMAT_ARCHIVE && !file->is_folder;
}

static bool add_custom_file(Collected *collected, const FolderFile *file) {
    if (file->is_folder && !file->problem)
        return false;
    EACH (const CustomLog, log, catalog_config(collected->options.catalog)->custom_logs) {
        g_autofree char *anywhere = g_strconcat("*/", log->glob, NULL);
        if (fnmatch(log->glob, file->relative, 0) && fnmatch(log->glob, file->path, 0) &&
            fnmatch(anywhere, file->path, 0))
            continue;
        for (char **source = log->sources; *source; source++)
            g_array_append_vals(collected->parts,
                                &(CollectedPart){.file = file, .type.source = *source, .from_flag = true}, 1);
        return true;
    }
    return false;
}

static bool is_empty_log(const CollectedPart *part) {
    bool is_log = part->type.format == FORMAT_LOG || part->type.format == FORMAT_CLEANED_PLOG;
    return is_log && !part->file->size && !part->file->problem;
}

static bool is_console(const CollectedPart *part) {
    return g_str_equal(part->type.source, SOURCE_CONSOLE);
}

static bool is_muted(const Collected *collected, const CollectedPart *part) {
    const LogRecording *recording =
        collected->options.recording_of ? collected->options.recording_of(part->file) : NULL;
    return recording && log_recording_is_muted(recording);
}

// An empty log is usual, such as a job's standard error beside its output. It is a gap only if it stands for the
// server's whole console, or for all its logs.
static void excuse_empty_logs(const Collected *collected) {
    bool has_content = false, has_console = false;
    EACH_IN_ARRAY (const CollectedPart, part, collected->parts) {
        bool counts = !is_empty_log(part) && !is_muted(collected, part);
        has_content |= counts;
        has_console |= counts && is_console(part);
    }
    EACH_IN_ARRAY (CollectedPart, part, collected->parts)
        part->may_be_empty = is_empty_log(part) && (is_console(part) ? has_console : has_content);
}

static void drop_redundant_parts(Collected *collected) {
    unsigned present = 0, kept = 0;
    EACH_IN_ARRAY (const CollectedPart, part, collected->parts)
        present |= BIT(part->type.format);
    EACH_IN_ARRAY (const CollectedPart, part, collected->parts) {
        const char *kind = part->type.kind;
        bool is_overridden = !part->from_flag && kind && g_hash_table_contains(collected->overrides, kind);
        if (!is_overridden && !(formats[part->type.format].superseded_by & present))
            g_array_index(collected->parts, CollectedPart, kept++) = *part;
    }
    g_array_set_size(collected->parts, kept);
}

size_t collected_add(Collected *collected, const GPtrArray *files, const char *kind) {
    g_ptr_array_add(collected->listings, g_ptr_array_ref((GPtrArray *)files));
    if (kind)
        g_hash_table_add(collected->overrides, g_strdup(kind));
    bool is_custom = g_strcmp0(kind, "custom_log") == 0;
    size_t count = 0;
    EACH (const FolderFile, file, files)
        count += is_custom ? add_custom_file(collected, file) : add_file(collected, file, kind);
    drop_redundant_parts(collected);
    excuse_empty_logs(collected);
    collected->log_count += count;
    return count;
}

void collected_read_lack(const Collected *collected, EventSink sink) {
    if (!collected->log_count && !collected->parts->len)
        log_origin_emit_gap(&(LogOrigin)LOG_ORIGIN_INIT, N_("its folder holds no logs"), sink);
}

size_t collected_part_count(const Collected *collected) {
    return collected->parts->len;
}

uint64_t collected_part_bytes(const Collected *collected, size_t part) {
    const CollectedPart *chosen = &g_array_index(collected->parts, CollectedPart, part);
    uint64_t bytes = chosen->logs ? 0 : chosen->file->size;
    EACH_IN_ARRAY (const ProcessLog, log, chosen->logs)
        bytes += log->file->size;
    return bytes;
}

void collected_part_files(const Collected *collected, size_t part, GHashTable *files) {
    const CollectedPart *chosen = &g_array_index(collected->parts, CollectedPart, part);
    g_hash_table_add(files, (void *)chosen->file);
    if (chosen->other_snapshot)
        g_hash_table_add(files, (void *)chosen->other_snapshot);
    EACH_IN_ARRAY (const ProcessLog, log, chosen->logs)
        g_hash_table_add(files, (void *)log->file);
}

static void read_snapshots(const Collected *collected, const CollectedPart *part, const LogOrigin *origin,
                           EventSink sink) {
    const FolderFile *files[] = {part->file, part->other_snapshot};
    NpuInfoFile before = {0}, after = {0};
    g_autoptr(GStringChunk) texts = g_string_chunk_new(1);
    for (size_t i = 0; i < G_N_ELEMENTS(files) && files[i]; i++) {
        g_autoptr(LogOrigin) own = layout_origin(files[i], &part->type, origin->job);
        g_autoptr(GError) error = NULL;
        g_autoptr(GString) content = read_text(collected, files[i], &error);
        if (!content) {
            log_origin_emit_gap(own, error->message, sink);
            continue;
        }
        NpuInfoFile *snapshot = strcasestr(own->file, "_before.txt") ? &before : &after;
        snapshot->file = g_string_chunk_insert(texts, own->file);
        snapshot->text = (Span){g_string_chunk_insert_len(texts, content->str, (gssize)content->len), content->len};
    }
    snapshots_read(before, after, origin, sink);
}

static bool read_json(const Collected *collected, FileFormat format, Span text, const LogOrigin *origin, EventSink sink,
                      GError **error) {
    g_autofree char *valid = g_utf8_make_valid(text.at, (gssize)text.len);
    g_autoptr(cJSON) json = json_parse(span_of(valid), error);
    if (!cJSON_IsObject(json)) {
        g_prefix_error(error, "%s: ", N_("is damaged or half-written"));
        return json && error_set(error, "does not hold a JSON object");
    }
    if (format == FORMAT_CLEANED_RANKS)
        cleaned_read_ranks(json, collected->options.catalog, origin, sink);
    else
        formats[format].read_json(json, origin, sink);
    return true;
}

static bool read_device_faults(Span text, const LogOrigin *origin, EventSink sink, GError **error) {
    g_autoptr(DeviceTable) devices = device_table_new(text, error);
    if (devices)
        device_table_emit_faults(devices, origin, sink);
    return devices;
}

static bool read_document(const Collected *collected, const CollectedPart *part, const LogOrigin *origin,
                          EventSink sink, GError **error) {
    g_autoptr(GString) content =
        (part->type.format == FORMAT_EVENTS ? read_bytes : read_text)(collected, part->file, error);
    if (!content)
        return false;
    Span text = {content->str, content->len};
    switch (part->type.format) {
    case FORMAT_EVENTS:
        return event_file_read(text, origin->job, sink, error);
    case FORMAT_METRICS:
        metric_file_read(text, origin, sink);
        return true;
    case FORMAT_HARDWARE:
        hardware_read(text, origin, sink);
        return true;
    case FORMAT_DEVICE_TABLE:
        return read_device_faults(text, origin, sink, error);
    default:
        return read_json(collected, part->type.format, text, origin, sink, error);
    }
}

// Exports lie in folders that are named after their times.
static const DeviceTable *latest_devices(const Collected *collected) {
    const GArray *exports = collected->exports;
    return exports->len ? g_array_index(exports, DeviceLogExport, exports->len - 1).devices : NULL;
}

// The physical id that an export's table gives the folder of one of its files, or -1.
static int device_by_table(const Collected *collected, const FolderFile *file) {
    EACH_IN_ARRAY (const DeviceLogExport, export, collected->exports)
        if (g_str_has_prefix(file->path, export->folder))
            return device_table_folder_device(export->devices, file->path + strlen(export->folder));
    return -1;
}

static bool read_part(const Collected *collected, const CollectedPart *part, const LogOrigin *origin, EventSink sink,
                      GError **error) {
    switch (part->type.format) {
    case FORMAT_LOG:
    case FORMAT_CLEANED_PLOG:
        return log_file_read(part->file, origin, part->may_be_empty ? LOG_MAY_BE_EMPTY : LOG_NEEDS_CONTENT,
                             &collected->options, sink, error);
    case FORMAT_PROCESS_LOG:
        process_logs_read(part->logs, latest_devices(collected), &collected->options, sink);
        return true;
    case FORMAT_NPU_INFO:
        read_snapshots(collected, part, origin, sink);
        return true;
    case FORMAT_ARCHIVE:
        return error_set(error, "%s", part->file->problem ?: N_("is packed; unpack it to have its logs read"));
    default:
        return read_document(collected, part, origin, sink, error);
    }
}

static void emit_reporting(const char *job, EventSink sink) {
    Fd__NodeState state = FD__NODE_STATE__INIT;
    state.state = FD__NODE_STATE__STATE__REPORTING;
    emit_fact(sink, log_origin_event(&(LogOrigin){.job = job, .pid = -1, .device = -1}, 0), &state.base);
}

void collected_read_part(const Collected *collected, size_t part, EventSink sink) {
    const CollectedPart *chosen = &g_array_index(collected->parts, CollectedPart, part);
    if (part == 0)
        emit_reporting(collected->options.job, sink);
    g_autoptr(LogOrigin) origin = layout_origin(chosen->file, &chosen->type, collected->options.job);
    int device = device_by_table(collected, chosen->file);
    origin->device = device >= 0 ? device : origin->device;
    g_autoptr(GError) error = NULL;
    if (!read_part(collected, chosen, origin, sink, &error))
        log_origin_emit_gap(origin, error->message, sink);
}
