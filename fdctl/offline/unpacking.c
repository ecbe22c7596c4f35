#include "fdctl/offline/unpacking.h"

#include <time.h>
#include <xxhash.h>

#include "agent/parse/collected/content.h"
#include "common/each.h"
#include "common/language.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/walltime.h"
#include "fdctl/offline/archives.h"
#include "fdctl/offline/log_parsers.h"

enum { MOST_LINK_HOPS = 8 };

static const char NOT_A_LOG[] = N_("is not a log, by its name");

typedef struct {
    const InputRules *rules;
    GPtrArray *files;
    LogParsers *parsers;
    uint64_t document_bytes;
} Unpacking;

typedef struct {
    InputFile *file;
    char *target; // a path
} MemberLink;

static void read_container(Unpacking *unpacking, ArchiveReader *reader, const InputFile *packed);

static const FileType *super_pod_type(const FolderFile *file) {
    g_autofree char *path = g_strconcat("/", file->relative, NULL);
    const char *kind = strstr(path, "/bmc/") ? "bmc_log" : strstr(path, "/lcne/") ? "lcne_log" : NULL;
    return kind ? layout_file_type(file, kind) : NULL;
}

static bool is_archive(const InputFile *file) {
    return file->type && file->type->format == FORMAT_ARCHIVE;
}

static bool is_console(const InputFile *file) {
    return file->type && g_str_equal(file->type->source, SOURCE_CONSOLE);
}

bool unpacking_classify(InputFile *file, const InputRules *rules) {
    file->type =
        (rules->is_super_pod ? super_pod_type(&file->file) : NULL) ?: layout_file_type(&file->file, file->kind);
    bool takes_consoles = !file->kind || g_str_equal(file->kind, layout_console.kind);
    bool is_open = !file->type && (file->file.was_named || (takes_consoles && layout_may_be_console(&file->file)));
    file->left_out = file->type ? NULL : NOT_A_LOG;
    return is_open || is_archive(file) || (!file->kind && layout_is_ambiguous(&file->file, file->type));
}

// The file's recording is set later: see log_parsers_wait.
static void record_log(Unpacking *unpacking, ArchiveReader *reader, InputFile *file) {
    FileContent *content = input_file_new_content(file);
    content->start_hash = input_file_first_line_hash(archive_reader_peek(reader));
    LogFeed *feed = log_feed_begin(unpacking->parsers, file, &content->recording);
    XXH3_state_t *hash = XXH3_createState();
    XXH3_64bits_reset(hash);
    file->file.size = 0;
    for (Span piece; (piece = archive_reader_read(reader)).len;) {
        XXH3_64bits_update(hash, piece.at, piece.len);
        file->file.size += piece.len;
        log_feed_add(feed, piece);
    }
    log_feed_end(feed, archive_reader_member_problem(reader));
    content->hash = XXH3_64bits_digest(hash);
    XXH3_freeState(hash);
}

static void hold_document(Unpacking *unpacking, ArchiveReader *reader, InputFile *file) {
    g_autoptr(GString) bytes = g_string_new(NULL);
    const char *problem = NULL;
    for (Span piece; !problem && (piece = archive_reader_read(reader)).len;) {
        g_string_append_len(bytes, piece.at, (gssize)piece.len);
        if (MAX(bytes->len, file->file.size) > (uint64_t)LIMIT_DOCUMENT_MIB << 20)
            problem = N_("is larger than 512 MiB, the limit for a file that is not a log");
        else if (unpacking->document_bytes + bytes->len > (uint64_t)LIMIT_ARCHIVE_DOCUMENTS_MIB << 20)
            problem = N_("is past the limit of 2 GiB for an archive's files that are not logs");
    }
    file->file.problem = g_strdup(problem ?: archive_reader_member_problem(reader));
    if (file->file.problem)
        return;
    FileContent *content = input_file_new_content(file);
    file->file.size = bytes->len;
    unpacking->document_bytes += bytes->len;
    content->hash = XXH3_64bits(bytes->str, bytes->len);
    content->bytes = g_steal_pointer(&bytes);
}

static void read_typed(Unpacking *unpacking, ArchiveReader *reader, InputFile *file) {
    FileFormat format = file->type->format;
    file->left_out = is_console(file) ? content_against_named_console(archive_reader_peek(reader)) : NULL;
    if (file->left_out)
        file->type = NULL;
    else if (format == FORMAT_LOG || format == FORMAT_PROCESS_LOG || format == FORMAT_CLEANED_PLOG)
        record_log(unpacking, reader, file);
    else if (format != FORMAT_METRICS || unpacking->rules->options.performance)
        hold_document(unpacking, reader, file);
}

