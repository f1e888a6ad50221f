/* The man page, from the tables that --help prints. */
#include "cli/commands/commands.h"

static void add_escaped(struct buffer *out, const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((at == text || at[-1] == '\n') && *at == '.')
            buffer_add_text(out, "\\&");
        if (*at == '\\' || *at == '-' || *at == '\'')
            buffer_add_text(out, *at == '\\' ? "\\e" : *at == '-' ? "\\-" : "\\(aq");
        else
            buffer_add_char(out, *at);
    }
}

static void add_block(struct buffer *out, const char *lines)
{
    buffer_add_text(out, ".nf\n");
    add_escaped(out, lines);
    buffer_add_text(out, ".fi\n");
}

static void add_command(struct buffer *out, const struct command *command)
{
    add_escaped(out, command->about);
    buffer_add_char(out, '\n');
    for (const struct flag *flag = command->flags; flag->name; flag++) {
        buffer_add_text(out, ".TP\n\\fB");
        if (flag->letter)
            buffer_printf(out, "\\-%c, ", flag->letter);
        buffer_add_text(out, "\\-\\-");
        add_escaped(out, flag->name);
        buffer_printf(out, "\\fR%s\\fI%s\\fR\n", flag->value ? " " : "",
                      flag->value ? flag->value : "");
        add_escaped(out, flag->help);
        buffer_add_char(out, '\n');
    }
    buffer_add_text(out, ".PP\nExamples:\n");
    add_block(out, command->examples);
}

static const char ending[] =
    ".SH EXIT STATUS\n"
    "Running a command, mssample ends as that did: with its exit code, with 128+N for signal N,\n"
    "with 126 or 127 if it can't be run, and with 125 if mssample failed before starting it.\n"
    "Otherwise it exits 0, 2 for a bad flag or config, or 1 for any other failure.\n"
    "A budget that is broken exits 3, unless the command itself failed.\n"
    ".SH SEE ALSO\n"
    ".BR mssample.yaml (5),\n"
    ".BR libmssample (3),\n"
    "and the guides and reference in share/doc/mssample, under the installation's prefix.\n";

static int run(const struct arguments *arguments)
{
    struct buffer page = {0};

    if (arguments->operand_count)
        return command_refuse("manual takes no argument");
    buffer_add_text(&page, ".TH MSSAMPLE 1 \"\" \"mssample " MSSAMPLE_VERSION "\"\n.SH NAME\n"
                           "mssample \\- find what a job uses, and why it is slow or stuck\n"
                           ".SH SYNOPSIS\n");
    add_block(&page, sample_command.usage);
    for (const struct command *const *each = commands; *each; each++)
        add_block(&page, (*each)->usage);
    buffer_add_text(&page, ".SH DESCRIPTION\n");
    add_command(&page, &sample_command);
    buffer_add_text(&page, ".SH COMMANDS\n");
    for (const struct command *const *each = commands; *each; each++) {
        buffer_printf(&page, ".SS %s\n", (*each)->name);
        add_command(&page, *each);
    }
    buffer_add_text(&page, ending);
    return command_print(&page);
}

const struct command manual_command = {
    .name = "manual",
    .usage = "  mssample manual\n",
    .about = "Prints the man page.",
    .examples = "  mssample manual | man -l -\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
