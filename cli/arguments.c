#include "cli/arguments.h"

#include <getopt.h>
#include <stdlib.h>

#include "base/error.h"
#include "base/text.h"
#include "config/units.h"
#include "config/words.h"

enum { FLAGS_MAX = 32, OPERAND = 1, FIRST_LONG = 256 };

static const struct flag help_flag = {"help", 'h', .help = "show this"};

struct syntax {
    const struct flag *flags[FLAGS_MAX];
    const char *names[FLAGS_MAX];
    struct option options[FLAGS_MAX + 1];
    char letters[2 * FLAGS_MAX + 3];
    size_t count;
};

static void add_flag(struct syntax *syntax, const struct flag *flag)
{
    size_t len = strlen(syntax->letters);

    if (flag->letter)
        syntax->letters[len++] = flag->letter;
    if (flag->letter && flag->value)
        syntax->letters[len] = ':';
    syntax->flags[syntax->count] = flag;
    syntax->names[syntax->count] = flag->name;
    syntax->options[syntax->count] =
        (struct option){flag->name, flag->value != NULL, NULL,
                        flag->letter ? flag->letter : FIRST_LONG + (int)syntax->count};
    syntax->count++;
}

static const struct flag *flag_of(const struct syntax *syntax, int code)
{
    for (size_t i = 0; i < syntax->count; i++)
        if (syntax->options[i].val == code)
            return syntax->flags[i];
    return NULL;
}

static int refuse_unknown(const struct syntax *syntax, const char *word)
{
    char name[64];

    span_copy(span_of(word, strcspn(word, "=")), name, sizeof name);
    const char *nearest = text_nearest(name + strspn(name, "-"), syntax->names, syntax->count);
    if (nearest)
        return error_set(-EINVAL, "unknown flag %s; did you mean --%s?",
                         word_quote(span_from(name)).text, nearest);
    return error_set(-EINVAL, "unknown flag %s; --help lists them",
                     word_quote(span_from(name)).text);
}

/* getopt takes abbreviations, which a flag added later would break. */
static bool is_abbreviated(const char *word, const struct flag *flag)
{
    return strncmp(word, "--", 2) == 0 && strcspn(word + 2, "=") != strlen(flag->name);
}

static int take(struct arguments *arguments, const struct syntax *syntax, int code,
                const char *word)
{
    const struct flag *flag = flag_of(syntax, code == '?' || code == ':' ? optopt : code);

    if (code == OPERAND) {
        arguments->operands[arguments->operand_count++] = optarg;
        return 0;
    }
    if (!flag || is_abbreviated(word, flag))
        return refuse_unknown(syntax, word);
    if (code == ':' || (flag->value && strcmp(optarg, "--") == 0))
        return error_set(-EINVAL, "--%s needs a value: %s", flag->name, flag->value);
    if (code == '?')
        return error_set(-EINVAL, "--%s takes no value", flag->name);
    arguments->flags[arguments->flag_count++] = (struct given){flag, flag->value ? optarg : ""};
    return 0;
}

int arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                    char **argv)
{
    struct syntax syntax = {.letters = "-:"};
    size_t most = 1;
    int status = 0;

    *arguments = (struct arguments){0};
    for (int i = 1; i < argc && !arguments->after_dashes; i++) {
        most += strlen(argv[i]) + 1; /* each letter of "-qq" is a flag */
        arguments->after_dashes = strcmp(argv[i], "--") == 0 ? &argv[i + 1] : NULL;
    }
    arguments->flags = calloc(most, sizeof *arguments->flags);
    arguments->operands = calloc((size_t)argc + 1, sizeof *arguments->operands);
    if (!arguments->flags || !arguments->operands)
        return error_no_memory();
    for (const struct flag *flag = command->flags; flag->name && syntax.count < FLAGS_MAX - 1;
         flag++)
        add_flag(&syntax, flag);
    add_flag(&syntax, &help_flag);

    for (int code, at = 1;
         !status && (code = getopt_long(argc, argv, syntax.letters, syntax.options, NULL)) != -1;
         at = optind)
        status = take(arguments, &syntax, code, argv[at]);
    for (; !status && command->name && optind < argc; optind++)
        arguments->operands[arguments->operand_count++] = argv[optind];
    return status;
}

void arguments_free(struct arguments *arguments)
{
    free(arguments->flags);
    free(arguments->operands);
}

const char *arguments_next(const struct arguments *arguments, const char *name, size_t *at)
{
    for (; *at < arguments->flag_count; ++*at)
        if (strcmp(arguments->flags[*at].flag->name, name) == 0)
            return arguments->flags[(*at)++].value;
    return NULL;
}

const char *arguments_get(const struct arguments *arguments, const char *name)
{
    const char *last = NULL;
    size_t at = 0;

    for (const char *value; (value = arguments_next(arguments, name, &at));)
        last = value;
    return last;
}

int arguments_get_time(const struct arguments *arguments, const char *name, int64_t *ns)
{
    const char *value = arguments_get(arguments, name);
    int status = value ? units_parse_time(value, ns) : 0;
    return status ? error_set(status, "--%s: %s", name, error_message()) : 0;
}

static void write_flag(const struct flag *flag, struct buffer *out)
{
    enum { HELP_COLUMN = 27, WIDTH = 100 };
    size_t start = out->len;

    buffer_printf(out, "  %c%c%c --%s %s", flag->letter ? '-' : ' ',
                  flag->letter ? flag->letter : ' ', flag->letter ? ',' : ' ', flag->name,
                  flag->value ? flag->value : "");
    for (struct span rest = span_from(flag->help), word; (word = span_next_word(&rest)).len;) {
        if (out->len - start + word.len >= WIDTH) {
            buffer_add_char(out, '\n');
            start = out->len;
        }
        buffer_printf(out, "%*s%.*s", (int)max64(1, HELP_COLUMN - (int64_t)(out->len - start)), "",
                      (int)word.len, word.at);
    }
    buffer_add_char(out, '\n');
}

void arguments_write_help(const struct command *command, struct buffer *out)
{
    buffer_printf(out, "Usage:\n%s\n%s\n\n", command->usage, command->about);
    for (const struct flag *flag = command->flags; flag->name; flag++)
        write_flag(flag, out);
    write_flag(&help_flag, out);
    buffer_printf(out, "\nExamples:\n%s", command->examples);
}
