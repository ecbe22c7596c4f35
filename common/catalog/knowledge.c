#include "common/catalog/knowledge.h"

#include <string.h>

#include "common/catalog/expression.h"
#include "common/error.h"
#include "common/phrase.h"

enum {
    MAX_PATTERNS = 20000,
    MAX_SOURCES = 10,
    MAX_GROUPS = 20,
    MAX_KEYWORD_BYTES = 800, // 200 characters
    MAX_REGEX_BYTES = 2000,
};

typedef struct {
    EntrySet *set;
    FaultOrigin origin;
    CatalogEntry *entry;
    Words sources;
} KnowledgeReader;

// A string, or the strings of a list.
static Words read_words(const KnowledgeReader *reader, const cJSON *value) {
    const char **words = entry_set_words(reader->set, (size_t)cJSON_GetArraySize(value) + 1);
    size_t count = 0;
    if (cJSON_IsString(value))
        words[count++] = entry_set_string(reader->set, span_of(value->valuestring));
    const cJSON *item = NULL;
    cJSON_ArrayForEach (item, value)
        if (cJSON_IsString(item))
            words[count++] = entry_set_string(reader->set, span_of(item->valuestring));
    return words;
}

static const char *read_text(const KnowledgeReader *reader, const cJSON *value) {
    g_autofree char *joined = g_strjoinv(" ", (char **)read_words(reader, value));
    return entry_set_string(reader->set, span_of(joined));
}

// The English text, or the Chinese one where that is all there is.
static const cJSON *in_either_language(const cJSON *attribute, const char *stem) {
    g_autofree char *english = g_strconcat(stem, "_en", NULL);
    g_autofree char *chinese = g_strconcat(stem, "_zh", NULL);
    const cJSON *text = json_get(attribute, english);
    return text ? text : json_get(attribute, chinese);
}

// Where an entity has both, its English texts become phrases.
static void read_chinese(const KnowledgeReader *reader, const cJSON *attribute) {
    const CatalogFault *fault = &reader->entry->fault;
    Pool *pool = reader->set->pool;
    phrase_pair(pool, fault->name, read_text(reader, json_get(attribute, "cause_zh")));
    phrase_pair(pool, fault->description, read_text(reader, json_get(attribute, "description_zh")));
    // The last English line stands for all the Chinese ones that are left.
    Words chinese = read_words(reader, json_get(attribute, "suggestion_zh"));
    for (Words english = fault->advice; *english && *chinese; english++, chinese++) {
        g_autofree char *rest = english[1] ? g_strdup(*chinese) : g_strjoinv("\n", (char **)chinese);
        phrase_pair(pool, *english, rest);
    }
}

static void read_attribute(const KnowledgeReader *reader, const cJSON *attribute) {
    CatalogFault *fault = &reader->entry->fault;
    fault->class_name = read_text(reader, json_get(attribute, "class"));
    fault->component = read_text(reader, json_get(attribute, "component"));
    fault->module = read_text(reader, json_get(attribute, "module"));
    fault->name = read_text(reader, in_either_language(attribute, "cause"));
    fault->description = read_text(reader, in_either_language(attribute, "description"));
    fault->advice = read_words(reader, in_either_language(attribute, "suggestion"));
    fault->error_case = read_words(reader, json_get(attribute, "error_case"));
    fault->fixed_case = read_words(reader, json_get(attribute, "fixed_case"));
    fault->sources = reader->sources;
    read_chinese(reader, attribute);
}

static bool read_sources(KnowledgeReader *reader, const cJSON *entity, GError **error) {
    Span rest = span_of(json_string(entity, "source_file", NULL)), name;
    if (!rest.at)
        return error_set(error, "source_file: must be a string");
    const char **sources = entry_set_words(reader->set, MAX_SOURCES);
    for (size_t count = 0; span_split(&rest, '|', &name); count++) {
        if (count == MAX_SOURCES)
            return error_set(error, "source_file: has more than %d names", MAX_SOURCES);
        sources[count] = entry_set_string(reader->set, span_trim(name));
    }
    reader->sources = sources;
    return true;
}

static Regex *read_regex(const KnowledgeReader *reader, const cJSON *value, GError **error) {
    if (!cJSON_IsString(value) || strlen(value->valuestring) > MAX_REGEX_BYTES) {
        error_set(error, "%s: must be a string of at most %d bytes", value->string, MAX_REGEX_BYTES);
        return NULL;
    }
    Regex *regex = entry_set_regex(reader->set, value->valuestring, error);
    if (!regex)
        g_prefix_error(error, "%s: ", value->string);
    return regex;
}

// Whether the root-cause analysis blames the device or server that shows such a fault.
static bool is_blamed(FaultRole role) {
    return role >= ROLE_DEVICE && role <= ROLE_HOST;
}

static Pattern *add_pattern(const KnowledgeReader *reader) {
    const CatalogEntry *entry = reader->entry;
    // Our keywords for a family are complete, and those for a fault that blames someone are narrow on purpose.
    bool has_own = entry->shared && entry->has_keywords, keeps_own = has_own && entry->family_prefix;
    Pattern *pattern = entry_set_add_pattern(reader->set, reader->entry,
                                             keeps_own ? entry_set_words(reader->set, 0) : reader->sources);
    pattern->foreign = reader->origin == FAULT_FOREIGN;
    pattern->never_blames = has_own && is_blamed(entry->fault.role);
    pattern->following_lines = PATTERN_DEFAULT_LINES;
    return pattern;
}

