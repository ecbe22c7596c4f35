// fdctl entity
#include <stdio.h>

#include "common/catalog/catalog.h"
#include "common/catalog/expression.h"
#include "common/catalog/home.h"
#include "common/catalog/knowledge.h"
#include "common/each.h"
#include "common/error.h"
#include "common/json.h"
#include "common/log.h"
#include "common/source.h"
#include "fdctl/command.h"
#include "fdctl/words.h"

enum { ENTITIES_MAX_PER_FILE = 1000, ROLE_COLUMNS = 8, ACTION_COLUMNS = 13 };

enum { MAX_NAME = 50, MAX_LINE = 200, MAX_TEXT = 2000, MAX_ITEMS = 100 };

static const struct {
    const char *key;
    long max_characters; // MAX_TEXT also allows a list of lines
    bool optional;
    const char *translation; // may be given instead
} attributes[] = {
    {"class", MAX_NAME, false, NULL},         {"component", MAX_NAME, false, NULL},
    {"module", MAX_NAME, false, NULL},        {"cause_en", MAX_LINE, false, "cause_zh"},
    {"cause_zh", MAX_LINE, true, NULL},       {"description_en", MAX_TEXT, false, "description_zh"},
    {"description_zh", MAX_TEXT, true, NULL}, {"suggestion_en", MAX_TEXT, false, "suggestion_zh"},
    {"suggestion_zh", MAX_TEXT, true, NULL},  {"error_case", MAX_TEXT, true, NULL},
    {"fixed_case", MAX_TEXT, true, NULL},
};

static bool check_attributes(const cJSON *object, GError **error) {
    const char *keys[G_N_ELEMENTS(attributes) + 1] = {NULL};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++) {
        keys[i] = attributes[i].key;
        const cJSON *value = json_get(object, keys[i]);
        long limit = attributes[i].max_characters;
        if (!value && !attributes[i].optional && !json_get(object, attributes[i].translation))
            return error_set(error, "attribute.%s: is missing", keys[i]);
        if (value && !check_string(value, limit) && !(limit == MAX_TEXT && check_strings(value, MAX_ITEMS, MAX_LINE)))
            return error_set(
                error,
                limit == MAX_TEXT
                    ? N_("attribute.%s: must be a string of 1 to %ld characters, or a list of strings of 1 to 200")
                    : N_("attribute.%s: must be a string of 1 to %ld characters"),
                keys[i], limit);
    }
    return check_keys(object, keys, error);
}

static bool check_keywords(const cJSON *regex, GError **error) {
    const cJSON *in = json_get(regex, "in"), *list = NULL;
    bool alternatives = cJSON_IsArray(in) && in->child && cJSON_GetArraySize(in) <= MAX_ITEMS;
    cJSON_ArrayForEach (list, in)
        alternatives &= check_strings(list, MAX_ITEMS, MAX_LINE);
    if (!alternatives && !check_strings(in, MAX_ITEMS, MAX_LINE))
        return error_set(error, "regex.in: must be a list of keywords of 1 to %d characters, or a list of such lists",
                         MAX_LINE);
    return check_keys(regex, (const char *const[]){"in", NULL}, error);
}

static bool check_rules(const cJSON *rules, const char *code, const cJSON *stored, const Catalog *known,
                        GError **error) {
    if (rules && !cJSON_IsArray(rules))
        return error_set(error, "rule: must be a list");
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, rules) {
        const char *effect = json_string(rule, "dst_code", ""), *expression = json_string(rule, "expression", "");
        if (g_str_equal(effect, code) || (!json_get(stored, effect) && !catalog_find(known, effect)))
            return error_set(error, "rule: dst_code '%.50s' must be the code of another, existing fault", effect);
        if (*expression && !expression_is_valid(expression))
            return error_set(error, "rule: the expression for %.50s cannot be read", effect);
    }
    return true;
}

// `stored` is the object of custom entities by code; `known` holds the other faults.
static bool entities_check(const cJSON *entity, const char *code, const cJSON *stored, const Catalog *known,
                           GError **error) {
    static const char *const keys[] = {"attribute", "rule", "source_file", "regex", NULL};
    const CatalogFault *taken = catalog_find(known, code);
    if (!g_regex_match_simple("^[A-Za-z0-9_-]{1,50}\\z", code, 0, 0))
        return error_set(error, "a code must be 1 to %d letters, digits, '_' or '-'", MAX_NAME);
    if (taken && g_str_equal(taken->code, code))
        return error_set(error, "is a built-in code; choose another");
    if (!g_regex_match_simple("^ *[^| ][^|]{0,49}(\\| *[^| ][^|]{0,49}){0,9}\\z",
                              json_string(entity, "source_file", ""), 0, 0))
        return error_set(error, "source_file: must be 1 to 10 names joined by '|'");
    return check_keys(entity, keys, error) && check_attributes(json_get(entity, "attribute"), error) &&
           check_keywords(json_get(entity, "regex"), error) &&
           check_rules(json_get(entity, "rule"), code, stored, known, error);
}

