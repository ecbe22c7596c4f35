#include "common/secret/mask.h"

#include "common/secret/clues.h"
#include "common/secret/shapes.h"
#include "common/secret/values.h"

enum { LOGIN_BYTES = 160, LONG_TOKEN_BYTES = 32 };

// Commands that take a secret after a flag whose name does not say so.
typedef struct {
    Span name;
    const char *flags;
    SecretName kind;
    const char *joined_flag; // one that its value follows with no blank, or NULL
} SecretCommand;

#define WORD(text)                                                                                                     \
    { text, sizeof(text) - 1 }

static const SecretCommand commands[] = {
    {WORD("curl"), "-u -U --user --proxy-user", SECRET_NAME_CERTAIN, "-u"},
    {WORD("sshpass"), "-p", SECRET_NAME_CERTAIN, "-p"},
    {WORD("mysql"), "", SECRET_NAME_CERTAIN, "-p"},
    {WORD("mysqldump"), "", SECRET_NAME_CERTAIN, "-p"},
    {WORD("ipmitool"), "-P", SECRET_NAME_CERTAIN, "-P"},
    {WORD("login"), "-p -k", SECRET_NAME_DOUBTFUL, NULL},
    {WORD("obsutil"), "-i -k -t", SECRET_NAME_DOUBTFUL, NULL},
    {WORD("ossutil"), "-i -k -t", SECRET_NAME_DOUBTFUL, NULL},
    {WORD("redis-cli"), "-a", SECRET_NAME_CERTAIN, NULL},
    {WORD("wandb"), "login", SECRET_NAME_DOUBTFUL, NULL},
    {WORD("wandb.login"), "key", SECRET_NAME_DOUBTFUL, NULL},
};

// Password, key and token. Each holds one of the characters in add_clues.
static const struct {
    const char *word;
    SecretName kind;
} chinese_names[] = {
    {"密码", SECRET_NAME_CERTAIN}, {"口令", SECRET_NAME_CERTAIN},  {"密钥", SECRET_NAME_CERTAIN},
    {"秘钥", SECRET_NAME_CERTAIN}, {"令牌", SECRET_NAME_DOUBTFUL},
};

