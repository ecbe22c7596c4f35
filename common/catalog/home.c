#include "common/catalog/home.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "common/error.h"
#include "common/file_write.h"
#include "common/language.h"
#include "common/limits.h"
#include "common/text.h"

// ascend-fd's own files lack the key, and count as version 1.
#define FORMAT_KEY "faultd_format"
enum { FORMAT_VERSION = 1 };

static bool check_size(const char *path, GError **error) {
    struct stat status;
    if (stat(path, &status) != 0)
        return error_set(error, "%s", _(g_strerror(errno)));
    if (!S_ISREG(status.st_mode))
        return error_set(error, "not a regular file");
    if (status.st_size > LIMIT_CATALOG_BYTES)
        return error_set(error, "larger than the limit of %d MiB", LIMIT_CATALOG_BYTES >> 20);
    return true;
}

static bool check_document(const cJSON *document, Span text, GError **error) {
    if (!g_utf8_validate_len(text.at, text.len, NULL))
        return error_set(error, "not UTF-8; save it in that encoding");
    if (!cJSON_IsObject(document))
        return error_set(error, "expected a JSON object");
    if (json_int(document, FORMAT_KEY, FORMAT_VERSION) > FORMAT_VERSION)
        return error_set(error, "%s: written by a newer faultd; upgrade this one", FORMAT_KEY);
    return true;
}

static cJSON *read_document(const char *path, GError **error) {
    g_autoptr(GString) content = check_size(path, error) ? text_read_file(path, error) : NULL;
    if (!content)
        return NULL;
    Span text = {content->str, content->len};
    g_autoptr(cJSON) document = json_parse(text, error);
    if (!document || !check_document(document, text, error))
        return NULL;
    cJSON_DeleteItemFromObjectCaseSensitive(document, FORMAT_KEY);
    return g_steal_pointer(&document);
}

cJSON *home_read_file(const char *path, GError **error) {
    cJSON *document = read_document(path, error);
    if (!document)
        g_prefix_error(error, "%s: ", path);
    return document;
}

cJSON *home_read(const char *home, const char *name, GError **error) {
    g_autofree char *path = home ? g_build_filename(home, name, NULL) : NULL;
    return path && g_file_test(path, G_FILE_TEST_EXISTS) ? home_read_file(path, error) : cJSON_CreateObject();
}

bool home_write(const char *home, const char *name, const cJSON *document, GError **error) {
    g_autoptr(cJSON) marked = cJSON_Duplicate(document, true);
    cJSON_AddNumberToObject(marked, FORMAT_KEY, FORMAT_VERSION);
    g_autofree char *text = cJSON_Print(marked);
    g_autofree char *path = g_build_filename(home, name, NULL);
    if (span_of(text).len > LIMIT_CATALOG_BYTES)
        return error_set(error, "%s: would grow past the limit of %d MiB", path, LIMIT_CATALOG_BYTES >> 20);
    return file_write(path, span_of(text), G_FILE_SET_CONTENTS_ONLY_EXISTING, 0666, error);
}

bool home_lock(const char *home, GError **error) {
    int folder = g_mkdir_with_parents(home, 0755) == 0 ? open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (folder < 0 || flock(folder, LOCK_EX) != 0)
        return error_set(error, "%s: %s; set ASCEND_FD_HOME_PATH to a folder you can write", home,
                         _(g_strerror(errno)));
    return true;
}

bool check_string(const cJSON *value, long max_characters) {
    const char *text = cJSON_GetStringValue(value);
    return text && *text && g_utf8_validate(text, -1, NULL) && g_utf8_strlen(text, -1) <= max_characters;
}

bool check_strings(const cJSON *value, int max_count, long max_characters) {
    if (!cJSON_IsArray(value) || !value->child || cJSON_GetArraySize(value) > max_count)
        return false;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, value)
        if (!check_string(item, max_characters))
            return false;
    return true;
}

GStrv check_copy_strings(const cJSON *list) {
    GStrv strings = g_new0(char *, (size_t)cJSON_GetArraySize(list) + 1);
    size_t count = 0;
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list)
        strings[count++] = g_strdup(item->valuestring);
    return strings;
}

bool check_keys(const cJSON *object, const char *const *keys, GError **error) {
    if (object && !cJSON_IsObject(object))
        return error_set(error, "%s: must be an object", object->string ? object->string : _("each item"));
    const cJSON *member = NULL;
    cJSON_ArrayForEach (member, object) {
        if (!g_strv_contains(keys, member->string)) {
            g_autofree char *known = g_strjoinv(", ", (char **)keys);
            return error_set(error, "%.50s: unknown key; expected one of %s", member->string, known);
        }
    }
    return true;
}
