#include "aggregator/live/node_check_result.h"

#include "common/each.h"

static const char *const topic_names[] = {
    [TOPIC(HEALTH)] = NC_("word", "health"),     [TOPIC(ECC)] = NC_("word", "ecc"),
    [TOPIC(LINKS)] = NC_("word", "links"),       [TOPIC(OPTICS)] = NC_("word", "optics"),
    [TOPIC(SETTINGS)] = NC_("word", "settings"), [TOPIC(PROCESSES)] = NC_("word", "processes"),
};

static const char *const kind_names[] = {
    [REMARK_NOT_OFFERED] = NC_("word", "not-read"),
    [REMARK_WARNING] = NC_("word", "warning"),
    [REMARK_UNREAD] = NC_("word", "not-read"),
    [REMARK_FAULT] = NC_("word", "fault"),
};

// The first of the gravest among those of a topic (0: of any), and how many are as grave.
typedef struct {
    const CheckRemark *first;
    unsigned count;
} GravestRemarks;

static GravestRemarks find_gravest(const GArray *remarks, CheckTopic topic) {
    GravestRemarks gravest = {0};
    for (CheckTopic each = TOPIC(HEALTH); each <= TOPIC(PROCESSES); each++) {
        EACH_IN_ARRAY (const CheckRemark, remark, !topic || each == topic ? remarks : NULL) {
            if (remark->topic == each && (!gravest.first || remark->kind > gravest.first->kind))
                gravest = (GravestRemarks){remark, 0};
            gravest.count += remark->topic == each && remark->kind == gravest.first->kind;
        }
    }
    return gravest;
}

static const char *placed_text(Pool *pool, const CheckRemark *remark) {
    return remark->device < 0 ? remark->text : phrase(pool, "device-%d: %s", remark->device, remark->text);
}

static const char *counted(Pool *pool, const char *text, unsigned count) {
    return count > 1 ? phrase(pool, "%s (and %u more)", text, count - 1) : text;
}

static void add_remark(cJSON *list, Pool *pool, const CheckRemark *remark) {
    cJSON *json = json_append_object(list);
    cJSON_AddStringToObject(json, "status", kind_names[remark->kind]);
    json_add_id(json, "device", remark->device);
    json_add_id(json, "pid", remark->pid);
    json_add_nullable(json, "code", remark->code);
    json_add_phrase(json, "summary", pool, placed_text(pool, remark));
    json_add_phrase(json, "advice", pool, remark->advice);
}

static void add_topic(cJSON *checks, Pool *pool, CheckTopic topic, const GArray *remarks, unsigned read) {
    GravestRemarks gravest = find_gravest(remarks, topic);
    const CheckRemark *first = gravest.first;
    // What no device offers is not said of one.
    bool is_absent = first && first->kind == REMARK_NOT_OFFERED && !read;
    cJSON *json = json_append_object(checks);
    cJSON_AddStringToObject(json, "topic", topic_names[topic]);
    cJSON_AddStringToObject(json, "status", first ? kind_names[first->kind] : NC_("word", "ok"));
    json_add_phrase(json, "summary", pool,
                    !first      ? NULL
                    : is_absent ? first->text
                                : counted(pool, placed_text(pool, first), gravest.count));
    cJSON_AddNumberToObject(json, "devices_read", read);
    cJSON *list = cJSON_AddArrayToObject(json, "findings");
    for (int kind = REMARK_FAULT; kind >= REMARK_NOT_OFFERED; kind--)
        EACH_IN_ARRAY (const CheckRemark, remark, remarks)
            if (remark->topic == topic && (int)remark->kind == kind)
                add_remark(list, pool, remark);
}

static cJSON *result_new(const char *node, const char *result, const Pool *pool, const char *summary) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "node", node);
    cJSON_AddStringToObject(json, "result", result);
    json_add_phrase(json, "summary", pool, summary);
    cJSON_AddArrayToObject(json, "checks");
    return json;
}

cJSON *check_result_unchecked(const char *node, const Pool *pool, const char *reason) {
    return result_new(node, NC_("word", "unchecked"), pool, reason);
}

cJSON *check_result_new(const char *node, Pool *pool, const GArray *remarks, const unsigned *read) {
    GravestRemarks gravest = find_gravest(remarks, 0);
    RemarkKind kind = gravest.first ? gravest.first->kind : REMARK_NOT_OFFERED;
    const char *text = gravest.first ? counted(pool, placed_text(pool, gravest.first), gravest.count) : NULL;
    cJSON *json = kind == REMARK_FAULT    ? result_new(node, NC_("word", "fault"), pool, text)
                  : kind == REMARK_UNREAD ? check_result_unchecked(node, pool, text)
                  : kind == REMARK_WARNING
                      ? result_new(node, NC_("word", "passed"), pool, phrase(pool, "no fault, but %s", text))
                      : result_new(node, NC_("word", "passed"), pool, N_("no fault was found"));
    for (CheckTopic topic = TOPIC(HEALTH); topic <= TOPIC(PROCESSES); topic++)
        add_topic(cJSON_GetObjectItem(json, "checks"), pool, topic, remarks, read[topic]);
    return json;
}
