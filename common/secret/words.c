#include "common/secret/words.h"

#include "common/secret/clues.h"

enum { OPAQUE_BYTES = 6, OPAQUE_WORD_BYTES = 10 };

size_t secret_run(Span text, const char *others) {
    size_t len = 0;
    while (len < text.len && (g_ascii_isalnum(text.at[len]) || secret_is_one_of(text.at[len], others)))
        len++;
    return len;
}

bool secret_is_listed(Span word, const char *list) {
    for (Span rest = span_of(list), entry; span_split(&rest, ' ', &entry);)
        if (entry.len == word.len && word.len && !g_ascii_strncasecmp(entry.at, word.at, word.len))
            return true;
    return false;
}

// Cuts `ending` off `name`, with the separators before it, if it ends so in any letter case.
static bool take_ending(Span *name, Span ending) {
    if (name->len < ending.len || g_ascii_strncasecmp(name->at + name->len - ending.len, ending.at, ending.len))
        return false;
    name->len -= ending.len;
    if (name->len && secret_is_one_of(name->at[name->len - 1], "_-. "))
        name->len--;
    return true;
}

// The last word of `hub_token`, `hub-token` or `hubToken`.
static Span last_part(Span name) {
    size_t start = name.len;
    while (start && g_ascii_isalnum(name.at[start - 1])) {
        start--;
        if (start && g_ascii_isupper(name.at[start]) && g_ascii_islower(name.at[start - 1]))
            break;
    }
    return span_skip(name, start);
}

static bool is_upper_case(Span name) {
    for (size_t i = 0; i < name.len; i++)
        if (g_ascii_islower(name.at[i]))
            return false;
    return true;
}

// `owner` is what stands before "token" in `name`.
static SecretName token_kind(Span name, Span owner, bool in_url) {
    Span part = last_part(owner);
    if (secret_is_listed(part, "eos bos eod eot pad padding unk sep cls mask special start end stop first last next "
                               "new per image img video audio vision think input output prompt draft max min num moe"))
        return SECRET_NAME_NONE;
    if (secret_is_listed(part, "access auth oauth api refresh session security hf hub private bearer github gitlab "
                               "bot secret admin vault"))
        return SECRET_NAME_CERTAIN;
    return in_url || span_is(name, "--token") || (part.len && is_upper_case(name)) ? SECRET_NAME_CERTAIN
                                                                                   : SECRET_NAME_DOUBTFUL;
}

static SecretName key_kind(Span name, Span owner, bool in_url) {
    Span part = last_part(owner);
    if (secret_is_listed(part, "api access secret private account app auth encryption signing master license "
                               "subscription wandb secretaccess awsaccess ossaccess"))
        return SECRET_NAME_CERTAIN;
    bool is_variable =
        part.len && is_upper_case(name) && !secret_is_listed(part, "cache hash tiling public sort store kernel");
    return in_url || is_variable ? SECRET_NAME_DOUBTFUL : SECRET_NAME_NONE;
}

// Names that count only as a whole word: `task` does not end in the name `sk`.
static SecretName short_name_kind(Span name, bool in_url) {
    Span part = last_part(name);
    bool is_whole = part.len == name.len;
    if (secret_is_listed(part, "pwd"))
        return is_whole && is_upper_case(name) ? SECRET_NAME_DOUBTFUL : SECRET_NAME_CERTAIN;
    // A compiler has passes too.
    if (secret_is_listed(part, "pass"))
        return in_url || span_is(name, "--pass") ||
                       secret_is_listed(last_part((Span){name.at, name.len - part.len - !is_whole}),
                                        "db user admin root proxy smtp mail ftp ssh redis mysql registry")
                   ? SECRET_NAME_CERTAIN
                   : SECRET_NAME_NONE;
    if (secret_is_listed(part, "ak sk aksk auth"))
        return SECRET_NAME_DOUBTFUL;
    if (secret_is_listed(part, "sig sign signature"))
        return in_url ? SECRET_NAME_CERTAIN : span_is(part, "Signature") ? SECRET_NAME_DOUBTFUL : SECRET_NAME_NONE;
    return SECRET_NAME_NONE;
}

