/* An argument may be a script, a URL or JSON, so no grammar is assumed. Each *name* in the text (a
 * run of letters, digits and "_-.") is tried against a few rules, and a doubt is settled by masking
 * more. No rule looks far ahead unless it masks, so the time is linear. */
#include "base/secrets.h"

#include "base/ascii.h"

enum { NAME_MAX_BYTES = 96, PASSWORD_MAX_BYTES = 256, TOKEN_MIN_BYTES = 16 };

/* Programs with a short flag or a verb that takes a secret. */
static const struct tool {
    const char *names, *flags;
    bool is_glued_only; /* with a space, it prompts */
    bool is_wrapper;    /* later flags are another program's */
} tools[] = {
    {"mysql mysqldump mysqladmin mysqlimport mysqlcheck mysqlpump mysqlsh mysqlshow mysqlslap "
     "mysqlbinlog mariadb mariadb-dump mariadb-admin 7z 7za 7zz rar unrar",
     "-p", .is_glued_only = true},
    {"mongo mongosh mongodump mongorestore mongoexport mongoimport cqlsh login", "-p"},
    {"sshpass", "-p", .is_wrapper = true},
    {"curl", "-u -U -b -su -sSu -ku -Lu -sLu -fsSLu --user --proxy-user"},
    {"redis-cli", "-a"},
    {"zip unzip sqlcmd bcp ipmitool mosquitto_pub mosquitto_sub", "-P"},
    {"ldapsearch ldapadd ldapmodify ldapdelete", "-w"},
    {"smbclient", "-U --user"},
    {"openssl", "-k -K"},
    {"wandb vault", "login"},
};

struct scan {
    const char *end;
    const char *argument; /* the start of the current one */
    bool is_script;       /* spaces in it part words */
    const struct tool *tool;
    const char *tool_at;
    char tool_quote;      /* opened since the tool was named */
    struct span previous; /* name */
};

static bool is_in_name(char c)
{
    return ascii_is_alphanumeric(c) || c == '_' || c == '-' || c == '.';
}

static bool ends_word(char c)
{
    return c == '\0' || c == ' ' || c == '\t' || c == '\n';
}

static bool is_quote(char c)
{
    return c == '"' || c == '\'';
}

static char peek(const struct scan *scan, const char *at)
{
    return (char)(at < scan->end ? *at : '\0');
}

static char before(const struct scan *scan, const char *at)
{
    return (char)(at > scan->argument ? at[-1] : '\0');
}

static bool comes(const struct scan *scan, const char *at, const char *text)
{
    return span_starts_with(span_of(at, (size_t)(scan->end - at)), text);
}

static const char *skip(const struct scan *scan, const char *at, const char *set)
{
    while (ascii_is_one_of(peek(scan, at), set))
        at++;
    return at;
}

/* The first of `set`, or the argument's end. */
static const char *find(const struct scan *scan, const char *at, const char *set)
{
    while (peek(scan, at) && !ascii_is_one_of(*at, set))
        at++;
    return at;
}

static struct span between(const char *from, const char *to)
{
    return span_of(from, (size_t)(to - from));
}

/* `list` is parted by spaces. */
static bool is_listed(struct span word, const char *list)
{
    for (const char *at = list; word.len && (at = strchr(at, *word.at)); at++)
        if ((at == list || at[-1] == ' ') && strncmp(at, word.at, word.len) == 0 &&
            ends_word(at[word.len]))
            return true;
    return false;
}

/* ---- Names that announce a secret ---- */

/* "--dbPassword" and "DB_PASSWORD" both become "db password". */
static struct span spell_out(struct span name, char out[2 * NAME_MAX_BYTES])
{
    size_t len = 0;

    for (size_t i = name.len > NAME_MAX_BYTES ? name.len - NAME_MAX_BYTES : 0; i < name.len; i++) {
        char c = name.at[i];
        if (!ascii_is_alphanumeric(c) || ascii_is_digit(c))
            continue;
        if (len && (!ascii_is_alphanumeric(name.at[i - 1]) ||
                    (ascii_is_upper(c) && !ascii_is_upper(name.at[i - 1]))))
            out[len++] = ' ';
        out[len++] = ascii_to_lower(c);
    }
    return span_of(out, len);
}

