// The JSON files that users keep in ascend-fd's home folder, under ascend-fd's names, and checks of their values.
#pragma once

#include "common/json.h"

#define HOME_ENTITIES "custom-ascend-kg-config.json"
#define HOME_BLACKLIST "custom-blacklist.json"
#define HOME_CONFIG "custom-fd-config.json"

// Reads a file that holds one JSON object. One written in a newer format than ours is refused. Errors name the file.
cJSON *home_read_file(const char *path, GError **error);

// The same for one of the HOME_ files. If it or `home` (which may be NULL) is missing, the object is empty.
cJSON *home_read(const char *home, const char *name, GError **error);

// Replaces the file in one step, marked with the format's version.
bool home_write(const char *home, const char *name, const cJSON *document, GError **error);

// Creates the folder if need be and waits until no other process is changing it. The lock lasts until exit.
bool home_lock(const char *home, GError **error);

// Whether it is a UTF-8 string of 1 to `max_characters`.
bool check_string(const cJSON *value, long max_characters);
// Whether it is a list of 1 to `max_count` such strings.
bool check_strings(const cJSON *value, int max_count, long max_characters);
// A copy of a list that passed check_strings.
GStrv check_copy_strings(const cJSON *list);
// Refuses, by name, a member of `object` that is not among the NULL-terminated `keys`.
bool check_keys(const cJSON *object, const char *const *keys, GError **error);
