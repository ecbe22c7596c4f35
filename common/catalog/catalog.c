#include "common/catalog/catalog.h"

#include "common/catalog/blacklist.h"
#include "common/catalog/builtin.h"
#include "common/catalog/expression.h"
#include "common/catalog/home.h"
#include "common/catalog/knowledge.h"
#include "common/catalog/matcher.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"
#include "common/source.h"

#define SERIOUS_EVENT "FD_NPU_SERIOUS_EVENT"
#define OLD_EVENT "FD_NPU_OLD_EVENT"

struct Catalog {
    EntrySet *set;
    Matcher *matcher;
    GPtrArray *blacklist;
    CatalogConfig *config;
};

static bool load_extra(Catalog *catalog, const char *path, GError **error) {
    g_autoptr(cJSON) document = home_read_file(path, error);
    if (!document)
        return false;
    if (knowledge_read(catalog->set, document, FAULT_FOREIGN, error))
        return true;
    g_prefix_error(error, "%s: ", path);
    return false;
}

static bool take_entities(Catalog *catalog, const cJSON *document, GError **error) {
    return !document->child || knowledge_read(catalog->set, document, FAULT_CUSTOM, error);
}

static bool take_blacklist(Catalog *catalog, const cJSON *document, GError **error) {
    return (catalog->blacklist = blacklist_read(document, error)) != NULL;
}

static bool take_config(Catalog *catalog, const cJSON *document, GError **error) {
    return (catalog->config = catalog_config_new(document, error)) != NULL;
}

static bool load_home(Catalog *catalog, const char *home, GError **error) {
    static const struct {
        const char *name;
        bool (*take)(Catalog *catalog, const cJSON *document, GError **error);
    } files[] = {{HOME_ENTITIES, take_entities}, {HOME_BLACKLIST, take_blacklist}, {HOME_CONFIG, take_config}};
    for (size_t i = 0; i < G_N_ELEMENTS(files); i++) {
        g_autoptr(cJSON) document = home_read(home, files[i].name, error);
        if (!document)
            return false;
        if (!files[i].take(catalog, document, error)) {
            g_prefix_error(error, "%s/%s: ", home, files[i].name);
            return false;
        }
    }
    return true;
}

Catalog *catalog_load(const CatalogPaths *paths, GError **error) {
    CatalogPaths given = paths ? *paths : (CatalogPaths){0};
    g_autoptr(Catalog) catalog = g_atomic_rc_box_new0(Catalog);
    catalog->set = entry_set_new();
    if (!builtin_read(catalog->set, error) || (given.extra_file && !load_extra(catalog, given.extra_file, error)) ||
        !load_home(catalog, given.home, error))
        return NULL;
    catalog->matcher = matcher_new(catalog->set->patterns);
    return g_steal_pointer(&catalog);
}

Catalog *catalog_ref(const Catalog *catalog) {
    return g_atomic_rc_box_acquire((Catalog *)catalog);
}

static void catalog_clear(void *data) {
    Catalog *catalog = data;
    matcher_free(catalog->matcher);
    entry_set_free(catalog->set);
    g_clear_pointer(&catalog->blacklist, g_ptr_array_unref);
    catalog_config_free(catalog->config);
}

void catalog_unref(const Catalog *catalog) {
    if (catalog)
        g_atomic_rc_box_release_full((Catalog *)catalog, catalog_clear);
}

char *catalog_default_home(void) {
    const char *home = g_getenv("ASCEND_FD_HOME_PATH");
    return home && *home ? g_strdup(home) : g_build_filename(g_get_home_dir(), ".ascend_faultdiag", NULL);
}

const CatalogConfig *catalog_config(const Catalog *catalog) {
    return catalog->config;
}

const Pool *catalog_phrases(const Catalog *catalog) {
    return catalog->set->pool;
}

const CatalogFault *catalog_find(const Catalog *catalog, const char *code) {
    const CatalogEntry *entry = entry_set_find(catalog->set, code);
    return entry ? &entry->fault : NULL;
}

const CatalogFault *catalog_weigh(const Catalog *catalog, const CatalogFault *fault, const char *severity,
                                  bool predates_job) {
    if (fault && g_str_equal(fault->code, NPU_EVENT_PREFIX) &&
        npu_severity_from_text(span_of(severity)) >= SEVERITY_MAJOR)
        return catalog_find(catalog, SERIOUS_EVENT);
    return fault && predates_job && fault->role != ROLE_DEVICE ? catalog_find(catalog, OLD_EVENT) : fault;
}

GPtrArray *catalog_list(const Catalog *catalog) {
    GPtrArray *faults = g_ptr_array_sized_new(catalog->set->entries->len);
    EACH (CatalogEntry, entry, catalog->set->entries)
        g_ptr_array_add(faults, &entry->fault);
    return faults;
}

GPtrArray *catalog_effects(const Catalog *catalog, const CatalogFault *fault) {
    GPtrArray *codes = g_ptr_array_new();
    const GArray *links = entry_set_find(catalog->set, fault->code)->links;
    EACH_IN_ARRAY (const CatalogLink, link, links)
        g_ptr_array_add(codes, (void *)link->effect);
    return codes;
}