static bool ends_with_any(struct span word, const char *endings)
{
    for (size_t i = 0; i < word.len; i++)
        if (is_listed(span_of(word.at + i, word.len - i), endings))
            return true;
    return false;
}

static bool names_secret(const struct scan *scan, struct span name)
{
    char spelled[2 * NAME_MAX_BYTES];
    struct span rest = spell_out(name, spelled), last = {0}, qualifier = {0};
    bool has_secret_word = false;

    for (struct span word; span_next_field(&rest, ' ', &word); qualifier = last, last = word) {
        if (!last.len && *name.at == '-' && is_listed(word, "no ask skip prompt"))
            return false;
        has_secret_word |= is_listed(word, "password passwd secret");
    }
    if (span_equals(last, "token")) /* a language model's are no secret */
        return !is_listed(qualifier, "bos eos pad unk sep cls mask start stop end max min per");
    if (span_equals(last, "key"))
        return has_secret_word || ascii_is_one_of(before(scan, name.at), "?&") ||
               (qualifier.len && name.at[name.len - 1] == 'Y') ||
               is_listed(qualifier, "api access account app auth client encryption license master "
                                    "private session shared signing subscription wandb");
    if (span_equals(name, "PWD"))
        return !comes(scan, name.at, "PWD=/");
    if (is_listed(last, "sig signature code"))
        return ascii_is_one_of(before(scan, name.at), "?&") ||
               is_listed(qualifier, "amz goog access");
    return is_listed(last, "pass pwd pw auth pat jwt bearer creds credential credentials cookie "
                           "authorization storepass keypass requirepass") ||
           ends_with_any(last, "password passwd passphrase secret token apikey accesskey") ||
           (has_secret_word && !is_listed(last, "file path dir stdin fd env name id length py"));
}

/* ---- Where a value ends ---- */

static const char *find_closing(const struct scan *scan, const char *at, char quote)
{
    for (; peek(scan, at) && *at != quote; at++)
        at += *at == '\\' && peek(scan, at + 1);
    return at;
}

/* What stands between \" and \", in a quoted script. */
static struct span take_escaped(const struct scan *scan, const char *opening)
{
    const char *at = opening + 2;

    while (peek(scan, at) && !(comes(scan, at, "\\\"") && at[-1] != '\\'))
        at++;
    return between(opening + 2, at);
}

/* A word as a shell takes it. A quote that ends a word closes one that was opened earlier. */
static struct span take_word(const struct scan *scan, const char *from, const char *stops)
{
    const char *at = from;

    if (comes(scan, at, "\\\""))
        return take_escaped(scan, at);
    for (; !ends_word(peek(scan, at)) && !ascii_is_one_of(*at, stops); at++) {
        char next = peek(scan, at + 1);
        if (*at == '\\' && next) {
            at++;
        } else if (is_quote(*at)) {
            if (at > from && (ends_word(next) || ascii_is_one_of(next, ",;)}")))
                break;
            at = find_closing(scan, at + 1, *at);
            if (!peek(scan, at))
                break;
        }
    }
    return between(from, at);
}

/* The value that follows `name` with no space. */
static struct span take_attached(const struct scan *scan, struct span name, const char *at)
{
    char lead = before(scan, name.at);

    if (lead == '?' || lead == '&')
        return take_word(scan, at, "&");
    if (is_quote(lead) && !is_quote(peek(scan, at)))
        return between(at, find_closing(scan, at, lead));
    if (scan->is_script)
        return take_word(scan, at, ";");
    if (lead == ';' && !ascii_is_one_of(peek(scan, at), "{'\"")) /* in a connection string */
        return between(at, find(scan, at, ";"));
    return ends_word(lead) && lead ? take_word(scan, at, "") : between(at, find(scan, at, ""));
}

/* The word or the argument after `at`, unless that is another flag. */
static struct span take_next(const struct scan *scan, const char *at)
{
    bool is_argument = at < scan->end && *at == '\0';

