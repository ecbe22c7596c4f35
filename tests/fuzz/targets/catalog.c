// The catalogue's files: entities with their link expressions, the blacklist and the config.
#include "tests/fuzz/harness.h"

#include "common/catalog/blacklist.h"
#include "common/catalog/config.h"
#include "common/catalog/expression.h"
#include "common/catalog/knowledge.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autofree char *text = g_strndup((const char *)data, size);
    if (text && expression_is_valid(text))
        expression_holds(text, (CatalogEvent){"CAUSE", NULL}, (CatalogEvent){"EFFECT", NULL});
    g_autoptr(cJSON) document = json_parse((Span){(const char *)data, size}, NULL);
    if (!document)
        return 0;
    g_autoptr(GPtrArray) blacklist = blacklist_read(document, NULL);
    g_autoptr(CatalogConfig) config = catalog_config_new(document, NULL);
    EntrySet *entries = entry_set_new();
    knowledge_read(entries, document, size % 2 ? FAULT_CUSTOM : FAULT_FOREIGN, NULL);
    entry_set_free(entries);
    return 0;
}
