#include "fdctl/comm/read/metadata.h"

#include <glib/gstdio.h>

#include "common/error.h"
#include "common/limits.h"
#include "common/order.h"
#include "common/text.h"

enum { MOST_MIB = 32 };

cJSON *metadata_parse_file(const char *path, GError **error) {
    GStatBuf status;
    if (g_stat(path, &status) == 0 && status.st_size > MOST_MIB << 20) {
        error_set(error, "larger than %d MiB", MOST_MIB);
        return NULL;
    }
    g_autoptr(GString) text = text_read_file(path, error);
    return text ? json_parse((Span){text->str, text->len}, error) : NULL;
}

void note_damaged_file(Profile *profile, const char *path, const GError *error) {
    profile_note(profile, N_("Skipped %s: %s."), path, error->message);
}

void rank_forget_file(Profile *profile, const char **path, const GError *error) {
    note_damaged_file(profile, *path, error);
    *path = NULL;
}

static cJSON *parse_or_note(Profile *profile, const char *path) {
    g_autoptr(GError) error = NULL;
    g_auto(SavedLanguage) saved = language_use_english();
    cJSON *json = metadata_parse_file(path, &error);
    if (!json)
        note_damaged_file(profile, path, error);
    return json;
}

static int count_in(const cJSON *object, const char *key, int fallback) {
    int64_t count = json_int(object, key, fallback);
    return count >= 0 && count <= LIMIT_JOB_RANKS ? (int)count : fallback;
}

void metadata_read_settings(Profile *profile, ProfileRank *rank, const char *path) {
    static const char *const costly[] = {"with_stack", "with_modules", "profile_memory", "record_shapes"};
    g_autoptr(cJSON) info = parse_or_note(profile, path);
    const cJSON *config = json_get(info, "config");
    rank->has_settings = config;
    if (rank->id == NO_RANK)
        rank->id = count_in(info, "rank_id", NO_RANK);
    for (size_t i = 0; i < G_N_ELEMENTS(costly); i++) {
        if (cJSON_IsTrue(json_get(json_get(config, "common_config"), costly[i])))
            g_ptr_array_add(rank->costly_settings, (char *)costly[i]);
    }
    if (g_str_equal(json_string(json_get(config, "experimental_config"), "_profiler_level", ""), "Level2"))
        g_ptr_array_add(rank->costly_settings, (char *)"Level2");
}

void metadata_read_device(Profile *profile, ProfileRank *rank, const char *path) {
    g_autoptr(cJSON) info = parse_or_note(profile, path);
    rank->id = count_in(info, "rank_id", NO_RANK);
    const cJSON *uid = json_get(info, "hostUid");
    g_autofree char *digits = cJSON_IsNumber(uid) ? g_strdup_printf("%.0f", uid->valuedouble) : NULL;
    rank->host_uid = profile_name(digits ?: json_string(info, "hostUid", ""));
}

static int compare_ranks(const void *a, const void *b) {
    return ORDER(*(const int *)a, *(const int *)b);
}

static void apply_group(Profile *profile, const cJSON *info) {
    Group *group = profile_group(profile, group_key_of(info->string));
    if (*group->id)
        return;
    group->id = profile_name(info->string);
    group->role = profile_name(json_string(info, "group_name", ""));
    const cJSON *member, *members = json_get(info, "global_ranks");
    cJSON_ArrayForEach (member, members) {
        if (cJSON_IsNumber(member) && member->valueint >= 0)
            g_array_append_val(group->members, member->valueint);
    }
    g_array_sort(group->members, compare_ranks);
    profile->world_size = MAX(profile->world_size, (int)group->members->len);
}

static void apply_layout(Profile *profile, const cJSON *sizes) {
    Layout layout = {.tensor = count_in(sizes, "tensor_model_parallel_size", 0),
                     .context = count_in(sizes, "context_parallel_size", 1),
                     .data = count_in(sizes, "data_parallel_size", 0)};
    profile->world_size = MAX(profile->world_size, count_in(sizes, "world_size", 0));
    if (profile->layout.data || !layout.tensor || !layout.context || !layout.data)
        return;
    g_autofree char *arguments = cJSON_PrintUnformatted(sizes);
    layout.arguments = g_intern_string(arguments);
    profile->layout = layout;
}

void metadata_apply(Profile *profile, const char *key, const cJSON *value) {
    if (g_str_equal(key, "distributed_args")) {
        apply_layout(profile, value);
    } else if (g_str_equal(key, "parallel_group_info") && cJSON_IsObject(value)) {
        const cJSON *info;
        cJSON_ArrayForEach (info, value)
            apply_group(profile, info);
    }
}

void metadata_read_groups(Profile *profile, const char *path) {
    g_autoptr(cJSON) metadata = parse_or_note(profile, path);
    const cJSON *member;
    cJSON_ArrayForEach (member, metadata)
        metadata_apply(profile, member->string ?: "", member);
}