// A family's prefix and the error number from the line; for other entries, their code.
static char *full_code(const CatalogEntry *entry, GHashTable *attributes) {
    const char *suffix = NULL;
    if (entry->family_prefix && attributes) {
        suffix = g_hash_table_lookup(attributes, "complement");
        suffix = suffix ? suffix : g_hash_table_lookup(attributes, "error_code");
    }
    if (!suffix)
        return g_strdup(entry->fault.code);
    g_autofree char *upper = g_ascii_strup(suffix, -1);
    return g_strconcat(entry->family_prefix, upper, NULL);
}

// Takes over `value`, which may be NULL.
static void set_attribute(GHashTable *attributes, const char *name, char *value) {
    if (value)
        g_hash_table_insert(attributes, g_strdup(name), value);
}

static CatalogMatch *event_match_new(const Catalog *catalog, const char *source, Span line, const NpuEvent *event) {
    CatalogMatch *match = g_new(CatalogMatch, 1);
    match->code = npu_event_code(event->id);
    match->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    match->fault = catalog_find(catalog, match->code);
    set_attribute(match->attributes, "message", npu_event_words(line));
    set_attribute(match->attributes, NPU_EVENT_SEVERITY, g_strdup(npu_severity_name(event->severity)));
    set_attribute(match->attributes, NPU_EVENT_ASSERTION, g_strdup(npu_assertion_name(event->assertion)));
    // A chip's own log and a job number devices in their own ways.
    if (event->device >= 0 && g_str_equal(source, SOURCE_NPU_HOST))
        set_attribute(match->attributes, "source_device", g_strdup_printf("%d", event->device));
    return match;
}

// The keywords of a --catalog file find a listed event's own entry, and not the family.
static bool is_entry_of(const CatalogEntry *entry, const NpuEvent *event) {
    g_autofree char *code = npu_event_code(event->id);
    return entry->listed || g_str_equal(entry->fault.code, code);
}

static CatalogMatch *match_new(const Catalog *catalog, const CatalogEntry *entry, const char *source, Span line,
                               Span following) {
    NpuEvent event;
    if (g_str_has_prefix(entry->fault.code, NPU_EVENT_PREFIX) && npu_event_read(line, following, &event) &&
        is_entry_of(entry, &event))
        return event_match_new(catalog, source, line, &event);
    CatalogMatch *match = g_new(CatalogMatch, 1);
    match->attributes = entry->capture ? pattern_capture(entry->capture, line) : NULL;
    match->code = full_code(entry, match->attributes);
    match->fault = entry->family_prefix ? catalog_find(catalog, match->code) : &entry->fault;
    return match;
}

CatalogMatch *catalog_match(const Catalog *catalog, const char *source, Span line, Span following) {
    const CatalogEntry *entry = matcher_match(catalog->matcher, source, line, following);
    return entry ? match_new(catalog, entry, source, line, following) : NULL;
}

CatalogMatch *catalog_match_foreign(const Catalog *catalog, const char *source, Span line, Span following) {
    const CatalogEntry *entry = matcher_match_foreign(catalog->matcher, source, line, following);
    return entry ? match_new(catalog, entry, source, line, following) : NULL;
}

const CatalogFault *catalog_match_line(const Catalog *catalog, const char *source, Span line) {
    const CatalogEntry *entry = matcher_match(catalog->matcher, source, line, SPAN_NONE);
    if (!entry || !entry->family_prefix)
        return entry ? &entry->fault : NULL;
    g_autoptr(CatalogMatch) match = match_new(catalog, entry, source, line, SPAN_NONE);
    return match->fault;
}

void catalog_match_free(CatalogMatch *match) {
    if (!match)
        return;
    g_free(match->code);
    g_clear_pointer(&match->attributes, g_hash_table_unref);
    g_free(match);
}

void catalog_scan(const Catalog *catalog, const char *source, Span buffer, CatalogCandidateFn candidate, void *user) {
    matcher_scan(catalog->matcher, source, buffer, candidate, user);
}

bool catalog_scan_covers(const Catalog *catalog, const char *source, const char *other) {
    return matcher_covers(catalog->matcher, source, other);
}

static bool stands_for(const CatalogEntry *entry, const char *code) {
    return entry && entry->family_prefix && g_str_has_prefix(code, entry->family_prefix);
}

static bool has_link(const Catalog *catalog, const CatalogEntry *entry, CatalogEvent cause, CatalogEvent effect) {
    EACH_IN_ARRAY (const CatalogLink, link, entry->links) {
        bool points_there = g_str_equal(link->effect, effect.code) ||
                            stands_for(g_hash_table_lookup(catalog->set->by_code, link->effect), effect.code);
        if (points_there && (!link->expression || expression_holds(link->expression, cause, effect)))
            return true;
    }
    return false;
}

bool catalog_leads_to(const Catalog *catalog, CatalogEvent cause, CatalogEvent effect) {
    const CatalogEntry *own = g_hash_table_lookup(catalog->set->by_code, cause.code);
    if (own && has_link(catalog, own, cause, effect))
        return true;
    EACH (const CatalogEntry, family, catalog->set->families)
        if (stands_for(family, cause.code) && has_link(catalog, family, cause, effect))
            return true;
    return false;
}

bool catalog_ignores(const Catalog *catalog, Span line) {
    return blacklist_hides(catalog->blacklist, line);
}
