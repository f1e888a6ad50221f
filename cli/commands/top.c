/* `mssample top`: checks its flags, and hands over to cli/top/. */
#include "cli/top/top.h"

#include "cli/commands/commands.h"
#include "cli/settings.h"
#include "cli/targets.h"

static int check_target(const struct arguments *arguments)
{
    int kinds = (arguments->operand_count > 0) + targets_count_kinds(arguments);

    if (arguments->after_dashes)
        return error_set(-EINVAL, "top runs no command; start it, and give its --pid or --name");
    if (kinds != 1)
        return error_set(-EINVAL, "top needs %sone of --pid, --name and a recording, or --cgroup",
                         kinds ? "only " : "");
    if (arguments->operand_count && arguments->flag_count)
        return error_set(-EINVAL, "--%s is for sampling, and doesn't apply to a recording",
                         arguments->flags[0].flag->name);
    return targets_validate(arguments);
}

static int run(const struct arguments *arguments)
{
    struct config config;

    if (check_target(arguments) || settings_load(arguments, &config))
        return console_fail(EXIT_USAGE);
#ifdef MSSAMPLE_HAS_TOP
    int status = top_run(arguments, &config);
#else
    int status = error_set(-ENOSYS, "top was left out of this build; it needs ncursesw");
#endif
    config_free(&config);
    return status ? console_fail(EXIT_FAILED) : 0;
}

const struct command top_command = {
    .name = "top",
    .usage = "  mssample top (--pid PID | --name GLOB | --cgroup PATH | FILE)\n",
    .about = "Shows operators, processes and threads on the terminal, live or from a recording.\n"
             "Press ? for its keys.",
    .examples = "  mssample top --name 'python*'\n"
                "  mssample top --pid 1234 --config sampler.yaml\n"
                "  mssample top run.mss\n",
    .flags =
        (const struct flag[]){
            TARGET_FLAGS,
            {"config", 'c', "FILE", .help = "YAML; flags override it"},
            {"interval", 'i', "TIME", "from 1ms to 1h; default 100ms", "interval"},
            {"output", 'o', "FILE", "also write a recording", "output"},
            {"capacity", 0, "COUNT", "samples to scrub back through; default 36000", "capacity"},
            {"inspect", 0, "LEVEL", "off, waits or all; default all", "inspect"},
            {"proc-root", 0, "DIR", .help = "read this tree instead of /proc"},
            {0},
        },
    .run = run,
};
