#include "common/catalog/npu_event.h"

#include "common/catalog/entry.h"

#define IS "\\s*[=:]\\s*"
#define ID_KEY_END "[ _-]?(?:id|codes?)[\\s=:\\[(\"']+(?:0x)?"
#define NUMBER "(?P<value>0x[0-9a-f]{1,3}|\\d{1,4})\\b"
// They may follow their number in brackets, and end before the next key.
#define WORDS "(?:0x[0-9a-f]+\\s*\\[|\")?(?P<value>[a-z][^\\n]{0,150}?)[. ]{0,3}(?:[\\];\"\\n]|,\\s*[a-z_ ]{1,30}=|$)"

// An id is, from its top: the side that raised it, two spare bits, the node type, the sensor type and the state.
enum { NODE_TYPE_SHIFT = 17, SENSOR_TYPE_SHIFT = 9 };
#define RAISED_ON_DEVICE 0x80000000U

// The pattern's group named `value`; NULL if the text lacks it.
static char *field_value(Regex *field, Span text) {
    g_autoptr(GHashTable) groups = pattern_capture(field, text);
    return groups ? g_strdup(g_hash_table_lookup(groups, "value")) : NULL;
}

// -1 if the text lacks it.
static int64_t field_number(Regex *field, Span text, unsigned base) {
    g_autofree char *digits = field_value(field, text);
    return digits ? g_ascii_strtoll(digits, NULL, base) : -1;
}

static const char *const severities[] = {"notice", "minor", "major", "critical"};
static const char *const assertions[] = {"recovered", "raised", "one-off"};

const char *npu_severity_name(int severity) {
    return severity >= 0 && severity < (int)G_N_ELEMENTS(severities) ? severities[severity] : NULL;
}

const char *npu_assertion_name(int assertion) {
    return assertion >= 0 && assertion < (int)G_N_ELEMENTS(assertions) ? assertions[assertion] : NULL;
}

static bool is_word(Span text, const char *word) {
    return text.len == strlen(word) && g_ascii_strncasecmp(text.at, word, text.len) == 0;
}

NpuSeverity npu_severity_from_text(Span text) {
    static const char *const numbers[] = {"0", "1", "2", "3"}, *const healths[] = {"OK", "Warning", "Alarm",
                                                                                   "Critical"};
    for (NpuSeverity severity = SEVERITY_NOTICE; severity <= SEVERITY_CRITICAL; severity++)
        if (is_word(text, severities[severity]) || is_word(text, numbers[severity]) || is_word(text, healths[severity]))
            return severity;
    return SEVERITY_UNKNOWN;
}

char *npu_event_code(uint32_t id) {
    return g_strdup_printf(NPU_EVENT_PREFIX "%08X", id);
}

// The older chips' codes start with other digits. A listed one is known, and no other is taken for an event.
static bool read_id(Span line, NpuEvent *event) {
    static Regex event_key = {.source = "(?i)(?:event|fault|alarm)" ID_KEY_END "(?P<value>[48][0-9a-f]{7})\\b"};
    static Regex error_key = {.source = "(?i)(?:event|fault|err(?:or)?)" ID_KEY_END "(?P<value>[0-9a-f]{8})\\b"};
    int64_t id = field_number(&event_key, line, 16);
    event->under_error_key = id < 0;
    id = id < 0 ? field_number(&error_key, line, 16) : id;
    event->id = (uint32_t)id;
    return id >= 0;
}

static bool read_id_parts(Span line, NpuEvent *event) {
    static Regex node_key = {.source = "(?i)node[ _]type" IS NUMBER};
    static Regex sensor_key = {.source = "(?i)sensor[ _]type" IS NUMBER};
    static Regex state_key = {.source = "(?i)\\bevent(?:[ _]state)?" IS NUMBER};
    int64_t node = field_number(&node_key, line, 0), sensor = field_number(&sensor_key, line, 0);
    int64_t state = field_number(&state_key, line, 0);
    if (node < 0 || sensor < 0 || state < 0)
        return false;
    event->id =
        RAISED_ON_DEVICE | (node & 0x7ff) << NODE_TYPE_SHIFT | (sensor & 0xff) << SENSOR_TYPE_SHIFT | (state & 0x1ff);
    event->under_error_key = false;
    return true;
}

// The driver prints this both when an event begins and when it ends, so only the "Event Info" line below it can tell.
bool npu_event_continues(Span line) {
    return span_has(line, "Event Process Success");
}

bool npu_event_read(Span line, Span following, NpuEvent *event) {
    static Regex severity_key = {.source = "(?i)severity" IS "(?:0x)?(?P<value>\\w+)"};
    static Regex assertion_key = {.source = "(?i)assertion" IS "(?:0x)?(?P<value>[0-2])\\b"};
    static Regex device_key = {.source = "(?i)\\b(?:dev(?:ice)?|phy)[ _]?id" IS "(?P<value>\\d{1,4})\\b"};
    if (!read_id(line, event) && !read_id_parts(line, event))
        return false;
    Span next = span_until(following, "\n");
    Span details = npu_event_continues(line) && span_has(next, "Event Info.") ? next : line;
    g_autofree char *severity = field_value(&severity_key, details);
    event->severity = npu_severity_from_text(span_of(severity));
    event->assertion = span_has(line, "delete an event succ") ? ASSERTION_RECOVERED
                                                              : (NpuAssertion)field_number(&assertion_key, details, 10);
    event->device = (int)field_number(&device_key, line, 10);
    return true;
}

// "node type=HBM, ..., event state=Parity." and "node_type=0x70[HBM]; ...; event_type=0x2[Parity. ];"
char *npu_event_words(Span text) {
    static Regex part_key = {.source = "(?i)node[ _]type" IS WORDS};
    static Regex state_key = {.source = "(?i)event[ _](?:state|type)" IS WORDS};
    g_autofree char *part = field_value(&part_key, text), *state = field_value(&state_key, text);
    return state ? g_strconcat(part ?: "", part ? ", " : "", state, NULL) : NULL;
}
