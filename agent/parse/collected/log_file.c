#include "agent/parse/collected/log_file.h"

#include "agent/parse/stream.h"
#include "common/catalog/config.h"
#include "common/error.h"
#include "common/source.h"

enum { SAMPLE_BYTES = 1024, BINARY_PERCENT = 5 };

typedef struct {
    const CollectedOptions *options;
    const LogOrigin *origin;
    EventSink sink;
    uint64_t wanted_from, offset;
    LogStream *stream; // from the first line that is wanted
    bool has_begun, is_binary;
    char last_byte;
} LogFileReader;

// A stray byte does not make a log binary. Colour codes and progress bars are text.
static bool looks_binary(Span start) {
    size_t length = MIN(start.len, SAMPLE_BYTES), odd = 0;
    for (size_t i = 0; i < length; i++) {
        char byte = start.at[i];
        odd += g_ascii_iscntrl(byte) && !g_ascii_isspace(byte) && byte != '\033' && byte != '\b';
    }
    return odd * 100 > length * BINARY_PERCENT;
}

// What is left of the bytes from the first line that starts at or after `wanted_from`; opens the stream there.
static Span skip_unwanted(LogFileReader *reader, Span bytes) {
    Span rest = bytes;
    if (reader->wanted_from) {
        uint64_t before = reader->wanted_from - 1 - MIN(reader->offset, reader->wanted_from - 1);
        rest = span_after(span_skip(bytes, MIN(before, bytes.len)), "\n");
    }
    reader->offset += bytes.len - rest.len;
    if (rest.at)
        reader->stream = log_stream_new(reader->options->catalog, reader->origin, reader->offset, reader->sink);
    return rest;
}

static void feed(Span bytes, void *user) {
    LogFileReader *reader = user;
    if (!bytes.len)
        return;
    if (!reader->has_begun)
        reader->is_binary = looks_binary(bytes);
    reader->has_begun = true;
    reader->last_byte = bytes.at[bytes.len - 1];
    bytes = reader->stream ? bytes : skip_unwanted(reader, bytes);
    if (reader->stream)
        log_stream_feed(reader->stream, bytes);
}

// A console is read whole unless the user has set train_log_size.
static uint64_t first_wanted_byte(const FolderFile *file, const LogOrigin *origin, const Catalog *catalog) {
    uint64_t limit = (uint64_t)catalog_config(catalog)->train_log_bytes;
    return limit && file->size > limit && g_str_equal(origin->source, SOURCE_CONSOLE) ? file->size - limit : 0;
}

bool log_file_read(const FolderFile *file, const LogOrigin *origin, bool ends_every_line,
                   const CollectedOptions *options, EventSink sink, GError **error) {
    LogFileReader reader = {options, origin, sink, first_wanted_byte(file, origin, options->catalog),
                            .last_byte = '\n'};
    bool was_read = options->read(file, feed, &reader, error);
    g_autoptr(LogStream) stream = reader.stream;
    if (stream)
        log_stream_finish(stream);
    if (!was_read)
        return false;
    if (reader.is_binary)
        return error_set(error, "is binary, or text in an encoding other than UTF-8");
    if (reader.last_byte == '\0' || (ends_every_line && reader.last_byte != '\n'))
        return error_set(error, "ends in the middle of a line, so it may be half-written");
    return true;
}
