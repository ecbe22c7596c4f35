#include "agent/parse/text/job_info.h"

#include <arpa/inet.h>
#include <string.h>

#include "agent/parse/plog/scan.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/regex.h"
#include "common/settings.h"
#include "common/text.h"

// "PyTorch version: 2.1.0", "torch==2.1.0", or a row of `pip list`.
#define VERSION_OF(names)                                                                                              \
    "(?i)(?<![\\w/.-])(?:" names ")(?:[ _]version ?[:=]? *|==| {2,})v?(?<value>\\d+\\.\\d[\\w.+-]*\\w|\\d+\\.\\d)"

const char *const job_info_words[] = {
    "ersion",
    "torch==",
    "npu==",
    "torch  ",
    "npu  ",
    "mindspore  ",
    "local link info",
    "localIp is",
    "server_list",
    "Link from",
    "pull kv from",
    "MIE05E01001",
    "] HCCL(",
    "Cluster Exception Location",
    NULL,
};

static struct {
    const char *name;
    const char *keyword;
    Regex regex;
} settings[] = {
    {"pytorch_version", "orch", {.source = VERSION_OF("(?:py)?torch")}},
    {"torch_npu_version", "npu", {.source = VERSION_OF("torch[-_]npu")}},
    {"mindspore_version", "pore", {.source = VERSION_OF("mindspore")}},
    {"cann_version", "CANN", {.source = VERSION_OF("cann")}},
    {"driver_version", "npu-smi", {.source = "npu-smi \\S+ +Version: (?<value>\\d[\\w.]*)"}},
    {SETTING_CONTAINER_IP, "localIp is", {.source = "localIp is (?<value>[\\da-fA-F.:]+)"}},
};

static char *copy_group(const RegexMatch *match, const char *name) {
    return text_clean(regex_group(match, name), LIMIT_KEY_LOG_BYTES);
}

// The IP addresses in a text, each spelt as plog's are.
static GPtrArray *addresses_in(Span text) {
    static Regex candidate = {
        .source = "(?<![\\w.])(?<address>\\d+(?:\\.\\d+){3}|[[:xdigit:]]*:[[:xdigit:]:]*:[[:xdigit:]]+)"};
    GPtrArray *addresses = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(RegexMatch) match = regex_find(&candidate, text);
    for (; match; regex_find_next(&match)) {
        g_autofree char *written = copy_group(match, "address");
        int family = strchr(written, ':') ? AF_INET6 : AF_INET;
        struct in6_addr binary;
        char canonical[INET6_ADDRSTRLEN];
        if (inet_pton(family, written, &binary) == 1)
            g_ptr_array_add(addresses, g_strdup(inet_ntop(family, &binary, canonical, sizeof canonical)));
    }
    return addresses;
}

static void emit_settings(const Excerpt *excerpt, const LogEntry *entry) {
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        g_autoptr(RegexMatch) match =
            span_has(entry->text, settings[i].keyword) ? regex_find(&settings[i].regex, entry->text) : NULL;
        if (!match)
            continue;
        g_autofree char *value = copy_group(match, "value");
        emit_setting_at(excerpt->file->sink, excerpt_event(excerpt, entry), settings[i].name, value);
    }
}

static void emit_link_identity(const Excerpt *excerpt, const LogEntry *entry) {
    static Regex link_info = {
        .source = "local link info:.{0,200}local_device_ip = (?<address>[\\da-fA-F.:]+), "
                  "local_logic_device_id = (?<logical>\\d+), local_physical_device_id = (?<physical>\\d+)",
    };
    g_autoptr(RegexMatch) match = regex_find(&link_info, entry->text);
    if (!match)
        return;
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.step = FD__IDENTITY__STEP__DEVICE;
    identity.logical_device = regex_id(match, "logical");
    g_autoptr(GPtrArray) addresses = addresses_in(regex_group(match, "address"));
    identity.address = addresses->len ? addresses->pdata[0] : identity.address;
    Fd__Event event = excerpt_event(excerpt, entry);
    event.device = regex_id(match, "physical");
    emit_fact(excerpt->file->sink, event, &identity.base);
}

