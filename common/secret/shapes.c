#include "common/secret/shapes.h"

#include "common/secret/clues.h"
#include "common/secret/words.h"

enum { CUT_TOKEN_BYTES = 4, KEY_ID_BYTES = 16, PORT_DIGITS = 5 };

// Whether the line may have been cut just before `rest`.
static bool is_cut(Span rest) {
    return !rest.len || rest.at[0] == '\n' || span_starts(rest, "...") || span_starts(rest, "\uFFFD");
}

typedef struct {
    const char *prefix;
    const char *others; // in its body, beside letters and digits
    size_t run;         // a whole one has so many letters and digits in a row
} TokenShape;

// A prefix that no word begins with needs no long run.
static const TokenShape tokens[] = {
    {"AKIA", "*", 16},     {"ASIA", "*", 16},      {"AIzaSy", "*_-", 1},     {"dckr_pat_", "*_-", 1},
    {"eyJ", "*_-.", 12},   {"ghp_", "*", 4},       {"gho_", "*", 4},         {"ghu_", "*", 4},
    {"ghs_", "*", 4},      {"ghr_", "*", 4},       {"github_pat_", "*_", 8}, {"glpat-", "*_-.", 1},
    {"glrt-", "*_-.", 1},  {"gldt-", "*_-", 1},    {"glptt-", "*_-", 1},     {"gsk_", "*", 20},
    {"hf_", "*", 20},      {"hvs.", "*_-", 16},    {"LTAI", "*", 12},        {"npm_", "*", 30},
    {"nvapi-", "*_-", 12}, {"pypi-AgE", "*_-", 1}, {"sk-proj-", "*_-", 1},   {"sk-ant-", "*_-", 1},
    {"sk-", "*_-", 16},    {"sk_live_", "*", 1},   {"wandb_v1_", "*_", 12},  {"xoxb-", "*-", 1},
    {"xoxp-", "*-", 1},    {"xoxa-", "*-", 1},     {"xoxr-", "*-", 1},       {"xoxs-", "*-", 1},
    {"xapp-", "*-", 10},   {"ya29.", "*_-.", 8},
};

// For each first letter, the second letters that some prefix has, as bits.
static uint32_t second_letters[32];

__attribute__((constructor)) static void index_tokens(void) {
    for (size_t i = 0; i < G_N_ELEMENTS(tokens); i++) {
        second_letters[tokens[i].prefix[0] & 31] |= 1u << (tokens[i].prefix[1] & 31);
        secret_add_clue(tokens[i].prefix);
    }
}

static size_t longest_run(Span body) {
    size_t longest = 0;
    for (size_t run; body.len; body = span_skip(body, run + 1)) {
        run = secret_run(body, "*");
        longest = MAX(longest, run);
    }
    return longest;
}

// Unlike the rest of `hf_config` or `hf_Llama3`.
static bool is_random(Span body) {
    size_t changes = 0;
    for (size_t i = 1; i < body.len; i++)
        changes += g_ascii_isdigit(body.at[i]) != g_ascii_isdigit(body.at[i - 1]) ||
                   g_ascii_isupper(body.at[i]) != g_ascii_isupper(body.at[i - 1]);
    return body.len >= CUT_TOKEN_BYTES && changes > 2 && changes * 4 > body.len;
}

static bool is_token_body(const TokenShape *shape, Span rest) {
    Span head = {rest.at, secret_run((Span){rest.at, MIN(rest.len, SECRET_JUDGED_BYTES)}, shape->others)};
    if (!head.at || !head.len || secret_is_masked(head))
        return false;
    // A line that was wrapped inside a token is masked before it is joined again.
    bool is_resumed = span_starts(head, "*");
    if (is_resumed || longest_run(head) >= shape->run)
        return secret_run(span_skip(head, is_resumed ? 3 : 0), "_-") > 0;
    Span word = {head.at, secret_run(head, "")};
    bool is_key_id = g_ascii_isupper(rest.at[-1]) && word.len >= CUT_TOKEN_BYTES;
    return is_cut(span_skip(rest, word.len)) && (is_key_id || is_random(word));
}

// Any letter case will do, since the words by which jobs are searched are stored in lower case.
Span secret_find_token(Span text) {
    if (text.len < CUT_TOKEN_BYTES || !(second_letters[text.at[0] & 31] >> (text.at[1] & 31) & 1))
        return SPAN_NONE;
    for (const TokenShape *shape = tokens; shape < tokens + G_N_ELEMENTS(tokens); shape++) {
        if ((shape->prefix[0] | ' ') != (text.at[0] | ' '))
            continue;
        size_t len = strlen(shape->prefix);
        if (text.len <= len || g_ascii_strncasecmp(text.at, shape->prefix, len))
            continue;
        Span body = span_skip(text, len);
        if (!is_token_body(shape, body))
            return SPAN_NONE;
        body.len = secret_run(body, shape->others);
        while (body.at[body.len - 1] == '.' && body.len > 1)
            body.len--;
        return body;
    }
    return SPAN_NONE;
}