// Every name that secret_name_kind knows holds one of these. "task" and "mask" are too common to be clues.
__attribute__((constructor)) static void add_name_clues(void) {
    static const char *const words[] = {"token", "key ", "key:",   "key_", "key-", "keyid", "keys", "secret", "pass",
                                        "pwd",   "auth", "cookie", "cred", "sig ", "sig:",  "sign", "ak ",    "ak:"};
    for (size_t i = 0; i < G_N_ELEMENTS(words); i++)
        secret_add_clue(words[i]);
    for (const char *before = " -_:/\x86"
                              "bcdefghijklmnopqrstuvwxyz";
         *before; before++) {
        secret_add_clue((char[]){*before, 's', 'k', ' ', '\0'});
        secret_add_clue((char[]){*before, 's', 'k', ':', '\0'});
    }
}

#define ENDS(ending) take_ending(&owner, span_of(ending))

// Runs for most words of a log, so the last letters turn nearly all of them away.
static SecretName kind_by_ending(Span name, bool in_url) {
    if (name.len < 2)
        return SECRET_NAME_NONE;
    Span owner = name;
#define LETTERS(a, b) ((a) << 8 | (b))
    switch (LETTERS((unsigned char)name.at[name.len - 2] | ' ', (unsigned char)name.at[name.len - 1] | ' ')) {
    case LETTERS('e', 'n'):
        return ENDS("token") ? token_kind(name, owner, in_url) : SECRET_NAME_NONE;
    case LETTERS('e', 'y'):
        return ENDS("key") ? key_kind(name, owner, in_url) : SECRET_NAME_NONE;
    case LETTERS('i', 'd'):
        return ENDS("id") && (ENDS("secret") || (ENDS("key") && ENDS("access"))) ? SECRET_NAME_CERTAIN
                                                                                 : SECRET_NAME_NONE;
    case LETTERS('o', 'n'):
        return ENDS("authorization") ? SECRET_NAME_AUTHORIZATION : SECRET_NAME_NONE;
    case LETTERS('i', 'e'):
        return ENDS("cookie") ? SECRET_NAME_COOKIE : SECRET_NAME_NONE;
    case LETTERS('a', 'l'):
    case LETTERS('l', 's'):
        return ENDS("credential") || ENDS("credentials") ? SECRET_NAME_DOUBTFUL : SECRET_NAME_NONE;
    case LETTERS('r', 'd'):
    case LETTERS('s', 'e'):
    case LETTERS('e', 't'):
        return (ENDS("password") || ENDS("passphrase") || ENDS("secret")) &&
                       !secret_is_listed(last_part(owner), "no ask pull")
                   ? SECRET_NAME_CERTAIN
                   : SECRET_NAME_NONE;
    case LETTERS('w', 'd'):
        return ENDS("passwd") ? SECRET_NAME_CERTAIN : short_name_kind(name, in_url);
    case LETTERS('s', 's'):
        return ENDS("sshpass") ? SECRET_NAME_CERTAIN : short_name_kind(name, in_url);
    case LETTERS('a', 'k'):
    case LETTERS('s', 'k'):
    case LETTERS('t', 'h'):
    case LETTERS('i', 'g'):
    case LETTERS('g', 'n'):
    case LETTERS('r', 'e'):
        return short_name_kind(name, in_url);
    default:
        return SECRET_NAME_NONE;
    }
}

// PASSWORD_1, db_password_prod. With a suffix that is not known, only a variable may still be a secret.
static SecretName suffixed_kind(Span name) {
    size_t len = name.len;
    while (len && g_ascii_isdigit(name.at[len - 1]))
        len--;
    len -= len && name.at[len - 1] == '_';
    if (len < name.len && kind_by_ending((Span){name.at, len}, false) == SECRET_NAME_CERTAIN)
        return SECRET_NAME_CERTAIN;
    const char *joint = memrchr(name.at, '_', len);
    if (!joint || kind_by_ending((Span){name.at, (size_t)(joint - name.at)}, false) != SECRET_NAME_CERTAIN)
        return SECRET_NAME_NONE;
    Span suffix = {joint + 1, (size_t)(name.at + len - joint - 1)};
    if (secret_is_listed(suffix, "prod production dev test staging read write ro rw old new base value b64 base64"))
        return SECRET_NAME_CERTAIN;
    return is_upper_case(name) &&
                   !secret_is_listed(suffix, "file path dir name id ids url uri endpoint host env var header type mode "
                                             "method policy format algorithm version count len length size limit ttl "
                                             "expiry expires expiration timeout user username")
               ? SECRET_NAME_DOUBTFUL
               : SECRET_NAME_NONE;
}