static void emit_kv_link(const Excerpt *excerpt, const LogEntry *entry) {
    static Regex failure = {
        .source = "(?<pull>MIE05E01001A|pull kv from.{0,300}failed)|MIE05E01001B|Link from.{0,300}(?:failed|error)"};
    g_autoptr(RegexMatch) failed = regex_find(&failure, entry->text);
    g_autoptr(GPtrArray) ends = failed ? addresses_in(entry->text) : NULL;
    if (!ends || !ends->len)
        return;
    Fd__KvLink link = FD__KV_LINK__INIT;
    link.pull = regex_group(failed, "pull").at != NULL;
    link.local_address = ends->len > 1 ? ends->pdata[0] : link.local_address;
    link.remote_address = ends->pdata[ends->len > 1];
    Fd__Event event = excerpt_event(excerpt, entry);
    g_autofree char *key_log = event.text = text_clean(entry->text, LIMIT_KEY_LOG_BYTES);
    emit_fact(excerpt->file->sink, event, &link.base);
}

static int compare_strings(const void *a, const void *b) {
    return g_strcmp0(*(const char *const *)a, *(const char *const *)b);
}

// An instance is named after its containers' addresses, in order.
static void emit_instance(const Excerpt *excerpt, const LogEntry *entry, Span server_list) {
    static Regex container = {.source = "container_ip\\\\?[\"']: ?\\\\?[\"'](?<address>[\\da-fA-F.:]+)"};
    g_autoptr(GPtrArray) addresses = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(RegexMatch) match = regex_find(&container, server_list);
    for (; match; regex_find_next(&match))
        g_ptr_array_add(addresses, copy_group(match, "address"));
    if (!addresses->len)
        return;
    g_ptr_array_sort(addresses, compare_strings);
    Fd__Instance instance = FD__INSTANCE__INIT;
    instance.n_container_ips = addresses->len;
    g_ptr_array_add(addresses, NULL);
    instance.container_ips = (char **)addresses->pdata;
    g_autofree char *name = instance.name = g_strjoinv("-", instance.container_ips);
    Fd__Event event = excerpt_event(excerpt, entry);
    event.offset += (uint64_t)(server_list.at - entry->text.at);
    emit_fact(excerpt->file->sink, event, &instance.base);
}

static void emit_instances(const Excerpt *excerpt, const LogEntry *entry) {
    for (Span rest = span_after(entry->text, "server_list"); rest.at; rest = span_after(rest, "server_list")) {
        Span own = span_before(rest, "server_list");
        emit_instance(excerpt, entry, own.at ? own : rest);
    }
}

// Ranks that print their plog, and the reports in which HCCL names the device that the others waited for.
static bool holds_hccl_facts(const TextFile *file, const LogEntry *entry) {
    if (entry->kind == LINE_PLOG)
        return !catalog_ignores(file->catalog, entry->text);
    return span_has(entry->text, "Cluster Exception Location") || span_has(entry->text, "An error CQE occurred") ||
           span_has(entry->text, "group information: [group:[") ||
           (entry->kind == LINE_CANN_CODE && span_has(entry->text, "EI00"));
}

static void emit_hccl_facts(const Excerpt *excerpt, const LogEntry *entry) {
    Fd__Event stamp = excerpt_event(excerpt, entry);
    const LogOrigin *origin = excerpt->file->origin;
    g_autofree char *process = NULL;
    if (!origin->process || stamp.pid != origin->pid)
        stamp.process = process = g_strdup_printf("%d", stamp.pid);
    hccl_parse_line(entry->text, &stamp, excerpt->file->sink);
}

void excerpt_emit_job_info(const Excerpt *excerpt) {
    const SourceTraits *traits = excerpt->file->traits;
    EACH_IN_ARRAY (const LogEntry, entry, excerpt->entries) {
        if (entry->kind == LINE_PLAIN && traits->of_job)
            emit_settings(excerpt, entry);
        if (traits->console && holds_hccl_facts(excerpt->file, entry))
            emit_hccl_facts(excerpt, entry);
        if (traits->inference) {
            emit_link_identity(excerpt, entry);
            emit_kv_link(excerpt, entry);
            emit_instances(excerpt, entry);
        }
    }
}