static void put(cJSON *object, const char *key, cJSON *value) {
    if (json_get(object, key))
        cJSON_ReplaceItemInObjectCaseSensitive(object, key, value);
    else
        cJSON_AddItemToObject(object, key, value);
}

static void put_dotted(cJSON *entity, const cJSON *member) {
    g_auto(GStrv) path = g_strsplit(member->string, ".", 2);
    bool nested = g_strv_length(path) == 2;
    if (nested && !cJSON_IsObject(json_get(entity, path[0])))
        put(entity, path[0], cJSON_CreateObject());
    put(nested ? cJSON_GetObjectItemCaseSensitive(entity, path[0]) : entity, nested ? path[1] : member->string,
        cJSON_Duplicate(member, true));
}

// Merges one member of an update file, with its dotted keys, into `stored`. A bad one changes nothing.
static bool entities_update(cJSON *stored, const cJSON *flat, const Catalog *known, GError **error) {
    if (!cJSON_IsObject(flat))
        return error_set(error, "must be an object");
    const cJSON *old = json_get(stored, flat->string), *member = NULL;
    g_autoptr(cJSON) entity = cJSON_IsObject(old) ? cJSON_Duplicate(old, true) : cJSON_CreateObject();
    cJSON_ArrayForEach (member, flat)
        put_dotted(entity, member);
    if (!entities_check(entity, flat->string, stored, known, error))
        return false;
    put(stored, flat->string, g_steal_pointer(&entity));
    return true;
}

// Removes the entity and every rule that points to it.
static void entities_delete(cJSON *stored, const char *code) {
    cJSON_DeleteItemFromObjectCaseSensitive(stored, code);
    const cJSON *entity = NULL;
    cJSON_ArrayForEach (entity, stored) {
        cJSON *rules = cJSON_GetObjectItemCaseSensitive(entity, "rule");
        for (int i = cJSON_GetArraySize(rules) - 1; i >= 0; i--)
            if (g_str_equal(json_string(cJSON_GetArrayItem(rules, i), "dst_code", ""), code))
                cJSON_DeleteItemFromArray(rules, i);
    }
}

// Notes the "attribute" of each entity in a file that the catalogue was loaded from, by its code.
static void note_attributes(GHashTable *by_code, const cJSON *document) {
    const cJSON *entities = json_get(document, KNOWLEDGE_KEY), *entity = NULL;
    cJSON_ArrayForEach (entity, entities)
        g_hash_table_insert(by_code, g_strdup(entity->string), cJSON_Duplicate(json_get(entity, "attribute"), true));
}

// The catalogue keeps one language, so the Chinese of entries that are not built in is read from their files.
static GHashTable *read_chinese(const CatalogPaths *paths) {
    GHashTable *by_code = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)cJSON_Delete);
    if (language_get() != LANGUAGE_CHINESE)
        return by_code;
    g_autoptr(cJSON) foreign = paths->extra_file ? home_read_file(paths->extra_file, NULL) : NULL;
    g_autoptr(cJSON) custom = home_read(paths->home, HOME_ENTITIES, NULL);
    note_attributes(by_code, foreign);
    note_attributes(by_code, custom);
    return by_code;
}

static const char *const texts[][2] = {
    {"cause_en", "cause_zh"}, {"description_en", "description_zh"}, {"suggestion_en", "suggestion_zh"}};

// In Chinese, leaves out each English text that has its Chinese beside it.
static void keep_own_language(cJSON *entity) {
    cJSON *attribute = cJSON_GetObjectItemCaseSensitive(entity, "attribute");
    for (size_t i = 0; language_get() == LANGUAGE_CHINESE && i < G_N_ELEMENTS(texts); i++)
        if (json_get(attribute, texts[i][1]))
            cJSON_DeleteItemFromObjectCaseSensitive(attribute, texts[i][0]);
}

