#include "common/catalog/expression.h"

#include <string.h>

#include "common/order.h"

enum { MAX_DEPTH = 32 };

typedef struct {
    Span rest;
    Span token; // empty at the end
    CatalogEvent cause, effect;
    bool failed;
} ExpressionParser;

static size_t token_length(Span text) {
    static const char *const symbols[] = {"&&", "||", "==", "!=", "<=", ">=", "=", "<", ">", "!", "(", ")"};
    for (size_t i = 0; i < G_N_ELEMENTS(symbols); i++)
        if (span_starts(text, symbols[i]))
            return strlen(symbols[i]);
    if (span_starts(text, "'") || span_starts(text, "\"")) {
        Span quoted = span_before(span_skip(text, 1), (const char[]){text.at[0], '\0'});
        return quoted.at ? quoted.len + 2 : 0;
    }
    return strcspn(text.at, " \t\r\n&|=!<>()'\"");
}

static Span take(ExpressionParser *parser) {
    Span taken = parser->token;
    parser->rest = span_trim(parser->rest);
    parser->token = (Span){parser->rest.at, token_length(parser->rest)};
    parser->failed |= parser->rest.len && !parser->token.len;
    parser->rest = span_skip(parser->rest, parser->token.len);
    return taken;
}

static bool take_if(ExpressionParser *parser, const char *token) {
    return span_is(parser->token, token) && take(parser).at;
}

static char *attribute(CatalogEvent event, Span name) {
    g_autofree char *key = g_strndup(name.at, name.len);
    if (g_str_equal(key, "event_code"))
        return g_strdup(event.code);
    return event.attributes ? g_strdup(g_hash_table_lookup(event.attributes, key)) : NULL;
}

static char *take_operand(ExpressionParser *parser) {
    Span token = take(parser);
    if (!token.len || strchr("&|=!<>()", token.at[0])) {
        parser->failed = true;
        return NULL;
    }
    if (span_starts(token, "src."))
        return attribute(parser->cause, span_after(token, "."));
    if (span_starts(token, "dest."))
        return attribute(parser->effect, span_after(token, "."));
    return strchr("'\"", token.at[0]) ? g_strndup(token.at + 1, token.len - 2) : g_strndup(token.at, token.len);
}

// By value if both are numbers, else as text.
static int order(const char *left, const char *right) {
    char *left_end = NULL, *right_end = NULL;
    double a = g_ascii_strtod(left, &left_end), b = g_ascii_strtod(right, &right_end);
    if (*left && *right && !*left_end && !*right_end)
        return ORDER(a, b);
    return strcmp(left, right);
}

static bool take_comparison(ExpressionParser *parser) {
    g_autofree char *left_value = take_operand(parser);
    bool negated = take_if(parser, "!");
    Span name = take(parser);
    g_autofree char *right_value = take_operand(parser);
    const char *left = left_value ? left_value : "", *right = right_value ? right_value : "";
    int sign = order(left, right);
    const struct {
        const char *name;
        bool holds;
    } operators[] = {
        {"==", sign == 0},
        {"=", sign == 0},
        {"!=", sign != 0},
        {"<", sign < 0},
        {"<=", sign <= 0},
        {">", sign > 0},
        {">=", sign >= 0},
        {"contains", strstr(left, right) != NULL},
        {"in", strstr(right, left) != NULL},
        {"out", strstr(right, left) == NULL},
        {"startwith", g_str_has_prefix(left, right)},
        {"endwith", g_str_has_suffix(left, right)},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(operators); i++)
        if (span_is(name, operators[i].name))
            return left_value && right_value && operators[i].holds != negated;
    parser->failed = true;
    return false;
}

// One level of brackets: its value so far, and how the next term joins it.
typedef struct {
    bool value, either, negated;
} BracketLevel;

static void join(BracketLevel *level, bool term) {
    term ^= level->negated;
    level->value = level->either ? level->value || term : level->value && term;
    level->negated = false;
}

static bool evaluate(ExpressionParser *parser) {
    BracketLevel levels[MAX_DEPTH] = {{.value = true}};
    size_t depth = 0;
    take(parser);
    while (!parser->failed) {
        if (take_if(parser, "!")) {
            levels[depth].negated = !levels[depth].negated;
        } else if (depth + 1 < MAX_DEPTH && take_if(parser, "(")) {
            levels[++depth] = (BracketLevel){.value = true};
        } else {
            join(&levels[depth], take_comparison(parser));
            for (; depth && take_if(parser, ")"); depth--)
                join(&levels[depth - 1], levels[depth].value);
            levels[depth].either = take_if(parser, "||") || take_if(parser, "or");
            if (!levels[depth].either && !take_if(parser, "&&") && !take_if(parser, "and"))
                break;
        }
    }
    parser->failed |= depth || parser->token.len;
    return !parser->failed && levels[0].value;
}

bool expression_is_valid(const char *text) {
    ExpressionParser parser = {.rest = span_of(text)};
    evaluate(&parser);
    return !parser.failed;
}

bool expression_holds(const char *text, CatalogEvent cause, CatalogEvent effect) {
    return evaluate(&(ExpressionParser){.rest = span_of(text), .cause = cause, .effect = effect});
}