static bool add_group(const KnowledgeReader *reader, Pattern *pattern, const cJSON *list, GError **error) {
    if (reader->set->patterns->len > MAX_PATTERNS)
        return error_set(error, "regex: the catalogue has more than %d keyword lists", MAX_PATTERNS);
    if (!cJSON_IsArray(list) || !list->child)
        return error_set(error, "regex: expected a list of keywords");
    const cJSON *keyword = NULL;
    cJSON_ArrayForEach (keyword, list)
        if (!cJSON_IsString(keyword) || !*keyword->valuestring || strlen(keyword->valuestring) > MAX_KEYWORD_BYTES)
            return error_set(error, "regex: a keyword must be a string of 1 to %d bytes", MAX_KEYWORD_BYTES);
    g_ptr_array_add(pattern->groups, (void *)read_words(reader, list));
    return true;
}

static bool read_in(const KnowledgeReader *reader, const cJSON *in, GError **error) {
    if (!cJSON_IsArray(in) || !cJSON_IsArray(in->child))
        return add_group(reader, add_pattern(reader), in, error);
    const cJSON *list = NULL;
    cJSON_ArrayForEach (list, in)
        if (!add_group(reader, add_pattern(reader), list, error))
            return false;
    return true;
}

static bool read_all(const KnowledgeReader *reader, const cJSON *all, int64_t max_lines, GError **error) {
    if (!cJSON_IsArray(all) || !all->child || cJSON_GetArraySize(all) > MAX_GROUPS)
        return error_set(error, "regex.all: must be 1 to %d lists of keywords", MAX_GROUPS);
    if (max_lines < 1 || max_lines > CATALOG_MAX_FOLLOWING_LINES)
        return error_set(error, "regex.max_lines: must be from 1 to %d", CATALOG_MAX_FOLLOWING_LINES);
    Pattern *pattern = add_pattern(reader);
    pattern->following_lines = (unsigned)max_lines;
    const cJSON *list = NULL;
    cJSON_ArrayForEach (list, all)
        if (!add_group(reader, pattern, list, error))
            return false;
    return true;
}

static bool read_form(const KnowledgeReader *reader, const cJSON *form, GError **error) {
    const cJSON *in = json_get(form, "in"), *all = json_get(form, "all"), *regex = json_get(form, "regex");
    if (!cJSON_IsObject(form))
        return error_set(error, "regex: must be an object");
    if (in && !read_in(reader, in, error))
        return false;
    if (all && !read_all(reader, all, json_int(form, "max_lines", PATTERN_DEFAULT_LINES), error))
        return false;
    return !regex || (add_pattern(reader)->regex = read_regex(reader, regex, error));
}

static bool read_options(const KnowledgeReader *reader, const cJSON *options, GError **error) {
    if (options && !cJSON_IsArray(options))
        return error_set(error, "regex.opt: must be a list");
    const cJSON *option = NULL;
    cJSON_ArrayForEach (option, options)
        if (!read_form(reader, option, error))
            return false;
    return true;
}

static bool read_capture(const KnowledgeReader *reader, const cJSON *value, GError **error) {
    CatalogEntry *entry = reader->entry;
    Regex *regex = read_regex(reader, value, error);
    if (!regex)
        return false;
    if (entry->capture)
        return true;
    if (regex_has_group(regex, "complement") || regex_has_group(regex, "error_code")) {
        g_autofree char *prefix = g_strconcat(entry->fault.code, "_", NULL);
        entry_set_add_family(reader->set, entry, span_of(prefix));
    }
    entry->capture = regex;
    return true;
}

static bool read_rules(const KnowledgeReader *reader, const cJSON *rules, GError **error) {
    if (rules && !cJSON_IsArray(rules))
        return error_set(error, "rule: must be a list");
    const cJSON *rule = NULL;
    cJSON_ArrayForEach (rule, rules) {
        const char *effect = json_string(rule, "dst_code", ""), *expression = json_string(rule, "expression", "");
        if (!*effect)
            return error_set(error, "rule: each needs a dst_code");
        if (*expression && !expression_is_valid(expression))
            return error_set(error, "rule: the expression for %.50s cannot be read", effect);
        CatalogLink link = {entry_set_string(reader->set, span_of(effect)),
                            *expression ? entry_set_string(reader->set, span_of(expression)) : NULL};
        g_array_append_val(reader->entry->links, link);
    }
    return true;
}

static bool read_entity(KnowledgeReader *reader, const cJSON *entity, GError **error) {
    const cJSON *attribute = json_get(entity, "attribute"), *capture = json_get(entity, "attr_regex");
    const cJSON *forms = json_get(entity, "regex");
    if (!cJSON_IsObject(attribute))
        return error_set(error, "attribute: must be an object");
    if (!read_sources(reader, entity, error))
        return false;
    reader->entry = reader->origin == FAULT_FOREIGN ? g_hash_table_lookup(reader->set->by_code, entity->string) : NULL;
    if (reader->entry) {
        reader->entry->shared = true;
    } else {
        reader->entry = entry_set_add(reader->set, span_of(entity->string), reader->origin);
        read_attribute(reader, attribute);
    }
    return read_form(reader, forms, error) && read_options(reader, json_get(forms, "opt"), error) &&
           (!capture || read_capture(reader, capture, error)) && read_rules(reader, json_get(entity, "rule"), error);
}

bool knowledge_read(EntrySet *set, const cJSON *document, FaultOrigin origin, GError **error) {
    const cJSON *entities = json_get(document, KNOWLEDGE_KEY), *entity = NULL;
    if (!cJSON_IsObject(entities))
        return error_set(error, "expected an object under the key \"%s\"", KNOWLEDGE_KEY);
    cJSON_ArrayForEach (entity, entities) {
        if (!read_entity(&(KnowledgeReader){.set = set, .origin = origin}, entity, error)) {
            g_prefix_error(error, "%.50s: ", entity->string);
            return false;
        }
    }
    return true;
}
