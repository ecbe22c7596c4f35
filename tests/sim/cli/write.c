#include <errno.h>
#include <stdio.h>

#include "common/error.h"
#include "common/json.h"
#include "tests/sim/cli/commands.h"

static bool write_file(const char *folder, const SimServer *server, const SimFile *file, GError **error) {
    g_autofree char *path = g_build_filename(folder, server->name, file->path, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    if (g_mkdir_with_parents(parent, 0750) != 0)
        return error_set(error, "cannot create %s: %s", parent, g_strerror(errno));
    return g_file_set_contents_full(path, file->text->str, (gssize)file->text->len, G_FILE_SET_CONTENTS_NONE, 0640,
                                    error);
}

bool write_folders(const Sim *sim, const char *folder, const SimFileOptions *options, GError **error) {
    EACH (SimRank, owner, sim->log_owners) {
        g_autoptr(GPtrArray) files = sim_files(owner, options);
        EACH (SimFile, file, files)
            if (!write_file(folder, owner->server, file, error))
                return false;
    }
    return true;
}

static cJSON *places_to_json(const char *set) {
    g_auto(GStrv) names = g_strsplit(set, ", ", -1);
    return cJSON_CreateStringArray((const char *const *)names, (int)g_strv_length(names));
}

void print_answers(const Sim *sim, const SimScenario *scenario) {
    static const char *const OUTCOMES[] = {
        [SIM_HEALTHY] = "healthy", [SIM_FAULT] = "fault", [SIM_DEADLOCK] = "deadlock"};
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "scenario", scenario->name);
    cJSON_AddNumberToObject(json, "ranks", sim->options.servers * sim->options.devices);
    cJSON *attempts = cJSON_AddArrayToObject(json, "attempts");
    EACH (SimAnswer, answer, sim->answers) {
        cJSON *attempt = json_append_object(attempts);
        cJSON_AddStringToObject(attempt, "job", answer->job);
        cJSON_AddNumberToObject(attempt, "attempt", answer->attempt);
        cJSON_AddStringToObject(attempt, "outcome", OUTCOMES[answer->outcome]);
        cJSON_AddItemToObject(attempt, "culprits", places_to_json(answer->culprits));
        cJSON *weaker = cJSON_AddArrayToObject(attempt, "from_logs_alone");
        EACH_IN_ARRAY (const SimVerdict, verdict, answer->verdicts)
            if (!g_str_equal(verdict->places, answer->culprits))
                cJSON_AddItemToArray(weaker, places_to_json(verdict->places));
    }
    g_autofree char *text = cJSON_Print(json);
    puts(text);
}