SecretName secret_name_kind(Span name, bool in_url) {
    SecretName kind = kind_by_ending(name, in_url);
    if (kind || name.len < strlen("pwd1"))
        return kind;
    bool is_plural = (name.at[name.len - 1] | ' ') == 's' &&
                     kind_by_ending((Span){name.at, name.len - 1}, false) == SECRET_NAME_CERTAIN;
    return is_plural ? SECRET_NAME_DOUBTFUL : suffixed_kind(name);
}

bool secret_is_masked(Span value) {
    return span_starts(value, SECRET_MASK) && !g_ascii_isalnum(secret_byte(value, strlen(SECRET_MASK)));
}

// $NAME, ${NAME}, {name}, <name> and %s.
static bool is_template(Span value) {
    Span rest = span_skip(value, 1);
    if (value.at[0] == '$')
        return secret_is_one_of(secret_byte(rest, 0), "{(") ||
               (is_upper_case(rest) && secret_run(rest, "_") == rest.len && !g_ascii_isdigit(secret_byte(rest, 0)));
    if (secret_is_one_of(value.at[0], "{<"))
        return secret_run(rest, "_-.|/ }>") == rest.len;
    return span_is(value, "%s");
}

// A traceback quotes source lines such as `password=args.password`.
static bool is_expression(Span value) {
    Span object = span_until(value, ".");
    return object.len < value.len && secret_is_listed(object, "self args os cfg config kwargs settings");
}

// Such as NoCredentialsError.
static bool is_exception(Span value) {
    return g_ascii_isupper(value.at[0]) && span_until(value, G_CSET_DIGITS).len == value.len &&
           (take_ending(&value, span_of("error")) || take_ending(&value, span_of("exception")));
}

bool secret_is_placeholder(Span value) {
    return !value.len || secret_is_masked(value) || is_template(value) || is_expression(value) || is_exception(value) ||
           secret_is_listed(value, "none null nil true false yes no not unset empty str string optional required "
                                   "missing invalid expired failed error denied the a an cannot unable expected "
                                   "permission authentication connection timeout token hf_token api_key "
                                   "unauthorized unauthenticated forbidden environment please");
}

// Such as 4096, 1e-5, 12.5ms or 35ms/token.
static bool is_quantity(Span value) {
    size_t len = 0;
    while (len < value.len && (g_ascii_isdigit(value.at[len]) || secret_is_one_of(value.at[len], ".e+-_")))
        len++;
    Span unit = span_skip(value, len);
    if (secret_is_listed(span_after(unit, "/"), "s sec token tok step it iter"))
        unit = span_before(unit, "/");
    return len && (!unit.len || secret_is_listed(unit, "s ms us ns k m g b kb mb gb tok tokens it"));
}

// A key in base 64 may begin with a slash too, but hardly without capitals close behind.
static bool is_path(Span value) {
    size_t lower = 1;
    while (g_ascii_islower(secret_byte(value, lower)))
        lower++;
    return span_starts(value, "./") || span_starts(value, "~/") || (span_starts(value, "/") && lower > 3);
}

bool secret_is_opaque(Span value) {
    if (value.len < OPAQUE_BYTES || is_quantity(value) || is_path(value) || !secret_run(value, "+/_-") ||
        secret_run(value, "_-+/=.~%:!@#$^&*") < value.len)
        return false;
    size_t digits = 0, capitals = 0;
    for (size_t i = 0; i < value.len; i++) {
        digits += g_ascii_isdigit(value.at[i]);
        capitals += i && g_ascii_isupper(value.at[i]);
    }
    bool is_identifier = memchr(value.at, '_', value.len) || memchr(value.at, '.', value.len);
    bool is_variable = is_identifier && is_upper_case(value);
    return digits || (capitals > 2 && !is_variable) || (value.len >= OPAQUE_WORD_BYTES && !is_identifier);
}

bool secret_fits(SecretName kind, Span value) {
    value.len = MIN(value.len, SECRET_JUDGED_BYTES);
    return kind != SECRET_NAME_NONE && !secret_is_placeholder(value) &&
           (kind != SECRET_NAME_DOUBTFUL || secret_is_opaque(value));
}
