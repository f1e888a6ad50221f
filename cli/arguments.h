/* A command's flags, declared once for parsing and for --help. */
#pragma once

#include "base/buffer.h"

struct flag {
    const char *name;
    char letter;       /* or 0 */
    const char *value; /* its name in the help; NULL if it takes none */
    const char *help;
    const char *config_key; /* set if it overrides a key of the config */
};

struct arguments {
    struct given {
        const struct flag *flag;
        const char *value;
    } * flags;
    size_t flag_count;
    char **operands;
    size_t operand_count;
    char **after_dashes; /* NULL-ended; NULL if there is no "--" */
    char **all;          /* the program's own argv */
};

struct command {
    const char *name; /* NULL for sampling, which has none */
    const char *usage, *about, *examples;
    const struct flag *flags;             /* ends with one that has no name */
    int (*run)(const struct arguments *); /* returns the exit code */
};

/* Call arguments_free even if it fails. --help is a flag of every command. */
int arguments_parse(struct arguments *arguments, const struct command *command, int argc,
                    char **argv);
void arguments_free(struct arguments *arguments);
/* The last value given, "" for a flag that takes none, or NULL. */
const char *arguments_get(const struct arguments *arguments, const char *name);
/* For a flag that may be repeated. Start with *at = 0. */
const char *arguments_next(const struct arguments *arguments, const char *name, size_t *at);
/* Leaves *ns as it is if the flag is absent. */
int arguments_get_time(const struct arguments *arguments, const char *name, int64_t *ns);
void arguments_write_help(const struct command *command, struct buffer *out);
