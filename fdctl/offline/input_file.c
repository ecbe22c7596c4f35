#include "fdctl/offline/input_file.h"

#include <fcntl.h>
#include <unistd.h>
#include <xxhash.h>

#include "common/secret/mask.h"

enum { FIRST_LINE_BYTES = 512 };

static void content_clear(void *data) {
    FileContent *content = data;
    g_clear_pointer(&content->recording, log_recording_free);
    if (content->bytes)
        g_string_free(content->bytes, TRUE);
}

static void file_free(void *data) {
    InputFile *file = data;
    g_free(file->file.path);
    g_free(file->file.problem);
    if (file->content)
        g_rc_box_release_full(file->content, content_clear);
    g_free(file);
}

GPtrArray *input_file_array_new(void) {
    return g_ptr_array_new_with_free_func(file_free);
}

InputFile *input_file_add(GPtrArray *files, const char *path, size_t relative, const char *kind) {
    InputFile *file = g_new0(InputFile, 1);
    file->file.path = g_strdup(path);
    file->file.relative = file->file.path + relative;
    file->kind = kind;
    g_ptr_array_add(files, file);
    return file;
}

FileContent *input_file_new_content(InputFile *file) {
    file->content = g_rc_box_new0(FileContent);
    return file->content;
}

static bool read_file(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error) {
    const FileContent *content = ((const InputFile *)file)->content;
    if (file->problem || !content || !content->bytes)
        return folder_read(file, take, user, error);
    take((Span){content->bytes->str, content->bytes->len}, user);
    return true;
}

static const FileType *type_of(const FolderFile *file) {
    return ((const InputFile *)file)->type;
}

static const LogRecording *recording_of(const FolderFile *file) {
    const FileContent *content = ((const InputFile *)file)->content;
    return content && !file->problem ? content->recording : NULL;
}

CollectedOptions input_file_options(Catalog *catalog, bool performance) {
    return (CollectedOptions){catalog, NULL, performance, read_file, type_of, recording_of};
}

char *input_path_shown(const char *path) {
    g_autofree char *masked = secret_mask_path(span_of(path));
    return g_utf8_make_valid(masked ?: path, -1);
}

const char *input_file_name(const InputFile *file) {
    return span_basename(span_of(file->file.path)).at;
}

bool input_file_is_process_log(const InputFile *file) {
    return file->type && file->type->format == FORMAT_PROCESS_LOG;
}

bool input_file_has_ranks(const InputFile *file) {
    FileFormat format = file->type ? file->type->format : FORMAT_LOG;
    return format == FORMAT_PROCESS_LOG || format == FORMAT_EVENTS || format == FORMAT_CLEANED_PLOG ||
           format == FORMAT_CLEANED_RANKS;
}

bool input_file_is_loss(const InputFile *file) {
    return file->file.is_folder && file->file.problem;
}

uint64_t input_file_first_line_hash(Span start) {
    Span line = span_until((Span){start.at, MIN(start.len, FIRST_LINE_BYTES)}, "\n");
    return XXH3_64bits(line.at, line.len);
}

Span input_file_peek(const InputFile *file, char *buffer, size_t size) {
    int descriptor = file->file.problem ? -1 : open(file->file.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (descriptor < 0)
        return span_of("");
    ssize_t length = TEMP_FAILURE_RETRY(read(descriptor, buffer, size));
    close(descriptor);
    return (Span){buffer, (size_t)MAX(length, 0)};
}

static void add_to_hash(Span bytes, void *state) {
    XXH3_64bits_update(state, bytes.at, bytes.len);
}

uint64_t input_file_hash(InputFile *file) {
    if (file->content || file->hash)
        return file->content ? file->content->hash : file->hash;
    XXH3_state_t *state = XXH3_createState();
    XXH3_64bits_reset(state);
    // What cannot be read is a copy of nothing.
    file->hash = folder_read(&file->file, add_to_hash, state, NULL) ? XXH3_64bits_digest(state) : (uintptr_t)file;
    XXH3_freeState(state);
    return file->hash;
}

uint64_t input_file_start_hash(const InputFile *file) {
    char start[FIRST_LINE_BYTES];
    return file->content ? file->content->start_hash
                         : input_file_first_line_hash(input_file_peek(file, start, sizeof start));
}