// What the user names is a console if it is text at all.
static void read_untyped(Unpacking *unpacking, ArchiveReader *reader, InputFile *file) {
    Span start = archive_reader_peek(reader);
    bool is_sure = file->file.was_named || (!start.len && archive_reader_member_problem(reader));
    file->left_out = is_sure ? content_against_named_console(start) : content_against_console(start);
    if (file->left_out)
        return;
    bool looks_logged = content_looks_logged(start);
    file->type = &layout_console;
    record_log(unpacking, reader, file);
    if (is_sure || archive_reader_member_problem(reader))
        return;
    log_parsers_wait(unpacking->parsers);
    if (log_recording_has_facts(file->content->recording))
        return;
    log_recording_mute(file->content->recording);
    file->is_doubtful = looks_logged;
    file->type = looks_logged ? file->type : NULL;
    file->left_out = looks_logged ? NULL : N_("is text that tells nothing of the job");
}

static InputFile *add_at(GPtrArray *files, const char *path, const InputFile *packed) {
    InputFile *file = input_file_add(files, path, (size_t)(packed->file.relative - packed->file.path), packed->kind);
    file->file.changed_wall_us = packed->file.changed_wall_us;
    file->archive_length = packed->archive_length;
    return file;
}

// Its name may tell which one log is lost. Else it stands for any file of the servers that it holds.
static void add_loss(Unpacking *unpacking, const InputFile *packed, const char *problem, bool had_members) {
    g_autofree char *folder = layout_unpacked_path(packed->file.path);
    InputFile *loss = add_at(unpacking->files, folder, packed);
    unpacking_classify(loss, unpacking->rules);
    bool is_one_log = loss->type && !had_members;
    g_ptr_array_remove_index(unpacking->files, unpacking->files->len - 1);

    g_autofree char *inside = g_build_filename(folder, input_file_name(packed), NULL);
    loss = add_at(unpacking->files, is_one_log ? packed->file.path : inside, packed);
    loss->file.problem = g_strdup(problem);
    loss->file.is_folder = loss->is_archive_loss = !is_one_log;
    loss->type = is_one_log ? packed->type : NULL;
}

// The content of a file that is compressed, or not packed at all.
static void read_plain(Unpacking *unpacking, ArchiveReader *reader, const ArchiveMember *member,
                       const InputFile *packed) {
    if (is_archive(packed) && !member->was_compressed) {
        add_loss(unpacking, packed, N_("is damaged, or packed in a format that cannot be read"), false);
        return;
    }
    g_autofree char *path = layout_unpacked_path(packed->file.path);
    InputFile *file = add_at(unpacking->files, path, packed);
    file->file.was_named = packed->file.was_named;
    file->file.size = member->was_compressed ? 0 : packed->file.size;
    bool is_open = unpacking_classify(file, unpacking->rules);
    if (is_open && layout_is_ambiguous(&file->file, file->type)) {
        is_open = !content_is_system_log(archive_reader_peek(reader));
        file->type = is_open ? NULL : file->type;
    }
    if (file->type && !is_open)
        read_typed(unpacking, reader, file);
    else if (is_open)
        read_untyped(unpacking, reader, file);
    if (!file->type && member->was_compressed && archive_reader_problem(reader))
        add_loss(unpacking, packed, archive_reader_problem(reader), false);
    // Readers tell the formats of other files apart by their names.
    if (file->content && !file->content->bytes) {
        size_t relative = (size_t)(file->file.relative - file->file.path);
        g_free(file->file.path);
        file->file.path = g_strdup(packed->file.path);
        file->file.relative = file->file.path + relative;
    }
}

// worker-0/a in worker-0.tar is the same as a in it.
static char *member_path(const char *folder, const char *name, bool *repeats_folder) {
    const char *own = span_basename(span_of(folder)).at;
    size_t length = strlen(own);
    *repeats_folder = g_str_has_prefix(name, own) && (name[length] == '/' || !name[length]);
    return g_build_filename(folder, *repeats_folder ? name + length : name, NULL);
}

static char *link_target(const char *folder, const ArchiveMember *member) {
    bool repeats_folder;
    if (member->kind == MEMBER_HARD_LINK)
        return member_path(folder, member->target, &repeats_folder);
    g_autofree char *link = g_strconcat("/", member->name, NULL), *base = g_path_get_dirname(link);
    g_autofree char *name = g_canonicalize_filename(member->target, base);
    return member_path(folder, name + 1, &repeats_folder);
}

static int64_t local_wall_us(time_t seconds) {
    struct tm local = {0};
    return localtime_r(&seconds, &local) && local.tm_year < 8000 ? (seconds + local.tm_gmtoff) * US_PER_S : 0;
}

