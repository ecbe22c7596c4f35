// A file of the input: one on disk, or what was kept of one in an archive or a pipe.
#pragma once

#include "agent/parse/collected/log_files.h"

// Shared by the files that are links to one another.
typedef struct {
    LogRecording *recording; // of a log
    GString *bytes;          // of any other file
    uint64_t hash, start_hash;
} FileContent;

typedef struct {
    // A file in DIR/NAME.tar.gz has the path that it would have after unpacking into DIR/NAME.
    FolderFile file;
    const char *kind;      // the source flag that named it, or NULL
    const FileType *type;  // NULL if it holds nothing for us
    const char *left_out;  // why it is not read, where that hides no evidence
    FileContent *content;  // NULL if it is still to be read from disk
    size_t archive_length; // of DIR/NAME, if only the archive's name gives that folder
    bool is_doubtful;      // it reads like a log, but neither its name nor any line ties it to a job
    bool is_archive_loss;  // it stands for the files that a damaged archive may have held
    uint64_t hash;         // 0 until it is needed
} InputFile;

// An array that owns its files.
GPtrArray *input_file_array_new(void);
// Appends a file, whose `relative` starts at that offset of `path`.
InputFile *input_file_add(GPtrArray *files, const char *path, size_t relative, const char *kind);
FileContent *input_file_new_content(InputFile *file);

// Options with which a Collected takes InputFile.
CollectedOptions input_file_options(Catalog *catalog, bool performance);

// A path or a name as reports give it: valid UTF-8, with secrets masked.
char *input_path_shown(const char *path);

const char *input_file_name(const InputFile *file);
bool input_file_is_process_log(const InputFile *file);
// A plog, or a parsed file that stands for plogs.
bool input_file_has_ranks(const InputFile *file);
// An archive or a folder that may have held more files than were listed.
bool input_file_is_loss(const InputFile *file);

// Of all its bytes, and of its first line.
uint64_t input_file_hash(InputFile *file);
uint64_t input_file_start_hash(const InputFile *file);
uint64_t input_file_first_line_hash(Span start);
// The first bytes of a file on disk; none if it cannot be read.
Span input_file_peek(const InputFile *file, char *buffer, size_t size);
