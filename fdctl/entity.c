// fdctl entity
#include <stdio.h>

#include "common/catalog/home.h"
#include "common/catalog/knowledge.h"
#include "common/each.h"
#include "common/error.h"
#include "common/log.h"
#include "common/text.h"
#include "fdctl/command.h"
#include "fdctl/settings/console.h"
#include "fdctl/settings/entities.h"

static const char *const items[] = {"attribute", "rule", "regex", NULL};

typedef struct {
    const char *home;
    const Catalog *known;
    cJSON *document, *stored; // the home folder's file, and the entities in it
} Store;

static bool check_file(const Catalog *known, const char *path, GError **error) {
    g_autoptr(cJSON) document = home_read_file(path, error);
    if (!document)
        return false;
    const cJSON *stored = json_get(document, KNOWLEDGE_KEY), *entity = NULL;
    if (!cJSON_IsObject(stored))
        return error_set(error, "%s: expected an object under the key \"" KNOWLEDGE_KEY "\"", path);
    cJSON_ArrayForEach (entity, stored) {
        if (!entities_check(entity, entity->string, stored, known, error)) {
            g_prefix_error(error, "%s: %.50s: ", path, entity->string);
            return false;
        }
    }
    printf("%d entities are valid.\n", cJSON_GetArraySize(stored));
    return true;
}

static bool update_from(const Store *store, const char *path, GError **error) {
    g_autoptr(cJSON) given = home_read_file(path, error);
    if (!given)
        return false;
    int count = cJSON_GetArraySize(given), saved = 0;
    if (!count || count > ENTITIES_MAX_PER_FILE)
        return error_set(error, "%s: must hold 1 to %d entities", path, ENTITIES_MAX_PER_FILE);
    const cJSON *flat = NULL;
    cJSON_ArrayForEach (flat, given) {
        g_autoptr(GError) problem = NULL;
        if (entities_update(store->stored, flat, store->known, &problem))
            saved++;
        else
            log_error("%s: %.50s: %s", path, flat->string, problem->message);
    }
    if (saved && !home_write(store->home, HOME_ENTITIES, store->document, error))
        return false;
    printf("Saved %d of %d entities.\n", saved, count);
    return saved == count || error_set(error, "%s: refused %d of %d entities", path, count - saved, count);
}

static bool delete_codes(const Store *store, char **codes, bool force, GError **error) {
    for (char **code = codes; *code; code++)
        if (!json_get(store->stored, *code))
            return error_set(error, "%s is not a custom entity; see fdctl entity --show", *code);
    for (char **code = codes; *code; code++)
        entities_delete(store->stored, *code);
    return settings_confirm("Delete these entities and the rules that point to them?", force, error) &&
           home_write(store->home, HOME_ENTITIES, store->document, error);
}

// The operands are codes and, after --item, the parts to show.
static bool show_codes(const Store *store, char **operands, char **parts, GError **error) {
    g_autoptr(cJSON) shown = cJSON_CreateObject();
    for (char **code = operands; *code; code++) {
        if (parts && g_strv_contains(items, *code))
            continue;
        const cJSON *custom = json_get(store->stored, *code);
        const CatalogFault *fault = catalog_find(store->known, *code);
        if (!custom && !fault)
            return error_set(error, "no fault has the code %s; see fdctl entity --list", *code);
        cJSON_AddItemToObject(shown, *code,
                              custom ? cJSON_Duplicate(custom, true) : entities_describe(store->known, fault));
    }
    cJSON *entities = shown->child ? shown : store->stored, *entity = NULL;
    for (const char *const *item = items; parts && *item; item++)
        if (!g_strv_contains((const char *const *)parts, *item) &&
            !g_strv_contains((const char *const *)operands, *item))
            cJSON_ArrayForEach (entity, entities)
                cJSON_DeleteItemFromObjectCaseSensitive(entity, *item);
    settings_print(entities);
    return true;
}

static bool list_faults(const CatalogPaths *paths, GError **error) {
    g_autoptr(Catalog) catalog = catalog_load(paths, error);
    g_autoptr(GPtrArray) faults = catalog ? catalog_list(catalog) : NULL;
    EACH (const CatalogFault, fault, faults) {
        g_autofree char *line = g_strdup_printf("%-40s %-8s %-13s %s", fault->code, catalog_role_name(fault->role),
                                                action_name(fault->action), fault->name);
        g_autofree char *printable = text_one_line(line);
        puts(printable);
    }
    return catalog != NULL;
}

static cJSON *stored_entities(cJSON *document, const char *home, GError **error) {
    if (!document->child)
        return cJSON_AddObjectToObject(document, KNOWLEDGE_KEY);
    if (cJSON_IsObject(json_get(document, KNOWLEDGE_KEY)))
        return cJSON_GetObjectItemCaseSensitive(document, KNOWLEDGE_KEY);
    error_set(error, "%s/" HOME_ENTITIES ": expected an object under the key \"" KNOWLEDGE_KEY "\"", home);
    return NULL;
}

typedef struct {
    char *update, *check, *catalog;
    GStrv parts;
    gboolean delete, show, list, force;
} Flags;

static void flags_clear(Flags *flags) {
    g_free(flags->update);
    g_free(flags->check);
    g_free(flags->catalog);
    g_strfreev(flags->parts);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

static bool act(const Flags *flags, char **operands, GError **error) {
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
    Store store = {home, known, document, document ? stored_entities(document, home, error) : NULL};
    if (!store.stored)
        return false;
    if (flags->show)
        return show_codes(&store, operands, flags->parts, error);
    return flags->update ? update_from(&store, flags->update, error)
                         : delete_codes(&store, operands, flags->force, error);
}

static int run_entity(int argc, char **argv) {
    g_auto(Flags) flags = {0};
    const GOptionEntry options[] = {
        {"update", 'u', 0, G_OPTION_ARG_FILENAME, &flags.update, "Add or change the entities in FILE", "FILE"},
        {"delete", 'd', 0, G_OPTION_ARG_NONE, &flags.delete, "Delete the custom entities with these codes", NULL},
        {"show", 's', 0, G_OPTION_ARG_NONE, &flags.show, "Print these faults, or all custom ones", NULL},
        {"check", 'c', 0, G_OPTION_ARG_FILENAME, &flags.check, "Check a file in the stored form", "FILE"},
        {"list", 'l', 0, G_OPTION_ARG_NONE, &flags.list, "List every fault, built-in ones too", NULL},
        {"item", 0, 0, G_OPTION_ARG_STRING_ARRAY, &flags.parts, "Show only attribute, rule or regex", "PART..."},
        {"force", 'f', 0, G_OPTION_ARG_NONE, &flags.force, "Delete without asking", NULL},
        {"catalog", 0, 0, G_OPTION_ARG_FILENAME, &flags.catalog, "Also load ascend-fd's kg-config.json", "FILE"},
        {0},
    };
    if (!command_parse(&argc, &argv, "[CODE...]", "Look at the fault catalogue and keep faults of your own.", options))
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

FDCTL_COMMAND("entity", COMMAND_SETUP, "List known faults; add, show or delete your own", run_entity)