    if (!ends_word(peek(scan, at)))
        return (struct span){0};
    at = is_argument ? at + 1 : skip(scan, at, " \t\n\\");
    if (comes(scan, at, "--") ||
        (comes(scan, at, "-") && peek(scan, at + 1) && ends_word(peek(scan, at + 2))))
        return (struct span){0};
    return is_argument ? between(at, find(scan, at, "")) : take_word(scan, at, ";");
}

/* ---- The rules. Each gives the secret that a name leads to, or an empty span. ---- */

static bool has_long_run(struct span text)
{
    size_t run = 0;

    for (size_t i = 0; i < text.len && run < TOKEN_MIN_BYTES; i++)
        run = ascii_is_alphanumeric(text.at[i]) ? run + 1 : 0;
    return run == TOKEN_MIN_BYTES;
}

static struct span known_token(struct scan *scan, struct span name)
{
    /* The second kind also start ordinary names, such as hf_hub_download. */
    static const char sure[] = "ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- xoxb- xoxp- xoxa- "
                               "xoxs- xapp- sk_live_ sk_test_ rk_live_ sk-ant- sk-proj- AIza "
                               "ya29. dckr_pat_ eyJ";
    static const char likely[] = "sk- hf_ npm_ pypi- hvs. AKIA ASIA";

    (void)scan;
    for (size_t len = 3; len < sizeof "github_pat_" && len + TOKEN_MIN_BYTES <= name.len; len++)
        if (is_listed(span_of(name.at, len), sure) ||
            (is_listed(span_of(name.at, len), likely) && has_long_run(name)))
            return name;
    return (struct span){0};
}

/* The last '@' before any of `stops`, or NULL. */
static const char *find_at_sign(const struct scan *scan, const char *at, size_t most,
                                const char *stops)
{
    const char *found = NULL;

    if (most <= (size_t)(scan->end - at) && !memchr(at, '@', most))
        return NULL;
    for (; most-- && !ends_word(peek(scan, at)) && !ascii_is_one_of(*at, stops); at++)
        found = *at == '@' ? at : found;
    return found;
}

/* In a URL the user goes too, since it may be a token. Elsewhere, it takes user:password@host. */
static struct span login(struct scan *scan, struct span name)
{
    const char *at = name.at + name.len;

    if (peek(scan, at) != ':')
        return (struct span){0};
    if (!comes(scan, at, "://")) {
        const char *sign = find_at_sign(scan, at, PASSWORD_MAX_BYTES, "/\"");
        return sign && !comes(scan, sign, "@sha256:") ? between(at + 1, sign) : (struct span){0};
    }
    const char *user = at + 3;
    const char *sign = find_at_sign(scan, user, SIZE_MAX, "/\"");
    at = find(scan, user, ":/[ ");
    /* What is no port is a password, though it holds a slash. */
    if (!sign && peek(scan, at) == ':' && peek(scan, skip(scan, at + 1, "0123456789")) != '/')
        sign = find_at_sign(scan, at, PASSWORD_MAX_BYTES, "\"");
    return sign && !comes(scan, user, "git@") ? between(user, sign) : (struct span){0};
}

static struct span tool_flag(struct scan *scan, struct span name)
{
    const struct tool *tool = scan->tool;
    const char *after = name.at + name.len;
    struct span secret = {0};

    if (!tool || !(ends_word(before(scan, name.at)) || is_quote(before(scan, name.at))))
        return secret;
    if (is_listed(name, tool->flags) && ends_word(peek(scan, after)))
        secret = tool->is_glued_only ? secret : take_next(scan, after);
    else if (is_listed(name, tool->flags))
        secret = take_attached(scan, name, after + (*after == '='));
    else if (name.len > 2 && is_listed(span_of(name.at, 2), tool->flags))
        secret = take_attached(scan, name, name.at + 2);
    if (secret.len && tool->is_wrapper)
        scan->tool = NULL;
    return secret;
}

static struct span assignment(struct scan *scan, struct span name)
{
    const char *at = skip(scan, skip(scan, name.at + name.len, "\"']"), " ");

    if (peek(scan, at) != '=' || comes(scan, at, "== ") || !names_secret(scan, name))
        return (struct span){0};
    return at == name.at + name.len ? take_attached(scan, name, at + 1)
                                    : take_word(scan, skip(scan, at + 1, " "), ";");
}