static void add_chinese(cJSON *attribute, const CatalogFault *fault, GHashTable *chinese) {
    if (fault->origin == FAULT_BUILT_IN) {
        cJSON_AddStringToObject(attribute, "cause_zh", _(fault->name));
        cJSON_AddStringToObject(attribute, "description_zh", _(fault->description));
        cJSON *advice = cJSON_AddArrayToObject(attribute, "suggestion_zh");
        for (const char *const *line = fault->advice; *line; line++)
            cJSON_AddItemToArray(advice, cJSON_CreateString(_(*line)));
        return;
    }
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
        const cJSON *text = json_get(g_hash_table_lookup(chinese, fault->code), texts[i][1]);
        if (text)
            cJSON_AddItemToObject(attribute, texts[i][1], cJSON_Duplicate(text, true));
    }
}

// A catalogue entry as a new JSON object.
static cJSON *entities_describe(const Catalog *catalog, const CatalogFault *fault, GHashTable *chinese) {
    cJSON *entity = cJSON_CreateObject(), *attribute = cJSON_AddObjectToObject(entity, "attribute");
    cJSON_AddStringToObject(attribute, "class", fault->class_name);
    cJSON_AddStringToObject(attribute, "component", fault->component);
    cJSON_AddStringToObject(attribute, "module", fault->module);
    cJSON_AddStringToObject(attribute, "cause_en", fault->name);
    cJSON_AddStringToObject(attribute, "description_en", fault->description);
    cJSON_AddItemToObject(attribute, "suggestion_en", json_from_strv(fault->advice));
    if (language_get() == LANGUAGE_CHINESE)
        add_chinese(attribute, fault, chinese);
    g_autofree char *sources = g_strjoinv("|", (char **)fault->sources);
    cJSON_AddStringToObject(entity, "source_file", sources);
    cJSON_AddStringToObject(entity, "role", catalog_role_name(fault->role));
    cJSON_AddStringToObject(entity, "action", action_name(fault->action));
    cJSON_AddItemToObject(entity, "examples", json_from_strv(fault->examples));
    cJSON *rules = cJSON_AddArrayToObject(entity, "rule");
    g_autoptr(GPtrArray) effects = catalog_effects(catalog, fault);
    EACH (const char, effect, effects)
        cJSON_AddStringToObject(json_append_object(rules), "dst_code", effect);
    return entity;
}

static const char *const items[] = {"attribute", "rule", "regex", NULL};

typedef struct {
    const char *home, *catalog_file;
    const Catalog *known;
    cJSON *document, *stored; // the home folder's file, and the entities in it
} CustomEntities;

static bool check_file(const Catalog *known, const char *path, GError **error) {
    g_autoptr(cJSON) document = home_read_file(path, error);
    if (!document)
        return false;
    const cJSON *stored = json_get(document, KNOWLEDGE_KEY), *entity = NULL;
    if (!cJSON_IsObject(stored))
        return error_set(error, "%s: expected an object under the key \"%s\"", path, KNOWLEDGE_KEY);
    cJSON_ArrayForEach (entity, stored) {
        if (!entities_check(entity, entity->string, stored, known, error)) {
            g_prefix_error(error, "%s: %.50s: ", path, entity->string);
            return false;
        }
    }
    int count = cJSON_GetArraySize(stored);
    command_print_line(count == 1 ? _("%d entity is valid.") : _("%d entities are valid."), count);
    return true;
}

static bool is_read(const char *source, const CatalogConfig *config) {
    static const char *const built_in[] = {SOURCES_OF_FAULTS, NULL};
    EACH (const CustomLog, log, config->custom_logs)
        if (g_strv_contains((const char *const *)log->sources, source))
            return true;
    return g_strv_contains(built_in, source);
}

// They are no error, since `fdctl config` may name them later.
static void warn_of_unread_sources(const CustomEntities *own, const char *code, const CatalogConfig *config) {
    g_auto(GStrv) sources = g_strsplit(json_string(json_get(own->stored, code), "source_file", ""), "|", -1);
    for (char **source = sources; config && *source; source++)
        if (!is_read(g_strstrip(*source), config))
            log_warning(_("%s will not match in '%s', since no log has that source_file; a job's console is TrainLog, "
                          "and a plog CANN_Plog"),
                        code, *source);
}

