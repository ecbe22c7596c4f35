#include "common/secret/mask.h"

#include "common/secret/clues.h"
#include "common/secret/shapes.h"
#include "common/secret/values.h"

// Commands that take a secret after a flag whose name does not say so.
typedef struct {
    Span name;
    const char *flags;
    SecretName kind;
} SecretCommand;

#define WORD(text)                                                                                                     \
    { text, sizeof(text) - 1 }

static const SecretCommand commands[] = {
    {WORD("curl"), "-u --user --proxy-user", SECRET_NAME_CERTAIN},
    {WORD("sshpass"), "-p", SECRET_NAME_CERTAIN},
    {WORD("login"), "-p", SECRET_NAME_DOUBTFUL},
    {WORD("obsutil"), "-i -k -t", SECRET_NAME_DOUBTFUL},
    {WORD("redis-cli"), "-a", SECRET_NAME_CERTAIN},
    {WORD("wandb"), "login", SECRET_NAME_DOUBTFUL},
};

__attribute__((constructor)) static void add_clues(void) {
    static const char *const words[] = {"://", "bearer", "-BEGIN", "-END", "密"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        secret_add_clue(words[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        secret_add_clue(commands[i].name.at);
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
    if (scan->command && secret_is_listed(word, scan->command->flags))
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (word.len == commands[i].name.len && word.at[0] == commands[i].name.at[0] &&
            !memcmp(word.at, commands[i].name.at, word.len))
            scan->command = &commands[i];
    return false;
}

static void read_name(SecretScan *scan, Span word, Span rest) {
    char before = word.at > scan->text.at ? word.at[-1] : '\0';
    if (before == '/' && !span_starts(rest, "=")) // as in "/etc/passwd: no such file"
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
    hide_value(scan, kind, place, rest);
}

static void read_word(SecretScan *scan, Span word) {
    Span rest = span_skip(scan->text, offset_of(scan, word.at) + word.len);
    if (span_starts(rest, "://")) {
        rest = span_skip(rest, strlen("://"));
        if (!hide(scan, secret_find_login(word, rest)))
            hide(scan, secret_find_webhook(rest));
    } else if (word.len == strlen("bearer") && (word.at[0] | ' ') == 'b' && secret_is_listed(word, "bearer")) {
        hide(scan, secret_find_bearer(rest));
    } else if (is_flag_of_command(scan, word)) {
        hide_value(scan, scan->command->kind, SECRET_AFTER_FLAG, rest);
        if (span_is(word, "-p"))
            scan->command = NULL; // the next -p is the port of the command that it runs
    } else {
        read_name(scan, word, rest);
    }
    scan->previous = word;
}

static bool joins_parts(char c) {
    return c == '_' || c == '-' || c == '.';
}

// A word such as `fs.obs.secret-key`, any part of which may begin a token. Returns where to go on.
static size_t scan_word(SecretScan *scan, size_t start) {
    Span text = scan->text;
    size_t end = start;
    while (end < text.len) {
        Span rest = {text.at + end, text.len - end};
        if (g_ascii_isalnum(*rest.at)) {
            if (g_ascii_isalpha(*rest.at) && hide(scan, secret_find_token(rest)))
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

// Chinese for password and key. Returns where to go on.
static size_t scan_chinese(SecretScan *scan, size_t start) {
    Span rest = span_skip(scan->text, start);
    if (span_starts(rest, "密码") || span_starts(rest, "密钥") || span_starts(rest, "口令")) {
        SecretValue value = secret_find_value(SECRET_NAME_CERTAIN, SECRET_AFTER_NAME, span_skip(rest, strlen("密码")));
        hide_quoted(scan, value.text, value.quote);
    }
    return MAX(scan->copied, start + 1);
}

static char *mask_once(Span text) {
    if (!secret_has_clue(text))
        return NULL;
    SecretScan scan = {.text = text};
    for (size_t at = 0; at < text.len;) {
        char c = text.at[at];
        if (g_ascii_isalnum(c) || joins_parts(c)) {
            at = scan_word(&scan, at);
        } else if (c == *"密") {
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
