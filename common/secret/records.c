#include "common/secret/records.h"

#include "common/json.h"
#include "common/secret/mask.h"
#include "common/secret/words.h"

typedef struct {
    bool replaces;            // else the walk only looks
    ProtobufCAllocator *pool; // of the event's strings; NULL for malloc
    bool found;
} SecretWalk;

static char *mask_named(Span name, Span value) {
    return secret_fits(secret_name_kind(name, false), value) && !span_has(value, SECRET_MASK) ? g_strdup(SECRET_MASK)
                                                                                              : secret_mask(value);
}

static char *mask_field(const ProtobufCMessage *message, char *const *field) {
    const Fd__Event *event = (const Fd__Event *)message;
    const Fd__Setting *setting = (const Fd__Setting *)message;
    const Fd__Variable *variable = (const Fd__Variable *)message;
    const Fd__ProcessStart *start = (const Fd__ProcessStart *)message;
    const ProtobufCMessageDescriptor *type = message->descriptor;
    if (type == &fd__setting__descriptor && field == &setting->value)
        return mask_named(span_of(setting->name), span_of(*field));
    if (type == &fd__variable__descriptor && field == &variable->value)
        return mask_named(span_of(variable->name), span_of(*field));
    bool is_path = (type == &fd__event__descriptor && (field == &event->file || field == &event->process)) ||
                   (type == &fd__process_start__descriptor && field == &start->log_root);
    return is_path ? secret_mask_path(span_of(*field)) : secret_mask(span_of(*field));
}

static void walk_string(SecretWalk *walk, const ProtobufCMessage *message, char **field) {
    g_autofree char *masked = *field && **field ? mask_field(message, field) : NULL;
    walk->found |= masked != NULL;
    if (!masked || !walk->replaces)
        return;
    if (walk->pool) {
        size_t size = strlen(masked) + 1;
        *field = memcpy(walk->pool->alloc(walk->pool->allocator_data, size), masked, size);
    } else {
        g_free(*field);
        *field = g_steal_pointer(&masked);
    }
}

// By the schema, so that a field that is added later is masked too.
static void walk_message(SecretWalk *walk, ProtobufCMessage *message) {
    const ProtobufCFieldDescriptor *fields = message->descriptor->fields;
    for (const ProtobufCFieldDescriptor *field = fields; field < fields + message->descriptor->n_fields; field++) {
        if ((field->type != PROTOBUF_C_TYPE_STRING && field->type != PROTOBUF_C_TYPE_MESSAGE) ||
            (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF &&
             G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) != field->id))
            continue;
        bool is_list = field->label == PROTOBUF_C_LABEL_REPEATED;
        size_t count = is_list ? G_STRUCT_MEMBER(size_t, message, field->quantifier_offset) : 1;
        void *values =
            is_list ? G_STRUCT_MEMBER(void *, message, field->offset) : G_STRUCT_MEMBER_P(message, field->offset);
        for (size_t i = 0; i < count; i++) {
            if (field->type == PROTOBUF_C_TYPE_STRING)
                walk_string(walk, message, (char **)values + i);
            else if (((ProtobufCMessage **)values)[i])
                walk_message(walk, ((ProtobufCMessage **)values)[i]);
        }
    }
}

Fd__Event *secret_mask_event(const Fd__Event *event) {
    SecretWalk look = {0};
    walk_message(&look, (ProtobufCMessage *)&event->base);
    if (!look.found)
        return NULL;
    Fd__Event *copy = event_copy(event);
    walk_message(&(SecretWalk){.replaces = true}, &copy->base);
    return copy;
}

const Fd__Event *secret_unpack_event(ProtobufCAllocator *pool, ProtobufCBinaryData bytes) {
    Fd__Event *event = fd__event__unpack(pool, bytes.len, bytes.data);
    if (event)
        walk_message(&(SecretWalk){.replaces = true, .pool = pool}, &event->base);
    return event;
}

// The next string with its quotes, or SPAN_NONE.
static Span next_literal(Span json) {
    const char *start = json.len ? memchr(json.at, '"', json.len) : NULL, *end = json.at + json.len;
    for (size_t i = 1; start && i < (size_t)(end - start); i += 1 + (start[i] == '\\'))
        if (start[i] == '"')
            return (Span){start, i + 1};
    return SPAN_NONE;
}

static Span inside_quotes(Span literal) {
    return literal.at ? (Span){literal.at + 1, literal.len - 2} : SPAN_NONE;
}

// A new literal, or NULL if it has no secret. `key` is that of its member, if it is one.
static char *mask_literal(Span key, Span literal) {
    g_autoptr(cJSON) decoded = memchr(literal.at, '\\', literal.len) ? json_parse(literal, NULL) : NULL;
    g_autofree char *masked =
        mask_named(inside_quotes(key), decoded ? span_of(decoded->valuestring) : inside_quotes(literal));
    g_autoptr(cJSON) string = masked ? cJSON_CreateStringReference(masked) : NULL;
    return string ? cJSON_PrintUnformatted(string) : NULL;
}

char *secret_mask_json(Span json) {
    GString *masked = NULL;
    const char *copied = json.at;
    Span rest = json;
    for (Span previous = SPAN_NONE, literal; (literal = next_literal(rest)).at; previous = literal) {
        Span between = {rest.at, (size_t)(literal.at - rest.at)};
        g_autofree char *hidden = mask_literal(span_is(span_trim(between), ":") ? previous : SPAN_NONE, literal);
        rest = span_skip(rest, between.len + literal.len);
        if (!hidden)
            continue;
        masked = masked ?: g_string_sized_new(json.len);
        g_string_append(g_string_append_len(masked, copied, literal.at - copied), hidden);
        copied = rest.at;
    }
    return masked ? g_string_free(g_string_append_len(masked, copied, json.at + json.len - copied), FALSE) : NULL;
}