/* A header, or a member in JSON or YAML; but not an image such as auth:latest. */
static struct span field(struct scan *scan, struct span name)
{
    const char *after = name.at + name.len;
    const char *colon = skip(scan, after, "\\\"'");

    if (peek(scan, colon) != ':' || peek(scan, colon + 1) == ':' || !names_secret(scan, name))
        return (struct span){0};
    const char *at = skip(scan, colon + 1, " ");
    if (at == after + 1 && !ascii_is_upper(*name.at) && !span_starts_with(name, "x-") &&
        !is_listed(name, "pass password authorization"))
        return (struct span){0};
    if (is_quote(peek(scan, at)))
        return between(at + 1, find_closing(scan, at + 1, *at));
    if (comes(scan, at, "\\\""))
        return take_escaped(scan, at);
    if (comes(scan, at, "Bearer ") || comes(scan, at, "Basic "))
        at = find(scan, at, " ") + 1;
    char lead[] = {before(scan, name.at), '\n', '\0'};
    return between(at, find(scan, at, is_quote(*lead) ? lead : "\n"));
}

/* --token X, `config set token X`, Bearer X, and SQL's PASSWORD 'X'. */
static struct span word_after(struct scan *scan, struct span name)
{
    const char *after = name.at + name.len;
    bool is_flag = *name.at == '-' || is_listed(scan->previous, "set");
    bool is_sql =
        comes(scan, after, " '") &&
        (is_listed(name, "PASSWORD password") ||
         (is_listed(name, "BY by") && is_listed(scan->previous, "IDENTIFIED identified")));

    return ends_word(peek(scan, after)) &&
                   (is_sql || span_equals(name, "Bearer") || (is_flag && names_secret(scan, name)))
               ? take_next(scan, after)
               : (struct span){0};
}

static struct span find_secret(struct scan *scan, struct span name)
{
    static struct span (*const rules[])(struct scan *, struct span) = {
        tool_flag, known_token, assignment, field, login, word_after};
    struct span secret = {0};

    for (size_t i = 0; i < COUNT_OF(rules) && !secret.len; i++)
        secret = rules[i](scan, name);
    if (*name.at != '-' && ends_word(peek(scan, name.at + name.len)))
        for (const struct tool *tool = tools; tool < tools + COUNT_OF(tools); tool++)
            if (is_listed(name, tool->names)) {
                scan->tool = tool;
                scan->tool_at = name.at;
            }
    scan->previous = name;
    return secret;
}

/* A tool's flags end with its command in a script. */
static void pass_punctuation(struct scan *scan, const char *at)
{
    if (*at == '\0') {
        scan->is_script = is_listed(scan->previous, "-c -ec -lc -xc -ic -exc -euc -euxc");
        scan->argument = at + 1;
        scan->tool_quote = '\0';
    } else if (!scan->tool || scan->tool_at < scan->argument || before(scan, at) == '\\') {
        return;
    } else if (is_quote(*at) && (!scan->tool_quote || scan->tool_quote == *at)) {
        scan->tool_quote = (char)(scan->tool_quote ? '\0' : *at);
    } else if (!scan->tool_quote && ascii_is_one_of(*at, ";|&\n")) {
        scan->tool = NULL;
    }
}

void secrets_mask(struct span arguments, struct buffer *out)
{
    if (arguments.len == 0)
        return;
    const char *copied = arguments.at;
    /* The first argument may be a title, which holds a whole command line. */
    struct scan scan = {arguments.at + arguments.len, arguments.at, .is_script = true};

    for (const char *at = arguments.at; at < scan.end;) {
        const char *start = at;
        while (at < scan.end && is_in_name(*at))
            at++;
        struct span secret = at > start ? find_secret(&scan, between(start, at)) : (struct span){0};
        if (secret.len) {
            buffer_add(out, copied, (size_t)(secret.at - copied));
            buffer_add_text(out, "***");
            at = copied = secret.at + secret.len;
        } else if (at == start) {
            pass_punctuation(&scan, at++);
        }
    }
    buffer_add(out, copied, (size_t)(scan.end - copied));
}
