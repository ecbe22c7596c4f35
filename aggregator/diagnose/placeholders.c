#include "aggregator/diagnose/placeholders.h"

#include <string.h>

static bool is_word_character(char letter) {
    return g_ascii_isalnum(letter) || letter == '_';
}

// Replaces whole words only, and returns whether there was one.
static bool put_text(GString *text, const char *placeholder, const char *value) {
    size_t len = strlen(placeholder);
    bool was_put = false;
    for (const char *at = text->str; value && (at = strstr(at, placeholder));) {
        gssize from = at - text->str;
        bool is_whole = (!from || !is_word_character(at[-1])) && !is_word_character(at[len]);
        if (is_whole)
            g_string_insert(g_string_erase(text, from, (gssize)len), from, value);
        at = text->str + from + (is_whole ? strlen(value) : len);
        was_put |= is_whole;
    }
    return was_put;
}

static bool put_id(GString *text, const char *placeholder, int id) {
    g_autofree char *value = id >= 0 ? g_strdup_printf("%d", id) : NULL;
    return put_text(text, placeholder, value);
}

// These come from a log, and go into a command.
static void put_captured(GString *text, GHashTable *captured) {
    static const struct {
        const char *placeholder, *attribute;
    } values[] = {{"PEER_IP", "peer_ip"}, {"BUS_ID", "bus_id"}, {"INTERFACE", "interface"}, {"JOB", "job_name"}};
    for (size_t i = 0; captured && i < G_N_ELEMENTS(values); i++) {
        const char *value = g_hash_table_lookup(captured, values[i].attribute);
        if (value && g_ascii_isalnum(*value) && !value[strspn(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._:-")])
            put_text(text, values[i].placeholder, value);
    }
}

typedef struct {
    bool card, any;
} IdsPut;

// Most servers have one chip on a card, whose id is then the device's.
static IdsPut put_values(GString *text, AdviceSubject subject) {
    Span ids = span_of(subject.card_and_chip);
    bool card = put_id(text, "CARD", ids.at ? span_id(ids) : subject.device);
    bool chip = put_id(text, "CHIP", ids.at ? span_id(span_after(ids, " ")) : MIN(subject.device, 0));
    bool device = put_id(text, "DEVICE", subject.device), pid = put_id(text, "PID", subject.pid);
    put_captured(text, subject.captured);
    return (IdsPut){card, card || chip || device || pid};
}

// One that tells only of the node on which it runs.
static bool has_node_command(const char *advice) {
    static const char *const starts[] = {"`npu-smi", "`dmesg", "`msnpureport", "`ipmitool",   "`lspci",      "`ss ",
                                         "`free",    "`df ",   "`ethtool",     "`journalctl", "`coredumpctl"};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (strstr(advice, starts[i]))
            return !strstr(advice, "`hccn_tool") && !strstr(advice, " node");
    return false;
}

const char *placeholders_fill(Pool *pool, const char *advice, AdviceSubject subject) {
    g_autoptr(GString) english = g_string_new(advice), chinese = g_string_new(phrase_chinese(pool, advice));
    IdsPut put = put_values(english, subject);
    put_values(chinese, subject);
    const char *text = phrase_pair(pool, english->str, chinese->str);
    if ((put.any || has_node_command(advice)) && subject.node && !strstr(advice, subject.node))
        text = phrase(pool, "On %s: %s", subject.node, text);
    if (put.card && !subject.card_and_chip)
        text = phrase(pool, "%s If its cards have two chips, take the ids from `npu-smi info -m`.", text);
    return text;
}