static bool update_from(const CustomEntities *own, const char *path, GError **error) {
    g_autoptr(cJSON) given = home_read_file(path, error);
    if (!given)
        return false;
    int count = cJSON_GetArraySize(given), saved = 0;
    if (!count || count > ENTITIES_MAX_PER_FILE)
        return error_set(error, "%s: must hold 1 to %d entities", path, ENTITIES_MAX_PER_FILE);
    g_autoptr(cJSON) settings = home_read(own->home, HOME_CONFIG, NULL);
    g_autoptr(CatalogConfig) config = catalog_config_new(settings, NULL);
    const cJSON *flat = NULL;
    cJSON_ArrayForEach (flat, given) {
        g_autoptr(GError) problem = NULL;
        if (!entities_update(own->stored, flat, own->known, &problem)) {
            log_error("%s: %.50s: %s", path, flat->string, problem->message);
            continue;
        }
        saved++;
        warn_of_unread_sources(own, flat->string, config);
    }
    if (saved && !home_write(own->home, HOME_ENTITIES, own->document, error))
        return false;
    command_print_line(count == 1 ? _("Saved %d of %d entity.") : _("Saved %d of %d entities."), saved, count);
    return saved == count ||
           error_set(error, count == 1 ? N_("%s: refused %d of %d entity") : N_("%s: refused %d of %d entities"), path,
                     count - saved, count);
}

static bool delete_codes(const CustomEntities *own, char **codes, bool force, GError **error) {
    for (char **code = codes; *code; code++)
        if (!json_get(own->stored, *code))
            return error_set(error, "%s is not a custom entity; see fdctl entity --show", *code);
    for (char **code = codes; *code; code++)
        entities_delete(own->stored, *code);
    return command_confirm(_("Delete these entities and the rules that point to them?"), force, error) &&
           home_write(own->home, HOME_ENTITIES, own->document, error);
}

// The operands are codes and, after --item, the parts to show. Without a code, the stored entities are shown whole.
static bool show_codes(const CustomEntities *own, char **operands, char **parts, GError **error) {
    g_autoptr(cJSON) shown = cJSON_CreateObject();
    g_autoptr(GHashTable) chinese = read_chinese(&(CatalogPaths){.extra_file = own->catalog_file});
    for (char **code = operands; *code; code++) {
        if (parts && g_strv_contains(items, *code))
            continue;
        const cJSON *custom = json_get(own->stored, *code);
        const CatalogFault *fault = catalog_find(own->known, *code);
        if (!custom && !fault)
            return error_set(error, "no fault has the code %s; see fdctl entity --list", *code);
        cJSON *described = custom ? cJSON_Duplicate(custom, true) : entities_describe(own->known, fault, chinese);
        keep_own_language(described);
        cJSON_AddItemToObject(shown, *code, described);
    }
    cJSON *entities = shown->child ? shown : own->stored, *entity = NULL;
    for (const char *const *item = items; parts && *item; item++)
        if (!g_strv_contains((const char *const *)parts, *item) &&
            !g_strv_contains((const char *const *)operands, *item))
            cJSON_ArrayForEach (entity, entities)
                cJSON_DeleteItemFromObjectCaseSensitive(entity, *item);
    command_print_settings(entities);
    return true;
}

// The width to give "%-*s", which counts bytes, for a cell of that many columns.
static int padded_bytes(const char *text, int columns) {
    for (const char *at = text; *at; at = g_utf8_next_char(at))
        columns += (int)(g_utf8_next_char(at) - at) - (g_unichar_iswide(g_utf8_get_char(at)) ? 2 : 1);
    return columns;
}

static void print_fault(const CatalogFault *fault, GHashTable *chinese) {
    const char *role = word_shown(catalog_role_name(fault->role)), *action = word_shown(action_name(fault->action));
    const char *name = fault->origin == FAULT_BUILT_IN
                           ? _(fault->name)
                           : json_string(g_hash_table_lookup(chinese, fault->code), "cause_zh", fault->name);
    command_print_line("%-40s %-*s %-*s %s", fault->code, padded_bytes(role, ROLE_COLUMNS), role,
                       padded_bytes(action, ACTION_COLUMNS), action, name);
}

static bool list_faults(const CatalogPaths *paths, GError **error) {
    g_autoptr(Catalog) catalog = catalog_load(paths, error);
    g_autoptr(GPtrArray) faults = catalog ? catalog_list(catalog) : NULL;
    g_autoptr(GHashTable) chinese = catalog ? read_chinese(paths) : NULL;
    EACH (const CatalogFault, fault, faults)
        print_fault(fault, chinese);
    return catalog != NULL;
}