// Stops at the next URL, so that no byte is looked at for two of them.
static Span rest_of_url(Span rest) {
    size_t len = 0;
    while (len < rest.len && (unsigned char)rest.at[len] > ' ' && !secret_is_one_of(rest.at[len], "\"'`") &&
           !span_starts(span_skip(rest, len), "://") && !span_starts(span_skip(rest, len), ":\\/"))
        len++;
    return (Span){rest.at, len};
}

static bool starts_with_port(Span text) {
    size_t digits = 0;
    while (g_ascii_isdigit(secret_byte(text, digits)))
        digits++;
    char next = secret_byte(text, digits);
    return digits && digits <= PORT_DIGITS && (!next || secret_is_one_of(next, "/?,;.:)]}>\\") || next & 0x80);
}

// A password may hold both '/' and '@': the host follows the last '@' before the slash that follows the first.
static Span until_host(Span text) {
    Span first = span_before(text, "@");
    if (!first.at || span_starts(span_skip(text, first.len), "@sha256:"))
        return SPAN_NONE;
    Span host = span_until(span_skip(text, first.len), "/?,");
    return (Span){text.at, (size_t)((const char *)memrchr(host.at, '@', host.len) - text.at)};
}

static Span cut_password(Span scheme, Span user, Span password, Span after) {
    bool is_host = secret_is_listed(scheme, "tcp udp docker file") || (span_has(user, ".") && !span_has(user, "@")) ||
                   secret_is_listed(password, "port");
    if (span_has(password, "..."))
        return is_host ? SPAN_NONE : span_before(password, "...");
    return is_cut(after) && !is_host ? password : SPAN_NONE;
}

// Unlike a host's name, which is hardly ever written with a capital inside.
static bool is_generated(Span word) {
    return secret_run(word, "_") == word.len && span_until(span_skip(word, 1), G_CSET_A_2_Z).len + 1 < word.len;
}

// A token in place of user and password.
static Span lone_token(Span user, Span after) {
    Span token = span_before(user, "@");
    if (token.at)
        return token.len >= KEY_ID_BYTES && !span_has(token, ".") && secret_fits(SECRET_NAME_DOUBTFUL, token)
                   ? token
                   : SPAN_NONE;
    return is_cut(after) && is_generated(user) && is_random(user) ? user : SPAN_NONE;
}

Span secret_find_login(Span scheme, Span rest) {
    Span url = rest_of_url(rest), user = span_until(url, ":/[?");
    if (secret_byte(url, user.len) != ':')
        return lone_token(user, span_skip(rest, user.len));
    Span tail = span_skip(url, user.len + 1), password = until_host(tail);
    bool is_key_id = user.len >= KEY_ID_BYTES && is_generated(user);
    if (starts_with_port(tail) && !is_key_id)
        return SPAN_NONE;
    // In ssh://git@host:group/project there is no password.
    if (!password.at && !span_has(user, "@"))
        password = cut_password(scheme, user, tail, span_skip(rest, url.len));
    if (is_key_id && password.at)
        return (Span){user.at, user.len + 1 + password.len};
    return secret_fits(SECRET_NAME_CERTAIN, password) ? password : SPAN_NONE;
}

Span secret_find_webhook(Span path) {
    static const char *const routes[] = {
        "hooks.slack.com/services/",
        "hooks.slack.com/workflows/",
        "hooks.slack.com/triggers/",
        "/open-apis/bot/v2/hook/",
        "/api/webhooks/",
        "/webhookb2/",
        "api.telegram.org/bot",
    };
    Span host = {path.at, secret_run(path, ".-")};
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++) {
        Span from = routes[i][0] == '/' ? span_skip(path, host.len) : path;
        if (!span_starts(from, routes[i]))
            continue;
        Span key = span_skip(from, strlen(routes[i]));
        key.len = secret_run(key, "/_-@:");
        return key.len ? key : SPAN_NONE;
    }
    return SPAN_NONE;
}

#define BASE_64 "+/="

// The lines of a key whose first line was not quoted.
static Span body_before(Span before) {
    size_t start = before.len;
    while (start && (g_ascii_isalnum(before.at[start - 1]) || secret_is_one_of(before.at[start - 1], BASE_64 "\\\r\n")))
        start--;
    Span body = span_trim(span_skip(before, start));
    return body.len > strlen("\\r\\n") ? body : SPAN_NONE;
}

// Up to the last line, or as far as the text can be a key's.
static Span body_after(Span rest) {
    size_t len = 0;
    while (!span_starts(span_skip(rest, len), "-----") &&
           secret_run((Span){rest.at + len, MIN(rest.len - len, 1)}, BASE_64 "\\\r\n\t :,-[]"))
        len++;
    Span body = span_trim((Span){rest.at, len});
    return body.len > strlen("\\r\\n") ? body : SPAN_NONE;
}

Span secret_find_private_key(Span before, Span text) {
    Span label =
        span_before((Span){text.at + strlen("-----"), MIN(text.len - strlen("-----"), SECRET_JUDGED_BYTES)}, "-----");
    if (!span_has(label, "PRIVATE KEY"))
        return SPAN_NONE;
    return span_starts(label, "END") ? body_before(before)
                                     : body_after(span_skip(text, label.len + 2 * strlen("-----")));
}
