#include "common/event_json.h"

#include "common/walltime.h"

void json_add_utc(cJSON *object, const char *key, int64_t time_us) {
    g_autofree char *text = time_us ? g_strconcat(walltime_format(time_us, 'T').text, "Z", NULL) : NULL;
    json_add_text(object, key, text);
}

int64_t json_utc(const cJSON *object, const char *key) {
    return walltime_parse(span_of(json_string(object, key, "")), NULL);
}

static void add_fields(cJSON *object, const ProtobufCMessage *message);

static cJSON *wide_number(const ProtobufCFieldDescriptor *field, const void *at) {
    g_autofree char *text = field->type == PROTOBUF_C_TYPE_UINT64 || field->type == PROTOBUF_C_TYPE_FIXED64
                                ? g_strdup_printf("%" G_GUINT64_FORMAT, *(const uint64_t *)at)
                                : g_strdup_printf("%" G_GINT64_FORMAT, *(const int64_t *)at);
    return cJSON_CreateString(text);
}

static cJSON *enum_name(const ProtobufCFieldDescriptor *field, int number) {
    const ProtobufCEnumValue *value = protobuf_c_enum_descriptor_get_value(field->descriptor, number);
    return value ? cJSON_CreateString(value->name) : cJSON_CreateNumber(number);
}

static cJSON *nested(const ProtobufCMessage *message) {
    cJSON *object = cJSON_CreateObject();
    add_fields(object, message);
    return object;
}

// Converts the value at `*at` and steps past it.
static cJSON *next_value(const ProtobufCFieldDescriptor *field, const char **at) {
#define TAKE(type) (*(type const *)(const void *)((*at += sizeof(type)) - sizeof(type)))
    switch (field->type) {
    case PROTOBUF_C_TYPE_INT32:
    case PROTOBUF_C_TYPE_SINT32:
    case PROTOBUF_C_TYPE_SFIXED32:
        return cJSON_CreateNumber(TAKE(int32_t));
    case PROTOBUF_C_TYPE_UINT32:
    case PROTOBUF_C_TYPE_FIXED32:
        return cJSON_CreateNumber(TAKE(uint32_t));
    case PROTOBUF_C_TYPE_FLOAT:
        return cJSON_CreateNumber(TAKE(float));
    case PROTOBUF_C_TYPE_DOUBLE:
        return cJSON_CreateNumber(TAKE(double));
    case PROTOBUF_C_TYPE_BOOL:
        return cJSON_CreateBool(TAKE(protobuf_c_boolean));
    case PROTOBUF_C_TYPE_ENUM:
        return enum_name(field, TAKE(int));
    case PROTOBUF_C_TYPE_STRING:
        return cJSON_CreateString(TAKE(char *));
    case PROTOBUF_C_TYPE_MESSAGE:
        return nested(TAKE(ProtobufCMessage *));
    case PROTOBUF_C_TYPE_BYTES:
        return cJSON_CreateNumber((double)TAKE(ProtobufCBinaryData).len);
    default:
        return wide_number(field, &TAKE(int64_t));
    }
#undef TAKE
}

static bool is_present(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    const void *value = (const char *)message + field->offset;
    const void *quantifier = (const char *)message + field->quantifier_offset;
    if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
        return *(const uint32_t *)quantifier == field->id;
    if (field->label == PROTOBUF_C_LABEL_REPEATED)
        return *(const size_t *)quantifier > 0;
    if (field->type == PROTOBUF_C_TYPE_STRING)
        return *(char *const *)value && **(char *const *)value;
    if (field->type == PROTOBUF_C_TYPE_MESSAGE)
        return *(void *const *)value;
    if (field->label == PROTOBUF_C_LABEL_OPTIONAL)
        return *(const protobuf_c_boolean *)quantifier;
    if (field->default_value && field->type == PROTOBUF_C_TYPE_SINT32)
        return *(const int32_t *)value != -1;
    return !field->default_value || field->type != PROTOBUF_C_TYPE_SINT64 || *(const int64_t *)value != -1;
}

static cJSON *field_value(const ProtobufCMessage *message, const ProtobufCFieldDescriptor *field) {
    const char *at = (const char *)message + field->offset;
    if (field->label != PROTOBUF_C_LABEL_REPEATED)
        return next_value(field, &at);
    cJSON *array = cJSON_CreateArray();
    at = *(const char *const *)(const void *)at;
    for (size_t left = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset); left > 0; left--)
        cJSON_AddItemToArray(array, next_value(field, &at));
    return array;
}

static void add_fields(cJSON *object, const ProtobufCMessage *message) {
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        if (is_present(message, field))
            cJSON_AddItemToObject(object, field->name, field_value(message, field));
    }
}

cJSON *event_to_json(const Fd__Event *event) {
    const ProtobufCFieldDescriptor *fact =
        protobuf_c_message_descriptor_get_field(&fd__event__descriptor, event->fact_case);
    cJSON *object = cJSON_CreateObject();
    cJSON_AddStringToObject(object, "type", fact ? fact->name : "unknown");
    json_add_utc(object, "time", event->time_us);
    add_fields(object, &event->base);
    return object;
}