static void read_member(Unpacking *unpacking, ArchiveReader *reader, const ArchiveMember *member,
                        const InputFile *packed, GArray *links) {
    bool repeats_folder;
    g_autofree char *folder = layout_unpacked_path(packed->file.path);
    g_autofree char *path = member_path(folder, member->name, &repeats_folder);
    InputFile *file = add_at(unpacking->files, path, packed);
    file->archive_length = repeats_folder ? 0 : strlen(folder);
    file->file.size = member->size;
    if (member->changed_s > 0)
        file->file.changed_wall_us = local_wall_us(member->changed_s);
    file->file.is_folder = member->kind == MEMBER_FOLDER;
    if (file->file.is_folder)
        return;
    bool is_open = unpacking_classify(file, unpacking->rules);
    if (member->target) {
        g_array_append_vals(links, &(MemberLink){file, link_target(folder, member)}, 1);
    } else if (member->kind == MEMBER_SPECIAL) {
        file->file.problem = g_strdup("cannot be read: " N_("it is not a regular file"));
    } else if (is_open) {
        g_autoptr(GPtrArray) holder = input_file_array_new();
        g_ptr_array_add(holder, g_ptr_array_steal_index(unpacking->files, unpacking->files->len - 1));
        g_autoptr(ArchiveReader) inner = archive_reader_new_inside(reader);
        read_container(unpacking, inner, file);
    } else if (file->type) {
        read_typed(unpacking, reader, file);
    }
}

// A log has been read as what its target's name says, so a link of another kind cannot have its content.
static void follow_link(InputFile *link, const InputFile *target) {
    if (target && target->content && link->type && target->type &&
        g_str_equal(link->type->source, target->type->source) && link->type->format == target->type->format) {
        link->content = g_rc_box_acquire(target->content);
        link->file.size = target->file.size;
    } else if (target && (target->type || target->file.is_folder)) {
        link->type = NULL;
        link->left_out = N_("is a link to what is read under another name");
    } else if (link->type || layout_is_server_subfolder(input_file_name(link))) {
        link->file.is_folder = !link->type;
        link->file.problem =
            g_strdup("cannot be read: " N_("it is a link to a file that the archive does not hold as a log"));
    }
}

static void follow_links(const GPtrArray *files, unsigned first, const GArray *links) {
    g_autoptr(GHashTable) by_path = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) targets = g_hash_table_new(g_str_hash, g_str_equal);
    for (unsigned i = first; i < files->len; i++)
        g_hash_table_insert(by_path, ((InputFile *)files->pdata[i])->file.path, files->pdata[i]);
    EACH_IN_ARRAY (const MemberLink, link, links)
        g_hash_table_insert(targets, link->file->file.path, link->target);
    EACH_IN_ARRAY (const MemberLink, link, links) {
        const char *path = link->target;
        for (int hops = 0; hops < MOST_LINK_HOPS && g_hash_table_contains(targets, path); hops++)
            path = g_hash_table_lookup(targets, path);
        follow_link(link->file, g_hash_table_contains(targets, path) ? NULL : g_hash_table_lookup(by_path, path));
    }
}

// A console that the user names should have had text.
static void add_empty(Unpacking *unpacking, const InputFile *packed) {
    InputFile *file = add_at(unpacking->files, packed->file.path, packed);
    if (packed->file.was_named) {
        file->type = &layout_console;
        file->file.problem = g_strdup(N_("is empty"));
    } else {
        file->left_out = N_("is empty");
    }
}

static void clear_link(void *link) {
    g_free(((MemberLink *)link)->target);
}

static void read_container(Unpacking *unpacking, ArchiveReader *reader, const InputFile *packed) {
    const ArchiveMember *member = archive_reader_next(reader);
    if (member && !member->name) {
        read_plain(unpacking, reader, member, packed);
        return;
    }
    bool had_members = member;
    unsigned first = unpacking->files->len;
    g_autoptr(GArray) links = g_array_new(FALSE, FALSE, sizeof(MemberLink));
    g_array_set_clear_func(links, clear_link);
    for (; member; member = archive_reader_next(reader))
        if (*member->name && !layout_is_clutter(member->name))
            read_member(unpacking, reader, member, packed, links);
    if (links->len)
        follow_links(unpacking->files, first, links);
    const char *problem = archive_reader_problem(reader);
    if (problem)
        add_loss(unpacking, packed, problem, had_members);
    else if (!had_members && is_archive(packed))
        add_loss(unpacking, packed, N_("is empty"), false);
    else if (!had_members)
        add_empty(unpacking, packed);
}

void unpacking_read(const InputFile *packed, int descriptor, const InputRules *rules, GPtrArray *files) {
    g_autoptr(LogParsers) parsers = log_parsers_new(&rules->options);
    g_autoptr(ArchiveReader) reader = archive_reader_new(descriptor, packed->file.size);
    read_container(&(Unpacking){.rules = rules, .files = files, .parsers = parsers}, reader, packed);
}