__attribute__((constructor)) static void add_clues(void) {
    static const char *const words[] = {"://", ":\\/\\", "%2F%", "bearer", "-BEGIN", "-END", "密", "钥", "令"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        secret_add_clue(words[i]);
    // The middle of a name is the rarest: "ipmi" and "tool" are on many lines.
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        secret_add_clue(commands[i].name.at + (commands[i].name.len - strlen("curl")) / 2);
}

typedef struct {
    Span text;
    GString *masked;              // NULL until a secret is found
    size_t copied;                // `masked` stands for the text up to here
    Span previous;                // word
    const SecretCommand *command; // the latest on this line, or NULL
} SecretScan;

static size_t offset_of(const SecretScan *scan, const char *at) {
    return (size_t)(at - scan->text.at);
}

static bool hide_quoted(SecretScan *scan, Span secret, Span quote) {
    if (!secret.len)
        return false;
    scan->masked = scan->masked ?: g_string_sized_new(scan->text.len);
    g_string_append_len(scan->masked, scan->text.at + scan->copied,
                        (gssize)(offset_of(scan, secret.at) - scan->copied));
    g_string_append_printf(scan->masked, "%.*s" SECRET_MASK "%.*s", (int)quote.len, quote.at ?: "", (int)quote.len,
                           quote.at ?: "");
    scan->copied = offset_of(scan, secret.at) + secret.len;
    return true;
}

static bool hide(SecretScan *scan, Span secret) {
    return hide_quoted(scan, secret, SPAN_NONE);
}

static bool hide_value(SecretScan *scan, SecretName kind, SecretPlace place, Span rest) {
    SecretValue value = kind ? secret_find_value(kind, place, rest) : (SecretValue){0};
    return hide_quoted(scan, value.text, value.quote);
}

static bool is_flag_of_command(SecretScan *scan, Span word) {
    // The letter case counts: ipmitool's -p is a port.
    if (scan->command && secret_is_listed(word, scan->command->flags) && span_find(span_of(scan->command->flags), word))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (word.len == commands[i].name.len && word.at[0] == commands[i].name.at[0] &&
            !memcmp(word.at, commands[i].name.at, word.len))
            scan->command = &commands[i];
    return false;
}

// The byte `distance` before `at`, or NUL.
static char byte_before(const SecretScan *scan, const char *at, size_t distance) {
    return offset_of(scan, at) >= distance ? *(at - distance) : '\0';
}

// Whether `word` is the first of two strings in round brackets.
static bool opens_pair(const SecretScan *scan, Span word, Span rest) {
    size_t prefix = secret_is_one_of(byte_before(scan, word.at, 2), "b\\");
    size_t between = secret_run((Span){rest.at, MIN(rest.len, strlen("', b'"))}, "\"'\\, ");
    Span second = span_after((Span){rest.at, between}, ",");
    return byte_before(scan, word.at, prefix + 2) == '(' && span_until(second, "\"'").len < second.len;
}

// A message about a variable, as in "HF_TOKEN: unbound variable".
static bool is_remark(Span word, Span rest) {
    if (!g_ascii_isupper(word.at[word.len - 1]) || !span_starts(rest, ": "))
        return false;
    size_t words = 1, len = strlen(": ") + 1;
    for (; g_ascii_islower(secret_byte(rest, len)) || secret_byte(rest, len) == ' '; len++)
        words += rest.at[len] == ' ' && g_ascii_islower(secret_byte(rest, len + 1));
    char next = secret_byte(rest, len);
    bool ends_in_name = g_ascii_isalnum(next) || secret_is_one_of(next, ":=_");
    return g_ascii_isalpha(secret_byte(rest, strlen(": "))) && words - ends_in_name > 1;
}

static void read_name(SecretScan *scan, Span word, Span rest) {
    char before = byte_before(scan, word.at, 1);
    // As in "/etc/passwd: no such file", but not "AK/SK: ...".
    if (before == '/' && !span_starts(rest, "=") && !span_is(scan->previous, "ak") && !span_is(scan->previous, "AK"))
        return;
    SecretPlace place = word.at[0] == '-'                                            ? SECRET_AFTER_FLAG
                        : (before == '?' || before == '&') && span_starts(rest, "=") ? SECRET_IN_URL
                                                                                     : SECRET_AFTER_NAME;
    // "API key" and "access token" are one name.
    bool joins = before == ' ' && scan->previous.at && scan->previous.at + scan->previous.len + 1 == word.at &&
                 word.len <= strlen("token") && (word.at[0] | ' ') >= 'k' && secret_is_listed(word, "key token");
    Span name = joins ? (Span){scan->previous.at, scan->previous.len + 1 + word.len} : word;
    SecretName kind = secret_name_kind(name, place == SECRET_IN_URL);
    if (joins && !kind && word.len == strlen("token"))
        kind = SECRET_NAME_DOUBTFUL;
    // A pair reads like a list of arguments. It may be two names, so the value decides.
    if (kind && place == SECRET_AFTER_NAME && opens_pair(scan, word, rest))
        hide_value(scan, kind == SECRET_NAME_CERTAIN ? SECRET_NAME_DOUBTFUL : kind, SECRET_AFTER_FLAG, rest);
    else if (kind == SECRET_NAME_AUTHORIZATION || (kind && !is_remark(word, rest)))
        hide_value(scan, kind, place, rest);
}

// `rest` follows the -p of -pVALUE.
static Span joined_value(Span rest) {
    char first = secret_byte(rest, 0);
    bool is_quoted = secret_is_one_of(first, "\"'");
    const char *ends = !is_quoted ? " \t\r\n\"'\\" : first == '"' ? "\"\n" : "'\n";
    rest = span_skip(rest, is_quoted);
    Span head = span_until((Span){rest.at, MIN(rest.len, SECRET_JUDGED_BYTES)}, ends);
    // A quote before a comma closes the string that the flag is in.
    return !secret_is_one_of(secret_byte(head, 0), ",] ") && secret_fits(SECRET_NAME_CERTAIN, head)
               ? span_until(rest, ends)
               : SPAN_NONE;
}

// `rest` follows "SCHEME%3A%2F%2F".
static Span encoded_password(Span rest) {
    Span url = {rest.at, secret_run((Span){rest.at, MIN(rest.len, LOGIN_BYTES)}, "%._-~+!*")};
    Span login = span_before(url, "%40"), password = span_after(login, "%3A");
    return !span_has(login, "%2F") && secret_fits(SECRET_NAME_CERTAIN, password) ? password : SPAN_NONE;
}

// `rest` follows the first colon of USER:PASSWORD@HOST:PORT. The port tells it from a label before a mail address.
static Span password_before_host(Span rest) {
    rest.len = MIN(rest.len, LOGIN_BYTES);
    const char *at = memchr(rest.at, '@', rest.len) ? memrchr(rest.at, '@', secret_run(rest, "@_-+.~%!#$^&*")) : NULL;
    if (!at)
        return SPAN_NONE;
    Span password = {rest.at, (size_t)(at - rest.at)}, host = span_skip(rest, password.len + 1);
    Span port = span_skip(host, secret_run(host, ".-"));
    bool has_port = span_starts(host, "tcp(") ||
                    (!span_starts(host, "sha256:") && span_starts(port, ":") && g_ascii_isdigit(secret_byte(port, 1)));
    return has_port && secret_fits(SECRET_NAME_DOUBTFUL, password) ? password : SPAN_NONE;
}

static void read_word(SecretScan *scan, Span word) {
    Span rest = span_skip(scan->text, offset_of(scan, word.at) + word.len);
    if (span_starts(rest, "://") || span_starts(rest, ":\\/\\/")) {
        rest = span_skip(rest, rest.at[1] == '/' ? strlen("://") : strlen(":\\/\\/"));
        if (!hide(scan, secret_find_login(word, rest)))
            hide(scan, secret_find_webhook(rest));
    } else if (span_starts(rest, "%3A%2F%2F")) {
        hide(scan, encoded_password(span_skip(rest, strlen("%3A%2F%2F"))));
    } else if (word.len == strlen("bearer") && (word.at[0] | ' ') == 'b' && secret_is_listed(word, "bearer")) {
        hide(scan, secret_find_bearer(rest));
    } else if (is_flag_of_command(scan, word)) {
        hide_value(scan, scan->command->kind, SECRET_AFTER_FLAG, rest);
        if (span_is(word, "-p"))
            scan->command = NULL; // the next -p is the port of the command that it runs
    } else if (scan->command && scan->command->joined_flag && span_starts(word, scan->command->joined_flag)) {
        hide(scan, joined_value(span_skip(scan->text, offset_of(scan, word.at) + strlen("-p"))));
        if (span_starts(word, "-p"))
            scan->command = NULL;
    } else {
        read_name(scan, word, rest);
        if (span_starts(rest, ":") && scan->copied <= offset_of(scan, rest.at))
            hide(scan, password_before_host(span_skip(rest, 1)));
    }
    scan->previous = word;
}

static bool joins_parts(char c) {
    return c == '_' || c == '-' || c == '.';
}

// A file's name may begin like a token with a short prefix, as /data/asia2023 and /models/hf_Qwen2VL7B do.
static bool is_file_name(const SecretScan *scan, const char *word, Span prefix, Span token) {
    prefix.len = (size_t)(token.at - prefix.at);
    bool is_key_id = g_ascii_isupper(token.at[-1]);
    return byte_before(scan, word, 1) == '/' && byte_before(scan, word, 2) != '/' && prefix.len <= strlen("asia") &&
           !is_key_id && token.len < LONG_TOKEN_BYTES;
}

// A word such as `fs.obs.secret-key`, any part of which may begin a token. Returns where to go on.
static size_t scan_word(SecretScan *scan, size_t start) {
    Span text = scan->text;
    size_t end = start;
    while (end < text.len) {
        Span rest = {text.at + end, text.len - end};
        if (g_ascii_isalnum(*rest.at)) {
            Span token = g_ascii_isalpha(*rest.at) ? secret_find_token(rest) : SPAN_NONE;
            if (token.len && !is_file_name(scan, text.at + start, rest, token) && hide(scan, token))
                return scan->copied;
            while (end < text.len && g_ascii_isalnum(text.at[end]))
                end++;
        } else if (span_starts(rest, "-----BEGIN") || span_starts(rest, "-----END")) {
            hide(scan, secret_find_private_key((Span){text.at + scan->copied, end - scan->copied}, rest));
            return MAX(scan->copied, end + strlen("-----"));
        } else if (joins_parts(*rest.at)) {
            end++;
        } else {
            break;
        }
    }
    Span word = {text.at + start, end - start};
    while (word.len && word.at[word.len - 1] == '.')
        word.len--;
    if (word.len > 1)
        read_word(scan, word);
    return MAX(scan->copied, end);
}

// Returns where to go on.
static size_t scan_chinese(SecretScan *scan, size_t start) {
    Span rest = span_skip(scan->text, start);
    for (size_t i = 0; i < G_N_ELEMENTS(chinese_names); i++)
        if (span_starts(rest, chinese_names[i].word))
            hide_value(scan, chinese_names[i].kind, SECRET_AFTER_NAME, span_skip(rest, strlen(chinese_names[i].word)));
    return MAX(scan->copied, start + 1);
}

// A login with no scheme has no word that could be a clue.
static bool may_hold_login(Span text) {
    const char *at = text.len ? memchr(text.at, '@', text.len) : NULL;
    return at && memchr(at, ':', text.len - (size_t)(at - text.at));
}

static char *mask_once(Span text) {
    if (!secret_has_clue(text) && !may_hold_login(text))
        return NULL;
    SecretScan scan = {.text = text};
    for (size_t at = 0; at < text.len;) {
        char c = text.at[at];
        if (g_ascii_isalnum(c) || joins_parts(c)) {
            at = scan_word(&scan, at);
        } else if (c == *"密" || c == *"秘" || c == *"令") {
            at = scan_chinese(&scan, at);
        } else if (c == '\\' && secret_is_one_of(secret_byte(text, at + 1), "nrt")) {
            at += strlen("\\n");
        } else if (c == '%' && g_ascii_isdigit(secret_byte(text, at + 1)) &&
                   g_ascii_isxdigit(secret_byte(text, at + 2))) {
            at += strlen("%20");
        } else {
            scan.command = c == '\n' ? NULL : scan.command;
            at++;
        }
    }
    if (!scan.masked)
        return NULL;
    g_string_append_len(scan.masked, text.at + scan.copied, (gssize)(text.len - scan.copied));
    return g_string_free(scan.masked, FALSE);
}

// A mask can make the garbled value around it look like a secret, which a later reader would then mask.
char *secret_mask(Span text) {
    g_autofree char *masked = mask_once(text);
    return masked ? mask_once(span_of(masked)) ?: g_steal_pointer(&masked) : NULL;
}

char *secret_mask_path(Span path) {
    char *whole = secret_mask(path);
    if (!whole || span_has(path, "://"))
        return whole;
    g_free(whole);
    g_autoptr(GString) masked = g_string_new(NULL);
    bool has_secret = false;
    for (Span rest = path, name; span_split(&rest, '/', &name);) {
        g_autofree char *hidden = secret_mask(name);
        has_secret |= hidden != NULL;
        g_string_append_len(masked, hidden ?: name.at, hidden ? -1 : (gssize)name.len);
        if (name.at + name.len < path.at + path.len)
            g_string_append_c(masked, '/');
    }
    return has_secret ? g_strdup(masked->str) : NULL;
}

char *secret_masked_copy(const char *text) {
    return secret_mask(span_of(text)) ?: g_strdup(text);
}
