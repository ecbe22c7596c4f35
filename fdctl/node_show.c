#include "fdctl/node_show.h"

#include "common/phrase.h"
#include "fdctl/api/listing.h"

enum { FAILURES_OF_A_CARD = 5, PERIODS = 10 };

void node_print_service(const cJSON *node) {
    const char *name = json_string(node, "name", ""), *service = json_string(node, "service", "");
    g_autofree char *since = cell_time(node, "service_since"), *until = cell_time(node, "maintenance_until");
    if (g_str_equal(service, "maintenance"))
        command_print_line(_("%s is in maintenance until %s."), name, until);
    else if (g_str_equal(service, "out-of-service"))
        command_print_line(_("%s is out of service since %s."), name, since);
    else if (g_str_equal(service, "suspect"))
        command_print_line(_("%s is suspect since %s, and still takes jobs."), name, since);
    else
        command_print_line(_("%s is in service."), name);
    const char *why = json_string(node, "service_reason", json_string(node, "maintenance_note", NULL));
    if (why)
        command_print_line("%s", why);
}

static char *cell_device(const cJSON *item, const char *key) {
    return json_id(item, key) < 0 ? g_strdup(word_shown("server")) : cell_number(item, key);
}

static char *cell_remark(const cJSON *device, const char *key) {
    return g_strdup(cJSON_IsTrue(json_get(device, key)) ? _("repeat offender") : "");
}

static void print_failure(const cJSON *failure) {
    g_autofree char *time = cell_time(failure, "time");
    const char *job = json_string(failure, "job", NULL), *excuse = json_string(failure, "excuse", NULL);
    g_autofree char *where = job ? g_strdup_printf(_("job %s, attempt %d, of %s"), job, json_id(failure, "attempt"),
                                                   json_string(failure, "user", "?"))
                                 : g_strdup(_("no job"));
    command_print_line(_("  %s  %s: %s, blame %s, source %s"), time, where,
                       word_shown(json_string(failure, "verdict", "")), word_shown(json_string(failure, "blame", "")),
                       word_shown(json_string(failure, "source", "")));
    static const char *const texts[] = {"summary", "evidence"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        if (json_string(failure, texts[i], NULL))
            command_print_line("    %s", json_string(failure, texts[i], ""));
    if (excuse)
        command_print_line(_("    It does not count: %s. %s"), word_shown(excuse), json_string(failure, "note", ""));
}

static void print_record(const cJSON *record) {
    const cJSON *failures = json_get(record, "failures");
    int count = cJSON_GetArraySize(failures);
    if (!count && !json_string(record, "retired", NULL))
        return;
    g_autofree char *retired = cell_time(record, "retired"), *serial = cell_text(record, "serial");
    putchar('\n');
    if (json_id(record, "device") < 0)
        command_print_line("%s", _("Failures of the server:"));
    else if (json_string(record, "retired", NULL))
        command_print_line(_("The card that was device-%d until %s (serial %s, failures: %d)"),
                           json_id(record, "device"), retired, serial, count);
    else
        command_print_line(_("Failures of device-%d:"), json_id(record, "device"));
    for (int i = 0; i < MIN(count, FAILURES_OF_A_CARD); i++)
        print_failure(cJSON_GetArrayItem(failures, i));
    if (count > FAILURES_OF_A_CARD)
        command_print_line(_("  and %d more, which --json lists"), count - FAILURES_OF_A_CARD);
}

static void print_node(cJSON *node) {
    static const ListingColumn device_columns[] = {
        {NC_("word", "DEVICE"), cell_number, "device"},
        {NC_("word", "SERVICE"), cell_word, "service"},
        {NC_("word", "STATE"), cell_word, "state"},
        {NC_("word", "PORT"), cell_word, "port"},
        {NC_("word", "JOB"), cell_text, "job"},
        {NC_("word", "SERIAL"), cell_text, "serial"},
        {NC_("word", "REMARKS"), cell_remark, "repeat_offender"},
        {0},
    };
    static const ListingColumn period_columns[] = {
        {NC_("word", "DEVICE"), cell_device, "device"}, {NC_("word", "SERVICE"), cell_word, "service"},
        {NC_("word", "FROM"), cell_time, "from"},       {NC_("word", "UNTIL"), cell_time, "until"},
        {NC_("word", "ENDED"), cell_text, "ended_by"},  {0},
    };
    json_localize(node, language_get());
    node_print_service(node);
    if (!g_str_equal(json_string(node, "state", ""), "reporting"))
        command_print_line(_("Its agent: %s."), word_shown(json_string(node, "state", "")));
    listing_print_items(device_columns, json_get(node, "devices"));
    const cJSON *records = json_get(node, "records"), *record;
    cJSON_ArrayForEach (record, records)
        print_record(record);
    cJSON *periods = cJSON_GetObjectItemCaseSensitive(node, "periods");
    while (cJSON_GetArraySize(periods) > PERIODS)
        cJSON_DeleteItemFromArray(periods, PERIODS);
    listing_print_items(period_columns, periods);
}

int node_show_command(const char *name, bool json) {
    g_autofree char *path = client_path("nodes", name, ""), *history_path = client_path("nodes", name, "/history");
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) node = client_call("GET", path, &error);
    g_autoptr(cJSON) history = node ? client_call("GET", history_path, &error) : NULL;
    if (!history)
        return command_failed(error);
    const cJSON *member;
    cJSON_ArrayForEach (member, history)
        cJSON_AddItemToObject(node, member->string, cJSON_Duplicate(member, true));
    if (json)
        listing_print_json(node);
    else
        print_node(node);
    return EXIT_DONE;
}
