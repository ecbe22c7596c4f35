#include "aggregator/report/fleet_csv.h"

#include "common/csv_cell.h"

// Null is left out, and so are the members that only repeat the name.
static void write_members(FILE *file, const char *section, const char *name, const cJSON *object) {
    static const char *const repeats[] = {"name", "start", "node", "device", "title_zh", NULL};
    const cJSON *member;
    cJSON_ArrayForEach (member, object) {
        if ((!cJSON_IsNumber(member) && !cJSON_IsString(member)) || g_strv_contains(repeats, member->string))
            continue;
        const char *const cells[] = {section, name, member->string};
        for (size_t i = 0; i < G_N_ELEMENTS(cells); i++) {
            csv_cell_write(file, cells[i]);
            fputc(',', file);
        }
        if (cJSON_IsString(member))
            csv_cell_write(file, member->valuestring);
        else
            fprintf(file, "%.15g", member->valuedouble);
        fputc('\n', file);
    }
}

void fleet_csv_write(FILE *file, const cJSON *figures) {
    fputs("section,name,figure,value\n", file);
    write_members(file, "total", "", figures);
    const cJSON *section, *row;
    cJSON_ArrayForEach (section, figures) {
        if (cJSON_IsObject(section))
            write_members(file, section->string, "", section);
        else
            cJSON_ArrayForEach (row, section)
                write_members(file, section->string, json_string(row, "name", json_string(row, "start", "")), row);
    }
}
