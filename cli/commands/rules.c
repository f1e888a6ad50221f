/* `mssample rules`: prints the built-in operator rules. */
#include "cli/commands/commands.h"
#include "config/builtin.h"

static int run(const struct arguments *arguments)
{
    struct buffer text = {0};

    if (arguments->operand_count)
        return command_refuse("rules takes no argument");
    buffer_add_text(&text, builtin_operators_yaml);
    return command_print(&text);
}

const struct command rules_command = {
    .name = "rules",
    .usage = "  mssample rules\n",
    .about = "Prints the built-in operator rules, as a config to start from.",
    .examples = "  mssample rules > sampler.yaml\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