static cJSON *stored_entities(cJSON *document, const char *home, GError **error) {
    if (!document->child)
        return cJSON_AddObjectToObject(document, KNOWLEDGE_KEY);
    if (cJSON_IsObject(json_get(document, KNOWLEDGE_KEY)))
        return cJSON_GetObjectItemCaseSensitive(document, KNOWLEDGE_KEY);
    error_set(error, "%s/%s: expected an object under the key \"%s\"", home, HOME_ENTITIES, KNOWLEDGE_KEY);
    return NULL;
}

typedef struct {
    char *update, *check, *catalog;
    GStrv parts;
    gboolean delete, show, list, force;
} EntityFlags;

static void flags_clear(EntityFlags *flags) {
    g_free(flags->update);
    g_free(flags->check);
    g_free(flags->catalog);
    g_strfreev(flags->parts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(EntityFlags, flags_clear)

static bool act(const EntityFlags *flags, char **operands, GError **error) {
    g_autofree char *home = catalog_default_home();
    if (flags->list)
        return list_faults(&(CatalogPaths){flags->catalog, home}, error);
    g_autoptr(Catalog) known = catalog_load(&(CatalogPaths){.extra_file = flags->catalog}, error);
    if (!known)
        return false;
    if (flags->check)
        return check_file(known, flags->check, error);
    if (!flags->show && !home_lock(home, error))
        return false;
    g_autoptr(cJSON) document = home_read(home, HOME_ENTITIES, error);
    CustomEntities own = {home, flags->catalog, known, document,
                          document ? stored_entities(document, home, error) : NULL};
    if (!own.stored)
        return false;
    if (flags->show)
        return show_codes(&own, operands, flags->parts, error);
    return flags->update ? update_from(&own, flags->update, error) : delete_codes(&own, operands, flags->force, error);
}

static int run_entity(int argc, char **argv) {
    g_auto(EntityFlags) flags = {0};
    const GOptionEntry options[] = {
        {"update", 'u', 0, G_OPTION_ARG_FILENAME, &flags.update, N_("Add or change the entities in FILE"), "FILE"},
        {"delete", 'd', 0, G_OPTION_ARG_NONE, &flags.delete, N_("Delete the custom entities with the CODEs"), NULL},
        {"show", 's', 0, G_OPTION_ARG_NONE, &flags.show,
         N_("Print the faults with the CODEs, or all custom ones. In a Chinese locale, a built-in fault has its _zh "
            "keys in place of the _en keys"),
         NULL},
        {"check", 'c', 0, G_OPTION_ARG_FILENAME, &flags.check,
         N_("Check a file that has the form of the stored custom-ascend-kg-config.json"), "FILE"},
        {"list", 'l', 0, G_OPTION_ARG_NONE, &flags.list,
         N_("List the code, role, action and name of every fault, built-in ones too"), NULL},
        {"item", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags.parts,
         N_("With --show: print only attribute, rule or regex; several may follow"), "PART..."},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &flags.force, N_("Delete without asking"), NULL},
        {"catalog", 0, 0, G_OPTION_ARG_FILENAME, &flags.catalog, N_("Also load ascend-fd's kg-config.json"), "FILE"},
        {0},
    };
    if (!command_parse(&argc, &argv, "[CODE...]",
                       N_("Look at the fault catalogue, and keep faults of your own (custom entities). Give one of "
                          "--update, --delete, --show, --check and --list. The files are in $ASCEND_FD_HOME_PATH "
                          "(default: ~/.ascend_faultdiag)."),
                       options))
        return EXIT_USAGE;
    if (!!flags.update + !!flags.check + flags.delete + flags.show + flags.list != 1)
        return command_usage_error("give exactly one of --update, --delete, --show, --check and --list");
    if ((flags.parts && !flags.show) || (flags.force && !flags.delete))
        return command_usage_error("--item goes with --show, and --force with --delete");
    for (char **part = flags.parts; part && *part; part++)
        if (!g_strv_contains(items, *part))
            return command_usage_error("--item takes attribute, rule or regex");
    if (!flags.show && (argc > 1) != flags.delete)
        return command_usage_error("--delete needs codes, and only it and --show take them");
    g_autoptr(GError) error = NULL;
    return act(&flags, argv + 1, &error) ? EXIT_DONE : command_failed(error);
}

FDCTL_COMMAND("entity", COMMAND_SETUP, N_("List known faults; add, show or delete your own"), run_entity,
              "fdctl entity --show AISW_CANN_HCCL_029\n"
              "fdctl entity --update my-faults.json")
