/* `mssample rules`: prints the built-in operator rules. */
#include <errno.h>
#include <unistd.h>

#include "base/error.h"
#include "cli/commands/commands.h"
#include "cli/console.h"
#include "config/builtin.h"

static int run(const struct arguments *arguments)
{
    struct buffer text = {0};

    if (arguments->operand_count) {
        error_set(-EINVAL, "rules takes no argument");
        return console_fail(EXIT_USAGE);
    }
    buffer_add_text(&text, builtin_operators_yaml);
    return console_print(STDOUT_FILENO, &text) ? console_fail(EXIT_FAILED) : 0;
}

const struct command rules_command = {
    .name = "rules",
    .usage = "  mssample rules\n",
    .about = "Prints the built-in operator rules, as a config to start from.",
    .examples = "  mssample rules > sampler.yaml\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
