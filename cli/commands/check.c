/* `mssample check`: validates configs. */
#include "base/text.h"
#include "cli/commands/commands.h"
#include "config/config.h"

static int check_file(const char *path)
{
    struct buffer text = {0};
    struct config config;

    config_init(&config);
    int code = config_load(&config, path) ? console_fail(EXIT_USAGE) : 0;
    if (code == 0) {
        text_add_printable(&text, path);
        buffer_printf(&text, " is valid: a sample every %s, %zu operator%s, %zu dump%s\n",
                      text_duration(config.interval_ns).text, config.operator_count,
                      config.operator_count == 1 ? "" : "s", config.dump_count,
                      config.dump_count == 1 ? "" : "s");
        code = command_print(&text);
    }
    config_free(&config);
    return code;
}

static int run(const struct arguments *arguments)
{
    int code = 0;

    if (arguments->operand_count == 0)
        return command_refuse("check needs a config: mssample check FILE.yaml");
    for (size_t i = 0; i < arguments->operand_count; i++)
        code = (int)max64(code, check_file(arguments->operands[i]));
    return code;
}

const struct command check_command = {
    .name = "check",
    .usage = "  mssample check FILE.yaml\n",
    .about = "Validates a config, and writes no file.",
    .examples = "  mssample check sampler.yaml\n",
    .flags = (const struct flag[]){{0}},
    .run = run,
};
