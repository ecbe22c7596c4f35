#include "common/catalog/config.h"

#include "common/catalog/home.h"
#include "common/error.h"

enum { MAX_CUSTOM_LOGS = 10, MAX_SOURCES = 10, MAX_SOURCE_CHARACTERS = 50, MAX_PATH_CHARACTERS = 4096 };

static void custom_log_free(void *data) {
    CustomLog *log = data;
    g_free(log->glob);
    g_free(log->time_format);
    g_strfreev(log->sources);
    g_free(log);
}

static bool read_flag(const cJSON *object, const char *key, bool *flag, GError **error) {
    const cJSON *value = json_get(object, key);
    *flag = cJSON_IsTrue(value);
    return !value || cJSON_IsBool(value) || error_set(error, "%s: must be true or false", key);
}

static bool read_size(CatalogConfig *config, const cJSON *document, GError **error) {
    config->train_log_bytes = json_int(document, "train_log_size", 0);
    return !json_get(document, "train_log_size") || config->train_log_bytes > 0 ||
           error_set(error, "train_log_size: must be a positive number of bytes");
}

static bool read_custom_log(CatalogConfig *config, const cJSON *item, GError **error) {
    static const char *const keys[] = {"file_path_glob", "log_time_format", "source_file", NULL};
    const cJSON *format = json_get(item, "log_time_format"), *sources = json_get(item, "source_file");
    if (!check_keys(item, keys, error))
        return false;
    if (!check_string(json_get(item, "file_path_glob"), MAX_PATH_CHARACTERS))
        return error_set(error, "file_path_glob: must be a path pattern");
    if (format && !cJSON_IsString(format))
        return error_set(error, "log_time_format: must be a string such as \"%%Y-%%m-%%d %%H:%%M:%%S\"");
    if (!check_strings(sources, MAX_SOURCES, MAX_SOURCE_CHARACTERS))
        return error_set(error, "source_file: must be a list of 1 to %d names", MAX_SOURCES);
    CustomLog *log = g_new(CustomLog, 1);
    *log = (CustomLog){g_strdup(json_string(item, "file_path_glob", "")),
                       g_strdup(json_string(item, "log_time_format", "")), check_copy_strings(sources)};
    g_ptr_array_add(config->custom_logs, log);
    return true;
}

static bool read_custom_logs(CatalogConfig *config, const cJSON *list, GError **error) {
    if (list && (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > MAX_CUSTOM_LOGS))
        return error_set(error, "custom_parse_file: must be a list of at most %d entries", MAX_CUSTOM_LOGS);
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, list) {
        if (!read_custom_log(config, item, error)) {
            g_prefix_error(error, "custom_parse_file[%u]: ", config->custom_logs->len);
            return false;
        }
    }
    return true;
}

CatalogConfig *catalog_config_new(const cJSON *document, GError **error) {
    static const char *const keys[] = {"enable_model_asrt", "train_log_size", "custom_parse_file", "timezone_config",
                                       NULL};
    static const char *const zone_keys[] = {"lcne", "mindie", NULL};
    const cJSON *zones = json_get(document, "timezone_config");
    g_autoptr(CatalogConfig) config = g_new0(CatalogConfig, 1);
    config->custom_logs = g_ptr_array_new_with_free_func(custom_log_free);
    bool valid = check_keys(document, keys, error) && check_keys(zones, zone_keys, error) &&
                 read_flag(document, "enable_model_asrt", &config->match_modelarts, error) &&
                 read_flag(zones, "lcne", &config->lcne_uses_zone, error) &&
                 read_flag(zones, "mindie", &config->mindie_uses_zone, error) && read_size(config, document, error) &&
                 read_custom_logs(config, json_get(document, "custom_parse_file"), error);
    return valid ? g_steal_pointer(&config) : NULL;
}

void catalog_config_free(CatalogConfig *config) {
    if (!config)
        return;
    g_ptr_array_unref(config->custom_logs);
    g_free(config);
}
